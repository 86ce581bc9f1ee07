"""The test lab: a real API server, a real kernel, and the agent between them.

    Cluster      etcd and kube-apiserver, with credentials and an audit log
    Node         one Node object, and a Recorder of every state that it passes through
    Agent        the binary on this machine; GuestAgent runs it in a Guest
    Guest        Debian's kernel under QEMU, with modules and hot-pluggable devices
    Machine      a Guest with systemd, containerd and a kubelet
    wait_for     the one way to wait

tests/install-deps provides the programs, tests/in-netns the network, and tests/conftest.py
the fixtures.
"""

from .agent import Agent, Daemon, GuestAgent
from .api import ApiError, Client
from .cluster import Cluster
from .guest import Guest
from .machine import Machine
from .node import Node, Recorder
from .paths import BINARY, REPO, program
from .pki import Authority, KeyPair
from .process import free_port, output_of
from .waiting import AT_ONCE, wait_for

__all__ = [
    "AT_ONCE", "Agent", "ApiError", "Authority", "BINARY", "Client", "Cluster", "Daemon", "Guest",
    "GuestAgent", "KeyPair", "Machine", "Node", "REPO", "Recorder", "free_port", "output_of",
    "program", "wait_for",
]
