"""Tables with a row for each slot and a column for each channel. An RSSI list is a table of one column."""

from dataclasses import replace

import numpy as np

from osasim.captures.capture import Capture, some
from osasim.captures.options import Reading
from osasim.captures.readers.clock import find_gaps, time_order
from osasim.captures.readers.sheet import Sheet
from osasim.errors import InputError
from osasim.schema import Floats, Integers


def read_wide(sheet: Sheet, reading: Reading) -> Capture:
    heading, values, lines, notes = sheet.heading, sheet.values, sheet.lines, sheet.notes
    if empty := sorted({*range(sheet.columns[0])} - {*heading.clock, *heading.labels}):
        notes.append(f"{some(sheet.titles(empty), 'column')}: empty, so left out")
    if heading.labels:
        notes.append(f"{some(sheet.titles(heading.labels), 'column')}: text, so left out")
    found = ("a table" if len(sheet.columns) > 1 else "a list of values") + " with a header" * bool(heading.names)
    gaps, slot_time = np.zeros(0, np.int64), None
    times, unit = sheet.times(reading)
    if times is not None:
        order = _order(times, lines, notes)
        values, lines = values[order], lines[order]
        gaps, step = find_gaps(times[order], rounded=bool(unit))
        slot_time = step * unit if step and unit else None
        found += f", timed by {some(sheet.titles(heading.clock), 'column')}"
    names = [heading.names[column] for column in sheet.columns] if heading.names else None
    capture = Capture(
        values, found, names, None, gaps, slot_time, lines, tuple(notes), idle_value=sheet.idle_value, by_column=True
    )
    return capture if reading.layout == "table" else _in_blocks(capture, lines, reading.layout == "blocks")


def _in_blocks(capture: Capture, lines: Integers, wanted: bool) -> Capture:
    """A list that comments or empty lines part into equal blocks may be a sweep in each."""
    sizes = np.diff(np.flatnonzero(np.diff(lines) > 1) + 1, prepend=0, append=len(lines))
    even = capture.values.shape[1] == 1 and (sizes[:-1] == sizes[0]).all() and sizes[-1] <= sizes[0]
    if wanted and not even:
        raise InputError("it is not one column in blocks of equal length, parted by comments or empty lines")
    if wanted:
        values = capture.values[: len(lines) // sizes[0] * sizes[0]].reshape(-1, sizes[0])
        return replace(
            capture, values=values, found="blocks of values", names=None, lines=None, gaps=lines[:0], slot_time=None
        )
    if even and len(sizes) > 3 and sizes[0] > 1:
        raise InputError(
            f"its values come in {len(sizes):,} blocks of {sizes[0]:,}; give --layout blocks if each block is a sweep "
            f"of {sizes[0]:,} channels, or --layout table if all are one channel"
        )
    return capture


def _order(times: Floats, lines: Integers, notes: list[str]) -> Integers:
    """The rows that have a time, in its order."""
    order = np.flatnonzero(~np.isnan(times))
    if len(untimed := lines[np.isnan(times)]):
        notes.append(f"{some(untimed, 'line')}: no readable time or index, so left out")
    # An index that starts again marks a second recording, which must not be shuffled into the first.
    if (by_time := time_order(times[order])) is not None and (np.diff(times[order][by_time]) > 0).all():
        notes.append("the rows were not in the order of their time or index, and are sorted")
        return order[by_time]
    return order
