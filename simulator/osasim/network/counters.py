"""What is counted during a run."""

from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

import numpy as np

from osasim.schema import Floats, Integers

_SIGNIFICANT_DIGITS = 4
_BUFFERED_DELAYS = 4096


@dataclass(slots=True)
class Counters:
    """One user's totals since the run began. Times are in ticks, and a step counts when it ends."""

    arrivals: int = 0
    delivered: int = 0
    lost_to_buffer: int = 0
    lost_to_deadline: int = 0
    lost_to_retries: int = 0
    delay: int = 0  # summed over the delivered packets
    queue_area: int = 0  # the integral of the number of packets held
    backlogged: int = 0  # time with any packet held
    reward: float = 0.0
    discounted_reward: float = 0.0
    delivered_reward: float = 0.0  # the part that came from packets which arrived whole and on time
    transmissions: int = 0
    user_collisions: int = 0
    primary_collisions: int = 0
    looks_at_busy: int = 0
    sends_on_busy: int = 0
    handoffs: int = 0
    switches: int = 0
    sending: int = 0
    listening: int = 0
    switching: int = 0


COUNTS = [field.name for field in fields(Counters)]
_read = attrgetter(*COUNTS)


def snapshot(each_user: list[Counters]) -> Floats:
    """[count, user]"""
    return np.array([_read(counters) for counters in each_user], float).T


class Delays:
    """All delays to four significant digits, in memory that does not grow with their number."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._recent: list[int] = []
        self._distinct: Integers = np.zeros(0, np.int64)
        self._counts: Any = np.zeros(0)

    def add(self, delay: int) -> None:
        self._recent.append(delay)
        if len(self._recent) == _BUFFERED_DELAYS:
            self._count_recent()

    def distribution(self) -> tuple[Integers, Floats]:
        """The distinct delays, rising, and the share of packets that took at most so long."""
        self._count_recent()
        return self._distinct, self._counts.cumsum() / self._counts.sum()

    def _count_recent(self) -> None:
        recent, counts = np.unique(rounded(np.array(self._recent, np.int64)), return_counts=True)
        distinct = np.union1d(self._distinct, recent)
        merged = np.zeros(len(distinct))
        merged[distinct.searchsorted(self._distinct)] = self._counts
        merged[distinct.searchsorted(recent)] += counts
        self._recent, self._distinct, self._counts = [], distinct, merged


def rounded(delays: Integers) -> Integers:
    unit = 10 ** np.maximum(np.log10(delays).astype(np.int64) + 1 - _SIGNIFICANT_DIGITS, 0)
    return (delays + unit // 2) // unit * unit
