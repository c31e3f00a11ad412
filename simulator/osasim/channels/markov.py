"""Independent two-state Markov channels."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from osasim.channels.arms import stationary_belief
from osasim.channels.chain_sampler import Regime, markov_occupancy
from osasim.channels.group import Chain, Draw, Occupancy, SensedChannels
from osasim.errors import InputError
from osasim.schema import Count, Floats, Integers, OneOrEach, Probability, Table, shared, spread
from osasim.streams import Role


class Change(Table):
    slot: Count
    """The first slot that is drawn with the new probabilities."""
    p01: OneOrEach[Probability]
    """The new P(idle next | busy)."""
    p11: OneOrEach[Probability]
    """The new P(idle next | idle)."""


class MarkovChannels(SensedChannels):
    model: Literal["markov"] = "markov"
    p01: OneOrEach[Probability]
    """P(idle next | busy)."""
    p11: OneOrEach[Probability]
    """P(idle next | idle)."""
    start: OneOrEach[Probability] | None = None
    """P(idle) in the first slot. The default is the stationary probability."""
    changes: Annotated[list[Change], Field(max_length=10_000)] = []
    """Later values of p01 and p11. Policies are not told of them."""

    per_channel_keys = ("p01", "p11", "bandwidth", "start")

    @model_validator(mode="after")
    def _check(self) -> Self:
        slots = [regime.first_slot for regime in self._regimes()[2:]]
        if slots != sorted(set(slots)):
            raise InputError(f"changes are at slots {slots}; list them in rising order, each slot once")
        return self

    def chain(self, slot_time: float | None = None) -> Chain:
        return self._chain()

    @shared
    def _chain(self) -> Chain:
        p01, p11 = self.each("p01"), self.each("p11")
        if self.start is not None:
            return Chain(p01, p11, self.each("start"))
        if np.count_nonzero(frozen := (p01 == 0) & (p11 == 1)):
            raise InputError(
                f"channel {frozen.argmax()} has p01 = 0 and p11 = 1, so it never changes and has no unique "
                "stationary law; give start, its probability of being idle"
            )
        return Chain(p01, p11, stationary_belief(p01, p11))

    def chains(self, points: int, p01: Any, p11: Any, start: Any) -> Chain:
        """[channel, point] with other values of its keys, in which any number may be an array over the points."""

        def filled(value: Any) -> Floats:
            rows = [np.broadcast_to(each, points) for each in value] if isinstance(value, list) else value
            return np.full((self.size, points), rows, float)

        p01, p11 = filled(p01), filled(p11)
        return Chain(p01, p11, stationary_belief(p01, p11) if start is None else filled(start))

    def occupancy(self, draw: Draw) -> Occupancy:
        return markov_occupancy(self._regimes(), draw.keys(Role.CHANNEL))

    @property
    def is_separable(self) -> bool:
        return not self.changes

    def of_channels(self, channels: Integers) -> "MarkovChannels":
        keys = self.chain()._asdict() | {"bandwidth": self.each("bandwidth")}
        return MarkovChannels(**{key: each[channels].tolist() for key, each in keys.items()})

    @property
    def change_slots(self) -> list[int]:
        return [change.slot for change in self.changes]

    def idle_share(self, slots: int, slot_time: float | None) -> Floats:
        starts = np.array([0, *(slot for slot in self.change_slots if slot < slots)])
        lengths = np.array([*starts[1:], slots]) - starts
        return (self.idle_shares(starts, slots, slot_time) * lengths[:, None]).sum(axis=0) / slots

    def idle_shares(self, starts: Integers, slots: int, slot_time: float | None) -> Floats:
        start, *regimes = self._regimes()
        shares = [start.p01]
        for _, p01, p11 in regimes:
            with np.errstate(invalid="ignore"):
                shares.append(np.where((p01 == 0) & (p11 == 1), shares[-1], stationary_belief(p01, p11)))
        return np.array(shares)[np.searchsorted([0, *self.change_slots], starts, "right")]

    @property
    def mismatch(self) -> str | None:
        return "the channels' probabilities change during the run" if self.changes else None

    def _regimes(self) -> list[Regime]:
        p01, p11, start = self.chain()
        later = [
            Regime(slot, spread(p01, self.size, "changes.p01"), spread(p11, self.size, "changes.p11"))
            for slot, p01, p11 in ((change.slot, change.p01, change.p11) for change in self.changes)
        ]
        return [Regime(0, start, start), Regime(1, p01, p11), *later]
