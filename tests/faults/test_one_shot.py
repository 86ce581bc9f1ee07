"""sync and prune under faults: they retry a little, say what failed, and always end."""

import json
import signal

import pytest

from lab import free_port
from lab.proxy import Exchange, answer

from .rig import BUSY, CONDITION, OWNED, TAINT, key

COMMANDS = ["sync", "prune", "prune --all-nodes"]
THROTTLE = answer(429, b"Too many requests\n", {"Retry-After": 1, "Content-Type": "text/plain"})


def run(rig, command: str, *flags: str, status: int) -> str:
    return rig.agent.run(*command.split(), *flags, status=status).stderr


def list_only(rig, *pages: list[str]) -> None:
    """Keeps --all-nodes away from the Nodes of other tests."""
    def answer_page(exchange: Exchange) -> None:
        number = int(exchange.path.partition("continue=")[2] or 0)
        exchange.reply(200, json.dumps({
            "kind": "PartialObjectMetadataList",
            "metadata": {"continue": str(number + 1) if pages[number + 1:] else ""},
            "items": [{"metadata": {"name": name}} for name in pages[number]]}).encode())

    rig.proxy.inject(answer_page, "list")


@pytest.mark.parametrize("command", COMMANDS)
def test_command_ends_with_status_3_when_the_server_is_no_help(rig, command):
    for fault, flags, message in [(Exchange.hang, ["--timeout=500ms"], "timed out"),
                                  (THROTTLE, ["--timeout=500ms"], "timed out"),
                                  (answer(500), [], "HTTP 500"),
                                  (answer(200, b"<html>"), [], "the reply is not")]:
        rig.proxy.heal()
        rig.proxy.inject(fault)
        assert message in run(rig, command, *flags, status=3)
    rig.connect(f"https://127.0.0.1:{free_port()}")
    assert "onnect" in run(rig, command, status=3)


@pytest.mark.parametrize("command", COMMANDS)
def test_timeout_covers_a_plugin_that_hangs(rig, command):
    rig.connect(rig.proxy.url, {"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "sleep", "args": ["1000"]}})
    assert "timed out" in run(rig, command, "--timeout=500ms", status=3)


def test_sync_gives_up_when_only_its_writes_fail(rig):
    rig.proxy.inject(answer(500), "patch")
    assert "writing Node" in run(rig, "sync", status=3)


def test_sync_rides_out_passing_faults(rig):
    rig.proxy.inject(THROTTLE, "get", times=1)
    rig.proxy.inject(answer(503), "get", times=1)
    rig.proxy.inject(Exchange.fetch, "patch", times=1)
    assert f"{key('a')}=Ready added" in run(rig, "sync", status=0)
    rig.verify()


@pytest.mark.parametrize("command", COMMANDS[1:])
def test_prune_retries_conflicts_and_passing_faults(rig, command):
    def overtake(exchange: Exchange) -> None:
        rig.node.set_labels({f"{BUSY}/at": str(exchange.at)})
        exchange.relay()

    rig.agent.write_rules(rig.rules(required="b"))
    run(rig, "sync --taint", status=0)
    assert TAINT in rig.node.taints and CONDITION in rig.node.conditions
    rig.proxy.inject(THROTTLE, "list", times=1)
    rig.proxy.inject(answer(503), "list", "get", times=1)
    list_only(rig, ["deleted-meanwhile"], [rig.node.name])
    rig.proxy.inject(overtake, "patch", times=5)
    rig.proxy.inject(overtake, "status", times=2)
    run(rig, command, status=0)
    rig.unload("a")
    rig.verify()
    assert TAINT not in rig.node.taints and CONDITION not in rig.node.conditions


def test_prune_removes_what_it_can_and_fails_if_anything_is_left(rig):
    rig.load("b")
    run(rig, "sync", status=0)
    list_only(rig, [rig.node.name])
    with rig.refusing_b():
        for command in COMMANDS[1:]:
            log = run(rig, command, status=3)
            assert "b is frozen" in log and "nothing of the agent's is left" not in log
    assert (rig.shown(), rig.node.annotations[OWNED]) == ("b", key("b"))


def test_prune_of_all_nodes_passes_one_failing_node_but_stops_at_three_in_a_row(rig):
    def fail_others(exchange: Exchange) -> None:
        (Exchange.relay if rig.node.name in exchange.path else answer(500))(exchange)

    run(rig, "sync", status=0)
    list_only(rig, ["n1", rig.node.name, "n2", "n3", "n4", "n5"])
    rig.proxy.inject(fail_others, "get")
    assert "stopped with 4 of 6 Nodes not pruned" in run(rig, "prune --all-nodes", status=3)
    assert rig.shown() == ""


def test_prune_on_exit_ends_when_the_server_is_silent(rig):
    daemon = rig.start("--prune-on-exit", "--timeout=500ms")
    rig.proxy.inject(Exchange.hang)
    daemon.signal(signal.SIGTERM)
    assert daemon.wait() == 3
    assert "cannot prune: timed out" in daemon.log
