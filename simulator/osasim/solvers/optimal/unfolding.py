"""A system written out as every joint state that it can reach, and value iteration on those."""

from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import kernel
from osasim.schema import Floats
from osasim.solvers.budget import Budget, require_memory
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.optimal.joint import System, list_outcomes, make_outcomes, repeats_another, slot_reward
from osasim.solvers.optimal.policy_table import PolicyTable, consult
from osasim.solvers.row_table import RowTable, add_row, with_room, with_rows
from osasim.solvers.value_iteration import at_start, iterate_values


class Unfolded(NamedTuple):
    """State 0 is the start. A choice is an action in a state, and an edge is one of its outcomes."""

    table: RowTable
    first_choice: Any  # [state + 1]
    action: Any  # [choice]
    reward: Floats  # [choice]
    first_edge: Any  # [choice + 1]
    target: Any  # [edge]
    chance: Floats  # [edge]


def unfold(system: System, start: Any, budget: Budget, policy_table: PolicyTable | None = None) -> Unfolded:
    """Under every action, or only under those of a policy table."""
    whole, real = np.zeros(2, np.int32), np.zeros(2)
    unfolded, done = Unfolded(with_rows(start[None]), whole, whole[:], real, whole.copy(), whole[:], real[:]), 0
    per_state = 1 if policy_table else len(system.actions)
    while done < (size := int(unfolded.table.size[0])):
        choices = int(unfolded.first_choice[done])
        edges, at_most = int(unfolded.first_edge[choices]), per_state * system.most_outcomes
        # The states that are still waiting will need about as much as those done.
        expected = edges * size / max(done, 1)
        require_memory(2 * (12 * max(expected, at_most) + size * (4 * len(start) + 16 * per_state + 40)))
        table = with_room(unfolded.table, max(2 * at_most, size // 4))
        by_choice, by_edge = (
            choices + max(2 * per_state, choices // 4, 2**12),
            edges + max(2 * at_most, edges // 4, 2**13),
        )
        lengths = (len(table.rows) + 1, by_choice, by_choice, by_choice + 1, by_edge, by_edge)
        unfolded = Unfolded(table, *map(_lengthened, unfolded[1:], lengths))
        done = _expand(system, unfolded, done, policy_table)
        budget.spend((int(unfolded.first_edge[unfolded.first_choice[done]]) - edges) * (len(start) + 6))
    return unfolded


def _lengthened(array: Any, least: int) -> Any:
    if len(array) >= least:
        return array
    longer = np.empty(max(least, 2 * len(array)), array.dtype)
    longer[: len(array)] = array
    return longer


@kernel
def _expand(system: System, unfolded: Unfolded, state: int, policy_table: PolicyTable | None) -> int:
    """Write out the states from `state` on, until room runs out. Returns the first that is still to do."""
    table, columns = unfolded.table, unfolded.table.rows.shape[1]
    outcomes, advised = make_outcomes(system, columns), system.actions[:1].copy()
    order, scratch = np.zeros(columns - 1, np.int32), np.zeros(columns, np.int32)
    actions = system.actions if policy_table is None else advised
    choice, at_most = np.int64(unfolded.first_choice[state]), len(actions) * system.most_outcomes
    edge = np.int64(unfolded.first_edge[choice])
    while state < table.size[0] and choice + len(actions) < len(unfolded.action):
        if table.size[0] + at_most > len(table.rows) or edge + at_most > len(unfolded.target):
            break
        row = table.rows[state]
        if policy_table is not None:
            scratch[-1] = row[-1]
            consult(policy_table, row, order, scratch, advised[0])
        for action in range(len(actions)):
            if policy_table is None and repeats_another(row, actions[action]):
                continue
            unfolded.action[choice], unfolded.reward[choice] = action, slot_reward(system.moves, row, actions[action])
            for outcome in range(list_outcomes(system.moves, row, actions[action], outcomes)):
                unfolded.target[edge] = state if row[-1] == 1 else add_row(table, outcomes.rows[outcome])
                unfolded.chance[edge] = outcomes.chance[outcome]
                edge += 1
            choice += 1
            unfolded.first_edge[choice] = edge
        state += 1
        unfolded.first_choice[state] = choice
    return state


def iterate(unfolded: Unfolded, horizon: Horizon, tolerance: float, budget: Budget) -> tuple[Value, Any]:
    """Bounds on the best value of the start, and the best actions as [stage, state].

    A short horizon has a stage for each sweep, which is right with so many slots left. Others have only the last.
    """
    states = int(unfolded.table.size[0])
    edges = int(unfolded.first_edge[unfolded.first_choice[states]])
    stages: list[Any] = []

    def sweep(value: Floats, following: Floats) -> None:
        if horizon.short or not stages:
            stages.append(np.empty(states, np.int32))
        _sweep(unfolded, horizon.discount, value, following, stages[-1])

    value, rest = iterate_values(sweep, np.zeros(states), horizon, tolerance, budget, edges // 6 + 200)
    return at_start(value[0], rest, horizon), np.array(stages)


@kernel
def _sweep(unfolded: Unfolded, discount: float, value: Floats, following: Floats, best: Any) -> None:
    """One step of the recursion. Chance that no edge accounts for goes to the worst outcome."""
    for state in range(len(value)):
        highest, leader = -np.inf, 0
        for choice in range(np.uint32(unfolded.first_choice[state]), np.uint32(unfolded.first_choice[state + 1])):
            expected, unaccounted, worst = 0.0, 1.0, np.inf
            for edge in range(np.uint32(unfolded.first_edge[choice]), np.uint32(unfolded.first_edge[choice + 1])):
                ahead = value[np.uint32(unfolded.target[edge])]
                expected += unfolded.chance[edge] * ahead
                unaccounted -= unfolded.chance[edge]
                worst = min(worst, ahead)
            total = unfolded.reward[choice] + discount * (expected + unaccounted * worst)
            if total > highest:
                highest, leader = total, unfolded.action[choice]
        following[state], best[state] = highest, leader
