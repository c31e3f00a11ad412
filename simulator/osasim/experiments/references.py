"""The computed values that a simulation is shown against."""

import math
from typing import Any, NamedTuple

import numpy as np

import osasim
from osasim.engines.lineup import Lineup
from osasim.errors import InputError
from osasim.experiments.solve import quick_values, solve
from osasim.metrics import Metric
from osasim.metrics.common import GAP, RELATIVE_GAP
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.solvers.closed_forms.myopic import myopic_throughput_bounds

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
    if departures := scenario.problem.departures:
        raise InputError(f"gap_to needs one user on the modelled channels, but {departures[0]}")
    if scenario.gap_to == "bound":
        return Reference("bound", float(osasim.bound(scenario)["bound"].iloc[0]))
    optimum = solve(scenario.replace({"policies": ["dp"]})).iloc[0]
    exact = np.isclose(optimum["lower"], optimum["upper"], rtol=1e-9)
    return Reference("optimum" if exact else "upper bound on the optimum", float(optimum["upper"]))


def computed_values(lineup: Lineup, reference: Reference | None) -> dict[str, Any]:
    """Each policy's exact metrics where they are cheap, and what theory says of myopic's long-run throughput."""
    scenario = lineup.scenario
    exact = []
    for policy, reward in quick_values(lineup).items():
        exact.append([policy, "reward", reward])
        if scenario.discount == 1:
            exact.append([policy, "throughput", reward / scenario.slots])
        if reference:
            # Rounding would paint a pattern on a map whose every gap is 0.
            attained = math.isclose(reward, reference.value, rel_tol=_ROUNDING)
            gaps = reference.gaps(np.array([reference.value if attained else reward]))
            exact += [[policy, metric.name, gap.item()] for metric, gap in gaps.items() if np.isfinite(gap).all()]
    # A policy that is told another model, or the sign of the correlation, may not be the myopic one.
    applies = scenario.slots >= _LONG_RUN_SLOTS and any(
        entry.name in ("myopic", "round-robin") and not (entry.assumes or entry.parameters)
        for entry in scenario.policies
    )
    bounds = myopic_throughput_bounds(scenario.problem) if applies else None
    return {"exact": exact, "theory": [bounds] if bounds else []}
