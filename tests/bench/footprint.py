"""What the agent costs: memory, wake-ups, processor time and start-up."""

import subprocess
import time
from statistics import median

from lab import BINARY, REPO, output_of

from .rig import LABEL, LOADER, Rig, milliseconds_until
from .usage import memory, usage

IDLE_MINUTES = 2  # the server closes an idle connection after 90 s
SOAK_CHANGES = 10000


def idle(rig: Rig) -> None:
    """Two idle minutes, and then a change, when the server has closed the idle connection."""
    nodes = {rig.node(): rig.driver() for _ in range(5)}
    daemons = [rig.deploy(rig.agent(node, driver)) for node, driver in nodes.items()]
    for node in nodes:
        node.wait_label(LABEL)
    time.sleep(5)  # the Events about the start

    mark, before = rig.cluster.audit.mark(), [usage(daemon.pid) for daemon in daemons]
    time.sleep(60 * IDLE_MINUTES)
    after = [usage(daemon.pid) for daemon in daemons]

    def worst_per_minute(name: str) -> float:
        return max(end[name] - start[name] for start, end in zip(before, after)) / IDLE_MINUTES

    rig.report("writes, worst of 5 agents", max(rig.writes(node, mark) for node in nodes), "", 0)
    rig.report("requests", max(
        len(rig.cluster.audit.requests(node.user, since=mark)) for node in nodes), "", 1)
    rig.report("wake-ups a minute", worst_per_minute("wake-ups"))
    rig.report("processor time a minute", worst_per_minute("cpu") / 1e6, "ms", 3)

    times = []
    for node, driver in nodes.items():
        with node.record() as history:
            time.sleep(0.5)
            times.append(milliseconds_until(history, driver.unlink, LABEL, None))
    rig.report("first change afterwards, median", median(times), "ms")
    rig.report("first change afterwards, worst", max(times), "ms", 100)


def soak(rig: Rig) -> None:
    """Memory and descriptors after the start, and through 10,000 changes."""
    node, driver = rig.node(), rig.driver()
    daemon = rig.deploy(rig.agent(node, driver), "--hold-down=0")

    def measure(when: str, limit: int | None = None) -> int:
        time.sleep(5)  # an Event may be on its way
        resident, anonymous = memory(daemon.pid)
        descriptors = usage(daemon.pid)["descriptors"]
        rig.report(f"{when}: resident", resident, "MiB", 10)
        rig.report(f"{when}: anonymous", anonymous, "MiB", 3)
        rig.report(f"{when}: descriptors", descriptors, "", limit)
        return descriptors

    def change(count: int) -> None:
        with node.record() as history:
            for _ in range(count // 2):
                milliseconds_until(history, driver.unlink, LABEL, None)
                milliseconds_until(history, driver.touch, LABEL, "Ready")
                del history.seen[:-1]

    node.wait_label(LABEL)
    measure("after the start")
    change(SOAK_CHANGES // 2)
    half_way = measure("half way")
    change(SOAK_CHANGES // 2)
    measure("after the soak", half_way)


def seconds_of(command: list, **options) -> float:
    begin = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - begin


def image(rig: Rig) -> None:
    """The image as a registry stores it."""
    output_of("make", "-C", REPO, "image", f"DIST={rig.directory}")
    archive, = rig.directory.glob("*.oci.tar")
    rig.report("compressed size", archive.stat().st_size / 1e6, "MB", 5)


def start(rig: Rig) -> None:
    """`probe` with the built-in rules, beside a program that only loads libkmod and libudev."""
    probe = [BINARY, "probe", "--rules", rig.driver().parent / "ready"]
    pairs = [(seconds_of(probe), seconds_of([LOADER])) for _ in range(300)]
    agent, floor = map(median, zip(*pairs))
    rig.report("probe, median", 1000 * agent, "ms")
    rig.report("floor, median", 1000 * floor, "ms")
    rig.report("probe / floor", agent / floor, "x", 2.5)
