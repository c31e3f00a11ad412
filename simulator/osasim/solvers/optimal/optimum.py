"""The optimum of a problem, by the best means that its size allows."""

import math

from osasim.errors import TooLargeError
from osasim.problem import Problem
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon
from osasim.solvers.optimal.certified import solve_certified
from osasim.solvers.optimal.finite_horizon import solve_exactly
from osasim.solvers.optimal.policy_table import PolicyTable


def find_optimum(problem: Problem, horizon: Horizon, tolerance: float, budget: Budget) -> PolicyTable:
    """The exact optimal policy if it is in reach, or else a certified one, or else `TooLargeError`."""
    too_large = None
    if horizon.slots < math.inf or not horizon.discount:
        try:
            return solve_exactly(problem, budget.share(0.6 if horizon.short else 0.05))
        except TooLargeError as error:
            too_large = error
    try:
        return solve_certified(problem, horizon, horizon.allowed_gap(tolerance), budget)
    except TooLargeError as error:
        raise too_large or error from None
