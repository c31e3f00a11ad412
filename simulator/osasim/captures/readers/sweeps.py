"""The rows that rtl_power, rx_power, hackrf_sweep, soapy_power and LimeScan write.

date, time, Hz low, Hz high, Hz step, samples, power, power, ...

Date and time may be one field, and low and high may be in megahertz.
"""

import re
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from osasim.captures.capture import Capture, Cells, check_size, some, some_slots
from osasim.captures.readers.clock import seconds
from osasim.captures.readers.hops import SHAPE, HopRows, assemble
from osasim.captures.readers.rows import Rows, cut_short, numbers
from osasim.captures.readers.text import parse_blocks
from osasim.compiling import kernel
from osasim.errors import InputError
from osasim.schema import Floats, Integers

_HACKRF_ROW_HZ = 5e6
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Head(NamedTuple):
    """The places of a row's first fields."""

    stamp: int
    low: int
    hertz: float = 1.0  # in one unit of low and high
    repeats: bool = True  # whether the last value may be a repeat of the one before

    @property
    def power(self) -> int:
        return self.low + 4


class _Part(NamedTuple):
    """One block of the file. `shape`, `stamp` and `line` are arrays over its rows."""

    shapes: Floats  # [shape, `SHAPE`]
    shape: Any
    stamps: Any  # Arrow strings
    stamp: Any
    line: Any
    values: Cells
    skipped: list[int]
    cut: list[int]


def find_head(rows: Rows, insist: bool) -> Head | None:
    """From the first rows of a file, or None if they are not rows of sweeps."""
    rows = rows.where(rows.filled > 5).where(slice(50))
    heads = [head for row in range(len(rows.line)) if (head := _head_of(rows, row))]
    if not heads or 2 * len(heads) < len(rows.line):
        return Head(0, 2) if insist else None
    head = max(heads, key=heads.count)
    before, last = rows.numbers(rows.filled - 2, rows.filled).reshape(-1, 2).T
    return head._replace(repeats=bool((np.abs(last - before) > 0).sum() <= (last == before).sum()))


def _head_of(rows: Rows, row: int) -> Head | None:
    words = rows.words(row, 20)
    stamp = next((place for place, word in enumerate(words) if word), 0)
    values = numbers(pa.array(words, pa.string()))
    two_fields = len(words) > stamp + 1 and not re.fullmatch(r"[-\d.,]*", words[stamp + 1])
    head = Head(stamp, stamp + 1 + two_fields)
    if len(words) <= head.power:
        return None
    low, high, step, samples = values[head.low : head.power].tolist()
    for hertz in (1.0, 1e6):
        bins = (high - low) * hertz / step if step > 0 and samples >= 0 and high * hertz > 1e4 else 0
        if bins > 0.5 and abs(rows.filled[row] - head.power - bins) <= 3 + bins / 50:
            return head._replace(hertz=hertz)
    return (
        head
        if two_fields
        and re.fullmatch(r"[1-9][\d., ]{3,}([eE]\+?\d+)?", words[head.low + 1])
        and high > 1e3
        and step > 0
        else None
    )


def read_sweeps(path: Path, separator: str, head: Head) -> Capture:
    with tempfile.TemporaryFile() as values:
        parts = []
        for part in parse_blocks(path, separator, partial(_parse, head)):
            values.write(part.values.data)
            check_size(values.tell() // 4)
            parts.append(part._replace(values=part.values[:0].copy()))
        notes = [f"line {line} is incomplete, and is left out" for part in parts for line in part.cut]
        if skipped := [line for part in parts for line in part.skipped]:
            notes.append(f"{some(skipped, 'line')}: not a row of a sweep, so left out")
        if not any(len(part.line) for part in parts):
            raise InputError("no line has date, time, Hz low, Hz high, Hz step, samples and then powers")
        return _mark_copies(assemble(_join(parts, values), partial(_centres, head), notes))


def _mark_copies(capture: Capture) -> Capture:
    """rtl_power hides the spike at the centre of each hop by writing the next bin there too."""
    assert capture.bins and capture.bins.hop is not None
    power, hop = some_slots(capture.values, least=8), capture.bins.hop
    place, count = pd.Series(hop).groupby(hop).cumcount().to_numpy(), np.bincount(hop)[hop]
    central = np.flatnonzero((np.abs(place - count / 2) <= 1.5) & (place + 1 < count) & (count >= 4))
    copied = np.zeros(len(hop), np.bool_)
    apart = np.abs(power[:, central] - power[:, central + 1])
    copied[central] = (apart == 0).any(axis=0) & ~(apart > 0).any(axis=0)
    return replace(capture, bins=capture.bins._replace(copied=copied))


def _parse(places: Head, every: Rows) -> _Part:
    rows, head = every.where((every.filled > places.power) & ~every.comments()), places.power
    shapes, shape = _shapes(
        rows.numbers(places.low, places.low + 3).reshape(-1, 3), rows.filled - head, rows.width - head
    )
    if places.hertz != 1:
        shapes[:, :2] = (shapes[:, :2] * places.hertz).round()
    low, high, step = shapes.T[:3]
    valid = ((low >= 0) & (high > low) & (step > 0)).take(shape)
    if rows.open_ended and _ends_early(rows, head):
        valid[-1] = False
    rows = rows.where(valid)
    left_out = np.setdiff1d(every.line, rows.line).tolist() if rows is not every else []
    cut = [left_out.pop()] if every.open_ended and not rows.open_ended else []
    stamps, stamp = rows.runs(places.stamp, places.low - 1)
    values = rows.numbers(head, rows.filled, np.float32)
    return _Part(shapes, shape[valid], stamps, stamp, rows.line.astype(np.uint32), values, left_out, cut)


def _ends_early(rows: Rows, head: int) -> bool:
    """Whether the last row stops within a value, or after a separator as no other row does."""
    padded = rows.width > rows.filled
    return (padded[-1] and not padded[:-1].any()) or cut_short(rows.fields, rows.between(head, rows.filled))


@kernel
def _shapes(frequencies: Floats, filled: Integers, room: Integers) -> tuple[Floats, Any]:
    """The distinct `SHAPE`s, and each row's place among them, by a hash table. `frequencies` is [row, 3]."""
    distinct, shape, count = np.empty((len(filled), 5)), np.empty(len(filled), np.int32), 0
    bits = np.uint64(np.log2(len(filled) + 1) + 2)
    table, words = np.full(1 << bits, -1, np.int32), distinct.view(np.uint64)
    for row in range(len(filled)):
        for key in range(3):
            distinct[count, key] = frequencies[row, key]
        distinct[count, 3], distinct[count, 4], mixed = filled[row], room[row], np.uint64(0)
        for key in range(5):
            mixed = (mixed ^ (mixed >> np.uint64(32)) ^ words[count, key]) * _GOLDEN_RATIO
        place = np.int64(mixed >> (np.uint64(64) - bits))
        while table[place] >= 0:
            same = True
            for key in range(5):
                same &= words[table[place], key] == words[count, key]
            if same:
                break
            place = (place + 1) % len(table)
        if table[place] < 0:
            table[place], count = count, count + 1
        shape[row] = table[place]
    return distinct[:count].copy(), shape


def _join(parts: list[_Part], values: Any) -> HopRows:
    """Empties `parts`, whose arrays are as large as the result's."""
    every = np.concatenate([part.shapes for part in parts])
    distinct, shape = _shapes(every[:, :3].copy(), *every[:, 3:].T.astype(np.int64, order="C"))
    shapes = pd.DataFrame(distinct, columns=SHAPE)
    ratio = (shapes["high"] - shapes["low"]) / shapes["step"]
    # The step is printed rounded, to whole hertz at worst; cropping and the repeated value add up to three.
    slack = 0.51 + ratio * np.where(shapes["step"] % 1 == 0, 0.5, 0.005) / shapes["step"].clip(lower=50)
    shapes["credible"] = (shapes["filled"] - ratio).between(-slack, slack + 3) & (shapes["step"] > 0)

    stamps = pa.concat_arrays([part.stamps for part in parts])
    stamps = pc.replace_substring_regex(stamps, r" *[\t;,|\x1f] *", " ", max_replacements=1)
    # rtl_power -E writes Unix time and a label in place of date and time.
    if re.match(r"\d{9,}([.,]\d*)? ", stamps[0].as_py()):
        stamps = pc.replace_substring_regex(stamps, " .*", "")
    rows = HopRows(
        shapes,
        _look_up(shape, [(len(part.shapes), part.shape) for part in parts]),
        _look_up(seconds(stamps), [(len(part.stamps), part.stamp) for part in parts]),
        np.concatenate([part.line for part in parts]),
        values,
    )
    parts.clear()
    return rows


def _look_up(joined: Any, codes: list[tuple[int, Any]]) -> Any:
    """`joined` holds each block's dictionary in turn, and `codes` each one's size and the places in it."""
    dictionaries = np.split(joined, np.cumsum([size for size, _ in codes])[:-1])
    ends = np.cumsum([len(places) for _, places in codes])
    found = np.empty(ends[-1], joined.dtype)
    for own, (_, places), part in zip(dictionaries, codes, np.split(found, ends[:-1]), strict=True):
        own.take(places, out=part, mode="clip")
    return found


def _centres(head: Head, hops: pd.DataFrame) -> tuple[str, list[Floats]]:
    """Nothing in a file names its writer, and the writers place their bins differently."""
    low, high, step, count = (hops[key].to_numpy() for key in SHAPE[:4])
    ratio = np.round((high - low) / step)
    # With very many narrow bins the printed step is too coarse to count by, but only the repeat makes a count odd.
    too_coarse = (ratio > 100 * step) & (step % 1 != 0) & (step == step.round(2))
    if head.repeats and np.where(too_coarse, count % 2 == 1, count > ratio).all():
        found, count = "rtl_power or rx_power rows (the last value of each repeats a bin)", count - 1
        first = (low + high) / 2 - count // 2 * step
    elif head.hertz == 1 and (high - low == _HACKRF_ROW_HZ).all():
        found, first = "hackrf_sweep rows", low + step / 2
    else:
        # A row of one value is the power of its whole hop.
        found = "soapy_power or keenerd rtl_power rows" if head.hertz == 1 else "LimeScan rows"
        first = np.where(count == 1, (low + high) / 2, low)
    return found, [start + np.arange(bins) * apart for start, bins, apart in zip(first, count, step, strict=True)]
