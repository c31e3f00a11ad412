"""Sending as soon as the channel is found idle."""

import math

from osasim.network.mac import NEVER, TICKS, Action, Station, hold, rest, sense


class Unslotted:
    """After each transmission it pauses for an exponential time."""

    def __init__(self, vacation: float) -> None:
        self.vacation, self.earliest = float(vacation * TICKS), 0

    def ready(self, station: Station) -> Action:
        return sense(max(self.earliest - station.now, 0))

    def sent(self, station: Station) -> Action:
        if self.vacation and station.sent:
            self.earliest = station.now + int(min(-self.vacation * math.log1p(-station.random), NEVER))
            return rest()
        return rest() if station.clear and station.sent else hold()
