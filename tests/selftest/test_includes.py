"""The check on the direction of includes can fail."""

import subprocess

import pytest

from lab import REPO


def check(root, path, header):
    (root / path).parent.mkdir(parents=True)
    (root / path).write_text(f"#include {header}\n")
    return subprocess.run([REPO / "tests/lint/includes", root], capture_output=True, text=True)


@pytest.mark.parametrize("path, header", [
    ("agent/base/a.c", '"rules/rule.h"'),
    ("agent/kube/a.c", '"rules/parse.h"'),
    ("probes/a.h", '"daemon/observer.h"'),
    ("agent/rules/a.c", '"../cli/options.h"'),
    ("agent/decide/a.c", "<stdio.h>"),
    ("agent/decide/a.c", '"base/log.h"'),
])
def test_an_include_that_points_the_wrong_way_is_named(tmp_path, path, header):
    result = check(tmp_path, path, header)
    assert result.returncode == 1
    assert f"{path}:1: " in result.stderr and header[1:-1] in result.stderr


def test_an_include_that_points_down_passes(tmp_path):
    assert check(tmp_path, "agent/daemon/a.c", '"probes/prober.h"').returncode == 0
