"""Computing a table at every point of a sweep."""

from collections.abc import Callable

import pandas as pd

from osasim.scenario import Scenario
from osasim.scenario.sweep import as_cell


def tabulate(scenario: Scenario, compute: Callable[[Scenario], pd.DataFrame]) -> pd.DataFrame:
    """One table for the whole sweep, with a leading column for each swept key."""
    parts = []
    for setting, point in scenario.points():
        table = compute(point)
        keys = {key: as_cell(value) for key, value in setting.items()}
        parts.append(pd.concat([pd.DataFrame(keys, index=table.index), table], axis=1))
    return pd.concat(parts, ignore_index=True)
