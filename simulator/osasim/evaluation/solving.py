"""The optimum of one scenario, beside the value of each policy that it lists."""

import math
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from osasim.errors import InputError, TooLargeError
from osasim.evaluation.coverage import caveats, solvable_problem
from osasim.evaluation.exact import evaluate
from osasim.evaluation.state_index import UsesChance
from osasim.policies.planning.lookahead import ENDLESS
from osasim.problem import Problem
from osasim.scenario import Scenario
from osasim.scenario.entries import PolicyEntry
from osasim.scenario.listed import ListedPolicy, UserGroup, make_group
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import CrossedBoundsError, Evaluation, Horizon, Value
from osasim.solvers.optimal.enclosure import has_controllers
from osasim.solvers.optimal.first_actions import first_action_values
from osasim.solvers.optimal.optimum import find_optimum
from osasim.solvers.optimal.past_reach import outer_bounds
from osasim.solvers.reward_range import rounding_error
from osasim.solvers.values.capped_ages import index_policy_value

TOLERANCE = 0.001
TIME_LIMIT = 60.0
_MOST_WORK_PER_POLICY = 0.1  # of the whole budget
_MOST_ENCLOSED = 12  # channels; with more, sub-bands may give the better lower bound
_QUICK_SECONDS = 0.1
_MANY_CHANNELS = 16
_QUICK_SLOTS, _QUICK_CHANNELS = 32, 3  # beyond both, running a policy's steps is seldom quick


def quick_values(scenario: Scenario, policies: list[ListedPolicy]) -> dict[str, float]:
    """The exact expected reward of those policies for which it takes about 0.1 s or less."""
    problem, values = scenario.problem, {}
    horizon = Horizon(problem.slots, problem.discount)
    looks = problem.slots * problem.per_slot
    # On many channels the histories seldom meet again, so each look doubles the states.
    short = problem.slots <= _QUICK_SLOTS and (
        problem.channels <= _MANY_CHANNELS or math.log2(problem.channels) + looks <= 17
    )
    small = short or (problem.channels <= _QUICK_CHANNELS and problem.perfect_sensing)
    for listed in () if problem.mismatches else policies:
        policy, random_ties = listed.groups[0].policy, listed.groups[0].random_ties
        # Stepping a plain class would make instances that no one asked for.
        by_steps = small and policy.compiled and not (policy.has_instances or policy.learner or random_ties)
        with suppress(InputError):
            budget = Budget.of_seconds(_QUICK_SECONDS)
            value = policy_value(problem, listed.groups[0], horizon, budget, by_steps, bounds=False).value
            if value.exact:
                values[listed.label] = float(value.lower)
    return values


def policy_value(
    problem: Problem, group: UserGroup, horizon: Horizon, budget: Budget, by_steps: bool = True, bounds: bool = True
) -> Evaluation:
    """The value that the policy gives of itself, or else the one found by running its steps."""
    policy = group.policy
    try:
        if policy.value and (known := policy.value(problem, horizon, budget)):
            return known
        if policy.oracle or policy.collision_cap is not None or not by_steps:
            return Evaluation(Value.unknown("it has no closed form"))
        return evaluate(problem, group, horizon, budget, bounds)
    except TooLargeError as error:
        return Evaluation(Value.unknown(str(error)))
    except UsesChance:
        remedy = 'with ties = "first" it may not' if group.random_ties else "osasim run estimates its value"
        return Evaluation(Value.unknown(f"it draws random numbers; {remedy}"))


def evaluate_entry(
    scenario: Scenario,
    problem: Problem,
    entry: PolicyEntry,
    horizon: Horizon,
    budget: Budget,
    tolerance: float = TOLERANCE,
) -> Evaluation:
    if scenario.users.count > 1:
        return Evaluation(Value.unknown("a policy of several users has none; osasim run estimates it"))
    entry = _member(entry)
    try:
        group = make_group(scenario, problem, entry, [0])
    except TooLargeError as error:
        return Evaluation(Value.unknown(str(error)))
    again, allowed = Budget(budget.work, budget.whole), horizon.allowed_gap(tolerance)
    try:
        found = policy_value(problem, group, horizon, budget)
    except InputError as error:
        raise InputError(f"policy {entry.title!r}: {error}") from None
    if found.value.gap <= allowed or not group.policy.index or group.problem.misinformed:
        return found
    capped = index_policy_value(problem, group.policy.index, horizon, allowed, again)
    value = found.value.within(capped, rounding_error(problem, horizon))
    settled = value.gap <= allowed or math.isfinite(value.gap) > math.isfinite(found.value.gap)
    return Evaluation(value._replace(note=""), found.first_action) if settled else found._replace(value=value)


def _member(entry: PolicyEntry) -> PolicyEntry:
    return entry.users[0] if entry.users else entry


def solve_point(
    scenario: Scenario, infinite: bool, tolerance: float, time_limit: float, first_actions: bool = False
) -> pd.DataFrame:
    problem, budget = solvable_problem(scenario, centrally=True), Budget.of_seconds(time_limit)
    problem = replace(problem, slots=ENDLESS) if infinite else problem
    horizon = Horizon(math.inf if infinite else problem.slots, problem.discount)
    several = scenario.users.count > 1
    listed = dict(zip(scenario.labels, map(_member, scenario.policies), strict=True))
    others = {label: entry for label, entry in listed.items() if entry.name != "dp" or entry.assumes or several}
    share = min(_MOST_WORK_PER_POLICY, 0.25 / max(len(others), 1))
    values = {
        label: evaluate_entry(scenario, problem, entry, horizon, budget.share(share), tolerance)
        for label, entry in others.items()
    }
    feasible = [label for label in values if others[label].name != "genie"]
    earned = max((values[label].value.lower for label in feasible), default=-math.inf)
    try:
        optimum = _optimum(problem, horizon, tolerance, budget, earned)
        for label, evaluation in values.items():
            value = evaluation.value
            upper = optimum.value.upper if label in feasible and math.isfinite(value.gap) else math.inf
            capped = value.within(Value(-math.inf, upper), rounding_error(problem, horizon))
            values[label] = evaluation if value.exact else evaluation._replace(value=capped)
    except CrossedBoundsError as error:  # Either side may be the wrong one.
        optimum = Evaluation(Value.unknown(f"{error}, which is a fault in osasim"))
        values = dict.fromkeys(values, optimum)

    rows = [("dp", optimum)]
    for label in listed:
        if label != "dp" or label in values:
            rows.append(("dp (as listed)" if label == "dp" else label, values.get(label, optimum)))
    if first_actions:
        each_first = first_action_values(problem, horizon, tolerance, Budget.of_seconds(time_limit))
        rows += [(f"dp after {each.first_action}", each) for each in each_first]
    allowed = horizon.allowed_gap(tolerance)
    return pd.DataFrame(
        [_row(label, each, allowed, caveats(scenario, each.value is optimum.value)) for label, each in rows]
    )


def _optimum(problem: Problem, horizon: Horizon, tolerance: float, budget: Budget, earned: float) -> Evaluation:
    """`earned` is what some policy is known to earn."""
    value, first_action = Value(earned, math.inf), None
    kept_back = 0.02 if has_controllers(problem) and problem.channels <= _MOST_ENCLOSED else 0.15
    spare, rounding = kept_back * budget.work, rounding_error(problem, horizon)
    try:
        plan = find_optimum(problem, horizon, tolerance, budget.share(1 - kept_back))
        value, first_action = value.within(plan.value, rounding), plan.first_action()
        if plan.value.exact:
            return Evaluation(plan.value, first_action)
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
