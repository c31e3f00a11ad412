"""Each command from start to exit, in wall-clock seconds: with nothing compiled yet, and later."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Figure, seconds

COMMANDS = [
    "run quickstart",
    "--help",
    "list",
    "check quickstart",
    "solve quickstart",
    "solve quickstart --infinite",
    "bound quickstart",
    "index quickstart",
    "search counterexample --trials 300",
    "check-policy myopic",
    "fit trace.csv --idle-value 1",
    "plot results/quickstart-1",
    "report results/quickstart-1",
    "reproduce zhao-2008 --quick",
]


def measure():
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "trace.csv"), np.random.default_rng(0).integers(2, size=(5000, 16)), "%d", ",")

        def wall_seconds(arguments, repeats, cache):
            environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, cache))}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has bytecode, as the baseline does.
            command = [sys.executable, *arguments]
            options = {"cwd": folder, "env": environment, "capture_output": True, "check": True}
            return seconds(lambda: subprocess.run(command, **options), repeats, time.perf_counter)

        imports = wall_seconds(["-c", "import numba, pandas, matplotlib.pyplot"], 5, "none")
        for place, command in enumerate(COMMANDS):
            first, later = (wall_seconds(["-m", "osasim", *command.split()], n, f"cache-{place}") for n in (1, 3))
            if command == "run quickstart":
                for name, own, target in (("first", first, 20), ("later", later, 2.5)):
                    detail = f"{own:.1f} s against {imports:.2f} s"
                    yield Figure(
                        f"quickstart, {name}: times importing numba, pandas and pyplot",
                        own / imports,
                        target,
                        detail,
                        True,
                    )
            else:
                yield Figure(f"`{command}`, later", later, None, f"first: {first:.1f}")
