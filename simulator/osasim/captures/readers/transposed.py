"""Tables with a row for each channel and a column for each slot. An analyser's single trace is one such column."""

import numpy as np
import pyarrow as pa

from osasim.captures.capture import Capture
from osasim.captures.options import Reading
from osasim.captures.readers import names
from osasim.captures.readers.clock import find_gaps, seconds
from osasim.captures.readers.headers import bins_named
from osasim.captures.readers.rows import numbers
from osasim.captures.readers.sheet import Sheet
from osasim.errors import InputError
from osasim.schema import Floats


def is_transposed(sheet: Sheet) -> bool:
    """Whether the header holds times, or the first column names a different channel in every row."""
    if _stamped(sheet):
        return True
    key, broad = _key(sheet), len(sheet.columns) > 5 * len(sheet.lines)
    if key is None and broad and not sheet.heading.names:
        raise InputError(
            f"its {len(sheet.lines):,} rows of {len(sheet.columns):,} values have no names or times; give --layout "
            "transposed if each row is a channel, or --layout table if each is a slot"
        )
    if key is None or len(sheet.fields(key).unique()) < len(sheet.lines):
        return False
    if key in sheet.named(names.FREQUENCY) + sheet.named(names.CHANNEL):
        return not sheet.heading.clock and sheet.columns != [key]
    titles = sheet.fields(key)[:100].to_pylist()
    if key in sheet.heading.labels:
        unheaded = all(sheet.name(column) == "" or sheet.name(column).isdecimal() for column in sheet.columns)
        named = bool(bins_named(titles)) or all(map(names.NUMBERED_CHANNEL.fullmatch, titles))
        return not sheet.heading.clock and (named or (unheaded and broad))
    if not sheet.name(key) and sheet.heading.clock == [key] and _may_be_frequencies(numbers(sheet.fields(key)), broad):
        raise InputError(
            f"its first column, from {titles[0]}, may be frequencies or times; give --layout transposed if each row "
            "is a channel, or --layout table if each is a slot"
        )
    return False


def _may_be_frequencies(column: Floats, broad: bool) -> bool:
    """Unlike an index, a time from 0 or a Unix time."""
    steps = np.diff(column)
    if not (len(steps) and 10 <= column[0] < 1e11) or (column[0] > 1e9 and steps.min() < 1000) or steps.min() == 1:
        return False
    even = np.ptp(steps) <= 0.02 * steps.min() and column[0] > 100 * steps.min()
    return broad or bool(even and (steps.min() >= 1000 or steps.min() < 1))


def read_transposed(sheet: Sheet, reading: Reading) -> Capture:
    key = _key(sheet)
    columns = [column for column in sheet.columns if column != key]
    values = np.ascontiguousarray(sheet.values[:, np.isin(sheet.columns, columns)].T)
    titles = None if key is None else sheet.fields(key).to_pylist()
    bins = bins_named(titles, sheet.name(key)) if titles and key is not None else None
    gaps, slot_time = np.zeros(0, np.int64), None
    if _stamped(sheet) and not np.isnan(times := seconds(pa.array(map(sheet.name, columns)))).any():
        gaps, slot_time = find_gaps(times, rounded=True)
    found = "a table with a row for each channel"
    return Capture(values, found, titles, bins, gaps, slot_time, None, tuple(sheet.notes), idle_value=sheet.idle_value)


def _key(sheet: Sheet) -> int | None:
    """The first column, unless it holds levels."""
    first = min([*sheet.columns, *sheet.text])
    named = first in sheet.named(names.FREQUENCY) + sheet.named(names.CHANNEL)
    unstamped = _stamped(sheet) and ":" not in sheet.name(first)
    return first if named or unstamped or first not in sheet.columns else None


def _stamped(sheet: Sheet) -> bool:
    titles = [sheet.name(column) for column in sheet.columns[1:20]]
    return bool(titles) and all(map(names.STAMP.fullmatch, titles)) and all(":" in title for title in titles)
