"""`sync` keeps this machine's drivers off a Node that is evidently another machine."""

from pathlib import Path

import pytest

THIS_BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
THIS_MACHINE = "0123456789abcdef0123456789abcdef"
LABEL = "driverlabel/present"


@pytest.fixture
def host(node_agent, tmp_path) -> Path:
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/machine-id").write_text(f"{THIS_MACHINE}\n")
    node_agent.env.update(DRIVERLABEL_HOST_ROOT=tmp_path, DRIVERLABEL_NO_BUILTIN_RULES=1)
    node_agent.write_rules("rules: [{name: present, paths: [/etc]}]")
    return tmp_path


@pytest.mark.parametrize("reported", [
    {},
    {"bootID": THIS_BOOT, "machineID": "that of a container"},
    {"bootID": "the last boot", "machineID": THIS_MACHINE},
], ids=["nothing reported", "same kernel", "just rebooted"])
def test_node_that_may_be_this_machine_is_written(host, node_agent, node, reported):
    node.patch_status({"nodeInfo": reported})
    node_agent.run("sync")
    assert LABEL in node.labels


@pytest.mark.parametrize("reported, evidence", [
    ({"bootID": "another", "machineID": "another"}, "machine ID"),
    ({"bootID": "another"}, "boot ID"),
])
def test_another_machine_is_written_only_by_force(host, node_agent, node, reported, evidence):
    before = node.patch_status({"nodeInfo": reported})
    refusal = node_agent.run("sync", status=2).stderr
    assert f"another machine: its {evidence}" in refusal and "--force" in refusal
    preview = node_agent.run("sync", "--dry-run", status=1)
    assert LABEL in preview.stdout and "another machine" in preview.stderr
    assert node.get() == before
    node_agent.run("sync", "--force")
    assert LABEL in node.labels
