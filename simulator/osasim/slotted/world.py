"""The part of a slot that lies outside the radios."""

from collections.abc import Callable
from typing import Any, NamedTuple

from osasim.compiling import inline
from osasim.compiling.steps import Call
from osasim.policies.radio import Radio
from osasim.problem import Problem
from osasim.schema import Floats


class Needs(NamedTuple):
    """Only the steps that a run needs are made."""

    silence: bool  # some users may sense nothing
    rewards: bool  # `ledger.rate` and `ledger.earned`
    rates: bool  # `World.rate`
    contention: bool  # two users may choose one channel
    sparse: bool = False  # a word of occupancy is drawn when it is first looked at
    order: Any = "C"  # of [channel, lane] arrays
    arms: Any = None  # by [channel, lane], where lanes have chains of their own


class World(NamedTuple):
    begin: list[Call]
    """Before anyone chooses."""
    sense: list[Call]
    """From the choices, the outcomes that each radio would have alone."""
    resolve: list[Call]
    """Collisions, feedback and throughput."""
    reveal: Callable[[Radio], list[Call]]
    """Shows an oracle the true states."""
    update: Callable[[Problem, Radio], list[Call]]
    """Moves a radio's beliefs on, once it has heard its outcomes."""
    rate: Floats | None
    """[replication, channel] the true rates in this slot or, for observed arms, their states."""
    missed_rate: Floats
    """[channel]"""


@inline
def place_rates(source: Floats, rate: Floats, first: int) -> None:
    """Both are [replication, channel]."""
    for replication in range(len(source)):
        for channel in range(source.shape[1]):
            rate[replication, first + channel] = source[replication, channel]
