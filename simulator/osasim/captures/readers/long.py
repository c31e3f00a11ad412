"""Tables with a row for each reading: time, channel, level."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from osasim.captures.capture import Capture, check_size, some
from osasim.captures.options import Reading
from osasim.captures.readers import names
from osasim.captures.readers.clock import find_gaps
from osasim.captures.readers.headers import bins_named
from osasim.captures.readers.hops import place_rows
from osasim.captures.readers.rows import numbers
from osasim.captures.readers.sheet import Sheet
from osasim.errors import InputError, suggestion


def find_key(sheet: Sheet, insist: bool) -> int | None:
    """The column that says which channel a row is of: by its name, or else because its few values take turns."""
    for pattern in (names.FREQUENCY, names.CHANNEL, names.RECEIVER):
        for column in sheet.named(pattern):
            lone = pattern is names.RECEIVER and len(sheet.columns) - (column in sheet.columns) > 1
            if sheet.columns != [column] and not lone and not (numbers(sheet.fields(column)) < 0).any():
                return column
    if len(sheet.columns) <= 2:
        for column in sheet.heading.labels if len(sheet.columns) == 1 else sheet.columns[:1]:
            codes, keys = pd.factorize(sheet.fields(column).to_pandas().fillna(""))
            in_turn = (codes[1:] == (codes[:-1] + 1) % len(keys)).mean() > 0.9 if len(codes) > 1 else False
            clock = sheet.heading.clock[-1:] if column in sheet.heading.labels else []
            in_step = any(len(sheet.fields(each).unique()) <= 1.1 * len(codes) / len(keys) for each in clock)
            levels = {*keys} == {"0", "1"} or any(key.startswith("-") for key in keys[:1000])
            if insist or (1 < len(keys) <= len(codes) / 3 and (in_turn or in_step) and not levels):
                return column
    if insist:
        raise InputError("no column says which channel a row is of; call that column channel or frequency")
    return None


def read_long(sheet: Sheet, key: int, reading: Reading) -> Capture:
    receivers = [column for column in sheet.named(names.RECEIVER) if column != key]
    level = _level_column(sheet, [key, *receivers], reading.variable)
    keys = sheet.fields(key).to_pandas().replace("", None)
    for column in receivers:
        if (receiver := sheet.fields(column).to_pandas()).nunique() > 1:
            keys = receiver + " " + keys
    levels = sheet.values[:, sheet.columns.index(level)]
    times, unit = sheet.times(reading)
    channel, titles = _number_channels(keys.mask(sheet.ragged | (times is not None and np.isnan(times))))
    notes, placed = sheet.notes, channel >= 0
    if not placed.any():
        raise InputError(f"column {sheet.titles([key])[0]} names no channel")
    if not placed.all():
        notes.append(f"{some(sheet.lines[~placed], 'line')}: no channel or no time, so left out")
    if others := sorted({*sheet.columns, *sheet.heading.labels} - {key, level, *receivers}):
        notes.append(f"{some(sheet.titles(others), 'column')}: not the level, so left out")
    slot, gaps, step = place_rows(channel, times, placed, notes, rounded=bool(unit))
    if len(titles) * (int(slot.max()) + 1) > 1.5 * len(slot) and (np.diff(slot) > 0).mean() > 0.7:
        slot, gaps, step = _one_after_another(channel, times, bool(unit))
        notes.append("the channels were not measured in turn, so slot k holds the k-th reading of each")
    check_size(len(titles) * (int(slot.max()) + 1))
    values = np.full((slot.max() + 1, len(titles)), np.nan, np.float32)
    values[slot[placed], channel[placed]] = levels[placed]
    found = "a long table, of column {1} by column {0}".format(*sheet.titles([key, level]))
    bins = bins_named(titles, sheet.name(key))
    slot_time = step * unit if step and unit else None
    return Capture(values, found, titles, bins, gaps, slot_time, notes=tuple(notes), idle_value=sheet.idle_value)


def _level_column(sheet: Sheet, keys: list[int], wanted: str | None) -> int:
    columns = [column for column in sheet.columns if column not in keys]
    if wanted:
        if not (named := [column for column in columns if sheet.name(column).casefold() == wanted.casefold()]):
            raise InputError(f"no column is called {wanted!r}; {suggestion(wanted, map(sheet.name, columns))}")
        return named[0]
    other = {column for each in (names.HOUSEKEEPING, names.CHANNEL, names.FREQUENCY) for column in sheet.named(each)}
    columns = [column for column in columns if column not in other] or columns
    columns = [column for column in columns if column in sheet.named(names.LEVEL)] or columns
    if len(columns) != 1:
        raise InputError(
            f"column {sheet.titles(keys)[0]} seems to name each row's channel, but {len(columns)} columns could hold "
            f"its level ({', '.join(sheet.titles(columns[:5]))}); name one with --variable, or give --layout table"
        )
    return columns[0]


def _number_channels(keys: "pd.Series[str]") -> tuple[Any, list[str]]:
    """Each row's channel, or -1, and their names: in rising order if they are numbers."""
    channel, titles = pd.factorize(keys)
    values = numbers(pa.array(titles, pa.string()))
    numbered = np.flatnonzero(~np.isnan(values))
    if np.isin(channel, numbered).mean() < 0.9:
        return channel.astype(np.int32), list(titles)
    place = np.full(len(titles) + 1, -1, np.int32)  # Among numbers, `Total` or `n/a` is no channel.
    _, first, place[numbered] = np.unique(values[numbered], return_index=True, return_inverse=True)
    return place[channel], list(titles[numbered[first]])


def _one_after_another(channel: Any, times: Any, rounded: bool) -> tuple[Any, Any, float | None]:
    rows = pd.Series(np.zeros(len(channel)) if times is None else times).groupby(channel)
    found = [find_gaps(own.to_numpy(), rounded=rounded) for number, own in rows if number >= 0]
    steps = [step for _, step in found if step]
    gaps = np.unique(np.concatenate([own for own, _ in found]))
    return np.where(channel < 0, -1, rows.cumcount()), gaps, float(np.mean(steps)) if steps else None
