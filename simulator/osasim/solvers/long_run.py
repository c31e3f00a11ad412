"""Where a finite Markov chain spends the long run, however slow it is and however many closed classes it has.

As in `visits`, small probabilities keep their digits. Transitions are floats, `Decimal`s or `SparseChains`.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from osasim.schema import Floats
from osasim.solvers.sparse_chains import SparseChains
from osasim.solvers.visits import expected_visits

_LEAK = 1e-200  # Keeps the counts of visits finite. What it takes is missing from `absorption`.
_RARE_ANCHOR = 100  # visits to another state, for each to the anchor

as_written = np.frompyfunc(lambda number: Decimal(str(number)), 1, 1)


class LongRun(NamedTuple):
    """Each closed class is named by its anchor, a state that it visits often."""

    until_anchor: Callable[[Floats], Floats]  # the expected totals of [chain, state, column] before one is reached
    absorption: Floats  # [chain, state, class] the chance of ending there
    stationary: Floats  # [chain, class, state]; all 0 for a class that only another chain has


def long_run(transitions: Any) -> LongRun:
    """`transitions` is [chain, state, next state]."""
    closed, label = _closed_classes(transitions)
    often = np.zeros(label.shape)
    leak: Any = _LEAK if transitions.dtype == float else Decimal(0)
    for _ in range(2):
        anchor = closed & _highest_of_each(label, often)
        others, classes = ~anchor[..., None], np.flatnonzero(anchor.any(axis=0))
        visits = expected_visits(transitions * others, anchor + leak)
        anchors = anchor[:, None] & (classes[:, None] == np.arange(label.shape[1]))  # [chain, class, state]
        anchors = anchors.astype(transitions.dtype)
        cycle = anchors + (anchors @ transitions @ visits) * ~anchor[:, None]
        if (often := cycle.sum(axis=1)).max() <= _RARE_ANCHOR:
            break
    stationary = cycle / cycle.sum(axis=-1, keepdims=True).clip(1)
    return LongRun(lambda income: visits @ (income * others), visits @ anchors.swapaxes(1, 2), stationary)


def generator(transitions: Any) -> Any:
    """P - I, with a diagonal that keeps the digits of a small chance of leaving."""
    if isinstance(transitions, SparseChains):
        from scipy.sparse import diags_array

        leaving = transitions.each(lambda moves: moves - diags_array(moves.diagonal()))
        return leaving.each(lambda moves: moves - diags_array(moves.sum(axis=1)))
    rates, states = transitions.copy(), np.arange(transitions.shape[-1])
    rates[..., states, states] = 0
    rates[..., states, states] = -rates.sum(axis=-1)
    return rates


def _closed_classes(transitions: Any) -> tuple[Any, Any]:
    """[chain, state] whether it recurs, and the number of its communicating class."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    chains, states, _ = transitions.shape
    if isinstance(transitions, np.ndarray) and transitions.all():
        return np.ones((chains, states), bool), np.arange(chains)[:, None].repeat(states, axis=1)
    chain, source, target = transitions.nonzero()
    source, target = source + chain * states, target + chain * states
    graph = sparse.csr_array((np.ones(len(source)), (source, target)), (chains * states,) * 2)
    label = connected_components(graph, connection="strong")[1]
    closed = ~np.isin(label, label[source[label[source] != label[target]]])
    return closed.reshape(chains, states), label.reshape(chains, states)


def _highest_of_each(label: Any, score: Floats) -> Any:
    order, highest = np.argsort(-score, axis=None, kind="stable"), np.zeros(label.shape, bool)
    highest.flat[order[np.unique(label.flat[order], return_index=True)[1]]] = True
    return highest
