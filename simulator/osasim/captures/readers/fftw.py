"""What rtl_power_fftw writes: for each hop some # lines, then one `frequency power` pair a line."""

import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from osasim.captures.capture import Capture, Cells, check_size
from osasim.captures.readers.clock import seconds
from osasim.captures.readers.hops import HopRows, assemble
from osasim.captures.readers.rows import Rows
from osasim.captures.readers.text import Block, parse_blocks
from osasim.errors import InputError
from osasim.schema import Floats

_HOP_START = re.compile(r"#\W*Acquisition\W+start:\W*([^\n]*)", re.IGNORECASE)


class _Part(NamedTuple):
    stamps: dict[int, str]  # by the line that starts a hop
    line: Any  # [pair]
    frequency: Floats  # [pair]
    power: Cells  # [pair]
    cut: list[int]


def is_fftw(block: Block) -> bool:
    return bool(_HOP_START.search(block.text[:10_000]))


def read_fftw(path: Path, separator: str) -> Capture:
    stamps: dict[int, str] = {}
    pieces, notes = [], []
    with tempfile.TemporaryFile() as values:
        for part in parse_blocks(path, separator, _parse):
            hop = len(stamps) + np.searchsorted(list(part.stamps), part.line) - 1
            stamps |= part.stamps
            if len(hop) and hop[0] < 0:
                raise InputError(f"line {part.line[0]}: a value comes before any '# Acquisition start' line")
            hop, first, count = np.unique(hop, return_index=True, return_counts=True)
            pieces.append(np.column_stack([hop, part.frequency[first], part.frequency[first + count - 1], count]))
            values.write(part.power.data)
            check_size(values.tell() // 4)
            notes += [f"line {line} is incomplete, and is left out" for line in part.cut]
        if not values.tell():
            raise InputError("no line has a frequency and a power")
        # A hop that spans two blocks is in two pieces.
        hops = pd.DataFrame(np.concatenate(pieces)).groupby(0)
        shapes = hops.agg(low=(1, "first"), high=(2, "last"), filled=(3, "sum"))
        shapes["step"] = (shapes["high"] - shapes["low"]) / (shapes["filled"] - 1)
        shapes = shapes.assign(room=shapes["filled"], credible=shapes["step"] > 0)
        hop = shapes.index.to_numpy(int)
        times, lines = seconds(pa.array(stamps.values()))[hop], np.array(list(stamps))[hop]
        rows = HopRows(shapes.reset_index(drop=True), np.arange(len(hop)), times, lines, values)
        return assemble(rows, _centres, notes)


def _parse(rows: Rows) -> _Part:
    remarks = rows.comments()
    comments = rows.where(remarks)
    starts = {line: _HOP_START.match(" ".join(comments.words(row, 10))) for row, line in enumerate(comments.line)}
    stamps = {int(line): start[1].removesuffix("UTC").strip() for line, start in starts.items() if start}
    rows, cut = rows.where(~remarks), []
    frequency = rows.numbers(0, 1)
    rows, frequency = rows.where(frequency >= 0), frequency[frequency >= 0]
    last = rows.filled - 1
    power = np.where(last == 1, rows.numbers(last, last + 1, np.float32), np.nan)
    # Powers are printed with as few digits as they need, so only one shorter than all the others shows a cut.
    lengths = np.diff(rows.fields.bounds[(rows.start + last)[-1000:]])
    if rows.open_ended and len(power) > 1 and lengths[-1] < lengths[:-1].min():
        power[-1], cut = np.nan, [int(rows.line[-1])]
    return _Part(stamps, rows.line, frequency, power, cut)


def _centres(hops: pd.DataFrame) -> tuple[str, list[Floats]]:
    shapes = hops[["low", "high", "filled"]].to_numpy()
    return "rtl_power_fftw output", [np.linspace(low, high, int(count)) for low, high, count in shapes]
