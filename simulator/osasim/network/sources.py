"""When each user's packets arrive and how large they are. Neither depends on what the radios do."""

import math
from typing import Any

from osasim.channels.shapes import draw, exponential
from osasim.compiling import inline
from osasim.network.clock import after
from osasim.network.state import Net
from osasim.streams import random_bits
from osasim.ticks import NEVER

ARRIVALS = ("saturated", "bernoulli", "poisson", "periodic", "bursty")
_, _BERNOULLI, _POISSON, _PERIODIC, _BURSTY = range(len(ARRIVALS))


@inline
def failures_before(key: Any, position: int, chance: float) -> float:
    """Of the first success, when each try has that chance. One draw stands for them all."""
    if chance >= 1:
        return 0.0
    return float(int(min(exponential(key, position) / -math.log1p(-chance), NEVER))) if chance > 0 else float(NEVER)


@inline
def draw_next(net: Net, user: int, source: Any) -> None:
    """Move a source on to its next packet. `station.gap` is the mean number of ticks between two."""
    station, slot = net.stations[user], net.clock[0].slot
    group, key, position = net.groups[station.group], station.arrival_key, 2 * source.draws
    source.number += 1
    if source.left:
        source.left -= 1
        return
    if group.arrivals == _BERNOULLI:
        slots = 1 + int(failures_before(key, position, slot / station.gap))
        source.exact = source.exact + slots * slot if slots * float(slot) < NEVER - source.exact else NEVER
    elif group.arrivals == _PERIODIC:
        source.exact = after(station.phase, source.draws * station.gap)
    else:
        source.exact = after(source.exact, exponential(key, position) * station.gap * group.burst)
        source.left = int(failures_before(key, position + 1, 1 / group.burst))
    source.draws += 1
    tick = source.exact + (-source.exact % slot if group.aligned else 0)
    source.tick = tick if tick < station.leaves else NEVER


@inline
def size_of(net: Net, user: int, number: int) -> float:
    station = net.stations[user]
    law = net.groups[station.group].sizes
    return station.length * (draw(net.laws, law, random_bits(station.size_key, number)) if law >= 0 else 1.0)
