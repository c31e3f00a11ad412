"""Where each channel's changes come from.

An on-off channel draws its own periods. Any other has a list in `net.edges`: a count, the ticks of that many changes,
and the tick at which a stage must make the next list. Those histories are the ones that the slot loop plays.
"""

from collections.abc import Callable

import numpy as np

from osasim.channels.group import WORD, Draw, SensedChannels, Words
from osasim.channels.on_off import OnOffChannels
from osasim.channels.renewal import Renewal
from osasim.channels.stepped import SteppedChannels
from osasim.compiling import inline, kernel
from osasim.compiling.steps import ROW, Program, call
from osasim.errors import InputError
from osasim.network.state import CHANNEL, Net
from osasim.scenario import Scenario
from osasim.schema import Floats, Integers
from osasim.streams import Role, generator, stream_keys
from osasim.ticks import TICKS, ticks

_BLOCK_STATES = 2**16  # slots x channels


class Feeds:
    def __init__(self, net: Net, scenario: Scenario, add_law: Callable[..., int], first_stage: int) -> None:
        band, sensor = scenario.band, scenario.problem.sensor
        self.net, self.scenario, self.slot = net, scenario, ticks(scenario.slot_length)
        net.channels = np.zeros(band.size, CHANNEL)
        channels, used = net.channels, 0
        channels["attending"] = channels["feed"] = -1
        for name, chances in zip(("false_alarm", "miss", "trusting", "defiant"), sensor, strict=False):
            channels[name] = chances
        channels["perfect"] = (np.transpose(sensor[:4]) == (0, 0, 1, 0)).all(axis=1)
        self.renewals, self.fed = list[tuple[int, Renewal]](), list[tuple[SensedChannels, range, slice]]()
        for group, numbers in zip(band.sensed, band.numbers, strict=True):
            own = channels[numbers.start : numbers.stop]
            if isinstance(group, OnOffChannels):
                self.renewals += zip(numbers, renewals := group.renewals(), strict=True)
                own["idle_law"], own["busy_law"] = add_law(group.idle.law), add_law(group.busy.law)
                own["mean_idle"], own["mean_busy"] = np.transpose([each[2:] for each in renewals]) * TICKS
                continue
            words = min(max(_BLOCK_STATES // group.size // WORD, 1), -(-scenario.slots // WORD))
            width = 2 + (1 if isinstance(group, SteppedChannels) else words * WORD)
            own["feed"], own["first_edge"] = first_stage + len(self.fed), used + 1 + width * np.arange(group.size)
            self.fed.append((group, numbers, slice(used, used := used + width * group.size)))
        net.edges = np.zeros(used, np.int64)
        net.senders_in = np.zeros(band.size, np.int64)
        reacts = any(plain.reads("band", "sent") for plain in band.plain_classes.values())
        net.sent_in = np.full((scenario.users.count * reacts, band.size), -1)

    def start(self, replication: int, due: Integers, own_code: bool) -> list[Program | Callable[[int, int], None]]:
        """Set each channel's first timer in `due`, and give the stages that feed the groups."""
        scenario, channels, stages = self.scenario, self.net.channels, []
        channels["key"] = stream_keys(scenario.seed, Role.CHANNEL, range(len(channels)), [replication])[:, 0]
        due[:] = 0
        for channel, renewal in self.renewals:
            busy, seconds = renewal.start(generator(scenario.seed, Role.START, channel, replication))
            channels["busy"][channel] = channels["busy_periods"][channel] = busy
            due[channel] = max(ticks(seconds), 1)
        for group, numbers, part in self.fed:
            draw = scenario.band.draw(scenario.seed, range(replication, replication + 1), numbers, scenario.slots)
            edges = self.net.edges[part].reshape(group.size, -1)
            stepped = isinstance(group, SteppedChannels)
            stages.append(self._stepped(group, draw, edges, own_code) if stepped else self._drawn(group, draw, edges))  # type: ignore[arg-type]
        return stages

    def _drawn(self, group: SensedChannels, draw: Draw, edges: Integers) -> Callable[[int, int], None]:
        fill, length, was_idle = group.occupancy(draw), edges.shape[1] - 2, np.ones(len(edges), np.int64)
        words = np.zeros((length // WORD, len(edges), 1), np.uint64)

        def feed(first: int, _: int) -> None:
            slots = min(length, self.scenario.slots - first)
            fill(words[: -(-slots // WORD)], first)
            _list_changes(words, first, slots, self.slot, was_idle, edges)

        return feed

    def _stepped(self, group: SteppedChannels, draw: Draw, edges: Integers, own_code: bool) -> Program:
        moving, was_idle = group.start_moving(draw, np.zeros(1, np.int64)), np.ones(len(edges), np.int64)
        senders = self.net.senders_in[draw.channels.start : draw.channels.stop]
        listing = call(_list_step, moving.rate[0], self.slot, was_idle, edges, ROW)
        return Program([call(_pass_on, senders, moving.sent[0]), moving.step, listing], own_code=own_code, brief=True)


@kernel
def _list_changes(words: Words, first: int, slots: int, slot: int, was_idle: Integers, edges: Integers) -> None:
    for channel in range(len(edges)):
        count, before = 0, was_idle[channel]
        for row in range(slots):
            idle = np.int64(words[row >> 6, channel, 0] >> np.uint64(row & 63) & np.uint64(1))
            edges[channel, count + 1] = (first + row) * slot
            count, before = count + (idle != before), idle
        edges[channel, 0], edges[channel, count + 1], was_idle[channel] = count, (first + slots) * slot, before


@inline
def _pass_on(senders: Integers, sent: Integers) -> None:
    for channel in range(len(sent)):
        sent[channel], senders[channel] = senders[channel], 0


@inline
def _list_step(rate: Floats, slot: int, was_idle: Integers, edges: Integers, row: int) -> None:
    for channel in range(len(rate)):
        if rate[channel] != 0 and rate[channel] != 1:
            raise InputError("a network's channels are idle or busy, so their model's rates must be 0 or 1")
        count = int(rate[channel] != was_idle[channel])
        edges[channel, 0], edges[channel, 1], was_idle[channel] = count, row * slot, rate[channel]
        edges[channel, count + 1] = (row + 1) * slot
