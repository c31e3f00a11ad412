"""The value of a Markov chain with rewards, which is what a system becomes once its policy is fixed."""

from collections.abc import Callable

import numpy as np

from osasim.schema import Floats
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.long_run import long_run

_MOST_DENSE = 256
_MOST_ELIMINATED = 2048
_STRIDE = 8  # slots between tests of convergence, which cost more than a slot does
_SETTLED = 2e-15
_LOST = 1e-12
_DOUBLINGS = 60  # 2^60 slots outlast any discount below 1

Expectation = Callable[[Floats], Floats]
"""From values as [state, column] to their expectation one slot later."""


def chain_value(
    expect: Expectation, start: Floats, reward: Floats, horizon: Horizon, budget: Budget, precision: float = 1e-13
) -> Value:
    """`start` is the law of the first state. The answer is exact unless the budget runs out."""
    if len(start) <= _MOST_DENSE:
        transitions = expect(np.eye(len(start)))
        if not horizon.average:
            return Value.exactly(float(start @ _by_doubling(transitions, reward, horizon)))
        return _average(transitions, start, reward)
    ahead, total, slot, scale = reward[:, None], 0.0, 0, np.abs(reward).max()
    while True:
        # No later slot's expected reward lies outside the range of this one's.
        rest = horizon.weight(slot)
        bounds = Value(total + rest * ahead.min(), total + rest * ahead.max())
        if bounds.gap <= precision * scale * horizon.weight() or not budget.allows(_STRIDE * (len(start) // 3 + 1000)):
            return bounds
        now, following = float(start @ ahead[:, 0]), expect(ahead)
        if (drift := np.abs(following - ahead).max()) <= _SETTLED * scale:
            # The chain has several closed classes, or is only too slow to be seen moving.
            if not horizon.average:
                doubt = drift * rest * horizon.weight()  # No later slot drifts by more.
                settled = Value(total + rest * now - doubt, total + rest * now + doubt)
                return min(bounds, settled, key=lambda each: each.gap)
            if bounds.exact or len(start) > _MOST_ELIMINATED:
                return bounds
            return _average(expect(np.eye(len(start))), start, reward)
        for step in range(int(min(_STRIDE, horizon.slots - slot))):
            following = expect(ahead) if step else following
            if horizon.average:  # Staying put now and then removes periodicity, and leaves the average alone.
                ahead = ahead + 0.8 * (following - ahead)
            else:
                ahead, total, slot = following, total + horizon.discount**slot * float(start @ ahead[:, 0]), slot + 1


def _average(transitions: Floats, start: Floats, reward: Floats) -> Value:
    _, (absorption,), (stationary,) = long_run(transitions[None])
    if (ends := start @ absorption).sum() < 1 - _LOST:
        return Value(reward.min(), reward.max())
    return Value.exactly(float(ends @ stationary @ reward))


def _by_doubling(transitions: Floats, reward: Floats, horizon: Horizon) -> Floats:
    """Each state's value, from the values over 1, 2, 4, ... slots."""
    slots = 2**_DOUBLINGS if horizon.slots == np.inf else int(horizon.slots)
    total, stretch = np.zeros_like(reward), reward
    for doubling in range(slots.bit_length()):
        discount = horizon.discount ** (2**doubling)
        if slots >> doubling & 1:
            total = stretch + discount * (transitions @ total)
        stretch = stretch + discount * (transitions @ stretch)
        transitions = transitions @ transitions
        transitions /= transitions.sum(axis=1, keepdims=True)
    return total
