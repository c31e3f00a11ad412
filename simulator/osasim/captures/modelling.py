"""All that is worked out from a history: estimates, tests, and the model of each channel."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from osasim.captures.counting import Tally, runs, tally
from osasim.captures.estimates import Estimates, estimate
from osasim.captures.judging import LEVEL, Verdict, judge
from osasim.captures.measuring import Measured
from osasim.captures.models.choosing import Choice, choose_models
from osasim.captures.models.periods import PeriodModel
from osasim.captures.states import History
from osasim.schema import Integers


class Modelled(NamedTuple):
    history: History  # the slots that are fitted
    tally: Tally
    runs: Integers
    estimates: Estimates
    verdict: Verdict
    unclear: Any  # [channel]
    flagged: Integers  # the channels that are not first-order, or drift
    choices: dict[int, Choice]

    @property
    def richer(self) -> dict[int, PeriodModel]:
        """The models that are no Markov chains, by channel."""
        return {channel: choice.model for channel, choice in self.choices.items() if choice.model}

    @property
    def failed(self) -> list[int]:
        """The flagged channels that no richer model predicts."""
        mended = {channel for channel in self.richer if self.choices[channel].misfit <= 1}
        return [channel for channel in self.flagged.tolist() if channel not in mended]

    def groups(self, richer: bool) -> list[dict[str, Any]]:
        """A scenario's `[[channels]]`: of Markov chains alone or, with `richer`, of the chosen models."""
        chain = dict(zip(("p01", "p11", "start"), self.estimates.runnable(), strict=True))
        models, groups = self.richer if richer else {}, []
        for model_given, run in groupby(range(len(self.unclear)), models.__contains__):
            channels = list(run)
            if model_given:
                groups += [{"count": 1} | models[channel].table() for channel in channels]
            else:
                groups.append({key: values[channels].tolist() for key, values in chain.items()})
        return groups


def model(measured: Measured, slots: int) -> Modelled:
    """From the first so many slots."""
    history, bins, untested = measured.history.part(0, slots), measured.capture.bins, measured.unclear
    if bins and bins.copied is not None:
        untested = untested | bins.copied.repeat(len(untested) // len(bins.copied))
    with ThreadPoolExecutor(1) as beside:  # Counting releases the GIL.
        lengths, counts = beside.submit(runs, history), tally(history)
        verdict = judge(history, counts, untested)
    flagged = np.flatnonzero((verdict.order < LEVEL) | (verdict.drift < LEVEL))
    return Modelled(
        history,
        counts,
        lengths.result(),
        estimate(counts),
        verdict,
        measured.unclear,
        flagged,
        choose_models(history, flagged),
    )
