"""Events that are read before the kernel has finished a change, or after the next has begun.

STORM_OPERATIONS and STORM_SEED set the size and the seed of the storm.
"""

import os
import random
import time
from typing import Iterator

import pytest

from lab import AT_ONCE, BINARY, Guest, wait_for

from .misbehaving import BOUND, DRIVER, PARAMETERS

LIMIT = 2  # seconds, on an idle machine


@pytest.fixture(scope="module", params=[1, 2], ids=["one-processor", "two-processors"])
def guest(request, tmp_path_factory) -> Iterator[Guest]:
    """Who wins each race depends on the number of processors."""
    with Guest(tmp_path_factory.mktemp("guest"), [BINARY],
               qemu_arguments=["-m", "1024", "-smp", request.param]) as running:
        running.run("mkdir -p /var/run; ip netns add pod")
        yield running


def test_a_rebind_whose_probe_fails_leaves_no_label(guest, node, follow):
    card = guest.plug_pci()
    guest.bind(card, "lab-driver")
    daemon = follow(f"rules: [{{name: gpu, devices: {BOUND}}}}}]")
    with node.record() as history:
        for trial in range(6):
            node.wait_label("driverlabel/gpu")
            # In every other trial, the agent reads the unbind only once the next probe runs.
            pause = f"kill -STOP {daemon.pid}" if trial % 2 else ""
            guest.run(f"""
                echo 1 >{PARAMETERS}/probe_fails; echo 500 >{PARAMETERS}/probe_ms; {pause}
                echo {card.name} >{DRIVER}/unbind; (! echo {card.name} >{DRIVER}/bind) &
                sleep 0.2; kill -CONT {daemon.pid}; wait""")
            node.wait_label("driverlabel/gpu", None, timeout=AT_ONCE)
            guest.run(f"echo 0 >{PARAMETERS}/probe_fails; echo {card.name} >{DRIVER}/bind")
        node.wait_label("driverlabel/gpu")
        assert history.values("driverlabel/gpu") == ["Ready", None] * 6 + ["Ready"]


def test_an_interface_that_moves_into_a_pod_leaves_no_label(guest, node, follow):
    guest.plug_pci("e1000e")
    guest.run("modprobe e1000e")
    follow("rules: [{name: nic, devices: [{subsystem: net, driver: e1000e}]}]")
    for _ in range(8):
        node.wait_label("driverlabel/nic", timeout=AT_ONCE)
        guest.run("ip link set eth1 netns pod")
        node.wait_label("driverlabel/nic", None, timeout=AT_ONCE)
        guest.run("ip -n pod link set eth1 netns 1")


STORM_RULES = f"""
    rules:
      - {{name: both, modules: [simple-kmod, simple-procfs-kmod]}}
      - {{name: clean, modules: [{{name: simple-kmod, loaded: false}}]}}
      - {{name: failing, modules: [failing-kmod]}}
      - {{name: present, devices: {{subsystem: pci, vendor: 8086, device: 100e}}}}
      - {{name: bound, devices: {BOUND}}}}}
      - {{name: all, devices: {BOUND}, device: 100e, all: true}}}}
      - {{name: nic, modules: [e1000], devices: {{subsystem: net, driver: e1000}}}}
      - {{name: old, devices: {{subsystem: net, name: old*}}}}
      - {{name: new, devices: {{subsystem: net, name: new*}}}}
      - {{name: serial, devices: {{subsystem: usb, driver: ftdi_sio}}}}
      - {{name: node, paths: [/dev/ttyUSB*]}}
      - {{name: file, paths: [/run/storm/ready]}}
"""


def operations(cards: list, pid: int, pick: random.Random) -> list[str]:
    """One of each kind. Many will fail, such as an unload of what is not loaded."""
    card = pick.choice(cards)
    module = pick.choice(["simple-kmod", "simple-procfs-kmod", "lab-driver", "ftdi_sio"])
    old, new = pick.sample(["old0", "new0", "eth1", "eth2"], 2)
    unbind = f"echo {card.name} >{card.sysfs}/driver/unbind"

    def bind(driver: str) -> str:
        return (f"{unbind}; echo {driver} >{card.sysfs}/driver_override; "
                f"echo {card.name} >/sys/bus/pci/drivers/{driver}/bind")

    def probing(fails: int) -> str:
        return (f"echo {fails} >{PARAMETERS}/probe_fails; "
                f"echo {pick.choice([0, 20, 200])} >{PARAMETERS}/probe_ms; {bind('lab-driver')}")

    return [
        f"modprobe {module}", f"modprobe {module}", f"rmmod {module}",
        f"modprobe failing-kmod delay_ms={pick.choice([0, 100])}",
        unbind, bind("e1000"), probing(fails=0), probing(fails=1),
        f"echo 1 >{card.sysfs}/remove", "echo 1 >/sys/bus/pci/rescan",
        f"echo {pick.randrange(2)} >/sys/bus/usb/devices/1-1/authorized",
        f"ip link add {pick.choice(['old0', 'new0'])} type dummy",
        f"ip link delete {pick.choice(['old0', 'new0'])}", f"ip link set {old} name {new}",
        f"ip link set {old} netns pod", f"ip -n pod link set {old} netns 1",
        "mount -t tmpfs empty /run/storm", "umount /run/storm",
        ": >/run/storm/ready", "rm /run/storm/ready",
        f"kill -STOP {pid}", f"kill -CONT {pid}", f"kill -CONT {pid}"]


def test_after_each_burst_of_a_storm_the_node_equals_a_fresh_probe(guest, guest_agent, node,
                                                                   follow):
    seed, wanted = int(os.getenv("STORM_SEED", 1)), int(os.getenv("STORM_OPERATIONS", 150))
    pick = random.Random(seed)
    cards = [guest.plug_pci(), guest.plug_pci()]
    guest.plug_usb_serial()
    guest.run("modprobe --all e1000 lab-driver ftdi_sio dummy; mkdir -p /run/storm")
    pid = follow(STORM_RULES, "--no-builtin-rules").pid
    done, slowest, outcomes = 0, 0.0, set()
    try:
        with node.record() as history:
            while done < wanted:
                burst = [pick.choice(operations(cards, pid, pick))
                         for _ in range(pick.randint(1, 30))]
                guest.run("set +e\n" + "\n".join(burst) + f"\nkill -CONT {pid}", timeout=300)
                ended = time.monotonic()
                fresh = guest_agent.run("probe", "--no-builtin-rules", "-o", "labels").stdout
                labels = dict(line.split("=") for line in fresh.split())
                wait_for(lambda: node.labels == labels,
                         lambda: f"{labels}, not {node.labels}, with seed {seed} after {burst}",
                         LIMIT)
                slowest = max(slowest, history.seen[-1][0] - ended)
                done += len(burst)
                outcomes.add(fresh)
    finally:
        guest.run(f"kill -CONT {pid}; echo 1 >/sys/bus/pci/rescan\n"
                  "while umount /run/storm; do :; done")
    assert len(outcomes) > 3, "the storm changed too little to show anything"
    print(f"{done} operations, {len(outcomes)} different outcomes, none stale; "
          f"the slowest write came {slowest:.2f} s after its burst")
