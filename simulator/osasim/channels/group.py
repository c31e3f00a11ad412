"""What a channel model supplies. Each `[[channels]]` table of a scenario is one group."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from osasim.channels.models import Model, Rates
from osasim.compiling import inline
from osasim.errors import InputError
from osasim.schema import Count, Floats, Integers, NonNegative, OneOrEach, Table, spread
from osasim.streams import Role, stream_keys

MAX_CHANNELS = 100_000
WORD = 64
"""Slots to a word of occupancy."""

Words = NDArray[np.uint64]
"""[word, channel, replication]. Bit i of word w is 1 when the channel is idle in slot 64 w + i of a block."""

Occupancy = Callable[[Words, int], None]
"""Fills the words of the block that starts at a given slot. Blocks are asked for in order, without gaps."""


def unpack(words: Words, slots: int) -> NDArray[np.uint8]:
    """The first slots of a block as 0 and 1: [slot, channel, replication]."""
    octets = np.moveaxis(words, 0, -1).astype("<u8", order="C").view(np.uint8)
    return np.moveaxis(np.unpackbits(octets, axis=-1, count=slots, bitorder="little"), -1, 0)


def pack(idle: NDArray[Any]) -> Words:
    """The reverse of `unpack`, for any axes after the first. A last word is filled up with busy slots."""
    octets = np.packbits(np.moveaxis(idle, 0, -1), axis=-1, bitorder="little")
    whole = np.zeros((*octets.shape[:-1], -(-len(idle) // WORD) * 8), np.uint8)
    whole[..., : octets.shape[-1]] = octets
    return np.moveaxis(whole.view("<u8"), -1, 0)


class Draw(NamedTuple):
    """Which histories of a group are wanted."""

    seed: int
    replications: range
    channels: Any  # the group's channel numbers in the whole band: a range, unless some are left out
    slot_time: float | None
    facts: dict[str, Any]  # that a plain class may ask for
    plain: Any  # the `PlainClass` that moves the group, if one does

    def keys(self, role: Role) -> NDArray[np.uint64]:
        """[channel, replication]"""
        return stream_keys(self.seed, role, self.channels, self.replications)


class ChannelGroup(Table):
    model: str
    count: Annotated[Count, Field(le=MAX_CHANNELS)] | None = None
    """The number of channels in the group. It may be left out when a parameter is a list."""

    per_channel_keys: ClassVar[tuple[str, ...]] = ()
    """The keys whose lists have one entry for each channel."""

    @property
    def size(self) -> int:
        if self.count:
            return self.count
        lists = [value for key in self.per_channel_keys if isinstance(value := getattr(self, key), list)]
        if not lists:
            raise InputError("count is missing; give it, or give a parameter as a list with a value per channel")
        return len(lists[0])

    def each(self, key: str) -> Floats:
        return spread(getattr(self, key), self.size, key)


class Chain(NamedTuple):
    """The Markov model of some channels, as arrays over them."""

    p01: Floats
    p11: Floats
    start: Floats


class SensedChannels(ChannelGroup):
    """Channels that are idle or busy, and whose state is hidden until sensed."""

    bandwidth: OneOrEach[NonNegative] = 1.0
    """The reward of one successful slot. In a network with `packet_bits`, the data rate in bit/s."""
    caveat: str | None = None
    """A warning that every run repeats, such as that the model failed to fit a capture."""

    is_known: ClassVar[bool] = True
    """Otherwise its chain and its rates must be found by a pilot run."""

    per_channel_keys: ClassVar[tuple[str, ...]] = ("bandwidth",)

    @model_validator(mode="after")
    def _check_bandwidth(self) -> Self:
        self.each("bandwidth")
        return self

    @abstractmethod
    def chain(self, slot_time: float | None) -> Chain:
        """The model that policies are told."""

    @abstractmethod
    def occupancy(self, draw: Draw) -> Occupancy: ...

    @property
    def is_separable(self) -> bool:
        """Its channels move independently, so that `of_channels` can stand in for it."""
        return False

    def of_channels(self, channels: Integers) -> "SensedChannels":
        return self.model_copy(update={"count": len(channels), "bandwidth": self.each("bandwidth")[channels].tolist()})

    @abstractmethod
    def idle_share(self, slots: int, slot_time: float | None) -> Floats:
        """How often each channel is truly idle in the long run, which decides the best fixed channels."""

    @property
    def change_slots(self) -> list[int]:
        """Those in which the channels take on other probabilities."""
        return []

    def idle_shares(self, starts: Integers, slots: int, slot_time: float | None) -> Floats:
        """[regime, channel] `idle_share` in the regimes that begin at `starts`."""
        return np.tile(self.idle_share(slots, slot_time), (len(starts), 1))

    @property
    def rates(self) -> Rates:
        return Rates(*np.ones((3, self.size)))

    @property
    def hidden(self) -> tuple[Floats, Floats, Floats] | None:
        """The transitions, rates and first law of a chain of more than two states."""
        return None

    @property
    def mismatch(self) -> str | None:
        """How the channels differ from independent Markov chains, if they do."""
        return None

    @property
    def notes(self) -> list[str]:
        """What a reader of results on these channels must know."""
        return []

    @property
    def recorded_slots(self) -> int | None:
        """The length of a history that is replayed and so has an end."""
        return None

    @property
    def recorded_replications(self) -> int | None:
        """How many different histories are replayed, unless there is one for all."""
        return None


class Motion(NamedTuple):
    """How observed arms move. The functions are `inline`, and must be the same objects for every model of a kind."""

    tables: Any
    start: Any
    """[channel] the first states, in whatever form `transition` takes."""
    transition: Callable[..., Any]
    """(tables, channel, state, played, chance) -> (next state, reward, success)"""
    chance: Callable[..., Any] = inline(lambda tables, bits: bits)
    """(tables, random bits) -> word. It is the part of a transition that can be vectorised."""
    shown: Callable[..., float] = inline(lambda tables, channel, state: state)
    """(tables, channel, state) -> the state as a policy sees it."""
    pays_at_rest: bool = False
    """An arm may earn or cost something when it is not played."""


class ObservedArms(ChannelGroup):
    """Arms whose state is in plain view, and moves according to whether they are played."""

    @classmethod
    @abstractmethod
    def joint_model(cls, groups: Sequence[Self]) -> Model:
        """Of all the groups together."""

    @staticmethod
    @abstractmethod
    def motion(model: Any) -> Motion: ...
