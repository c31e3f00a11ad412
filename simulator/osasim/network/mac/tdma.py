"""Time division."""

from osasim.network.mac import Action, Station, sense
from osasim.network.mac.slotted import InSlots


class Tdma(InSlots):
    """Each user of the group owns one slot in every frame."""

    def __init__(self, slot: int, member: int, members: int, frame: int | None) -> None:
        super().__init__(slot)
        self.frame = (frame or members) * slot
        self.offset = member * slot % self.frame

    def ready(self, station: Station) -> Action:
        start = max(self.earliest, station.now)
        return sense(start + (self.offset - start) % self.frame - station.now)
