"""The noise floor of each bin, from its own quiet slots and from its neighbours.

In time, forward consecutive mean excision finds the level that a bin rests at. That is a signal's if the signal is
always on, so in frequency a progressive morphological filter takes out what stands up from the floor: ever wider
openings shave a slope, a step or a roll-off little by little, but a carrier all at once.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from osasim.captures.capture import Capture, Cells, slot_blocks, some_slots
from osasim.errors import InputError
from osasim.schema import Floats, Integers

_EXCISION_DB = 6.0
_FALSE_STOP = 1e-5
"""The chance that excision stops within the long lower tail of noise that was not averaged."""
_CARRIER_DB = 7.5
_NARROW_CARRIER_DB = 4.0
_HIGH_DB = 13.0
_SKIRT_DB = 1.5
_HIGHEST_STEP_DB = 20.0
_FAINT_DB = 9.0
"""A broad rise that is lower than this counts as a carrier, but in doubt."""
_LEAST_STEP = 6
_LEAST_HOP = 8
_STEADY_DB = 0.5
"""Resting levels are pooled over neighbours until they are this sure."""


class Resting(NamedTuple):
    """Arrays over the channels."""

    level: Floats
    spread: Floats  # the deviation of the noise, from its upper side
    bursty: Any  # whether a second level stands well apart above it


def with_floor(capture: Capture) -> Capture:
    power = some_slots(capture.values, least=64)
    level, _, bursty = resting(power)
    if np.isnan(level).all():
        raise InputError("no cell holds a number, so there is no noise floor to find")
    bins, count = capture.bins, len(level)
    # Overlapping hops are kept whole, since each has its own gain and roll-off.
    hop = bins.hop if bins and bins.hop is not None and count >= _LEAST_HOP * (bins.hop.max() + 1) else None
    order = np.lexsort((bins.centre if bins else np.arange(count), np.zeros(count) if hop is None else hop))
    level, bursty = level[order], bursty[order]
    known = np.flatnonzero(~np.isnan(level))
    level = np.interp(np.arange(count), known, level[known])
    pooled = _pooling(power, order)
    hop = _unmarked_hops(level, pooled) if hop is None else hop[order]
    response = _hop_response(level, hop, pooled)
    floor, in_doubt = _under_carriers(_median_filter(level - response, pooled), np.flatnonzero(np.diff(hop)) + 1)
    floor += response
    # A bin that is seen to go on and off shows its own floor, whatever its neighbours' is.
    own = bursty & (level - floor < _HIGHEST_STEP_DB)
    floor, in_doubt = np.where(own, level, floor), in_doubt & ~own
    back = np.argsort(order)
    return replace(capture, floor=floor[back].astype(np.float32), in_doubt=in_doubt[back])


def resting(power_db: Cells) -> Resting:
    parts = [_resting(np.sort(power_db[:, block].T.astype(float, order="C"))) for block in slot_blocks(power_db.T)]
    return Resting(*map(np.concatenate, zip(*parts, strict=True)))


def _resting(rising: Floats) -> Resting:
    """`rising` is [channel, slot], sorted. The quiet slots are the lowest, until one stands out from their mean."""
    known, taken = (~np.isnan(rising)).sum(axis=1), np.arange(1, rising.shape[1] + 1)
    linear = np.exp((rising - rising[:, :1]).clip(0, 600) * (np.log(10) / 10))
    # The lowest k of such noise are uniform below the next, so their mean is under 1/r of it with chance (k/r)^k / k!.
    factor = np.maximum(
        10 ** (_EXCISION_DB / 10), taken / np.exp((np.log(taken).cumsum() + np.log(_FALSE_STOP)) / taken)
    )
    stops = taken >= known[:, None]
    means = linear.cumsum(axis=1) / taken
    stops[:, :-1] |= (linear[:, 1:] > (means * factor)[:, :-1]) & (taken[:-1] >= np.maximum(3, 0.02 * known[:, None]))
    quiet, rows = stops.argmax(axis=1) + 1, np.arange(len(rising))
    median, upper, top = (rising[rows, ((quiet - 1) * share).round().astype(int)] for share in (0.5, 0.84, 1))
    # Among few slots a signal may not have been excised, and would raise the mean.
    level = np.where(quiet >= 30, rising[:, 0] + 10 * np.log10(means[rows, quiet - 1]), median)
    above = rising[rows, np.minimum(quiet + (known - quiet) // 10, len(taken) - 1)]
    return Resting(
        level, upper - median, (quiet >= 10) & (known - quiet >= np.maximum(3, 0.02 * known)) & (above > top + 3)
    )


def _pooling(power_db: Cells, order: Integers) -> int:
    """How many neighbours' levels make a steady one. With few slots of noisy power, that is many."""
    steps = np.abs(np.diff(power_db[:64, order[:20_000]], axis=0 if len(power_db) > 1 else 1))
    steps = steps[~np.isnan(steps)]
    deviation = np.quantile(steps, 0.25) / 0.45 if len(steps) else 0.0
    return int(min((deviation / _STEADY_DB) ** 2 / len(power_db), len(order) / 8)) // 2 * 2 + 1


def _median_filter(level: Floats, width: int) -> Floats:
    if width == 1:
        return level
    from scipy.ndimage import median_filter

    return median_filter(level, width, mode="mirror")


def _unmarked_hops(level: Floats, pooled: int) -> Integers:
    """A table does not say where hops begin. They show if taking a repeated shape away leaves a smoother band."""
    places = np.arange(len(level))
    steps = np.abs(np.diff(level))
    noise = steps < _CARRIER_DB / 2
    for bins in filter(lambda bins: len(level) % bins == 0, range(2 * _LEAST_HOP, min(len(level) // 3, 4096) + 1)):
        flattened = level - _hop_response(level, places // bins, pooled)
        if np.abs(np.diff(flattened))[noise].clip(max=_SKIRT_DB).sum() < 0.6 * steps[noise].clip(max=_SKIRT_DB).sum():
            return places // bins
    return 0 * places


def _hop_response(level: Floats, hop: Integers, pooled: int) -> Floats:
    """The shape that the receiver's filter gives every hop alike."""
    counts = np.bincount(hop)
    usual = int(np.bincount(counts).argmax())
    response, alike = np.zeros(len(level)), (counts == usual)[hop]
    if usual >= _LEAST_HOP and (counts == usual).sum() >= 3:
        hops = level[alike].reshape(-1, usual)
        shape = np.zeros(usual)
        for share in (0.5, 0.25):  # Low quantiles, since signals only ever add.
            shape = np.quantile(
                hops - np.quantile(hops - shape, share, axis=1, keepdims=True), 0.2, axis=0, method="lower"
            )
        shape = _median_filter(shape, min(pooled // len(hops), usual // 4) // 2 * 2 + 1)
        smooth, _ = _under_carriers(shape, np.zeros(0, np.int64))
        # A spike at the centre of every hop, and nowhere else, is the receiver's own.
        off_centre = np.abs(np.arange(usual) - usual / 2) > 1.5
        response[alike] = np.tile(smooth if (smooth < shape)[off_centre].any() else shape, len(hops))
    return response


def _under_carriers(level: Floats, seams: Integers) -> tuple[Floats, Any]:
    """The floor, and where it took a step so high that it may be a signal. `seams` are the first bins of hops."""
    count, trend = len(level), _trend(level)
    level = level - trend
    floor, stepped, faint = level.copy(), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    hop_bins, gentle, before = count // (len(seams) + 1), max(2, count // 4), 1
    narrow = min(count // 16, hop_bins // 3) if count >= 32 else 0
    widths = np.concatenate([np.geomspace(2, gentle, 2 * gentle.bit_length()), np.geomspace(gentle, count, 20)])
    edges = np.concatenate([[0], seams, [count]])
    for width in np.unique(widths.round().astype(int).clip(1, count)).tolist():
        opened, wide = _opening(floor, width), width > gentle
        # Up to a quarter of the band a carrier may have skirts. Anything wider must have steep sides.
        height = _opening(level if width <= narrow else floor, before if wide else max(1, width // 6)) - opened
        seeds = height > (_NARROW_CARRIER_DB if width <= narrow else _CARRIER_DB)
        if 0.75 * hop_bins < width <= gentle:  # Hops differ in gain, so a rise this broad must be steep or high.
            seeds &= (height > _HIGH_DB) | (_opening(floor, before) - opened > _CARRIER_DB)
        seeded = np.concatenate([[0], seeds.cumsum()])
        raised = (height if wide else floor - opened) > _SKIRT_DB
        runs = np.flatnonzero(np.diff(raised, prepend=False, append=False)).reshape(-1, 2)
        for first, stop in runs[seeded[runs[:, 1]] > seeded[runs[:, 0]]].tolist():
            run = slice(first, stop)
            rise = np.median(height[run]) if stop - first >= _LEAST_STEP else np.inf
            if rise < _HIGHEST_STEP_DB and (
                ((wide or stop - first > 0.75 * hop_bins) and (first == 0 or stop == count))
                or (
                    stop - first > 0.75 * hop_bins
                    and np.abs(edges[:, None] - [first, stop]).min(axis=0).max() <= hop_bins // 8 * bool(len(seams))
                )
                or stepped[run].mean() > 0.5
            ):
                stepped[run] = True
            else:
                floor[run], stepped[run] = opened[run], False
                faint[run] |= rise < _FAINT_DB and width > narrow
        before = width
    spikes = floor - _opening(floor, min(2, count)) > _NARROW_CARRIER_DB
    return floor + trend, stepped | spikes | faint & (level - floor < _FAINT_DB + 2)


def _trend(level: Floats) -> Floats:
    lag = max(1, len(level) // 8)
    rises = level[lag:] - level[:-lag]
    rises = rises[np.abs(rises) < _CARRIER_DB]
    return np.arange(len(level), dtype=float) * (float(np.median(rises)) / lag if len(rises) >= 5 else 0.0)


def _opening(level: Floats, width: int) -> Floats:
    """The highest that a flat window of this width reaches under the levels, while it stays within the band."""
    lows = -_highest(-level, width)
    return _highest(np.pad(lows, width - 1, constant_values=-np.inf), width)


def _highest(values: Floats, width: int) -> Floats:
    """Of each window, by doubling."""
    span = 1
    while span < width:
        step = min(span, width - span)
        values, span = np.maximum(values[step:], values[:-step]), span + step
    return values
