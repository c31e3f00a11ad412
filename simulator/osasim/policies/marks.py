"""Sets of channels as bits. A vectorised pass marks those that reach a score, and only they are then visited."""

from typing import Any

import numpy as np

from osasim.compiling import inline
from osasim.compiling.vectors import WIDTH, reaching
from osasim.elementary import count_ones, lowest_one
from osasim.policies.cells import aligned, by_order
from osasim.schema import Floats

_WORD, _ONE, _NONE = 64, np.uint64(1), np.uint64(0)


def make_marks(channels: int, lanes: int) -> Any:
    """[word, lane]"""
    return aligned((-(-channels // _WORD), lanes), np.uint64)


@inline
def _bit(score: float, floor: float, place: int) -> Any:
    return _ONE << np.uint64(place) if score >= floor else _NONE


def _mark_across_lanes(score: Floats, floor: Floats, marks: Any) -> None:
    for word in range(len(marks)):
        own, scores = marks[word], score[word * _WORD : (word + 1) * _WORD]
        for lane in range(len(floor)):
            own[lane] = 0
        # Two channels to a pass spare half of the stores. Marking the last one again changes nothing.
        for first in range(0, len(scores), 2):
            second = min(first + 1, len(scores) - 1)
            firsts, seconds = scores[first], scores[second]
            for lane in range(len(floor)):
                own[lane] |= _bit(firsts[lane], floor[lane], first) | _bit(seconds[lane], floor[lane], second)


def _mark_across_channels(score: Floats, floor: Floats, marks: Any) -> None:
    if len(score) < WIDTH:
        for lane in range(len(floor)):
            marks[0, lane] = 0
            for channel in range(len(score)):
                marks[0, lane] |= _bit(score[channel, lane], floor[lane], channel)
        return
    whole, last = len(score) // _WORD, len(score) - WIDTH
    for lane in range(len(floor)):
        for word in range(whole):
            bits = _NONE
            for place in range(0, _WORD, WIDTH):
                bits |= reaching(score, word * _WORD + place, lane, floor[lane]) << np.uint64(place)
            marks[word, lane] = bits
        if whole < len(marks):
            first = whole * _WORD
            # The last vector ends with the last channel, and may begin in the word before.
            bits = (
                reaching(score, last, lane, floor[lane]) << np.uint64(_WORD - WIDTH) >> np.uint64(-len(score) % _WORD)
            )
            for place in range(0, last - first, WIDTH):
                bits |= reaching(score, first + place, lane, floor[lane]) << np.uint64(place)
            marks[whole, lane] = bits


mark = by_order(_mark_across_lanes, _mark_across_channels)
"""Of (score, floor, marks): in each lane, the channels whose score is at least that lane's floor."""


@inline
def all_in(word: int, channels: int) -> Any:
    """The marks of all the channels."""
    return ~_NONE >> np.uint64(max((word + 1) * _WORD - channels, 0))


@inline
def set_mark(marks: Any, channel: Any, lane: int, marked: bool) -> None:
    word, place = np.uint64(channel) // np.uint64(_WORD), np.uint64(channel) % np.uint64(_WORD)
    marks[word, lane] = marks[word, lane] & ~(_ONE << place) | np.uint64(marked) << place


@inline
def count_marked(marks: Any, lane: int) -> int:
    count = 0
    for word in range(len(marks)):
        count += count_ones(marks[word, lane])
    return count


@inline
def nth_marked(marks: Any, lane: int, place: int) -> int:
    word = 0
    while word < len(marks) - 1 and count_ones(marks[word, lane]) <= place:
        place, word = place - count_ones(marks[word, lane]), word + 1
    channel = 0
    for step in range(6):  # Bisection, since a loop of unknown length ends in a wrong guess.
        half = _WORD >> step + 1
        below = count_ones(marks[word, lane] << np.uint64(_WORD - channel - half))
        channel += half * (below <= place)
    return word * _WORD + channel


@inline
def first_marked(marks: Any, lane: int) -> int:
    word = 0
    while word < len(marks) - 1 and not marks[word, lane]:
        word += 1
    return word * _WORD + lowest_one(marks[word, lane])


@inline
def list_marked(marks: Any, lane: int, channels: Any) -> None:
    """In rising order. There must be room for them."""
    count = _NONE
    for word in range(len(marks)):
        bits = marks[word, lane]
        while bits:
            channels[count] = word * _WORD + lowest_one(bits)
            bits, count = bits & (bits - _ONE), count + _ONE


@inline
def list_all_marked(marks: Any, chosen: Any) -> None:
    """Every lane has as many marks as `chosen` has rows. The marks are used up."""
    if len(marks) > 1:
        for lane in range(chosen.shape[1]):
            list_marked(marks, lane, chosen[:, lane])
        return
    for pick in range(len(chosen)):
        for lane in range(chosen.shape[1]):
            bits = marks[0, lane]
            chosen[pick, lane], marks[0, lane] = lowest_one(bits), bits & (bits - _ONE)
