"""The linear programme of `occupancy` for finite arms, by column generation.

Its optimum mixes two deterministic policies, of which one plays at least the budget and the other less. At the price
that makes the two equally good, policy iteration finds a better one to replace either, or proves that there is none.
Unlike a simplex method with tolerances, this keeps every transition however unlikely, and any of them may decide the
long run. Where doubles leave that proof in doubt, the duals of HiGHS may supply it. Failing that, all is done again in
more digits.

The bound is the same programme, except that arms keep their starts at discount 1 too. Any advantage that policy
iteration leaves untaken is added to it, so it is never too low.
"""

from contextlib import suppress
from decimal import Decimal, localcontext
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import FiniteArms
from osasim.errors import InputError, TooLargeError
from osasim.solvers.long_run import as_written
from osasim.solvers.relaxation.arm_table import ArmTable
from osasim.solvers.relaxation.finite_demand import FiniteDemand
from osasim.solvers.relaxation.highs import refuse_large_table, solve_table, with_feasible_duals
from osasim.solvers.relaxation.solution import Bound, Relaxation

_MOST_STEPS = 200
_SETTLED, _SURE, _PASSABLE = 1e-14, 1e-9, 1e-6
"""For each arm, in units of the largest reward: a gain that ends the search, and the doubts that may be left."""
_LOST = 1e-12  # More than rounding takes from a sum of probabilities.
_DIGITS = (60, 240, 960)
_MOST_IN_DECIMALS = 4 * 10**6  # kinds x states^3


def solve_finite(table: ArmTable, arms: FiniteArms, discount: float, plays: float, at_most: bool) -> Relaxation:
    solution, doubt, _ = _solve(table, arms, discount, plays, at_most, start_anywhere=discount == 1)
    if not (doubt <= _PASSABLE and np.isfinite(solution.values).all()):
        raise TooLargeError(
            "these arms take so long to mix that rounding hides which action is better, and more digits are used only "
            f"while kinds x states^3 is at most {_MOST_IN_DECIMALS:,}; use a lower discount, or fewer states"
        )
    return solution


def finite_bound(table: ArmTable, arms: FiniteArms, discount: float, plays: float) -> Bound:
    """Per discounted slot. It holds whatever doubt is left."""
    return _solve(table, arms, discount, plays, at_most=False, start_anywhere=False)[2]


@np.errstate(all="ignore")  # Whatever overflows leaves a doubt that is infinite, or NaN.
def _solve(
    table: ArmTable, arms: FiniteArms, discount: float, plays: float, at_most: bool, start_anywhere: bool
) -> tuple[Relaxation, float, Bound]:
    """Also the doubt that is left, and the least bound that was met on the way."""
    solution, doubt, bounds = _Programme(table, FiniteDemand(arms, discount), plays, start_anywhere).solve(at_most)
    if not doubt <= _SURE:
        with suppress(InputError):
            refuse_large_table(table)
            witness = with_feasible_duals(solve_table(table, discount, plays, at_most), plays)
            bounds.append(Bound(witness.rate, float(witness.price)))
            gap = abs(witness.rate - solution.rate) / (abs(table.rewards).max() or 1) / len(table.kind)
            if not doubt <= gap:
                primal = {name: getattr(solution, name) for name in ("occupancy", "play_probability", "rate")}
                solution, doubt = witness._replace(**primal), gap
    kinds, _, states = arms.rewards.shape
    for digits in _DIGITS if kinds * states**3 <= _MOST_IN_DECIMALS else ():
        if not doubt <= _SURE:
            with localcontext(prec=digits):
                exact = arms._replace(transitions=as_written(arms.transitions), rewards=as_written(arms.rewards))
                demand = FiniteDemand(exact, Decimal(discount), Decimal(10) ** (3 - digits))
                solution, doubt, more = _Programme(table, demand, as_written(plays), start_anywhere).solve(at_most)
                bounds += more
    return solution, doubt, min(bounds)


class _Column(NamedTuple):
    """One deterministic policy for each kind."""

    occupancy: Any  # [kind, action, state] of one arm
    reward: Any  # of all arms, per discounted slot
    surplus: Any  # plays beyond the budget


class _Programme:
    def __init__(self, table: ArmTable, demand: FiniteDemand, plays: Any, start_anywhere: bool) -> None:
        arms, self.start_anywhere = demand.arms, start_anywhere
        self.bounds: list[Bound] = []
        self.table, self.demand, self.plays, self.counts = table, demand, plays, table.arms_of_kind
        self.scale = abs(arms.rewards).max() or 1
        self.starts = np.zeros(demand.real.shape, arms.rewards.dtype)
        np.add.at(self.starts, (arms.kind, arms.start.astype(int)), 1)

    def solve(self, at_most: bool) -> tuple[Relaxation, float, list[Bound]]:
        """Also how far the optimum may lie above it, in the units of `_SURE`, and the bound at each price tried."""
        demand, arms, price = self.demand, len(self.demand.arms.kind), 0 * self.scale
        doubt = self._improve(price)
        busy = idle = best = self._column(price)
        if best.surplus > 0 or not at_most:
            demand.follow(demand.real & (best.surplus < 0))
            busy, idle = sorted([best, self._column(price)], key=lambda each: each.surplus < 0)
            for _ in range(_MOST_STEPS):
                price = (busy.reward - idle.reward) / (busy.surplus - idle.surplus)
                doubt, best = self._improve(price), self._column(price)
                if not float(_lead(best, busy, price) / self.scale) > _SETTLED * arms:
                    break
                busy, idle = (busy, best) if best.surplus < 0 else (best, idle)
        # The shares of the two are found apart, since either may be too small to subtract from 1.
        weights = (1, 0) if busy is idle else np.array([-idle.surplus, busy.surplus]) / (busy.surplus - idle.surplus)
        occupancy, rate = (weights[0] * one + weights[1] * two for one, two in zip(busy[:2], idle[:2], strict=True))
        lost = sum(self.counts @ abs(1 - each.occupancy.sum(axis=(1, 2))) for each in (busy, idle))
        gap = self.counts @ doubt + abs(_lead(best, busy, price)) + lost * self.scale
        return self._solution(occupancy, price, rate), float(gap / self.scale) / arms, self.bounds

    def _improve(self, price: Any) -> Any:
        doubt = self.demand.improve(price)
        self.bounds.append(Bound(float(self.demand.most_earned(price, doubt) + price * self.plays), float(price) + 0.0))
        return doubt

    def _column(self, price: Any) -> _Column:
        """Of the policy last followed."""
        demand, start, counts = self.demand, self.starts, self.counts[:, None]
        if self.start_anywhere:
            start = (np.arange(start.shape[1]) == self._gains(price).argmax(axis=1)[:, None]) * counts
        occupancy = (demand.time_shares(start) / counts)[:, None] * np.stack([~demand.active, demand.active], axis=1)
        rests, plays = self.counts @ occupancy.sum(axis=2)
        # Not plays less the budget, which would lose the rare rests of arms that must always play.
        surplus = (plays * (len(demand.arms.kind) - self.plays) - rests * self.plays) / len(demand.arms.kind)
        return _Column(occupancy, self.counts @ (occupancy * demand.arms.rewards).sum(axis=(1, 2)), surplus)

    def _gains(self, price: Any) -> Any:
        """[kind, state] net of the price. States too slow to be followed to their class have none."""
        demand = self.demand
        known = demand.real & (demand.lost <= _LOST)
        return np.where(known, demand.rate @ np.array([1, -price]), -demand.infinity)

    def _solution(self, occupancy: Any, price: Any, rate: Any) -> Relaxation:
        demand, net = self.demand, np.array([1, -price])
        (advantage, drift, _), values, gains = demand.switching(price), demand.bias @ net, 0 * self.counts
        if demand.discount < 1:
            values = values + self._gains(price)[:, :1] / (1 - demand.discount)
        else:
            # V falls with the gain so steeply that no action which lowers the gain seems worth taking.
            gains, lowers = self._gains(price).max(axis=1), drift < 0
            ratios = np.divide(advantage + self.scale, -drift, out=np.zeros_like(drift), where=lowers)
            steepness = ratios.max(axis=1, keepdims=True).clip(0)
            shortfall = (demand.absorption * demand.gains_beyond(gains[:, None], price)).sum(axis=-1)
            values, advantage = values + steepness * shortfall, advantage + steepness * drift
        time, advantage = occupancy.sum(axis=1), np.where(demand.active, -advantage, advantage)
        chance = np.divide(occupancy[:, 1], time, out=demand.active.astype(time.dtype), where=time > 0)
        shares, chance, advantage, values = (
            each[demand.real].astype(float) for each in (occupancy.swapaxes(1, 2), chance, advantage, values)
        )
        return Relaxation(
            self.table,
            float(demand.discount),
            shares,
            chance,
            advantage,
            values,
            gains.astype(float),
            float(price) + 0.0,
            float(rate),
        )


def _lead(one: _Column, other: _Column, price: Any) -> Any:
    return one.reward - other.reward - price * (one.surplus - other.surplus)
