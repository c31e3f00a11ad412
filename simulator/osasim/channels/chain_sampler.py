"""Drawing Markov occupancy 64 slots at a time.

Slot t has one uniform number u, and is idle if u < p01 (after a busy slot) or u < p11 (after an idle one).
The 64 numbers of a word are compared with both probabilities one binary digit at a time: digit j of all of
them is one output of the generator, and a dozen digits nearly always settle all 64 comparisons.
Each slot is then a map x -> constant XOR (carried AND x), and six doublings compose all the maps of a word.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osasim.channels.group import WORD, Occupancy, Words
from osasim.compiling import inline, kernel
from osasim.elementary import piece
from osasim.schema import Floats, Integers
from osasim.streams import random_bits, skipped

_ONE, _NONE, _ALL = np.uint64(1), np.uint64(0), ~np.uint64(0)
_CACHED_LANES = 256
_USUAL_DIGITS = 10  # drawn without a test, so that the loop vectorises; with more it is not unrolled, and does not


class Regime(NamedTuple):
    """The probabilities of each channel from `first_slot` until the next regime."""

    first_slot: int
    p01: Floats
    p11: Floats


def markov_occupancy(regimes: list[Regime], keys: NDArray[np.uint64]) -> Occupancy:
    """`keys` is [channel, replication]. A first regime with p01 = p11, for slot 0, sets the starting law."""
    (start, *later), last_state = regimes, np.zeros_like(keys)
    ends = [*(regime.first_slot for regime in later[1:]), np.iinfo(np.int64).max]

    def fill(words: Words, block_start: int) -> None:
        for (first_slot, p01, p11), end in zip(later, ends, strict=True):
            first, last = max(first_slot * (first_slot > 1), block_start), min(end, block_start + len(words) * WORD)
            # Only the first word has a slot with probabilities of its own.
            for own_first, own_last in ((first, min(last, WORD)), (max(first, WORD), last)):
                if own_first < own_last:
                    _draw(words, last_state, keys, (p01, p11, start.p01), block_start, own_first, own_last)

    return fill


class _Comparison(NamedTuple):
    """Of 64 numbers, those known to lie below a probability and those that equal it so far."""

    below: Any
    tied: Any


@inline
def _digits(probability: float) -> Any:
    return np.uint64(probability * 2.0**64) if probability < 1 else _NONE


class _Probability(NamedTuple):
    """The binary digits of two: that of the slots in the mask `opening`, and that of the rest."""

    digits: Any
    opening_digits: Any
    opening: Any
    certain: Any  # the slots in which it is 1


@inline
def _probability(usual: float, at_start: float, opening: Any) -> _Probability:
    certain = (~opening if usual >= 1 else _NONE) | (opening if at_start >= 1 else _NONE)
    return _Probability(_digits(usual), _digits(at_start), opening, certain)


@inline
def _after_digit(comparison: _Comparison, probability: _Probability, place: int, drawn: Any) -> _Comparison:
    digits, opening_digits, opening, _ = probability
    shift = np.uint64(63 - place)
    digit = (_NONE - (digits >> shift & _ONE)) & ~opening | (opening_digits >> shift) & opening
    differs = comparison.tied & (drawn ^ digit)
    return _Comparison(comparison.below | (differs & digit), comparison.tied ^ differs)


@inline
def _opened(probability: _Probability, needed: Any) -> _Comparison:
    return _Comparison(probability.certain, needed & ~probability.certain)


@inline
def _settled(stream: Any, place: int, comparisons: Any, probabilities: Any) -> tuple[Any, Any]:
    """Go on from a digit until the comparisons with p01 and p11 are decided. Gives the numbers below each."""
    (busy, idle), (p01, p11) = comparisons, probabilities
    while busy.tied | idle.tied and place < 64:
        for step in range(2):  # Two digits to a test, which is then less often guessed wrong.
            drawn = random_bits(stream, place + step)
            busy, idle = _after_digit(busy, p01, place + step, drawn), _after_digit(idle, p11, place + step, drawn)
        place += 2
    return busy.below, idle.below


@inline
def _composed(after_busy: Any, after_idle: Any, wanted: Any) -> tuple[Any, Any]:
    """Each slot's map from the state before the word. Slots outside the mask `wanted` pass their state on."""
    constant, carried = after_busy & wanted, (after_busy ^ after_idle) | ~wanted
    for doubling in range(6):
        distance = np.uint64(1 << doubling)
        constant ^= carried & (constant << distance)
        carried &= ~(~carried << distance)
    return constant, carried


@inline
def _last(word: Any) -> Any:
    """Its last slot, in all places."""
    return _NONE - (word >> np.uint64(63))


@inline
def _slots_before(slot: int) -> Any:
    return _ALL if slot >= WORD else (_ONE << np.uint64(max(slot, 0))) - _ONE


@kernel
def _draw(
    words: Words,
    last_state: Any,
    keys: Any,
    probabilities: tuple[Floats, Floats, Floats],
    block_start: int,
    first: int,
    last: int,
) -> None:
    """A lane is one word of one replication, so that the loops vectorise however few the replications are."""
    (p01, p11, at_start), replications, opening = probabilities, keys.shape[1], np.uint64(first == 0)
    end_word, together = (last - 1) // WORD + 1, max(_CACHED_LANES // replications, 1)
    # In a single word, slots that are not wanted need not be settled.
    needed, room = _slots_before(last - first // WORD * WORD), together * replications
    after_busy, busy_tied = np.empty(room, np.uint64), np.empty(room, np.uint64)
    after_idle, idle_tied = np.empty(room, np.uint64), np.empty(room, np.uint64)
    streams, late = np.empty(room, np.uint64), np.empty(room, np.uint64)
    for channel in range(len(keys)):
        busy_digits = _probability(p01[channel], at_start[channel], opening)
        idle_digits = _probability(p11[channel], at_start[channel], opening)
        busy_start, idle_start = _opened(busy_digits, needed), _opened(idle_digits, needed)
        first_word = first // WORD
        while first_word < end_word:
            count = min(together, end_word - first_word)
            for word in range(count):
                own = piece(streams, word, replications)
                for replication in range(replications):
                    own[replication] = skipped(keys[channel, replication], (first_word + word) * WORD)
            for lane in range(count * replications):
                busy, idle = busy_start, idle_start
                for place in range(_USUAL_DIGITS):
                    drawn = random_bits(streams[lane], place)
                    busy = _after_digit(busy, busy_digits, place, drawn)
                    idle = _after_digit(idle, idle_digits, place, drawn)
                after_busy[lane], busy_tied[lane] = busy
                after_idle[lane], idle_tied[lane] = idle
            undecided = np.uint64(0)
            for lane in range(count * replications):  # They are listed first, since a branch would often guess wrong.
                late[undecided] = lane
                undecided += np.uint64(busy_tied[lane] | idle_tied[lane] != 0)
            for each in late[:undecided]:
                so_far = _Comparison(after_busy[each], busy_tied[each]), _Comparison(after_idle[each], idle_tied[each])
                settled = _settled(streams[each], _USUAL_DIGITS, so_far, (busy_digits, idle_digits))
                after_busy[each], after_idle[each] = settled
            for word in range(count):
                start = (first_word + word) * WORD
                wanted = _slots_before(last - start) & ~_slots_before(first - start)
                busy_part, idle_part = piece(after_busy, word, replications), piece(after_idle, word, replications)
                previous, drawn_words = last_state[channel], words[(start - block_start) // WORD, channel]
                for lane in range(replications):
                    constant, carried = _composed(busy_part[lane], idle_part[lane], wanted)
                    previous[lane] = states = constant ^ (carried & _last(previous[lane]))
                    drawn_words[lane] = (states & wanted) | (drawn_words[lane] & ~wanted)
            first_word += count


class SparseChains(NamedTuple):
    """The same histories, where few channels are looked at and only their words are drawn."""

    p01: Floats
    p11: Floats
    start: Floats
    keys: Any  # [channel] of `entity_keys`
    replications: Integers
    slots: int
    latest: Any  # [channel, replication] the number of the last word drawn, or -1

    @classmethod
    def of(
        cls, p01: Floats, p11: Floats, start: Floats, keys: Any, replications: Integers, slots: int
    ) -> "SparseChains":
        return cls(p01, p11, start, keys, replications, slots, np.full((len(keys), len(replications)), -1, np.int32))


@inline
def catch_up(chains: SparseChains, words: Any, channel: Any, replication: int, slot: int) -> None:
    """Make `words[channel, replication]` right from this slot on. A chain soon forgets, so it seldom goes far back."""
    word = present = slot // WORD
    latest = chains.latest[channel, replication]
    if latest == present:
        return
    key, needed = random_bits(chains.keys[channel], chains.replications[replication]), _slots_before(chains.slots)
    states, undecided = _NONE, ~_slots_before(slot % WORD)
    while undecided and word > latest:
        p01 = _probability(chains.p01[channel], chains.start[channel], np.uint64(word == 0))
        p11 = _probability(chains.p11[channel], chains.start[channel], np.uint64(word == 0))
        opened = _opened(p01, needed), _opened(p11, needed)
        after_busy, after_idle = _settled(skipped(key, word * WORD), 0, opened, (p01, p11))
        constant, carried = _composed(after_busy, after_idle, _ALL)
        if word < present:
            constant, carried = _last(constant), _last(carried)
        states, undecided, word = states ^ (undecided & constant), undecided & carried, word - 1
    words[channel, replication] = states ^ (undecided & _last(words[channel, replication]))
    chains.latest[channel, replication] = present
