"""From measured values to idle, busy and unknown, and choosing among the resulting channels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from osasim.captures.capture import Capture, Cells, sample, slot_blocks
from osasim.errors import InputError, suggestion
from osasim.schema import Integers

BUSY, IDLE, UNKNOWN = 0, 1, 2


class History(NamedTuple):
    states: NDArray[np.uint8]  # [slot, channel]
    gaps: Integers  # the slots that do not directly follow the slot before

    def part(self, first: int, stop: int) -> "History":
        return History(self.states[first:stop], self.gaps[(self.gaps > first) & (self.gaps < stop)] - first)

    def follows(self) -> NDArray[np.bool_]:
        """[slot] whether a transition into it can be counted."""
        follows = np.ones(len(self.states), np.bool_)
        follows[:1] = follows[self.gaps] = False
        return follows

    def cut(self, pieces: int) -> "History":
        """Each channel as so many consecutive pieces, side by side. A gap in one piece is a gap in all."""
        if pieces == 1:
            return self
        if not (slots := len(self.states) // pieces):
            raise InputError(f"cut = {pieces}: must be at most the {len(self.states)} slots")
        states = self.states[: slots * pieces].reshape(pieces, slots, -1).transpose(1, 2, 0).reshape(slots, -1)
        gaps = np.unique(self.gaps[self.gaps < slots * pieces] % slots)
        return History(np.ascontiguousarray(states), gaps[gaps > 0])


def is_binary(capture: Capture) -> bool:
    """Whether it is a 0/1 table, allowing for a few stray cells, which `by_value` then names."""
    known = sample(capture.values)
    return (
        (capture.bins is None or bool(capture.names))
        and len(known) > 0
        and bool(((known == 0) | (known == 1)).mean() >= 0.8)
    )


def by_threshold(capture: Capture, threshold_db: Cells) -> History:
    """Idle is strictly below the channel's threshold."""
    states = np.empty(capture.values.shape, np.uint8)
    for block in slot_blocks(states):
        power = capture.values[block]
        states[block] = (power < threshold_db).view(np.uint8) + np.isnan(power).view(np.uint8) * UNKNOWN
    return History(states, capture.gaps)


def by_value(capture: Capture, idle_value: float) -> History:
    """The table may hold one more value, which means busy."""
    known = sample(capture.values)
    others, counts = np.unique(known[known != idle_value], return_counts=True)
    busy_value = others[counts.argmax()] if len(others) else 1 - idle_value
    if idle_value in (0, 1) and 1 - idle_value in others:
        busy_value = 1 - idle_value
    states = np.empty(capture.values.shape, np.uint8)
    for block in slot_blocks(states):
        values = capture.values[block]
        idle, unknown = values == idle_value, np.isnan(values)
        if (stray := ~(idle | unknown | (values == busy_value))).any():
            slot, channel = np.argwhere(stray)[0]
            place = f"slot {block.start + slot}" if capture.lines is None else f"line {capture.lines[block][slot]}"
            raise InputError(
                f"{place}, channel {channel}: {values[slot, channel]:g} is neither the idle value {idle_value:g} nor "
                f"the busy value {busy_value:g}; a table of power needs a threshold instead"
            )
        states[block] = idle.view(np.uint8) + unknown.view(np.uint8) * UNKNOWN
    return History(states, capture.gaps)


def select(capture: Capture, columns: Sequence[int | str]) -> Capture:
    """The channels with these numbers (from 0) or header names, in this order."""
    count = capture.values.shape[1]
    by_name = {name.casefold(): place for place, name in reversed(list(enumerate(capture.names or ())))}
    places = []
    for column in columns:
        if isinstance(column, str) and column.casefold() not in by_name:
            hint = suggestion(column, capture.names[:50]) if capture.names else "it has no header, so give numbers"
            raise InputError(f"no column is called {column!r}; {hint}")
        if isinstance(column, int) and not 0 <= column < count:
            raise InputError(f"there is no column {column}; the channels are numbered from 0 to {count - 1}")
        places.append(by_name[column.casefold()] if isinstance(column, str) else column)
    names = [capture.names[place] if capture.names else f"column {place}" for place in places]
    return replace(capture.take(places), names=names)
