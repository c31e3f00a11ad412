"""Policies that look a channel's priority up in a table of its states."""

from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.policies.cells import each_cell
from osasim.policies.policy import Policy
from osasim.policies.radio import Radio
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.solvers.relaxation.arm_table import ArmTable
from osasim.solvers.relaxation.lagrangian import simplifications


class Lookup(NamedTuple):
    """How to find a channel's state in an `ArmTable`."""

    label: Floats  # [state]
    first: Any  # [channel] its first state
    last: Any  # [channel]
    finite: bool


def make_lookup(problem: Problem, table: ArmTable) -> Lookup:
    first, last = table.first[table.kind], table.first[table.kind + 1] - 1
    return Lookup(table.label, first, last, problem.model.numbered_states)


@inline
def nearest_state(lookup: Lookup, channel: int, belief: float) -> Any:
    if lookup.finite:
        return np.uint32(lookup.first[channel] + int(belief))
    below = last_at_most(lookup.label, lookup.first[channel], lookup.last[channel], belief)
    above = min(below + 1, lookup.last[channel])
    return np.uint32(above if lookup.label[above] - belief < belief - lookup.label[below] else below)


@inline
def last_at_most(rising: Floats, first: int, end: int, value: float) -> int:
    """The last place from `first` up to `end` that is at most `value`, or else `first`. Bisects without branches."""
    span = end - first
    while span > 1:
        half = span >> 1
        first += half * (rising[np.uint32(first + half)] <= value)
        span -= half
    return first


def priority_policy(problem: Problem, table: ArmTable, priority: Floats) -> Policy:
    """Only the order of `priority` [state] matters, so it may hold infinities."""
    lookup, rank = make_lookup(problem, table), np.unique(priority, return_inverse=True)[1]
    traits: Any = {"scores": True, "any_order": True, "stationary": True, "note": heuristic_note(problem)}
    if lookup.finite and (lookup.last - lookup.first).max() < 8 and rank.max() < 16:
        states = np.minimum(lookup.first[:, None] + np.arange(8), lookup.last[:, None])
        return Policy(_score_by_digits, plan=(rank[states] << 4 * np.arange(8)).sum(axis=1).astype(np.uint32), **traits)
    return Policy(_score, plan=(lookup, rank.astype(float)), **traits)


@inline
def _priority(facts: tuple[Floats, Lookup, Floats], _: None, channel: int, lane: int) -> Any:
    belief, lookup, rank = facts
    return rank[nearest_state(lookup, channel, belief[channel, lane])]


_prioritise = each_cell(_priority)


@inline
def _score(radio: Radio, plan: tuple[Lookup, Floats], memory: Any) -> None:
    _prioritise(radio.score, (radio.belief, plan[0], plan[1]))


@inline
def _digit(facts: tuple[Floats, Any], _: None, channel: int, lane: int) -> float:
    belief, ranks = facts
    return float(np.int32(ranks[channel] >> (4 * np.int32(belief[channel, lane]) & 31) & 15))


_unpack = each_cell(_digit)


@inline
def _score_by_digits(radio: Radio, ranks: Any, memory: Any) -> None:
    """The ranks of a few states are the hexadecimal digits of a word. Unlike a lookup, a shift vectorises."""
    _unpack(radio.score, (radio.belief, ranks))


def heuristic_note(problem: Problem) -> str:
    ignored = simplifications(problem) + ["the other users"] * (problem.users > 1)
    ignored += ["the channels' hidden states"] * bool(problem.model.hidden)
    return f"a heuristic here: it ignores {' and '.join(ignored)}" if ignored else ""
