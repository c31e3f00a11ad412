"""Every kind of arm in a problem as a finite table, which is what linear programmes and recursions work on.

An affine arm is tabled on the states that it reaches soonest. A drift that ends between two of those goes to
one or the other, with the right mean. An arm's value is convex in its state, so this can only raise it:
an upper bound for the table holds for the true arm.
"""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import AFFINE_LAWS, AffineArms, FiniteArms, drift, expected_reward, success_probability
from osasim.errors import InputError
from osasim.problem import Problem
from osasim.schema import Floats, Integers
from osasim.solvers.arm_step import state_of_rest
from osasim.solvers.sparse_chains import as_sparse

MOST_AGES = 5000
_AGES_IN_ALL = 250_000
_FEWEST_AGES = 8
_ROUNDING = 1e-13


class ArmTable(NamedTuple):
    """The states of all kinds are numbered in one sequence, and rise within a kind."""

    label: Floats  # [state] its belief, or its number within a finite arm
    first: Integers  # [kind + 1] where each kind's states begin
    rewards: Floats  # [state, action]
    moves: Any  # sparse [2 * state + action, next state]
    kind: Integers  # [channel]
    start: Integers  # [channel] state

    @property
    def kind_of_state(self) -> Integers:
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    @property
    def arms_of_kind(self) -> Integers:
        return np.bincount(self.kind)

    @property
    def arms_starting_in(self) -> Floats:
        return np.bincount(self.start, minlength=len(self.label)).astype(float)


class Kinds(NamedTuple):
    arms: AffineArms  # over kinds
    kind: Integers  # [channel]


def affine_kinds(problem: Problem) -> Kinds:
    """The different arms, in order of first appearance. Each pays what a look at it earns on average."""
    if problem.laws != AFFINE_LAWS:
        raise InputError("the relaxation and its indices need affine tau, p and reward, and these arms are nonlinear")
    arms: AffineArms = problem.model.arms
    rows = np.column_stack(arms._replace(reward_slope=arms.reward_slope * problem.sensor.send_if_idle))
    _, examples, kind = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return Kinds(AffineArms(*rows[np.sort(examples)].T.copy()), examples.argsort().argsort()[kind])


def tabulate(problem: Problem, resolution: float = 1e-9, ages: int = MOST_AGES) -> ArmTable:
    """An affine arm is followed for at most `ages` slots, until it is within `resolution` of its range from rest."""
    if problem.model.numbered_states:
        return _finite_table(problem.model.arms)
    return _affine_table(affine_kinds(problem), resolution, ages)


def _finite_table(arms: FiniteArms) -> ArmTable:
    from scipy import sparse

    first = np.concatenate([[0], arms.states.cumsum()])
    kind, label = np.nonzero(np.arange(arms.rewards.shape[-1]) < arms.states[:, None])
    rows = np.arange(arms.rewards.size).reshape(arms.rewards.shape)[kind, :, label].ravel()
    own = as_sparse(arms.transitions.reshape(arms.rewards.size, -1))[rows]
    shift = np.repeat(first[kind].repeat(2), np.diff(own.indptr))
    moves = sparse.csr_array((own.data, own.indices + shift, own.indptr), (2 * len(label), len(label)))
    start = first[arms.kind] + arms.start.astype(np.int64)
    return ArmTable(label.astype(float), first, arms.rewards[kind, :, label], moves, arms.kind, start)


def _affine_table(kinds: Kinds, resolution: float, ages: int) -> ArmTable:
    from scipy import sparse

    grid = _Grid(kinds.arms, resolution, ages)
    arms = AffineArms(*(field[grid.kind] for field in kinds.arms))
    success = success_probability(arms, grid.label).clip(0, 1)
    below, above, share = grid.neighbours(grid.kind, drift(arms, grid.label))
    bottom, top, start = (grid.nearest(state) for state in (kinds.arms.s_min, kinds.arms.s_max, kinds.arms.start))
    following = np.column_stack([below, above, bottom[grid.kind], top[grid.kind]]).ravel()
    chances = np.column_stack([1 - share, share, 1 - success, success]).ravel()
    states = len(grid.label)
    moves = sparse.csr_array((chances, following, np.arange(0, 4 * states + 1, 2)), (2 * states, states))
    moves.sum_duplicates()
    moves.eliminate_zeros()
    rewards = np.column_stack([np.zeros(states), expected_reward(arms, grid.label)])
    return ArmTable(grid.label, grid.first, rewards, moves, kinds.kind, start[kinds.kind])


class _Grid:
    """The state of rest, and those reached soonest from s_min, s_max and the start."""

    def __init__(self, arms: AffineArms, resolution: float, ages: int) -> None:
        self.rounding = _ROUNDING * np.maximum(abs(arms.s_min), abs(arms.s_max))
        rest = state_of_rest(arms.tau_intercept, arms.tau_slope, arms.start)
        origins = np.column_stack([arms.s_min, arms.s_max, arms.start, rest])
        lengths = _ages_to_follow(arms.tau_slope, resolution, ages)[:, None].repeat(4, axis=1)
        lengths[abs(origins - rest[:, None]) <= self.rounding[:, None]] = 1
        chain = np.repeat(np.arange(lengths.size), lengths.ravel())
        age = np.arange(len(chain)) - (lengths.cumsum() - lengths.ravel())[chain]
        kind, origin = chain // 4, origins.ravel()[chain]
        label = np.where(age, rest[kind] + (origin - rest[kind]) * arms.tau_slope[kind] ** age, origin)
        # Complex numbers sort by their real part first, so one array can be searched by kind and state.
        keys = np.sort(kind + 1j * label)
        self.keys = keys[abs(np.diff(keys, prepend=-1)) > self.rounding[kind]]
        self.kind, self.label = self.keys.real.astype(np.int64), self.keys.imag.copy()
        self.first = np.searchsorted(self.kind, np.arange(len(rest) + 1))

    def neighbours(self, kind: Integers, state: Floats) -> tuple[Integers, Integers, Floats]:
        """The tabled states on either side, and the share of the upper one in the mixture that equals `state`."""
        below = np.searchsorted(self.keys, kind + 1j * (state + 2 * self.rounding[kind]), side="right") - 1
        below = below.clip(self.first[kind])
        above = (below + 1).clip(max=self.first[kind + 1] - 1)
        excess, gap = state - self.label[below], self.label[above] - self.label[below]
        between = (excess > 2 * self.rounding[kind]) & (gap > 0)
        return below, above, np.divide(excess, gap, out=np.zeros(len(state)), where=between)

    def nearest(self, state_of_each_kind: Floats) -> Integers:
        return self.neighbours(np.arange(len(state_of_each_kind)), state_of_each_kind)[0]


def _ages_to_follow(slope: Floats, resolution: float, most: int) -> Integers:
    """At least two, so that no drift leaves the grid. With very many kinds, each gets fewer than it would like."""
    fading = np.log(abs(slope).clip(1e-300, 1))
    needed = np.divide(np.log(resolution), fading, out=np.zeros(len(slope)), where=fading < 0)
    needed = np.ceil(needed + 1).clip(2, max(2, min(most, MOST_AGES)))
    granted = (needed * min(1, _AGES_IN_ALL / needed.sum())).clip(_FEWEST_AGES)
    return np.minimum(needed, granted).astype(np.int64)
