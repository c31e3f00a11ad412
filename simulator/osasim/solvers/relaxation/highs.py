"""The linear programme of `occupancy` for any table of arms, by HiGHS, which takes the smallest chances for 0."""

from collections.abc import Callable
from functools import partial

import numpy as np

from osasim.channels.arms import success_probability
from osasim.errors import InputError, TooLargeError
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.solvers.relaxation.arm_table import ArmTable
from osasim.solvers.relaxation.solution import Relaxation

MAX_STATES = 200_000
MAX_TRANSITIONS = 10**7

_UNVISITED = 1e-9
_ROUNDING, _DROPPED, _VISIBLE = 1e-15, 2e-9, 1e-7
_MOST_SWEEPS, _MOST_WORK = 10_000, 5 * 10**8
_TIGHT = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9, "presolve": False}
_ATTEMPTS = (("highs", _TIGHT), ("highs-ipm", _TIGHT | {"maxiter": 10_000}), ("highs", None))
"""Presolve is slow on dense arms. The nearly equal states of an affine arm now and then defeat a method.

Without a limit, the interior-point method may never return.
"""


def refuse_large_table(table: ArmTable) -> None:
    if len(table.label) > MAX_STATES or table.moves.nnz > MAX_TRANSITIONS:
        raise TooLargeError(
            f"the linear programme has {len(table.label):,} states and {table.moves.nnz:,} transitions; the limits are "
            f"{MAX_STATES:,} and {MAX_TRANSITIONS:,}. The bound and the whittle policy do not need it"
        )


def refuse_slow_arms(problem: Problem) -> None:
    """Those whose balance between success and failure would be visibly upset by the chances that HiGHS drops."""
    arms = problem.model.arms
    turns = np.array([success_probability(arms, arms.s_min), 1 - success_probability(arms, arms.s_max)])
    dropped = np.where((turns > _ROUNDING) & (turns <= _DROPPED), turns, 0).max(axis=0)
    for channel in np.flatnonzero(dropped > _VISIBLE * (turns.clip(0).sum(axis=0) + 1 - problem.discount)):
        raise InputError(
            f"channel {channel} changes state with probability {dropped[channel]:.2g}, which the linear programme's "
            "solver takes for 0. The bound and the whittle policy do not need it"
        )


def solve_table(table: ArmTable, discount: float, plays: float, at_most: bool) -> Relaxation:
    from scipy import sparse
    from scipy.optimize import linprog

    states, kind, counts = len(table.label), table.kind_of_state, table.arms_of_kind
    pairs = np.arange(2 * states)
    ones = np.ones(len(pairs))
    own = sparse.csr_array((ones, (pairs, pairs // 2)))
    leaving = table.moves - table.moves.multiply(own)
    balance = (sparse.diags_array(1 - discount + discount * leaving.sum(axis=1)) @ own - discount * leaving).T
    # HiGHS takes small flows for none, so the balance of a slow state is scaled up.
    largest = abs(balance).max(axis=1).toarray().ravel()
    units = 2.0 ** -np.ceil(np.log2(np.where(largest > 0, largest, 1)))
    rows, sides = [sparse.diags_array(units) @ balance], [units * (1 - discount) * table.arms_starting_in]
    if discount == 1:
        rows.append(sparse.csr_array((ones, (kind[pairs // 2], pairs))))
        sides.append(counts.astype(float))
    # The last variable is the part of the budget that is left unused.
    constraints = sparse.block_array([*([row, None] for row in rows), [sparse.csr_array([pairs % 2]), np.ones((1, 1))]])
    limits = np.full((len(pairs) + 1, 2), (0, np.inf))
    limits[-1, 1] = np.inf if at_most else 0
    scale = abs(table.rewards).max() or 1.0
    costs, totals = np.append(-table.rewards.ravel() / scale, 0), np.concatenate([*sides, [plays]])
    for method, options in _ATTEMPTS:
        result = linprog(costs, A_eq=constraints, b_eq=totals, bounds=limits, method=method, options=options)
        if result.success:
            break
    else:
        raise InputError(f"HiGHS could not solve the linear programme: {result.message}")
    duals = -result.eqlin.marginals * scale + 0.0
    duals[:states] *= units
    occupancy = result.x[:-1].reshape(-1, 2).clip(0) / counts[kind, None]
    gains = duals[states:-1] if discount == 1 else np.zeros(len(counts))
    worth = partial(_worth, table, discount, duals[-1])
    values = _least_values(table, worth, duals[:states], gains[kind], 1e-9 * scale)
    advantage, time = np.diff(worth(values))[:, 0], occupancy.sum(axis=1)
    chance = np.divide(occupancy[:, 1], time, out=(advantage > 0).astype(float), where=time > _UNVISITED)
    return Relaxation(table, discount, occupancy, chance, advantage, values, gains, duals[-1], 0.0 - result.fun * scale)


def with_feasible_duals(solved: Relaxation, plays: float) -> Relaxation:
    """Raised until they hold for the true transitions, whichever HiGHS dropped. `rate` is then an upper bound."""
    table, values, discount = solved.table, solved.values, solved.discount
    excess = _worth(table, discount, solved.price, values).max(axis=1) - values + _ROUNDING * abs(values).max()
    gains = np.maximum.reduceat(excess, table.first[:-1])
    if discount < 1:
        values, gains = values + gains[table.kind_of_state] / (1 - discount), solved.gains
    rate = table.arms_of_kind @ gains + (1 - discount) * table.arms_starting_in @ values + solved.price * plays
    return solved._replace(values=values, gains=gains, rate=float(rate))


def _worth(table: ArmTable, discount: float, price: float, values: Floats) -> Floats:
    """[state, action]"""
    return table.rewards - (0, price) + discount * (table.moves @ values).reshape(-1, 2)


def _least_values(
    table: ArmTable, worth: Callable[[Floats], Floats], values: Floats, gains: Floats, tolerance: float
) -> Floats:
    """The programme leaves V too high in states that it never visits. Value iteration lowers it and stays feasible."""
    for _ in range(min(_MOST_SWEEPS, _MOST_WORK // table.moves.nnz)):
        excess = (values + gains - np.maximum(*worth(values).T)).clip(0)
        if excess.max() <= tolerance:
            break
        values = values - excess
    return values
