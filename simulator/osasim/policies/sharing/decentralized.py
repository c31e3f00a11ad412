"""Users that learn the M best channels, and settle on different ones by reacting to collisions.

M is the number of users. The defaults are those that reproduce the regret table of Besson's thesis (2019),
which follows its author's code; `variant = "printed"` gives the algorithms as Besson and Kaufmann (2018) print them.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.elementary import just_above
from osasim.errors import InputError
from osasim.policies.cells import copy_cells, filled_like
from osasim.policies.cutoffs import find_floor, find_ranked, ranked
from osasim.policies.learning.confidence import (
    Estimates,
    IndexName,
    Rate,
    Scale,
    add_observations,
    is_unscaled,
    learner_traits,
    make_estimates,
    rate_unscaled,
    rating,
    set_optimism,
)
from osasim.policies.marks import all_in, count_marked, list_marked, mark, nth_marked, set_mark
from osasim.policies.policy import Policy, Step, wipe
from osasim.policies.radio import Radio, draw_below
from osasim.policies.ranking import nth_equal
from osasim.problem import Problem
from osasim.schema import Floats, Integers, NonNegative
from osasim.sensing.outcome import COLLIDED, OBSERVED

Variant = Literal["code", "printed"]


class Parameters(NamedTuple):
    scale: Scale
    best: int  # M, or all the channels if there are fewer
    sits: bool = False  # a user ignores collisions once it has had a slot without one
    opening: int = 1  # slots spent on untried channels, whatever happens
    printed: bool = False


class Seat(NamedTuple):
    estimates: Estimates
    earlier_score: Floats  # [channel, lane] one slot ago
    untried: Any  # [word, lane] marks
    seated: Any  # [lane]
    rank: Integers  # [lane]
    turns: Integers  # [lane] slots in which the user has sensed


def _make_seat(radio: Radio) -> Seat:
    rank, turns = np.zeros((2, len(radio.slot)), np.int64)
    untried = np.zeros_like(radio.marks)
    return Seat(make_estimates(radio), filled_like(radio.score), untried, np.zeros_like(radio.present), rank, turns)


def require_flag(problem: Problem) -> None:
    if not problem.collision_flag:
        raise InputError('it reacts to collisions, so it needs users.collision_flag = true; "selfish" does not')
    if problem.per_slot > 1:
        raise InputError(
            f'it gives each user one channel, but sensing.per_slot = {problem.per_slot}; "selfish" and '
            '"centralized" take several'
        )


def _policy(problem: Problem, move: Step, index: IndexName, exploration: float | None, **parameters: Any) -> Policy:
    require_flag(problem)
    rate, scale = rating(problem, index, exploration)
    plan = Parameters(scale, min(problem.users, problem.channels), **parameters)
    policy = Policy(
        _rate_and_move(rate, move),
        _learn,
        plan,
        _make_seat,
        wipe,
        any_order=move is not _move_by_rank,
        **learner_traits(problem),
    )
    bare = partial(replace, policy, choose=_rate_and_move(rate_unscaled, move))
    return replace(policy, quicker=bare) if is_unscaled(problem, rate, scale) else policy


@cache
def _rate_and_move(rate: Rate, move: Step) -> Step:
    @inline
    def choose(radio: Radio, parameters: Parameters, seat: Seat) -> None:
        most_turns = 0
        for turns in seat.turns:
            most_turns = max(most_turns, turns)
        if most_turns >= parameters.opening - 1:  # The first move looks at the scores of the slot before.
            set_optimism(radio, seat.estimates, parameters.scale)
            rate(seat.estimates, parameters.scale, radio.score, radio.quality)
            move(radio, parameters, seat)
        for lane in range(len(seat.turns)):
            if seat.turns[lane] < parameters.opening:
                for word in range(0 if seat.turns[lane] else len(seat.untried)):
                    seat.untried[word, lane] = all_in(word, len(radio.score))
                untried = count_marked(seat.untried, lane)
                place = draw_below(radio.key, radio.draws, lane, untried)
                radio.chosen[0, lane] = nth_marked(seat.untried, lane, place) if untried else len(radio.score) - 1

    return choose


@inline
def _learn(radio: Radio, parameters: Parameters, seat: Seat) -> None:
    add_observations(radio, parameters.scale, seat.estimates)
    for lane in range(len(seat.turns)):
        if seat.turns[lane] < parameters.opening and radio.outcome[0, lane] & OBSERVED:
            set_mark(seat.untried, radio.chosen[0, lane], lane, False)
        seat.turns[lane] += 1


def rho_rand(problem: Problem, index: IndexName = "ucb", exploration: NonNegative | None = None) -> Policy:
    """Each user takes the channel of a random rank among the M best, and draws a new rank after a collision.

    M is the number of users (Anandkumar et al. 2011).
    """
    return _policy(problem, _move_by_rank, index, exploration, opening=0)


@inline
def _move_by_rank(radio: Radio, parameters: Parameters, seat: Seat) -> None:
    for lane in range(len(seat.rank)):
        if seat.turns[lane] == 0 or radio.outcome[0, lane] & COLLIDED:
            seat.rank[lane] = draw_below(radio.key, radio.draws, lane, parameters.best)
    find_ranked(radio, parameters.best, seat.rank)
    level = radio.top[parameters.best]
    for lane in range(len(seat.rank)):
        above = tied = 0
        for channel in range(len(radio.score)):
            above += radio.score[channel, lane] > level[lane]
            tied += radio.score[channel, lane] == level[lane]
        shuffled = radio.model.random_ties and tied > 1
        place = draw_below(radio.key, radio.draws, lane, tied) if shuffled else seat.rank[lane] - above
        radio.chosen[0, lane] = nth_equal(radio.score, lane, level[lane], place)


def rand_top_m(
    problem: Problem, index: IndexName = "ucb", exploration: NonNegative | None = None, variant: Variant = "code"
) -> Policy:
    """Each user stays on one of its M best channels, and draws another after a collision.

    M is the number of users (Besson and Kaufmann 2018). `variant` follows the authors' "code" or the "printed"
    algorithm.
    """
    return _policy(problem, _move_within_best, index, exploration, printed=variant == "printed")


def mc_top_m(
    problem: Problem, index: IndexName = "ucb", exploration: NonNegative | None = None, variant: Variant = "code"
) -> Policy:
    """Like rand-top-m, but a user that has had its channel to itself stays seated through collisions.

    It stays seated until its channel leaves the best M.
    """
    printed = variant == "printed"
    opening = 1 if printed else problem.channels
    return _policy(problem, _move_within_best, index, exploration, sits=True, opening=opening, printed=printed)


@inline
def _move_within_best(radio: Radio, parameters: Parameters, seat: Seat) -> None:
    score, chosen, floor = radio.score, radio.chosen[0], radio.top[len(radio.top) - 1]
    exact = find_floor(score, radio.top, parameters.best)
    for lane in range(len(chosen)):
        # Most users stay, and counting the channels above their own is enough to know it.
        if not exact and seat.turns[lane] >= parameters.opening:
            floor[lane] = just_above(score[chosen[lane], lane])
    mark(score, floor, radio.marks)
    for lane in range(len(chosen)):
        if seat.turns[lane] < parameters.opening:
            continue
        own, enough = score[chosen[lane], lane], count_marked(radio.marks, lane) >= parameters.best
        outranked = enough and own < floor[lane]
        bumped = radio.outcome[0, lane] & COLLIDED != 0 and not seat.seated[lane]
        if parameters.printed:
            bumped &= outranked != parameters.sits
        if bumped or outranked:
            for word in range(0 if enough else len(radio.marks)):
                radio.marks[word, lane] = all_in(word, len(score))
            list_marked(radio.marks, lane, radio.model.shortlist)
            count, cutoff = count_marked(radio.marks, lane), floor[lane]
            cutoff = cutoff if exact else ranked(radio, score, lane, count, parameters.best - 1, own)
            # A channel that has just overtaken this one is less likely to be taken than one that led all along.
            ceiling = np.inf if bumped else seat.earlier_score[chosen[lane], lane]
            chosen[lane] = _draw_among(radio, seat, lane, count, cutoff, ceiling)
        seat.seated[lane] = parameters.sits and not (bumped or outranked)
    copy_cells(seat.earlier_score, score)


@inline
def _draw_among(radio: Radio, seat: Seat, lane: int, count: int, cutoff: float, ceiling: float) -> Any:
    """Any of the shortlist that scores at least `cutoff` and, if there is one, scored at most `ceiling` before."""
    shortlist, climbers, leading, risen = radio.model.shortlist, radio.model.sorting[0], 0, 0
    for place in range(count):
        shortlist[np.uint64(leading)] = climbers[np.uint64(risen)] = channel = shortlist[place]
        leads = radio.score[channel, lane] >= cutoff
        leading, risen = leading + leads, risen + (leads & (seat.earlier_score[channel, lane] <= ceiling))
    drawn = np.uint64(draw_below(radio.key, radio.draws, lane, risen if risen else leading))
    return np.uint32(climbers[drawn]) if risen else shortlist[drawn]
