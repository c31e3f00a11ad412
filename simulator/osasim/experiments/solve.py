"""`osasim.solve`: the optimum and the value of each policy, computed rather than sampled."""

import math

import pandas as pd

from osasim.errors import InputError
from osasim.evaluation.solving import TIME_LIMIT, TOLERANCE, solve_point
from osasim.experiments.sweeping import tabulate
from osasim.scenario.loading import Source, load


def solve(
    scenario: Source,
    infinite: bool = False,
    tolerance: float = TOLERANCE,
    time_limit: float = TIME_LIMIT,
    first_actions: bool = False,
) -> pd.DataFrame:
    """The optimum, as row `dp`, and each listed policy. `time_limit` is in seconds, for each point of a sweep.

    The columns are policy, value, lower, upper, first_action and note. Values are discounted totals over `slots`
    or, with `infinite`, for ever; for ever at discount 1, they are rewards per slot. The true value lies between
    `lower` and `upper`. `value` is given when those are within `tolerance`, which at discount 1 is for each slot.
    With `first_actions`, a row for each choice in the first slot gives the most that can be earned with it.
    """
    for name, number in (("tolerance", tolerance), ("time_limit", time_limit)):
        if not 0 < number < math.inf:
            raise InputError(f"{name} = {number}: must be a number above 0")
    return tabulate(load(scenario), lambda point: solve_point(point, infinite, tolerance, time_limit, first_actions))
