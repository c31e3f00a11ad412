"""Drawing the next state of a finite arm in constant time, by Walker's alias method.

A row of the transitions is cut into equal columns, and column c holds state c and at most one other. An arm's state is
kept as the place where its passive row begins, so that a move is two lookups and no conversion.
"""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import FiniteArms
from osasim.channels.group import Motion
from osasim.compiling import inline, kernel
from osasim.schema import Floats

_PLACES = np.uint64(51)
"""Binary places. With the number of a column, they fill a word."""


class AliasTables(NamedTuple):
    """A row is a kind, an action and a state. Rows begin at multiples of `2**shift`."""

    columns: Any
    shift: Any
    border: Any  # [entry] between the two states of column c: a number from c to c + 1
    outcomes: Any  # [entry x side] those states
    rewards: Floats  # [row]
    first_row: Any  # [channel]


def alias_motion(arms: FiniteArms) -> Motion:
    columns = arms.transitions.shape[-1]
    shift, rows = np.uint32((columns - 1).bit_length()), arms.transitions.reshape(-1, columns)
    border, outcomes = np.zeros(len(rows) << int(shift), np.uint64), np.zeros(2 * len(rows) << int(shift), np.uint32)
    _fill(rows, int(shift), border, outcomes)
    border.flags.writeable = outcomes.flags.writeable = False
    first_row = (arms.kind * 2 * columns).astype(np.uint32)
    tables = AliasTables(np.uint32(columns), shift, border, outcomes, arms.rewards.ravel(), first_row)
    start = (first_row + arms.start.astype(np.uint32)) << shift
    return Motion(tables, start, transition, place_in_row, _number, bool(arms.rewards[:, 0].any()))


@kernel
def _fill(rows: Floats, shift: int, border: Any, outcomes: Any) -> None:
    columns = rows.shape[1]
    share, other = np.empty(columns), np.empty(columns, np.int64)
    for row in range(len(rows)):
        for column in range(columns):
            share[column], other[column] = rows[row, column] * columns, column
        _top_up(share, other)
        first_row = row - row % (2 * columns)
        for column in range(columns):
            entry, own = (row << shift) + column, min(max(share[column], 0.0), 1.0)
            border[entry] = (np.uint64(column) << _PLACES) + np.uint64(own * 2.0**_PLACES)
            outcomes[2 * entry], outcomes[2 * entry + 1] = (
                first_row + column << shift,
                first_row + other[column] << shift,
            )


@inline
def _top_up(share: Floats, other: Any) -> None:
    """Fill each column that is short of 1 from one that has more."""
    donor = 0
    for column in range(len(share)):
        short = column
        while share[short] < 1:
            while donor < len(share) and share[donor] < 1:
                donor += 1
            if donor == len(share):  # Only rounding is left.
                break
            other[short] = donor
            share[donor] -= 1 - share[short]
            if donor > column:
                break
            short = donor  # It may now be short itself, and the outer loop has passed it.


@inline
def place_in_row(tables: AliasTables, bits: Any) -> Any:
    """A uniform number from 0 to the number of columns."""
    return (bits >> np.uint64(64) - _PLACES) * np.uint64(tables.columns)


@inline
def transition(tables: AliasTables, channel: int, state: Any, played: bool, place: Any) -> Any:
    """All is unsigned, so that no index is tested for its sign."""
    start = np.uint64(state) + np.uint64(tables.columns << tables.shift if played else np.uint32(0))
    entry, reward = start + (place >> _PLACES), tables.rewards[start >> np.uint64(tables.shift)]
    return tables.outcomes[entry + entry + np.uint64(place >= tables.border[entry])], reward, reward > 0


@inline
def _number(tables: AliasTables, channel: int, state: Any) -> float:
    return float(np.int32((state >> (tables.shift & 31)) - tables.first_row[channel]))
