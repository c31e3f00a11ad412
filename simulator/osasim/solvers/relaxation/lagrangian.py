"""Upper bounds by Whittle's relaxation.

Charge a price for each play, pay back the price of `per_slot` plays in each slot, and let every arm act alone.
A policy that keeps to the budget earns the same as before, so at any prices the arms' best totals bound it.
The search for prices therefore decides only how tight the bound is, never whether it holds.
"""

from typing import NamedTuple

import numpy as np

from osasim.problem import Problem
from osasim.solvers.relaxation.arm_table import affine_kinds, tabulate
from osasim.solvers.relaxation.finite_programme import finite_bound
from osasim.solvers.relaxation.horizon_bound import horizon_bound
from osasim.solvers.relaxation.reset_arm import priced_rates
from osasim.solvers.relaxation.revealed import revealed
from osasim.solvers.relaxation.solution import Bound

_MOST_STEPS = 200


def lagrangian_bound(problem: Problem, infinite: bool = False) -> Bound:
    """On the discounted total over `problem.slots` or for ever; for ever at discount 1, on the reward per slot."""
    problem = revealed(problem) if problem.model.hidden else problem
    rate, price = stationary_bound(problem)
    if not infinite:
        return Bound(*horizon_bound(problem, tabulate(problem, ages=problem.slots), price))
    return Bound(rate if problem.discount == 1 else rate / (1 - problem.discount), price)


def simplifications(problem: Problem) -> list[str]:
    """What the relaxation leaves out. Each can only lower a policy's reward, so a bound stays a bound."""
    applies = {
        "sensing errors in the beliefs": not problem.perfect_sensing,
        "the switching cost": problem.switching_cost > 0,
        "that only one channel is used": problem.uses_one,
    }
    return [name for name in applies if applies[name]]


def stationary_bound(problem: Problem) -> Bound:
    """The least bound per discounted slot with one price for ever.

    It is convex in the price, so the next price to try is where the tangents on either side meet.
    """
    if problem.model.numbered_states:
        return finite_bound(tabulate(problem), problem.model.arms, problem.discount, problem.per_slot)
    arms, kind = affine_kinds(problem)
    counts = np.bincount(kind).astype(float)
    guesses, rates = np.zeros((2, len(counts), 2))
    scale = abs(arms.reward_intercept + arms.reward_slope * [arms.s_min, arms.s_max]).max()

    def tangent(price: float) -> _Tangent:
        priced_rates(arms, float(price), float(problem.discount), guesses, rates)
        earnings, plays = counts @ rates
        return _Tangent(price, earnings + price * problem.per_slot, problem.per_slot - plays)

    flat, scale = 1e-9 * problem.per_slot, scale or 1.0
    low, high = tangent(0.0), tangent(scale)
    while low.slope > flat:
        low, high = tangent(2 * low.price - scale), low
    while high.slope <= flat:
        low, high = high, tangent(2 * high.price)
    for _ in range(_MOST_STEPS):
        step = (high.value - low.value - high.slope * (high.price - low.price)) / (low.slope - high.slope)
        step = min(max(step, 0.0), high.price - low.price)
        middle = tangent(low.price + step)
        if middle.value - (low.value + low.slope * step) <= 1e-13 * (abs(middle.value) + scale):
            break
        low, high = (middle, high) if middle.slope <= flat else (low, middle)
    least = min(middle, low, high, key=lambda each: each.value)
    return Bound(float(least.value), float(least.price))


class _Tangent(NamedTuple):
    price: float
    value: float
    slope: float
