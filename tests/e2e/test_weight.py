"""Commands that reach no cluster do not pay for the libraries of those that do."""

import pytest

LOADER_TRACE = {"LD_DEBUG": "files"}


@pytest.mark.parametrize("command", ["probe", "facts", "check"])
def test_local_command_does_not_load_libcurl(agent, command):
    trace = agent.run(command, env=LOADER_TRACE, status=None).stderr
    assert "libkmod.so" in trace
    assert "libcurl" not in trace and "libssl" not in trace


def test_sync_loads_libcurl_when_it_needs_it(node_agent):
    assert "libcurl.so.4" in node_agent.run("sync", env=LOADER_TRACE, status=None).stderr


def test_unusable_libcurl_is_named(node_agent, tmp_path):
    (tmp_path / "libcurl.so.4").touch()
    result = node_agent.run("sync", env={"LD_LIBRARY_PATH": tmp_path}, status=3)
    assert "cannot reach a cluster without libcurl.so.4" in result.stderr
