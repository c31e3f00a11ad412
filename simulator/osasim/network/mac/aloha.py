"""Slotted ALOHA."""

import math

from osasim.network.mac import NEVER, Action, Station, sense, sleep
from osasim.network.mac.slotted import InSlots


class Aloha(InSlots):
    """Tries each slot with some probability, and sends once in it."""

    def __init__(self, slot: int, channels: int, users: int, probability: float | None) -> None:
        super().__init__(slot)
        chance = min(channels / users, 1) if probability is None else probability
        self.packets, self.pace = 1, math.inf if chance == 1 else -math.log1p(-chance)

    def ready(self, station: Station) -> Action:
        # One geometric draw stands for a coin in every slot.
        passed = -math.log1p(-station.random) / self.pace if self.pace else math.inf
        if passed * self.slot >= NEVER:
            return sleep(NEVER)
        return sense(self.until_next_slot(station) + int(passed) * self.slot)
