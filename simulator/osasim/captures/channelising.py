"""Averaging a capture's bins into channels."""

from dataclasses import replace

import numpy as np

from osasim.captures.capture import Bins, Capture, Cells, slot_blocks
from osasim.captures.frequencies import PLANS, Span, in_megahertz
from osasim.captures.options import Reading
from osasim.errors import InputError
from osasim.schema import Integers

_LEAST_COVER = 0.9
"""A channel is kept when the capture has bins for this share of it."""


def channelise(capture: Capture, reading: Reading) -> Capture:
    if not (reading.frequencies or reading.width or reading.plan):
        return capture
    if not (bins := capture.bins):
        raise InputError("it gives no frequencies, such as 2412MHz, so its channels can be chosen only with columns")
    if (np.diff(bins.centre) < 0).any():
        return channelise(capture.take(np.argsort(bins.centre, kind="stable")), reading)
    low, high = reading.frequencies or (0.0, np.inf)
    top = bins.centre[-1] + bins.width[-1]
    covers = f"it covers {in_megahertz(bins.low)} to {in_megahertz(top)} in bins of {bins.width.max():.6g} Hz"
    if reading.plan:
        spans = [span for span in PLANS[reading.plan.lower()] if low <= span.centre < high]
    elif width := reading.width:
        if width < 0.99 * bins.width.min() or (top - bins.low) / width > 10**6:
            raise InputError(f"width = {width:g} Hz is too narrow; {covers}")
        start = low if reading.frequencies else bins.low
        places = range(max(0, int((bins.low - start) // width)), int((min(high, top + width) - start) / width + 1e-6))
        spans = [Span("", start + (place + 0.5) * width, width) for place in places]
    else:
        first, stop = _places(bins, np.array([low, high]))
        if first == stop:
            raise InputError(f"no bin lies within those frequencies; {covers}")
        return replace(capture.take(slice(first, stop)), names=None)

    centre, width_of = np.array([span[1:] for span in spans]).reshape(-1, 2).T
    first, stop = _places(bins, centre - width_of / 2), _places(bins, centre + width_of / 2)
    summed = np.concatenate([[0], bins.width.cumsum()])
    # Edges fall between bins, so even a channel that is wholly covered may be a bin short.
    enough = np.minimum(_LEAST_COVER * width_of, width_of - 0.99 * bins.width.max())
    inside = (centre - width_of / 2 >= bins.low - 0.1 * width_of) & (centre + width_of / 2 <= top + 0.1 * width_of)
    covered = inside & (stop > first) & (summed[stop] - summed[first] >= enough)
    # A column that is headed by a channel's own centre measures it, if the columns are too sparse to be bins.
    covered |= np.isin(centre, bins.centre.round()) & (bins.width.min() >= width_of / 4) & bool(capture.names)
    if not covered.any():
        raise InputError(f"it does not cover any one of the channels that were asked for; {covers}")
    notes = capture.notes
    if not covered.all() and (reading.plan or reading.frequencies):
        notes += (f"{covered.sum()} of the {len(spans)} channels are covered, and the others are left out",)
    first, stop = first[covered], stop[covered]
    if capture.floor is not None and capture.in_doubt is not None:
        doubted = np.concatenate([[0], capture.in_doubt.cumsum()])
        in_doubt = 2 * (doubted[stop] - doubted[first]) > stop - first
        capture = replace(capture, floor=_average(capture.floor[None], first, stop)[0], in_doubt=in_doubt)
    return replace(
        capture,
        values=_average(capture.values, first, stop),
        names=[span.name for span, kept in zip(spans, covered, strict=True) if kept] if reading.plan else None,
        bins=Bins(centre[covered], width_of[covered], bins.low),
        notes=notes,
    )


def _places(bins: Bins, edges: np.ndarray) -> Integers:
    """The first bin at or above each edge, allowing for the rounding of printed frequencies."""
    return np.searchsorted(bins.centre, edges - 0.01 * bins.width.min())


def _average(power_db: Cells, first: Integers, stop: Integers) -> Cells:
    """The mean linear power of each range of bins, in dB.

    One unknown bin makes the channel unknown: it is often an overflow, and so the strongest of them.
    """
    used = slice(first.min(), stop.max())
    edges = np.column_stack([first, stop]).ravel() - used.start
    averaged = np.empty((len(power_db), len(first)), np.float32)
    for block in slot_blocks(power_db[:, used]):
        with np.errstate(over="ignore", divide="ignore"):
            linear = np.exp(np.pad(power_db[block, used], ((0, 0), (0, 1))).astype(float) * (np.log(10) / 10))
            averaged[block] = 10 * np.log10(np.add.reduceat(linear, edges, axis=1)[:, ::2] / (stop - first))
    return averaged
