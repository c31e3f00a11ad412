"""Choosing the channels with the highest scores, under either tie rule."""

from typing import Any

import numpy as np

from osasim.compiling import inline
from osasim.compiling.steps import Call, call
from osasim.compiling.vectors import WIDTH, reaching
from osasim.elementary import guessed, just_above, larger
from osasim.policies.cells import by_order
from osasim.policies.marks import all_in, count_marked, first_marked, list_all_marked, list_marked, mark, nth_marked
from osasim.policies.radio import Radio, draw_below
from osasim.schema import Floats
from osasim.streams import place_among

MOST_RANKS_BY_INSERTION = 9
_ONE = np.uint64(1)


def _lead_across_lanes(score: Floats, top: Floats, chosen: Any, marks: Any) -> None:
    # A channel's number is as wide as its score here, so that one comparison serves both.
    best, leading = top[0], top[1]
    for lane in range(len(best)):
        best[lane], leading[lane] = _best_with_three((score[0, lane], 0.0), score, 1, lane)
    for first in range(4, len(score), 3):
        for lane in range(len(best)):
            best[lane], leading[lane] = _best_with_three((best[lane], leading[lane]), score, first, lane)
    for lane in range(len(best)):
        chosen[lane] = np.int32(leading[lane])


@inline
def _best_with_three(leader: tuple[float, float], score: Floats, first: int, lane: int) -> tuple[float, float]:
    """Three channels to a pass spare most of the stores. Comparing the last one again changes nothing."""
    best, leading = leader
    for step in range(3):
        channel = min(first + step, len(score) - 1)
        own = score[np.uint64(channel), lane]
        best, leading = own if own > best else best, float(channel) if own > best else leading
    return best, leading


def _lead_across_channels(score: Floats, top: Floats, chosen: Any, marks: Any) -> None:
    best = top[0]
    for lane in range(len(best)):
        highest = -np.inf
        for channel in range(len(score)):
            highest = larger(highest, score[channel, lane])
        best[lane] = highest
    mark(score, best, marks)
    for lane in range(len(best)):
        chosen[lane] = first_marked(marks, lane)


_lead = by_order(_lead_across_lanes, _lead_across_channels)
_mark_leaders = by_order(lambda score, best, marks: mark(score, best, marks), lambda score, best, marks: None)
"""Unless `_lead` has marked them already."""


@inline
def choose_one_best(radio: Radio) -> None:
    """`choose_best` for one pick, without the cost of compiling the general case."""
    select_one_best(radio, radio.score)


@inline
def select_one_best(radio: Radio, score: Floats) -> None:
    _take_first_best(radio, score)
    if radio.model.random_ties:
        _draw_among_best(radio, score)


@inline
def _take_first_best(radio: Radio, score: Floats) -> None:
    chosen, last = radio.chosen[0], radio.chosen[0, 0]
    _lead(score, radio.top, chosen, radio.marks)
    if len(chosen) == 1:  # With no other lane to work on, each step would wait for the one before.
        chosen[0] = guessed(chosen[0], last)


@inline
def _draw_among_best(radio: Radio, score: Floats) -> None:
    _mark_leaders(score, radio.top[0], radio.marks)
    for lane in range(len(radio.slot)):
        tied = count_marked(radio.marks, lane)
        if tied > 1:
            radio.chosen[0, lane] = nth_marked(radio.marks, lane, draw_below(radio.key, radio.draws, lane, tied))


@inline
def choose_best(radio: Radio) -> None:
    """Fill `radio.chosen`, in channel order, with the channels that lead `radio.score`."""
    select_best(radio, radio.score, radio.top, radio.chosen)


def chooser(per_slot: int) -> Any:
    return choose_one_best if per_slot == 1 else choose_best


def choosing(radio: Radio) -> list[Call]:
    """The same as steps, of which only those that are needed are compiled."""
    if len(radio.chosen) > 1:
        return [call(choose_best, radio)]
    return [
        call(step, radio, radio.score) for step in (_take_first_best, _draw_among_best)[: 1 + radio.model.random_ties]
    ]


@inline
def select_best(radio: Radio, score: Floats, top: Floats, chosen: Any) -> None:
    """`top` has `SPARE_RANKS` more rows than `chosen`."""
    if find_cutoff(radio, score, top, len(chosen)):
        for lane in range(top.shape[1]):
            _break_ties(radio, lane, len(chosen))
    list_all_marked(radio.marks, chosen)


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
def _break_ties(radio: Radio, lane: int, picks: int) -> None:
    """Of the marked channels that are not sure, keep as many as there are places left."""
    marks, sure, key, draws = radio.marks, radio.sure, radio.key[lane], radio.draws[lane]
    places, surplus = picks - count_marked(sure, lane), count_marked(marks, lane) - picks
    by_chance, rivals = radio.model.random_ties and surplus > 0, places + surplus
    for word in range(len(marks) if surplus else 0):
        kept, tied = sure[word, lane], marks[word, lane] ^ sure[word, lane]
        while tied and places:
            admitted = place_among(key, draws, rivals) < places if by_chance else True
            first = tied & (~tied + _ONE)
            kept, tied, places = kept | first * np.uint64(admitted), tied ^ first, places - admitted
            draws, rivals = draws + by_chance, rivals - 1
        marks[word, lane] = kept
    radio.draws[lane] = draws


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
