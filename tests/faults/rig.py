"""An agent, a proxy and a Node, with files for drivers, and the promises that every fault tests."""

import http.client
from contextlib import closing, contextmanager
from typing import Any, Iterator

from lab import Agent, ApiError, Cluster, Daemon, Node, Recorder, free_port, wait_for
from lab.node import NOTES, labels_of
from lab.proxy import Exchange, Proxy

DRIVERS = ("a", "b", "c")
OWNED = "driverlabel/owned-labels"
TAINT = "driverlabel/not-ready"
CONDITION = "DriversReady"
# What a test's other writers change. Everything else that is not the agent's must stay.
BUSY = "busy.example"


def key(driver: str) -> str:
    return f"driverlabel/{driver}"


def furnish(node: Node) -> None:
    """Gives the Node one of everything that belongs to someone else."""
    node.patch({
        "metadata": {"labels": {"team": "", "driverlabel/by-hand": "x"},
                     "annotations": {"note": "größer \"als\" a/b"}},
        "spec": {"taints": [{"key": "dedicated", "value": "db", "effect": "NoExecute",
                             "timeAdded": "2020-01-02T03:04:05Z"}]}})
    node.patch_status({"conditions": [{"type": "Ready", "status": "True", "reason": "Fine"}]})


def foreign_parts(node: dict) -> list:
    def foreign(name: str) -> bool:
        own = (*map(key, DRIVERS), OWNED, *NOTES, TAINT, CONDITION)
        return name not in own and BUSY not in name

    return [{name: value for name, value in node["metadata"][part].items() if foreign(name)}
            for part in ("labels", "annotations")] + [
        [taint for taint in node["spec"]["taints"] if foreign(taint["key"])],
        [each for each in node["status"]["conditions"] if foreign(each["type"])]]


class Rig:
    """The rules a, b and c are each ready while a file exists. At first only a is."""

    def __init__(self, cluster: Cluster, node: Node, history: Recorder, proxy: Proxy, agent: Agent):
        self.cluster, self.node, self.history = cluster, node, history
        self.proxy, self.agent = proxy, agent
        self.drivers = agent.directory / "drivers"
        self.drivers.mkdir()
        self._truth: dict[str, list[str | None]] = {driver: [None] for driver in DRIVERS}
        agent.env.update(DRIVERLABEL_NO_BUILTIN_RULES=1, DRIVERLABEL_HOLD_DOWN="0s")
        agent.write_rules(self.rules())
        self.connect(proxy.url)
        self.load("a")

    def rules(self, drivers: str = "abc", required: str = "") -> str:
        return "rules:\n" + "".join(
            f"  - name: {each}\n    required: {each in required}\n"
            f"    paths: [{self.drivers / each}]\n" for each in drivers)

    def connect(self, server: str, credential: Any = None) -> None:
        self.agent.env["KUBECONFIG"] = self.cluster.write_kubeconfig(
            credential or self.proxy.token, server)

    def load(self, drivers: str) -> None:
        for driver in drivers:
            (self.drivers / driver).touch()
            self._truth[driver].append("Ready")

    def unload(self, drivers: str) -> None:
        for driver in drivers:
            (self.drivers / driver).unlink()
            self._truth[driver].append(None)

    def launch(self, *flags: Any) -> Daemon:
        self._port = free_port()
        return self.agent.start("--verbose", "--listen", f"127.0.0.1:{self._port}", *flags)

    def start(self, *flags: Any) -> Daemon:
        """Launches the daemon, and waits until the Node matches."""
        daemon = self.launch(*flags)
        self.converge()
        return daemon

    def ask(self, path: str) -> int | None:
        """The status code from the daemon that was launched last."""
        with closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            try:
                connection.request("GET", path)
            except ConnectionRefusedError:
                return None
            return connection.getresponse().status

    def watch(self) -> Exchange:
        """The daemon's watch, once it has caught up."""
        version = b'"resourceVersion":"%d"' % int(self.node.get()["metadata"]["resourceVersion"])
        return wait_for(lambda: next((watch for watch in self.proxy.seen("watch")[-1:]
                                      if version in watch.relayed), None), "the watch to catch up")

    def shown(self) -> str:
        """The drivers that the Node has a label for."""
        labels = self.node.labels
        return "".join(driver for driver in DRIVERS if key(driver) in labels)

    def wait_shown(self, drivers: str) -> None:
        __tracebackhide__ = True
        wait_for(lambda: self.shown() == drivers, lambda: f"{drivers!r}, not {self.shown()!r}")

    def tamper(self, driver: str) -> None:
        """Deletes a loaded driver's label, as someone else might."""
        self.node.set_labels({key(driver): None})
        self._truth[driver] += [None, "Ready"]

    def converge(self) -> None:
        """Waits until the Node shows what is loaded, and the daemon says so. Then `verify`."""
        __tracebackhide__ = True
        self.wait_shown(self._loaded())
        wait_for(lambda: self.ask("/readyz") == 200, "the daemon to be ready")
        self.verify()

    def verify(self) -> None:
        """The Node is right now, no label ever flapped, and nothing foreign ever changed."""
        assert self.shown() == self._loaded()
        assert self.node.annotations.get(OWNED, "") == ",".join(map(key, self._loaded()))
        states = [state for state in self.history.states() if state]
        assert all(foreign_parts(state) == foreign_parts(states[0]) for state in states)
        for driver, truth in self._truth.items():
            values, remaining = self.history.values(key(driver)), iter(truth)
            assert all(value in remaining for value in values), f"{driver} flapped: {values}"

    def _loaded(self) -> str:
        return "".join(driver for driver, truth in self._truth.items() if truth[-1])

    @contextmanager
    def policy(self, kind: str, spec: dict, binding: dict) -> Iterator[None]:
        """An admission policy for this Node alone, which must stop driverlabel/b from landing."""
        name = self.node.name
        common = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": name}}
        if kind == "Validating":
            common["apiVersion"] = "admissionregistration.k8s.io/v1"
        manifests = [
            {**common, "kind": f"{kind}AdmissionPolicy", "spec": {
                **spec, "failurePolicy": "Fail", "matchConstraints": {"resourceRules": [{
                    "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
                    "resources": ["nodes"], "resourceNames": [name]}]}}},
            {**common, "kind": f"{kind}AdmissionPolicyBinding",
             "spec": {"policyName": name, **binding}}]
        for manifest in manifests:
            self.cluster.admin.create(manifest)
        try:
            wait_for(self._is_b_stopped, "the policy to apply")
            yield
        finally:
            for manifest in manifests:
                self.cluster.admin.delete(manifest)

    def _is_b_stopped(self) -> bool:
        try:
            reply = self.cluster.admin.patch(
                f"{self.node.path}?dryRun=All", {"metadata": {"labels": {key("b"): "trial"}}})
        except ApiError as error:
            return "denied request" in error.message
        return key("b") not in labels_of(reply)

    def refusing_b(self, reason: str = "Invalid"):
        """Within this block, admission refuses any change to the label of b."""
        expression = " == ".join(f"{each}.metadata.labels[?'{key('b')}']"
                                 for each in ("object", "oldObject"))
        return self.policy(
            "Validating",
            {"validations": [{"expression": expression, "message": "b is frozen",
                              "reason": reason}]},
            {"validationActions": ["Deny"]})

    def stripping_b(self):
        """Within this block, admission takes each write but drops the label of b."""
        return self.policy("Mutating", {
            "reinvocationPolicy": "Never",
            "matchConditions": [
                {"name": "has-b", "expression": f"'{key('b')}' in object.metadata.labels"}],
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": (
                "[JSONPatch{op: 'remove', path: '/metadata/labels/driverlabel~1b'}]")}}]}, {})
