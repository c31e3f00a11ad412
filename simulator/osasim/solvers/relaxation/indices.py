"""The Whittle index of every tabled state, whatever the kind of arm."""

import numpy as np

from osasim.channels.arms import FiniteArms
from osasim.compiling import kernel
from osasim.problem import Problem
from osasim.schema import Floats, Integers
from osasim.solvers.markov_index import markov_index
from osasim.solvers.relaxation.arm_table import affine_kinds
from osasim.solvers.relaxation.finite_index import finite_indices
from osasim.solvers.relaxation.limit_index import NotIndexableError
from osasim.solvers.relaxation.reset_arm import affine_indices


def whittle_indices(problem: Problem, first: Integers, states: Floats) -> Floats:
    """Kind k has the `states` from `first[k]` to `first[k + 1]`, as in an `ArmTable`: of a finite arm, all."""
    if isinstance(problem.arms, FiniteArms):
        kinds = range(len(problem.arms.states))
        return np.concatenate([_finite(problem.arms, kind, problem.discount) for kind in kinds])
    arms, kind_of_channel = affine_kinds(problem)
    kind, indices = np.repeat(np.arange(len(first) - 1), np.diff(first)), np.empty(len(states))
    if problem.markov:
        return markov_indices(states, arms.s_min[kind], arms.s_max[kind], problem.discount) * arms.reward_slope[kind]
    if (state := affine_indices(arms, first, states, float(problem.discount), indices)) >= 0:
        reason = f"state {states[state]:.6g} turns passive as the price rises, and then active again"
        raise _not_indexable(kind_of_channel, kind[state], reason)
    return indices


def markov_indices(beliefs: Floats, p01: Floats, p11: Floats, discount: float) -> Floats:
    """The arrays broadcast."""
    flat, indices = (each.flatten() for each in np.broadcast_arrays(beliefs, p01, p11)), np.empty(beliefs.size)
    _markov_indices(*flat, float(discount), indices)
    return indices.reshape(beliefs.shape)


@kernel
def _markov_indices(beliefs: Floats, p01: Floats, p11: Floats, discount: float, indices: Floats) -> None:
    for place in range(len(beliefs)):
        indices[place] = markov_index(beliefs[place], p01[place], p11[place], discount)


def _finite(arms: FiniteArms, kind: int, discount: float) -> Floats:
    size = arms.states[kind]
    try:
        return finite_indices(arms.transitions[kind, :, :size, :size], arms.rewards[kind, :, :size], discount)
    except NotIndexableError as error:
        raise _not_indexable(arms.kind, kind, str(error)) from None


def _not_indexable(kind_of_channel: Integers, kind: int, reason: str) -> NotIndexableError:
    channel = (kind_of_channel == kind).argmax()
    return NotIndexableError(
        f"channel {channel} is not indexable: {reason}; the policies lp-priority and ftva need no index"
    )
