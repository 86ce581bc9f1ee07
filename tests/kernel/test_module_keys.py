"""How a module was built, what is on disk, and the kernel's own settings."""

from lab import kernel

MODULE = "/lib/modules/*/extra/simple-kmod.ko"


def states(rules: dict) -> dict[str, str]:
    return {name: rule["state"] for name, rule in rules.items()}


def test_out_of_tree_and_matches_disk_describe_what_runs(guest, guest_agent, probe):
    guest_agent.write_rules("""
        rules:
          - {name: vendor, modules: {name: simple-kmod, outOfTree: true}}
          - {name: in-tree, modules: {name: dummy, outOfTree: false}}
          - {name: current, modules: {name: simple-kmod, matchesDisk: true}}
          - {name: no-version, modules: {name: dummy, matchesDisk: true}}
    """)
    guest.run("modprobe --all simple-kmod dummy")
    assert states(probe("vendor", "in-tree", "current", "no-version")) == {
        "vendor": "ready", "in-tree": "ready", "current": "ready", "no-version": "unknown"}

    guest.run(f"sed s/1[.]2[.]3/1.0.0/g {MODULE} >/tmp/old.ko")
    guest.run("rmmod simple-kmod; insmod /tmp/old.ko")
    current = probe("current")["current"]
    assert current["state"] == "not-ready" and "1.2.3" in current["cause"]


def test_loadable_follows_the_index_and_the_blacklist(guest, node, follow):
    follow("""
        rules:
          - {name: rbd, modules: {name: rbd, loadable: true}}
          - {name: none, modules: {name: no-such-module, loadable: true}}
    """)
    assert "driverlabel/rbd" in node.labels and "driverlabel/none" not in node.labels
    guest.run("echo blacklist rbd >/etc/modprobe.d/lab.conf")
    node.wait_label("driverlabel/rbd", None)


def test_a_module_of_another_kernel_is_named_as_such(guest, guest_agent, probe):
    guest_agent.write_rules("rules: [{name: stray, modules: [stray]}]")
    guest.run(f"mkdir -p /lib/modules/5.0.0; cp {MODULE} /lib/modules/5.0.0/stray.ko; depmod 5.0.0")
    try:
        assert "5.0.0" in probe("stray")["stray"]["cause"]
    finally:
        guest.run("rm -r /lib/modules/5.0.0")


def test_the_kernels_version_command_line_and_configuration(guest_agent, probe):
    version = kernel.release().split("-")[0]
    guest_agent.write_rules(f"""
        rules:
          - name: fits
            kernel: {{version: ">={version}", cmdline: [iommu=pt], config: {{INFINIBAND: [y, m]}}}}
          - {{name: too-old, kernel: {{version: ">=99"}}}}
          - {{name: part-of-a-word, kernel: {{cmdline: [iommu=on]}}}}
    """)
    assert states(probe("fits", "too-old", "part-of-a-word")) == {
        "fits": "ready", "too-old": "not-ready", "part-of-a-word": "not-ready"}
