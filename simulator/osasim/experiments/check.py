"""`osasim.check`: which optimality results apply."""

import pandas as pd

from osasim.experiments.sweeping import tabulate
from osasim.scenario.loading import Source, load
from osasim.solvers.conditions import optimality_conditions


def check(scenario: Source) -> pd.DataFrame:
    """The columns are condition, holds and detail. The last row of each point is the verdict."""
    return tabulate(load(scenario), lambda point: pd.DataFrame(optimality_conditions(point.problem)))
