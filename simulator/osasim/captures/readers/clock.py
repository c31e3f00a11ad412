"""Time stamps: reading them, putting rows in their order, and finding the gaps."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from osasim.captures.readers.rows import numbers
from osasim.schema import Floats, Integers

_HOUR = 3600.0
_DAY = 24 * _HOUR
_GAP = 1.5
"""A step this many times the usual one has lost at least one slot."""
_OFTEN = 0.15


def seconds(stamps: Any) -> Floats:
    """Arrow strings that are numbers, dates or times of day, as numbers. NaN where unreadable."""
    if np.isfinite(numbers(stamps[:100])).mean() > 0.5:
        return numbers(stamps)
    text = pc.replace_substring_regex(stamps, r"(\d:\d\d:\d\d)[:,](\d{1,9})", r"\1.\2").to_pandas()
    times = _parse(text, format="ISO8601")
    if np.isnan(times).mean() < 0.5:
        return times
    # A spreadsheet's own form of a date is a count of days.
    days = text.str.extract(r"^(\d{5}) (.*)")
    if days[0].notna().mean() > 0.5:
        return days[0].astype(float).to_numpy() * _DAY + _parse("1970-01-01 " + days[1], format="mixed")
    if not pc.any(pc.match_substring_regex(stamps[:100], r"\d[-/.:]\d|\d{4}")).as_py():
        return times
    # Spreadsheets show a stamp with a fraction as minutes and seconds. Without one, 08:05 is a time of day.
    pair = text.str.extract(r"^(\d+):(\d\d(?:[.,]\d+)?)$").replace(",", ".", regex=True).astype(float)
    if pair[0].notna().mean() > 0.5 and (text.str.contains(r":\d\d[.,]").any() or pair[0].max() > 24):
        return _unwrapped((60 * pair[0] + pair[1]).to_numpy(copy=True), _HOUR)
    if text.str.match(r"\d+:").mean() > 0.5:
        return _unwrapped(_parse("1970-01-01 " + text, format="mixed"), _DAY)
    # 01/02 before 02/02 is the next day or the next month. Only steps matter here, and the shorter is the likelier.
    readings = [_parse(text, format="mixed", dayfirst=dayfirst) for dayfirst in (False, True)]
    return min(readings, key=lambda times: np.nansum(np.abs(np.diff(times))))


def counts(fields: Any) -> Floats:
    """Arrow strings of an index or a time as numbers. After 999, 1,000 is a thousand."""
    if (
        pc.any(pc.match_substring_regex(fields, r"^\d{3}$|\d\D\d{3}\D\d{3}$")).as_py()
        and pc.all(pc.match_substring_regex(fields, r"^(\d{0,3}|[1-9]\d{0,2}([,.' \x{a0}\x{202f}]\d{3})+)$")).as_py()
    ):
        fields = pc.replace_substring_regex(fields, r"\D", "")
    return numbers(fields)


def _unwrapped(times: Floats, period: float) -> Floats:
    known = ~np.isnan(times)
    times[known] = np.unwrap(times[known], period=period)
    return times


def _parse(text: "pd.Series[str]", **how: Any) -> Floats:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, errors="coerce", utc=True, **how)
    moments = times.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def time_order(times: Floats) -> Integers | None:
    """The order that sorts rows by time, or None if the file's own order stands.

    It stands across the one step back that ends summer time, which sorting would shuffle into the hour before.
    """
    if not (times[1:] < times[:-1]).any():
        return None
    steps = np.diff(times)
    back = steps[steps < 0]
    if len(back) == 1 and (steps > 0).any() and -1 <= back[0] + _HOUR <= max(60, _GAP * usual_step(times)):
        return None
    return np.argsort(times, kind="stable")


def usual_step(times: Floats) -> float:
    """The median of the steps forward, or 0 if there are none."""
    before = np.flatnonzero(times[1:] > times[:-1])
    forward = times[before + 1] - times[before]
    return float(np.quantile(forward, 0.5, method="lower")) if len(forward) else 0.0


def find_gaps(times: Floats, tick: float = 0.0, rounded: bool = False) -> tuple[Integers, float | None]:
    """The slots that do not directly follow the one before, and the mean step between those that do.

    `tick` is the step of the clock itself, which may be longer than a slot. A clock may be `rounded`; an index is not.
    """
    steps, usual = np.diff(times), max(usual_step(times), tick)
    follows = (steps >= 0) & (steps <= _GAP * usual)
    # Slots 1.4 s apart, stamped in whole seconds, step by 1 or 2. Lost slots are rarer than that, and irregular.
    unit = tick or usual
    if rounded and unit > 0 and abs(np.log10(unit) - round(np.log10(unit))) < 1e-3:
        longer = np.flatnonzero((steps > _GAP * usual) & (steps <= 2.001 * unit))
        apart = np.diff(longer, prepend=-1, append=len(steps))
        regular = len(longer) >= 4 and apart.max() <= 2 * apart[1:-1].min() + 1
        follows[longer] = regular or len(longer) >= max(3, _OFTEN * len(steps))
    step = float(steps[follows].mean()) if follows.any() else 0.0
    return np.flatnonzero(~follows) + 1, step or None
