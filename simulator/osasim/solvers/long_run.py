"""Where a finite Markov chain spends the long run, however slow it is and however many closed classes it has.

Nothing here subtracts one probability from another (Grassmann, Taksar and Heyman 1985), so each keeps its digits.
Every array may have leading axes, over separate chains, and may hold `Decimal`s.
"""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from osasim.schema import Floats

_LEAK = 1e-200  # Keeps the counts of visits finite. What it takes is missing from `absorption`.
_RARE_ANCHOR = 100  # visits to another state, for each to the anchor

as_written = np.frompyfunc(lambda number: Decimal(str(number)), 1, 1)


class LongRun(NamedTuple):
    """Each closed class is named by its anchor, a state that it visits often."""

    visits: Floats  # [chain, state, state] expected before an anchor is reached
    absorption: Floats  # [chain, state, class] the chance of ending there
    stationary: Floats  # [chain, class, state]; all 0 for a class that only another chain has


def long_run(transitions: Floats) -> LongRun:
    """`transitions` is [chain, state, next state]."""
    closed, label = _closed_classes(transitions)
    identity, often = np.eye(transitions.shape[-1], dtype=int), np.zeros(label.shape)
    leak: Any = _LEAK if transitions.dtype == float else Decimal(0)
    for _ in range(2):
        anchor = closed & _highest_of_each(label, often)
        visits = expected_visits(transitions * ~anchor[..., None], anchor + leak)
        classes = np.flatnonzero(anchor.any(axis=0))
        absorption = visits[..., classes] * anchor[:, None, classes]
        visits *= ~anchor[:, None]
        cycle = (identity[classes] + transitions[:, classes] @ visits) * anchor[:, classes, None]
        if (often := cycle.sum(axis=1)).max() <= _RARE_ANCHOR:
            break
    return LongRun(visits, absorption, cycle / cycle.sum(axis=-1, keepdims=True).clip(1))


def expected_visits(moves: Any, exits: Any) -> Any:
    """The inverse of I - `moves`, whose rows fall short of 1 by `exits`. The diagonal of `moves` is never read."""
    if not (half := exits.shape[-1] // 2):
        return 1 / exits[..., None]
    across, back = moves[..., :half, half:], moves[..., half:, :half]
    first = expected_visits(moves[..., :half, :half], exits[..., :half] + across.sum(axis=-1))
    entering, returning = first @ across, back @ first
    second = expected_visits(
        moves[..., half:, half:] + back @ entering, exits[..., half:] + (returning @ exits[..., :half, None])[..., 0]
    )
    onward = entering @ second
    visits = np.empty_like(moves)
    visits[..., :half, :half], visits[..., :half, half:] = first + onward @ returning, onward
    visits[..., half:, :half], visits[..., half:, half:] = second @ returning, second
    return visits


def generator(transitions: Any) -> Any:
    """P - I, with a diagonal that keeps the digits of a small chance of leaving."""
    rates, states = transitions.copy(), np.arange(transitions.shape[-1])
    rates[..., states, states] = 0
    rates[..., states, states] = -rates.sum(axis=-1)
    return rates


def _closed_classes(transitions: Floats) -> tuple[Any, Any]:
    """[chain, state] whether it recurs, and the number of its communicating class."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    chains, states, _ = transitions.shape
    if transitions.all():
        return np.ones((chains, states), bool), np.arange(chains)[:, None].repeat(states, axis=1)
    source, target = np.nonzero(transitions.reshape(-1, states))
    target += source - source % states
    graph = sparse.csr_array((np.ones(len(source)), (source, target)), (chains * states,) * 2)
    label = connected_components(graph, connection="strong")[1]
    closed = ~np.isin(label, label[source[label[source] != label[target]]])
    return closed.reshape(chains, states), label.reshape(chains, states)


def _highest_of_each(label: Any, score: Floats) -> Any:
    order, highest = np.argsort(-score, axis=None, kind="stable"), np.zeros(label.shape, bool)
    highest.flat[order[np.unique(label.flat[order], return_index=True)[1]]] = True
    return highest
