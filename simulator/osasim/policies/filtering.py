"""The exact belief vectors of hidden-Markov channels.

A cell is one channel in one lane, and cells are numbered in the order in which the radio's arrays hold them. So the
loops run over long stretches of cells, however few the lanes or the channels are.
"""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.models import HiddenChains, Rates
from osasim.compiling import inline
from osasim.compiling.steps import Call, call
from osasim.elementary import indicator
from osasim.policies.cells import order_of
from osasim.policies.radio import Radio
from osasim.schema import Floats, Integers
from osasim.sensing.outcome import OBSERVED
from osasim.sensing.sensor import Sensor, likelihoods

Four = tuple[float, float, float, float]

_TOGETHER, _STRETCH = 4, 256
"""States that one pass adds up, which spares most of the stores; and cells that stay in the cache between passes."""


class Filter(NamedTuple):
    chains: HiddenChains  # with states of no chance added, up to a multiple of `_TOGETHER`
    rates: Rates
    usable: Floats  # [kind, state] 1 unless it is busy
    strides: tuple[int, int]  # from one channel's cell to the next, and from one lane's
    stretches: Integers  # [stretch] its first cell, the one after its last, and a channel of its kind
    law: Floats  # [state, cell] in the coming slot
    moved: Floats  # [state, cell of a stretch] scratch
    own_quality: Floats  # [cell] the user's, over the mean rate
    idle: Floats  # [cell] the radio's beliefs
    quality: Floats  # [cell] the radio's


def filter_updates(model: Any, radio: Radio) -> list[Call]:
    chains, order, spare = model.hidden, order_of(radio.belief), -model.hidden.rates.shape[1] % _TOGETHER
    padded = (np.pad(each, [(0, 0), *[(0, spare)] * (each.ndim - 1)]) for each in chains[:3])
    chains = chains._make([*padded, *chains[3:]])
    channel = np.broadcast_to(np.arange(len(radio.belief))[:, None], radio.belief.shape).ravel(order)
    kind, quality = chains.kind[channel], radio.quality.ravel(order)
    firsts = np.union1d(np.flatnonzero(np.diff(kind)) + 1, range(0, len(kind), _STRETCH))
    stretches = np.column_stack([firsts, np.append(firsts[1:], len(kind)), channel[firsts]])[kind[firsts] >= 0]
    # Rows of a round length would all compete for the same few places in the cache.
    law = np.pad(chains.start.T[:, kind], [(0, 0), (0, 8)])
    strides = (1, len(radio.belief)) if order == "F" else (len(radio.slot), 1)
    own = quality / model.rates.mean[channel]
    hidden = Filter(
        chains,
        model.rates,
        1.0 * (chains.rates > 0),
        strides,
        stretches,
        np.ascontiguousarray(law),
        np.zeros((len(law), _STRETCH + 8)),
        own,
        radio.belief.ravel(order),
        quality,
    )
    # The first beliefs are the model's own, but the rate to expect is that of the first slot.
    idle, expected = ((chains.start * each).sum(axis=1)[kind] for each in (chains.rates > 0, chains.rates))
    np.divide(own * expected, idle, out=quality, where=(kind >= 0) & (idle > 0))
    return [call(_update_filter, radio, hidden)]


@inline
def _update_filter(radio: Radio, hidden: Filter) -> None:
    if len(hidden.law) == _TOGETHER:  # Its loops are then unrolled.
        _weigh_all(radio, hidden, _TOGETHER)
    else:
        _weigh_all(radio, hidden, len(hidden.law))
    for stretch in hidden.stretches:
        _predict(hidden, stretch[0], stretch[1], hidden.chains.kind[stretch[2]])


@inline
def _weigh_all(radio: Radio, hidden: Filter, states: int) -> None:
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            channel = radio.chosen[pick, lane]
            if radio.outcome[pick, lane] & OBSERVED and hidden.chains.kind[channel] >= 0:
                cell = np.uint64(channel * hidden.strides[0] + lane * hidden.strides[1])
                _weigh(hidden, hidden.law[:states, cell], states, radio.model.sensor, channel, radio.rate[pick, lane])


@inline
def _weigh(hidden: Filter, law: Floats, states: int, sensor: Sensor, channel: Any, seen: float) -> None:
    """Bayes' rule. What the model calls impossible is taken at its word, as after a collision under ACK feedback."""
    kind, (if_idle, if_busy) = np.uint32(hidden.chains.kind[channel]), likelihoods(sensor, channel, seen > 0)
    rates, if_busy = hidden.chains.rates[kind], if_busy * _fits(seen, hidden.rates.missed[channel])
    total = 0.0
    for state in range(states):
        total += law[state] * _evidence(seen, rates[state], if_idle, if_busy)
    if total > 0:
        for state in range(states):
            law[state] = law[state] * _evidence(seen, rates[state], if_idle, if_busy) / total
        return
    for state in range(hidden.chains.states[kind]):
        total += _evidence(seen, rates[state], if_idle, if_busy)
    for state in range(hidden.chains.states[kind] if total > 0 else 0):
        law[state] = _evidence(seen, rates[state], if_idle, if_busy) / total


@inline
def _fits(seen: float, rate: float) -> float:
    return indicator((seen == 0) | (seen == rate))


@inline
def _evidence(seen: float, rate: float, if_idle: float, if_busy: float) -> float:
    return if_idle * _fits(seen, rate) if rate > 0 else if_busy


@inline
def _predict(hidden: Filter, first: int, last: int, kind: int) -> None:
    """Move the law on, and sum it up as P(idle) and the rate to expect if so."""
    if len(hidden.law) > _TOGETHER:
        _predict_in_passes(hidden, first, last, kind)
    elif len(hidden.idle) <= _TOGETHER and last - first == len(hidden.idle):  # A length that may be known when compiled
        _predict_at_once(hidden, 0, len(hidden.idle), kind)
    else:
        _predict_at_once(hidden, first, last, kind)


@inline
def _predict_at_once(hidden: Filter, first: int, last: int, kind: int) -> None:
    """So few states stay in registers."""
    law, transitions = hidden.law[:, first:last], hidden.chains.transitions[kind]
    into = (
        _four(transitions[:, 0], 0),
        _four(transitions[:, 1], 0),
        _four(transitions[:, 2], 0),
        _four(transitions[:, 3], 0),
    )
    usable, rates = _four(hidden.usable[kind], 0), _four(hidden.chains.rates[kind], 0)
    idle, quality, own = hidden.idle[first:last], hidden.quality[first:last], hidden.own_quality[first:last]
    firsts, seconds, thirds, fourths = law[0], law[1], law[2], law[3]
    for cell in range(len(idle)):
        now = firsts[cell], seconds[cell], thirds[cell], fourths[cell]
        moved = _dot(into[0], now), _dot(into[1], now), _dot(into[2], now), _dot(into[3], now)
        firsts[cell], seconds[cell], thirds[cell], fourths[cell] = moved
        idle[cell] = _dot(usable, moved)
        quality[cell] = _quality(own[cell], _dot(rates, moved), idle[cell])


@inline
def _predict_in_passes(hidden: Filter, first: int, last: int, kind: int) -> None:
    law, moved, transitions = (
        hidden.law[:, first:last],
        hidden.moved[:, : last - first],
        hidden.chains.transitions[kind],
    )
    for following in range(len(law)):
        _weighted_sum(law, transitions[:, following], moved[following])
    for state in range(len(law)):
        own, new = law[state], moved[state]
        for cell in range(len(own)):
            own[cell] = new[cell]
    idle, quality, usable = hidden.idle[first:last], hidden.quality[first:last], hidden.usable[kind]
    _weighted_sum(moved, usable, idle)
    _weighted_sum(moved, hidden.chains.rates[kind], quality)
    own = hidden.own_quality[first:last]
    for cell in range(len(idle)):
        quality[cell] = _quality(own[cell], quality[cell], idle[cell])


@inline
def _weighted_sum(law: Floats, weights: Floats, total: Floats) -> None:
    for state in range(0, len(law), _TOGETHER):
        own = _four(weights, state)
        firsts, seconds, thirds, fourths = law[state], law[state + 1], law[state + 2], law[state + 3]
        for cell in range(len(total)):
            part = _dot(own, (firsts[cell], seconds[cell], thirds[cell], fourths[cell]))
            total[cell] = total[cell] + part if state else part


@inline
def _quality(own: float, expected_rate: float, idle: float) -> float:
    return own * expected_rate / max(idle, 1e-300)


@inline
def _four(row: Floats, first: int) -> Four:
    return row[first], row[first + 1], row[first + 2], row[first + 3]


@inline
def _dot(one: Four, other: Four) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2] + one[3] * other[3]
