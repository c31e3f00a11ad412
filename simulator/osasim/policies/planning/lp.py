"""Policies read off the relaxation's linear programme.

One is a fixed order of states (Verloop 2016; Gast, Gaujal and Yan 2023). The other is the programme's own policy,
forced to keep to the budget: the "random tie-breaking" of Hong et al. (2023).
"""

from functools import cache
from typing import Any

import numpy as np

from osasim.compiling import inline
from osasim.errors import InputError
from osasim.policies.planning.tabled import Lookup, heuristic_note, make_lookup, nearest_state, priority_policy
from osasim.policies.policy import Policy, Step
from osasim.policies.radio import Radio, draw_uniform
from osasim.policies.ranking import chooser
from osasim.problem import Problem
from osasim.schema import Floats, Index
from osasim.solvers.relaxation.arm_table import ArmTable, tabulate
from osasim.solvers.relaxation.occupancy import solve_relaxation


def lp_priority(problem: Problem, order: list[Index] | None = None) -> Policy:
    """First the states that the relaxation always plays, then those it sometimes plays, then the rest.

    `order` lists a finite arm's states from the highest priority down, in place of the programme's order.
    Within each class, states are ranked by the advantage of playing at the optimal price.
    """
    if order is not None:
        if not problem.model.numbered_states:
            raise InputError('order needs channels of model "finite"')
        table = tabulate(problem)
        return priority_policy(problem, table, _given_priority(table, order))
    relaxation = solve_relaxation(problem)
    table = relaxation.table
    # The advantage is positive, zero and negative on the three classes. Where it ties, the plays decide.
    advantage = (relaxation.advantage / (abs(table.rewards).max() or 1.0)).round(7)
    return priority_policy(problem, table, advantage + 1e-8 * relaxation.play_probability)


def _given_priority(table: ArmTable, order: list[int]) -> Floats:
    states = int(table.label.max()) + 1
    if sorted(order) != list(range(states)):
        raise InputError(f"order = {order} must list each of the states 0 to {states - 1} once")
    return -np.argsort(order)[table.label.astype(int)].astype(float)


def lp_random(problem: Problem) -> Policy:
    """Each arm asks to be played as often as the relaxation plays its state, and `ties` settles who is.

    The policy is randomised. When too many or too few arms ask, `ties = "random"` gives the rule of Hong et al.
    """
    relaxation = solve_relaxation(problem)
    plan = make_lookup(problem, relaxation.table), relaxation.play_probability
    return Policy(_choose(chooser(problem.per_slot)), plan=plan, note=heuristic_note(problem))


@cache
def _choose(choose_highest: Any) -> Step:
    @inline
    def choose(radio: Radio, plan: tuple[Lookup, Floats], memory: Any) -> None:
        lookup, play_probability = plan
        for channel in range(len(radio.score)):
            for lane in range(len(radio.slot)):
                state = nearest_state(lookup, channel, radio.belief[channel, lane])
                radio.score[channel, lane] = draw_uniform(radio.key, radio.draws, lane) < play_probability[state]
        choose_highest(radio)

    return choose
