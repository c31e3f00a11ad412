"""CSMA/CA as Bianchi models it."""

from osasim.network.mac import Action, Station, back_off, hold, window


class Csma:
    """Backs off before every transmission, in a window that doubles with each failure."""

    def __init__(self, cw_min: int, cw_max: int) -> None:
        self.cw_min, self.cw_max = cw_min, cw_max

    def sensed(self, station: Station) -> Action:
        if not station.clear:
            return hold()
        return back_off(station.random * window(self.cw_min, self.cw_max, station.failures))
