"""95% intervals: Student's t on linearised values, widened for rare events and cut to the metric's range."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv

from osasim.metrics.metric import Metric
from osasim.metrics.samples import Quantile, Ratio, Samples
from osasim.schema import Floats
from osasim_analysis.statistics import CONFIDENCE, estimate

_TAIL = (1 - CONFIDENCE) / 2
_ANY, _UNKNOWN = (math.inf, -math.inf), (math.nan, math.nan)
_ENOUGH_EVENTS = 100
"""With as many independent events, their count is close to normal."""


class Pooled(NamedTuple):
    """One metric over all the replications of one policy, at one point or along a leading axis of points."""

    metric: Metric
    seen: Floats
    linearised: Floats
    least_interval: tuple[Any, Any] = _ANY
    """Where the spread of the replications says too little: what the interval must hold, or NaN if nothing is known."""
    too_short: float = 0.0
    """If it has not settled, the least factor by which the run must grow."""

    @property
    def rows(self) -> int:
        """Of estimates: one for each point of the sweep, or of a curve."""
        return self.linearised.size // self.linearised.shape[-1]


def pool(metric: Metric, samples: Samples) -> Pooled:
    linearised = samples.linearised(metric)
    least: tuple[Any, Any] = _ANY
    if isinstance(samples, Ratio):
        known = np.count_nonzero(samples.whole, axis=-1) >= 2
        low, high = _rare_interval(metric, samples, linearised) if metric.events and known.any() else _ANY
        least = np.where(known, low, np.nan), np.where(known, high, np.nan)
    # Among few observations, even the largest may well lie below a high quantile.
    elif isinstance(samples, Quantile) and (
        np.count_nonzero(samples.count) < 2 or metric.level ** samples.count.sum() > _TAIL
    ):
        least = _UNKNOWN
    return Pooled(metric, samples.seen(metric), linearised, least)


@np.errstate(invalid="ignore", divide="ignore")
def _rare_interval(metric: Metric, ratio: Ratio, linearised: Floats) -> tuple[Floats, Floats]:
    """Poisson limits on the number of bursts, whose size is the count's variance over its mean."""
    events, whole, replications = ratio.part.sum(axis=-1), ratio.whole.sum(axis=-1), linearised.shape[-1]
    size = np.where(events, np.maximum(whole * whole * linearised.var(axis=-1, ddof=1) / replications / events, 1), 1)
    bursts = events / size
    low = np.where(events, gammaincinv(bursts, _TAIL), 0) * size / whole
    high = gammaincinv(bursts + 1, 1 - _TAIL) * size / whole
    if metric.events == "bursts":
        # Where none came, nothing tells how large a burst is, so it may fill the replication that it strikes.
        high = np.where(
            events, high, (1 - _TAIL ** (1 / replications)) * (metric.high if metric.high < math.inf else 1)
        )
    enough = bursts >= _ENOUGH_EVENTS
    return np.where(enough, math.inf, low), np.where(enough, -math.inf, high)


def limits(pooled: Sequence[Pooled]) -> Floats:
    """[4, row] the ends of the least interval, and those of the metric's range."""
    edges = [0, *accumulate(each.rows for each in pooled)]
    low, high, floor, ceiling = found = np.empty((4, edges[-1]))
    for each, rows in zip(pooled, map(slice, edges, edges[1:]), strict=True):
        (low[rows], high[rows]), floor[rows], ceiling[rows] = each.least_interval, each.metric.low, each.metric.high
    return found


def estimates(pooled: Sequence[Pooled]) -> dict[str, Floats]:
    """The mean, ci_low, ci_high and replications of each of their rows, found together."""
    found = estimate(each.linearised for each in pooled)
    low, high, floor, ceiling = limits(pooled)
    # A mean that rounding has put just outside the range stays inside its interval.
    found["ci_low"] = np.maximum(np.minimum(found["ci_low"], low), np.minimum(floor, found["mean"]))
    found["ci_high"] = np.minimum(np.maximum(found["ci_high"], high), np.maximum(ceiling, found["mean"]))
    return found
