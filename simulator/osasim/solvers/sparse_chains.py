"""Large chains with few transitions, in a form that stands in for an array [chain, state, next state]."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from osasim.schema import Floats, Integers

_MOST_DENSE = 400  # states
DENSE_SHARE = 0.1  # of all pairs of states. Beyond it, BLAS is faster.


class SparseChains:
    """One matrix for each chain."""

    __array_ufunc__ = None  # So that NumPy leaves `array @ self` to `__rmatmul__`.
    dtype = np.dtype(float)

    def __init__(self, matrices: Iterable[Any]) -> None:
        self.matrices = list(matrices)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.matrices), *self.matrices[0].shape

    def nonzero(self) -> Integers:
        places = [np.array(matrix.nonzero(), np.int64) for matrix in self.matrices]
        return np.hstack([np.insert(each, 0, chain, axis=0) for chain, each in enumerate(places)])

    def each(self, function: Callable[..., Any], *others: Iterable[Any]) -> "SparseChains":
        return SparseChains(map(function, self.matrices, *others))

    def __abs__(self) -> "SparseChains":
        return self.each(abs)

    def __add__(self, other: "SparseChains") -> "SparseChains":
        return self.each(operator.add, other.matrices)

    def __sub__(self, other: "SparseChains") -> "SparseChains":
        return self.each(operator.sub, other.matrices)

    def __mul__(self, factor: Any) -> "SparseChains":
        """By a number, or by one for each row as [chain, state, 1]."""
        return self.each(scaled_rows, np.broadcast_to(factor, self.shape)[..., 0])

    def __matmul__(self, columns: Floats) -> Floats:
        return np.stack([matrix @ each for matrix, each in zip(self.matrices, columns, strict=True)])

    def __rmatmul__(self, rows: Floats) -> Floats:
        return (self.each(operator.attrgetter("T")) @ rows.swapaxes(1, 2)).swapaxes(1, 2)


def by_action(transitions: Any) -> list[Any]:
    """Each action's part of [chain, action, state, next state], as `SparseChains` where that is faster."""
    actions = list(transitions.swapaxes(0, 1))
    if transitions.dtype != float or transitions.shape[-1] <= _MOST_DENSE:
        return actions
    if np.count_nonzero(transitions != 0) > DENSE_SHARE * transitions.size:
        return actions
    return [SparseChains(map(as_sparse, each)) for each in actions]


def scaled_rows(matrix: Any, factors: Floats) -> Any:
    data = matrix.data * factors.repeat(np.diff(matrix.indptr))
    return type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)


def as_sparse(matrix: Floats) -> Any:
    from scipy import sparse

    places = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])  # Many times faster than SciPy's own search.
    return sparse.csr_array((matrix[places], places), matrix.shape)
