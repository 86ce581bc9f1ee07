"""The chart's settings for a fleet: what they render, and the rights that they give."""

import pytest

from lab import Agent, Cluster, wait_for

from .chart import NAME, NAMESPACE, Operator, render
from .test_admission import OWNED, labels, publish, refusal

VALUES = {"expiry": {"enabled": True, "after": "3s"}, "rulesFromConfigMaps": True}
UNKNOWN = {"status": {"conditions": [{"type": "DriversReady", "status": "Unknown"}]}}


def agent_pod(objects):
    return objects["DaemonSet/driverlabel"]["spec"]["template"]


def agent_flags(values):
    return agent_pod(render(values))["spec"]["containers"][0]["args"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A cluster of its own, with the chart installed."""
    with Cluster(tmp_path_factory.mktemp("fleet-chart")) as running:
        Operator(running).install(VALUES)
        yield running


@pytest.fixture
def expiry_token(cluster, node):
    """The CronJob's token, once its policy applies. The Node's agent is long dead."""
    token = cluster.token(f"{NAME}-expiry", NAMESPACE)
    publish(node, {"driverlabel/a": "Ready", "kubernetes.io/arch": "amd64"})
    node.patch({"metadata": {"labels": {"team": "a"}, "annotations": {"note": "a"}}})
    node.patch_status({"conditions": [
        {"type": "Ready", "status": "True"},
        {"type": "DriversReady", "status": "True", "lastHeartbeatTime": "2020-01-01T00:00:00Z",
         "message": "fine (heartbeat every 1s)"}]})
    wait_for(lambda: "expiry may" in refusal(cluster.client(token), f"{node.path}/status",
                                             labels({"a": "b"})))
    return token


def test_cronjobs_command_works_within_its_policy(cluster, node, expiry_token, tmp_path):
    job = render(VALUES)["CronJob/driverlabel-expiry"]["spec"]["jobTemplate"]["spec"]
    with Agent(tmp_path, cluster.write_kubeconfig(expiry_token)) as pruner:
        pruner.run(*job["template"]["spec"]["containers"][0]["args"])
    assert set(node.labels) == {"team", "kubernetes.io/arch"}
    assert node.conditions["DriversReady"]["status"] == "Unknown"


def test_cronjob_may_do_nothing_else(cluster, node, expiry_token):
    client = cluster.client(expiry_token)

    def refused(patch):
        return refusal(client, f"{node.path}/status", {**UNKNOWN, **patch})

    def conditions(*entries):
        return {"status": {"conditions": list(entries)}}

    assert refused(labels({"driverlabel/a": None})) == ""
    assert "may not set a label" in refused(labels({"driverlabel/b": "Ready"}))
    assert "may not set a label" in refused(labels({"driverlabel/a": "other"}))
    for key in "team", "kubernetes.io/arch":
        assert "only the labels that the agent owns" in refused(labels({key: None}))
    for annotations in {OWNED: "team"}, {"note": None}, {"driverlabel/skip": "*"}:
        assert "no annotation" in refused({"metadata": {"annotations": annotations}})
    assert "to Unknown" in refused(conditions({"type": "DriversReady", "status": "False"}))
    assert "to Unknown" in refused(conditions(*UNKNOWN["status"]["conditions"],
                                              {"type": "Ready", "status": "False"}))
    assert "Node's status" in refused({"status": {**UNKNOWN["status"], "capacity": {"cpu": "1"}}})
    assert "Node's metadata" in refused({"metadata": {"finalizers": ["example.com/hold"]}})
    assert "cannot patch" in refusal(client, node.path, {"spec": {"taints": None}})


def test_agents_may_read_the_configmaps_of_one_namespace_and_no_other(cluster):
    token = cluster.token(NAME, NAMESPACE)
    wait_for(lambda: cluster.allows(token, "watch", "configmaps", NAMESPACE))
    assert not cluster.allows(token, "list", "configmaps", "default")
    assert not cluster.allows(token, "update", "configmaps", NAMESPACE)

    objects = render({"rulesFromConfigMaps": "teams"})
    assert objects["Role/driverlabel-rules"]["metadata"]["namespace"] == "teams"
    assert {"name": "DRIVERLABEL_RULES_NAMESPACE", "value": "teams"} in (
        agent_pod(objects)["spec"]["containers"][0]["env"])


def test_expiry_turns_the_heartbeat_on_and_nothing_else_does():
    assert not [flag for flag in agent_flags({}) if "heartbeat" in flag]
    assert "--heartbeat=300s" in agent_flags({"expiry": {"enabled": True}})
    assert "--heartbeat=1800s" in agent_flags({"expiry": {"enabled": True, "after": "1h30m"}})
    assert "--heartbeat=1m" in agent_flags({"expiry": {"enabled": True}, "heartbeat": "1m"})


@pytest.mark.parametrize("values, complaint", [
    ({"expiry": {"enabled": True}, "heartbeat": "10m"}, "at least twice the heartbeat"),
    ({"expiry": {"enabled": True}, "heartbeat": "0s"}, "at least twice the heartbeat"),
    ({"expiry": {"enabled": True}, "featuresFile": {"enabled": True}}, "do not contact"),
    ({"expiry": {"maxStale": "half"}}, "maxStale"),
])
def test_bad_values_are_refused(values, complaint):
    with pytest.raises(AssertionError, match=f"(?s)Error:.*{complaint}"):
        render(values)
