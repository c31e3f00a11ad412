"""When each user's packets arrive and how large they are. Neither depends on what the radios do."""

from collections.abc import Callable, Iterator
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.streams import Role, generator
from osasim.ticks import NEVER, TICKS, batch_sizes, instants, one_by_one, ticks

Arrival = tuple[int, float]
"""A packet's tick and its size: bits or, without `packet_bits`, ticks of payload."""


def own(value: Any, user: int) -> Any:
    """One user's part of a `OneOrEach` key."""
    return value[user] if isinstance(value, list) else value


def sizes(scenario: Scenario, user: int, replication: int) -> Iterator[float]:
    if (bits := scenario.traffic.packet_bits) is None:
        return repeat(scenario.filling_ticks)
    rng, mean = generator(scenario.seed, Role.TRAFFIC, 2 * user + 1, replication), own(bits.average, user)
    return one_by_one(lambda size: mean * bits.law.draw(rng, size))


def arrivals(scenario: Scenario, user: int, replication: int, stay: range) -> Iterator[Arrival]:
    """The packets that arrive during the ticks of `stay`, and then one that never does."""
    if rate := own(scenario.traffic.rate, user):
        rng, slot = generator(scenario.seed, Role.TRAFFIC, 2 * user, replication), ticks(scenario.slot_length)
        times = _times(scenario, rate, own(scenario.traffic.phase, user), rng, stay.start)
        if scenario.mac.keeps_to_slots and not scenario.continuous:
            times = (tick + -tick % slot for tick in times)
        for arrival in zip(times, sizes(scenario, user, replication), strict=False):
            if arrival[0] >= stay.stop:
                break
            yield arrival
    yield NEVER, 0


def _times(scenario: Scenario, rate: float, phase: float | None, rng: np.random.Generator, start: int) -> Iterator[int]:
    traffic, gap, slot = scenario.traffic, min(TICKS / rate, NEVER), ticks(scenario.slot_length)
    match traffic.arrivals:
        case "bernoulli":
            return (start + slots * slot for slots in _sums(0, lambda size: rng.geometric(rate, size).astype(float)))
        case "periodic":
            first = start + (int(rng.random() * gap) if phase is None else ticks(phase))
            return (first + round(number * gap) for number in count())
        case "bursty":
            starts = _sums(start, lambda size: rng.exponential(gap * traffic.burst, size))
            lengths = one_by_one(lambda size: rng.geometric(1 / traffic.burst, size))
            return chain.from_iterable(map(repeat, starts, lengths))
        case _:
            return _sums(start, lambda size: rng.exponential(gap, size))


def _sums(total: int, draw_gaps: Callable[[int], Floats]) -> Iterator[int]:
    for size in batch_sizes():
        batch = instants(total, draw_gaps(size)).tolist()
        yield from batch
        total = batch[-1]
