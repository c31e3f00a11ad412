"""Choosing each channel's model by how well it predicts periods that it was not fitted to."""

from typing import NamedTuple

import numpy as np

from osasim.captures.models.periods import PeriodModel, Periods, periods_of
from osasim.captures.models.phases import Phases
from osasim.captures.models.tails import OnOff
from osasim.captures.states import BUSY, IDLE, History
from osasim.schema import Integers

MOST_CHANNELS = 64
LEAST_PERIODS = 60

_MOST_PERIODS = 2**18
"""Of all channels together; beyond that, each one's latest are used."""
_TRAINING = 2 / 3
_SIZES = ((1, 2), (1, 3), (2, 2), (3, 2), (4, 2), (4, 3))
"""Regimes, and scales of length in each. They are tried in turn, until two in a row bring no gain."""
_CLEAR_GAIN = 3.0
"""A larger model must make the held-out periods e**3, or 20, times as likely."""
_WORST_WAIT, _WORST_SHARE = 2.0, 0.1


class Forecast(NamedTuple):
    idle_share: float
    wait: float
    """The mean of the slots from any one to the next that is idle, which is a lone packet's delay."""
    wait_error: float = 0.0
    """The standard error of measuring that wait, which is large under a heavy tail."""


class Choice(NamedTuple):
    name: str
    model: PeriodModel | None
    """None is the Markov chain."""
    gains: dict[str, float]
    """Each candidate's log-likelihood of the held-out periods, less the Markov chain's, for each period."""
    predicted: Forecast
    measured: Forecast

    @property
    def misfit(self) -> float:
        """Above 1, the model has failed to predict the held-out periods."""
        ratio, error = self.predicted.wait / self.measured.wait, self.predicted.idle_share - self.measured.idle_share
        errors = abs(self.predicted.wait - self.measured.wait) / max(self.predicted.wait_error, 1e-9)
        return max(min(abs(np.log(ratio)) / np.log(_WORST_WAIT), errors / 3), abs(error) / _WORST_SHARE)


def choose_models(history: History, channels: Integers) -> dict[int, Choice]:
    """For those of some channels that change often enough."""
    if len(channels) > MOST_CHANNELS:
        return {}
    choices, follows = {}, history.follows()
    for channel in channels.tolist():
        periods = periods_of(history.states[:, channel], follows).part(slice(-(_MOST_PERIODS // len(channels)), None))
        cut = round(_TRAINING * len(periods.state))
        parts = periods.part(slice(cut)), periods.part(slice(cut, None))
        if len(periods.state) >= LEAST_PERIODS and all(np.ptp(part.state) for part in parts):
            choices[channel] = _choose(periods, *parts)
    return choices


def _choose(periods: Periods, training: Periods, held_out: Periods) -> Choice:
    chain, on_off = Phases.fitted(training, 1, 1), OnOff.fitted(training)
    scores = {model.name: model.log_likelihood(held_out) for model in (chain, on_off)}
    best: PeriodModel = on_off if scores[on_off.name] > scores[chain.name] + _CLEAR_GAIN else chain
    record, in_vain = scores[chain.name], 0
    for size in _SIZES:
        model = Phases.fitted(training, *size)
        score = scores[model.name] = model.log_likelihood(held_out)
        if score > scores[best.name] + _CLEAR_GAIN:
            best = model
        record, in_vain = (score, 0) if score > record + _CLEAR_GAIN else (record, in_vain + 1)
        if in_vain == 2:
            break
    gains = {name: (score - scores[chain.name]) / len(held_out.state) for name, score in scores.items()}
    chosen = None if best is chain else best.refitted(periods)
    return Choice(best.name, chosen, gains, _predicted(best, int(held_out.length.sum())), _measured(held_out))


def _predicted(model: PeriodModel, slots: int) -> Forecast:
    """Periods are cut at the length of the history, as measured ones are."""
    lengths = np.arange(1, min(slots, 2**16) + 1)
    busy, idle = (model.lasting(state, lengths) for state in (BUSY, IDLE))
    cycle = busy.sum() + idle.sum()
    return Forecast(idle.sum() / cycle, 1 + lengths @ busy / cycle, np.sqrt(lengths**3.0 @ busy / cycle / slots))


def _measured(periods: Periods) -> Forecast:
    busy, slots = periods.length[periods.state == BUSY].astype(float), periods.length.sum()
    return Forecast(1 - busy.sum() / slots, 1 + (busy * (busy + 1) / 2).sum() / slots)
