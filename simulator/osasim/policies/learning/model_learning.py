"""Learners of p01 and p11, which can then exploit the channels' memory as a policy that knew them would."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from osasim.channels import arms
from osasim.compiling import inline
from osasim.elementary import exp, fraction, log
from osasim.policies.cells import each_cell, filled_like
from osasim.policies.learning.confidence import Scale, learner_traits, make_scale, value_in_lane
from osasim.policies.learning.posterior import (
    Grid,
    GridKey,
    Posterior,
    idle_when_sensed,
    make_grid,
    make_posterior,
    posterior_bytes,
    posterior_means,
    sample_models,
    update_posterior,
)
from osasim.policies.policy import Policy, Step
from osasim.policies.radio import Radio, draw_uniform
from osasim.problem import Problem
from osasim.schema import Count, Floats, Integers, NonNegative
from osasim.sensing.outcome import OBSERVED
from osasim.solvers.markov_index import markov_index
from osasim.streams import random_bits

DEFAULT_GRID = 20
stationary_belief = inline(arms.stationary_belief)
Index = Callable[[float, float, float, float], float]
"""An `inline` function of (belief, p01, p11, discount)."""

_INDICES: dict[str, Index] = {
    "myopic": inline(lambda belief, p01, p11, discount: belief),
    "whittle": markov_index,
    "fixed": inline(lambda belief, p01, p11, discount: stationary_belief(p01, p11)),
}


class Settings(NamedTuple):
    grid: Grid
    scale: Scale
    reward_if_idle: Floats  # [channel]
    discount: float
    episode: int  # slots between samples of the model
    exploration: float  # a channel with fewer than exploration x ln t looks is sensed first


class Guess(NamedTuple):
    """The model that the learner acts on, as [channel, lane]."""

    p01: Floats
    p11: Floats
    idle_when_sensed: Floats  # P(idle) at the last look
    model: Integers  # the sampled model's place on the grid
    looks: Floats
    next_sample: Integers  # [lane] its slot


Memory = tuple[Posterior, Guess]
_FIRST_GUESS = 0.5, 0.5, 0.5, 0, 0.0


def thompson(
    problem: Problem,
    follows: Literal["myopic", "whittle", "fixed"] = "myopic",
    episode: Count = 1,
    grid: GridKey = DEFAULT_GRID,
) -> Policy:
    """Sample p01 and p11 from their posterior, and follow that model's policy for an episode.

    An episode lasts `episode` slots. `follows` is the policy: "myopic", "whittle" or "fixed". `grid` is the list of
    values that p01 and p11 may take, or their number.
    """
    return _learner(problem, _sample, _follow_sample, follows, grid, episode=min(episode, problem.slots))


def online_myopic(problem: Problem, exploration: NonNegative = 5.0, grid: GridKey = DEFAULT_GRID) -> Policy:
    """Myopic on the posterior means of p01 and p11, with a little forced exploration.

    A channel with fewer than `exploration` * ln t observations comes first. `grid` is as for `thompson`.
    """
    return _learner(problem, _keep_guess, _take_means, "myopic", grid, exploration=exploration)


def online_whittle(problem: Problem, exploration: NonNegative = 5.0, grid: GridKey = DEFAULT_GRID) -> Policy:
    """Whittle's index on the posterior means of p01 and p11, with a little forced exploration.

    Its parameters are those of `online-myopic`.
    """
    return _learner(problem, _keep_guess, _take_means, "whittle", grid, exploration=exploration)


def _learner(
    problem: Problem, guess: Step, revise: Any, follows: str, grid_key: Any, episode: int = 1, exploration: float = 0
) -> Policy:
    grid = make_grid(grid_key, problem.perfect_sensing)
    scale = make_scale(problem, 0.0)
    reward = scale.slope if problem.real_valued else problem.reward_if_idle
    settings = Settings(grid, scale, reward, float(problem.discount), episode, float(exploration))

    def memory(radio: Radio) -> Memory:
        guess = (filled_like(radio.belief, start) for start in _FIRST_GUESS)
        return make_posterior(radio, grid), Guess(*guess, np.zeros_like(radio.slot))  # type: ignore[call-arg]

    return Policy(
        _score_with(guess, _INDICES[follows]),
        _learn(revise),
        settings,
        memory,
        _forget,
        scores=True,
        any_order=True,
        memory_bytes=posterior_bytes(grid, problem.channels),
        **learner_traits(problem),
    )


def _forget(memory: Memory) -> None:
    posterior, guess = memory
    posterior.total[:] = posterior.last_sensed[:] = 0
    for array, start in zip(guess, (*_FIRST_GUESS, 0), strict=True):
        array[:] = start


@cache
def _score_with(make_guess: Step, index: Index) -> Step:
    @inline
    def score(facts: tuple[Radio, Settings, Memory], _: None, channel: int, lane: int) -> float:
        radio, settings, (posterior, guess) = facts
        p01, p11 = guess.p01[channel, lane], guess.p11[channel, lane]
        gap, stationary = radio.slot[lane] - posterior.last_sensed[channel, lane], stationary_belief(p01, p11)
        belief = stationary + (guess.idle_when_sensed[channel, lane] - stationary) * _power(p11 - p01, gap)
        worth = settings.reward_if_idle[channel] * radio.quality[channel, lane]
        value = worth * index(belief, p01, p11, settings.discount)
        return np.inf if (guess.looks[channel, lane] < radio.top[0, lane]) & (worth > 0) else value

    fill = each_cell(score)

    @inline
    def choose(radio: Radio, settings: Settings, memory: Memory) -> None:
        make_guess(radio, settings, memory)
        for lane in range(len(radio.slot)):  # The looks that each channel is owed
            radio.top[0, lane] = settings.exploration * np.log(radio.slot[lane] + 2.0) if settings.exploration else 0.0
        fill(radio.score, (radio, settings, memory))

    return choose


@inline
def _power(base: float, exponent: int) -> float:
    """Without a branch. What is negligible is 0."""
    logarithm = np.int32(min(exponent, 2**30)) * log(max(abs(base), 1e-300))
    size = exp(max(logarithm, -40.0)) * (logarithm > -40)
    return -size if (base < 0) & (exponent & 1 != 0) else size


@cache
def _learn(revise: Callable[[Settings, Memory, Any, int], None]) -> Step:
    @inline
    def learn(radio: Radio, settings: Settings, memory: Memory) -> None:
        posterior, guess = memory
        for pick in range(len(radio.chosen)):
            for lane in range(len(radio.slot)):
                if radio.outcome[pick, lane] & OBSERVED:
                    # A real value counts as a success with that chance (Agrawal and Goyal 2012).
                    value = value_in_lane(settings.scale, radio, pick, lane)
                    chance = value * (1 - value) > 0
                    success = draw_uniform(radio.key, radio.draws, lane) < value if chance else value >= 1
                    update_posterior(radio, settings.grid, posterior, pick, lane, success)
                    revise(settings, memory, radio.chosen[pick, lane], lane)
                guess.looks[radio.chosen[pick, lane], lane] += 1

    return learn


@inline
def _sample(radio: Radio, settings: Settings, memory: Memory) -> None:
    posterior, guess = memory
    for lane in range(len(radio.slot)):
        if radio.slot[lane] >= guess.next_sample[lane]:
            guess.next_sample[lane] = radio.slot[lane] + settings.episode
            for channel in range(len(radio.score)):
                radio.score[channel, lane] = fraction(random_bits(radio.key[lane], radio.draws[lane] + channel))
            radio.draws[lane] += len(radio.score)
            sample_models(settings.grid, posterior, lane, radio.score[:, lane], guess.model[:, lane])
            for channel in range(len(radio.score)):
                model = np.uint64(guess.model[channel, lane])
                guess.p01[channel, lane], guess.p11[channel, lane] = settings.grid.p01[model], settings.grid.p11[model]
                _follow_sample(settings, memory, channel, lane)


@inline
def _follow_sample(settings: Settings, memory: Memory, channel: Any, lane: int) -> None:
    posterior, guess = memory
    model = np.uint64(guess.model[channel, lane])
    guess.idle_when_sensed[channel, lane] = idle_when_sensed(settings.grid, posterior, model, channel, lane)


@inline
def _keep_guess(radio: Radio, settings: Settings, memory: Memory) -> None:
    pass


@inline
def _take_means(settings: Settings, memory: Memory, channel: Any, lane: int) -> None:
    posterior, guess = memory
    means = posterior_means(settings.grid, posterior, channel, lane)
    guess.p01[channel, lane], guess.p11[channel, lane], guess.idle_when_sensed[channel, lane] = means
