"""Finite arms on their own for ever, when every play costs a price.

Policy iteration runs on all kinds at once, from the policy that was best at the last price. Any advantage that it
leaves untaken is added to the earnings, so they are never too low.
"""

import numpy as np

from osasim.channels.arms import FiniteArms
from osasim.schema import Floats
from osasim.solvers.long_run import expected_visits, generator, long_run

_SPARE_STEPS = 200
_ROUNDING = 2e-15
_EQUAL_GAINS = 1e-13


class FiniteDemand:
    """Howard's multichain rule: first move towards the classes that earn most, and then raise the bias.

    Values are [kind, state, reward or plays]. `rate` is per discounted slot, which at discount 1 is the gain.
    """

    def __init__(self, arms: FiniteArms, discount: float) -> None:
        self.arms, self.discount = arms, discount
        self.change = discount * generator(arms.transitions[:, 1] - arms.transitions[:, 0])
        self.spread = abs(self.change)
        self.real = np.arange(arms.rewards.shape[-1]) < arms.states[:, None]
        self.active = arms.rewards[:, 1] > arms.rewards[:, 0]
        self._evaluate()

    def __call__(self, price: float) -> tuple[float, float]:
        """All arms' best earnings net of the price, and their plays."""
        arms, net = self.arms, np.array([1, -price])
        for _ in range(_SPARE_STEPS + 2 * self.active.shape[1]):
            advantage, noise = self._advantage_of_switching(price)
            if not (wrong := advantage > noise).any():
                break
            gaining = advantage == np.inf
            self.active ^= np.where(gaining.any(axis=1, keepdims=True), gaining, wrong)
            self._evaluate()
        else:
            advantage, noise = self._advantage_of_switching(price)
        paid = arms.rewards - [[0], [price]]
        doubt = (advantage + noise).max(axis=1).clip(0) + 2 * self.lost * abs(paid).max()
        rate = self.rate[arms.kind, arms.start.astype(int)]
        earnings, best = rate @ net + doubt[arms.kind], np.where(self.real[:, None], paid, -np.inf).max(axis=2)
        # No arm earns more than its best reward, which is all that is known if rounding hides the advantages.
        most, plays = best.max(axis=1)[arms.kind], best.argmax(axis=1)[arms.kind]
        return np.minimum(earnings, most).sum(), np.where(earnings <= most, rate[:, 1], plays).sum()

    def _evaluate(self) -> None:
        transitions, rewards, discount = self.arms.transitions, self.arms.rewards, self.discount
        moves = np.where(self.active[..., None], transitions[:, 1], transitions[:, 0])
        income = np.stack([np.where(self.active, rewards[:, 1], rewards[:, 0]), self.active], axis=-1)
        if discount < 1:
            visits = expected_visits(discount * moves, np.full(self.active.shape, 1 - discount))
            self.rate = (1 - discount) * visits @ income
            self.bias, self.lost = visits @ (income - self.rate[:, :1]), np.zeros(len(moves))
            self.size = visits @ abs(income - self.rate[:, :1])
            return
        visits, self.absorption, stationary = long_run(moves)
        self.gains = stationary @ income
        self.rate = self.absorption @ self.gains
        self.bias, self.size = visits @ (income - self.rate), visits @ (abs(income) + abs(self.rate))
        self.lost = (1 - self.absorption.sum(axis=-1)).max(axis=1).clip(0)

    def _advantage_of_switching(self, price: float) -> tuple[Floats, Floats]:
        """[kind, state], and its rounding error. It is infinite where the switch changes the gain."""
        rewards, net, spread = self.arms.rewards, np.array([1, -price]), self.spread
        advantage = rewards[:, 1] - rewards[:, 0] - price + (self.change @ self.bias) @ net
        scale = abs(rewards).max() + abs(price)
        noise = _ROUNDING * (scale + (spread @ self.size) @ abs(net))
        if self.discount == 1:
            # Measured from the class where the state most likely ends, so that a tiny chance of another still counts.
            gains = self.gains @ net
            apart = gains[:, None] - np.take_along_axis(gains, self.absorption.argmax(axis=-1), 1)[..., None]
            apart[abs(apart) <= _EQUAL_GAINS * scale] = 0
            drift = (self.change @ self.absorption * apart).sum(axis=-1)
            decides = abs(drift) > _ROUNDING * (spread @ self.absorption * abs(apart)).sum(axis=-1)
            advantage = np.where(decides, np.copysign(np.inf, drift), advantage)
        return np.where(self.real, np.where(self.active, -advantage, advantage), -np.inf), noise
