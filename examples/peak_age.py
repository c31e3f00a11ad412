import math

import numpy as np


class PeakAge:
    """A metric: the mean age of information just before an update arrives."""

    label, unit = "Peak age", "slots"

    def __init__(self, users):
        self.age, self.total, self.peaks = np.zeros(users), 0, 0

    def observe(self, slot):
        for user in range(len(self.age)):
            self.age[user] += 1
            if slot.acked[user]:
                self.total += self.age[user]
                self.peaks += 1
                self.age[user] = 0

    def value(self):
        return self.total / self.peaks if self.peaks else math.nan
