import osasim


class Tdma:
    """A policy: the users take turns on channel 0, and are silent otherwise."""

    def choose(self, view):
        return 0 if view.slot % view.users == view.user else osasim.SILENT
