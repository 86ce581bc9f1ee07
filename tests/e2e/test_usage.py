"""Help, version, flags, variables and exit codes."""

import re
import socket
import subprocess

import pytest

from lab import BINARY

COMMANDS = {"probe": "--wait", "facts": "--host-root", "sync": "--dry-run", "run": "--listen",
            "prune": "--all-nodes", "check": "--against", "status": "--selector"}


def test_help_lists_every_command(agent):
    result = agent.run("--help")
    assert re.findall(r"^  (\w+)  ", result.stdout, re.MULTILINE) == list(COMMANDS)
    assert result.stderr == ""


def test_no_command_prints_the_help_as_an_error(agent):
    result = agent.run(status=2)
    assert (result.stdout, result.stderr) == ("", agent.run("-h").stdout)


@pytest.mark.parametrize("command, flag", COMMANDS.items())
def test_a_commands_help_has_only_its_own_flags(agent, command, flag):
    text = agent.run(command, "--help").stdout
    assert text.startswith(f"Usage: driverlabel {command} ")
    assert flag in text
    assert ("--prune-on-exit" in text) == (command == "run")
    assert agent.run("help", command).stdout == text


def test_version(agent):
    assert re.fullmatch(r"driverlabel \d+\.\d+\.\d+\n", agent.run("--version").stdout)


@pytest.mark.parametrize("arguments, message", [
    ("prob", 'unknown command "prob"; the nearest is probe'),
    ("probe --rulez x", "unknown flag --rulez; the nearest is --rules"),
    ("probe -x", "unknown flag -x"),
    ("prune --all", "prune does not take --all"),
    ("prune --all-n", "unknown flag --all-n;"),
    ("probe --rules", "--rules needs a value"),
    ("probe --rules=", "--rules: the value is empty"),
    ("probe --taint", "probe does not take --taint"),
    ("probe -o yaml", '"yaml" is not table, json or labels'),
    ("probe --wait 5s", "--wait needs the names of rules"),
    ("probe --wait soon a", '"soon" is not a duration'),
    ("probe --wait 5s --facts f a", "--wait cannot go with --facts"),
    ("probe --facts missing.json", "missing.json: No such file or directory"),
    ("probe --rules missing.d", "missing.d: No such file or directory"),
    ("probe --host-root missing", "--host-root missing is not a directory"),
    ("probe a", 'there is no rule "a"\n'),
    ("probe --no-builtin-rules=false kmv", 'there is no rule "kmv"; the nearest is kvm'),
    ("sync now", 'sync takes only flags, not "now"'),
    ("sync --timeout 0", "--timeout must be above zero"),
    ("sync --dry-run=maybe", '"maybe" is neither true nor false'),
    ("prune --all-nodes --node-name a", "exclude each other"),
    ("prune --stale 5m", "--stale needs --all-nodes"),
    ("prune --all-nodes --max-stale 1", "--max-stale needs --stale"),
    ("prune --all-nodes --stale 0", '"0" is not a duration such as 10m'),
    ("prune --all-nodes --stale 5m --max-stale 101%", "neither a number of Nodes nor a"),
    ("prune --all-nodes --stale 5m --max-stale=-1", "neither a number of Nodes nor a"),
    ("status -o labels", 'is table or json, not "labels"'),
    ("status --node-name a,b", "is not a valid Node name"),
    ("run --listen 9847", "expected HOST:PORT"),
    ("run --listen 127.0.0.1:70000", "expected HOST:PORT"),
    ("run --resync 10ms", "at least 1s"),
    ("run --features-file f --taint", "need the cluster"),
])
def test_bad_usage_exits_2_and_says_why(agent, arguments, message):
    result = agent.run(*arguments.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_variable_stands_for_its_flag_and_the_flag_wins(agent, drivers):
    agent.write_rules(drivers.text("a"))
    drivers.load("a")
    env = {"DRIVERLABEL_OUTPUT": "labels"}
    assert agent.run("probe", env=env).stdout == "driverlabel/a=Ready\n"
    assert agent.run("probe", "-o", "table", env=env).stdout.startswith("RULE")


def test_a_bad_variable_is_named_unless_it_is_another_commands(agent):
    env = {"DRIVERLABEL_GRACE": "long"}
    assert 'DRIVERLABEL_GRACE: "long"' in agent.run("run", env=env, status=2).stderr
    agent.run("probe", env=env)


def test_rules_come_from_several_places(agent, drivers):
    drivers.load("a", "b", "c")
    agent.write_rules(drivers.text("a"))
    for name in "bc":
        (agent.directory / name).write_text(drivers.text(name))
    expected = "driverlabel/b=Ready\ndriverlabel/c=Ready\n"
    assert agent.run("probe", "-o", "labels", "--rules", "b", "--rules", "c").stdout == expected
    assert agent.run("probe", "-o", "labels", env={"DRIVERLABEL_RULES": "b:c"}).stdout == expected


def test_output_that_cannot_be_written_exits_3(agent):
    with open("/dev/full", "w") as full:
        result = subprocess.run([BINARY, "--version"], env={}, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, b"No space left" in result.stderr) == (3, True)


def test_a_port_in_use_exits_3(agent):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = agent.run("run", "--features-file=features", "--listen", address, status=3)
    assert f"cannot listen on {address}: Address already in use" in result.stderr
