"""What imported rules put on the Node: which of them wins, and the kinds beside labels."""

import json
from pathlib import Path

import pytest

from lab import AT_ONCE, wait_for

PREFIX = "feature.node.kubernetes.io/"
EVERY_KIND = "--publish=annotations,taints,extendedResources"
EXAMPLE = [{"feature": "system.osrelease", "matchExpressions": {"ID": ["example"]}}]
VENDOR = {"name": "vendor", "matchFeatures": EXAMPLE, "labels": {"card": "true"},
          "annotations": {"note": "größer \"als\""},
          "extendedResources": {"example.com/slots": "@system.osrelease.SLOTS"},
          "taints": [{"key": "example.com/card", "value": "yes", "effect": "PreferNoSchedule"}]}
GIVEN = ["true", "größer \"als\"", "yes", "2k", "2k"]
NOTHING = [None] * 5


def feature_rule(name: str, *rules: dict) -> str:
    return json.dumps({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule",
                       "metadata": {"name": name}, "spec": {"rules": rules}})


def shown(node) -> list:
    status = node.get()["status"]
    return [node.labels.get(f"{PREFIX}card"), node.annotations.get(f"{PREFIX}note"),
            node.taints.get("example.com/card", {}).get("value"),
            *(status.get(part, {}).get("example.com/slots")
              for part in ("capacity", "allocatable"))]


@pytest.fixture
def release(cluster, node, node_agent) -> Path:
    """The host's os-release, which the rules match."""
    path = node_agent.directory / "host/etc/os-release"
    path.parent.mkdir(parents=True)
    path.write_text("ID=example\nSLOTS=2000\n")
    node_agent.env.update(DRIVERLABEL_HOST_ROOT="host",
                          KUBECONFIG=cluster.write_kubeconfig(cluster.service_account(node.name)))
    node_agent.write_rules(feature_rule("vendor", VENDOR))
    node.patch_status({part: {"cpu": "2"} for part in ("capacity", "allocatable")})
    return path


def as_the_kubelet_would(node):
    node.patch_status({"allocatable": node.get()["status"]["capacity"]})


def test_other_kinds_are_off_until_turned_on_and_go_when_turned_off(node, node_agent, release):
    daemon = node_agent.start()
    daemon.wait_log("rule vendor gives taints, which are published only with --publish taints")
    wait_for(lambda: shown(node) == ["true", *NOTHING[1:]], lambda: str(shown(node)))
    daemon.stop()

    node_agent.run("sync", EVERY_KIND)
    as_the_kubelet_would(node)
    assert shown(node) == GIVEN
    node_agent.run("sync", EVERY_KIND, "--dry-run")
    node_agent.run("sync")
    assert shown(node) == ["true", *NOTHING[1:]]


@pytest.mark.parametrize("cause", ["no match", "deleted rule", "prune"])
def test_every_kind_leaves_with_its_rule_and_nothing_else_does(node, node_agent, release, cause):
    before = node.taints, node.get()["status"]["capacity"]
    node_agent.run("sync", EVERY_KIND)
    as_the_kubelet_would(node)
    assert shown(node) == GIVEN

    if cause == "no match":
        release.write_text("ID=other\n")
    elif cause == "deleted rule":
        node_agent.remove_rules()
    node_agent.run(*(["prune"] if cause == "prune" else ["sync", EVERY_KIND]))
    assert shown(node) == NOTHING
    assert (node.taints, node.get()["status"]["capacity"]) == before


def test_the_daemon_puts_back_what_someone_removes(node, node_agent, release):
    node_agent.start(EVERY_KIND)
    wait_for(lambda: shown(node)[:4] == GIVEN[:4], lambda: str(shown(node)))
    node.patch({"metadata": {"annotations": {f"{PREFIX}note": None}}, "spec": {"taints": []}})
    node.patch_status({"capacity": {"example.com/slots": None}})
    wait_for(lambda: shown(node)[:4] == GIVEN[:4], lambda: str(shown(node)), AT_ONCE)


def test_the_last_rule_of_the_last_object_wins_whatever_its_file(node, node_agent, release):
    def giving(*values: str) -> list[dict]:
        return [{"name": value, "labels": {"card": value}} for value in values]

    node_agent.write_rules(feature_rule("z", *giving("z2", "z1")), "first.yaml")
    node_agent.write_rules(feature_rule("a", *giving("a1")), "z-last.yaml")
    node_agent.run("sync")
    assert node.labels == {f"{PREFIX}card": "z1"}


def test_a_templates_labels_follow_the_facts_across_restarts(node, node_agent, release):
    node_agent.write_rules(feature_rule("vendor", {
        "name": "each",
        "labelsTemplate": "{{ range .system.osrelease }}has-{{ .Name }}=y\n{{ end }}",
        "matchFeatures": [{"feature": "system.osrelease", "matchName": {"op": "Exists"}}]}))
    node_agent.run("sync")
    assert node.labels == {f"{PREFIX}has-ID": "y", f"{PREFIX}has-SLOTS": "y"}

    release.unlink()
    node_agent.run("sync", status=3)
    assert len(node.labels) == 2
    release.write_text("ID=example\n")
    node_agent.run("sync")
    assert node.labels == {f"{PREFIX}has-ID": "y"}


@pytest.mark.parametrize("gives", [{"labels": {"card": "theirs"}},
                                   {"labelsTemplate": "c{{ print \"ard\" }}=theirs"}])
def test_a_key_that_a_skipped_rule_might_give_is_not_removed(node, node_agent, release, gives):
    release.write_text("ID=other\n")
    node.set_labels({f"{PREFIX}card": "theirs"})
    node_agent.write_rules(feature_rule("vendor", VENDOR, {
        "name": "hook", "matchFeatures": [{"feature": "local.label"}], **gives}))
    node_agent.run("sync")
    assert node.labels == {f"{PREFIX}card": "theirs"}


def test_a_bad_rule_is_passed_over_and_fails_only_a_strict_check(node, node_agent, release):
    bad = {"name": "bad", "labels": {"bad": "true"}, "matchFeatures": [
        {"feature": "kernel.version",
         "matchExpressions": {"major": {"op": "Exists", "value": ["1"]}}}]}
    node_agent.write_rules(feature_rule("vendor", bad, VENDOR))
    node_agent.run("sync")
    assert node.labels == {f"{PREFIX}card": "true"}
    assert "imported rules: 1 run, 1 skipped" in node_agent.run("check").stdout
    node_agent.run("check", "--strict", status=2)
