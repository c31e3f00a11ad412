"""Jammers, as plain classes. A jammed channel is busy, and every other is idle."""

import numpy as np

from osasim.channels.stepped import Band
from osasim.errors import InputError
from osasim.schema import Count, Probability


def _at_most(jammed: int, channels: int) -> int:
    if jammed > channels:
        raise InputError(f"jammed = {jammed}: must be at most the {channels} channels")
    return jammed


class SweepingJammer:
    """Jams `jammed` neighbouring channels for `dwell` slots, then the next ones, from a random start."""

    def __init__(self, channels: int, jammed: Count = 1, dwell: Count = 1) -> None:
        self.jammed, self.dwell, self.first = _at_most(jammed, channels), dwell, 0

    def step(self, band: Band) -> None:
        channels = len(band.rate)
        if band.slot % self.dwell == 0:
            self.first = (self.first + self.jammed) % channels if band.slot else int(band.rng.integers(channels))
            for offset in range(channels):
                band.rate[(self.first + offset) % channels] = offset >= self.jammed


class RandomJammer:
    """Jams `jammed` channels, drawn afresh every `dwell` slots."""

    def __init__(self, channels: int, jammed: Count = 1, dwell: Count = 1) -> None:
        self.jammed, self.dwell = _at_most(jammed, channels), dwell

    def step(self, band: Band) -> None:
        if band.slot % self.dwell == 0:
            left = self.jammed
            for channel in range(len(band.rate)):
                jams = band.rng.random() * (len(band.rate) - channel) < left
                band.rate[channel] = not jams
                left -= jams


class ReactiveJammer:
    """Jams a channel for `dwell` slots once it hears a transmission there, as it does with chance `detection`."""

    def __init__(self, channels: int, dwell: Count = 1, detection: Probability = 1.0) -> None:
        self.dwell, self.detection, self.until = dwell, detection, np.zeros(channels, np.int64)

    def step(self, band: Band) -> None:
        for channel in range(len(band.rate)):
            if band.sent[channel] and band.rng.random() < self.detection:
                self.until[channel] = band.slot + self.dwell
            band.rate[channel] = band.slot >= self.until[channel]


JAMMERS = {"sweeping-jammer": SweepingJammer, "random-jammer": RandomJammer, "reactive-jammer": ReactiveJammer}
