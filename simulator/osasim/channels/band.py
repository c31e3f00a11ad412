"""All the channel groups of a scenario, joined into one band."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from osasim.channels.affine import AffineChannels
from osasim.channels.correlated import CorrelatedChannels
from osasim.channels.drawn import DrawnChannels
from osasim.channels.finite import FiniteChannels
from osasim.channels.group import MAX_CHANNELS, ChannelGroup, Draw, ObservedArms, Occupancy, SensedChannels, Words
from osasim.channels.hidden_markov import HiddenMarkovChannels
from osasim.channels.markov import MarkovChannels
from osasim.channels.models import HiddenChains, MarkovModel, Model, Rates, Truth
from osasim.channels.nonlinear import NonlinearChannels
from osasim.channels.on_off import OnOffChannels
from osasim.channels.pattern import PatternChannels
from osasim.channels.piecewise import PiecewiseChannels
from osasim.channels.slotted_on_off import SlottedOnOffChannels
from osasim.channels.stepped import SteppedChannels
from osasim.channels.trace import TraceChannels
from osasim.errors import InputError, TooLargeError
from osasim.plugins.classes import PlainClass
from osasim.plugins.entry import short_name
from osasim.schema import Floats, Integers

_SENSED = MarkovChannels, HiddenMarkovChannels, DrawnChannels, CorrelatedChannels, PatternChannels, OnOffChannels
_OBSERVED = AffineChannels, FiniteChannels, NonlinearChannels, PiecewiseChannels
MODELS: dict[str, type[ChannelGroup]] = {
    table.model_fields["model"].default: table for table in (*_SENSED, SlottedOnOffChannels, TraceChannels, *_OBSERVED)
}
"""The models that have a table of their own, by their names in scenarios."""


class Band:
    """`facts` are what a plain class may ask for."""

    def __init__(self, groups: Sequence[ChannelGroup], slot_time: float | None, facts: dict[str, Any]) -> None:
        self.slot_time, self.facts = slot_time, facts
        self.sensed = [group for group in groups if isinstance(group, SensedChannels)]
        self.observed = [group for group in groups if isinstance(group, ObservedArms)]
        if self.observed and len(models := {short_name(group.model) for group in groups}) > 1:
            raise InputError(f"channels: groups of model {' and '.join(sorted(models))} cannot share a band")
        edges = [0, *accumulate(group.size for group in groups)]
        self.numbers = [range(*ends) for ends in pairwise(edges)]
        self.size = self.whole_size = edges[-1]
        self.addresses: Any = range(self.size)
        """Each channel's number in the whole band, of `whole_size` channels, by which its random numbers go."""
        if self.size > MAX_CHANNELS:
            raise TooLargeError(f"channels: {self.size:,} channels in all; the limit is {MAX_CHANNELS:,}")
        self.stepped = [
            (each, numbers)
            for each, numbers in zip(groups, self.numbers, strict=True)
            if isinstance(each, SteppedChannels)
        ]

    def of_channels(self, channels: Integers) -> "Band":
        """They are in rising order, and of separable groups."""
        own = np.split(channels, np.searchsorted(channels, [numbers.start for numbers in self.numbers[1:]]))
        cut = zip(self.sensed, self.numbers, own, strict=True)
        groups = [group.of_channels(each - numbers.start) for group, numbers, each in cut if len(each)]
        part = Band(groups, self.slot_time, self.facts)
        part.addresses, part.whole_size = channels, self.size
        return part

    def model(self, airtime: float = 1.0) -> Model:
        """`airtime` is the share of a slot that is left for sending."""
        if self.observed:
            return type(self.observed[0]).joint_model(self.observed)
        p01, p11, start = map(np.concatenate, zip(*(group.chain(self.slot_time) for group in self.sensed), strict=True))
        rates = (
            Rates(*map(np.concatenate, zip(*(each.rates for each in self.sensed), strict=True)))
            if self.stepped
            else None
        )
        bandwidth = self.bandwidth * airtime
        return MarkovModel(p01=p01, p11=p11, start=start, bandwidth=bandwidth, rates=rates, hidden=self._hidden())

    @cached_property
    def bandwidth(self) -> Floats:
        return np.concatenate([group.each("bandwidth") for group in self.sensed])

    def _hidden(self) -> HiddenChains | None:
        chains = [
            (group.hidden, numbers) for group, numbers in zip(self.sensed, self.numbers, strict=True) if group.hidden
        ]
        if not chains:
            return None
        sizes = np.array([len(rates) for (_, rates, _), _ in chains])
        shape = len(chains), sizes.max()
        hidden = HiddenChains(
            np.zeros((*shape, shape[1])), np.zeros(shape), np.zeros(shape), sizes, np.full(self.size, -1)
        )
        for kind, ((transitions, rates, start), numbers) in enumerate(chains):
            states = len(rates)
            hidden.transitions[kind, :states, :states], hidden.kind[numbers.start : numbers.stop] = transitions, kind
            hidden.rates[kind, :states], hidden.start[kind, :states] = rates, start
        return hidden

    @property
    def mismatches(self) -> list[str]:
        return list(dict.fromkeys(group.mismatch for group in self.sensed if group.mismatch))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for group in self.sensed for note in (group.caveat, *group.notes) if note))

    @property
    def recorded_slots(self) -> int | None:
        return min((group.recorded_slots for group in self.sensed if group.recorded_slots), default=None)

    def idle_share(self, slots: int) -> Floats:
        return np.concatenate([group.idle_share(slots, self.slot_time) for group in self.sensed])

    def change_slots(self, slots: int) -> Integers:
        """Slot 0, and each later one in which some channel takes on other probabilities."""
        return np.unique([0, *(slot for group in self.sensed for slot in group.change_slots if slot < slots)])

    def draw(self, seed: int, replications: range, channels: range, slots: int) -> Draw:
        facts, addresses = self.facts | {"slots": slots}, self.addresses[channels.start : channels.stop]
        return Draw(seed, replications, addresses, self.slot_time, facts, self.plain_classes.get(channels))

    @cached_property
    def plain_classes(self) -> dict[range, PlainClass]:
        """Those that move the stepped groups. This runs users' files."""
        return {numbers: plain for group, numbers in self.stepped if (plain := group.plain_class())}

    @property
    def is_known(self) -> bool:
        return all(group.is_known for group in self.sensed)

    @property
    def recorded_replications(self) -> int | None:
        return min(filter(None, (group.recorded_replications for group in self.sensed)), default=None)

    def truth(self, slots: int) -> Truth:
        starts = self.change_slots(slots)
        shares = np.hstack([group.idle_shares(starts, slots, self.slot_time) for group in self.sensed])
        return Truth(self.idle_share(slots), starts, shares)

    def occupancy(self, seed: int, replications: range) -> Occupancy:
        """Of the channels that are not stepped. Their histories do not depend on the length of the run."""
        sources = [
            (group.occupancy(self.draw(seed, replications, numbers, 0)), numbers)
            for group, numbers in zip(self.sensed, self.numbers, strict=False)
            if not isinstance(group, SteppedChannels)
        ]
        if len(self.numbers) == len(sources) == 1:
            return sources[0][0]

        def fill(words: Words, block_start: int) -> None:
            for source, numbers in sources:
                part = np.empty((len(words), len(numbers), len(replications)), np.uint64)
                source(part, block_start)
                words[:, numbers.start : numbers.stop] = part

        return fill
