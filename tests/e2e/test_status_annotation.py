"""What a running agent says in driverlabel/status."""

import json

from lab import wait_for

STATUS = "driverlabel/status"
OTHER_NODES = {"matchLabels": {"kind": "other"}}


def status_of(node):
    return json.loads(node.annotations.get(STATUS, "{}"))


def states_of(node):
    return {name: rule["state"] for name, rule in status_of(node).get("rules", {}).items()}


def test_status_travels_with_the_labels_and_a_restart_leaves_it(follower, write, drivers, node):
    write("a", "b", drivers.rule("elsewhere", nodeSelector=OTHER_NODES))
    drivers.load("a")
    with node.record() as history:
        daemon = follower.start("--no-builtin-rules=false")
        drivers.unload("a")
        node.wait_label("driverlabel/a", None)
    for state in history.states()[1:]:
        rules = json.loads(state["metadata"]["annotations"][STATUS])["rules"]
        assert (rules["a"]["state"] == "ready") == (
            "driverlabel/a" in state["metadata"].get("labels", {}))
    assert rules["a"]["cause"] == f"{drivers.directory}/a does not exist"
    assert {"a", "b"} <= set(rules) and not {"elsewhere", "wireguard", "nvidia-gpu"} & set(rules)

    daemon.stop()
    aged = json.dumps(status_of(node), separators=(",", ":")).replace(
        rules["b"]["since"], "2020-01-01T00:00:00Z")
    version = node.set_annotations({STATUS: aged})["metadata"]["resourceVersion"]
    follower.start("--no-builtin-rules=false")
    assert node.get()["metadata"]["resourceVersion"] == version


def test_status_command_reads_what_agents_write(follower, write, drivers, node, node_agent):
    write("a", "b", drivers.rule("elsewhere", nodeSelector=OTHER_NODES))
    drivers.load("a")
    follower.start()

    def ask(*rules, status=0):
        return node_agent.run("status", "--node-name", node.name, *rules, status=status).stdout

    assert "a     1      0" in ask("a")
    assert "elsewhere  0      0" in ask("elsewhere")
    assert f"b is not-ready on 1 Node: {drivers.directory}/b does not exist" in ask("b", status=1)

    path = node_agent.write_rules("rules: [{name: a, pathz: /x}]")
    wait_for(lambda: f"Broken rule file {path} on 1 Node" in ask())
    assert "pathz" in ask()


def test_many_rules_fit_and_the_failing_ones_are_kept(follower, write, drivers, node, node_agent):
    names = [f"rule-{number}" for number in range(300)]
    write(*names)
    drivers.load(*names[:-1])
    follower.start()
    assert len(node.annotations[STATUS]) <= 4096
    assert states_of(node)["rule-299"] == "not-ready"
    summary = json.loads(node_agent.run("status", "--node-name", node.name, "-o", "json").stdout)
    assert sum(rule["ready"] for rule in summary["rules"]) == 299
