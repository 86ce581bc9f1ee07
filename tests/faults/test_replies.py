"""The daemon meets each kind of bad answer, to a read, to a write and inside a watch."""

import json
import re
from contextlib import suppress

import pytest

from lab import wait_for
from lab.proxy import Exchange, answer, status

from .rig import key

MIB = 1 << 20
HTML = {"Content-Type": "text/html"}


def cut_json(exchange: Exchange) -> None:
    exchange.reply(200, exchange.fetch()[1][:-40])


def cut_connection(exchange: Exchange) -> None:
    body = exchange.fetch()[1]
    exchange.reply(200, body[:-40], {"Content-Length": len(body)})
    exchange.close_connection = True


def oversized(exchange: Exchange) -> None:
    exchange.reply(200, b" " * 17 * MIB + exchange.fetch()[1])


def another_node(exchange: Exchange) -> None:
    exchange.reply(200, exchange.fetch()[1].replace(b'"name":"node-', b'"name":"other-'))


BAD_REPLIES = {
    "401": (answer(401), "HTTP 401: the server does not accept the credential"),
    "403": (answer(403), "HTTP 403: injected"),
    "404": (answer(404), "does not exist"),
    "404 of a load balancer": (answer(404, b"<h1>Not Found</h1>", HTML), "HTTP 404"),
    "409": (answer(409), "HTTP 409: injected"),
    "422": (answer(422), "HTTP 422: injected"),
    "500": (answer(500), "HTTP 500: injected"),
    "502 page": (answer(502, b"<h1>Bad Gateway</h1>", HTML), "HTTP 502"),
    "503 with no body": (answer(503, b""), "HTTP 503"),
    "200 page": (answer(200, b"<h1>Sign in</h1>", HTML), "not this Node as whole, valid JSON"),
    "deep JSON": (answer(200, b'{"a":' * 100000), "not this Node as whole, valid JSON"),
    "cut JSON": (cut_json, "not this Node as whole, valid JSON"),
    "cut connection": (cut_connection, "(40 bytes|unexpected eof)"),
    "oversized JSON": (oversized, "larger than the limit of 16 MiB"),
    "another Node": (another_node, "not this Node as whole, valid JSON"),
}


@pytest.mark.parametrize("name", BAD_REPLIES)
def test_node_converges_after_a_bad_reply_to_a_read_and_to_a_write(rig, name):
    fault, message = BAD_REPLIES[name]
    rig.proxy.inject(fault, "get", times=1)
    daemon = rig.start()
    daemon.wait_log(f"^error: .*{message}")

    rig.proxy.inject(fault, "patch", times=2)
    rig.load("b")
    rig.unload("a")
    rig.converge()


@pytest.mark.parametrize("code", [429, 503])
def test_retry_after_holds_back_even_a_removal(rig, code):
    rig.start()
    rig.proxy.inject(answer(code, b"Too many requests, please try again later.\n",
                            {"Retry-After": 2, "Content-Type": "text/plain"}), "patch", times=1)
    rig.load("b")
    throttled = rig.proxy.wait_seen("patch", 2)
    rig.unload("a")
    rig.converge()
    later = [each.at for each in rig.proxy.seen("get", "patch") if each.at > throttled.at]
    assert min(later) >= throttled.at + 2


@pytest.mark.parametrize("lose", [Exchange.fetch, lambda each: (each.fetch(), each.reply(504))],
                         ids=["closed", "504"])
def test_write_whose_reply_is_lost_is_found_and_logged_once(rig, lose):
    daemon = rig.start()
    rig.proxy.inject(lose, "patch", times=1)
    rig.load("b")
    rig.converge()
    assert daemon.log.count(f"label {key('b')}=Ready added") == 1


def test_silent_write_is_given_up_and_the_latest_state_is_sent(rig):
    daemon = rig.start()
    rig.proxy.inject(Exchange.hang, "patch", times=1)
    rig.load("b")
    stuck = rig.proxy.wait_seen("patch", 2)
    rig.unload("ab")
    rig.load("c")
    assert rig.ask("/healthz") == 200
    rig.converge()
    daemon.wait_log("^error: writing Node .* timed out")

    # Should it reach the server after all, it is out of date and changes nothing.
    assert stuck.fetch()[0] == 409
    assert rig.history.values(key("b")) == [None]


def test_silent_watch_is_replaced_when_it_misses_a_write(rig):
    daemon = rig.start()
    rig.watch().muted = True
    rig.load("b")
    rig.converge()
    rig.tamper("a")
    rig.converge()
    daemon.wait_log("the connection has gone silent")


def event(kind: str, content: dict) -> bytes:
    return json.dumps({"type": kind, "object": content}).encode() + b"\n"


@pytest.mark.parametrize("data, message", [
    (event("ERROR", status(410, "too old")), "^debug: watching .* too old"),
    (event("ERROR", status(500, "etcd is away")), "^warning: watching .* etcd is away"),
    (b'{"type":"DELETED","object":{"kind":"No\n', "^warning: watching .* not valid JSON"),
    (b" " * 17 * MIB, "^warning: watching .* larger than the limit"),
    (b"", "^debug: watching .* ended it early"),
], ids=["410", "500", "cut JSON", "endless line", "early end"])
def test_change_that_a_broken_watch_missed_is_repaired(rig, data, message):
    daemon = rig.start()
    watch = rig.watch()
    watch.muted = True
    rig.tamper("a")
    with suppress(OSError):  # the agent need not hear it out
        watch.stream(data)
    rig.converge()
    daemon.wait_log(message)
    assert rig.watch() is not watch


def test_without_the_right_to_watch_the_node_is_polled(rig):
    rig.proxy.inject(answer(403), "watch")
    daemon = rig.start()
    rig.tamper("a")
    rig.converge()
    daemon.wait_log("^warning: watching .* HTTP 403")


def test_node_of_a_megabyte_is_read_written_and_watched(rig):
    rig.node.patch_status({"images": [{"names": [f"registry.example/{number}/é{'x' * 1000}"]}
                                      for number in range(1100)]})
    rig.start()
    assert len(rig.watch().relayed) > MIB
    rig.tamper("a")
    rig.load("b")
    rig.converge()
    assert len(rig.proxy.seen("watch")) == 1


def test_retries_slow_down_and_are_logged_sparingly(rig):
    rig.proxy.inject(lambda each: answer(500, json.dumps(status(500, str(each.at))).encode())(each))
    daemon = rig.launch()
    rig.proxy.wait_seen("get", 6)
    wait_for(lambda: len(re.findall("^debug: get .* HTTP 500", daemon.log, re.MULTILINE)) >= 6)
    assert (rig.ask("/healthz"), rig.ask("/readyz")) == (200, 503)
    errors = daemon.log.count("error: reading Node")
    rig.proxy.heal()

    # Five pauses of at least 1/8, 1/4, 1/2, 1 and 2 s. The first request may have come late.
    times = [each.at for each in rig.proxy.seen("get")]
    assert times[5] - times[0] > 2
    assert errors == 5
    rig.converge()
    daemon.wait_log("is in sync")
