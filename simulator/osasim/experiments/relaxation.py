"""`osasim.relaxation`: the occupancy-measure linear programme, solved."""

from typing import get_args

import numpy as np
import pandas as pd

from osasim.errors import InputError
from osasim.evaluation.coverage import relaxable_problem
from osasim.experiments.sweeping import tabulate
from osasim.problem import require_a_chain
from osasim.scenario import Scenario
from osasim.scenario.loading import Source, load
from osasim.solvers.relaxation.occupancy import Budget, solve_relaxation
from osasim.solvers.relaxation.solution import Relaxation


def relaxation(scenario: Source, budget: Budget = "exactly", plays: float | None = None) -> pd.DataFrame:
    """The infinite-horizon programme and its dual, with a row for each state of each kind of arm.

    `channel` is the first arm of the kind, and `arms` counts them. `passive` and `active` are one arm's
    occupancies, and `play_probability` is the soft-budget policy. `V`, `nu` and `rho` are the duals, and `value`
    is the optimum, in the units of `bound(infinite=True)`. With `budget="at-most"`, plays may go unused.
    `plays` is the mean number in a slot, in place of `per_slot`, and may be a fraction.
    """
    return tabulate(load(scenario), lambda point: _table(point, relaxed(point, budget, plays)))


def relaxed(point: Scenario, budget: Budget, plays: float | None) -> Relaxation:
    if budget not in get_args(Budget):
        raise InputError(f'budget = {budget!r}: must be "exactly" or "at-most"')
    require_a_chain(point.problem)
    return solve_relaxation(relaxable_problem(point, plays), budget)


def _table(point: Scenario, solved: Relaxation) -> pd.DataFrame:
    table, kind = solved.table, solved.table.kind_of_state
    return pd.DataFrame(
        {
            "channel": np.unique(table.kind, return_index=True)[1][kind],
            "arms": table.arms_of_kind[kind],
            "state": table.label.astype(int) if point.problem.model.numbered_states else table.label,
            "passive": solved.occupancy[:, 0],
            "active": solved.occupancy[:, 1],
            "play_probability": solved.play_probability,
            "V": solved.values,
            "nu": solved.gains[kind],
            "rho": solved.price,
            "value": solved.rate / (1 - point.discount or 1),
        }
    )
