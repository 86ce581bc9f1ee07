"""How long a label takes to follow."""

import json
import random
import signal
import socket
import time
from contextlib import contextmanager
from statistics import median, quantiles

from lab import Guest, Node, free_port
from lab.qemu import HOST_ADDRESS

from . import deployment
from .rig import GUEST_PORT, LABEL, Rig, arrival, milliseconds_until

TRIALS = 100
UNLOADS = 60
# An agent sends ten Events in a row before it slows down, and each trial makes two.
ROUNDS = 12
MODULE_LABEL = "driverlabel/simple-kmod"


def start_unloader(rig: Rig, guest: Guest):
    """Returns a function that has the guest unload simple-kmod."""
    port = free_port()
    with socket.create_server(("127.0.0.1", port)) as server:
        guest.spawn(f"unloader {HOST_ADDRESS} {port}")
        connection = rig.enter_context(server.accept()[0])
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return lambda: connection.send(b"u")


def unload(rig: Rig) -> None:
    """Unloading a module until a watcher sees its label gone, on a real kernel."""
    guest, node = rig.guest(), rig.node()
    agent = rig.guest_agent(guest, node)
    unload_module = start_unloader(rig, guest)
    for number, path in enumerate(rig.floor_files(node)):
        guest.put(path, f"/tmp/floor/{number}")

    @contextmanager
    def with_agent():
        daemon = agent.start(*deployment.flags(GUEST_PORT), "--hold-down=0")
        yield MODULE_LABEL
        daemon.stop()

    @contextmanager
    def with_floor():
        job = guest.spawn(f"exec floor {rig.cluster.guest_url}{node.path} /tmp/floor/*")
        node.wait_label("floor", "started")
        yield "floor"
        job.send_signal(signal.SIGKILL)
        job.wait()

    def trial(key: str, pause: float) -> float:
        milliseconds_until(history, lambda: guest.run("modprobe simple-kmod"), key, "Ready")
        time.sleep(pause)
        return milliseconds_until(history, unload_module, key, None)

    # An Event follows its label by a second or two, so these pauses fall before, on and after it.
    pauses = random.Random(1)
    mark = rig.cluster.audit.mark()
    # They take turns, so that both meet the same moods of the machine.
    times = {with_agent: [], with_floor: []}
    with node.record() as history:
        for program in [*times] * ROUNDS:
            with program() as key:
                trial(key, 0)  # the emulator translates code on its first use
                times[program] += [trial(key, pauses.uniform(0.1, 2.2))
                                   for _ in range(UNLOADS // ROUNDS)]

    rig.report("Events sent", len(rig.cluster.audit.requests(node.user, "create", since=mark)))
    for name, measure, limit in (("median", median, 1.2),
                                 ("p99", lambda values: quantiles(values, n=100,
                                                                  method="inclusive")[-1], 2)):
        rig.report(f"agent, {name}", measure(times[with_agent]), "ms")
        rig.report(f"floor, {name}", measure(times[with_floor]), "ms")
        rig.report(f"agent / floor, {name}",
                   measure(times[with_agent]) / measure(times[with_floor]), "x", limit)


def patch_on(connection, node: Node, labels: dict) -> None:
    connection.request("PATCH", node.path, json.dumps({"metadata": {"labels": labels}}),
                       {"Content-Type": "application/merge-patch+json"})
    response = connection.getresponse()
    assert response.read() and response.status == 200


def repair(rig: Rig) -> None:
    """Deleting a label by hand until a watcher sees it back."""
    node = rig.node()
    agent = rig.agent(node)
    # Many keys, since the agent backs off from one key that is deleted again and again.
    keys = [f"example.com/key-{number}" for number in range(25)]
    agent.write_rules(json.dumps(
        {"rules": {"name": "stand-in", "paths": "/dev", "labels": dict.fromkeys(keys, "true")}}))
    rig.deploy(agent)
    node.wait_label(LABEL)
    rig.cluster.wait_for_watch(node.user)
    connection = rig.cluster.admin.connect()
    patches, repairs = [], []
    with node.record() as history:
        for number, key in enumerate(keys * (TRIALS // len(keys))):
            time.sleep(0.03)
            patches.append(milliseconds_until(
                history, lambda: patch_on(connection, node, {"other": str(number)}),
                "other", str(number)))
            time.sleep(0.03)
            since, start = len(history.seen), time.monotonic()
            patch_on(connection, node, {key: None})
            repairs.append(1000 * (arrival(history, since, key, "true") - start))
    rig.report("from the start of the deletion, median", median(repairs), "ms")
    rig.report("one PATCH until the watcher sees it, median", median(patches), "ms")
    rig.report("repair / one PATCH", median(repairs) / median(patches), "x", 3)
