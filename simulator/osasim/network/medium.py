"""Which transmissions spoil each other."""

from collections import defaultdict
from collections.abc import Callable
from typing import Generic, TypeVar

from osasim.sensing.outcome import survivor

Place = TypeVar("Place")


class Neighbourhoods(Generic[Place]):
    """One object for each channel and each distinct set of neighbours.

    Users with the same neighbours share it, so where everyone hears everyone a transmission costs the same
    however many users there are.
    """

    def __init__(self, neighbours: list[frozenset[int]] | None, make: Callable[[], Place]) -> None:
        self._neighbours = neighbours
        self._places: dict[tuple[int, frozenset[int] | None], Place] = defaultdict(make)
        self._reach: dict[int, list[frozenset[int]]] = defaultdict(list)
        for senders in dict.fromkeys(neighbours or ()):
            for sender in senders:
                self._reach[sender].append(senders)

    def of(self, user: int, channel: int) -> Place:
        return self._places[channel, self._neighbours[user] if self._neighbours else None]

    def reached_by(self, user: int, channel: int) -> list[Place]:
        """Its own is among them."""
        return [self._places[channel, senders] for senders in self._reach.get(user) or [None]]  # type: ignore[list-item]


class Receiver:
    """Follows the transmissions that reach it. Of those that overlap, none gets through, or the highest in rank."""

    __slots__ = ("active", "one_wins", "winning_rank")

    def __init__(self, one_wins: bool) -> None:
        self.one_wins, self.active, self.winning_rank = one_wins, 0, 0.0

    def begin(self, rank: float) -> None:
        self.winning_rank = survivor(self.winning_rank, rank, self.active, self.one_wins, rank > self.winning_rank)
        self.active += 1
