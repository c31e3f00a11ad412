"""The computed values that a simulation is shown against."""

import math
from typing import Any, NamedTuple

import numpy as np

from osasim.errors import InputError
from osasim.evaluation.coverage import relaxable_problem
from osasim.evaluation.solving import TIME_LIMIT, TOLERANCE, quick_values, solve_point
from osasim.metrics import Metric
from osasim.metrics.common import GAP, RELATIVE_GAP
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.solvers.closed_forms.myopic import myopic_throughput_bounds
from osasim.solvers.relaxation.lagrangian import lagrangian_bound
from osasim.studies.experiment import Experiment

_LONG_RUN_SLOTS = 1000
_ROUNDING = 1e-10


class Reference(NamedTuple):
    """A discounted total that no policy's expected reward exceeds."""

    name: str
    value: float

    def gaps(self, rewards: Floats) -> dict[Metric, Floats]:
        gap = self.value - rewards
        return {GAP: gap, RELATIVE_GAP: gap / (abs(self.value) or np.nan)}


def gap_reference(scenario: Scenario) -> Reference | None:
    if scenario.gap_to is None:
        return None
    try:
        problem = relaxable_problem(scenario)
    except InputError as error:
        raise InputError(f"gap_to: {error}") from None
    central = "centralised " * (scenario.users.count > 1)
    if scenario.gap_to == "bound":
        return Reference(f"{central}bound", float(lagrangian_bound(problem, False)[0]))
    optimum = solve_point(scenario.replace({"policies": ["dp"]}), False, TOLERANCE, TIME_LIMIT).iloc[0]
    exact = np.isclose(optimum["lower"], optimum["upper"], rtol=1e-9)
    return Reference(f"{central}optimum" if exact else f"upper bound on the {central}optimum", float(optimum["upper"]))


def computed_values(experiment: Experiment, reference: Reference | None) -> dict[str, Any]:
    """Each policy's exact metrics where they are cheap, and what theory says of myopic's long-run throughput."""
    scenario = experiment.scenario
    exact = []
    for policy, reward in quick_values(scenario, experiment.policies).items():
        exact.append([policy, "reward", reward])
        if scenario.discount == 1:
            exact.append([policy, "throughput", reward / scenario.slots])
        if reference:
            # Rounding would paint a pattern on a map whose every gap is 0.
            attained = math.isclose(reward, reference.value, rel_tol=_ROUNDING)
            gaps = reference.gaps(np.array([reference.value if attained else reward]))
            exact += [[policy, metric.name, gap.item()] for metric, gap in gaps.items() if np.isfinite(gap).all()]
    applies = scenario.slots >= _LONG_RUN_SLOTS and any(each.groups[0].policy.myopic for each in experiment.policies)
    bounds = myopic_throughput_bounds(scenario.problem) if applies else None
    return {"exact": exact, "theory": [bounds] if bounds else []}
