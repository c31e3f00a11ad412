class Follower:
    """A channel model: it jams whichever channels were used in the last slot."""

    def step(self, band):
        for channel in range(len(band.rate)):
            band.rate[channel] = 0.0 if band.sent[channel] else 1.0
