"""Which columns of a table are measurements of a channel."""

import re
import warnings
from dataclasses import replace

import numpy as np

from osasim.captures.capture import Capture, some, some_slots
from osasim.captures.options import Reading
from osasim.captures.readers import names
from osasim.captures.readers.headers import bins_named, hertz_named
from osasim.captures.states import select
from osasim.errors import InputError

_RECEIVED_DBM = -50
"""Beside levels as low as this, a column that is never negative is hardly power."""


def keep_channels(capture: Capture, reading: Reading) -> tuple[Capture, bool]:
    """Without the other columns, and with the header's frequencies; and whether `columns` had to be applied."""
    if not capture.by_column:
        return capture, False
    titles = capture.names or [""] * capture.values.shape[1]
    other = _named_otherwise(titles)
    doubts = _doubts(capture, titles, np.flatnonzero(~other))
    chosen = bool(reading.columns and not (reading.plan or reading.width or reading.frequencies))
    if chosen := chosen and bool(doubts or other.any()):
        capture = select(capture, reading.columns or [])
    elif doubts:
        column, reason = next(iter(doubts.items()))
        kept = [str(each) for each in np.flatnonzero(~other) if each not in doubts]
        raise InputError(
            f"column {repr(titles[column]) if titles[column] else column} {reason}, so it may be no channel; "
            f"say which are channels, as with --columns {','.join(kept[:12])}{',...' * (len(kept) > 12)}"
        )
    elif other.any():
        left_out = some([repr(titles[column]) for column in np.flatnonzero(other)], "column")
        capture = select(capture, np.flatnonzero(~other).tolist())
        capture = replace(capture, notes=(*capture.notes, f"{left_out}: not named as a channel, so left out"))
    return replace(capture, bins=bins_named(capture.names or [])), chosen


def _named_otherwise(titles: list[str]) -> np.ndarray:
    """Those that are named for something else, or lack a frequency where most have one."""
    tuned = ~np.isnan(hertz_named(titles))
    if tuned.sum() >= max(2, len(titles) / 2):
        return ~tuned
    other = np.array([bool(title and names.HOUSEKEEPING.fullmatch(title)) for title in titles])
    return other & ~other.all()


def _doubts(capture: Capture, titles: list[str], columns: np.ndarray) -> dict[int, str]:
    """The columns whose values are unlike the others', unless they are named as those are."""
    values = some_slots(capture.values)[:, columns]
    with warnings.catch_warnings(action="ignore"):
        low, middle, high = np.nanmin(values, axis=0), np.nanmedian(values, axis=0), np.nanmax(values, axis=0)
    steps = np.diff(values, axis=0)
    binary = (((values == 0) | (values == 1)).sum(axis=0) >= 0.8 * (~np.isnan(values)).sum(axis=0)) & (high >= low)
    received = (middle < _RECEIVED_DBM) & (high > low)
    tests = {
        "only ever rises": ~(steps < 0).any(axis=0) & ((steps > 0).sum(axis=0) >= max(12, len(steps) / 2)),
        "is never negative, beside levels in dBm": (low >= 0) & received.any(),
        "is not 0 or 1, as others are": ~binary & (high >= low) & (binary & (high > low)).any() & ~received.any(),
        "never changes, as levels would": (high - low < 0.05)
        & ~binary
        & (len(values) >= 20)
        & bool(capture.names)
        & (((steps != 0).mean(axis=0) > 0.5).any() if len(steps) else False),
    }
    sound = ~np.any(list(tests.values()), axis=0)
    stems = {_stem(titles[column]) for column in columns[sound]} - {""}
    return {
        int(column): reason
        for reason, failed in tests.items()
        for column in columns[failed & sound.any()]
        if _stem(titles[column]) not in stems
    }


def _stem(title: str) -> str:
    """What ch11 and ch12 share, or a and b."""
    return "letter" if len(title) == 1 and title.isalpha() else re.sub(r"[\d.,]+", "0", title.casefold())
