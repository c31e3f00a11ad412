"""A posterior over each channel's (p01, p11), on a square grid of models.

Under each model the learner runs the exact filter: a channel that was idle with probability b at a look is idle
k slots later with probability w + (b - w) (p11 - p01)^k, where w is the model's stationary belief. So gaps between
looks and the detector's errors both enter the likelihood exactly.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from osasim.channels.arms import stationary_belief
from osasim.compiling import inline
from osasim.elementary import indicator, larger
from osasim.errors import InputError
from osasim.policies.cells import aligned, filled, filled_like
from osasim.policies.radio import Radio
from osasim.schema import Floats, Integers, Number, OneOrEach
from osasim.sensing.sensor import likelihoods

MAX_GRID = 200
GridKey = OneOrEach[Annotated[Number, Field(gt=0)]]
_NEGLIGIBLE, _LEAST_SINGLE = 1e-100, 1e-36  # Denormal numbers are slow.
_MOST_GAPS, _MOST_TABLED = 256, 2**17


class Grid(NamedTuple):
    """Model `side * i + j` has the i-th value as p01 and the j-th as p11."""

    side: tuple[None, ...]  # Unlike a number, a tuple's length is known when compiled, so loops over it unroll.
    p01: Floats  # [model]
    p11: Floats  # [model]
    stationary: Floats  # [model]
    fading: Floats  # [gap, model] (p11 - p01) ** gap for short gaps, and then a row of zeros
    far_fading: Floats  # [bit, model] the same for 2 ** bit times the first gap that is not short
    sees_states: bool  # every look shows the state


class Posterior(NamedTuple):
    """The first four arrays are in Fortran order, so that the loops over models vectorise."""

    weight: Floats  # [model, channel, lane] in proportion to the posterior
    filtered: Floats
    """[model, channel, lane] P(idle at the last look), less the model's stationary belief. Where every look shows the
    state, there is one channel, as scratch.
    """
    below: Any  # [model, channel, lane] `weight`, summed over the lesser p01. Single precision will do.
    below_p11: Floats  # [side, channel, lane] `weight`, summed over all p01 and the lesser p11
    total: Floats  # [channel, lane] 0 before the first look, and then the arrays above mean nothing
    last_idle: Floats  # [channel, lane] 1 if the last look read idle
    last_sensed: Integers  # [channel, lane] its slot


def make_grid(grid: float | list[float], sees_states: bool = False) -> Grid:
    """A number of values, closer together near 0 and 1 where the data tell them apart best, or the values."""
    listed = isinstance(grid, list)
    side = len(grid) if isinstance(grid, list) else grid
    if side not in range(2, MAX_GRID + 1) or (listed and np.max(grid) >= 1):
        raise InputError(f"grid = {grid} must be a number of values, 2 to {MAX_GRID}, or as many between 0 and 1")
    values = np.array(grid) if listed else np.sin(np.pi / 2 * (np.arange(side) + 0.5) / side) ** 2
    p01, p11 = np.repeat(values, len(values)), np.tile(values, len(values))
    gaps = min(_MOST_GAPS, _MOST_TABLED // len(p01))
    powers = (p11 - p01) ** np.append(np.arange(gaps), [np.inf, *gaps * 2.0 ** np.arange(40)])[:, None]
    fading, far_fading = np.split(np.where(abs(powers) < _NEGLIGIBLE, 0, powers), [gaps + 1])
    tables = (filled(each.shape, each) for each in (p01, p11, stationary_belief(p01, p11), fading, far_fading))
    return Grid._make([(None,) * len(values), *tables, sees_states])


def posterior_bytes(grid: Grid, channels: int) -> int:
    return (3 if grid.sees_states else 5) * grid.p01.nbytes * channels // 2


def make_posterior(radio: Radio, grid: Grid) -> Posterior:
    """Every model is equally likely, and starts from its stationary law. A channel's first look writes that down."""
    (channels, lanes), side = radio.belief.shape, len(grid.side)
    return Posterior(
        aligned((side**2, channels, lanes), order="F"),
        aligned((side**2, 1 if grid.sees_states else channels, lanes), order="F"),
        aligned((side**2, channels, lanes), np.float32, "F"),
        aligned((side, channels, lanes), order="F"),
        filled_like(radio.belief),
        filled_like(radio.belief),
        filled_like(radio.belief, 0),
    )


@inline
def update_posterior(radio: Radio, grid: Grid, posterior: Posterior, pick: int, lane: int, success: bool) -> None:
    """Take in one observation."""
    channel, side, short = int(np.int64(radio.chosen[pick, lane])), len(grid.side), len(grid.fading) - 1
    weight = posterior.weight[:, channel, lane]
    filtered, last = posterior.filtered[:, 0 if grid.sees_states else channel, lane], posterior.last_idle[channel, lane]
    gap, far = radio.slot[lane] - posterior.last_sensed[channel, lane], 0
    if not posterior.total[channel, lane]:
        gap, posterior.total[channel, lane] = short, side**2
        for model in range(side**2):
            weight[model] = 1
    elif gap >= short:
        far, gap = divmod(gap, short)
    fading, rescale = grid.fading[gap], 1 / posterior.total[channel, lane]
    if grid.sees_states and not far:  # Which spares the divisions.
        slope, offset = rescale * (2 * indicator(success) - 1), rescale * indicator(not success)
        for model in range(side**2):
            prior = grid.stationary[model] + (last - grid.stationary[model]) * fading[model]
            weight[model] = larger(weight[model] * (prior * slope + offset), _NEGLIGIBLE)
    else:
        for model in range(side**2 if grid.sees_states else 0):
            filtered[model] = last - grid.stationary[model]
        _fade(filtered, grid.far_fading, far)
        if_idle, if_busy = likelihoods(radio.model.sensor, channel, success)
        for model in range(side**2):
            prior = grid.stationary[model] + filtered[model] * fading[model]
            evidence = prior * if_idle + (1 - prior) * if_busy + _NEGLIGIBLE
            filtered[model] = prior * if_idle / evidence - grid.stationary[model]
            weight[model] = larger(weight[model] * evidence * rescale, _NEGLIGIBLE)
    total = _sum_weights(side, weight, posterior.below[:, channel, lane], posterior.below_p11[:, channel, lane])
    posterior.total[channel, lane], posterior.last_idle[channel, lane] = total, indicator(success)
    posterior.last_sensed[channel, lane] = radio.slot[lane]


@inline
def _sum_weights(side: int, weight: Floats, below: Any, below_p11: Floats) -> float:
    for column in range(side):
        so_far = _LEAST_SINGLE
        for row in range(side):
            below[row * side + column], so_far = so_far, so_far + weight[row * side + column]
        below_p11[column] = so_far
    total = 0.0
    for column in range(side):
        below_p11[column], total = total, total + below_p11[column]
    return total


@inline
def _fade(filtered: Floats, by_bit: Floats, times: int) -> None:
    for fading in by_bit:
        if times == 0:
            break
        for model in range(len(filtered) if times & 1 else 0):
            filtered[model] *= fading[model]
        times >>= 1


@inline
def sample_models(grid: Grid, posterior: Posterior, lane: int, uniform: Floats, model: Integers) -> None:
    """Invert each channel's distribution function: first for p11, then for p01 given p11. It overwrites `uniform`.

    Each is a pass of its own, since the processor can overlap only short ones.
    """
    side = len(grid.side)
    for channel in range(len(uniform)):
        if posterior.total[channel, lane]:
            below, left = posterior.below_p11[:, channel, lane], uniform[channel] * posterior.total[channel, lane]
            model[channel] = column = _passed(below, 0, 1, side, left)
            uniform[channel] = left - below[column]
    for channel in range(len(uniform)):
        if posterior.total[channel, lane]:
            below, left = posterior.below[:, channel, lane], np.float32(uniform[channel])
            model[channel] += side * _passed(below, model[channel], side, side, left)
        else:
            place = np.uint32(uniform[channel] * side**2)
            model[channel] = place % side * side + place // side


@inline
def _passed(below: Any, first: int, stride: int, side: int, value: Any) -> Any:
    """The last of `side` rising entries that is at most the value. It counts fives and then ones, without a branch."""
    fives = ones = 0
    for place in range(5, side, 5):
        fives += 5 * (below[np.uint64(first + place * stride)] <= value)
    for place in range(1, 5):
        ones += (
            below[np.uint64(first + (min(fives + place, side - 1) if side % 5 else fives + place) * stride)] <= value
        )
    return np.uint32(min(fives + ones, side - 1))


@inline
def idle_when_sensed(grid: Grid, posterior: Posterior, model: Any, channel: Any, lane: int) -> float:
    """Under one model. Before the first look, it is the stationary belief."""
    if not posterior.total[channel, lane]:
        return grid.stationary[model]
    if grid.sees_states:
        return posterior.last_idle[channel, lane]
    return grid.stationary[model] + posterior.filtered[model, channel, lane]


@inline
def posterior_means(grid: Grid, posterior: Posterior, channel: Any, lane: int) -> tuple[float, float, float]:
    """Of p01, p11 and the state at the last look."""
    total = p01 = p11 = idle = 0.0
    for model in range(len(grid.p01)):
        weight = posterior.weight[model, channel, lane]
        total, p01, p11 = total + weight, p01 + weight * grid.p01[model], p11 + weight * grid.p11[model]
        idle += weight * idle_when_sensed(grid, posterior, model, channel, lane)
    return p01 / total, p11 / total, idle / total
