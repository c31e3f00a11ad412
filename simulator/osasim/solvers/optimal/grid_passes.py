"""One step of the recursion on a grid of beliefs, as passes along single axes of dense arrays.

The values are held in blocks. Either one block covers the grid, or each action has a block in which its channels
are at the two ends of their range: with perfect sensing, no other belief follows a slot.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import kernel
from osasim.schema import Floats, Integers

_ENTRIES_PER_WORK = 22
_WORK_PER_PASS = 300
_ROUNDING = 1e-13


class Mixing(NamedTuple):
    """Row r of the result is `offset[r]`, plus the rows `source[r]` with the `weight[r]`. Each has 2 or 4 terms."""

    source: Integers
    weight: Floats
    offset: Floats

    def rows(self, chosen: Any) -> "Mixing":
        return Mixing(*(field[chosen] for field in self))


class AxisMoves(NamedTuple):
    rest: Mixing  # if the channel is not sensed
    fresh: Mixing  # picks the few nodes that a look can lead to
    look: Mixing  # from those, if it is sensed


def bracket(nodes: Floats, wanted: Floats) -> tuple[Integers, Floats]:
    """The rising nodes on either side, as a new last axis, and the weight on the upper one."""
    below = (np.searchsorted(nodes, wanted, "right") - 1).clip(0, max(len(nodes) - 2, 0))
    above = (below + 1).clip(max=len(nodes) - 1)
    up = ((wanted - nodes[below]) / (nodes[above] - nodes[below]).clip(1e-300)).clip(0, 1)
    return np.stack([below, above], axis=-1), np.where(up * (1 - up) < _ROUNDING, up.round(), up)


def mixing_to(nodes: Floats, after: Floats, chance: Floats) -> Mixing:
    """`after` and `chance` are [row, outcome]."""
    ends, up = bracket(nodes, after)
    source, weight = ends.reshape(len(ends), -1), (np.stack([1 - up, up], -1) * chance[..., None]).reshape(len(up), -1)
    order = np.argsort(weight == 0, axis=1, kind="stable")[:, : 2 if (weight > 0).sum(axis=1).max() <= 2 else 4]
    return Mixing(np.take_along_axis(source, order, 1), np.take_along_axis(weight, order, 1), np.zeros(len(up)))


def mixed(value: Floats, axis: int, mixing: Mixing, room: Any = None, keep_higher: bool = False) -> Floats:
    """Along one axis. The result is written in `room`, if that is given."""
    shape = (*value.shape[:axis], len(mixing.offset), *value.shape[axis + 1 :])
    result = np.empty(shape) if room is None else room.reshape(-1)[: math.prod(shape)].reshape(shape)
    before = math.prod(shape[:axis])
    _mix(value.reshape(before, value.shape[axis], -1), *mixing, result.reshape(before, shape[axis], -1), keep_higher)
    return result


class Recursion:
    """Actions share the passes of the axes on which they agree. Sensed axes stay short until the others are done.

    `blocks` lists the short axes of each block. A room is an array: first the blocks before the step, then those
    after it, and then scratch.
    """

    def __init__(self, moves: list[AxisMoves], picks: int, discount: float, blocks: list[tuple[int, ...]]) -> None:
        self.moves, self.discount, self.blocks = moves, discount, blocks
        self.shapes = [
            [2 if axis in short else len(each.rest.offset) for axis, each in enumerate(moves)] for short in blocks
        ]
        self.passes: list[tuple[int, int, Mixing, int]] = []  # from which room, along which axis, and into which
        self.sizes = [math.prod(shape) for shape in self.shapes] * 2
        self.work = 1.5 * sum(self.sizes) / _ENTRIES_PER_WORK
        held = set(range(2 * len(blocks)))
        if blocks == [()]:
            self._plan(0, self.shapes[0], 0, [], picks, held)
        for room, sensed in enumerate(blocks if blocks != [()] else []):
            shape = self.shapes[room]
            for axis in sorted(set(range(len(moves))) - set(sensed)):
                room, shape = self._add(room, shape, axis, moves[axis].rest, held)
            self._offer(room, shape, sensed, held | {room})
        self.scratch = [np.empty(size) for size in self.sizes[len(held) :]]

    def views(self, flat: Floats) -> list[Floats]:
        ends = itertools.pairwise(np.cumsum([0, *self.sizes[: len(self.blocks)]]))
        return [flat[first:end].reshape(shape) for (first, end), shape in zip(ends, self.shapes, strict=True)]

    def sweep(self, value: Floats, following: Floats) -> None:
        rooms, count = [*self.views(value), *self.views(following), *self.scratch], len(self.blocks)
        held = dict(enumerate(rooms[:count]))
        for room, axis, mixing, into in self.passes:
            held[into] = mixed(held[room], axis, mixing, rooms[into], into < 2 * count and into in held)

    def _plan(self, room: int, shape: list[int], axis: int, sensed: list[int], picks: int, held: set[int]) -> None:
        if axis == len(shape):
            self._offer(room, shape, tuple(sensed), held)
            return
        may_rest = len(shape) - axis > picks
        if picks:
            kept = held | {room} if may_rest else held
            after = self._add(room, shape, axis, self.moves[axis].fresh, kept)
            self._plan(*after, axis + 1, [*sensed, axis], picks - 1, kept)
        if may_rest:
            self._plan(*self._add(room, shape, axis, self.moves[axis].rest, held), axis + 1, sensed, picks, held)

    def _offer(self, source: int, whole: list[int], sensed: tuple[int, ...], held: set[int]) -> None:
        """Let every block take the value of one action, where that is higher than its own."""
        for block, short in enumerate(self.blocks):
            room, shape = source, whole
            for axis in sorted(set(short) - set(sensed)):
                room, shape = self._add(room, shape, axis, self.moves[axis].fresh, held)
            for turn, axis in enumerate(sensed[::-1]):
                look = self.moves[axis].look.rows([0, -1] if axis in short else slice(None))
                look = look if turn else look._replace(weight=look.weight * self.discount)
                into = len(self.blocks) + block if axis == sensed[0] else None
                room, shape = self._add(room, shape, axis, look, held, into)

    def _add(
        self, room: int, shape: list[int], axis: int, mixing: Mixing, held: set[int], into: int | None = None
    ) -> tuple[int, list[int]]:
        shape = [*shape[:axis], len(mixing.offset), *shape[axis + 1 :]]
        into = into or min(set(range(len(self.sizes) + 1)) - held - {room})
        self.sizes += [0] * (into == len(self.sizes))
        self.sizes[into] = max(self.sizes[into], math.prod(shape))
        self.passes.append((room, axis, mixing, into))
        self.work += _WORK_PER_PASS + math.prod(shape) / _ENTRIES_PER_WORK
        return into, shape


@kernel
def _mix(value: Floats, source: Integers, weight: Floats, offset: Floats, result: Floats, keep_higher: bool) -> None:
    """The arrays are [before, axis, after]."""
    rows, after, wide = len(offset), value.shape[2], source.shape[1] > 2
    for before in range(len(value)):
        own = value[before]
        if after == 1:
            for row in range(rows):
                total = offset[row] + weight[row, 0] * own[np.uint32(source[row, 0]), 0]
                total += weight[row, 1] * own[np.uint32(source[row, 1]), 0]
                if wide:
                    total += weight[row, 2] * own[np.uint32(source[row, 2]), 0]
                    total += weight[row, 3] * own[np.uint32(source[row, 3]), 0]
                result[before, row, 0] = max(total, result[before, row, 0]) if keep_higher else total
            continue
        for row in range(rows):
            a, b, c, d = source[row, 0], source[row, 1], source[row, -2], source[row, -1]
            a, b, c, d = np.uint32(a), np.uint32(b), np.uint32(c), np.uint32(d)
            wa, wb, wc, wd, base = weight[row, 0], weight[row, 1], weight[row, -2], weight[row, -1], offset[row]
            for place in range(after):
                total = base + wa * own[a, place] + wb * own[b, place]
                if wide:
                    total += wc * own[c, place] + wd * own[d, place]
                if keep_higher:
                    old = result[before, row, place]
                    total = total if total > old else old
                result[before, row, place] = total
