"""`osasim.solve`: the optimum and the value of each policy, computed rather than sampled."""

import math
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from osasim.engines.exact import Evaluation
from osasim.engines.lineup import Lineup, make_team
from osasim.errors import InputError, TooLargeError
from osasim.experiments.policy_values import policy_value
from osasim.policies.lookahead import ENDLESS
from osasim.problem import Problem
from osasim.scenario import Scenario
from osasim.scenario.entries import PolicyEntry
from osasim.scenario.loading import Source, load
from osasim.solvers.arm_step import require_independent_looks
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import CrossedBoundsError, Horizon, Value
from osasim.solvers.optimal.optimum import find_optimum
from osasim.solvers.optimal.past_reach import outer_bounds
from osasim.solvers.reward_range import rounding_error

TOLERANCE = 0.001
TIME_LIMIT = 60.0
_MOST_WORK_PER_POLICY = 0.1  # of the whole budget
_QUICK_SECONDS = 0.1
_QUICK_SLOTS, _QUICK_CHANNELS = 32, 3  # beyond both, running a policy's steps is seldom quick


def solve(
    scenario: Source, infinite: bool = False, tolerance: float = TOLERANCE, time_limit: float = TIME_LIMIT
) -> pd.DataFrame:
    """The optimum, as row `dp`, and each listed policy. `time_limit` is in seconds, for each point of a sweep.

    The columns are policy, value, lower, upper, first_action and note. Values are discounted totals over `slots`
    or, with `infinite`, for ever; for ever at discount 1, they are rewards per slot. The true value lies between
    `lower` and `upper`. `value` is given when those are within `tolerance`, which at discount 1 is for each slot.
    """
    for name, number in (("tolerance", tolerance), ("time_limit", time_limit)):
        if not 0 < number < math.inf:
            raise InputError(f"{name} = {number}: must be a number above 0")
    return load(scenario).tabulate(lambda point: _solve_point(point, infinite, tolerance, time_limit))


def quick_values(lineup: Lineup) -> dict[str, float]:
    """The exact expected reward of those contenders for which it takes about 0.1 s or less."""
    problem, values = lineup.scenario.problem, {}
    if problem.departures:
        return {}
    horizon = Horizon(problem.slots, problem.discount)
    small = problem.slots <= _QUICK_SLOTS or (problem.channels <= _QUICK_CHANNELS and problem.perfect_sensing)
    for entry, contender in zip(map(_member, lineup.scenario.policies), lineup.contenders, strict=True):
        (team,) = contender.teams
        # Lookahead would have to be compiled a second time, which takes many seconds.
        slow = not team.policy.compiled or team.policy.learner or team.random_ties or entry.name == "lookahead"
        with suppress(InputError):
            budget = Budget.of_seconds(_QUICK_SECONDS)
            if (value := policy_value(problem, entry, team, horizon, budget, small and not slow).value).exact:
                values[contender.label] = float(value.lower)
    return values


def solvable_problem(scenario: Scenario) -> Problem:
    """The scenario's problem; for a trace, that of its fitted model. Refuses any other departure by name."""
    problem, band = scenario.problem, scenario.band
    fitted = {group.departure for group in band.two_state if group.recorded_slots}
    if uncovered := [departure for departure in problem.departures if departure not in fitted]:
        raise InputError(
            f"exact values are for one user on the modelled channels, but here {' and '.join(uncovered)}; "
            "osasim run can simulate it"
        )
    require_independent_looks(problem)
    return replace(problem, departures=())


def evaluate_entry(
    scenario: Scenario, problem: Problem, entry: PolicyEntry, horizon: Horizon, budget: Budget
) -> Evaluation:
    entry = _member(entry)
    try:
        team = make_team(scenario, problem, entry, [0])
    except TooLargeError as error:
        return Evaluation(Value.unknown(str(error)))
    try:
        return policy_value(problem, entry, team, horizon, budget)
    except InputError as error:
        raise InputError(f"policy {entry.title!r}: {error}") from None


def _member(entry: PolicyEntry) -> PolicyEntry:
    return entry.users[0] if entry.users else entry


def _solve_point(scenario: Scenario, infinite: bool, tolerance: float, time_limit: float) -> pd.DataFrame:
    problem, budget = solvable_problem(scenario), Budget.of_seconds(time_limit)
    problem = replace(problem, slots=ENDLESS) if infinite else problem
    horizon = Horizon(math.inf if infinite else problem.slots, problem.discount)
    listed = dict(zip(scenario.labels, map(_member, scenario.policies), strict=True))
    others = {label: entry for label, entry in listed.items() if entry.name != "dp" or entry.assumes}
    share = min(_MOST_WORK_PER_POLICY, 0.4 / max(len(others), 1))
    values = {
        label: evaluate_entry(scenario, problem, entry, horizon, budget.share(share)) for label, entry in others.items()
    }
    feasible = [label for label in values if others[label].name != "genie"]
    earned = max((values[label].value.lower for label in feasible), default=-math.inf)
    try:
        optimum = _optimum(problem, horizon, tolerance, budget, earned)
        for label, evaluation in values.items():
            value = evaluation.value
            ceiling = optimum.value.upper if label in feasible and math.isfinite(value.gap) else math.inf
            capped = value.within(Value(-math.inf, ceiling), rounding_error(problem, horizon))
            values[label] = evaluation if value.exact else evaluation._replace(value=capped)
    except CrossedBoundsError as error:  # Either side may be the wrong one.
        optimum = Evaluation(Value.unknown(f"{error}, which is a fault in osasim"))
        values = dict.fromkeys(values, optimum)

    rows = [("dp", optimum)]
    for label in listed:
        if label != "dp" or label in values:
            rows.append(("dp (as listed)" if label == "dp" else label, values.get(label, optimum)))
    fitted = "for the Markov model fitted to the trace, not for its replay" * bool(scenario.problem.departures)
    return pd.DataFrame([_row(label, each, horizon.allowed_gap(tolerance), fitted) for label, each in rows])


def _optimum(problem: Problem, horizon: Horizon, tolerance: float, budget: Budget, earned: float) -> Evaluation:
    """`earned` is what some policy is known to earn."""
    value, first_action = Value(earned, math.inf), None
    spare, rounding = 0.15 * budget.work, rounding_error(problem, horizon)
    try:
        book = find_optimum(problem, horizon, tolerance, budget.share(0.85))
        value, first_action = value.within(book.value, rounding), book.first_action()
        if book.value.exact:
            return Evaluation(book.value, first_action)
    except TooLargeError as error:
        value = value._replace(note=f"the optimum is out of reach, since {error}")
    if value.gap > horizon.allowed_gap(tolerance):
        value = value.within(outer_bounds(problem, horizon, tolerance, Budget(spare)), rounding)
    return Evaluation(value, first_action)


def _row(label: str, evaluation: Evaluation, allowed_gap: float, caveat: str) -> dict[str, object]:
    value, first_action, estimate = evaluation
    known = math.isfinite(value.gap)
    if value.exact:
        verdict, value = "exact", Value.exactly(value.lower)
    elif estimate is not None and value.gap > allowed_gap:
        verdict = "an estimate"
    else:
        verdict = "within the tolerance" if value.gap <= allowed_gap else "bounds only" if known else "no value"
    return {
        "policy": label,
        "value": value.lower if value.gap <= allowed_gap else math.nan if estimate is None else estimate,
        "lower": value.lower if math.isfinite(value.lower) else math.nan,
        "upper": value.upper if math.isfinite(value.upper) else math.nan,
        "first_action": first_action,
        "note": "; ".join(filter(None, [verdict, value.note, caveat])),
    }
