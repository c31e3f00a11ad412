"""How a radio's beliefs about its channels move from one slot to the next."""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import arm_of, drift
from osasim.channels.models import HiddenChains, Rates
from osasim.compiling import inline
from osasim.compiling.steps import Call, call
from osasim.policies.radio import Radio
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.sensing.outcome import OBSERVED, SENSED_IDLE
from osasim.sensing.sensor import likelihoods, posterior


def belief_updates(problem: Problem, radio: Radio, certain: bool = False) -> list[Call]:
    """With `certain`, every lane has looked, and every look reveals the state."""
    model: Any = problem.model
    if not model.hidden:
        return [call(_update_certain_beliefs if certain else update_beliefs, radio)]
    law = np.repeat(model.hidden.start[model.hidden.kind].T[..., None], len(radio.slot), axis=2)
    hidden = Filter(model.hidden, model.rates, radio.quality.copy(), law, np.zeros_like(law[:, 0]))
    _summarise_now(radio, hidden)
    return [call(update_beliefs, radio), call(_update_filter, radio, hidden)]


@inline
def update_beliefs(radio: Radio) -> None:
    """Bayes' rule on the channels that were observed, then one step of the chain on all."""
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            channel, outcome = radio.chosen[pick, lane], radio.outcome[pick, lane]
            if outcome & OBSERVED:
                prior = radio.belief[channel, lane]
                radio.belief[channel, lane] = posterior(radio.model.sensor, channel, prior, outcome & SENSED_IDLE)
    _drift_beliefs(radio)


@inline
def _update_certain_beliefs(radio: Radio) -> None:
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            radio.belief[radio.chosen[pick, lane], lane] = radio.outcome[pick, lane] & SENSED_IDLE != 0
    _drift_beliefs(radio)


@inline
def _drift_beliefs(radio: Radio) -> None:
    for channel in range(len(radio.belief)):
        arm, belief = arm_of(radio.model.arms, channel), radio.belief[channel]
        for lane in range(len(belief)):
            belief[lane] = drift(arm, belief[lane])


class Filter(NamedTuple):
    """The exact belief vectors of hidden-Markov channels."""

    chains: HiddenChains
    rates: Rates
    quality: Floats  # [channel, lane] the user's own
    law: Floats  # [state, channel, lane] in the coming slot
    moved: Floats  # [state, lane] scratch


def _summarise_now(radio: Radio, hidden: Filter) -> None:
    """The first beliefs are the model's own, but the rate to expect is that of the first slot."""
    for channel in np.flatnonzero(hidden.chains.kind >= 0):
        law, rates = hidden.law[:, channel, 0], hidden.chains.rates[hidden.chains.kind[channel]]
        radio.quality[channel] *= _relative_rate(law @ rates, law @ (rates > 0), hidden.rates.mean[channel])


@inline
def _relative_rate(expected: float, idle: float, mean: float) -> float:
    return expected / idle / mean if idle > 0 else 1.0


@inline
def _update_filter(radio: Radio, hidden: Filter) -> None:
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            if radio.outcome[pick, lane] & OBSERVED and hidden.chains.kind[radio.chosen[pick, lane]] >= 0:
                _weigh(radio, hidden, pick, lane)
    for channel in range(len(radio.belief)):
        if hidden.chains.kind[channel] >= 0:
            _predict(radio, hidden, channel)


@inline
def _weigh(radio: Radio, hidden: Filter, pick: int, lane: int) -> None:
    """Bayes' rule. What the model calls impossible is taken at its word, as after a collision under ACK feedback."""
    channel, seen = radio.chosen[pick, lane], radio.rate[pick, lane]
    if_idle, if_busy = likelihoods(radio.model.sensor, channel, seen > 0)
    law, rates, evidence = (
        hidden.law[:, channel, lane],
        hidden.chains.rates[hidden.chains.kind[channel]],
        hidden.moved[:, 0],
    )
    states, total, fitting = hidden.chains.states[hidden.chains.kind[channel]], 0.0, 0.0
    for state in range(states):
        shown = rates[state] if rates[state] > 0 else hidden.rates.missed[channel]
        evidence[state] = (if_idle if rates[state] > 0 else if_busy) * (seen == 0 or seen == shown)
        total, fitting = total + law[state] * evidence[state], fitting + evidence[state]
    for state in range(states if fitting > 0 else 0):
        law[state] = law[state] * evidence[state] / total if total > 0 else evidence[state] / fitting


@inline
def _predict(radio: Radio, hidden: Filter, channel: int) -> None:
    """Move the law on, and sum it up as P(idle) and the rate to expect if so."""
    kind, law, moved = hidden.chains.kind[channel], hidden.law, hidden.moved
    idle, expected = radio.belief[channel], radio.quality[channel]
    for following in range(len(law)):
        for lane in range(len(idle)):
            moved[following, lane] = 0
        for state in range(len(law)):
            chance = hidden.chains.transitions[kind, state, following]
            for lane in range(len(idle) if chance else 0):
                moved[following, lane] += chance * law[state, channel, lane]
    for lane in range(len(idle)):
        idle[lane] = expected[lane] = 0
    for state in range(len(law)):
        rate = hidden.chains.rates[kind, state]
        for lane in range(len(idle)):
            law[state, channel, lane] = moved[state, lane]
            idle[lane] += moved[state, lane] * (rate > 0)
            expected[lane] += moved[state, lane] * rate
    for lane in range(len(idle)):
        expected[lane] = hidden.quality[channel, lane] * _relative_rate(
            expected[lane], idle[lane], hidden.rates.mean[channel]
        )
