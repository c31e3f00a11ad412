"""What a radio that senses periodically knows about the band."""

import numpy as np

from osasim.channels.group import SensedChannels
from osasim.channels.on_off import OnOffChannels
from osasim.scenario import Scenario
from osasim.schema import Floats
from osasim.solvers.periodic import Rotation


def rotation(scenario: Scenario, quality: Floats) -> Rotation:
    band, sensor, per_slot = scenario.band, scenario.problem.sensor, scenario.sensing.per_slot
    ages = -(-band.size // per_slot)
    stays_idle = np.concatenate([_stays_idle(scenario, group, ages) for group in band.sensed])
    idle = band.idle_share(scenario.slots)
    # [channel, result, true state]
    joint = np.transpose([[1 - sensor.miss, sensor.false_alarm], [sensor.miss, 1 - sensor.false_alarm]], (2, 0, 1))
    joint = joint * np.column_stack([1 - idle, idle])[:, None]
    chance = joint.sum(axis=2, keepdims=True)
    clear = np.divide(joint @ stays_idle, chance, np.zeros_like(stays_idle), where=chance > 0)
    return Rotation(chance[:, :, 0], clear, band.bandwidth * quality, per_slot)


def _stays_idle(scenario: Scenario, group: SensedChannels, ages: int) -> Floats:
    """[channel, state at the look, its age]"""
    if isinstance(group, OnOffChannels):
        sending = scenario.slot_length - scenario.sensing.time - scenario.radio.ack_time
        return group.stays_idle(scenario.slot_length, ages, sending)
    p01, p11, _ = group.chain(scenario.slot_time)
    idle = [np.tile([0.0, 1.0], (group.size, 1))]
    while len(idle) < ages:
        idle.append(p01[:, None] + (p11 - p01)[:, None] * idle[-1])
    return np.stack(idle, axis=-1)
