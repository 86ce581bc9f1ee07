"""Driving Helm and kubectl, as an operator would."""

import json
import os
from pathlib import Path
from typing import Any, Iterable

import yaml

from lab import REPO, Cluster, output_of, program
from lab.cluster import serves_mutating_policy

CHART = REPO / "packaging/helm/driverlabel"
MANIFESTS = REPO / "packaging/manifests"
NAME = NAMESPACE = "driverlabel"


def render(values: dict | None = None, kubernetes: str = "1.34.0",
           apis: Iterable[str] = (), chart: Path = CHART) -> dict[str, dict]:
    """The chart's objects, by KIND/NAME."""
    text = output_of(program("helm"), "template", NAME, chart, "--namespace", NAMESPACE,
                     "--kube-version", kubernetes, *(f"--api-versions={api}" for api in apis),
                     "--values=-", input=json.dumps(values or {}))
    return {f"{each['kind']}/{each['metadata']['name']}": each
            for each in yaml.safe_load_all(text) if each}


class Operator:
    """An administrator's command line."""

    def __init__(self, cluster: Cluster):
        self._env = {"PATH": os.environ["PATH"], "HOME": str(cluster.directory),
                     "KUBECONFIG": str(cluster.write_kubeconfig(cluster.admin_credential))}

    def helm(self, *arguments: Any, **options: Any) -> str:
        return output_of(program("helm"), "--namespace", NAMESPACE, *arguments, env=self._env,
                         **options)

    def kubectl(self, *arguments: Any, **options: Any) -> str:
        return output_of(program("kubectl"), *arguments, env=self._env, **options)

    def install(self, values: dict | None = None, *flags: str) -> None:
        """Installs the chart, or upgrades the release to exactly these values."""
        self.helm("upgrade", "--install", "--create-namespace", "--reset-values", NAME, CHART,
                  "--values=-", *flags, input=json.dumps(values or {}))

    def installed_objects(self) -> list[dict]:
        """Whatever the chart or the manifests have made, in any namespace."""
        kinds = ("daemonsets,jobs,configmaps,serviceaccounts,resourcequotas,roles,rolebindings,"
                 "clusterroles,clusterrolebindings,validatingadmissionpolicies,"
                 "validatingadmissionpolicybindings")
        if serves_mutating_policy():
            kinds += ",mutatingadmissionpolicies,mutatingadmissionpolicybindings"
        listing = self.kubectl("get", kinds, "--all-namespaces", "--output=json",
                               "--selector=app.kubernetes.io/name=driverlabel")
        # On Kubernetes 1.30, kubectl shows an empty list of policies as an object with no name.
        return [each for each in json.loads(listing)["items"] if "name" in each["metadata"]]
