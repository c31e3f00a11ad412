"""Staying on the same channels."""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from osasim.compiling import inline
from osasim.compiling.steps import Call, Program
from osasim.errors import InputError
from osasim.policies.assignment import Assign, Terms, Workspace, assigner, make_workspace, overflow_note
from osasim.policies.policy import Policy, Step
from osasim.policies.radio import Radio, make_radio
from osasim.problem import Problem
from osasim.schema import Floats, Index, Integers, OneOrEach
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Evaluation, Horizon
from osasim.solvers.values.open_loop import fixed_value

_WORTH_COMPILING = 5000  # looks x channels; a smaller assignment is quicker in plain Python


def fixed(problem: Problem, channel: OneOrEach[Index] | None = None) -> Policy:
    """Always the same channels: those given, or else the best on average.

    `channel` is a number or a list.
    """
    if channel is None:
        return _stay_on_best(problem, problem.model.long_run_gain() * problem.sensor.send_if_idle)
    given, wanted = np.atleast_1d(channel), problem.per_slot * problem.users
    if len(given) not in (problem.per_slot, wanted) or given.max() >= problem.channels:
        raise InputError(
            f"channel = {channel} must name {wanted} of the channels 0 to {problem.channels - 1}, "
            f"{problem.per_slot} for each user"
        )
    plan = np.resize(given, (problem.users, problem.per_slot))
    if (np.diff(np.sort(plan)) == 0).any():
        raise InputError(f"channel = {channel} gives one user the same channel twice")
    return _stay_on(plan, assigns=len(np.unique(plan)) == plan.size)


def best_fixed(problem: Problem) -> Policy:
    """An oracle that stays on the channels whose true long-run reward is highest, whatever the model says."""
    if problem.truth is None:
        return fixed(problem)
    policy = _stay_on_best(problem, problem.truth().idle_share * problem.reward_if_idle)
    return replace(policy, note=policy.note or "an oracle: it knows how often each channel is truly idle")


def best_mean(problem: Problem) -> Policy:
    """An oracle that moves to the channels with the highest mean whenever the channels' probabilities change."""
    if problem.truth is None or len((truth := problem.truth()).change_slots) == 1:
        return best_fixed(problem)
    policy = _reassigning(problem, truth.change_slots, truth.idle_shares * problem.reward_if_idle)
    return replace(policy, note=policy.note or "an oracle: it knows each channel's mean at every moment")


def _stay_on_best(problem: Problem, reward: Floats) -> Policy:
    if problem.users == 1:
        own = reward if problem.quality is None else reward * problem.quality[0]
        return _stay_on(np.argsort(-own, kind="stable")[None, : problem.per_slot].copy(), plans=True)
    policy = _reassigning(problem, np.zeros(1, np.int64), reward[None])
    if problem.come_and_go:
        return policy
    radio = make_radio(problem, 0, range(1), range(problem.users))
    in_python = radio.score.size * problem.per_slot < _WORTH_COMPILING
    Program([Call(policy.choose, (radio, policy.plan, policy.memory(radio)), in_python)]).stages[0](0, 1)
    return _stay_on(radio.chosen.T.astype(np.int64, order="C"), plans=True, assigns=True, note=policy.note)


def _stay_on(channels: Integers, **traits: Any) -> Policy:
    """`channels` is [user, pick]."""
    value = partial(_value, channels[0])
    return Policy(_stay, plan=channels, uses_beliefs=False, chain_free=True, stationary=True, value=value, **traits)


def _value(channels: Integers, problem: Problem, horizon: Horizon, budget: Budget) -> Evaluation:
    return Evaluation(fixed_value(problem, channels, horizon, budget), sorted(channels.tolist()))


@inline
def _stay(radio: Radio, channels: Integers, memory: Any) -> None:
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            radio.chosen[pick, lane] = channels[radio.user[lane], pick]


class _Regimes(NamedTuple):
    first_slot: Integers  # [regime]
    reward: Floats  # [regime, channel]
    terms: Terms


class _Seating(NamedTuple):
    workspace: Workspace
    seated: Any  # [user, replication] who was present at the last assignment
    regimes: Integers  # [replication] how many have begun


def _reassigning(problem: Problem, first_slot: Integers, reward: Floats) -> Policy:
    """Assign the channels again whenever a regime begins, or a user comes or goes."""
    assign, terms = assigner(problem)
    plan, traits = _Regimes(first_slot, reward, terms), {"central": True, "assigns": True, "plans": True}
    choose, note = _stay_assigned(assign), overflow_note(problem)
    return Policy(choose, plan=plan, memory=_make_seating, uses_beliefs=False, note=note, **traits)  # type: ignore[arg-type]


def _make_seating(radio: Radio) -> _Seating:
    seated = np.zeros_like(radio.present).reshape(-1, radio.model.replications)
    return _Seating(make_workspace(radio), seated, np.zeros(seated.shape[1], np.int64))


@cache
def _stay_assigned(assign: Assign) -> Step:
    @inline
    def choose(radio: Radio, regimes: _Regimes, seating: _Seating) -> None:
        (workspace, seated, begun), changed = seating, False
        while begun[0] < len(regimes.first_slot) and regimes.first_slot[begun[0]] <= radio.slot[0]:
            begun[0] += 1
            changed = True
        for user in range(len(seated)):
            changed |= seated[user, 0] != radio.present[user * seated.shape[1]]
            seated[user, 0] = radio.present[user * seated.shape[1]]
        if changed:
            for channel in range(len(workspace.score)):
                for replication in range(seated.shape[1]):
                    workspace.score[channel, replication] = regimes.reward[begun[0] - 1, channel]
            assign(radio, workspace, regimes.terms)

    return choose
