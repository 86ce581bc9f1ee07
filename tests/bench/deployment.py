"""The agent as the chart runs it: its flags, its health checks and the image's libraries."""

import http.client
import sched
import threading
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from lab import REPO, output_of
from shipping.chart import render


@cache
def container() -> dict:
    return render()["DaemonSet/driverlabel"]["spec"]["template"]["spec"]["containers"][0]


def flags(port: int) -> list[str]:
    return [f"--listen=:{port}" if each.startswith("--listen=") else each
            for each in container()["args"][1:]]


def checks() -> list[tuple[str, int]]:
    """Each path, and the seconds between two requests for it."""
    probes = (container()[name] for name in ("livenessProbe", "readinessProbe"))
    return [(probe["httpGet"]["path"], probe["periodSeconds"]) for probe in probes]


@cache
def image_libraries() -> Path:
    """The folder with the image's libcurl. Its other libraries are this system's."""
    architecture = output_of("dpkg", "--print-architecture").strip()
    return Path(output_of(REPO / "packaging/image/build-libcurl", architecture).strip())


class Kubelets:
    """Makes the health checks of any number of agents, from one thread."""

    def __init__(self) -> None:
        self._schedule = sched.scheduler()
        self._stopping = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def add(self, port: int) -> None:
        for path, period in checks():
            self._schedule.enter(period, 0, self._check, (port, path, period))

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.wait(min(self._schedule.run(blocking=False) or 1, 1)):
            pass

    def _check(self, port: int, path: str, period: int) -> None:
        self._schedule.enter(period, 0, self._check, (port, path, period))
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
        with closing(connection), suppress(OSError, http.client.HTTPException):
            connection.request("GET", path, headers={"Connection": "close"})
            connection.getresponse().read()
