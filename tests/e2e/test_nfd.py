"""Living beside Node Feature Discovery: its rule files, and its features.d."""

import os
import time
from datetime import datetime
from pathlib import Path

import pytest

from lab import wait_for

PREFIX = "feature.node.kubernetes.io/"
RULES = """
    apiVersion: GROUP/v1alpha1
    kind: NodeFeatureRule
    metadata: {name: vendor}
    spec:
      rules:
        - name: needs a hook
          labels: {half-applied: "true"}
          matchAny:
            - matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: Exists}}}]
            - matchFeatures: [{feature: local.label, matchExpressions: {SGX: {op: Exists}}}]
        - name: supported distribution
          vars: {supported: "true"}
          matchFeatures:
            - feature: system.osrelease
              matchExpressions:
                ID: {op: In, value: [example, other]}
                VERSION_ID.major: {op: GtLt, value: ["8", "10"]}
        - name: publishes
          labels: {release: "@system.osrelease.VERSION_ID", example.com/ok: "true"}
          matchFeatures: [{feature: rule.matched, matchExpressions: {supported: {op: IsTrue}}}]
        - name: missing key
          labels: {not-in: "true"}
          matchFeatures:
            - {feature: system.osrelease, matchExpressions: {NONE: {op: NotIn, value: [a]}}}
"""


@pytest.mark.parametrize("group", ["nfd.k8s-sigs.io", "nfd.openshift.io"])
def test_a_node_feature_rule_publishes_only_the_labels_that_it_names(node, node_agent, group):
    release = node_agent.directory / "host/etc/os-release"
    release.parent.mkdir(parents=True)
    release.write_text('ID=example\nVERSION_ID="9.4"\n')
    node_agent.env["DRIVERLABEL_HOST_ROOT"] = "host"
    node_agent.write_rules(RULES.replace("GROUP", group))

    assert 'rule "needs a hook" is skipped: it needs the feature local.label' in (
        node_agent.run("sync").stderr)
    assert node.labels == {f"{PREFIX}release": "9.4", "example.com/ok": "true"}
    release.write_text("ID=example\nVERSION_ID=10\n")
    node_agent.run("sync")
    assert node.labels == {}


@pytest.fixture
def features(agent, drivers) -> Path:
    """Where the daemon, which has no credential, writes the labels of the rules a and b."""
    path = agent.directory / "features.d/driverlabel"
    path.parent.mkdir()
    agent.env["DRIVERLABEL_FEATURES_FILE"] = path
    agent.write_rules(drivers.text(drivers.rule("a", labels={"example.com/empty": ""}), "b"))
    return path


def wait_lines(path: Path, *labels: str) -> float:
    """Waits until the file has these labels, and returns its expiry."""
    wait_for(lambda: path.exists() and tuple(path.read_text().splitlines()[1:]) == labels,
             lambda: f"{labels} in {path.read_text()}")
    stamp = path.read_text().splitlines()[0].removeprefix("# +expiry-time=")
    return datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S%z").timestamp()


def test_the_features_file_follows_the_drivers_and_is_replaced_whole(agent, drivers, features):
    drivers.load("a")
    daemon = agent.start()
    first = ("driverlabel/a=Ready", "example.com/empty=")
    assert time.time() < wait_lines(features, *first) < time.time() + 600
    with features.open() as reader:
        drivers.load("b")
        drivers.unload("a")
        wait_lines(features, "driverlabel/b=Ready")
        assert tuple(reader.read().splitlines()[1:]) == first
    daemon.stop()
    assert os.listdir(features.parent) == [features.name]
    assert features.stat().st_mode & 0o444 == 0o444


def test_a_restart_renews_the_expiry_and_keeps_a_broken_files_labels(agent, features):
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now := int(time.time()) + 200))
    features.write_text(f"# +expiry-time={soon}\ndriverlabel/a=Ready\n")
    agent.write_rules("rules: [")
    agent.start()
    wait_for(lambda: wait_lines(features, "driverlabel/a=Ready") > now)


def test_the_features_file_is_written_once_its_directory_exists(agent, drivers, features):
    features.parent.rmdir()
    drivers.load("b")
    daemon = agent.start("--prune-on-exit")
    daemon.wait_log("cannot write .*: No such file or directory")
    features.parent.mkdir()
    wait_lines(features, "driverlabel/b=Ready")
    daemon.stop()
    assert not features.exists()


def test_a_rule_with_a_selector_is_left_out_of_the_features_file(agent, drivers, features):
    selector = {"matchExpressions": [{"key": "pool", "operator": "DoesNotExist"}]}
    agent.write_rules(drivers.text(drivers.rule("a", nodeSelector=selector), "b"))
    drivers.load("a", "b")
    agent.start().wait_log("rule a is left out")
    wait_lines(features, "driverlabel/b=Ready")
