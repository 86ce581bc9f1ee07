"""`driverlabel status` on Nodes whose annotations the test writes."""

import json
import os
import pty
import subprocess
import uuid

import pytest

from lab import BINARY, program
from lab.proxy import Proxy, answer

STATUS = "driverlabel/status"
SINCE = "2026-01-02T03:04:05Z"
READY = {"state": "ready", "since": SINCE}


def failing(cause, state="not-ready"):
    return {"state": state, "since": SINCE, "cause": cause}


class Fleet:
    """Nodes that share a label, so that other tests' Nodes stay out of the picture."""

    def __init__(self, cluster, agent):
        self.cluster, self.agent = cluster, agent
        self.name = uuid.uuid4().hex[:6]
        self.selector = f"fleet={self.name}"

    def add(self, name, rules=None, labels=None, annotations=None, **keys):
        annotations = dict(annotations or {})
        if rules is not None:
            annotations[STATUS] = json.dumps(
                {"format": 1, "agent": "0.2.0", "hash": "aaaa", "rules": rules, **keys})
        return self.cluster.node(f"{self.name}-{name}").create(
            {"fleet": self.name, **(labels or {})}, annotations)

    def text(self, *arguments, status=0):
        output = self.agent.run("status", "-l", self.selector, *arguments, status=status).stdout
        return output.replace(f"{self.name}-", "")

    def json(self, *arguments, status=0):
        return json.loads(self.text("-o", "json", *arguments, status=status))


@pytest.fixture(scope="module")
def lister(cluster):
    """A token that may list Nodes, and nothing else."""
    cluster.start()
    return cluster.service_account(f"lister-{uuid.uuid4().hex[:8]}", {"nodes": ["list"]})


@pytest.fixture
def fleet(cluster, agent, lister):
    agent.env["KUBECONFIG"] = cluster.write_kubeconfig(lister)
    nodes = Fleet(cluster, agent)
    yield nodes
    cluster.admin.delete(f"/api/v1/nodes?labelSelector={nodes.selector}")


def test_summary_counts_rules_versions_and_agents(fleet):
    fleet.add("a", {"gpu": {**READY, "version": "550"}, "rdma": READY})
    fleet.add("b", {"gpu": {**READY, "version": "550"}, "rdma": failing("no port", "unknown")})
    fleet.add("c", {"gpu": failing("not loaded")}, hash="bbbb",
              broken=[{"file": "/r/x.yaml", "error": "3:1: unknown key"}])
    fleet.add("dead", {"gpu": {**READY, "version": "550"}}).patch_status({"conditions": [{
        "type": "DriversReady", "status": "True", "lastHeartbeatTime": "2020-01-01T00:00:00Z",
        "message": "fine (heartbeat every 60s)"}]})
    fleet.add("bare")
    fleet.add("old", labels={"driverlabel/gpu": "Ready", "driverlabel/gpu.version": "535"},
              annotations={"driverlabel/owned-labels": "driverlabel/gpu,driverlabel/gpu.version"})
    fleet.add("garbled", annotations={STATUS: "{"})
    assert fleet.text() == """\
RULE  READY  NOT-READY  UNKNOWN  SKIPPED  VERSIONS
gpu   3      1          1        0        550 (2), 535 (1)
rdma  1      0          1        0        -

Nodes: 7
Sets of rules: aaaa (3), bbbb (1)
Agent versions: 0.2.0 (4)
Agent missing (1): bare
Agent stale (1): dead
No status, so only labels are counted (2): garbled, old

Broken rule file /r/x.yaml on 1 Node: c
  3:1: unknown key
"""
    summary = fleet.json()
    assert summary["rules"][0] == {"name": "gpu", "ready": 3, "notReady": 1, "unknown": 1,
                                   "skipped": 0, "dryRun": 0, "versions": {"550": 2, "535": 1}}
    assert summary["stale"] == [{"name": "dead", "since": "2020-01-01T00:00:00Z"}]
    assert summary["ruleSets"] == {"aaaa": 3, "bbbb": 1}


def test_named_rule_lists_failing_nodes_by_cause(fleet):
    fleet.add("a", {"gpu": failing("not loaded"), "rdma": READY})
    fleet.add("b", {"gpu": failing("only 7 of 8 match")})
    fleet.add("c", {"gpu": failing("only 6 of 8 match")})
    fine = fleet.add("d", {"gpu": READY, "rdma": {**READY, "state": "skipped"}})
    assert fleet.text("gpu", status=1) == f"""\
RULE  READY  NOT-READY  UNKNOWN  SKIPPED  VERSIONS
gpu   1      3          0        0        -

gpu is not-ready on 2 Nodes: only 7 of 8 match
  b  since {SINCE}
  c  since {SINCE}  only 6 of 8 match

gpu is not-ready on 1 Node: not loaded
  a  since {SINCE}

Nodes: 4
"""
    assert fleet.json("gpu", status=1)["rules"][0]["causes"][1] == {
        "state": "not-ready", "cause": "not loaded", "nodes": [{"name": "a", "since": SINCE}]}
    assert fleet.json("rdma")["rules"][0]["ready"] == 1
    assert fleet.json("gpu", "--node-name", fine.name)["nodes"] == 1


def test_a_mistake_does_not_pass_for_a_ready_fleet(fleet):
    fleet.add("a", {"gpu": READY})
    run = fleet.agent.run
    assert 'rule called "gpv"' in run("status", "-l", fleet.selector, "gpv", status=2).stderr
    assert "does not exist" in run("status", "--node-name", "nowhere", status=3).stderr
    assert "unable to parse" in run("status", "-l", "a=b&c=(", status=3).stderr


def test_a_rule_that_may_not_have_fitted_is_unknown(fleet):
    fleet.add("a", {}, {"driverlabel/gpu": "Ready"},
              {"driverlabel/owned-labels": "driverlabel/gpu"}, omitted={"ready": 1, "other": 9})
    assert fleet.json("gpu")["rules"][0]["ready"] == 1
    assert "has no room" in fleet.text("rdma", status=1)


@pytest.mark.parametrize("arguments", [[], ["-o", "json"]])
def test_text_from_a_node_cannot_steer_the_terminal(fleet, arguments):
    odd = "größer\x1b[2J\x9b1m\r\n\x07\x7f"
    fleet.add("a", {odd: {**READY, "version": odd}, "r": failing(odd)}, hash=odd, agent=odd,
              broken=[{"file": odd, "error": odd}],
              losses=[{"rule": odd, "digest": odd, "label": odd, "value": odd}])
    for output in fleet.text(*arguments), fleet.text("r", *arguments, status=1):
        assert "größer" in output
        assert output.replace("\n", "").isprintable()


def test_works_as_a_kubectl_plugin_with_the_users_own_kubeconfig(fleet, tmp_path):
    fleet.add("a", {"gpu": READY})
    (tmp_path / "kubectl-driverlabel").symlink_to(BINARY)
    (tmp_path / ".kube").mkdir()
    fleet.agent.env["KUBECONFIG"].rename(tmp_path / ".kube/config")
    result = subprocess.run([program("kubectl"), "driverlabel", "status", "-l", fleet.selector],
                            env={"PATH": tmp_path, "HOME": tmp_path}, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"gpu   1" in result.stdout


def test_reads_in_pages_and_prints_nothing_if_one_is_lost(fleet, cluster, lister):
    for number in range(260):
        fleet.add(number, {"gpu": READY})
    with Proxy(cluster, lister) as proxy:
        fleet.agent.env["KUBECONFIG"] = cluster.write_kubeconfig(lister, proxy.url)
        assert fleet.json()["rules"][0]["ready"] == 260
        assert len(proxy.seen("list")) > 1
        proxy.inject(lambda exchange: exchange.relay(), times=1)
        proxy.inject(answer(500))
        assert fleet.text(status=3) == ""


def test_a_slow_list_shows_progress_on_a_terminal(fleet, cluster, lister):
    fleet.add("a", {"gpu": READY})
    controller, terminal = pty.openpty()
    shown = []

    def answer_after_progress(exchange):
        shown.append(os.read(controller, 100))
        exchange.relay()

    with Proxy(cluster, lister) as proxy:
        proxy.inject(answer_after_progress, times=1)
        kubeconfig = cluster.write_kubeconfig(lister, proxy.url)
        output = subprocess.check_output(
            [BINARY, "status", "-o", "json", "-l", fleet.selector, "--kubeconfig", kubeconfig],
            stderr=terminal, env={})
    os.close(terminal)
    os.close(controller)
    assert shown[0].startswith(b"\rReading Nodes: 0")
    assert json.loads(output)["nodes"] == 1
