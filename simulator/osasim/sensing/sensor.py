"""What a look at a channel reveals and earns, whatever detector and access rule lie behind it."""

from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.elementary import indicator
from osasim.schema import Floats


class Sensor(NamedTuple):
    """Probabilities for each channel. Reading idle is an ACK under ACK feedback, and otherwise "seen idle"."""

    false_alarm: Floats  # P(seen busy | idle)
    miss: Floats  # P(seen idle | busy)
    send_if_seen_idle: Floats
    send_if_seen_busy: Floats
    send_if_idle: Floats  # P(send | idle): the share of R(s) that a look earns
    reads_idle_if_idle: Floats
    reads_idle_if_busy: Floats

    @property
    def send_if_busy(self) -> Floats:
        return self.miss * self.send_if_seen_idle + (1 - self.miss) * self.send_if_seen_busy


def make_sensor(false_alarm: Floats, miss: Floats, collision_cap: Floats | None, acks: bool) -> Sensor:
    """Without a cap the radio trusts its detector. With one, it sends as often as P(send | busy) <= cap allows.

    That is the access rule of the separation principle (Chen, Zhao and Swami 2008).
    """
    if_seen_idle, if_seen_busy = np.ones_like(miss), np.zeros_like(miss)
    if collision_cap is not None:
        np.divide(collision_cap, miss, out=if_seen_idle, where=miss > collision_cap)
        np.divide(collision_cap - miss, 1 - miss, out=if_seen_busy, where=miss < collision_cap)
    if_idle = false_alarm * if_seen_busy + (1 - false_alarm) * if_seen_idle
    sensed_idle = (if_idle, np.zeros_like(miss)) if acks else (1 - false_alarm, miss)
    return Sensor(false_alarm, miss, if_seen_idle, if_seen_busy, if_idle, *sensed_idle)


@inline
def likelihoods(sensor: Sensor, channel: int, sensed_idle: Any) -> tuple[Any, Any]:
    """P(this observation | idle) and P(this observation | busy)."""
    if_idle, if_busy = sensor.reads_idle_if_idle[channel], sensor.reads_idle_if_busy[channel]
    busy = indicator(not sensed_idle)
    return abs(busy - if_idle), abs(busy - if_busy)


@inline
def posterior(sensor: Sensor, channel: int, belief: float, sensed_idle: Any) -> Any:
    """P(the channel was idle), by Bayes' rule. An observation that the model calls impossible is taken at its word."""
    if_idle, if_busy = likelihoods(sensor, channel, sensed_idle)
    idle, busy = belief * if_idle, (1 - belief) * if_busy
    return idle / (idle + busy) if idle + busy > 0 else 1.0 if sensed_idle else 0.0
