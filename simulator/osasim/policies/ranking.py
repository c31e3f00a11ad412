"""Choosing the channels with the highest scores, under either tie rule."""

from typing import Any

import numpy as np

from osasim.compiling import inline
from osasim.elementary import guessed, larger
from osasim.policies.cells import by_order
from osasim.policies.marks import count_marked, list_marked, mark, mark_lane, nth_marked
from osasim.policies.radio import Radio, draw_below
from osasim.schema import Floats
from osasim.streams import uniform

MOST_RANKS_BY_INSERTION = 9


def _lead_across_lanes(score: Floats, best: Floats, chosen: Any) -> None:
    last = len(score) - 1
    for lane in range(len(best)):
        best[lane], chosen[lane] = score[0, lane], 0
    # Three channels to a pass spare most of the stores. Comparing the last one again changes nothing.
    for first in range(1, last + 1, 3):
        second, third = min(first + 1, last), min(first + 2, last)
        firsts, seconds, thirds = score[first], score[second], score[third]
        for lane in range(len(best)):
            leader = best[lane], chosen[lane]
            leader = _better(leader, firsts[lane], first)
            leader = _better(leader, seconds[lane], second)
            best[lane], chosen[lane] = _better(leader, thirds[lane], third)


@inline
def _better(leader: tuple[float, Any], score: float, channel: int) -> tuple[float, Any]:
    ahead = score > leader[0]
    return score if ahead else leader[0], np.uint32(channel) if ahead else leader[1]


def _lead_across_channels(score: Floats, best: Floats, chosen: Any) -> None:
    for lane in range(len(best)):
        highest, first = -np.inf, np.uint32(len(score) - 1)
        for channel in range(len(score)):
            highest = larger(highest, score[channel, lane])
        for channel in range(len(score)):
            first = min(first, np.uint32(channel if score[channel, lane] == highest else 2**31))
        best[lane], chosen[lane] = highest, first


_lead = by_order(_lead_across_lanes, _lead_across_channels)


@inline
def choose_one_best(radio: Radio) -> None:
    """`choose_best` for one pick, without the cost of compiling the general case."""
    chosen, best = radio.chosen[0], radio.top[0]
    last = chosen[0]
    _lead(radio.score, best, chosen)
    if len(chosen) == 1:  # With no other lane to work on, each step would wait for the one before.
        chosen[0] = guessed(chosen[0], last)
    if radio.model.random_ties:
        mark(radio.score, best, radio.marks)
        for lane in range(len(best)):
            tied = count_marked(radio.marks, lane)
            if tied > 1:
                chosen[lane] = nth_marked(radio.marks, lane, draw_below(radio.key, radio.draws, lane, tied))


@inline
def choose_best(radio: Radio) -> None:
    """Fill `radio.chosen`, in channel order, with the channels that lead `radio.score`."""
    select_best(radio, radio.score, radio.top, radio.marks, radio.chosen)


def chooser(per_slot: int) -> Any:
    return choose_one_best if per_slot == 1 else choose_best


@inline
def select_best(radio: Radio, score: Floats, top: Floats, marks: Any, chosen: Any) -> None:
    """Only the channels that reach a floor are looked at one by one. `top` has `SPARE_RANKS` more rows than `chosen`.

    For a few picks the floor is the exact cutoff. For many it is a guess, which is kept from slot to slot.
    """
    picks, floor, slack = len(chosen), top[len(top) - 1], top[len(top) - 2]
    exact = find_floor(score, top, picks)
    mark(score, floor, marks)
    for lane in range(len(floor)):
        count = count_marked(marks, lane)
        if count == picks:
            list_marked(marks, lane, chosen[:, lane])
            continue
        missed = count < picks
        if missed:
            count = len(score)
            mark_lane(score, lane, -np.inf, marks)
        list_marked(marks, lane, radio.model.shortlist)
        cutoff = floor[lane]
        if not exact:
            cutoff = ranked(radio, score, lane, count, picks - 1, floor[lane] + slack[lane])
            # The guess keeps some way below the cutoff: twice as far as it fell after a miss, and then ever less.
            wanted = (
                2 * (floor[lane] + slack[lane] - cutoff) if missed else slack[lane] * (1 - 0.03 * (count > picks + 4))
            )
            slack[lane] = wanted if 0 < wanted < np.inf else 0.0
            floor[lane] = cutoff - slack[lane]
        _take(radio, score, lane, count, cutoff, chosen)


@inline
def _take(radio: Radio, score: Floats, lane: int, count: int, cutoff: float, chosen: Any) -> None:
    """Of the shortlist, choose all above the cutoff, and fill the places left with those at it."""
    shortlist, open_places, equal, pick = radio.model.shortlist[:count], len(chosen), 0, 0
    for channel in shortlist:
        open_places, equal = open_places - (score[channel, lane] > cutoff), equal + (score[channel, lane] == cutoff)
    rivals = equal if radio.model.random_ties and equal > open_places else 0
    for channel in shortlist:
        admitted = (score[channel, lane] == cutoff) & (open_places > 0)
        if rivals > 0 and admitted:
            admitted = draw_below(radio.key, radio.draws, lane, rivals) < open_places
            rivals -= 1
        open_places -= admitted
        chosen[np.uint32(pick), lane] = channel
        pick += admitted | (score[channel, lane] > cutoff)
        if pick == len(chosen):
            break


@inline
def ranked(radio: Radio, score: Floats, lane: int, count: int, rank: int, pivot: float) -> float:
    """The score at a `rank`, from 0, among the first `count` of the shortlist. `pivot` is any guess at it.

    It is quickselect, without branches on the scores.
    """
    parts, shortlist, held = radio.model.sorting, radio.model.shortlist, 0
    for place in range(count):
        parts[0, place] = score[shortlist[place], lane]
    while True:
        values, lower = parts[held], parts[1 - held]
        above = below = 0
        for place in range(count):
            values[np.uint64(above)] = lower[np.uint64(below)] = value = values[place]
            above, below = above + (value > pivot), below + (value < pivot)
        if rank < above:
            count = above
        elif rank >= count - below:
            rank, count, held = rank - count + below, below, 1 - held
        else:
            return pivot
        pivot = parts[held, int(uniform(np.uint64(rank), count) * count)]


@inline
def find_ranked(radio: Radio, count: int, rank: Any) -> None:
    """Put in `radio.top[count]` each lane's score at its own `rank`, which runs from 0 to below `count`."""
    found, sorts = radio.top[count], count <= 2 * MOST_RANKS_BY_INSERTION
    if sorts:
        _sort_highest(radio.score, radio.top, count)
    for channel in range(0 if sorts else len(radio.score)):
        radio.model.shortlist[channel] = channel
    for lane in range(len(found)):
        own = rank[lane]
        found[lane] = (
            radio.top[own, lane] if sorts else ranked(radio, radio.score, lane, len(radio.score), own, found[lane])
        )


def _floor_across_lanes(score: Floats, top: Floats, picks: int) -> bool:
    if picks > MOST_RANKS_BY_INSERTION:
        return False
    _sort_highest(score, top, picks)
    for lane in range(top.shape[1]):
        top[len(top) - 1, lane] = top[picks - 1, lane]
    return True


def _floor_across_channels(score: Floats, top: Floats, picks: int) -> bool:
    if picks > 3 or len(score) > 100:
        return False
    for lane in range(top.shape[1]):
        highest = -np.inf, -np.inf, -np.inf, -np.inf
        for channel in range(len(score)):
            highest = _sink(highest[0], highest[1], highest[2], score[channel, lane])
        top[len(top) - 1, lane] = highest[picks - 1]
    return True


find_floor = by_order(_floor_across_lanes, _floor_across_channels)
"""Where insertion is quick, it puts the cutoff in the last row of `top`. Says whether it did."""


@inline
def _sort_highest(score: Floats, top: Floats, count: int) -> None:
    """Put each lane's highest scores, falling, in the first `count` rows of `top`. The next three are scratch."""
    sinking = top[count + 2]
    for rank in range(count + 2):
        for lane in range(len(sinking)):
            top[rank, lane] = -np.inf
    for channel in range(len(score)):
        # Three ranks to a pass spare most of the stores.
        for rank in range(0, min(count, channel + 1), 3):
            firsts, seconds, thirds = top[rank], top[rank + 1], top[rank + 2]
            if rank:
                for lane in range(len(sinking)):
                    sunk = _sink(firsts[lane], seconds[lane], thirds[lane], sinking[lane])
                    firsts[lane], seconds[lane], thirds[lane], sinking[lane] = sunk
            else:
                for lane in range(len(sinking)):
                    sunk = _sink(firsts[lane], seconds[lane], thirds[lane], score[channel, lane])
                    firsts[lane], seconds[lane], thirds[lane], sinking[lane] = sunk


@inline
def _sink(first: float, second: float, third: float, score: float) -> tuple[float, float, float, float]:
    """Three falling scores and one more, in order."""
    first, score = _in_order(first, score)
    second, score = _in_order(second, score)
    third, score = _in_order(third, score)
    return first, second, third, score


@inline
def _in_order(one: float, other: float) -> tuple[float, float]:
    return one if one > other else other, one if one < other else other


@inline
def nth_equal(score: Floats, lane: int, value: float, place: int) -> int:
    """Among the channels whose score is `value`, the one at `place`."""
    channel = equal_so_far = 0
    for other in range(len(score)):
        equal_so_far += score[other, lane] == value
        channel += equal_so_far <= place
    return channel


@inline
def rank_channels(score: Floats, order: Any) -> None:
    """Fill `order` with all the channels, by one lane's falling `score`. Ties go to the first.

    It is Shell's sort, which compiles far faster than NumPy's and needs no memory.
    """
    for channel in range(len(order)):
        order[channel] = channel
    gap = len(order)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for unsorted in range(gap, len(order)):
            channel, place = order[unsorted], unsorted
            while place >= gap and (score[channel], order[place - gap]) > (score[order[place - gap]], channel):
                order[place] = order[place - gap]
                place -= gap
            order[place] = channel
