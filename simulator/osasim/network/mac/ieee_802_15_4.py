"""The unslotted CSMA/CA of IEEE 802.15.4."""

from osasim.network.mac import TICKS, Action, Station, give_up, hold, listen, rest, send, sense, sleep, window

# In symbols
_BACKOFF_PERIOD, _ASSESSMENT, TURNAROUND, _LONG_SPACING = 20, 8, 12, 40
_ASSESSING, _TURNING, _SPACING = range(3)


def symbols(count: int, backoff_slot: float) -> int:
    """In ticks."""
    return round(count * backoff_slot * TICKS / _BACKOFF_PERIOD)


class LowRateWpan:
    """Waits without listening, assesses the channel once, widens its window if that is busy, and can give up."""

    def __init__(self, cw_min: int, cw_max: int, backoff_slot: float, max_backoffs: int, sensing: int) -> None:
        self.cw_min, self.cw_max, self.max_backoffs = cw_min, cw_max, max_backoffs
        self.period, self.assessment, self.turnaround, self.spacing = (
            symbols(count, backoff_slot) for count in (_BACKOFF_PERIOD, _ASSESSMENT, TURNAROUND, _LONG_SPACING)
        )
        self.rest_of_assessment = max(self.assessment - sensing, 0)  # The look for primary users is a part of it.
        self.backoffs, self.state = 0, _ASSESSING

    def ready(self, station: Station) -> Action:
        self.backoffs = 0
        return self.delay(station)

    def delay(self, station: Station) -> Action:
        return sense(int(station.random * window(self.cw_min, self.cw_max, self.backoffs)) * self.period)

    def sensed(self, station: Station) -> Action:
        self.state = _ASSESSING
        return hold() if station.channel < 0 else listen(self.rest_of_assessment)

    def woke(self, station: Station) -> Action:
        if self.state != _ASSESSING:
            return send() if self.state == _TURNING else rest()
        if station.clear and station.quiet >= self.assessment:
            self.state = _TURNING
            return sleep(self.turnaround)
        self.backoffs += 1
        return give_up() if self.backoffs > self.max_backoffs else self.delay(station)

    def sent(self, station: Station) -> Action:
        self.state = _SPACING
        return sleep(self.spacing) if station.acked else rest()
