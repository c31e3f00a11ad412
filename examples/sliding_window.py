import numpy as np


class SlidingWindow:
    """A policy: upper confidence bounds from the last `window` slots."""

    def __init__(self, channels, window=200):
        self.channels, self.rewards = np.full(window, -1), np.zeros(window)
        self.looks, self.total, self.log_time = np.zeros(channels), np.zeros(channels), 0.0

    def score(self, view, channel):
        looks = self.looks[channel]
        return self.total[channel] / looks + np.sqrt(self.log_time / looks) if looks else np.inf

    def observe(self, look):
        place = look.slot % len(self.rewards)
        if self.channels[place] >= 0:
            self.looks[self.channels[place]] -= 1
            self.total[self.channels[place]] -= self.rewards[place]
        self.channels[place], self.rewards[place] = look.channel, look.reward
        self.looks[look.channel] += 1
        self.total[look.channel] += look.reward
        self.log_time = np.log(min(look.slot + 1, len(self.rewards)))
