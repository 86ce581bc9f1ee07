"""maxAge: a vendor's check gets in by touching a file."""

import os
import time

from lab import AT_ONCE

LABEL = "driverlabel/checked"


def test_a_label_goes_when_its_file_grows_old_and_returns_with_a_touch(node, drivers, write,
                                                                       follower):
    path = drivers.directory / "passed"
    write({"name": "checked", "paths": [{"path": str(path), "maxAge": "1h"}]})
    path.touch()
    follower.start()
    assert LABEL in node.labels

    nearly_expired = time.time() - 3600 + 2
    os.utime(path, (nearly_expired, nearly_expired))
    node.wait_label(LABEL, None, timeout=12)
    path.touch()
    node.wait_label(LABEL, timeout=AT_ONCE)
    path.unlink()
    node.wait_label(LABEL, None, timeout=AT_ONCE)
