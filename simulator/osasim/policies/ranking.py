"""Choosing the channels with the highest scores, under either tie rule."""

from typing import Any

import numpy as np

from osasim.compiling import inline, subroutine
from osasim.policies.radio import Radio, draw_below
from osasim.schema import Floats
from osasim.streams import uniform

_MOST_RANKS_BY_INSERTION = 18


@inline
def choose_one_best(radio: Radio) -> None:
    """`choose_best` for one pick, without the cost of compiling the general case."""
    score, chosen, best = radio.score, radio.chosen[0], radio.top[0]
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
    if radio.model.random_ties:
        tied = radio.top[1]
        _count_equal(score, best, tied)
        for lane in range(len(best)):
            if tied[lane] > 1:
                place = draw_below(radio.key, radio.draws, lane, int(tied[lane]))
                chosen[lane] = nth_equal(score, lane, best[lane], place)


@inline
def _better(leader: tuple[float, Any], score: float, channel: int) -> tuple[float, Any]:
    ahead = score > leader[0]
    return score if ahead else leader[0], np.uint32(channel) if ahead else leader[1]


@inline
def _count_equal(score: Floats, value: Floats, count: Floats) -> None:
    for lane in range(len(count)):
        count[lane] = 0
    for channel in range(len(score)):
        for lane in range(len(count)):
            count[lane] += 1.0 if score[channel, lane] == value[lane] else 0.0


@inline
def nth_equal(score: Floats, lane: int, value: float, place: int) -> int:
    """Among the channels whose score is `value`, the one at `place`."""
    channel = equal_so_far = 0
    for other in range(len(score)):
        equal_so_far += score[other, lane] == value
        channel += equal_so_far <= place
    return channel


@inline
def choose_best(radio: Radio) -> None:
    """Fill `radio.chosen`, in channel order, with the channels that lead `radio.score`."""
    select_best(radio.score, radio.top, radio.chosen, radio.model.random_ties, radio.key, radio.draws)


@inline
def select_best(score: Floats, top: Floats, chosen: Any, random_ties: bool, key: Any, draws: Any) -> None:
    """`top` needs `SPARE_RANKS` rows more than `chosen` has."""
    find_cutoff(score, top, len(chosen))
    take_from_cutoff(score, top, chosen, random_ties, key, draws)


@inline
def take_from_cutoff(score: Floats, top: Floats, chosen: Any, random_ties: bool, key: Any, draws: Any) -> None:
    """Choose all above the cutoff, which is in `top[picks - 1]`, and fill the places left with those at it."""
    picks = len(chosen)
    cutoffs, above, equal = top[picks - 1], top[picks], top[picks + 1]
    for lane in range(len(cutoffs)):
        above[lane] = equal[lane] = 0
    for channel in range(len(score)):
        for lane in range(len(cutoffs)):
            above[lane] += 1.0 if score[channel, lane] > cutoffs[lane] else 0.0
            equal[lane] += 1.0 if score[channel, lane] == cutoffs[lane] else 0.0
    for lane in range(len(cutoffs)):
        cutoff, open_places, pick = cutoffs[lane], picks - int(above[lane]), 0
        rivals = int(equal[lane]) if random_ties and equal[lane] > open_places else 0
        for channel in range(len(score)):
            admitted = (score[channel, lane] == cutoff) & (open_places > 0)
            if rivals > 0 and admitted:
                admitted = draw_below(key, draws, lane, rivals) < open_places
                rivals -= 1
            open_places -= admitted
            chosen[np.uint32(pick), lane] = channel
            pick += admitted | (score[channel, lane] > cutoff)
            if pick == picks:
                break


@inline
def find_cutoff(score: Floats, top: Floats, count: int) -> None:
    """Put each lane's `count`-th highest score in `top[count - 1]`."""
    if count <= _MOST_RANKS_BY_INSERTION:
        sort_highest(score, top, count)
    else:
        for lane in range(score.shape[1]):
            top[count - 1, lane] = count - 1
        _partition(score, top[count - 1])


@inline
def find_ranked(score: Floats, top: Floats, count: int, rank: Any) -> None:
    """Put in `top[count]` each lane's score at its own `rank`, which runs from 0 to below `count`."""
    found = top[count]
    if count <= _MOST_RANKS_BY_INSERTION:
        sort_highest(score, top, count)
        for lane in range(len(found)):
            found[lane] = top[rank[lane], lane]
    else:
        for lane in range(len(found)):
            found[lane] = rank[lane]
        _partition(score, found)


@inline
def sort_highest(score: Floats, top: Floats, count: int) -> None:
    """Put each lane's highest scores, falling, in the first `count` rows of `top`. The next three are scratch."""
    sinking = top[count + 2]
    for rank in range(count + 2):
        for lane in range(len(sinking)):
            top[rank, lane] = -np.inf
    for channel in range(len(score)):
        for lane in range(len(sinking)):
            sinking[lane] = score[channel, lane]
        # Three ranks to a pass spare most of the stores.
        for rank in range(0, min(count, channel + 1), 3):
            firsts, seconds, thirds = top[rank], top[rank + 1], top[rank + 2]
            for lane in range(len(sinking)):
                first, rest = _in_order(firsts[lane], sinking[lane])
                second, rest = _in_order(seconds[lane], rest)
                third, rest = _in_order(thirds[lane], rest)
                firsts[lane], seconds[lane], thirds[lane], sinking[lane] = first, second, third, rest


@inline
def _in_order(one: float, other: float) -> tuple[float, float]:
    return one if one > other else other, one if one < other else other


@subroutine
def _partition(score: Floats, cutoff: Floats) -> None:
    """Replace the ranks in `cutoff` by the scores that have them.

    It is quickselect, without branches on the scores. A lane's first pivot is the answer of the lane before.
    """
    parts, pivot = np.empty((2, len(score))), score[0, 0]
    for lane in range(len(cutoff)):
        wanted, size, held = int(cutoff[lane]), len(score), 0
        for channel in range(size):
            parts[0, channel] = score[channel, lane]
        while True:
            values, lower = parts[held], parts[1 - held]
            above = below = 0
            for place in range(size):
                values[np.uint64(above)] = lower[np.uint64(below)] = value = values[place]
                above, below = above + (value > pivot), below + (value < pivot)
            if wanted < above:
                size = above
            elif wanted >= size - below:
                wanted, size, held = wanted - size + below, below, 1 - held
            else:
                break
            pivot = parts[held, int(uniform(np.uint64(wanted), size) * size)]
        cutoff[lane] = pivot


def chooser(per_slot: int) -> Any:
    return choose_one_best if per_slot == 1 else choose_best


@inline
def choose_highest_ranks(radio: Radio, ranks: int) -> None:
    """`choose_best`, for scores among 0, 1, ..., `ranks` - 1. The cutoff is found one binary digit at a time."""
    score, picks = radio.score, len(radio.chosen)
    cutoff, count = radio.top[picks - 1], radio.top[picks]
    for lane in range(len(cutoff)):
        cutoff[lane] = count[lane] = 0
    digit = 1
    while 2 * digit < ranks:
        digit *= 2
    while digit:
        for channel in range(len(score)):
            for lane in range(len(count)):
                count[lane] += 1.0 if score[channel, lane] >= cutoff[lane] + digit else 0.0
        for lane in range(len(cutoff)):
            cutoff[lane] += digit * (count[lane] >= picks)
            count[lane] = 0
        digit //= 2
    take_from_cutoff(score, radio.top, radio.chosen, radio.model.random_ties, radio.key, radio.draws)


@inline
def _choose_one(radio: Radio, ranks: int) -> None:
    choose_one_best(radio)


def rank_chooser(per_slot: int) -> Any:
    return _choose_one if per_slot == 1 else choose_highest_ranks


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
