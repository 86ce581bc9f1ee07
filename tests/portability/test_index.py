"""The image for two architectures, which IMAGE_ARCHIVE names."""

import json
import os
from pathlib import Path

import pytest

from lab import REPO, output_of
from lab.registry import Registry

ARCHIVE = REPO / os.environ["IMAGE_ARCHIVE"]
EMULATORS = {"amd64": "qemu-x86_64", "arm64": "qemu-aarch64"}


def test_push_keeps_both_architectures_under_one_name(tmp_path):
    with Registry(tmp_path) as registry:
        index = registry.push(ARCHIVE, "driverlabel:test")
    assert [each["platform"]["architecture"] for each in index["manifests"]] == list(EMULATORS)
    assert all(each["platform"]["os"] == "linux" for each in index["manifests"])


def unpack(architecture: str, directory: Path) -> Path:
    """Picks the architecture's image from the index, as a node would."""
    layout, root = directory / "layout", directory / "root"
    output_of("skopeo", f"--override-arch={architecture}", "copy", f"oci-archive:{ARCHIVE}",
              f"dir:{layout}")
    layer, = json.loads((layout / "manifest.json").read_text())["layers"]
    assert layer["size"] <= 5_000_000
    root.mkdir()
    output_of("tar", "-C", root, "-xf", layout / layer["digest"].removeprefix("sha256:"))
    return root


@pytest.mark.parametrize("architecture", EMULATORS)
def test_each_image_labels_a_node_with_its_own_libraries(architecture, cluster, node, tmp_path):
    root = unpack(architecture, tmp_path)
    loader, = root.rglob("ld-linux*")
    libraries, = (path.parent for path in root.rglob("libcurl.so.4"))
    rules = tmp_path / "rules.yaml"
    rules.write_text("rules: [{name: present, paths: [/dev/null]}]")
    output_of(EMULATORS[architecture], loader, "--library-path", libraries,
              root / "usr/bin/driverlabel", "sync", "--no-builtin-rules", "--rules", rules,
              "--kubeconfig", cluster.write_kubeconfig(cluster.ca.kubelet(node.name)))
    assert node.labels == {"driverlabel/present": "Ready"}
