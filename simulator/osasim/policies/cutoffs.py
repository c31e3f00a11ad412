"""Finding the score at a given rank in each lane: by insertion for the first few, and otherwise by quickselect."""

from typing import Any

import numpy as np

from osasim.compiling import inline
from osasim.compiling.vectors import WIDTH, reaching
from osasim.elementary import just_above
from osasim.policies.cells import by_order
from osasim.policies.marks import all_in, count_marked, first_marked, list_marked, mark
from osasim.policies.radio import Radio
from osasim.schema import Floats
from osasim.streams import place_among

MOST_RANKS_BY_INSERTION = 9


@inline
def find_cutoff(radio: Radio, score: Floats, top: Floats, picks: int) -> bool:
    """Put the least of the best scores in the last row of `top`, and mark the channels that reach it.

    If it says that there may be ties, `radio.sure` has those above it. For many picks it looks one by one only at the
    channels that lie near the last slot's cutoff.
    """
    marks, sure, cutoff, slack = radio.marks, radio.sure, top[len(top) - 1], top[len(top) - 2]
    settled = find_floor(score, top, picks)
    while True:
        bound, tied, exact = top[len(top) - 3], not settled, settled
        for lane in range(len(bound)):
            bound[lane] = cutoff[lane] if exact else cutoff[lane] - slack[lane]
        mark(score, bound, marks)
        for lane in range(len(bound)):
            tied |= count_marked(marks, lane) > picks
        if not tied:
            return False
        for lane in range(len(bound)):
            bound[lane] = just_above(cutoff[lane] if exact else cutoff[lane] + slack[lane])
        mark(score, bound, sure)
        for lane in range(0 if exact else len(bound)):
            if slack[lane] or not count_marked(sure, lane) < picks <= count_marked(marks, lane):
                _close_in(radio, score, lane, picks, cutoff, slack)
                settled = True
        if settled == exact:
            return True


@inline
def _close_in(radio: Radio, score: Floats, lane: int, picks: int, cutoff: Floats, slack: Floats) -> None:
    """Find the cutoff among the channels that are sure, marked or neither. It overwrites the marks."""
    marks, sure, shortlist = radio.marks, radio.sure, radio.model.shortlist
    above, reaching_floor = count_marked(sure, lane), count_marked(marks, lane)
    rose, fell = above >= picks, reaching_floor < picks
    for word in range(len(marks)):
        high, middle = sure[word, lane], marks[word, lane]
        marks[word, lane] = high if rose else middle ^ (all_in(word, len(score)) if fell else high)
    count, rank = count_marked(marks, lane), picks - 1 - (0 if rose else reaching_floor if fell else above)
    found = score[first_marked(marks, lane), lane]
    if count < 64 or not _is_cutoff(score, lane, picks, found):  # So many may well be tied.
        list_marked(marks, lane, shortlist)
        found = ranked(radio, score, lane, count, rank, found)
    # The slack is half as much again as a move that it missed, and then ever less.
    wanted = 1.5 * abs(found - cutoff[lane]) if rose or fell else slack[lane] * (found != cutoff[lane]) * 0.98
    cutoff[lane], slack[lane] = found, wanted if wanted < np.inf else 0.0


@inline
def _is_cutoff(score: Floats, lane: int, picks: int, level: float) -> bool:
    above = reaching_level = 0
    for channel in range(len(score)):
        above, reaching_level = above + (score[channel, lane] > level), reaching_level + (score[channel, lane] >= level)
    return above < picks <= reaching_level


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
        pivot = parts[held, place_among(np.uint64(rank), count, count)]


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
    if picks > 3:
        return False
    for lane in range(top.shape[1]):
        highest, whole = (-np.inf, -np.inf, -np.inf, -np.inf), len(score) // WIDTH * WIDTH * (len(score) > 8 * WIDTH)
        for first in range(0, whole, WIDTH):  # In a long row, few vectors have anything to add.
            if reaching(score, first, lane, just_above(highest[2])):
                for channel in range(first, first + WIDTH):
                    highest = _sink(highest[0], highest[1], highest[2], score[np.uint64(channel), lane])
        for channel in range(whole, len(score)):
            highest = _sink(highest[0], highest[1], highest[2], score[np.uint64(channel), lane])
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
    # Three ranks to a pass spare most of the stores, and so do three channels where one pass is enough.
    singly = len(score) if count > 3 else len(score) % 3
    for channel in range(singly, len(score), 3):
        firsts, seconds, thirds = top[0], top[1], top[2]
        for lane in range(len(sinking)):
            sunk = _sink(firsts[lane], seconds[lane], thirds[lane], score[channel, lane])
            sunk = _sink(sunk[0], sunk[1], sunk[2], score[channel + 1, lane])
            firsts[lane], seconds[lane], thirds[lane], _ = _sink(sunk[0], sunk[1], sunk[2], score[channel + 2, lane])
    for channel in range(singly):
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
