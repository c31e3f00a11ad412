"""`osasim.optimal_policy`: what `dp` does in each state that it reaches."""

import logging

import numpy as np
import pandas as pd

from osasim.errors import InputError, TooLargeError
from osasim.evaluation.branching import Brancher
from osasim.evaluation.coverage import solvable_problem
from osasim.evaluation.solving import TIME_LIMIT, TOLERANCE
from osasim.experiments.sweeping import tabulate
from osasim.scenario import Scenario
from osasim.scenario.entries import PolicyEntry
from osasim.scenario.listed import make_group
from osasim.scenario.loading import Source, load

MAX_ROWS = 100_000


def optimal_policy(
    scenario: Source, slots: int | None = None, tolerance: float = TOLERANCE, time_limit: float = TIME_LIMIT
) -> pd.DataFrame:
    """A row for each state that the optimal policy reaches in its first `slots`, by default in all.

    The columns are slot, probability, belief_0, belief_1, ... and action, the channels to sense.
    """
    if slots is not None and slots < 1:
        raise InputError(f"slots = {slots}: the policy table must list at least 1")
    entry = PolicyEntry.model_validate({"name": "dp", "tolerance": tolerance, "time_limit": time_limit})
    return tabulate(load(scenario), lambda point: _table(point, entry, min(slots or point.slots, point.slots)))


def _table(point: Scenario, entry: PolicyEntry, slots: int) -> pd.DataFrame:
    problem = solvable_problem(point, centrally=True)
    group = make_group(point, problem, entry, [0])
    if group.policy.note:
        logging.getLogger("osasim").info(f"dp: {group.policy.note}.")
    brancher, parts, listed = Brancher(problem, group, reads_only_rates=True), [], 0
    mass, rows = brancher.start()
    for slot in range(slots):
        if (listed := listed + len(rows)) > MAX_ROWS:
            raise TooLargeError(f"the policy table passes {MAX_ROWS:,} rows after {slot} slots; ask for at most those")
        branches = brancher.branch(rows, slot)
        beliefs = {f"belief_{channel}": own for channel, own in enumerate(branches.beliefs)}
        actions = list(map(tuple, np.sort(branches.chosen.T).tolist()))
        parts.append(pd.DataFrame({"slot": slot, "probability": mass, **beliefs, "action": actions}))
        rows, numbers = np.unique(branches.rows, axis=0, return_inverse=True)
        mass = np.bincount(numbers.ravel(), mass[branches.parent] * branches.chance).astype(float)
    table = pd.concat(parts)
    merged = table.groupby(list(table.columns.drop("probability")), as_index=False).sum()[table.columns]
    merged = merged.sort_values(["slot", "probability"], ascending=[True, False], ignore_index=True)
    return merged.assign(action=merged["action"].map(list))
