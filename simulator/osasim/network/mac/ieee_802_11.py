"""The distributed coordination function of IEEE 802.11. RTS, CTS, the NAV and EIFS are in `sending`."""

from osasim.network.mac import Action, Station, back_off, hold, rest, send, sense, window


class Dcf:
    """Sends without a backoff on a medium that stays idle for DIFS, and backs off after every transmission."""

    def __init__(self, cw_min: int, cw_max: int) -> None:
        self.cw_min, self.cw_max = cw_min, cw_max
        self.owes_backoff = self.has_looked = False
        self.counted_on = -1
        """The channel on which a backoff has just ended, before the packet that came meanwhile was sensed for."""

    def draw(self, station: Station) -> Action:
        self.owes_backoff = False
        return back_off(station.random * window(self.cw_min, self.cw_max, station.failures))

    def sensed(self, station: Station) -> Action:
        counted, self.counted_on, self.has_looked = self.counted_on == station.channel, -1, True
        if not station.clear:
            self.owes_backoff = True
            return hold()
        if self.owes_backoff or (station.quiet < 0 and not counted):
            return self.draw(station)
        return back_off(0, counted)

    def backed_off(self, station: Station) -> Action:
        if not station.waiting:
            return rest()
        if not self.has_looked:
            self.counted_on = station.channel
            return sense()
        self.owes_backoff = not station.clear
        return send() if station.clear else hold()

    def sent(self, station: Station) -> Action:
        self.owes_backoff, self.has_looked = True, False
        return sense() if station.waiting else self.draw(station)
