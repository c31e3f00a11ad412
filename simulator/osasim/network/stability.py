"""Telling an unstable queue from a long wait.

A queue is stable when packets arrive more slowly than they leave while it has any (Loynes 1962). One short
replication can fail that test by chance, so each notes by how much, and all of them together decide.
"""

import numpy as np

from osasim.metrics import Measured, Metric
from osasim.network.counters import Counters
from osasim.schema import Floats

UNSTABLE = Metric("unstable", "Unstable", "", 0, 1)
OVERLOAD = Metric("overload", "Overload")
"""Noted for each user, for the verdict alone."""
_PACKETS_IN_PASSING = 2
_STANDARD_ERRORS = 3


def overloads(each: Counters, present: Floats) -> Floats:
    """For each user, the arrivals that outran service, in standard deviations of a Poisson count.

    A queue that has met its buffer or a deadline is bounded by them.
    """
    excess = each.arrivals * (each.backlogged / np.maximum(present, 1)) - each.delivered - each.lost_to_retries
    score = (excess - _PACKETS_IN_PASSING) / np.sqrt(each.arrivals + 1)
    return np.where(each.lost_to_buffer + each.lost_to_deadline > 0, np.minimum(score, 0), score)


def is_unstable(overload: Floats) -> bool:
    return bool(np.median(overload) > _STANDARD_ERRORS / np.sqrt(len(overload)))


def judged(samples: Measured) -> tuple[Measured, dict[Metric, float]]:
    """The samples to report, and the values that overrule some: infinite where they would grow for ever."""
    if UNSTABLE not in samples:
        return samples, {}
    users = {metric.user for metric in samples if metric.user is not None}
    noted = {OVERLOAD.of_user(user) for user in users}
    unstable = {metric.user for metric in noted if is_unstable(samples[metric].seen(metric))}
    verdicts = {
        metric: np.nan if metric.pooling == "curve" else np.inf
        for metric in samples
        if metric.needs_stability and unstable and metric.user in (None, *unstable)
    }
    reported = {metric: own for metric, own in samples.items() if metric not in noted}
    return reported, verdicts | {UNSTABLE: float(bool(unstable))}
