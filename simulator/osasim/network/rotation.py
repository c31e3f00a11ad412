"""Periodic sensing under a cap on collisions: what the radio knows of the band, and where it lets its MAC send."""

import numpy as np

from osasim.channels.group import SensedChannels
from osasim.channels.on_off import OnOffChannels
from osasim.compiling import inline
from osasim.network.clock import set_timer
from osasim.network.primaries import look
from osasim.network.state import Net
from osasim.network.station import retune
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.sensing.outcome import SENSED_IDLE
from osasim.solvers.periodic import Access, Rotation
from osasim.streams import uniform

_LAST_DRAW = 2**62


def rotation(scenario: Scenario, quality: Floats, ack_time: float = 0.0) -> Rotation:
    band, sensor, per_slot = scenario.band, scenario.problem.sensor, scenario.sensing.per_slot
    ages = -(-band.size // per_slot)
    stays_idle = np.concatenate([_stays_idle(scenario, group, ages, ack_time) for group in band.sensed])
    idle = band.idle_share(scenario.slots)
    # [channel, result, true state]
    joint = np.transpose([[1 - sensor.miss, sensor.false_alarm], [sensor.miss, 1 - sensor.false_alarm]], (2, 0, 1))
    joint = joint * np.column_stack([1 - idle, idle])[:, None]
    chance = joint.sum(axis=2, keepdims=True)
    clear = np.divide(joint @ stays_idle, chance, np.zeros_like(stays_idle), where=chance > 0)
    return Rotation(chance[:, :, 0], clear, band.bandwidth * quality, per_slot)


def _stays_idle(scenario: Scenario, group: SensedChannels, ages: int, ack_time: float) -> Floats:
    """[channel, state at the look, its age]"""
    if isinstance(group, OnOffChannels):
        sending = scenario.slot_length - scenario.sensing.time - ack_time
        return group.stays_idle(scenario.slot_length, ages, sending)
    p01, p11, _ = group.chain(scenario.slot_time)
    idle = [np.tile([0.0, 1.0], (group.size, 1))]
    while len(idle) < ages:
        idle.append(p01[:, None] + (p11 - p01)[:, None] * idle[-1])
    return np.stack(idle, axis=-1)


def rule_table(access: Access) -> list[int]:
    """The number of places and the length of a row, then a row of 2 x channel + result for each rule and place."""
    rows = [row for rule in (access.cautious, access.bold) for row in rule.preferences]
    width = 1 + max(map(len, rows))
    padded = ([2 * channel + result for channel, result in row] + [-1] * (width - len(row)) for row in rows)
    return [len(rows) // 2, width, *(entry for row in padded for entry in row)]


@inline
def on_look(net: Net, user: int) -> None:
    """Sense the next channels in every slot, packet or not, and permit the one that the rule then names."""
    clock, station = net.clock[0], net.stations[user]
    slot = clock.now // clock.slot
    turn = slot - station.first_slot + user
    station.tunings += 1
    for pick in range(clock.picks):
        channel = (turn * clock.picks + pick) % len(net.channels)
        if retune(net, user, channel) and not pick:
            net.counts[user].switching += net.groups[station.group].switch
        net.links[user, channel].seen = look(net, user, channel) & SENSED_IDLE != 0
    net.counts[user].listening += clock.sense
    places, width = net.rules[station.rule], net.rules[station.rule + 1]
    bold = uniform(station.rank_key, _LAST_DRAW - slot) < station.boldness
    entry = station.rule + 2 + (bold * places + turn % places) * width
    while net.rules[entry] >= 0 and net.links[user, net.rules[entry] >> 1].seen != net.rules[entry] & 1:
        entry += 1
    station.permit, station.permit_slot = net.rules[entry] >> 1, slot
    if clock.now + clock.slot < station.leaves:
        set_timer(net, clock.first_look + user, clock.now + clock.slot)
