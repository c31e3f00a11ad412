"""`osasim.bound`: what no policy can beat."""

import logging

import pandas as pd

from osasim.experiments.sweeping import tabulate
from osasim.scenario import Scenario
from osasim.scenario.loading import Source, load
from osasim.solvers.relaxation.lagrangian import lagrangian_bound, simplifications


def bound(scenario: Source, infinite: bool = False) -> pd.DataFrame:
    """The columns are bound and price.

    The bound is on the discounted total over `slots`. With `infinite` it is on the discounted total for ever
    or, at discount 1, on the long-run reward per slot. The price is that of one play.
    """
    ignored: dict[str, None] = {}

    def at(point: Scenario) -> pd.DataFrame:
        ignored.update(dict.fromkeys(simplifications(point.problem)))
        return pd.DataFrame([lagrangian_bound(point.problem, infinite)], columns=["bound", "price"])

    table = tabulate(load(scenario), at)
    if ignored:
        logging.getLogger("osasim").info(f"The bound holds, but is looser for ignoring {' and '.join(ignored)}.")
    return table
