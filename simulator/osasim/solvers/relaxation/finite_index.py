"""The Whittle indices of a finite arm, with the test of indexability.

At a low price every state is played. Under a fixed policy the advantage of playing in a state is
`gain - price * work`, so as the price rises the next state to turn passive is the one with the least ratio
(Nino-Mora 2007; Gast, Gaujal and Khun 2023). Each turn changes the policy in one row, which is one step of
Gaussian elimination. The steps are applied in blocks, so that BLAS does the work.
"""

import numpy as np

from osasim.errors import InputError, TooLargeError
from osasim.schema import Floats
from osasim.solvers.relaxation.limit_index import NotIndexableError, limit_indices

_BLOCK = 96
_TIE = 1e-9
_SINGULAR = 1e-5  # A smaller pivot leaves too few digits.
_WORST_PIVOT = 1e3
_MOST_RETURNS = 3
_MOST_IN_DECIMALS = 100  # states
_LEAK = 2.0**-20
_SETTLED = 1e-6


class _DiscountNeededError(ArithmeticError):
    """Averages alone do not decide, as when a policy splits the arm into closed classes."""


def finite_indices(transitions: Floats, rewards: Floats, discount: float) -> Floats:
    """`transitions` is [action, state, next state] and `rewards` is [action, state]."""
    try:
        return _indices(transitions, rewards, discount)
    except _DiscountNeededError:
        if rewards.shape[1] <= _MOST_IN_DECIMALS:
            return limit_indices(transitions, rewards)
    return _extrapolated(transitions, rewards)


def _extrapolated(transitions: Floats, rewards: Floats) -> Floats:
    """From three discounts near 1. If the arm is fast beside them, each index is a / leak + b + c leak."""
    far, middle, near = (_indices(transitions, rewards, 1 - leak * _LEAK) for leak in (4, 2, 1))
    limit, scale = 2 * near - middle, abs(rewards).max() or 1.0
    bounded = abs(limit - (2 * middle - far)) <= _SETTLED * (scale + abs(limit))
    # An index that doubles with the horizon is unbounded: that one choice changes the reward for ever.
    unbounded = abs((near - middle) - 2 * (middle - far)) < _SETTLED * abs(near - middle)
    if not (bounded | unbounded).all():
        raise TooLargeError(
            f"the long-run indices of so slow an arm are found only up to {_MOST_IN_DECIMALS} states; "
            "use a discount below 1"
        )
    return np.where(bounded, limit, np.copysign(np.inf, near))


def _indices(transitions: Floats, rewards: Floats, discount: float) -> Floats:
    scale = abs(rewards).max() or 1.0
    indices, returns = np.full(rewards.shape[1], np.nan), np.zeros(rewards.shape[1], int)
    tableau = _Tableau(transitions, rewards, discount, np.ones(len(indices), bool))
    price = -np.inf
    while tableau.active.any():
        gain, work, active = tableau.gain, tableau.work, tableau.active
        if discount == 1 and abs(work).min() < _TIE:
            raise _DiscountNeededError
        # Where each advantage crosses zero in the wrong direction. Rounding may not send a tie round for ever.
        crosses = np.where(active, work > 0, (work < -_TIE) & (returns < _MOST_RETURNS))
        crossings = np.divide(gain, work, out=np.full(len(gain), np.inf), where=crosses)
        slack = _TIE * (scale + abs(crossings))
        state = int(np.where(active, crossings, crossings + slack).argmin())
        if not crosses[state]:
            raise InputError("its indices are lost in rounding so near discount 1; lower the discount")
        if active[state]:
            indices[state] = price = max(price, crossings[state])
            tableau.turn_passive(state)
        elif crossings[state] > indices[state] + slack[state]:
            raise NotIndexableError.at(state, indices[state], crossings[state])
        else:  # It only tied with the states that turned after it.
            active[state], returns[state] = True, returns[state] + 1
            tableau.rebuild()
    return indices


class _Tableau:
    """The advantages under one policy, and how they change when a state turns passive.

    `effect[c, s]` is what a unit of reward in the active state `candidates[c]` adds to the advantage in s.
    It lags by the turns of the current block: the truth is `effect - pivot_rows.T @ pivot_columns`.
    """

    def __init__(self, transitions: Floats, rewards: Floats, discount: float, active: np.ndarray) -> None:
        self.transitions, self.rewards, self.discount, self.active = transitions, rewards, discount, active
        self.pivot_columns = np.empty((min(_BLOCK, len(active)), len(active)))
        self.least_pivot = _SINGULAR if len(active) <= _MOST_IN_DECIMALS else _TIE
        self.rebuild()

    def rebuild(self) -> None:
        from scipy.linalg import lapack

        (passive, played), active, discount = self.transitions, self.active, self.discount
        # A column of ones moves the constant in the values out of the way, and leaves advantages alone.
        system = -discount * np.where(active[:, None], played, passive)
        system[np.diag_indices_from(system)] += 1
        system[:, 0] += 1
        factors, order, _ = lapack.dgetrf(system.T, overwrite_a=True)
        if discount == 1 and abs(factors.diagonal()).min() < self.least_pivot:
            raise _DiscountNeededError
        inverse = lapack.dgetri(factors, order, lwork=64 * len(active), overwrite_lu=True)[0]
        self.effect = inverse @ (discount * (played - passive)).T
        self.gain = self.rewards[1] - self.rewards[0] + np.where(active, *self.rewards[::-1]) @ self.effect
        self.work = 1 + active @ self.effect
        self.candidates = np.arange(len(active))
        self._start_block()

    def _start_block(self) -> None:
        self.pivot_rows = np.empty((len(self.pivot_columns), len(self.candidates)))
        self.pending = 0

    def turn_passive(self, state: int) -> None:
        rows, columns = self.pivot_rows[: self.pending], self.pivot_columns[: self.pending]
        place = self.candidates.searchsorted(state)
        column = self.effect[place] - rows[:, place] @ columns
        pivot = 1 + column[state]
        self.active[state] = False
        if not 1 / _WORST_PIVOT < pivot < _WORST_PIVOT:  # The step would lose too many digits.
            self.rebuild()
            return
        column /= pivot
        self.gain -= column * self.gain[state]
        self.work -= column * self.work[state]
        self.pivot_rows[self.pending] = self.effect[:, state] - columns[:, state] @ rows
        self.pivot_columns[self.pending] = column
        self.pending += 1
        if self.pending == len(self.pivot_columns) and self.active.any():
            self._apply_block()

    def _apply_block(self) -> None:
        from scipy.linalg import blas

        kept = self.active[self.candidates]
        self.effect = blas.dgemm(
            -1.0, self.pivot_columns.T, self.pivot_rows[:, kept], 1.0, self.effect[kept].T, overwrite_c=True
        ).T
        self.candidates = self.candidates[kept]
        self._start_block()
