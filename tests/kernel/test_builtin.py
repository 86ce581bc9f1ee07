"""Each built-in rule that Debian's kernel can make ready. Other files have rdma and sriov."""

import pytest

# The rule; what is not enough; what completes it; what takes it away.
DRIVERS = [
    ("simple-kmod", "modprobe simple-procfs-kmod", "modprobe simple-kmod", "rmmod simple-kmod"),
    ("nvme-of", "modprobe nvme-fabrics", "modprobe nvme-tcp", "rmmod nvme-tcp"),
    ("nvme-of", "true", "modprobe nvme-rdma", "rmmod nvme-rdma"),
    ("iscsi", "modprobe libiscsi_tcp", "modprobe iscsi_tcp", "rmmod iscsi_tcp"),
    ("ceph-rbd", "modprobe libceph", "modprobe rbd", "rmmod rbd"),
    ("drbd", "modprobe lru_cache", "modprobe drbd", "rmmod drbd"),
    ("wireguard", "modprobe udp_tunnel", "modprobe wireguard", "rmmod wireguard"),
    ("kvm", "modprobe kvm", "modprobe kvm_amd", "rmmod kvm_amd"),
]


def ready_rules(node) -> set[str]:
    names = {key.removeprefix("driverlabel/") for key, value in node.labels.items()
             if value == "Ready"}
    return {name for name in names if not name.startswith("mark-")}


@pytest.mark.parametrize("rule, prepare, load, unload", DRIVERS,
                         ids=[load.split()[1] for _, _, load, _ in DRIVERS])
def test_a_built_in_rule_follows_its_driver(
        guest, node, follow, rule, prepare, load, unload):
    guest.run(prepare)
    follow()
    assert ready_rules(node) == set()
    guest.run(load)
    node.wait_label(f"driverlabel/{rule}")
    assert ready_rules(node) == {rule}
    guest.run(unload)
    node.wait_label(f"driverlabel/{rule}", None)


def test_vfio_needs_a_bound_device_with_a_group(guest, node, follow):
    card = guest.plug_pci()
    guest.run("modprobe vfio-pci")
    follow()
    assert ready_rules(node) == set()
    guest.bind(card, "vfio-pci")
    node.wait_label("driverlabel/vfio.count", "1")
    guest.unbind(card)
    node.wait_label("driverlabel/vfio", None)
