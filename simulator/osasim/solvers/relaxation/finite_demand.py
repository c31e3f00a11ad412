"""Finite arms on their own for ever, when every play costs a price.

Policy iteration runs on all kinds at once, from the policy that was best at the last price.
"""

from typing import Any

import numpy as np

from osasim.channels.arms import FiniteArms
from osasim.solvers.long_run import generator, long_run
from osasim.solvers.sparse_chains import by_action
from osasim.solvers.visits import expected_visits

_SPARE_STEPS = 200
_ROUNDING = 2e-15
_EQUAL_GAINS = 50  # roundings


class FiniteDemand:
    """Howard's multichain rule: first move towards the classes that earn most, and then raise the bias.

    Values are [kind, state, reward or plays]. `rate` is per discounted slot, which at discount 1 is the gain.
    All numbers are of the type of `rounding`: floats, or `Decimal`s.
    """

    def __init__(self, arms: FiniteArms, discount: Any, rounding: Any = _ROUNDING) -> None:
        self.arms, self.discount, self.rounding = arms, discount, rounding
        self.infinity = type(rounding)("inf")
        self.resting, self.playing = by_action(arms.transitions)
        self.change = generator(self.playing - self.resting) * discount
        self.spread = abs(self.change)
        self.real = np.arange(arms.rewards.shape[-1]) < arms.states[:, None]
        self.follow(arms.rewards[:, 1] > arms.rewards[:, 0])

    def improve(self, price: Any) -> Any:
        """Follow the best policy at the price. Returns, for each kind, the most that another may earn beyond it."""
        tried = set()  # Rounding may send the iteration round in a circle.
        for steps_left in range(_SPARE_STEPS + 2 * self.active.shape[1], -1, -1):
            advantage, drift, noise = self.switching(price)
            advantage = np.where(
                drift > 0, self.infinity, np.where((drift < 0) | ~self.real, -self.infinity, advantage)
            )
            if not (steps_left and (wrong := advantage > noise).any()) or self.active.tobytes() in tried:
                break
            tried.add(self.active.tobytes())
            self.follow(self.active ^ np.where((drift > 0).any(axis=1, keepdims=True), drift > 0, wrong))
        paid = self.arms.rewards - [[0], [price]]
        return (advantage + noise).max(axis=1).clip(0) + 2 * self.lost.max(axis=1) * abs(paid).max()

    def most_earned(self, price: Any, doubt: Any) -> Any:
        """By all arms from their starts, net of the price, given the `doubt` that `improve` left."""
        arms = self.arms
        earnings = self.rate[arms.kind, arms.start.astype(int)] @ np.array([1, -price]) + doubt[arms.kind]
        # No arm earns more than its best reward, which is all that is known if rounding hides the advantages.
        best = np.where(self.real[:, None], arms.rewards - [[0], [price]], -self.infinity).max(axis=(1, 2))[arms.kind]
        return np.where(earnings < best, earnings, best).sum()

    def follow(self, active: Any) -> None:
        """Evaluate the policy that plays in those states."""
        rewards, discount, self.active = self.arms.rewards, self.discount, active
        moves = self.playing * active[..., None] + self.resting * ~active[..., None]
        income = np.stack([np.where(active, rewards[:, 1], rewards[:, 0]), active], axis=-1)
        if discount < 1:
            self.visits = visits = expected_visits(moves * discount, np.full(active.shape, 1 - discount))
            self.rate = (1 - discount) * (visits @ income)
            self.bias, self.lost = visits @ (income - self.rate[:, :1]), np.zeros(active.shape, moves.dtype)
            self.size = visits @ abs(income - self.rate[:, :1])
            return
        total, self.absorption, self.stationary = long_run(moves)
        self.gains = self.stationary @ income
        self.rate = self.absorption @ self.gains
        self.bias, self.size = total(income - self.rate), total(abs(income) + abs(self.rate))
        self.lost = (1 - self.absorption.sum(axis=-1)).clip(0)

    def time_shares(self, start: Any) -> Any:
        """[kind, state] of (discounted) time, summed over arms that start as `start` [kind, state] counts them."""
        if self.discount < 1:
            return (1 - self.discount) * (start[:, None] @ self.visits)[:, 0]
        return (start[:, None] @ self.absorption @ self.stationary)[:, 0]

    def switching(self, price: Any) -> tuple[Any, Any, Any]:
        """[kind, state] what the other action adds to the bias and to the gain, and the rounding error of the first."""
        rewards, net, spread = self.arms.rewards, np.array([1, -price]), self.spread
        advantage = rewards[:, 1] - rewards[:, 0] - price + (self.change @ self.bias) @ net
        noise = self.rounding * (abs(rewards).max() + abs(price) + (spread @ self.size) @ abs(net))
        drift = np.zeros_like(advantage)
        if self.discount == 1:
            # Measured from the class where the state most likely ends, so that a tiny chance of another still counts.
            apart = self.gains_beyond(np.take_along_axis(self.gains @ net, self.absorption.argmax(axis=-1), 1), price)
            drift = (self.change @ self.absorption * apart).sum(axis=-1)
            drift[abs(drift) <= self.rounding * (spread @ self.absorption * abs(apart)).sum(axis=-1)] = 0
        sign = np.where(self.active, -1, 1)
        return sign * advantage, sign * drift, noise

    def gains_beyond(self, level: Any, price: Any) -> Any:
        """[kind, state, class] each class's gain less `level` [kind, state], or 0 if only rounding parts them."""
        apart = (self.gains @ np.array([1, -price]))[:, None] - level[..., None]
        apart[abs(apart) <= _EQUAL_GAINS * self.rounding * (abs(self.arms.rewards).max() + abs(price))] = 0
        return apart
