"""Sensing the channels with the highest upper confidence bounds."""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.policies.assignment import Assign, Terms, Workspace, assigner, make_workspace, overflow_note
from osasim.policies.learning.confidence import (
    Estimates,
    IndexName,
    Rate,
    Scale,
    add_observations,
    add_sample,
    add_samples,
    is_unscaled,
    learner_traits,
    make_estimates,
    optimism_after,
    rate_by_hoeffding,
    rate_unscaled,
    rating,
    scored_untried,
    set_optimism,
    value_in_lane,
)
from osasim.policies.learning.contenders import learn_limits, make_limits, score_contenders
from osasim.policies.policy import Policy, Step, wipe
from osasim.policies.radio import Radio
from osasim.problem import Problem
from osasim.schema import Floats, NonNegative
from osasim.sensing.outcome import OBSERVED, SENSED


def ucb(problem: Problem, exploration: NonNegative | None = None) -> Policy:
    """The highest of mean + sqrt(2 ln t / n), for channels of unknown means.

    The channel has had n of the user's t observations. `exploration` replaces the 2.
    """
    return _own_learner(problem, *rating(problem, "ucb", exploration), add_observations)


def kl_ucb(problem: Problem, exploration: NonNegative | None = None) -> Policy:
    """Upper confidence bounds from the Bernoulli divergence, which explore less than those of ucb.

    The index is the largest q with n kl(mean, q) <= c ln t, where c is `exploration`, by default 1.
    """
    policy = _own_learner(problem, *rating(problem, "kl-ucb", exploration), add_observations)
    if problem.channels < 4 * problem.per_slot + 4:
        return policy
    twin = partial(replace, policy, choose=score_contenders, learn=learn_limits, memory=make_limits)
    return replace(policy, quicker=twin, quicker_by=4)


def selfish(problem: Problem, index: IndexName = "ucb", exploration: NonNegative | None = None) -> Policy:
    """Each user learns from its own ACKs alone, so a collision counts as a busy channel.

    `index` is "ucb" or "kl-ucb", and `exploration` is that index's constant. So too for the other multi-user learners.
    """
    return _own_learner(problem, *rating(problem, index, exploration, from_acks=True), _learn_from_acks)


def _own_learner(problem: Problem, rate: Rate, scale: Scale, learn: Step) -> Policy:
    traits: Any = {"scores": True, "any_order": True, "uses_acks": learn is _learn_from_acks} | learner_traits(problem)
    policy = Policy(_score_with(rate), learn, scale, make_estimates, wipe, **traits)
    bare = partial(replace, policy, choose=_score_with(rate_unscaled))
    return replace(policy, quicker=bare) if is_unscaled(problem, rate, scale) else policy


@cache
def _score_with(rate: Rate) -> Step:
    @inline
    def score(radio: Radio, scale: Scale, estimates: Estimates) -> None:
        set_optimism(radio, estimates, scale)
        rate(estimates, scale, radio.score, radio.quality)

    @inline
    def score_when_needed(radio: Radio, scale: Scale, estimates: Estimates) -> None:
        if not scored_untried(radio, estimates):
            score(radio, scale, estimates)

    return score if rate is rate_by_hoeffding else score_when_needed  # Every first run compiles that one.


@inline
def _learn_from_acks(radio: Radio, scale: Scale, estimates: Estimates) -> None:
    add_samples(radio, scale, estimates, SENSED)


class Controller(NamedTuple):
    estimates: Estimates
    workspace: Workspace
    looks: Floats  # [replication] of all the users
    unit_quality: Floats  # [channel, replication] ones: the users' qualities enter at the assignment


def centralized(problem: Problem, index: IndexName = "ucb", exploration: NonNegative | None = None) -> Policy:
    """One learner that receives every user's observations, and gives the users different channels."""
    (rate, scale), (assign, terms) = rating(problem, index, exploration), assigner(problem)
    return Policy(
        _assign_highest(rate, assign),
        _pool_observations,
        (scale, terms),
        _make_controller,
        central=True,
        assigns=True,
        note=overflow_note(problem),
        **learner_traits(problem),
    )


def _make_controller(radio: Radio) -> Controller:
    estimates = make_estimates(radio, radio.model.replications)
    return Controller(estimates, make_workspace(radio), np.zeros_like(estimates.optimism), np.ones_like(estimates.mean))


@cache
def _assign_highest(rate: Rate, assign: Assign) -> Step:
    @inline
    def choose(radio: Radio, plan: tuple[Scale, Terms], controller: Controller) -> None:
        (scale, terms), (estimates, workspace, looks, unit_quality) = plan, controller
        for replication in range(len(looks)):
            estimates.optimism[replication] = optimism_after(scale.exploration, looks[replication])
        rate(estimates, scale, workspace.score, unit_quality)
        assign(radio, workspace, terms)

    return choose


@inline
def _pool_observations(radio: Radio, plan: Any, controller: Controller) -> None:
    replications = len(controller.looks)
    for pick in range(len(radio.chosen)):
        for member in range(len(radio.model.members)):
            first = member * replications
            for replication in range(replications):
                channel, outcome = radio.chosen[pick, first + replication], radio.outcome[pick, first + replication]
                if outcome & OBSERVED:
                    add_sample(
                        controller.estimates,
                        channel,
                        replication,
                        value_in_lane(plan[0], radio, pick, first + replication),
                    )
                    controller.looks[replication] += 1
