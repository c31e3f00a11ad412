"""Channels that a plain class moves, one slot at a time. They may have any rates, and may react to the users."""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.group import Draw, Occupancy, SensedChannels
from osasim.compiling import adapter, only_in_python
from osasim.compiling.own_code import Objects
from osasim.compiling.steps import ROW, Call, call
from osasim.errors import InputError
from osasim.plugins.classes import PlainClass, named
from osasim.schema import Floats, Integers
from osasim.streams import Role

METHODS = {"step": ("band",)}


class Band(NamedTuple):
    """What `step` is given. The arrays are over the model's own channels."""

    slot: int
    rate: Floats
    """0 for busy, or else what a success pays, in bandwidths. It starts at 1 and keeps its values."""
    sent: Integers
    """The users who transmitted in the slot before."""
    rng: np.random.Generator


class Moving(NamedTuple):
    """One group in the course of a run."""

    step: Call
    rate: Floats  # [replication, channel]
    sent: Integers  # [replication, channel]
    keys: Any = None
    """[channel, replication] where all its random numbers come from these streams."""


class SteppedChannels(SensedChannels):
    def plain_class(self) -> PlainClass | None:
        """A model that has none brings its own `start_moving`."""
        return None

    def start_moving(self, draw: Draw, block_start: Integers) -> Moving:
        """The call moves the channels into the slot `block_start[0] + row`."""
        plain, shape = draw.plain, (len(draw.replications), self.size)
        models = plain.instances([draw.facts | {"channels": self.size}] * len(draw.replications))
        generators = plain.generators("band", draw._replace(channels=draw.channels[:1]).keys(Role.CHANNEL)[0])
        rate, sent = np.ones(shape), np.zeros(shape, np.int64)
        return Moving(call(_step, models, generators, rate, np.broadcast_to(sent, shape), block_start, ROW), rate, sent)

    def occupancy(self, draw: Draw) -> Occupancy:
        raise NotImplementedError  # No history is drawn ahead, since the class may react.


@adapter
def _step(models: Objects, generators: Objects, rate: Floats, sent: Integers, block_start: Integers, row: int) -> None:
    slot = int(block_start[0] + row)
    for replication in range(len(rate)):
        own = rate[replication]
        models[replication].step(Band(slot, own, sent[replication], generators[replication]))
        for channel in range(len(own)):
            if abs(own[channel]) - own[channel] != 0:  # One comparison for negative, infinite and NaN.
                _refuse_rate(models[replication], channel, own[channel], slot)


@only_in_python
def _refuse_rate(model: Any, channel: int, rate: float, slot: int) -> None:
    raise InputError(
        f"{named(model, 'step')} left band.rate[{channel}] = {rate} in slot {slot}; "
        "a rate must be finite and at least 0"
    )
