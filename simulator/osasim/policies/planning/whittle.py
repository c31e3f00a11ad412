"""Whittle's index policy."""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import AffineArms
from osasim.compiling import inline
from osasim.policies.planning.age import AgeWhittle, age_policy
from osasim.policies.planning.by_age import by_age
from osasim.policies.planning.myopic import by_reward, myopic_value
from osasim.policies.planning.tabled import heuristic_note, priority_policy
from osasim.policies.policy import Policy
from osasim.policies.radio import Radio
from osasim.problem import Problem
from osasim.schema import Floats, Integers
from osasim.solvers.markov_index import alternating_index, bursty_index, duration, recovery_target
from osasim.solvers.relaxation.arm_table import tabulate
from osasim.solvers.relaxation.indices import markov_indices, whittle_indices

TIE_BREAK = 1e-10
"""This much of the coming slot's reward is added to an index, so that where that is flat the larger belief wins."""
_FORGOTTEN = 1e-13


def whittle(problem: Problem) -> Policy:
    """The channels with the highest Whittle index.

    Equal indices go to the larger immediate reward. On identical Markov channels it is the same as `myopic`.
    """
    if problem.age_weights is not None:
        return age_policy(AgeWhittle, problem)
    if problem.markov and _all_alike(problem):  # The index never falls as the belief rises (Liu and Zhao 2010).
        known = problem.perfect_sensing and not problem.misinformed
        policy = by_reward(replace(problem, switching_cost=0.0))
        return replace(policy, plans=True, value=myopic_value if known else None, note=heuristic_note(problem))
    if problem.markov:
        return _by_index(problem)
    table = tabulate(problem)
    indices = whittle_indices(problem, table.first, table.label)
    return priority_policy(problem, table, indices + TIE_BREAK * (table.rewards[:, 1] - table.rewards[:, 0]))


def _by_index(problem: Problem) -> Policy:
    ladder, note, index = make_ladder(problem), heuristic_note(problem), partial(_index, problem)
    policy = Policy(
        _score_by_index, plan=ladder, scores=True, stationary=True, note=note, index=index, remade=_by_index
    )
    return replace(policy, quicker=cache(partial(by_age, policy, problem)))


def _index(problem: Problem, beliefs: Floats) -> Floats:
    arms: AffineArms = problem.model.arms
    return markov_indices(beliefs, arms.s_min, arms.s_max, problem.discount) * problem.reward_if_idle


def _all_alike(problem: Problem) -> bool:
    arms: AffineArms = problem.model.arms
    return problem.quality is None and not np.ptp([arms.s_min, arms.s_max, problem.reward_if_idle], axis=1).any()


class Ladder(NamedTuple):
    """Waits of 1, 2, 4, ... slots. Adding them up finds the wait in a bursty channel's index.

    The logarithm in `markov_index` does the same, but would stop the lanes from vectorising.
    """

    discount: float
    rungs: Integers  # [channel] how many of the waits it needs
    decay: Floats  # [channel, rung] what the wait leaves of a belief's distance from the stationary one
    weight: Floats  # [rung] the discount over the wait
    length: Floats  # [rung] its discounted duration


def make_ladder(problem: Problem) -> Ladder:
    arms: AffineArms = problem.model.arms
    waits = 2.0 ** np.arange(54)
    decay = np.maximum(arms.tau_slope, 0)[:, None] ** waits
    lengths = np.array([duration(wait, problem.discount) for wait in waits])
    return Ladder(float(problem.discount), (decay > _FORGOTTEN).sum(axis=1), decay, problem.discount**waits, lengths)


@inline
def _score_by_index(radio: Radio, ladder: Ladder, memory: Any) -> None:
    """Fill `radio.score` with each channel's index, in units of this user's reward. It overwrites `radio.top`."""
    arms, discount = radio.model.arms, ladder.discount
    shortfall, cycle = radio.top[0], radio.top[1]
    for channel in range(len(radio.belief)):
        p01, p11 = arms.s_min[channel], arms.s_max[channel]
        belief, score, quality = radio.belief[channel], radio.score[channel], radio.quality[channel]
        pay = arms.reward_slope[channel] * radio.model.sensor.send_if_idle[channel]
        if p11 < p01:
            for lane in range(len(score)):
                index = alternating_index(belief[lane], p01, p11, discount)
                score[lane] = (index + TIE_BREAK * belief[lane]) * pay * quality[lane]
        else:
            _climb(ladder, channel, recovery_target(p01, p11), p01, belief, shortfall, cycle)
            for lane in range(len(score)):
                final_shortfall, final_cycle = shortfall[lane] * (p11 - p01), 1 + discount * cycle[lane]
                index = bursty_index(belief[lane], p01, p11, discount, final_shortfall, final_cycle)
                score[lane] = (index + TIE_BREAK * belief[lane]) * pay * quality[lane]


@inline
def _climb(
    ladder: Ladder, channel: int, target: float, p01: float, belief: Floats, shortfall: Floats, cycle: Floats
) -> None:
    """Find the longest wait after a busy look that does not carry the channel past `belief`."""
    for lane in range(len(belief)):
        shortfall[lane], cycle[lane] = target - p01, 1.0
    # Three rungs to a pass spare most of the stores. A rung too many changes nothing.
    for rung in range((ladder.rungs[channel] - 1) // 3 * 3, -1, -3):
        long, middle, short = (
            _rung(ladder, channel, rung + 2),
            _rung(ladder, channel, rung + 1),
            _rung(ladder, channel, rung),
        )
        for lane in range(len(belief)):
            least = target - belief[lane]
            wait = _extend((shortfall[lane], cycle[lane]), long, least)
            shortfall[lane], cycle[lane] = _extend(_extend(wait, middle, least), short, least)


@inline
def _rung(ladder: Ladder, channel: int, rung: int) -> tuple[float, float, float]:
    return ladder.decay[channel, rung], ladder.weight[rung], ladder.length[rung]


@inline
def _extend(wait: tuple[float, float], rung: tuple[float, float, float], least_shortfall: float) -> tuple[float, float]:
    (shortfall, cycle), (decay, weight, length) = wait, rung
    fits = shortfall * decay >= least_shortfall
    return shortfall * decay if fits else shortfall, length + weight * cycle if fits else cycle
