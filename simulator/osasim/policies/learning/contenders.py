"""kl-UCB's index, worked out only for the channels that could be chosen.

While a channel is left alone its bound q rises with ln t, and q - mean is concave in ln t and starts from 0. So the
last q that was found is a lower limit, and the line through it an upper one. A channel whose upper limit is below
enough lower ones keeps that as its score, and the choices are exactly those of the full calculation.
"""

from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.policies.cells import aligned, each_cell, filled_like
from osasim.policies.cutoffs import find_cutoff
from osasim.policies.learning import divergence
from osasim.policies.learning.confidence import (
    Estimates,
    Scale,
    add_observations,
    make_estimates,
    scale_of,
    scored_untried,
    set_optimism,
    worth_of,
)
from osasim.policies.marks import count_marked, list_marked, mark
from osasim.policies.radio import Radio
from osasim.schema import Floats

_RELATIVE, _ABSOLUTE = 1e-4, 1e-7
"""Margins, far above the error of `divergence`."""
_BATCH, _VECTOR = 256, 4


class Limits(NamedTuple):
    estimates: Estimates
    least: Floats  # [channel, lane] the lower limit
    growth: Floats  # [channel, lane] of the upper limit with the square of the optimism
    top: Floats  # [rank, lane] for `find_cutoff`
    cells: Any  # [channel, lane or place in the batch, place] of those that wait to be worked out
    batch: Floats  # [mean, radius or 1 - q, place]


def make_limits(radio: Radio) -> Limits:
    room = max(_BATCH + len(radio.score) + _VECTOR, len(radio.slot))
    least, growth, cells = filled_like(radio.score), filled_like(radio.score), np.zeros((3, room), np.uint32)
    return Limits(make_estimates(radio), least, growth, np.zeros_like(radio.top), cells, aligned((3, room)))


Facts = tuple[Estimates, Scale, Limits, Floats]


@inline
def _lower(facts: Facts, own: tuple[float, float], channel: int, lane: int) -> float:
    estimates, scale, limits, quality = facts
    return worth_of(scale, own, limits.least[channel, lane], estimates.width[channel, lane], quality[channel, lane])


@inline
def _upper(facts: Facts, own: tuple[float, float], channel: int, lane: int) -> float:
    estimates, scale, limits, quality = facts
    most = (
        estimates.mean[channel, lane]
        + _ABSOLUTE
        + limits.growth[channel, lane] * max(estimates.optimism[lane] ** 2, 1e-100)
    )
    return worth_of(scale, own, min(most, 1.0), estimates.width[channel, lane], quality[channel, lane])


_fill_lower, _fill_upper = each_cell(_lower, scale_of), each_cell(_upper, scale_of)


@inline
def score_contenders(radio: Radio, scale: Scale, limits: Limits) -> None:
    (estimates, _, _, top, cells, _), shortlist, waiting = limits, radio.model.shortlist, 0
    if scored_untried(radio, estimates):
        return
    set_optimism(radio, estimates, scale)
    _fill_lower(radio.score, (estimates, scale, limits, radio.quality))
    find_cutoff(radio, radio.score, top, len(radio.chosen))
    _fill_upper(radio.score, (estimates, scale, limits, radio.quality))
    cutoff = top[len(top) - 1]
    mark(radio.score, cutoff, radio.marks)
    for lane in range(len(cutoff)):
        if cutoff[lane] < np.inf:  # Or it has untried channels enough.
            list_marked(radio.marks, lane, shortlist)
            for channel in shortlist[: count_marked(radio.marks, lane)]:
                cells[0, np.uint64(waiting)], cells[1, np.uint64(waiting)] = channel, lane
                waiting += (estimates.width[channel, lane] > 0) & (limits.least[channel, lane] < 1)
        if waiting >= _BATCH or lane == len(cutoff) - 1:
            _work_out(radio, scale, limits, waiting)
            waiting = 0


@inline
def _work_out(radio: Radio, scale: Scale, limits: Limits, count: int) -> None:
    estimates, channels, lanes, places = limits.estimates, limits.cells[0], limits.cells[1], limits.cells[2]
    mean, radius, rest = limits.batch[0], limits.batch[1], limits.batch[2]
    distinct, last = 0, (-1.0, -1.0)
    for each in range(count):
        cell = channels[each], lanes[each]
        given = estimates.mean[cell], estimates.width[cell] * estimates.optimism[lanes[each]]
        mean[np.uint64(distinct)], radius[np.uint64(distinct)] = given
        distinct += (given[0] != last[0]) | (given[1] != last[1])  # Among many channels, many are tied.
        places[each], last = distinct - 1, given
    whole_vectors = (distinct + _VECTOR - 1) // _VECTOR * _VECTOR
    for place in range(whole_vectors):
        rest[place] = divergence.first_guess(mean[place], radius[place], 0.0)
    for _ in range(divergence.STEPS):
        for place in range(whole_vectors):
            rest[place] = divergence.improved(mean[place], radius[place], rest[place])
    for each in range(count):
        cell, place = (channels[each], lanes[each]), places[each]
        bound = divergence.bound_from(mean[place], radius[place], rest[place])
        own, rise = scale_of((estimates, scale), channels[each]), bound - mean[place]
        radio.score[cell] = worth_of(scale, own, bound, 1.0, radio.quality[cell])
        limits.least[cell] = max(bound - _RELATIVE * rise - _ABSOLUTE, mean[place])
        limits.growth[cell] = ((1 + _RELATIVE) * rise + _ABSOLUTE) / max(estimates.optimism[lanes[each]] ** 2, 1e-100)


@inline
def learn_limits(radio: Radio, scale: Scale, limits: Limits) -> None:
    add_observations(radio, scale, limits.estimates)
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            channel = radio.chosen[pick, lane]
            limits.least[channel, lane], limits.growth[channel, lane] = limits.estimates.mean[channel, lane], 1e200
