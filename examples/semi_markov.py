import numpy as np


class SemiMarkov:
    """A channel model: idle periods of 1 to `longest` slots, equally likely, and busy periods of exactly `busy`."""

    def __init__(self, channels, longest=9, busy=3):
        self.longest, self.busy, self.left = longest, busy, np.zeros(channels, int)

    def step(self, band):
        for channel in range(len(band.rate)):
            if self.left[channel] == 0:
                band.rate[channel] = 1 - band.rate[channel]
                self.left[channel] = band.rng.integers(1, self.longest + 1) if band.rate[channel] else self.busy
            self.left[channel] -= 1
