"""One Node object as the administrator sees it, and its history."""

import http.client
import itertools
import json
import socket
import threading
import time
from contextlib import closing, suppress
from typing import Any, Callable, Iterable

from .api import ApiError, Client
from .waiting import DEADLINE, wait_for

NOTES = ("driverlabel/state", "driverlabel/status")


def labels_of(node: dict | None) -> dict[str, str]:
    return node["metadata"].get("labels", {}) if node else {}


class Node:
    """A handle on a Node. Every property asks the server."""

    def __init__(self, client: Client, name: str):
        self.name = name
        self.path = f"/api/v1/nodes/{name}"
        self.user = f"system:node:{name}"  # its kubelet, as the audit log names it
        self._client = client

    def create(self, labels: dict | None = None, annotations: dict | None = None,
               taints: Iterable[dict] = ()) -> "Node":
        """The server adds the taint node.kubernetes.io/not-ready, as it does to every new Node."""
        self._client.request("POST", "/api/v1/nodes", {
            "metadata": {"name": self.name, "labels": labels, "annotations": annotations},
            "spec": {"taints": list(taints)}})
        return self

    def get(self) -> dict:
        return self._client.get(self.path)

    def exists(self) -> bool:
        return self._client.find(self.path) is not None

    def delete(self) -> None:
        self._client.delete(self.path)

    def patch(self, patch: dict) -> dict:
        """A merge patch."""
        return self._client.patch(self.path, patch)

    def patch_status(self, status: dict) -> dict:
        """A strategic patch, so conditions merge by type."""
        return self._client.patch(f"{self.path}/status", {"status": status}, "strategic")

    def set_labels(self, labels: dict[str, str | None]) -> dict:
        """None removes a key."""
        return self.patch({"metadata": {"labels": labels}})

    def set_annotations(self, annotations: dict[str, str | None]) -> dict:
        return self.patch({"metadata": {"annotations": annotations}})

    @property
    def labels(self) -> dict[str, str]:
        return labels_of(self.get())

    @property
    def annotations(self) -> dict[str, str]:
        return self.get()["metadata"].get("annotations", {})

    @property
    def plain_annotations(self) -> dict[str, str]:
        """Without the agent's state and status."""
        return {key: value for key, value in self.annotations.items() if key not in NOTES}

    @property
    def taints(self) -> dict[str, dict]:
        """By key."""
        return {taint["key"]: taint for taint in self.get()["spec"].get("taints", [])}

    @property
    def conditions(self) -> dict[str, dict]:
        """By type."""
        return {each["type"]: each for each in self.get()["status"].get("conditions", [])}

    @property
    def events(self) -> list[dict]:
        selector = f"involvedObject.kind=Node,involvedObject.name={self.name}"
        return self._client.get(f"/api/v1/events?fieldSelector={selector}")["items"]

    def wait_label(self, key: str, value: str | None = "Ready", timeout: float = DEADLINE) -> None:
        """Waits until the label has this value, or with None until it is gone."""
        __tracebackhide__ = True
        wait_for(lambda: self.labels.get(key) == value,
                 lambda: f"{key} to be {value!r}; the labels are {self.labels}", timeout)

    def record(self) -> "Recorder":
        """`with node.record() as history` notes every change from now on."""
        return Recorder(self._client, self.name)


class Recorder:
    """Every state of a Node, with none missed, even across a restart of the API server.

    The readers first catch up with the server, so they need no waiting of their own:

        assert history.values("driverlabel/kvm") == ["Ready"]        # it never flapped
        assert history.values("driverlabel/kvm") == [None, "Ready"]  # it came once

    `seen` is the live list of (time.monotonic() on arrival, Node or None while deleted).
    """

    def __init__(self, client: Client, name: str):
        self._client = client
        self._query = f"/api/v1/nodes?fieldSelector=metadata.name={name}"
        self._stopping = threading.Event()
        self._socket: socket.socket | None = None
        node, self._revision = self._list()
        self.seen: list[tuple[float, dict | None]] = [(time.monotonic(), node)]
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        try:
            if error_type is None:
                with suppress(ConnectionError):  # the test may have left the server down
                    self._catch_up()
        finally:
            self._stopping.set()
            if self._socket:
                with suppress(OSError):
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def states(self) -> list[dict | None]:
        """The whole Node after each stored write, starting with how it was found."""
        if not self._stopping.is_set():
            self._catch_up()
        return [node for _, node in self.seen]

    def changes(self, view: Callable[[dict | None], Any]) -> list:
        """The successive different values of `view(node)`."""
        return [value for value, _ in itertools.groupby(map(view, self.states()))]

    def labels(self) -> list[dict[str, str]]:
        """The successive different sets of labels."""
        return self.changes(labels_of)

    def values(self, key: str) -> list[str | None]:
        """The successive different values of one label; None while it was absent."""
        return self.changes(lambda node: labels_of(node).get(key))

    def _list(self, options: str = "") -> tuple[dict | None, int]:
        reply = self._client.get(self._query + options)
        return next(iter(reply["items"]), None), int(reply["metadata"]["resourceVersion"])

    def _catch_up(self) -> None:
        node, _ = self._list()
        wait_for(lambda: self._revision >= int(node["metadata"]["resourceVersion"]) if node
                 else self.seen[-1][1] is None, "the recorder to catch up")

    def _note(self, node: dict | None, revision: int) -> None:
        last, new = (each and each["metadata"]["resourceVersion"]
                     for each in (self.seen[-1][1], node))
        if new != last:
            self.seen.append((time.monotonic(), node))
        self._revision = revision

    def _follow(self) -> None:
        while not self._stopping.is_set():
            try:
                self._watch()
            except (OSError, http.client.HTTPException, ApiError, json.JSONDecodeError):
                self._stopping.wait(0.1)

    def _watch(self) -> None:
        with closing(self._client.connect()) as connection:
            connection.request("GET", f"{self._query}&watch=true&allowWatchBookmarks=true"
                                      f"&resourceVersion={self._revision}")
            self._socket = connection.sock
            response = connection.getresponse()
            if response.status != 200:
                raise ApiError(response.status, response.reason)
            while not self._stopping.is_set() and (line := response.readline()):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return self._replay()
                revision = int(event["object"]["metadata"]["resourceVersion"])
                if event["type"] == "BOOKMARK":
                    self._revision = revision
                else:
                    self._note(None if event["type"] == "DELETED" else event["object"], revision)

    def _replay(self) -> None:
        """A restarted server cannot watch from before its start, but etcd has each revision."""
        for revision in range(self._revision + 1, self._list()[1] + 1):
            self._note(*self._list(f"&resourceVersion={revision}&resourceVersionMatch=Exact"))
