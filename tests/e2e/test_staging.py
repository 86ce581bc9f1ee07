"""With --staged-rules, an agent whose changed rules cost the Node something is not ready."""

import re

import pytest

from lab import wait_for

from .stand_in import ready, wait_labels

TYPO = {"paths": ["/misspelt"]}


@pytest.fixture
def replace(follower, node_agent, drivers):
    """Starts a new agent with these rules, as a rollout would, and returns what /readyz says."""
    def start(*rules, flags=(), **keys):
        if node_agent.daemons and node_agent.daemons[-1].running:
            node_agent.daemons[-1].stop()
        node_agent.write_rules(drivers.text(*rules, **keys))
        follower.launch("--staged-rules", *flags)
        wait_for(lambda: follower.metrics().get("in_sync"))
        code, text = follower.get("/readyz")
        assert (code == 200) == (text == "ok\n")
        return text.strip()

    drivers.load("a", "b")
    return start


def test_a_typo_stops_the_rollout_until_it_is_undone(replace, drivers, node, node_agent):
    assert replace("a", "b") == "ok"
    typo = drivers.rule("a", **TYPO)
    why = replace(typo, "b")
    assert "rule a has changed, and no longer gives the label driverlabel/a=Ready" in why
    assert why in node_agent.daemons[-1].log
    assert why in node_agent.run("status", "--node-name", node.name).stdout
    wait_labels(node, ready("b"))

    # Neither a new pod nor a second typo forgets the loss.
    assert replace(typo, "b") == why
    assert "driverlabel/a=Ready" in replace(drivers.rule("a", paths=["/again"]), "b")
    # The old rule is accepted even if the driver has failed meanwhile.
    drivers.unload("a")
    assert replace("a", "b") == "ok"


def test_a_loss_is_accepted_in_the_way_that_the_agent_says(replace, drivers):
    replace("a", "b")
    typo = drivers.rule("a", **TYPO)
    change = re.search(r"add (a@\w+) to", replace(typo, "b"))[1]
    assert replace(typo, "b", flags=["--accept-loss", "b,a@000000"]) != "ok"
    assert replace(typo, "b", flags=["--accept-loss", change]) == "ok"
    assert replace(typo, "b") == "ok"
    assert replace(typo, drivers.rule("b", **TYPO), flags=["--accept-loss", "b"]) == "ok"


@pytest.mark.parametrize("change, lost", [
    ({"labels": {"example.com/kidn": "big"}}, "example.com/kind=big"),
    ({"labels": {"example.com/kind": "bgi"}}, "example.com/kind=big"),
    ({"nodeSelector": {"matchLabels": {"pool": "none"}}}, "driverlabel/a=Ready"),
    ({"dryRun": True}, "driverlabel/a=Ready"),
    ({"name": "renamed", **TYPO}, "example.com/kind=big"),
], ids=["key", "value", "selector", "dry run", "renamed"])
def test_any_change_that_costs_a_label_stops_it(replace, drivers, change, lost):
    rule = drivers.rule("a", labels={"example.com/kind": "big"})
    replace(rule)
    assert lost in replace({**rule, **change})


def test_a_deleted_rule_a_failed_driver_and_a_harmless_change_stop_nothing(
        replace, drivers, node, node_agent, follower):
    drivers.load("c")
    replace(drivers.rule("a", labels={"example.com/a": "x"}), "b", "c", "absent")
    node_agent.daemons[-1].stop()
    drivers.unload("b")
    assert replace("b", drivers.rule("c", labels={"example.com/c": "x"}),
                   drivers.rule("absent", **TYPO), "new") == "ok"
    drivers.unload("c")
    wait_labels(node, {})
    wait_for(lambda: follower.get("/readyz")[0] == 200)


def test_the_agent_is_ready_once_the_changed_rule_holds(replace, drivers, follower):
    replace("a")
    assert replace(drivers.rule("a", paths=[str(drivers.directory / "newer")])) != "ok"
    drivers.load("newer")
    wait_for(lambda: follower.get("/readyz")[0] == 200)


def test_a_changed_rule_that_cannot_be_read_stops_it_before_the_label_goes(replace, drivers, node):
    replace("a")
    assert replace(drivers.rule("a", paths=["/" + "too-long" * 40])) != "ok"
    assert node.labels == ready("a")


def test_a_new_requirement_that_taints_the_node_stops_it(replace, cluster, node, node_agent):
    node_agent.env.update(KUBECONFIG=cluster.write_kubeconfig(cluster.admin_credential),
                          DRIVERLABEL_TAINT="true")
    assert replace("a", "x", "y", requiredRules=["a"]) == "ok"
    assert "which taints the Node" in replace("a", "x", "y", requiredRules=["a", "x"])
    assert replace("a", "x", "y", requiredRules=["a"]) == "ok"


def test_a_first_install_is_ready_without_its_required_driver(replace, cluster, node_agent):
    node_agent.env.update(KUBECONFIG=cluster.write_kubeconfig(cluster.admin_credential),
                          DRIVERLABEL_TAINT="true")
    assert replace("x", requiredRules=["x"]) == "ok"


def test_the_upgrade_from_an_agent_with_no_status_is_staged_too(replace, drivers, node):
    node.patch({"metadata": {"labels": ready("a", "b", "gone"), "annotations": {
        "driverlabel/owned-labels": "driverlabel/a,driverlabel/b,driverlabel/gone"}}})
    why = replace(drivers.rule("a", **TYPO), "b")
    assert "driverlabel/a=Ready" in why and "gone" not in why
