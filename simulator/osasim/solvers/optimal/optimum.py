"""The optimum of a problem, by the best means that its size allows."""

import math

from osasim.errors import TooLargeError
from osasim.problem import Problem
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.optimal.arm_graph import kinds
from osasim.solvers.optimal.certified import solve_certified
from osasim.solvers.optimal.controller import Controller
from osasim.solvers.optimal.enclosure import enclose, has_controllers
from osasim.solvers.optimal.finite_horizon import solve_exactly
from osasim.solvers.optimal.policy_table import PolicyTable
from osasim.solvers.reward_range import rounding_error

Plan = PolicyTable | Controller


def find_optimum(problem: Problem, horizon: Horizon, tolerance: float, budget: Budget) -> Plan:
    """The exact optimal policy if it is in reach, or else a certified one, or else `TooLargeError`."""
    refusals, allowed = [], horizon.allowed_gap(tolerance)
    plans: list[Plan] = []
    if horizon.slots < math.inf or not horizon.discount:
        try:
            return solve_exactly(problem, budget.share(0.6 if horizon.short else 0.05))
        except TooLargeError as error:
            refusals.append(error)
    try:
        plans.append(solve_certified(problem, horizon, allowed, budget.share(_share_of_tables(problem, horizon))))
    except TooLargeError as error:
        refusals.append(error)
    known = plans[0].value if plans else Value(-math.inf, math.inf)
    if known.gap > allowed and has_controllers(problem):
        try:
            plans.append(enclose(problem, horizon, allowed, budget, known))
            known = known.within(plans[-1].value, rounding_error(problem, horizon))
        except TooLargeError as error:
            refusals.append(error)
    if not plans:
        raise refusals[0]
    return max(plans, key=lambda plan: plan.earns[0])._replace(earns=(known.lower, known.upper))


def _share_of_tables(problem: Problem, horizon: Horizon) -> float:
    """Only they merge equal channels, and change their choices as the end nears."""
    if not has_controllers(problem):
        return 1.0
    distinct = len(kinds(problem))
    return 0.8 if distinct == 1 else 0.4 if horizon.short or distinct <= problem.channels / 2 else 0.04
