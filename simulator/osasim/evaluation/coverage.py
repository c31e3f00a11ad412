"""Which scenarios the solvers cover, and the problem that they then solve.

Several users become one controller with all their looks. It hears all that any of them does and never collides,
so no way of sharing the band does better.
"""

from dataclasses import replace

import numpy as np

from osasim.channels.hidden_markov import HIDDEN_STATES
from osasim.errors import InputError
from osasim.problem import Problem
from osasim.scenario import Scenario
from osasim.sensing.sensor import make_sensor


def solvable_problem(scenario: Scenario, centrally: bool = False) -> Problem:
    """For a trace, the problem is that of its fitted model. Several users are refused, unless solved `centrally`."""
    problem = scenario.problem
    _refuse_mismatches(scenario, "exact values are", [*_fitted(scenario), *[_sharing(problem)] * centrally])
    obstacles = {
        'sensing.use = "one" on hidden-markov channels': problem.uses_one and problem.model.hidden,
        'several users with sensing.use = "one"': problem.users > 1 and problem.uses_one,
        "several users with a switching cost": problem.users > 1 and problem.switching_cost,
        "several users with sensing errors, who may gain by sharing a channel": _errs_together(problem),
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise InputError(f'exact values do not cover {obstacle}; osasim bound does, as does gap_to = "bound"')
    return _one_controller(problem)


def relaxable_problem(scenario: Scenario, plays: float | None = None) -> Problem:
    """A problem whose relaxation bounds the scenario, or one with so many `plays` in a slot on average."""
    problem = scenario.problem
    if plays is not None and not 0 < plays <= problem.channels:
        raise InputError(f"plays = {plays}: must be above 0, and at most the {problem.channels} channels")
    _refuse_mismatches(scenario, "bounds are", [_sharing(problem)])
    if _errs_together(problem):  # Two users on one channel may miss it less often than one does.
        never = np.zeros(problem.channels)
        problem = replace(problem, sensor=make_sensor(never, never, None, False))
    problem = _one_controller(problem)
    return problem if plays is None else replace(problem, per_slot=plays)  # type: ignore[arg-type]


def caveats(scenario: Scenario, of_optimum: bool) -> str:
    fitted = "for the Markov model fitted to the trace, not for its replay" * bool(_fitted(scenario))
    central = f"for one controller of all {scenario.users.count} users" * (of_optimum and scenario.users.count > 1)
    return "; ".join(filter(None, [central, fitted]))


def _refuse_mismatches(scenario: Scenario, subject: str, covered: list[str | None]) -> None:
    if uncovered := [each for each in scenario.problem.mismatches if each not in (HIDDEN_STATES, *covered)]:
        raise InputError(
            f"{subject} for the modelled channels and radio, but here {' and '.join(uncovered)}; "
            "osasim run can simulate it"
        )


def _fitted(scenario: Scenario) -> list[str | None]:
    return [group.mismatch for group in scenario.band.sensed if group.recorded_slots]


def _sharing(problem: Problem) -> str:
    return f"{problem.users} users share the band"


def _errs_together(problem: Problem) -> bool:
    return problem.users > 1 and not (problem.perfect_sensing and (problem.sensor.send_if_idle == 1).all())


def _one_controller(problem: Problem) -> Problem:
    return replace(problem, mismatches=(), users=1, per_slot=min(problem.users * problem.per_slot, problem.channels))
