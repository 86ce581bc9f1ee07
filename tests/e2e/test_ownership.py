"""Which keys the daemon writes, and how it keeps them."""

import signal

import pytest

from lab import wait_for

from .stand_in import OWNED, ready, wait_labels

SRO = "specialresource.openshift.io/state-simple-kmod-1000"


def test_each_change_is_logged_on_one_line_with_its_cause(node, drivers, write, follower):
    write("a")
    daemon = follower.start()
    since = daemon.mark()
    drivers.load("a")
    node.wait_label("driverlabel/a")
    drivers.unload("a")
    daemon.wait_log("removed")
    assert daemon.log[since:].splitlines() == [
        "label driverlabel/a=Ready added: rule a is ready",
        f"label driverlabel/a removed: rule a is not ready: {drivers.directory}/a does not exist"]


def test_a_stale_label_of_another_tool_goes_once_a_rule_claims_it(node, drivers, write, follower):
    foreign = {SRO.replace("1000", "0000"): "Ready", "driverlabel/not-ours": "1", "plain": ""}
    node.set_labels({SRO: "Ready", **foreign})
    node.set_annotations({"example.com/note": "kept"})
    write(drivers.rule("a", labels={SRO: "Ready"}))
    follower.start()
    assert node.labels == foreign

    drivers.load("a")
    wait_labels(node, {SRO: "Ready", **ready("a"), **foreign})
    assert node.plain_annotations == {"example.com/note": "kept", OWNED: f"driverlabel/a,{SRO}"}


@pytest.mark.parametrize("agent_is", ["running", "down"])
def test_deleting_a_rule_removes_its_labels(node, drivers, write, follower, agent_is):
    write("kept", drivers.rule("deleted", labels={"example.com/a": "1"}))
    drivers.load("kept", "deleted")
    daemon = follower.start()
    assert "example.com/a" in node.labels
    with node.record() as history:
        if agent_is == "down":
            daemon.stop()
        write("kept")
        if agent_is == "down":
            daemon = follower.start()
        wait_labels(node, ready("kept"))
        assert history.values("driverlabel/kept") == ["Ready"]
    assert node.plain_annotations == {OWNED: "driverlabel/kept"}
    daemon.wait_log("example.com/a removed: no rule publishes it any more")


def test_a_restart_keeps_the_labels_and_writes_nothing(cluster, node, drivers, write, follower):
    write(drivers.rule("a", required=True), "b")
    drivers.load("a")
    follower.start().stop()
    assert node.labels == ready("a")

    since = cluster.audit.mark()
    daemon = follower.start()
    cluster.wait_for_watch(node.user, since)
    daemon.signal(signal.SIGHUP)
    daemon.wait_log("(?s)loaded.*loaded")
    daemon.stop()
    verbs = {each.verb for each in cluster.audit.requests(node.user, since=since)}
    assert verbs == {"get", "watch"}


@pytest.mark.parametrize("patch", [
    {"labels": {"driverlabel/a": None}},
    {"labels": {"driverlabel/a": "Wrong"}},
    {"labels": {"driverlabel/b": "Ready"}},
    {"annotations": {OWNED: None}},
], ids=["deleted", "changed", "forged", "annotation"])
def test_an_edit_by_hand_is_put_right_through_the_watch(
        cluster, node, drivers, write, follower, patch):
    write("a", "b")
    drivers.load("a")
    daemon = follower.start()
    cluster.wait_for_watch(node.user)
    with node.record() as history:
        node.patch({"metadata": patch})
        wait_for(lambda: len(history.states()) >= 3)
    assert "the server ended it" not in daemon.log
    assert (node.labels, node.plain_annotations) == (ready("a"), {OWNED: "driverlabel/a"})


def test_a_recreated_node_is_labelled_and_the_agent_never_lists_or_creates(
        cluster, node, drivers, write, follower):
    write("a", "b")
    drivers.load("a")
    daemon = follower.start()
    node.delete()
    drivers.load("b")
    daemon.wait_log(f"Node {node.name} does not exist; the name comes from NODE_NAME")
    assert follower.get("/readyz")[0] == 503 and not node.exists()

    node.create()
    wait_labels(node, ready("a", "b"))
    requests = cluster.audit.requests(node.user, resource="nodes")
    assert {(each.verb, each.name) for each in requests} == {
        (verb, node.name) for verb in ("get", "watch", "patch")}


def test_a_shared_key_stays_while_any_of_its_rules_is_ready(node, drivers, write, follower):
    write(*(drivers.rule(name, labels={"example.com/gpu": name}) for name in "ab"))
    drivers.load("b")
    daemon = follower.start()
    assert "example.com/gpu" in daemon.wait_log("^warning: .*").group()
    with node.record() as history:
        drivers.load("a")
        node.wait_label("driverlabel/a")
        drivers.unload("a")
        node.wait_label("driverlabel/a", None)
        drivers.unload("b")
        wait_labels(node, {})
        assert history.values("example.com/gpu") == ["b", "a", "b", None]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_prune_on_exit_leaves_nothing(node, drivers, write, follower, how):
    write(drivers.rule("a", required=True))
    drivers.load("a")
    node.set_labels({"foreign": "1"})
    daemon = follower.start("--prune-on-exit")
    assert "driverlabel/a" in node.labels and "DriversReady" in node.conditions
    daemon.signal(how)
    assert daemon.wait() == 0
    assert (node.labels, node.annotations, node.conditions) == ({"foreign": "1"}, {}, {})


def test_too_many_labels_leave_room_for_others_and_can_still_go(node, drivers, write, follower):
    names = [f"r{number}".ljust(50, "x") for number in range(1200)]
    drivers.load(*names)
    write(*names)
    follower.launch().wait_log("labels are left out: .* 64 KiB")

    wait_for(lambda: OWNED in node.annotations)
    labels = node.labels
    published = [name for name in names if f"driverlabel/{name}" in labels]
    assert 0 < len(published) < len(names)
    assert len(node.annotations[OWNED]) <= 64 * 1024
    assert follower.get("/readyz")[0] == 503

    drivers.unload(published[0])
    node.wait_label(f"driverlabel/{published[0]}", None)
