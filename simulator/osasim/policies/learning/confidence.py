"""Upper confidence bounds on a channel's mean, from n looks at it and t looks in all.

    ucb     mean + sqrt(exploration ln t / n)                              (Auer, Cesa-Bianchi and Fischer 2002)
    kl-ucb  the largest q with n kl(mean, q) <= exploration ln t           (Garivier and Cappé 2011)

The last axis of the estimates is whatever learns: a lane or, for a central controller, a replication.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.elementary import indicator, piece
from osasim.policies.cells import each_cell, filled_like
from osasim.policies.learning import divergence
from osasim.policies.radio import Radio
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.sensing.outcome import ACKED, OBSERVED, SENSED_IDLE

IndexName = Literal["ucb", "kl-ucb"]
_SENSING, _ACKS, _RATE, _ACKED_RATE, _REWARD = range(5)


class Estimates(NamedTuple):
    looks: Floats  # [channel, learner]
    successes: Floats  # [channel, learner]
    mean: Floats  # [channel, learner]
    width: Floats  # [channel, learner] 1 / sqrt(looks), or 0 before the first
    optimism: Floats  # [learner] sqrt(exploration ln t)


class Scale(NamedTuple):
    """A look is given a value from 0 to 1, and a channel whose looks average g is worth `slope * (g - floor)`."""

    exploration: float
    slope: Floats  # [channel] at most 1
    floor: Floats  # [channel]
    source: int  # of the value
    least: float  # of that source
    span: float


Rate = Callable[[Estimates, Scale, Floats, Any], None]
"""An `inline` function of (estimates, scale, score, quality) that fills `score`. Untried channels score infinity."""


def make_scale(problem: Problem, exploration: float, from_acks: bool = False) -> Scale:
    """A learner knows the bandwidths, the range of the rates and its own detector, whose errors it corrects for.

    Where a function sets the reward, it learns that instead, unless it must keep other users' collisions out.
    """
    ones = np.ones(problem.channels)
    if problem.reward_range and (from_acks or problem.users == 1):
        least, most = problem.reward_range(problem)
        return Scale(float(exploration), ones, 0 * ones, _REWARD, float(least), float(most - least or 1))
    sensor, (least, most) = problem.sensor, problem.model.pay_range()
    if not problem.markov:
        return Scale(float(exploration), ones, 0 * ones, _RATE, float(least), float(most - least or 1))
    model: Any = problem.model
    if_idle, if_busy = (
        (sensor.send_if_idle, 0 * ones) if from_acks else (sensor.reads_idle_if_idle, sensor.reads_idle_if_busy)
    )
    contrast = if_idle - if_busy
    slope = model.bandwidth * sensor.send_if_idle / np.where(contrast > 0, contrast, 1)
    floor = np.where(contrast > 0, if_busy, 0) * (model.rates.missed / most if model.rates else 1)
    source = (_ACKED_RATE if from_acks else _RATE) if model.rates else (_ACKS if from_acks else _SENSING)
    return Scale(float(exploration), slope / (slope.max() or 1), floor, source, 0.0, most)


@inline
def value_of(scale: Scale, sensed_idle: Any, acked: Any, rate: float, reward: float) -> float:
    if scale.source <= _ACKS:
        return indicator(acked if scale.source == _ACKS else sensed_idle)
    seen = reward if scale.source == _REWARD else rate if acked or scale.source == _RATE else 0.0
    return (seen - scale.least) / scale.span


@inline
def value_in_lane(scale: Scale, radio: Radio, pick: int, lane: int) -> float:
    outcome = radio.outcome[pick, lane]
    return value_of(scale, outcome & SENSED_IDLE, outcome & ACKED, radio.rate[pick, lane], radio.reward[pick, lane])


@inline
def worth(slope: float, floor: float, upper: float, quality: float) -> float:
    return slope * (upper - floor) * quality


@inline
def quality_beside(scale: Scale, quality: float) -> float:
    """A reward has the user's quality in it already."""
    return 1.0 if scale.source == _REWARD else quality


def learner_traits(problem: Problem) -> dict[str, Any]:
    return {"learner": True, "uses_beliefs": False, "uses_rewards": problem.real_valued}


class ChannelEstimates:
    """One user's estimates, for the learners that are plain classes."""

    def __init__(self, problem: Problem, user: int) -> None:
        self.scale, self.optimism = make_scale(problem, 0.0), 0.0
        self.quality = np.ones(problem.channels) if problem.quality is None else problem.quality[user].copy()
        self.looks, self.total, self.mean, self.width = np.zeros((4, problem.channels))

    def value_of(self, look: Any) -> float:
        return value_of(self.scale, bool(look.idle), look.acked, look.rate, look.reward)

    def add(self, channel: int, value: float, weight: float) -> None:
        """A weight of -1 takes a look out again."""
        self.looks[channel] = looks = self.looks[channel] + weight
        self.total[channel] = total = self.total[channel] + weight * value
        self.mean[channel], self.width[channel] = (total / looks, 1 / np.sqrt(looks)) if looks else (0.0, 0.0)

    def discount(self, factor: float) -> None:
        widening = 1 / np.sqrt(factor) if factor else 0.0
        for channel in range(len(self.looks)):
            self.looks[channel] *= factor
            self.total[channel] *= factor
            self.width[channel] *= widening

    def set_optimism(self, exploration: float, looks: float) -> None:
        self.optimism = optimism_after(exploration, looks)

    def index(self, channel: int) -> float:
        width = self.width[channel]
        upper = hoeffding_bound(self.mean[channel], width * self.optimism)
        scale, quality = self.scale, quality_beside(self.scale, self.quality[channel])
        return worth(scale.slope[channel], scale.floor[channel], upper, quality) if 0 < width < np.inf else np.inf


def rating(
    problem: Problem, index: IndexName, exploration: float | None, from_acks: bool = False
) -> tuple[Rate, Scale]:
    rate, usual = {"ucb": (rate_by_hoeffding, 2.0), "kl-ucb": (rate_by_divergence, 1.0)}[index]
    scale = make_scale(problem, usual if exploration is None else exploration, from_acks)
    return rate, scale


def make_estimates(radio: Radio, learners: int | None = None) -> Estimates:
    cells = np.zeros((len(radio.belief), learners)) if learners else radio.belief
    looks, successes, mean, width = (filled_like(cells) for _ in range(4))
    return Estimates(looks, successes, mean, width, np.zeros(cells.shape[1]))


@inline
def add_sample(estimates: Estimates, channel: Any, learner: int, value: float) -> None:
    looks, successes = estimates.looks[channel, learner] + 1, estimates.successes[channel, learner] + value
    estimates.looks[channel, learner], estimates.successes[channel, learner] = looks, successes
    estimates.mean[channel, learner], estimates.width[channel, learner] = successes / looks, 1 / np.sqrt(looks)


@inline
def add_observations(radio: Radio, scale: Scale, estimates: Estimates) -> None:
    add_samples(radio, scale, estimates, OBSERVED)


@inline
def add_samples(radio: Radio, scale: Scale, estimates: Estimates, flag: int) -> None:
    """Those of this slot whose outcome has the flag."""
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            if radio.outcome[pick, lane] & flag:
                add_sample(estimates, radio.chosen[pick, lane], lane, value_in_lane(scale, radio, pick, lane))


@inline
def optimism_after(exploration: float, looks: Any) -> Any:
    return np.sqrt(exploration * np.log(max(float(looks), 1.0)))


@inline
def set_optimism(radio: Radio, estimates: Estimates, scale: Scale) -> None:
    """Set each lane's optimism from its own looks. Lanes that share a clock share one logarithm."""
    replications = radio.model.replications
    optimism, reckoned_for = 0.0, 0
    for member in range(len(radio.model.members)):
        slot = radio.slot[member * replications]
        if slot != reckoned_for:
            optimism, reckoned_for = optimism_after(scale.exploration, slot * len(radio.chosen)), slot
        own = piece(estimates.optimism, member, replications)
        for replication in range(replications):
            own[replication] = optimism


Facts = tuple[Estimates, Scale, Floats, Any]
"""The arguments of a `Rate`."""


@inline
def scale_of(facts: tuple[Any, ...], channel: int) -> tuple[float, float]:
    return facts[1].slope[channel], facts[1].floor[channel]


@inline
def worth_of(scale: Scale, own: tuple[float, float], upper: float, width: float, quality: float) -> float:
    """`own` is the channel's slope and floor."""
    value = worth(own[0], own[1], upper, quality_beside(scale, quality))
    return value if width > 0 else np.inf


def _rating_by(bound: Callable[[float, float, float], float]) -> Callable[..., None]:
    @inline
    def index(facts: Facts, own: tuple[float, float], channel: int, learner: int) -> float:
        estimates, scale, score, quality = facts
        width, optimism = estimates.width[channel, learner], estimates.optimism[learner]
        upper = bound(estimates.mean[channel, learner], width * optimism, score[channel, learner])
        return worth_of(scale, own, upper, width, quality[channel, learner])

    return each_cell(index, scale_of)


@inline
def hoeffding_bound(mean: float, radius: float) -> float:
    return mean + radius


_by_hoeffding = _rating_by(inline(lambda mean, radius, score: hoeffding_bound(mean, radius)))


@inline
def rate_by_hoeffding(estimates: Estimates, scale: Scale, score: Floats, quality: Any) -> None:
    _by_hoeffding(score, (estimates, scale, score, quality))


@inline
def _bare_index(estimates: Estimates, _: None, channel: int, learner: int) -> float:
    width = estimates.width[channel, learner]
    upper = hoeffding_bound(estimates.mean[channel, learner], width * estimates.optimism[learner])
    return upper if width > 0 else np.inf


_by_bare_index = each_cell(_bare_index)


@inline
def rate_unscaled(estimates: Estimates, scale: Scale, score: Floats, quality: Any) -> None:
    _by_bare_index(score, estimates)


def is_unscaled(problem: Problem, rate: Rate, scale: Scale) -> bool:
    """Whether `rate_unscaled`, which reads half as much, gives the same scores."""
    return rate is rate_by_hoeffding and problem.quality is None and (scale.slope == 1).all() and not scale.floor.any()


def _pass_of(step: Callable[[float, float, float], float]) -> Callable[..., None]:
    @inline
    def rule(facts: Facts, _: None, channel: int, learner: int) -> float:
        estimates, score = facts[0], facts[2]
        radius = estimates.width[channel, learner] * estimates.optimism[learner]
        return step(estimates.mean[channel, learner], radius, score[channel, learner])

    return each_cell(rule)


_guess, _improve = _pass_of(divergence.first_guess), _pass_of(divergence.improved)
_by_divergence = _rating_by(divergence.bound_from)


@inline
def rate_by_divergence(estimates: Estimates, scale: Scale, score: Floats, quality: Any) -> None:
    """Each step is a pass of its own, since the processor can overlap only short ones."""
    facts = estimates, scale, score, quality
    _guess(score, facts)
    for _ in range(divergence.STEPS):
        _improve(score, facts)
    _by_divergence(score, facts)


_by_novelty = each_cell(inline(lambda width, _, channel, lane: 0.0 if width[channel, lane] > 0 else np.inf))


@inline
def scored_untried(radio: Radio, estimates: Estimates) -> bool:
    """While every lane has untried channels enough, any finite score will do for the others. Says whether it was so."""
    latest = 0
    for slot in radio.slot:
        latest = max(latest, slot)
    enough = (latest + 1) * len(radio.chosen) <= len(radio.score)
    if enough:
        _by_novelty(radio.score, estimates.width)
    return enough
