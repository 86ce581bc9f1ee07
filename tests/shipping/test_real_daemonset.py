"""The chart and the image on a real node, with a real kubelet and scheduler."""

import re
from typing import Iterator

import pytest

from lab import REPO, Cluster, Machine, wait_for
from lab.cluster import serves_mutating_policy
from lab.machine import SLEEP_IMAGE, SLOW
from lab.node import labels_of

from .chart import MANIFESTS, NAME, NAMESPACE, Operator

LABEL = "driverlabel/simple-kmod"
RULES = """
rules:
  - {name: has-simple-kmod, required: true, modules: [simple-kmod]}
  - {name: built-in, modules: [binfmt_script]}
  - {name: interface, devices: [{subsystem: net, driver: virtio_net}]}
  - {name: device-node, paths: [/dev/vda]}
  - {name: validated, paths: [/run/nvidia/validations/cuda-ready]}
  - {name: driver-root, paths: [/run/nvidia/driver/ready]}
  - {name: not-mounted, paths: [/etc/hostname]}
"""
IMPORTED = """
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: system}
spec:
  rules:
    - name: debian
      labels: {driverlabel/debian: Ready}
      matchFeatures:
        - {feature: system.osrelease, matchExpressions: {ID: {op: In, value: [debian]}}}
        - {feature: kernel.selinux, matchExpressions: {enabled: {op: IsFalse}}}
"""
VALUES = {"rules": {"node.yaml": RULES, "imported.yaml": IMPORTED}, "rulesFromConfigMaps": True,
          "extraHostPaths": [{"path": "/run/nvidia", "type": "DirectoryOrCreate",
                              "mountPropagation": "HostToContainer"}]}


class Release:
    """The chart in the cluster. `ensure` is quick when it is there already."""

    def __init__(self, cluster: Cluster, machine: Machine):
        self.operator = Operator(cluster)
        self._admin = cluster.admin
        self._machine = machine
        self._daemonset = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/{NAME}"

    def installed(self) -> bool:
        return bool(self._admin.find(self._daemonset))

    def ensure(self) -> None:
        if not self.installed():
            self.operator.install(VALUES)
        self.wait_rolled_out()

    def pods(self) -> list[dict]:
        return self._admin.get(f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]

    def container(self) -> dict:
        pod, = (each for each in self.pods() if each["spec"]["nodeName"] == self._machine.node.name
                and each["metadata"]["labels"].get("app.kubernetes.io/component") == "agent")
        return pod["status"]["containerStatuses"][0]

    def wait_rolled_out(self) -> None:
        def done() -> bool:
            daemonset = self._admin.get(self._daemonset)
            status = daemonset["status"]
            return (status.get("observedGeneration") == daemonset["metadata"]["generation"]
                    and status.get("updatedNumberScheduled") == status["numberReady"] == 1)

        wait_for(done, lambda: f"the agent to be ready\n{self.report()}", SLOW)

    def uninstall(self) -> None:
        self.operator.helm("uninstall", NAME, f"--timeout={SLOW}s")

    def report(self) -> str:
        logs = self._machine.attempt(f"tail -n 40 /var/log/pods/{NAMESPACE}_*/*/*.log").stdout
        return self.operator.kubectl("-n", NAMESPACE, "get", "pods,events") + logs


@pytest.fixture(scope="module")
def release(full_cluster, image, machine) -> Iterator[Release]:
    machine.import_image(image)
    handle = Release(full_cluster, machine)
    yield handle
    if handle.installed():
        handle.uninstall()


@pytest.fixture
def installed(release) -> Release:
    release.ensure()
    return release


def traces_on(machine: Machine) -> list[str]:
    node = machine.node
    return [key for key in (*node.labels, *node.annotations, *node.taints, *node.conditions)
            if key.startswith(("driverlabel/", "example.com/", "DriversReady"))]


def test_confined_pod_sees_modules_interfaces_and_device_nodes(installed, machine):
    for rule in ("built-in", "interface", "device-node"):
        machine.node.wait_label(f"driverlabel/{rule}")
    status = machine.run("cat /proc/$(pidof -s driverlabel)/status")
    for line in ("Uid:\t65534", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status
    machine.run("touch /dev/shm/private")
    assert machine.run("ls /proc/$(pidof -s driverlabel)/root/host/dev/shm") == ""


def test_imported_rules_see_the_hosts_system(installed, machine):
    machine.node.wait_label("driverlabel/debian")


def test_documented_host_path_follows_a_directory_that_is_made_again(installed, machine):
    for _ in range(2):
        machine.run("mkdir /run/nvidia/validations; touch /run/nvidia/validations/cuda-ready")
        machine.node.wait_label("driverlabel/validated")
        machine.run("rm -r /run/nvidia/validations")
        machine.node.wait_label("driverlabel/validated", None)


def test_documented_host_path_follows_mounts(installed, machine):
    machine.run("mkdir -p /root/driver /run/nvidia/driver; touch /root/driver/ready\n"
                "mount --bind /root/driver /run/nvidia/driver")
    machine.node.wait_label("driverlabel/driver-root")
    machine.run("umount /run/nvidia/driver")
    machine.node.wait_label("driverlabel/driver-root", None)


def test_policies_pass_the_servers_type_check(installed, full_cluster):
    def checks() -> list:
        path = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
        return [each["status"].get("typeChecking")
                for each in full_cluster.admin.get(path)["items"]]

    wait_for(lambda: None not in checks())
    assert checks() == [{}, {}]


def test_pods_are_scheduled_only_while_the_driver_is_loaded(installed, machine, full_cluster):
    admin = full_cluster.admin

    def statuses(name: str) -> list[dict]:
        pods = admin.get(f"/api/v1/namespaces/default/pods?labelSelector=app%3D{name}")["items"]
        return [pod["status"] for pod in pods]

    # Through a ReplicaSet: if the scheduler sees a new label before the kubelet does, the
    # kubelet fails the pod, and only a controller makes another.
    def create_waiting_pod(name: str) -> str:
        pod = {"metadata": {"labels": {"app": name}},
               "spec": {"nodeSelector": {LABEL: "Ready"}, "terminationGracePeriodSeconds": 0,
                        "hostNetwork": True, "automountServiceAccountToken": False,
                        "containers": [{"name": "work", "image": SLEEP_IMAGE}]}}
        path = admin.path_of(admin.create({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}}))
        condition, *_ = wait_for(
            lambda: [each for status in statuses(name) for each in status.get("conditions", [])])
        assert "didn't match Pod's node affinity/selector" in condition.get("message", "")
        return path

    first = create_waiting_pod("first")
    machine.run("modprobe simple-kmod")
    wait_for(lambda: any(status["phase"] == "Running" for status in statuses("first")),
             lambda: f"a pod to run: {statuses('first')}", SLOW)
    machine.run("rmmod simple-kmod")
    machine.node.wait_label(LABEL, None)
    wait_for(lambda: machine.node.conditions["DriversReady"]["status"] == "False")
    second = create_waiting_pod("second")
    admin.delete(second)
    admin.delete(first)
    wait_for(lambda: not statuses("first") + statuses("second"), timeout=SLOW)


def test_a_misspelt_rule_stops_the_rollout_until_the_loss_is_accepted(installed, machine):
    machine.node.wait_label("driverlabel/built-in")
    rules = RULES.replace("modules: [binfmt_script]", "modules: [binfmt_scirpt]")
    misspelt = {**VALUES, "rules": {**VALUES["rules"], "node.yaml": rules}}
    try:
        installed.operator.install(misspelt)
        machine.node.wait_label("driverlabel/built-in", None, SLOW)
        # Helm 3 overlooks up to maxUnavailable pods that are not ready, and here there is one pod.
        if not installed.operator.helm("version", "--short").startswith("v3."):
            with pytest.raises(AssertionError, match="UPGRADE FAILED"):
                installed.operator.install(misspelt, "--wait", "--timeout=25s")
        change = wait_for(lambda: re.search(r"built-in@[0-9a-f]+", installed.report()))[0]
        assert not installed.container()["ready"]

        installed.operator.install({**misspelt, "acceptLoss": [change]})
        installed.wait_rolled_out()
    finally:
        installed.operator.install(VALUES)
    installed.wait_rolled_out()
    assert "driverlabel/built-in" in machine.node.labels


def test_a_chart_brings_its_driver_and_its_rule_and_takes_both_away(installed, machine,
                                                                    full_cluster):
    admin, label = full_cluster.admin, "driverlabel/example-driver"
    pod = admin.path_of(admin.create({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "needs-driver", "namespace": "default"},
        "spec": {"nodeSelector": {label: "Ready"}, "terminationGracePeriodSeconds": 0,
                 "hostNetwork": True, "automountServiceAccountToken": False,
                 "containers": [{"name": "work", "image": SLEEP_IMAGE}]}}))
    installed.operator.helm("install", "simple-kmod", REPO / "packaging/examples/simple-kmod",
                            f"--set=image={SLEEP_IMAGE}")
    machine.node.wait_label(label, timeout=SLOW)
    wait_for(lambda: admin.get(pod)["spec"].get("nodeName") == machine.node.name)
    admin.delete(pod)

    installed.operator.helm("uninstall", "simple-kmod")
    machine.node.wait_label(label, None)
    machine.node.wait_label(LABEL, None, SLOW)
    assert not machine.succeeds("test -e /sys/module/simple_kmod")
    wait_for(lambda: "example-driver" not in machine.node.annotations["driverlabel/status"])
    wait_for(lambda: len(installed.pods()) == 1, timeout=SLOW)


def test_upgrade_changes_no_label(installed, machine, simple_kmod, version):
    machine.node.wait_label(LABEL)
    machine.run("ctr --namespace k8s.io images tag "
                f"localhost/driverlabel:{version} localhost/driverlabel:next")
    before = installed.container()["containerID"]
    with machine.node.record() as history:
        installed.operator.install({**VALUES, "image": {"tag": "next"}})
        installed.wait_rolled_out()
    assert installed.container()["containerID"] != before
    assert len(history.labels()) == 1


@pytest.mark.mutating_policy
def test_hard_reset_leaves_no_stale_label_once_the_new_boot_is_reported(installed, machine):
    machine.run("modprobe simple-kmod; sync")
    machine.node.wait_label(LABEL)
    with machine.node.record() as history:
        machine.reset()
        machine.wait_ready()
        wait_for(lambda: machine.node.conditions["DriversReady"]["status"] == "False",
                 lambda: f"the agent to come back\n{installed.report()}", SLOW)
        machine.node.wait_label("driverlabel/built-in")
    boot_id = machine.boot_id()
    this_boot = [node for node in history.states()
                 if node["status"]["nodeInfo"]["bootID"] == boot_id]
    assert this_boot and not any(LABEL in labels_of(node) for node in this_boot)


def test_uninstall_ends_and_leaves_nothing_though_a_node_is_dead(installed, machine, full_cluster):
    machine.node.wait_label("driverlabel/built-in")
    kinds = {each["kind"] for each in installed.operator.installed_objects()}
    assert {"DaemonSet", "ValidatingAdmissionPolicy"} <= kinds
    dead = full_cluster.node().create({"kubernetes.io/os": "linux", LABEL: "Ready"},
                                      {"driverlabel/owned-labels": LABEL})
    room = {"cpu": "64", "memory": "64Gi", "pods": "100"}
    dead.patch_status({"capacity": room, "allocatable": room})
    try:
        wait_for(lambda: dead.name in [pod["spec"].get("nodeName") for pod in installed.pods()])
        installed.uninstall()
        assert LABEL not in dead.labels
    finally:
        dead.delete()
    assert traces_on(machine) == []
    assert installed.operator.installed_objects() == []


def test_plain_manifests_install_and_uninstall_as_documented(release, machine, simple_kmod):
    if release.installed():
        release.uninstall()
    kubectl = release.operator.kubectl
    kubectl("apply", "-k", MANIFESTS)
    extras = ["reboot-policy"] if serves_mutating_policy() else []
    for folder in extras:
        kubectl("apply", "-k", MANIFESTS / folder)
    machine.node.wait_label(LABEL, timeout=SLOW)
    release.wait_rolled_out()

    # Their ConfigMap is live.
    before = release.container()["containerID"]
    kubectl("-n", NAMESPACE, "patch", "configmap", f"{NAME}-rules",
            '--patch={"data": {"a.yaml": "rules: [{name: live, modules: [binfmt_script]}]"}}')
    machine.node.wait_label("driverlabel/live", timeout=SLOW)
    assert release.container()["containerID"] == before

    kubectl("-n", NAMESPACE, "delete", "daemonset", NAME, "--cascade=foreground")
    kubectl("apply", "-k", MANIFESTS / "prune")
    kubectl("-n", NAMESPACE, "wait", "--for=condition=complete", "job/driverlabel-prune",
            f"--timeout={SLOW}s")
    for folder in ("prune", *extras, "."):
        kubectl("delete", "--ignore-not-found", "--wait=false", "-k", MANIFESTS / folder)
    assert traces_on(machine) == []
    assert release.operator.installed_objects() == []
