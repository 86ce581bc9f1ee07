"""sync and prune, and how the agent finds its Node."""

import socket

import pytest

from .stand_in import OWNED, ready

FOREIGN = {"example.com/foreign": "1", "driverlabel/not-ours": "1"}


def test_sync_makes_the_node_match_and_then_writes_nothing(
        cluster, node, node_agent, drivers, write):
    write("a", "b")
    drivers.load("a")
    node.set_labels({**FOREIGN, **ready("b")})
    node_agent.run("sync")
    assert node.labels == {**FOREIGN, **ready("a")}
    assert node.plain_annotations == {OWNED: "driverlabel/a"}

    since = cluster.audit.mark()
    assert node_agent.run("sync").stderr == f"Node {node.name} is in sync\n"
    assert [request.verb for request in cluster.audit.requests(node.user, since=since)] == ["get"]


def test_a_dry_run_prints_the_changes_and_makes_none(cluster, node, node_agent, drivers, write):
    write("a", "b")
    drivers.load("a")
    node.set_labels(ready("b"))
    assert node_agent.run("sync", "--dry-run", status=1).stdout.splitlines()[:2] == [
        "label driverlabel/a=Ready added: rule a is ready",
        f"label driverlabel/b removed: rule b is not ready: {drivers.directory}/b does not exist"]
    assert node_agent.run("prune", "--dry-run", status=1).stdout == (
        "label driverlabel/b removed: pruned\n")
    assert cluster.audit.requests(node.user, "patch") == []

    for command in ("sync", "prune"):
        node_agent.run(command)
        assert node_agent.run(command, "--dry-run").stdout == ""


@pytest.mark.parametrize("command", ["sync", "prune"])
def test_a_broken_file_exits_2_and_writes_nothing(cluster, node, node_agent, write, command):
    write("a")
    node.set_labels(ready("a"))
    node_agent.write_rules("rules: [", "broken.yaml")
    assert "broken.yaml:" in node_agent.run(command, status=2).stderr
    assert cluster.audit.requests(node.user) == []


def test_prune_removes_all_that_the_agent_wrote_even_without_the_rules(
        cluster, node, node_agent, drivers, write):
    admin = {"KUBECONFIG": cluster.write_kubeconfig(cluster.admin_credential)}
    write(drivers.rule("a", labels={"example.com/a": ""}), drivers.rule("b", required=True))
    drivers.load("a")
    node.set_labels(FOREIGN)
    taints = node.taints
    node_agent.run("sync", "--taint", env=admin)
    assert "DriversReady" in node.conditions and node.taints != taints

    node_agent.remove_rules()
    node_agent.run("prune", env=admin)
    assert (node.labels, node.annotations) == (FOREIGN, {})
    assert (node.conditions, node.taints) == ({}, taints)


def test_prune_all_nodes_needs_an_administrator(cluster, node, node_agent, drivers, write):
    admin = {"KUBECONFIG": cluster.write_kubeconfig(cluster.admin_credential)}
    write("a")
    drivers.load("a")
    other = cluster.node().create(labels=FOREIGN)
    for each in (node, other):
        node_agent.run("sync", "--node-name", each.name, env=admin)

    # Not the kubelet's credential, which may list Nodes before Kubernetes 1.32.
    nobody = {"KUBECONFIG": cluster.write_kubeconfig(cluster.ca.client("nobody", []))}
    assert "listing the Nodes" in node_agent.run("prune", "--all-nodes", env=nobody,
                                                 status=3).stderr
    plan = node_agent.run("prune", "--all-nodes", "--dry-run", env=admin, status=1).stdout
    for each in (node, other):
        assert f"Node {each.name}: label driverlabel/a removed" in plan
        assert "driverlabel/a" in each.labels

    node_agent.run("prune", "--all-nodes", env=admin)
    assert (node.labels, other.labels, other.annotations) == ({}, FOREIGN, {})
    other.delete()


@pytest.mark.parametrize("origin", [
    "--node-name", "DRIVERLABEL_NODE_NAME", "NODE_NAME", "the kubelet's certificate",
    "the host name"])
def test_a_missing_node_is_reported_with_the_name_and_where_it_came_from(cluster, agent, origin):
    names = {"--node-name": "from-flag", "DRIVERLABEL_NODE_NAME": "from-own-variable",
             "NODE_NAME": "from-variable", "the kubelet's certificate": "from-certificate",
             "the host name": socket.gethostname().lower()}
    given = dict(list(names.items())[list(names).index(origin):])
    credential = cluster.admin_credential
    if "the kubelet's certificate" in given:
        credential = cluster.ca.client("system:node:from-certificate", ["system:masters"])
    flags = [f"--node-name={given['--node-name']}"] if "--node-name" in given else []
    env = {name: given.get(name) for name in ("DRIVERLABEL_NODE_NAME", "NODE_NAME")}

    result = agent.run("sync", "--kubeconfig", cluster.write_kubeconfig(credential), *flags,
                       env=env, status=3)
    assert f"Node {names[origin]} does not exist; the name comes from {origin}," in result.stderr


def test_a_node_name_is_lower_cased_and_must_be_valid(node, node_agent):
    assert f"Node {node.name} is in sync" in (
        node_agent.run("sync", "--node-name", node.name.upper()).stderr)
    for command in ("sync", "run"):
        assert "is not a valid Node name" in (
            node_agent.run(command, "--node-name", "a/b", status=2).stderr)
