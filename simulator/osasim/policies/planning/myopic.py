"""Sensing whatever looks best for the coming slot."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from osasim.compiling import inline
from osasim.errors import InputError
from osasim.policies.assignment import Assign, Terms, Workspace, assigner, make_workspace, overflow_note
from osasim.policies.features import reward_reader
from osasim.policies.planning.age import AgeMyopic, age_policy
from osasim.policies.planning.best_set import best_set_policy, ranking_finds_best_set
from osasim.policies.policy import Policy, Step
from osasim.policies.radio import Radio
from osasim.policies.ranking import select_best, select_one_best
from osasim.policies.scored import score_by
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.solvers.budget import Budget
from osasim.solvers.closed_forms.myopic import myopic_throughput_bounds
from osasim.solvers.horizon import Evaluation, Horizon, Value
from osasim.solvers.values.open_loop import genie_value
from osasim.solvers.values.queue_chain import first_in_queue, is_a_queue, myopic_keeps_a_queue, queue_value


def myopic(problem: Problem) -> Policy:
    """The channels with the highest expected reward in this slot.

    The score is belief * bandwidth * P(send | idle), less any switching cost. With `use = "one"` it finds the set with
    the highest expected reward, allowing for the probability that each channel is passed over.
    """
    if problem.age_weights is not None:
        return age_policy(AgeMyopic, problem)
    policy = by_reward(problem) if ranking_finds_best_set(problem) else best_set_policy(problem)
    return policy if problem.misinformed else replace(policy, myopic=True, value=myopic_value)


def by_reward(problem: Problem) -> Policy:
    """Rank the channels by what each would earn on its own."""
    index = (lambda beliefs: beliefs * problem.reward_if_idle) if problem.markov else None
    traits: Any = {"scores": True, "any_order": True, "chain_free": True, "stationary": True}
    policy = Policy(score_by(reward_reader(problem)), index=index, remade=by_reward, **traits)
    if not problem.markov or problem.quality is not None or problem.switching_cost:
        return policy
    choose = _sense_likeliest if problem.per_slot == 1 else _sense_several_likeliest
    unit = (problem.model.arms.reward_slope == 1).all() and (problem.sensor.send_if_idle == 1).all()
    return replace(policy, quicker=partial(replace, policy, choose=choose, scores=False)) if unit else policy


@inline
def _sense_likeliest(radio: Radio, plan: Any, memory: Any) -> None:
    """Where every look at an idle channel earns 1, the beliefs are the scores."""
    select_one_best(radio, radio.belief)


@inline
def _sense_several_likeliest(radio: Radio, plan: Any, memory: Any) -> None:
    select_best(radio, radio.belief, radio.top, radio.chosen)


def myopic_value(problem: Problem, horizon: Horizon, budget: Budget) -> Evaluation | None:
    if is_a_queue(problem) and myopic_keeps_a_queue(problem):
        negative = problem.model.correlation()[0] < 0
        return Evaluation(queue_value(problem, negative, horizon, budget), first_in_queue(problem))
    if horizon.average and (bounds := myopic_throughput_bounds(problem)):
        return Evaluation(Value(*bounds, "the bounds of Zhao, Krishnamachari and Liu"), first_in_queue(problem))
    return None


def genie(problem: Problem) -> Policy:
    """An oracle that sees every channel's state before it chooses.

    It takes the idle channels that pay most.
    """
    if not problem.markov:
        raise InputError("the state of these arms is in plain view, so there is nothing for a genie to see")
    note = "; ".join(filter(None, ["an oracle: it sees the true states", overflow_note(problem)]))
    if problem.users == 1:
        return replace(
            myopic(problem),
            oracle=True,
            any_order=False,
            quicker=None,
            myopic=False,
            index=None,
            value=_genie_value,
            note=note,
        )
    assign, terms = assigner(problem, problem.switching_cost)
    plan, choose = (problem.reward_if_idle, terms), _assign_idle(assign)
    return Policy(choose, plan=plan, memory=make_workspace, oracle=True, central=True, assigns=True, note=note)


def _genie_value(problem: Problem, horizon: Horizon, budget: Budget) -> Evaluation:
    return Evaluation(genie_value(problem, horizon, budget))


@cache
def _assign_idle(assign: Assign) -> Step:
    @inline
    def choose(radio: Radio, plan: tuple[Floats, Terms], workspace: Workspace) -> None:
        reward_if_idle, terms = plan
        for channel in range(len(workspace.score)):
            for replication in range(radio.model.replications):
                workspace.score[channel, replication] = reward_if_idle[channel] * radio.belief[channel, replication]
        assign(radio, workspace, terms)

    return choose
