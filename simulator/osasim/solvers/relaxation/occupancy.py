"""The occupancy-measure linear programme of Whittle's relaxation, and its dual.

With mu(s, a) the share of (discounted) time that an arm spends in state s taking action a, over all arms:

    maximise    sum mu(s, a) r(s, a)
    subject to  sum_a mu(s', a) = discount * sum mu(s, a) P(s' | s, a) + (1 - discount) start(s')      dual V(s')
                sum mu(s, a) = 1 for each arm (at discount 1; otherwise it follows, and nu is 0)       dual nu
                sum mu(s, active) = per_slot, or at most that                                          dual rho

The dual asks that V(s) + nu >= r(s, a) - rho a + discount * sum P(s' | s, a) V(s') for both actions.
Arms of one kind share their variables. Finite arms are solved in `finite_programme`, and the large, sparse tables
of Markov and affine arms in `highs`.
"""

from typing import Literal

from osasim.problem import Problem
from osasim.solvers.relaxation.arm_table import tabulate
from osasim.solvers.relaxation.finite_programme import solve_finite
from osasim.solvers.relaxation.highs import refuse_large_table, refuse_slow_arms, solve_table
from osasim.solvers.relaxation.solution import Relaxation

Budget = Literal["exactly", "at-most"]


def solve_relaxation(problem: Problem, budget: Budget = "exactly") -> Relaxation:
    table, discount = tabulate(problem), problem.discount
    refuse_large_table(table)
    if problem.model.numbered_states:
        return solve_finite(table, problem.model.arms, discount, problem.per_slot, budget == "at-most")
    refuse_slow_arms(problem)
    return solve_table(table, discount, problem.per_slot, budget == "at-most")
