"""The tallies that every estimate and test is made from. None spans a gap in time or an unknown cell."""

from typing import Any, NamedTuple

import numpy as np

from osasim.captures.states import UNKNOWN, History
from osasim.compiling import kernel
from osasim.schema import Integers

PERIODS = 4
"""Drift is looked for between this many equal parts of a history."""
LONGEST_RUN = 100_000

_STATES = UNKNOWN + 1
_BATCH = 5000


class Tally(NamedTuple):
    """Axes of length 2 are a state, busy then idle."""

    cells: Integers  # [channel, period, state]
    pairs: Integers  # [channel, period, state, next state]
    triples: Integers  # [channel, state, next state, the state after that]


def tally(history: History) -> Tally:
    channels = history.states.shape[1]
    shapes = (PERIODS, 2), (PERIODS, 2, 2), (2, 2, 2)
    found = Tally(*(np.empty((channels, *shape), np.int64) for shape in shapes))
    known, follows = slice(UNKNOWN), history.follows()
    for first in range(0, channels, _BATCH):
        some = slice(first, first + _BATCH)
        states = np.ascontiguousarray(history.states[:, some])
        counts = np.zeros((PERIODS, states.shape[1], _STATES**3), np.int32)
        _count_triples(states, follows, counts)
        counts = counts.transpose(1, 0, 2).reshape(-1, PERIODS, _STATES, _STATES, _STATES)
        found.cells[some] = counts[..., known].sum(axis=(2, 3))
        found.pairs[some] = counts[..., known, known].sum(axis=2)
        found.triples[some] = counts[..., known, known, known].sum(axis=1)
    return found


def joint_transitions(history: History, first: Integers, second: Integers) -> Integers:
    """For pairs of channels: [pair, first's state, second's state, first's next state, second's next state]."""
    counts = np.zeros((len(first), _STATES**4), np.int32)
    _count_joint(history.states, history.follows(), first, second, counts)
    known = slice(UNKNOWN)
    return counts.reshape(-1, *[_STATES] * 4)[:, known, known, known, known].transpose(0, 1, 3, 2, 4).astype(np.int64)


def runs(history: History) -> Integers:
    """[whether its end was seen, state, length]: the runs whose beginning was seen, over all channels.

    Longer runs than `LONGEST_RUN` count as that long, with no end seen.
    """
    counts = np.zeros((2, _STATES, min(len(history.states), LONGEST_RUN) + 1), np.int64)
    _count_runs(history.states, history.follows(), counts)
    return counts[:, :UNKNOWN]


@kernel
def _count_triples(states: Any, follows: Any, counts: Any) -> None:
    """`counts` is [period, channel, the last three states in base 3]. The slot before a gap is unknown."""
    slots, channels = states.shape
    unknown = np.full(channels, UNKNOWN, np.uint8)
    for slot in range(slots):
        now, period = states[slot], counts[slot * PERIODS // slots]
        last = states[slot - 1] if follows[slot] else unknown
        before = states[slot - 2] if follows[slot] and follows[slot - 1] else unknown
        for channel in range(channels):
            period[channel, np.uint8((before[channel] * _STATES + last[channel]) * _STATES + now[channel])] += 1


@kernel
def _count_joint(states: Any, follows: Any, first: Any, second: Any, counts: Any) -> None:
    """`counts` is [pair, the first's transition and the second's, in base 3]."""
    slots, channels = states.shape
    move = np.empty(channels, np.uint8)
    for slot in range(slots):
        if follows[slot]:
            last, now = states[slot - 1], states[slot]
            for channel in range(channels):
                move[channel] = last[channel] * _STATES + now[channel]
            for pair in range(len(first)):
                counts[pair, np.uint8(move[np.uint64(first[pair])] * _STATES**2 + move[np.uint64(second[pair])])] += 1


@kernel
def _count_runs(states: Any, follows: Any, counts: Any) -> None:
    slots, channels = states.shape
    longest = counts.shape[2] - 1
    began = np.full(channels, -1)  # [channel] the first slot of its run, or -1 if that was not seen
    changed = np.empty(channels, np.uint32)
    for slot in range(1, slots + 1):
        joined = slot < slots and follows[slot]
        last, now = states[slot - 1], states[min(slot, slots - 1)]
        # The channels that change are listed first, since a branch on each one is mispredicted.
        changes = 0
        for channel in range(channels):
            changed[changes] = channel
            changes += (now[channel] != last[channel]) | (not joined)
        for channel in changed[:changes]:
            seen = joined & (now[channel] != UNKNOWN) & (last[channel] != UNKNOWN)
            if began[channel] >= 0:
                length = slot - began[channel]
                counts[int(seen & (length <= longest)), last[channel], min(length, longest)] += 1
            began[channel] = slot if seen else -1
