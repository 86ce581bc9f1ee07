"""Runs the named parts of the benchmark, or all of them, and prints each figure by its target."""

import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

from bench import fleet, footprint, latency, load  # noqa: E402
from bench.rig import Rig  # noqa: E402
from lab import Cluster  # noqa: E402

PARTS = {
    "unload": latency.unload, "repair": latency.repair, "idle": footprint.idle,
    "soak": footprint.soak, "image": footprint.image, "start": footprint.start, "busy": load.busy,
    "burst": load.burst, "large": load.large, "scale": load.scale,
    "fleet": fleet.fleet, "status": fleet.status,
}


def main(names: list[str]) -> int:
    if not set(names) <= set(PARTS):
        sys.exit(f"the parts are: {' '.join(PARTS)}")
    sys.stdout.reconfigure(line_buffering=True)
    missed = 0
    for name in names or PARTS:
        print(f"{name}: {PARTS[name].__doc__.splitlines()[0]}")
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder, "cluster")) as cluster:
            with Rig(Path(folder), cluster) as rig:
                PARTS[name](rig)
            missed += rig.missed
    print(f"{missed} target(s) missed")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
