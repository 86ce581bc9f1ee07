"""What the parts of the benchmark share: Nodes, agents, the floor, and the report."""

import time
import uuid
from contextlib import ExitStack
from pathlib import Path

from lab import BINARY, Agent, Cluster, Daemon, Guest, GuestAgent, Node, Recorder, free_port
from lab.node import labels_of

from . import deployment

FLOOR = BINARY.with_name("floor")
LOADER = BINARY.with_name("loader")
UNLOADER = BINARY.with_name("unloader")
LABEL = "driverlabel/stand-in"
GUEST_PORT = 9847

# What a kubelet reports makes a Node about 10 KB, and every reply and watch event carries it.
STATUS = {"images": [
    {"names": [f"registry.example.com/team/image-{number}@sha256:{number:064x}",
               f"registry.example.com/team/image-{number}:1.0"], "sizeBytes": 10**8}
    for number in range(50)]}


class Rig(ExitStack):
    """Everything that it starts ends with its `with` block."""

    def __init__(self, directory: Path, cluster: Cluster):
        super().__init__()
        self.directory = directory
        self.cluster = cluster
        self.missed = 0
        self._kubelets = deployment.Kubelets()
        self.callback(self._kubelets.stop)

    def report(self, what: str, value: float, unit: str = "", limit: float | None = None) -> None:
        verdict = ""
        if limit is not None:
            self.missed += value > limit
            verdict = f"{'met' if value <= limit else 'MISSED'}: at most {limit:g}"
        print(f"  {what:58}{value:10.{0 if isinstance(value, int) else 2}f} {unit:5}{verdict}")

    def node(self) -> Node:
        node = self.cluster.node().create()
        node.patch_status(STATUS)
        return node

    def agent(self, node: Node, driver: Path | None = None) -> Agent:
        """An agent with the built-in rules, and one more that is ready while `driver` exists."""
        kubeconfig = self.cluster.write_kubeconfig(self.cluster.ca.kubelet(node.name))
        agent = self.enter_context(Agent(self.directory / node.name / "agent", kubeconfig))
        agent.env["LD_LIBRARY_PATH"] = deployment.image_libraries()
        if driver:
            agent.write_rules(f"rules: {{name: stand-in, paths: {driver}}}")
        return agent

    def deploy(self, agent: Agent, *flags: str) -> Daemon:
        """Starts it with the chart's flags, and checks its health as a kubelet would."""
        port = free_port()
        self._kubelets.add(port)
        return agent.start(*deployment.flags(port), *flags)

    def driver(self) -> Path:
        """A file that stands in for a driver where there is no guest. It exists."""
        path = self.directory / "drivers" / uuid.uuid4().hex / "ready"
        path.parent.mkdir(parents=True)
        path.touch()
        return path

    def guest(self) -> Guest:
        guest = self.enter_context(Guest(self.directory / "guest", [BINARY, FLOOR, UNLOADER]))
        guest.put(deployment.image_libraries() / "libcurl.so.4",
                  guest.run("find /lib /usr/lib -name libcurl.so.4 2>/dev/null | head -1"))
        for path, period in deployment.checks():
            guest.spawn(f"while sleep {period}; do wget -qO- http://127.0.0.1:{GUEST_PORT}{path} "
                        "|| true; done")
        return guest

    def guest_agent(self, guest: Guest, node: Node) -> GuestAgent:
        cluster = self.cluster
        kubeconfig = cluster.write_kubeconfig(cluster.ca.kubelet(node.name), cluster.guest_url)
        return self.enter_context(GuestAgent(guest, kubeconfig))

    def floor_files(self, node: Node) -> list[Path]:
        pair = self.cluster.ca.kubelet(node.name)
        return [self.cluster.ca.certificate, pair.certificate, pair.key]

    def writes(self, node: Node, since: int) -> int:
        return len(self.cluster.audit.requests(node.user, "patch", since=since))


def arrival(history: Recorder, since: int, key: str, value: str | None) -> float:
    """When the watcher first saw this value, among its states from number `since` on."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for moment, state in history.seen[since:]:
            if labels_of(state).get(key) == value:
                return moment
        time.sleep(0.002)
    raise TimeoutError(f"{key} did not become {value}")


def milliseconds_until(history: Recorder, action, key: str, value: str | None) -> float:
    since, start = len(history.seen), time.monotonic()
    action()
    return 1000 * (arrival(history, since, key, value) - start)
