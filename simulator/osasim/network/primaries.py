"""The primary users of one replication.

They never react to the radios, so their history is drawn ahead in batches and looked up. A change wakes SimPy only
when some radio is waiting for it, and what lies in the past is forgotten.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from osasim.channels.group import WORD, Draw, SensedChannels, unpack
from osasim.channels.on_off import OnOffChannels
from osasim.channels.renewal import Renewal
from osasim.scenario import Scenario
from osasim.schema import Integers
from osasim.streams import Role, generator
from osasim.ticks import NEVER, ticks

_BLOCK_STATES = 2**18  # slots x channels


class Primary:
    """One channel's primary user. Its busy periods are [edges[0], edges[1]), [edges[2], edges[3]) and so on.

    `now` never falls from one call to the next. The counts are for the ticks of `measured`.
    """

    draw_more: Callable[[int], None]

    def __init__(self, measured: range) -> None:
        self.measured = measured
        self.edges: list[int] = []
        self.known_until = 0
        self.busy_periods = self.periods_hit = self.ticks_hit = 0
        self._last_hit, self._hit_until = -1, measured.start

    def extend(self, changes: Integers, known_until: int, now: int) -> None:
        """Add the changes that come before `known_until`."""
        ends_first = len(self.edges) % 2
        starts, ends = changes[ends_first::2], changes[1 - ends_first :: 2]
        self.busy_periods += int(starts.searchsorted(self.measured.stop) - ends.searchsorted(self.measured.start + 1))
        past = bisect_right(self.edges, now) + int(changes.searchsorted(now + 1))
        past -= past % 2
        self.edges = self.edges[past:] + changes[max(0, past - len(self.edges)) :].tolist()
        self.known_until = known_until

    def look_ahead(self, now: int, until: int) -> None:
        while self.known_until <= until:
            self.draw_more(now)

    def idle_at(self, now: int) -> bool:
        if self.known_until <= now:
            self.look_ahead(now, now)
        return not bisect_right(self.edges, now) & 1

    def unchanged_until(self, now: int, at_least: int = 0) -> int:
        """The next change or, if that is not drawn yet, some tick before it that is beyond `at_least`."""
        self.look_ahead(now, max(now, at_least))
        place = bisect_right(self.edges, now)
        return self.edges[place] if place < len(self.edges) else self.known_until

    def disturb(self, now: int, end: int) -> bool:
        """Count the harm that sending until `end` does, and say whether it meets a busy period."""
        end = min(end, self.measured.stop)
        if self.known_until <= end:
            self.look_ahead(now, end)
        edges, met = self.edges, False
        place = bisect_right(edges, now) & ~1
        while place < len(edges) and (start := edges[place]) < end:
            met, stop = True, min(end, edges[place + 1]) if place + 1 < len(edges) else end
            # Time that an earlier transmission covers is not counted again.
            if (fresh := stop - max(start, now, self._hit_until)) > 0:
                self.ticks_hit += fresh
                self.periods_hit += start != self._last_hit
                self._last_hit, self._hit_until = start, stop
            place += 2
        return met


def make_primaries(scenario: Scenario, replication: int, measured: range) -> list[Primary]:
    band = scenario.band
    primaries = [Primary(measured) for _ in range(band.size)]
    for group, channels in zip(band.sensed, band.numbers, strict=True):
        own = primaries[channels.start : channels.stop]
        if isinstance(group, OnOffChannels):
            for primary, renewal, channel in zip(own, group.renewals(), channels, strict=True):
                _draw_periods(primary, renewal, generator(scenario.seed, Role.CHANNEL, channel, replication))
        else:
            draw = band.draw(scenario.seed, range(replication, replication + 1), channels, scenario.slots)
            draw_more = partial(_draw_block, own, _blocks(group, draw, scenario.slots, ticks(scenario.slot_length)))
            for primary in own:
                primary.draw_more = draw_more
    return primaries


def _draw_periods(primary: Primary, renewal: Renewal, rng: np.random.Generator) -> None:
    batches = renewal.changes(rng)

    def draw_more(now: int) -> None:
        changes = next(batches)
        primary.extend(changes, int(changes[-1]) + 1, now)

    primary.draw_more = draw_more


Block = tuple[list[Integers], int]
"""The ticks at which each channel changes, and the tick at which the block ends."""


def _draw_block(primaries: list[Primary], blocks: Iterator[Block], now: int) -> None:
    changes, end = next(blocks)
    for primary, own in zip(primaries, changes, strict=True):
        primary.extend(own, end, now)


def _blocks(group: SensedChannels, draw: Draw, slots: int, slot_ticks: int) -> Iterator[Block]:
    """The histories that the slotted engine plays."""
    fill, channels = group.occupancy(draw), len(draw.channels)
    length = max(_BLOCK_STATES // channels // WORD, 4) * WORD
    before = np.ones((channels, 1), np.uint8)
    for first in range(0, slots, length):
        rows = min(length, slots - first)
        words = np.zeros((-(-rows // WORD), channels, 1), np.uint64)
        fill(words, first)
        idle = unpack(words, rows)[:, :, 0].T
        changed, before = idle != np.hstack([before, idle[:, :-1]]), idle[:, -1:]
        end = (first + rows) * slot_ticks if first + rows < slots else NEVER + 1
        yield [(first + own.nonzero()[0]) * slot_ticks for own in changed], end
