"""Value iteration that may stop at any time, and still bounds the values that it would have reached."""

from collections.abc import Callable

import numpy as np

from osasim.compiling import kernel
from osasim.schema import Floats
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon, Value

_DAMPING = 0.85  # of a step towards the long-run average, which would otherwise cycle on a periodic chain

Sweep = Callable[[Floats, Floats], object]
"""One step of a recursion, from the first array of values into the second."""


def iterate_values(
    sweep: Sweep, value: Floats, horizon: Horizon, tolerance: float, budget: Budget, work: float
) -> tuple[Floats, Value]:
    """The last values, and bounds on what all the later sweeps would add to any of them, or on the long-run average.

    No later sweep changes a value by more than the last one's extremes, discounted (MacQueen's bounds).
    `value` is a guess, and is overwritten. It stops when the bounds are within `tolerance`, or stop closing.
    """
    if horizon.slots < np.inf:
        value.fill(0)
    following, sweeps, gap_before = np.empty_like(value), 0, np.inf
    while True:
        sweep(value, following)
        least, most = _advance(value.reshape(-1), following.reshape(-1), _DAMPING if horizon.average else 1.0)
        sweeps += 1
        later = 1 if horizon.average else horizon._replace(slots=horizon.slots - sweeps + 1).weight(1)
        rest = Value(later * least, later * most)
        if not budget.allows(work) or rest.gap <= tolerance:
            return value, rest
        if sweeps >= 512 and sweeps.bit_count() == 1:
            if rest.gap > 0.99 * gap_before:
                return value, rest
            gap_before = rest.gap


def at_start(value: float, rest: Value, horizon: Horizon) -> Value:
    return rest if horizon.average else Value(value + rest.lower, value + rest.upper)


@kernel
def _advance(value: Floats, following: Floats, step: float) -> tuple[float, float]:
    """The least and the greatest change. A damped step also takes a common part off, so that values stay small."""
    least, most, common = np.inf, -np.inf, following[0] - value[0] if step < 1 else 0.0
    for state in range(len(value)):
        change = following[state] - value[state]
        least, most = min(least, change), max(most, change)
        value[state] = value[state] + step * (change - common) if step < 1 else following[state]
    return least, most
