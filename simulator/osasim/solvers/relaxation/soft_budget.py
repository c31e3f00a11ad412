"""Simulating the linear programme's own policy, under which every arm acts alone and no slot has a limit."""

import numpy as np

from osasim.schema import Floats
from osasim.solvers.relaxation.solution import Relaxation


def simulate_soft_budget(relaxation: Relaxation, slots: int, replications: int, seed: int) -> Floats:
    """[replication, reward or plays] for each discounted slot.

    The programme for the long run ignores the start, so there each arm begins in a state drawn from its occupancies.
    """
    table, rng = relaxation.table, np.random.default_rng(seed)
    moves, chance, shape = table.moves, relaxation.play_probability, (replications, len(table.kind))
    state = np.broadcast_to(table.start, shape)
    if relaxation.discount == 1:
        state = _draw(
            np.append(0, relaxation.occupancy.sum(axis=1).cumsum()), table.first, table.kind, rng.random(shape)
        )
    running, totals, weights = np.append(0, moves.data.cumsum()), np.zeros((replications, 2)), 0.0
    for slot in range(slots):
        played, weight = (rng.random(shape) < chance[state]) * 1, relaxation.discount**slot
        totals += weight * np.column_stack([table.rewards[state, played].sum(axis=1), played.sum(axis=1)])
        state = moves.indices[_draw(running, moves.indptr, 2 * state + played, rng.random(shape))]
        weights += weight
    return totals / weights


def _draw(running: Floats, ends: np.ndarray, law: np.ndarray, uniform: Floats) -> np.ndarray:
    """Law k has the entries from `ends[k]` to `ends[k + 1]`. `running` sums the chances before each entry."""
    first, end = ends[law], ends[law + 1]
    drawn = np.searchsorted(running, running[first] + uniform * (running[end] - running[first]), "right") - 1
    return drawn.clip(first, end - 1)
