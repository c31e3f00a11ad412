"""An upper bound for two-state channels: the optimum when every belief lives on a grid.

A belief between two nodes goes to one or the other at random, keeping its mean. The optimum is convex in each belief,
so that can only raise it. The channels move independently, so the values are one dense array with an axis for each,
and a step of the recursion is a few passes along single axes. Each channel has its own nodes, which are added where
the optimal policy goes and the value bends.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import kernel
from osasim.schema import Floats, Integers
from osasim.solvers.budget import Budget
from osasim.solvers.hidden_arms import HiddenArms
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.optimal.guides import Explorer, Guide, action_values, every_action, one_step_ahead
from osasim.solvers.value_iteration import at_start, iterate_values

_ENTRIES_PER_WORK = 22
_WORK_PER_PASS = 300
_LEAST_BEND = 0.002  # of a channel's reward: a coarse grid may hide a bend altogether
_ROUNDING = 1e-13


class Mixing(NamedTuple):
    """Row r of the result is `offset[r]`, plus the rows `source[r]` with the `weight[r]`. Each has 2 or 4 terms."""

    source: Integers
    weight: Floats
    offset: Floats


class BeliefGrid:
    def __init__(self, arms: HiddenArms, picks: int, horizon: Horizon, budget: Budget) -> None:
        self.arms, self.picks, self.horizon, self.budget = arms, picks, horizon, budget
        self.nodes = [_first_nodes(*ends) for ends in arms.transitions[:, :, 1]]
        self.value = np.zeros([len(nodes) for nodes in self.nodes])
        self.errors: list[tuple[float, int, float]] = []

    @property
    def guide(self) -> Guide:
        return one_step_ahead(self.arms, self.picks, self.horizon.discount, self.worth)

    def solve(self, tolerance: float) -> Value:
        """Bounds on the grid's own optimum. The start need not be a node, so the first slot is taken apart."""
        # Passes are quickest with the longest axis last.
        order, discount = np.argsort(self.value.shape, kind="stable"), self.horizon.discount
        recursion = _Recursion([self._moves(channel) for channel in order], self.picks, discount)
        later = self.horizon._replace(slots=self.horizon.slots - 1)
        guess, self.value = np.ascontiguousarray(self.value.transpose(order)), np.zeros(0)
        value, rest = iterate_values(recursion.sweep, guess, later, tolerance, self.budget, recursion.work)
        self.value = value.transpose(order.argsort())
        actions = every_action(len(self.nodes), self.picks)
        first = action_values(self.arms, actions, discount, self.worth, self.arms.start[None]).max()
        return at_start(first, Value(rest.lower * discount, rest.upper * discount), self.horizon)

    def survey(self, visits: int) -> float:
        """Find which cells add most to the bound, and estimate how much all of them add."""
        visited = Explorer(self.arms, self.picks, self.horizon, self.budget)
        share = visited.from_start(self.guide, visits, self._blur)
        chance, after = self.arms.successors(visited.beliefs, visited.actions[:, None])
        mass, landing = (share[:, None] * chance[:, 0]).ravel(), after[..., 1].reshape(chance.size, -1)
        brackets = [bracket(nodes, beliefs) for nodes, beliefs in zip(self.nodes, landing.T, strict=True)]
        nearest = [np.where(up > 0.5, ends[:, 1], ends[:, 0]) for ends, up in brackets]
        self.errors = []
        for channel, (nodes, (ends, up)) in enumerate(zip(self.nodes, brackets, strict=True)):
            cell, variance = ends[:, 0], up * (1 - up) * np.diff(nodes[ends])[:, 0] ** 2
            error = mass * variance * self._bend(channel, cell, nearest) / 2 if len(nodes) > 1 else 0 * mass
            order = np.argsort(landing[:, channel])
            totals, running = np.bincount(cell, error), error[order].cumsum()
            medians = landing[order[np.searchsorted(running, totals.cumsum() - totals / 2).clip(max=len(order) - 1)]]
            self.errors += [
                (totals[each], channel, self._split(channel, nodes[each : each + 2], medians[each, channel]))
                for each in np.flatnonzero(totals > _ROUNDING * running[-1])
            ]
        self.budget.allows(5 * landing.size)
        return sum(error for error, _, _ in self.errors) * self.horizon.weight()

    def refine(self, most_states: float) -> bool:
        """Split the cells that gain most for the states that they add. Says whether it split any."""
        counts, added = list(self.value.shape), [[] for _ in self.nodes]  # type: ignore[var-annotated]
        ranked = sorted(
            ((error * counts[channel], channel, node) for error, channel, node in self.errors), reverse=True
        )
        for gain, channel, node in ranked:
            if math.prod(counts) / counts[channel] * (counts[channel] + 1) > most_states or gain < ranked[0][0] / 8:
                continue
            counts[channel] += 1
            added[channel].append(node)
        for channel, new in enumerate(added):
            if new:
                old, self.nodes[channel] = self.nodes[channel], np.unique([*self.nodes[channel], *new])
                mixing = _mixing(old, self.nodes[channel][:, None], np.ones((len(self.nodes[channel]), 1)))
                self.value = _mixed(np.ascontiguousarray(self.value), channel, mixing)
        return any(added)

    def _moves(self, channel: int) -> tuple[Mixing, Mixing, Mixing]:
        """If not sensed; the few nodes that a look can lead to; and from those, if sensed."""
        nodes, arm = self.nodes[channel], self.arms.of_channels([channel])
        beliefs = np.column_stack([1 - nodes, nodes])[:, None]
        drifted, chance, sensed = arm.step(beliefs)
        looked = _mixing(nodes, sensed[:, 0, :, 1], chance[:, 0])
        kept = np.unique(looked.source[looked.weight > 0])
        source = np.searchsorted(kept, looked.source).clip(max=len(kept) - 1)
        return (
            _mixing(nodes, drifted[..., 1], np.ones((len(nodes), 1))),
            _mixing(nodes, nodes[kept, None], np.ones((len(kept), 1))),
            Mixing(source, looked.weight, arm.earnings(beliefs)[:, 0].copy()),
        )

    def worth(self, beliefs: Floats) -> Floats:
        first, worth = np.cumsum([0, *self.value.shape]), np.empty(len(beliefs))
        strides, flat = np.array(self.value.strides) // self.value.itemsize, self.value.ravel("K")
        corners = _interpolate(flat, strides, np.concatenate(self.nodes), first, beliefs[..., 1].copy(), worth)
        self.budget.allows(corners / 4 + beliefs.size * 1.5)
        return worth

    def _blur(self, beliefs: Floats, rng: np.random.Generator) -> Floats:
        for channel, nodes in enumerate(self.nodes):
            ends, up = bracket(nodes, beliefs[:, channel, 1])
            idle = nodes[np.where(rng.random(len(up)) < up, ends[:, 1], ends[:, 0])]
            beliefs[:, channel, 0], beliefs[:, channel, 1] = 1 - idle, idle
        return beliefs

    def _bend(self, channel: int, cell: Integers, nearest: list[Integers]) -> Floats:
        """The value's second derivative across each cell, from the slopes of the cells on either side."""
        nodes, slopes, middles = self.nodes[channel], [], []
        for side in ((cell - 1).clip(0), (cell + 1).clip(max=len(nodes) - 2)):
            low, high = (self.value[(*nearest[:channel], end, *nearest[channel + 1 :])] for end in (side, side + 1))
            slopes.append((high - low) / (nodes[side + 1] - nodes[side]))
            middles.append((nodes[side + 1] + nodes[side]) / 2)
        bend = (slopes[1] - slopes[0]) / (middles[1] - middles[0]).clip(_ROUNDING)
        return bend.clip(0) + _LEAST_BEND * self.arms.reward[channel, 1]

    def _split(self, channel: int, ends: Floats, landing: float) -> float:
        """A belief that drifts on from the landing: it is reached exactly. The first that is well inside will do."""
        p01, p11 = self.arms.transitions[channel, :, 1]
        slope, margin = p11 - p01, 0.3 * (ends[1] - ends[0])
        rest = p01 / (1 - slope) if slope < 1 else landing
        path = rest + (landing - rest) * slope ** np.unique([0, *np.geomspace(1, 1e6, 100).astype(int)])
        inside = np.minimum(path - ends[0], ends[1] - path).clip(max=margin)
        return float(path[inside.argmax()])


def first_states(arms: HiddenArms) -> int:
    return math.prod(len(_first_nodes(*ends)) for ends in arms.transitions[:, :, 1])


def _first_nodes(p01: float, p11: float) -> Floats:
    return np.unique([p01, p11, p01 / (p01 + (1 - p11)) if 0 < p01 != p11 else p01])


def bracket(nodes: Floats, wanted: Floats) -> tuple[Integers, Floats]:
    """The rising nodes on either side, as a new last axis, and the weight on the upper one."""
    below = (np.searchsorted(nodes, wanted, "right") - 1).clip(0, max(len(nodes) - 2, 0))
    above = (below + 1).clip(max=len(nodes) - 1)
    up = ((wanted - nodes[below]) / (nodes[above] - nodes[below]).clip(1e-300)).clip(0, 1)
    return np.stack([below, above], axis=-1), np.where(up * (1 - up) < _ROUNDING, up.round(), up)


def _mixing(nodes: Floats, after: Floats, chance: Floats) -> Mixing:
    """`after` and `chance` are [row, outcome]."""
    ends, up = bracket(nodes, after)
    source, weight = ends.reshape(len(ends), -1), (np.stack([1 - up, up], -1) * chance[..., None]).reshape(len(up), -1)
    order = np.argsort(weight == 0, axis=1, kind="stable")[:, : 2 if (weight > 0).sum(axis=1).max() <= 2 else 4]
    return Mixing(np.take_along_axis(source, order, 1), np.take_along_axis(weight, order, 1), np.zeros(len(up)))


def _mixed(value: Floats, axis: int, mixing: Mixing, room: Any = None, keep_higher: bool = False) -> Floats:
    """Along one axis. The result is written in `room`, if that is given."""
    shape = (*value.shape[:axis], len(mixing.offset), *value.shape[axis + 1 :])
    result = np.empty(shape) if room is None else room.reshape(-1)[: math.prod(shape)].reshape(shape)
    before = math.prod(shape[:axis])
    _mix(value.reshape(before, value.shape[axis], -1), *mixing, result.reshape(before, shape[axis], -1), keep_higher)
    return result


class _Recursion:
    """Actions share the passes of the axes on which they agree. Sensed axes stay short until the others are done."""

    def __init__(self, moves: list[tuple[Mixing, Mixing, Mixing]], picks: int, discount: float) -> None:
        self.moves = [*moves]
        self.moves[0] = (*(each._replace(weight=each.weight * discount) for each in moves[0][:2]), moves[0][2])  # type: ignore[assignment]
        self.passes: list[tuple[int, int, Mixing, int]] = []  # from which room, along which axis, and into which
        self.sizes, self.work = [0, 0], 0.0  # Rooms 0 and 1 are the sweep's two arrays.
        self._plan(0, [len(each[0].offset) for each in moves], 0, [], picks, {0, 1})
        self.rooms = [np.empty(size) for size in self.sizes[2:]]
        self.work += math.prod(len(each[0].offset) for each in moves) * 3 / _ENTRIES_PER_WORK

    def _plan(self, room: int, shape: list[int], axis: int, sensed: list[int], picks: int, held: set[int]) -> None:
        if axis == len(shape):
            for each in sensed[::-1]:
                room, shape = self._add(room, shape, each, self.moves[each][2], held, each == sensed[0])
            return
        may_rest = len(shape) - axis > picks
        if picks:
            kept = held | {room} if may_rest else held
            after = self._add(room, shape, axis, self.moves[axis][1], kept)
            self._plan(*after, axis + 1, [*sensed, axis], picks - 1, kept)
        if may_rest:
            self._plan(*self._add(room, shape, axis, self.moves[axis][0], held), axis + 1, sensed, picks, held)

    def _add(
        self, room: int, shape: list[int], axis: int, mixing: Mixing, held: set[int], last: bool = False
    ) -> tuple[int, list[int]]:
        shape = [*shape[:axis], len(mixing.offset), *shape[axis + 1 :]]
        into = 1 if last else min(set(range(len(self.sizes) + 1)) - held - {room})
        self.sizes += [0] * (into == len(self.sizes))
        self.sizes[into] = max(self.sizes[into], math.prod(shape))
        self.passes.append((room, axis, mixing, into))
        self.work += _WORK_PER_PASS + math.prod(shape) / _ENTRIES_PER_WORK
        return into, shape

    def sweep(self, value: Floats, following: Floats) -> None:
        rooms, held = [value, following, *self.rooms], {0: value}
        for room, axis, mixing, into in self.passes:
            held[into] = _mixed(held[room], axis, mixing, rooms[into], into == 1 and 1 in held)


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


@kernel
def _interpolate(value: Floats, strides: Integers, nodes: Floats, first: Integers, idle: Floats, worth: Floats) -> int:
    """Fill `worth` [point], and count the corners that it took."""
    places, weights, work = np.empty(2 ** len(strides), np.int64), np.empty(2 ** len(strides)), 0
    for point in range(len(idle)):
        corners, common, places[0], weights[0] = 1, 0, 0, 1.0
        for channel in range(len(strides)):
            belief, below, span = idle[point, channel], first[channel], first[channel + 1] - first[channel] - 1
            if not span:
                continue
            while span > 1:
                below += (span >> 1) * (nodes[below + (span >> 1)] <= belief)
                span -= span >> 1
            up = (belief - nodes[below]) / (nodes[below + 1] - nodes[below])
            common += (below - first[channel] + (up > 1 - _ROUNDING)) * strides[channel]
            if _ROUNDING <= up <= 1 - _ROUNDING:
                for corner in range(corners):
                    places[corners + corner], weights[corners + corner] = (
                        places[corner] + strides[channel],
                        weights[corner] * up,
                    )
                    weights[corner] *= 1 - up
                corners *= 2
        total = 0.0
        for corner in range(corners):
            total += weights[corner] * value[np.uint64(common + places[corner])]
        worth[point], work = total, work + corners
    return work
