"""How often a chain visits each state before it ends, by eliminating states.

Nothing here subtracts one probability from another (Grassmann, Taksar and Heyman 1985), so each keeps its digits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from osasim.schema import Floats, Integers
from osasim.solvers.sparse_chains import DENSE_SHARE, SparseChains, scaled_rows

_FEW_STATES = 80
_LEAST_ELIMINATED = 0.01  # of the states, in one round
_GOLDEN = (5**0.5 - 1) / 2


def expected_visits(moves: Any, exits: Any) -> Any:
    """The inverse of I - `moves`, whose rows fall short of 1 by `exits`. The diagonal of `moves` is never read.

    Arrays may have leading axes, and may hold `Decimal`s. The inverse for `SparseChains` can only be multiplied.
    """
    if isinstance(moves, SparseChains):
        return moves.each(_factored_visits, exits)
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


@dataclass
class _Factors:
    """The blocks of `expected_visits`, not multiplied out, since their product is dense."""

    gone: Integers
    kept: Integers
    first: Floats  # its diagonal
    entering: Any
    returning: Any
    second: Any

    @property
    def T(self) -> "_Factors":
        return _Factors(self.gone, self.kept, self.first, self.returning.T, self.entering.T, self.second.T)

    def __matmul__(self, columns: Floats) -> Floats:
        product, own = np.empty(columns.shape), columns[self.gone]
        product[self.kept] = later = self.second @ (columns[self.kept] + self.returning @ own)
        product[self.gone] = self.first[:, None] * own + self.entering @ later
        return product


def _factored_visits(moves: Any, exits: Floats) -> Any:
    """Eliminates states that have no moves between them, round after round, until the rest is small or dense."""
    states = len(exits)
    if states > _FEW_STATES and moves.nnz < DENSE_SHARE * states**2:
        apart = _independent_states(moves)
        if apart.mean() >= _LEAST_ELIMINATED:
            gone, kept = np.flatnonzero(apart), np.flatnonzero(~apart)
            across, staying = moves[gone][:, kept], moves[kept]
            first = 1 / (exits[gone] + across @ np.ones(len(kept)))
            entering, back = scaled_rows(across, first), staying[:, gone]
            rest = staying[:, kept] + back @ entering
            back.data *= first[back.indices]
            second = _factored_visits(rest, exits[kept] + back @ exits[gone])
            return _Factors(gone, kept, first, entering, back, second)
    return expected_visits(moves.toarray(), exits)


def _independent_states(moves: Any) -> Any:
    """Whether eliminating a state adds fewer moves than eliminating any of its neighbours would (Markowitz 1957)."""
    states, outgoing, target = np.arange(moves.shape[0]), np.diff(moves.indptr), moves.indices
    # Ties are broken out of order, or only the end of a queue would be chosen.
    cost = outgoing * np.bincount(target, minlength=len(states)) + states * _GOLDEN % 1
    source, chosen = states.repeat(outgoing), np.ones(len(states), bool)
    chosen[np.where(cost[source] > cost[target], source, target)[source != target]] = False
    chosen[cost.argmax()] = False  # One must be left.
    return chosen
