"""The most that can be earned after each choice in the first slot."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from osasim.errors import TooLargeError
from osasim.problem import Problem
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Evaluation, Horizon, Value
from osasim.solvers.optimal.arm_graph import ArmGraph, exact_graph
from osasim.solvers.optimal.finite_horizon import MAX_SLOTS, ExactSearch
from osasim.solvers.optimal.joint import join_arms, list_outcomes, make_outcomes, slot_reward, start_row
from osasim.solvers.optimal.optimum import find_optimum

_MOST_OUTCOMES = 10_000

Later = Callable[[tuple[int, ...]], Value]
"""The optimum from a joint state of the second slot."""


def first_action_values(problem: Problem, horizon: Horizon, tolerance: float, budget: Budget) -> list[Evaluation]:
    system = join_arms(problem, first := exact_graph(problem, 2))
    if (outcomes := len(system.actions) * system.most_outcomes) > _MOST_OUTCOMES:
        raise TooLargeError(f"the first actions have {outcomes:,} outcomes; the limit is {_MOST_OUTCOMES:,}")
    if (slots := horizon.slots if horizon.discount else 1) <= MAX_SLOTS:
        share = budget.share(0.6 if horizon.short else 0.05)
        with suppress(TooLargeError):
            search = ExactSearch(problem, graph := exact_graph(problem, int(slots), share), int(slots), share)
            return _values(
                problem, graph, horizon, int(slots), lambda row: Value.exactly(search.value(np.array(row, np.int32)))
            )
    if problem.switching_cost or problem.model.hidden:
        raise TooLargeError(
            "with a switching cost or hidden states, first actions have values only over a short horizon"
        )
    each, rest = budget.work / outcomes, horizon._replace(slots=horizon.slots - 1)
    order = np.argsort(first.nodes.first, kind="stable")

    @cache
    def afresh(row: tuple[int, ...]) -> Value:
        model = problem.model.starting_at(first.nodes.state[list(row[:-1])][order.argsort()])
        return find_optimum(replace(problem, model=model, slots=problem.slots - 1), rest, tolerance, Budget(each)).value

    return _values(problem, first, horizon, 2, afresh)


def _values(problem: Problem, graph: ArmGraph, horizon: Horizon, slots: int, later: Later) -> list[Evaluation]:
    system, root = join_arms(problem, graph), start_row(graph.nodes, slots)
    place_of = np.argsort(graph.nodes.start, kind="stable").argsort()
    outcomes, values = make_outcomes(system, len(root)), []
    for channels in system.actions:
        places = np.sort(place_of[channels])
        bounds: Any = np.full(2, 0.0 if horizon.average else slot_reward(system.moves, root, places))
        for outcome in range(list_outcomes(system.moves, root, places, outcomes) if slots > 1 else 0):
            after = later(tuple(outcomes.rows[outcome].tolist()))
            bounds += horizon.discount * outcomes.chance[outcome] * np.array(after[:2])
        values.append(Evaluation(Value(float(bounds[0]), float(bounds[1])), channels.tolist()))
    return values
