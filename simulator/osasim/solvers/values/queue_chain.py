"""The exact value of the round-robin rule on equal channels.

The rule keeps a queue, so the channels' true states, taken in the queue's order, are a chain with 2^N states.
"""

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from osasim.channels.arms import AffineArms, arm_of
from osasim.problem import Problem
from osasim.schema import Floats
from osasim.solvers.budget import Budget
from osasim.solvers.conditions import equal_channels, optimality_conditions
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.values.chains import chain_value

_MOST_CHANNELS = 18
_MOST_ENTRIES = 2**22  # states x patterns of observations


def is_a_queue(problem: Problem) -> bool:
    """Whether `queue_value` covers the problem."""
    if not problem.markov or problem.model.hidden or problem.switching_cost or problem.channels > _MOST_CHANNELS:
        return False
    patterns = 1 if problem.perfect_sensing else 2**problem.per_slot
    by_number = problem.uses_one and (problem.feedback == "ack" or problem.sensor.send_if_busy.any())
    return equal_channels(problem) and not by_number and patterns << problem.channels <= _MOST_ENTRIES


def first_in_queue(problem: Problem) -> list[int]:
    return sorted(np.argsort(-problem.arms.start, kind="stable")[: problem.per_slot].tolist())


def myopic_keeps_a_queue(problem: Problem) -> bool:
    """Whether an observation always sends a channel's belief to one end of the order, so that myopic is round-robin."""
    holds = {each.condition: bool(each.holds) for each in optimality_conditions(problem)}
    if problem.perfect_sensing:
        return holds["start"]
    learns_from_acks = not problem.sensor.reads_idle_if_busy.any()
    return holds["start"] and holds["false alarm"] and learns_from_acks and problem.per_slot == 1


def queue_value(problem: Problem, negative: bool, horizon: Horizon, budget: Budget) -> Value:
    channels, picks, sensor = problem.channels, problem.per_slot, problem.sensor
    arms: AffineArms = problem.model.arms
    arm, places = arm_of(arms, 0), 1 << np.arange(channels)[::-1]
    idle = np.arange(2**channels)[:, None] & places != 0  # [state, place], with the head first
    sensed = idle[:, :picks]
    if_good = np.where(sensed, sensor.reads_idle_if_idle[0], sensor.reads_idle_if_busy[0])
    patterns = [sensed] if problem.perfect_sensing else idle[: 2**picks, None, -picks:]
    chances = [np.where(seen, if_good, 1 - if_good).prod(axis=1, keepdims=True) for seen in patterns]
    requeued = [_requeued(idle, seen, negative) @ places for seen in patterns]
    step = np.array([[1 - arm.s_min, arm.s_min], [1 - arm.s_max, arm.s_max]])
    front, back = _for_each(step, channels // 2), _for_each(step.T, -(-channels // 2))

    def expect(values: Floats) -> Floats:
        moved = (front @ values.T.reshape(-1, len(front), len(back)) @ back).reshape(values.shape[::-1]).T
        return reduce(iadd, (chance * moved.take(state, 0) for chance, state in zip(chances, requeued, strict=True)))

    earns = sensed * sensor.send_if_idle[0]
    reward = arm.reward_slope * (1 - (1 - earns).prod(axis=1) if problem.uses_one else earns.sum(axis=1))
    first = np.sort(arms.start)[::-1]
    return chain_value(expect, np.where(idle, first, 1 - first).prod(axis=1), reward, horizon, budget)


def _for_each(step: Floats, channels: int) -> Floats:
    """The Kronecker power: the transitions of so many independent channels."""
    joint = np.ones((1, 1))
    for _ in range(channels):
        joint = (step[:, None, :, None] * joint[:, None]).reshape(2 * len(joint), -1)
    return joint


def _requeued(idle: Any, success: Any, negative: bool) -> Any:
    """The states in the queue's new order: [good] + [unsensed] + [bad], or the reverse if `negative`."""
    group = np.ones(idle.shape, np.int8)
    group[:, : success.shape[1]] = np.where(success, 0, 2)
    order = np.argsort(group, axis=1, kind="stable")
    return np.take_along_axis(idle, order[:, ::-1] if negative else order, axis=1)
