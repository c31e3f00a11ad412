"""All the arms together. A joint state is a row: each channel's node, in rising order, then the slots left.

Sorting makes one row of all the states that differ only by swapping equal channels. An action is a set of
places in the row.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline, subroutine
from osasim.errors import TooLargeError
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.solvers.optimal.arm_graph import ACTIVE, PASSIVE, ArmGraph, Moves, Nodes

MAX_ACTIONS = 50_000
MAX_OUTCOME_ENTRIES = 2**22


class System(NamedTuple):
    moves: Moves
    actions: Any  # [action, pick] rising places
    discount: float
    most_outcomes: int


class Outcomes(NamedTuple):
    """Scratch, for what can follow one action."""

    rows: Any  # [outcome, column]
    chance: Floats  # [outcome]
    stopped: Any  # [outcome] the radio has sent, and observes no further channel


def join_arms(problem: Problem, graph: ArmGraph) -> System:
    channels, picks, nodes = problem.channels, problem.per_slot, graph.nodes
    if math.comb(channels, min(picks, channels - picks, 20)) > MAX_ACTIONS:
        raise TooLargeError(f"there are more than {MAX_ACTIONS:,} ways to choose {picks} of {channels} channels")
    ranges = zip(nodes.first * nodes.copies, nodes.end * nodes.copies, strict=True)
    passive, active = np.log2([graph.moves.branches[first:end].max(axis=0) for first, end in ranges]).T
    if graph.moves.stops.any():  # A channel that is passed over moves as one that is not sensed.
        active = np.maximum(active, passive)
    doublings = passive.sum() + np.sort(active - passive)[-picks:].sum()
    if doublings > math.log2(MAX_OUTCOME_ENTRIES / channels):
        raise TooLargeError(f"one slot has about 2^{doublings:.0f} outcomes")
    actions = np.array(list(itertools.combinations(range(channels), picks)), np.int32)
    return System(graph.moves, actions, float(problem.discount), round(2**doublings))


def start_row(nodes: Nodes, slots: int) -> Any:
    return np.append(np.sort(nodes.start * nodes.copies), slots).astype(np.int32)


@subroutine
def make_outcomes(system: System, columns: int) -> Outcomes:
    most = system.most_outcomes
    return Outcomes(np.empty((most, columns), np.int32), np.empty(most), np.empty(most, np.bool_))


@inline
def repeats_another(row: Any, places: Any) -> bool:
    """Whether the action passes over a channel for an equal one in the same state."""
    repeats, previous = False, -1
    for place in places:
        repeats |= place - 1 > previous and row[place - 1] == row[place]
        previous = place
    return repeats


@inline
def slot_reward(moves: Moves, row: Any, places: Any) -> float:
    total, unused = 0.0, 1.0
    for place in range(len(row) - 1):
        total += moves.reward[row[place], PASSIVE]
    for place in places:
        node = row[place]
        total += moves.reward[node, ACTIVE] - moves.reward[node, PASSIVE] - (1 - unused) * moves.earning[node]
        unused *= 1 - moves.sends[node]
    return total


@inline
def list_outcomes(moves: Moves, row: Any, places: Any, outcomes: Outcomes) -> int:
    """Fill `outcomes` with the rows that can follow, and count them."""
    rows, chance, stopped = outcomes
    channels, count, pick = len(row) - 1, 1, 0
    chance[0], stopped[0] = 1.0, False
    for place in range(channels):
        node, picked, sources = row[place], int(pick < len(places) and places[pick] == place), count
        pick += picked
        branches = max(moves.branches[node, picked], moves.branches[node, PASSIVE])
        for turn in range(1, branches + 1):
            branch = turn if turn < branches else 0  # Branch 0 overwrites what the others copy, so it goes last.
            for source in range(sources):
                action = PASSIVE if stopped[source] else picked
                if branch >= moves.branches[node, action]:
                    continue
                outcome, target = count if branch else source, moves.target[node, action, branch]
                target -= (picked - action) * (moves.copies - 1)  # Passed over, it was sensed all the same.
                count += branch > 0
                for earlier in range(place if branch else 0):
                    rows[outcome, earlier] = rows[source, earlier]
                chance[outcome] = chance[source] * moves.chance[node, action, branch]
                stopped[outcome] = stopped[source] | moves.stops[node, action, branch]
                free = place
                while free and rows[outcome, free - 1] > target:
                    rows[outcome, free] = rows[outcome, free - 1]
                    free -= 1
                rows[outcome, free] = target
    for outcome in range(count):
        rows[outcome, channels] = max(row[channels] - 1, 0)
    return count
