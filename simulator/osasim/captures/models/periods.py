"""A channel's history as idle and busy periods, and what any model of them must offer."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from osasim.captures.states import UNKNOWN
from osasim.schema import Floats, Integers


class Periods(NamedTuple):
    """Arrays over the periods whose beginning was seen, in order."""

    state: Integers
    length: Integers  # in slots
    ended: Any  # whether its end was seen; if not, it lasted at least so long and the next does not follow it

    def part(self, places: slice) -> "Periods":
        return Periods(*(each[places] for each in self))


class PeriodModel(Protocol):
    @property
    def name(self) -> str: ...

    def log_likelihood(self, periods: Periods) -> float: ...

    def refitted(self, periods: Periods) -> "PeriodModel": ...

    def lasting(self, state: int, lengths: Integers) -> Floats:
        """The share of that state's periods that last at least so many slots."""

    def table(self) -> dict[str, Any]:
        """The keys of its `[[channels]]`. An array among them goes into a file."""


def periods_of(states: Any, follows: Any) -> Periods:
    """Both are [slot]. `follows` is false after a gap."""
    starts = np.flatnonzero(np.concatenate([[True], (states[1:] != states[:-1]) | ~follows[1:]]))
    state = states[starts].astype(np.int64)
    seen = follows[starts[1:]] & (state[1:] != UNKNOWN) & (state[:-1] != UNKNOWN)
    begun = np.append(False, seen)
    return Periods(state[begun], np.diff(starts, append=len(states))[begun], np.append(seen, False)[begun])
