"""Joining the rows of a swept capture into one table of sweeps by bins.

Values wait in a temporary file until every row's place is known, so that they are in memory only once.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from osasim.captures.capture import Bins, Capture, Cells, check_size, some
from osasim.captures.readers.clock import find_gaps, time_order, usual_step
from osasim.captures.readers.ordering import number_sweeps
from osasim.captures.readers.text import THREADS
from osasim.compiling import kernel
from osasim.errors import InputError
from osasim.schema import Floats

SHAPE = ["low", "high", "step", "filled", "room"]
"""What rows of one hop have in common: its frequencies, and how many values without and with trailing blanks."""

_BLOCK_VALUES = 2**20


class HopRows(NamedTuple):
    """Every row of a file. `shape`, `times` and `line` are arrays over them."""

    shapes: pd.DataFrame  # the `SHAPE` columns, and `credible`: whether the count of values suits the frequencies
    shape: Any  # its place in `shapes`
    times: Floats
    line: Any
    values: IO[bytes]  # float32: the `filled` values of each row in turn


Centres = Callable[[pd.DataFrame], tuple[str, list[Floats]]]
"""From each hop's shape: the layout in words, and the centres of each hop's bins."""


def assemble(rows: HopRows, centres_of: Centres, notes: list[str]) -> Capture:
    hops, hop, sound = _hops(rows)
    placed = hop >= 0
    if not sound[-1]:
        placed[-1] = False
        notes.append(f"line {rows.line[-1]} is incomplete, and is left out")
    if len(damaged := rows.line[:-1][~sound[:-1]]):
        notes.append(f"{some(damaged, 'line')}: the wrong number of values, so all of them count as unknown")
    sweep, gaps, slot_time = place_rows(hop, rows.times, placed, notes, rounded=True)
    sweeps = int(sweep.max()) + 1
    if lost := sweeps * len(hops) - np.count_nonzero(placed):
        notes.append(f"{lost:,} of {sweeps * len(hops):,} rows are missing from their sweeps, and count as unknown")

    found, centres = centres_of(hops)
    counts = np.array([len(each) for each in centres])
    centre, width = np.concatenate(centres), np.repeat(hops["step"].to_numpy(), counts)
    if (np.diff(centre) < width[1:] / 4).any():
        notes.append("neighbouring hops overlap, so some frequencies have two bins")
    if lost > 10 * len(hop) and sweeps * len(centre) > 10**7:
        raise InputError("most sweeps lack most frequencies; if it joins captures of different bands, split it")
    check_size(sweeps * len(centre))
    order = np.argsort(centre, kind="stable")
    sweep[~sound] = -1
    table = np.empty((sweeps, len(centre)), np.float32)
    with ThreadPoolExecutor(THREADS) as pool:  # Most of the time goes to the first touch of each page.
        pool.map(lambda part: part.fill(np.nan), np.array_split(table, THREADS))
    _fill(table, rows, sweep, hop, np.cumsum([0, *counts]), np.argsort(order))
    bins = Bins(centre[order], width[order], float(hops["low"].min()), np.repeat(np.arange(len(hops)), counts)[order])
    return Capture(table, found, bins=bins, gaps=gaps, slot_time=slot_time, notes=tuple(notes))


def _hops(rows: HopRows) -> tuple[pd.DataFrame, Any, Any]:
    """The commonest shape at each frequency; and for each row its hop (or -1) and whether it has that shape."""
    shapes = rows.shapes.assign(rows=np.bincount(rows.shape, minlength=len(rows.shapes)))
    votes = shapes[shapes["credible"] & (shapes["rows"] > 0)].groupby(SHAPE[:-1], as_index=False)["rows"].sum()
    hops = votes.sort_values(["low", "rows", "filled"]).drop_duplicates("low", keep="last").reset_index(drop=True)
    usual = shapes[["low"]].merge(hops.reset_index(), on="low", how="left")
    alike = (shapes["high"] == usual["high"]) & (shapes["step"] == usual["step"])
    sound = (alike & usual["filled"].between(shapes["filled"], shapes["room"])).to_numpy()[rows.shape]
    if 2 * np.count_nonzero(sound) < len(sound):
        row = sound.argmin()
        low, high, step, filled, _ = shapes.loc[rows.shape[row], SHAPE]
        raise InputError(
            f"line {rows.line[row]}: {filled:.0f} values do not fit {low:.12g} to {high:.12g} Hz in steps of "
            f"{step:.12g} Hz, and most rows are as wrong; were the frequencies rounded, or captures joined?"
        )
    return hops, usual["index"].fillna(-1).to_numpy(np.int32)[rows.shape], sound


def place_rows(
    hop: Any, times: Floats | None, placed: Any, notes: list[str], rounded: bool
) -> tuple[Any, Any, float | None]:
    """Each row's sweep (or -1), the sweeps that come after a gap, and the time from one sweep to the next."""
    sweep = np.full(len(hop), -1, np.int32)
    rows: Any = slice(None) if placed.all() else np.flatnonzero(placed)
    if times is None or 2 * np.count_nonzero(np.isnan(times[rows])) > np.count_nonzero(placed):
        notes += ["the time stamps are unreadable, so gaps in time cannot be seen"] * (times is not None)
        sweep[rows] = number_sweeps(hop[rows], None)
        return sweep, np.zeros(0, np.int64), None
    if np.isnan(times).any():
        times = pd.Series(times).ffill().bfill().to_numpy()
    if (order := time_order(times[rows])) is not None:
        rows = np.arange(len(hop))[rows][order]
        notes.append("the rows were not in the order of their time stamps, and are sorted")
    times = times[rows]
    sweep[rows] = number_sweeps(hop[rows], times)
    firsts = np.searchsorted(sweep[rows], np.arange(sweep.max() + 1, dtype=np.int32))
    # The mean of a sweep's stamps is steadier than its first, when a stamp covers a batch of rows.
    middles = np.add.reduceat(times - times[0], firsts) / np.diff(firsts, append=len(times))
    return sweep, *find_gaps(middles, usual_step(times), rounded)


def _fill(table: Cells, rows: HopRows, sweep: Any, hop: Any, first_bins: Any, column: Any) -> None:
    lengths = rows.shapes["filled"].to_numpy(np.int64)
    block_rows = max(1, _BLOCK_VALUES // max(1, lengths.max()))
    rows.values.seek(0)
    for first in range(0, len(sweep), block_rows):
        block = slice(first, first + block_rows)
        length = lengths[rows.shape[block]]
        values = np.frombuffer(rows.values.read(4 * length.sum()), np.float32)
        _scatter(table, values, length, sweep[block], hop[block], first_bins, column)


@kernel
def _scatter(table: Cells, values: Cells, length: Any, sweep: Any, hop: Any, first_bins: Any, column: Any) -> None:
    """`length`, `sweep` and `hop` are [row]; `first_bins` is [hop + 1]; `column` is [bin]."""
    start = 0
    for row in range(len(length)):
        if sweep[row] >= 0:
            first_bin = first_bins[hop[row]]
            slot, first, own = np.uint64(sweep[row]), np.uint64(first_bin), np.uint64(start)
            for place in range(np.uint64(min(length[row], first_bins[hop[row] + 1] - first_bin))):
                table[slot, np.uint64(column[first + place])] = values[own + place]
        start += length[row]
