"""Listen before talk as LTE-LAA and NR-U do it: Type 1 channel access."""

from osasim.network.mac import NEVER, TICKS, Action, Station, back_off, hold, listen, rest, send, window


class ListenBeforeTalk:
    """Backs off, and then keeps the channel for a while. Data starts on one of the user's own boundaries."""

    def __init__(
        self, cw_min: int, cw_max: int, difs: float, occupancy_time: float, boundary: float, alignment: str
    ) -> None:
        self.cw_min, self.cw_max, self.leaves_gap = cw_min, cw_max, alignment == "gap"
        self.defer, self.occupancy, self.boundary = (round(time * TICKS) for time in (difs, occupancy_time, boundary))
        self.offset, self.failures = -1, 0

    def sensed(self, station: Station) -> Action:
        if not station.clear:
            return hold()
        return back_off(station.random * window(self.cw_min, self.cw_max, self.failures))

    def backed_off(self, station: Station) -> Action:
        if not station.clear:
            return hold()
        if self.offset < 0:
            self.offset = int(station.random * self.boundary)
        wait = (self.offset - station.now) % self.boundary if self.boundary else 0
        if wait and self.leaves_gap:
            return listen(wait)
        return send(NEVER, station.now + self.occupancy, wait)

    def woke(self, station: Station) -> Action:
        """After a gap it may send only if the channel has been idle for the defer time. Otherwise it starts again."""
        if station.clear and station.quiet >= self.defer:
            return send(NEVER, station.now + self.occupancy)
        return rest()

    def sent(self, station: Station) -> Action:
        if station.sent:
            self.failures = 0 if station.acked else self.failures + 1
        return rest()
