"""Fitting a 1 GB sweep file, against only loading it with `pandas.read_csv`: wall time and memory of a new process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Figure

_FIT = "from osasim.cli import main; main(['fit', sys.argv[1], '-o', sys.argv[2]], standalone_mode=False)"
_LOAD = "import pandas; pandas.read_csv(sys.argv[1], header=None)"
_TABLE = "import osasim; osasim.fit(sys.argv[1])"
_PEAK = "from benchmarks.harness import peak_megabytes; print(peak_megabytes())"
_DISTINCT_SWEEPS = 500


class Writer(NamedTuple):
    name: str
    lows: list[int]
    hop_hz: int
    bins: int
    repeats_last: bool
    seconds: float
    clock: str


WRITERS = [
    Writer("rtl_power", [88_000_000 + 2_560_000 * hop for hop in range(8)], 2_560_000, 256, True, 1, "%H:%M:%S"),
    Writer(
        "hackrf_sweep",
        [(2400 + block + offset) * 10**6 for block in range(0, 320, 20) for offset in (0, 10, 5, 15)],
        5_000_000,
        5,
        False,
        0.04,
        "%H:%M:%S.%f",
    ),
]
WIDE = Writer("wide", [88_000_000 + 2_000_000 * hop for hop in range(100)], 2_000_000, 1000, True, 1, "%H:%M:%S")
WIDE_SWEEPS = 40


class Cost(NamedTuple):
    wall: float
    megabytes: float


def write_capture(path: Path, writer: Writer, size: int, distinct: int = _DISTINCT_SWEEPS) -> None:
    """Every bin keeps changing between noise and signal, which is the most work for the tests."""
    rng = np.random.default_rng(0)
    shape = (distinct, len(writer.lows), writer.bins)
    busy = np.cumsum(rng.random(shape) < 0.2, axis=0) % 2
    power = rng.normal(-32, 1.5, shape) + busy * rng.normal(14, 3, shape)
    sweeps = [
        [
            f", {low}, {low + writer.hop_hz}, {writer.hop_hz / writer.bins:.2f}, 20, "
            + ", ".join(f"{value:.2f}" for value in [*row, *row[-1:].repeat(writer.repeats_last)])
            + "\n"
            for low, row in zip(writer.lows, sweep, strict=True)
        ]
        for sweep in power
    ]
    with path.open("w") as file:
        for sweep in range(max(distinct, size // sum(len(row) + 20 for row in sweeps[0]))):
            stamp = (datetime(2024, 3, 5) + timedelta(seconds=sweep * writer.seconds)).strftime(f"%F, {writer.clock}")
            file.write(stamp + stamp.join(sweeps[sweep % distinct]))
            if sweep % 100 == 99 and file.tell() >= size:
                break
        os.fsync(file.fileno())  # Or the timed runs would compete with its writing.


def cost(code: str, *arguments: Path) -> Cost:
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", f"import sys; {code}; {_PEAK}", *arguments])
    return Cost(time.perf_counter() - start, float(printed.split()[-1]))


def measure(size: int = 10**9) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        write_capture(small := Path(folder, "small.csv"), WRITERS[0]._replace(bins=4), 0, WIDE_SWEEPS)
        write_capture(wide := Path(folder, "wide.csv"), WIDE, 0, WIDE_SWEEPS)
        # The first run may compile.
        _, base, peak = (
            cost(_FIT, file, Path(folder, str(run))).megabytes for run, file in enumerate((small, small, wide))
        )
    name = "100,000 bins by 40 sweeps, the command: MB beyond a tiny file's"
    yield Figure(name, peak - base, 20, f"{peak:.0f} against {base:.0f}", at_most=True)
    for writer in WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            write_capture(capture := Path(folder, "capture.csv"), writer, size)
            # The better of two runs.
            command, table, load = (
                min(cost(code, capture, Path(folder, str(run))) for run in range(2)) for code in (_FIT, _TABLE, _LOAD)
            )
        for name, own in (("`osasim.fit`", table), ("the command, with its figures and files", command)):
            detail = f"{own.wall:.1f} s against {load.wall:.1f} s"
            yield Figure(f"{writer.name}, {name}: time over read_csv's", own.wall / load.wall, 1, detail, at_most=True)
        detail = f"read_csv: {load.megabytes:.0f}"
        yield Figure(f"{writer.name}, the command: peak MB", command.megabytes, 1000, detail, at_most=True)
