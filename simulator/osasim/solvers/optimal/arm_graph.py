"""Each arm as a finite graph, which is all that the exact solvers know of a model.

A node is one state of one kind of arm. Equal channels are of one kind, and so share their nodes. Within a kind
the nodes go by falling belief.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import FiniteArms
from osasim.errors import TooLargeError
from osasim.problem import Problem
from osasim.schema import Floats, Integers
from osasim.solvers.arm_step import ArmStep, require_independent_looks, step
from osasim.solvers.budget import Budget

PASSIVE, ACTIVE = range(2)
MAX_NODES = 1_000_000
WORK_PER_NODE, WORK_PER_LAYER = 100, 2000
_MAX_LAYERS = 30_000  # over all kinds


class Moves(NamedTuple):
    """With a switching cost every node comes twice: 2 n is node n just sensed, and 2 n + 1 is node n not."""

    reward: Floats  # [node, action]
    earning: Floats  # [node] the part of the active reward that is lost if the channel is passed over
    sends: Floats  # [node]
    branches: Any  # [node, action] how many targets there are
    target: Any  # [node, action, branch]
    chance: Floats  # [node, action, branch]


class Nodes(NamedTuple):
    """How the states of the channels map to nodes, before any doubling."""

    state: Floats  # [node]
    first: Integers  # [channel] its first node
    end: Integers  # [channel] one past its last
    start: Integers  # [channel]
    after: Any  # [observation, node] the nearest node to the next state
    copies: int  # of each node in `Moves`
    in_plain_view: bool  # finite arms: the node is `first` plus the state


class ArmGraph(NamedTuple):
    moves: Moves
    nodes: Nodes


class Kind(NamedTuple):
    """The fields of `Moves` and `Nodes` for one kind, numbered from 0. A branch that cannot happen has target -1."""

    state: Floats
    after: Any
    reward: Floats
    earning: Floats
    sends: Floats
    target: Any
    chance: Floats


def exact_graph(problem: Problem, slots: int, budget: Budget | None = None) -> ArmGraph:
    """Every state that so many slots can reach."""

    def build(channel: int, starts: Floats, most_layers: int) -> Kind:
        states = reachable(problem, channel, starts, slots - 1, most_layers)
        if budget:
            budget.spend(WORK_PER_NODE * len(states) + WORK_PER_LAYER * min(len(states), slots))
        return rounded(states, step(problem, channel, states))

    return join_kinds(problem, build)


def kinds(problem: Problem) -> list[Integers]:
    """The channels that can stand in for each other. A radio that uses only one tries the kinds in this order."""
    arms = problem.arms
    if isinstance(arms, FiniteArms):
        traits = [arms.kind]
    else:
        traits = [*arms._replace(start=np.zeros(problem.channels)), *problem.sensor]
    if problem.uses_one and problem.sensor.send_if_busy.any():  # Then it matters which is tried first.
        traits.append(np.arange(problem.channels))
    members: dict[bytes, list[int]] = {}
    for channel, row in enumerate(np.column_stack(traits)):
        members.setdefault(row.tobytes(), []).append(channel)
    groups = [np.array(each) for each in members.values()]
    return sorted(groups, key=lambda group: -arms.reward_slope[group[0]]) if problem.uses_one else groups  # type: ignore[union-attr]


def nearest(states: Floats, wanted: Any) -> Integers:
    """The places of the nearest of the falling `states`."""
    below = np.searchsorted(-states, -wanted).clip(max=len(states) - 1)
    above = (below - 1).clip(min=0)
    return np.where(states[above] - wanted < wanted - states[below], above, below)


def reachable(
    problem: Problem, channel: int, starts: Floats, slots: int | None, most_layers: int, spacing: float = 0.0
) -> Floats:
    """The states within so many slots, falling. Only equal states merge, unless there is a `spacing`."""
    found: dict[float, float] = {}
    layer = starts
    for depth in range(most_layers):
        cells = np.round(layer / spacing) if spacing else layer
        new = {cell: state for cell, state in zip(cells.tolist(), layer.tolist(), strict=True) if cell not in found}
        found |= new
        if not new or depth == slots:
            return np.unique([*found.values(), *starts])[::-1]
        if len(found) * 3 > MAX_NODES:
            break
        layer = step(problem, channel, np.array(list(new.values()))).after.ravel()
    raise TooLargeError("the channels have too many beliefs")


def rounded(states: Floats, moved: ArmStep) -> Kind:
    after, ones = nearest(states, moved.after), np.ones_like(states)
    chance = np.array([[ones, 0 * ones], [1 - moved.success, moved.success]])
    target = np.where(chance > 0, after[[[0, 0], [1, 2]]], -1)
    reward = np.column_stack([0 * ones, moved.earning])
    return Kind(states, after, reward, moved.earning, moved.sends, *(np.moveaxis(a, -1, 0) for a in (target, chance)))


def _finite_kind(arms: FiniteArms, kind: int) -> Kind:
    count = arms.states[kind]
    chance, states = arms.transitions[kind, :, :count, :count].swapaxes(0, 1), np.arange(count)
    reward, target = arms.rewards[kind, :, :count].T, np.where(chance > 0, states, -1)
    return Kind(states * 1.0, np.tile(states, (3, 1)), reward, np.zeros(count), np.zeros(count), target, chance)


def join_kinds(problem: Problem, build: Callable[[int, Floats, int], Kind]) -> ArmGraph:
    """`build` is given a channel of the kind, the starts of all of them, and how many slots it may look ahead."""
    require_independent_looks(problem)
    arms, groups, parts, count = problem.arms, kinds(problem), [], 0
    first, end, start = np.zeros((3, problem.channels), np.int64)
    for group in groups:
        if isinstance(arms, FiniteArms):
            part, start[group] = _finite_kind(arms, arms.kind[group[0]]), arms.start[group]
        else:
            part = build(group[0], arms.start[group], _MAX_LAYERS // len(groups))
            start[group] = nearest(part.state, arms.start[group])
        parts.append(
            part._replace(after=part.after.T + count, target=np.where(part.target < 0, -1, part.target + count))
        )
        first[group], end[group] = count, count + len(part.state)
        if (count := count + len(part.state)) > MAX_NODES:
            raise TooLargeError("the channels have too many beliefs")
    widest = max(part.target.shape[-1] for part in parts)
    whole = Kind(*map(np.concatenate, zip(*(_widened(part, widest) for part in parts), strict=True)))
    copies, after = 2 if problem.switching_cost else 1, np.ascontiguousarray(whole.after.T, np.int32)
    nodes = Nodes(whole.state, first, end, first + start, after, copies, isinstance(arms, FiniteArms))
    return ArmGraph(_moves(whole, problem.switching_cost), nodes)


def _widened(kind: Kind, branches: int) -> Kind:
    padding = [(0, 0), (0, 0), (0, branches - kind.target.shape[-1])]
    return kind._replace(target=np.pad(kind.target, padding, constant_values=-1), chance=np.pad(kind.chance, padding))


def _moves(whole: Kind, switching_cost: float) -> Moves:
    possible = whole.target >= 0
    branches = possible.sum(axis=-1)
    order = np.argsort(~possible, axis=-1, kind="stable")[..., : branches.max()]
    target, chance = (np.take_along_axis(field, order, -1) for field in (whole.target.clip(min=0), whole.chance))
    moves = Moves(whole.reward, whole.earning, whole.sends, branches.astype(np.int32), target.astype(np.int32), chance)
    if switching_cost:
        moves = Moves(*(np.repeat(field, 2, axis=0) for field in moves))
        moves.reward[1::2, ACTIVE] -= switching_cost
        moves.target[:] *= 2
        moves.target[:, PASSIVE] += 1
    return Moves(*map(np.ascontiguousarray, moves))
