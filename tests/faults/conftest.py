"""The fixtures of the fault tests."""

import uuid
from typing import Iterator

import pytest

from lab import Agent
from lab.proxy import Proxy

pytest.register_assert_rewrite("faults.rig")

from .rig import Rig, furnish  # noqa: E402


@pytest.fixture(scope="package")
def token(cluster) -> str:
    """A token that may do what the daemon and `prune --all-nodes` need."""
    cluster.start()
    return cluster.service_account(f"faults-{uuid.uuid4().hex[:8]}", {
        "nodes": ["get", "list", "watch", "patch"], "nodes/status": ["patch"],
        "events": ["create"], "configmaps": ["list", "watch"]})


@pytest.fixture
def rig(tmp_path, cluster, node, token) -> Iterator[Rig]:
    furnish(node)
    with node.record() as history, Proxy(cluster, token) as proxy:
        with Agent(tmp_path, node_name=node.name) as agent:
            yield Rig(cluster, node, history, proxy, agent)
            for daemon in agent.daemons:
                print(daemon.log[-20000:])
                assert token not in daemon.log
