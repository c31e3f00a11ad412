"""Choosing the channels with the highest scores, under either tie rule."""

from typing import Any

import numpy as np

from osasim.compiling import inline
from osasim.compiling.steps import Call, call
from osasim.elementary import guessed, larger
from osasim.policies.cells import by_order
from osasim.policies.cutoffs import find_cutoff
from osasim.policies.marks import count_marked, first_marked, list_all_marked, mark, nth_marked
from osasim.policies.radio import Radio, draw_below
from osasim.schema import Floats
from osasim.streams import place_among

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
