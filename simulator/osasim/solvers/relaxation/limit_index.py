"""The Whittle indices of a small finite arm as the discount tends to 1.

This is the elimination of `finite_index`, in enough digits to take a discount that no arm can tell from 1.
"""

from decimal import Decimal, localcontext

import numpy as np

from osasim.errors import InputError
from osasim.schema import Floats
from osasim.solvers.long_run import as_written, generator
from osasim.solvers.visits import expected_visits

_DIGITS = 300
_LEAK = Decimal("1e-80")
_NO_WORK = Decimal("1e-120")
_UNBOUNDED = 1e40  # Times the reward. Such an index grows with the horizon: one choice changes the reward for ever.
_TIE = 1e-9


class NotIndexableError(InputError):
    @classmethod
    def at(cls, state: int, passive: float, active: float) -> "NotIndexableError":
        return cls(f"state {state} turns passive at the price {passive:.6g}, but active again at {active:.6g}")


def limit_indices(transitions: Floats, rewards: Floats) -> Floats:
    """`transitions` is [action, state, next state] and `rewards` is [action, state]."""
    states, scale = rewards.shape[1], abs(rewards).max() or 1.0
    indices, active = np.empty(states), np.ones(states, bool)
    with localcontext(prec=_DIGITS):
        (passive, played), (resting, earning) = as_written(transitions) * (1 - _LEAK), as_written(rewards)
        effect = generator(played - passive) @ expected_visits(played, np.full(states, _LEAK))
        gain, work = earning - resting + effect @ earning, 1 + effect.sum(axis=1)
        while active.any():
            crossing = np.flatnonzero(np.where(active, work, -work) > _NO_WORK)
            state = crossing[(gain[crossing] / work[crossing]).argmin()]
            price, sign = float(gain[state] / work[state]), 1 if active[state] else -1
            if abs(price) > _UNBOUNDED * scale:
                price *= np.inf
            if active[state]:
                indices[state] = price
            elif not np.isclose(price, indices[state], _TIE, _TIE * scale):
                raise NotIndexableError.at(state, indices[state], price)
            column = effect[:, state] / (sign + effect[state, state])
            gain, work = gain - column * gain[state], work - column * work[state]
            effect, active[state] = effect - np.outer(column, effect[state]), not active[state]
    return indices
