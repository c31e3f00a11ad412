"""Whether a run was long enough for its steady-state metrics.

The measured time is cut into batches. The variance of the batches' mean backlogs, over the variance of the backlog
itself, is about its correlation time over a batch's length, and is near 1 when the run is far too short. A run has
settled when that ratio is small, and the last batch holds no more or less than the first.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from osasim.metrics import Mean, Measured, Metric

BATCHES = 5
_MOST_MEMORY = 0.3
"""With that ratio the measured time is about 15 correlation times, and the default warm-up 1.6."""
UNSTABLE = Metric("unstable", "Unstable", "", 0, 1)
NOTED = [Metric(f"backlog {name}", "") for name in ("first", "last", "mean", "batch squares", "squares", "unbroken")]
"""What each replication notes for the verdict alone."""
_FALSE_TRENDS, _LEAST_TREND, _MOST_UNFILLED = 1e-4, 0.02, 0.003


def noted(marks: Any, unbroken: float) -> Measured:
    """From the marks at the batches' ends. `unbroken` is the share of time for which overloaded queues were full."""
    ticks, areas, squares = (marks[name].tolist() for name in ("tick", "held_area", "held_squares"))
    means = [(areas[end] - areas[end - 1]) / max(ticks[end] - ticks[end - 1], 1) for end in range(1, BATCHES + 1)]
    overall = (squares[-1] - squares[0]) / (ticks[-1] - ticks[0])
    values = means[0], means[-1], sum(means) / BATCHES, sum(mean**2 for mean in means) / BATCHES, overall, unbroken
    return {metric: Mean(np.array([value])) for metric, value in zip(NOTED, values, strict=True)}


class Evidence(NamedTuple):
    memory: float
    """The ratio of variances."""
    drifts: bool
    """The backlog still rises or falls."""
    unfilled: float
    """The share of time in which queues that are overloaded had not yet filled."""

    @classmethod
    def of(cls, samples: Measured) -> "Evidence":
        first, last, means, batch_squares, squares, unbroken = (samples[metric].seen(metric) for metric in NOTED)
        mean, change = means.mean(), last - first
        variance = squares.mean() - mean**2
        memory = (batch_squares.mean() - mean**2) / variance if variance > 1e-9 * mean**2 else 0.0
        drifts = False
        if len(change) > 1 and abs(change.mean()) > _LEAST_TREND * mean:
            error = change.std(ddof=1) / math.sqrt(len(change))
            drifts = abs(change.mean()) > stdtrit(len(change) - 1, 1 - _FALSE_TRENDS / 2) * error
        return cls(float(memory), bool(drifts), float(1 - unbroken.mean()))

    @property
    def unsettled(self) -> tuple[str, ...]:
        """The kinds of metric that cannot be trusted. What passes is wrong only while the backlog still moves."""
        if self.drifts or self.unfilled > _MOST_UNFILLED:
            return "backlog", "flow"
        return ("backlog",) if self.memory > _MOST_MEMORY else ()

    def lengthening(self, margin: float = 1.0) -> float:
        """The least factor by which the run must grow. A `margin` below 1 asks for more than settling does."""
        moving = self.drifts or self.unfilled > (_MOST_UNFILLED if margin == 1 else 1e-9)
        excess = self.memory / (_MOST_MEMORY * margin)
        return max(excess / max(1 - self.memory, 0.2) if excess > 1 else 1.0, 4.0 * moving)
