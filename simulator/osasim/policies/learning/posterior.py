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
from osasim.errors import InputError
from osasim.policies.radio import Radio
from osasim.schema import Floats, Integers, Number, OneOrEach
from osasim.sensing.sensor import likelihoods

MAX_GRID = 200
GridKey = OneOrEach[Annotated[Number, Field(gt=0)]]
_NEGLIGIBLE = 1e-100  # Denormal numbers are slow.


class Grid(NamedTuple):
    """Model `side * i + j` has the i-th value as p01 and the j-th as p11."""

    values: Floats  # [side]
    p01: Floats  # [model]
    p11: Floats  # [model]
    stationary: Floats  # [model]
    fading: Floats  # [bit, model] (p11 - p01) ** (2 ** bit)


class Posterior(NamedTuple):
    """The first three arrays are in Fortran order, so that the loops over models vectorise."""

    weight: Floats  # [model, channel, lane] in proportion to the posterior
    filtered: Floats  # [model, channel, lane] P(idle at the last look), less the model's stationary belief
    weight_by_p11: Floats  # [side, channel, lane] `weight`, summed over p01
    total: Floats  # [channel, lane]
    last_look: Integers  # [channel, lane] its slot


def make_grid(grid: float | list[float]) -> Grid:
    """A number of values, closer together near 0 and 1 where the data tell them apart best, or the values."""
    listed = isinstance(grid, list)
    side = len(grid) if isinstance(grid, list) else grid
    if side not in range(2, MAX_GRID + 1) or (listed and np.max(grid) >= 1):
        raise InputError(f"grid = {grid} must be a number of values, 2 to {MAX_GRID}, or as many between 0 and 1")
    values = np.array(grid) if listed else np.sin(np.pi / 2 * (np.arange(side) + 0.5) / side) ** 2
    p01, p11 = np.repeat(values, len(values)), np.tile(values, len(values))
    fading = (p11 - p01) ** (2.0 ** np.arange(40))[:, None]
    return Grid(values, p01, p11, stationary_belief(p01, p11), np.where(abs(fading) < _NEGLIGIBLE, 0, fading))


def posterior_bytes(grid: Grid, channels: int) -> int:
    return 2 * grid.p01.nbytes * channels


def make_posterior(radio: Radio, grid: Grid) -> Posterior:
    """Every model is equally likely, and starts from its stationary law."""
    shape, side = radio.belief.shape, len(grid.values)
    return Posterior(
        np.ones((side**2, *shape), order="F"),
        np.zeros((side**2, *shape), order="F"),
        np.full((side, *shape), float(side), order="F"),
        np.full(shape, float(side**2)),
        np.zeros(shape, np.int64),
    )


@inline
def update_posterior(radio: Radio, grid: Grid, posterior: Posterior, pick: int, lane: int, success: bool) -> None:
    """Take in one observation."""
    channel = radio.chosen[pick, lane]
    weight, filtered = posterior.weight[:, channel, lane], posterior.filtered[:, channel, lane]
    gap = radio.slot[lane] - posterior.last_look[channel, lane]
    posterior.last_look[channel, lane] = radio.slot[lane]
    for fading in grid.fading:
        if gap == 0:
            break
        for model in range(len(weight) if gap & 1 else 0):
            filtered[model] *= fading[model]
        gap >>= 1
    if_idle, if_busy = likelihoods(radio.model.sensor, channel, success)
    rescale = 1 / posterior.total[channel, lane]
    for model in range(len(weight)):
        prior = grid.stationary[model] + filtered[model]
        evidence = prior * if_idle + (1 - prior) * if_busy + _NEGLIGIBLE
        weight[model] = max(weight[model] * evidence * rescale, _NEGLIGIBLE)
        filtered[model] = prior * if_idle / evidence - grid.stationary[model]
    _sum_weights(weight, posterior.weight_by_p11[:, channel, lane])
    posterior.total[channel, lane] = _total(posterior.weight_by_p11[:, channel, lane])


@inline
def _sum_weights(weight: Floats, by_p11: Floats) -> None:
    side = len(by_p11)
    for column in range(side):
        by_p11[column] = weight[column]
    for row in range(1, side):
        of_row = weight[row * side :]
        for column in range(side):
            by_p11[column] += of_row[column]


@inline
def _total(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@inline
def sample_model(posterior: Posterior, channel: int, lane: int, uniform: float) -> int:
    """Invert the distribution function: first for p11, then for p01 given p11."""
    weight, by_p11 = posterior.weight[:, channel, lane], posterior.weight_by_p11[:, channel, lane]
    left, side, model = uniform * posterior.total[channel, lane], len(by_p11), 0
    while model < side - 1 and left >= by_p11[model]:
        left -= by_p11[model]
        model += 1
    while model + side < len(weight) and left >= weight[model]:
        left -= weight[model]
        model += side
    return model


@inline
def posterior_means(grid: Grid, posterior: Posterior, channel: Any, lane: int) -> tuple[float, float, float]:
    """Of p01, p11 and the state at the last look."""
    weight, filtered = posterior.weight[:, channel, lane], posterior.filtered[:, channel, lane]
    p01 = p11 = idle = 0.0
    for model in range(len(weight)):
        p01 += weight[model] * grid.p01[model]
        p11 += weight[model] * grid.p11[model]
        idle += weight[model] * (grid.stationary[model] + filtered[model])
    total = posterior.total[channel, lane]
    return p01 / total, p11 / total, idle / total
