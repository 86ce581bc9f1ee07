"""What the tests of hangs, races and failures share."""

from contextlib import contextmanager
from typing import Iterator

from lab import Guest

DRIVER = "/sys/bus/pci/drivers/lab-driver"
PARAMETERS = "/sys/module/lab_driver/parameters"
BOUND = "{subsystem: pci, driver: lab-driver"


@contextmanager
def hanging(guest: Guest) -> Iterator[None]:
    """Within the block, lab-driver's probes and its attribute `state` sleep in state D."""
    guest.run(f"echo 1 >{PARAMETERS}/hang")
    try:
        yield
    finally:
        guest.run(f"echo 0 >{PARAMETERS}/hang")


@contextmanager
def dead_mount(guest: Guest, path: str) -> Iterator[None]:
    """A FUSE mount whose server never answers."""
    guest.run(f"modprobe fuse; mkdir -p {path}")
    server = guest.spawn(
        "exec 3<>/dev/fuse\n"
        f"mount -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 dead {path}\n"
        "exec sleep 3600")
    try:
        guest.run(f"until grep -q '^dead {path} ' /proc/mounts; do sleep 0.05; done")
        yield
    finally:
        server.send_signal(9)
        server.wait()
        guest.run(f"umount -l {path}")
