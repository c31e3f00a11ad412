"""Listen before talk in slots, the default."""

from osasim.network.mac import NEVER, Action, Station, rest, send, sense, window


class InSlots:
    """Senses at the start of a slot, and sends until the slot ends, a packet fails or none is left."""

    def __init__(self, slot: int) -> None:
        self.slot, self.earliest, self.packets = slot, 0, NEVER

    def until_next_slot(self, station: Station) -> int:
        return max(self.earliest - station.now, -station.now % self.slot)

    def sensed(self, station: Station) -> Action:
        self.earliest = (station.now // self.slot + 1) * self.slot
        return send(self.packets, self.earliest) if station.clear else rest()


class Slotted(InSlots):
    """After a collision it lets a random number of slots pass, from a window that doubles.

    Users who have seen the same things choose the same channel, and would otherwise collide for ever.
    """

    def __init__(self, slot: int, contested: bool, collision_flag: bool, cw_max: int) -> None:
        super().__init__(slot)
        self.cw_max, self.blames_others, self.collisions = cw_max if contested else 1, not collision_flag, 0

    def ready(self, station: Station) -> Action:
        return sense(self.until_next_slot(station))

    def sent(self, station: Station) -> Action:
        if station.collided or (self.blames_others and station.sent and not station.acked):
            self.collisions += 1
            self.earliest += int(station.random * window(1, self.cw_max, self.collisions)) * self.slot
        elif station.acked:
            self.collisions = 0
        return self.ready(station) if station.waiting else rest()
