"""`policy` minus `versus`, replication by replication, for every two policies that meet at a point.

The two saw the same channel histories, so this interval is much narrower than either's own.
"""

from collections.abc import Sequence
from itertools import combinations, groupby
from typing import Any

import numpy as np

from osasim.metrics.intervals import Pooled, limits
from osasim.schema import Integers
from osasim_analysis.statistics import estimate


def pairs_within(points: Sequence[int]) -> Integers:
    """[pair, side] every two places in `points` that hold the same one."""
    meetings = (places for _, places in groupby(range(len(points)), points.__getitem__))
    return np.array([pair for places in meetings for pair in combinations(places, 2)], np.int64).reshape(-1, 2)


def differences(pooled: Sequence[Pooled], alone: dict[str, Any], pairs: Integers) -> dict[str, Any]:
    """Estimates for pairs of places in `pooled`, with the rows `own` and `other` of `alone` that each compares."""
    values, sizes = [each.linearised for each in pooled], np.array([each.rows for each in pooled])
    found = estimate(values[one] - values[two] for one, two in pairs.tolist())
    first, lengths = sizes.cumsum() - sizes, sizes[pairs[:, 0]]
    own, other = (first[pairs.T] - (lengths.cumsum() - lengths)).repeat(lengths, axis=1) + np.arange(lengths.sum())
    compared = {"own": own, "other": other}
    # Pairs that hardly saw an event say little about its rate, so the policies' own limits combine (Newcombe's method).
    rare = limits(pooled)[0] != np.inf
    rows = rare[own] | rare[other]
    own, other, mean = own[rows], other[rows], found["mean"][rows]
    with np.errstate(invalid="ignore"):
        below, above = alone["mean"] - alone["ci_low"], alone["ci_high"] - alone["mean"]
        found["ci_low"][rows] = np.minimum(found["ci_low"][rows], mean - np.hypot(below[own], above[other]))
        found["ci_high"][rows] = np.maximum(found["ci_high"][rows], mean + np.hypot(above[own], below[other]))
    return found | compared
