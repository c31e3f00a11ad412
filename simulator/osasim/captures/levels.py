"""From the numbers in a file to power in dB, without the codes that stand for no reading."""

from dataclasses import replace

import numpy as np

from osasim.captures.capture import Capture, Scale, sample, slot_blocks

_ABSURD_DB = 999
"""Loggers write -999 or -9999 for no reading, which must not pass for idle."""
_CODES = (-256, -255, -200, -128, -127, 127, 128, 255)
_APART_DB = 10
"""A code lies this far from every reading, where a clipped floor has the noise just above it."""
_RARE = 0.25


def in_decibels(capture: Capture, scale: Scale | None) -> Capture:
    """No file says truly whether its power is linear, but dB never stay within 0 to 1 or reach the thousands.

    Converts the capture's own array, which may be too large to copy.
    """
    if capture.unit_known:
        return capture
    if not scale and len(known := sample(capture.values)) and known.min() >= 0:
        if known.max() >= 1 and np.quantile(known, 0.99) < _ABSURD_DB:
            note = "no power is negative, yet they are taken to be dB; if they are linear, give --scale linear"
            capture = replace(capture, notes=(*capture.notes, note))
        else:
            scale = "linear"
    for block in slot_blocks(capture.values):
        cells = capture.values[block]
        if scale == "linear":
            cells[:] = 10 * np.log10(np.where(cells > 0, cells, np.nan), dtype=float)
        elif (absurd := np.abs(cells) >= _ABSURD_DB).any():
            cells[absurd] = np.nan
    if scale == "linear":
        return replace(capture, found=f"{capture.found}, in linear power (converted to dB)", unit_known=True)
    return capture


def without_codes(capture: Capture, any_number: bool) -> Capture:
    """A code is a whole number far outside the readings: a customary one or, with `any_number`, a rare lowest one."""
    if capture.unit_known:
        return capture
    levels, counts = np.unique(sample(capture.values), return_counts=True)
    while len(levels) > 3:
        rare = counts < _RARE * counts.sum()
        low = levels[0] in _CODES or (any_number and levels[0] % 1 == 0 and rare[0])
        high = levels[-1] in _CODES or (levels[-1] == 0 and rare[-1])
        if low and levels[1] - levels[0] >= _APART_DB:
            end = 0
        elif high and levels[-1] - levels[-2] >= _APART_DB:
            end = -1
        else:
            break
        forget(capture, levels[end])
        note = f"{levels[end]:g} lies far from all other values, so it counts as no reading (see --unknown-value)"
        capture = replace(capture, notes=(*capture.notes, note))
        levels, counts = np.delete(levels, end), np.delete(counts, end)
    return capture


def forget(capture: Capture, value: float) -> None:
    for block in slot_blocks(capture.values):
        np.putmask(capture.values[block], capture.values[block] == value, np.nan)
