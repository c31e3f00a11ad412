"""Channels that a plain class moves, one slot at a time. They may have any rates, and may react to the users."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.group import WORD, Draw, Occupancy, SensedChannels, Words, pack
from osasim.compiling import adapter, only_in_python
from osasim.compiling.own_code import Objects
from osasim.compiling.steps import ROW, Call, Program, call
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
    """One group in the course of a run. The arrays are [replication, channel]."""

    step: Call
    rate: Floats
    sent: Integers


class SteppedChannels(SensedChannels):
    @abstractmethod
    def plain_class(self) -> PlainClass: ...

    def start_moving(self, draw: Draw, block_start: Integers) -> Moving:
        """The call moves the channels into the slot `block_start[0] + row`."""
        plain, shape = draw.plain, (len(draw.replications), self.size)
        models = plain.instances([draw.facts | {"channels": self.size}] * len(draw.replications))
        generators = plain.generators("band", draw._replace(channels=draw.channels[:1]).keys(Role.CHANNEL)[0])
        rate, sent = np.ones(shape), np.zeros(shape, np.int64)
        return Moving(call(_step, models, generators, rate, np.broadcast_to(sent, shape), block_start, ROW), rate, sent)

    def occupancy(self, draw: Draw) -> Occupancy:
        """For the network, which draws a channel's history ahead."""
        if draw.plain.reads("band", "sent"):
            raise InputError("a network draws its channels ahead, so their model cannot read band.sent")
        moving = self.start_moving(draw, start := np.zeros(1, np.int64))
        rates = np.zeros((WORD, *moving.rate.shape))
        (play,) = Program([moving.step, call(_note, moving.rate, rates, ROW)]).stages

        def fill(words: Words, block_start: int) -> None:
            for word in range(len(words)):
                start[0] = block_start + word * WORD
                play(0, min(WORD, draw.facts["slots"] - start[0]))
                if not np.isin(rates, (0, 1)).all():
                    raise InputError("a network's channels are idle or busy, so their model's rates must be 0 or 1")
                words[word] = pack(rates.transpose(0, 2, 1) > 0)[0]

        return fill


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


@adapter
def _note(rate: Floats, rates: Floats, row: int) -> None:
    for replication in range(len(rate)):
        for channel in range(rate.shape[1]):
            rates[row, replication, channel] = rate[replication, channel]
