"""Keeping information fresh, when each channel carries the updates of one source (Kadota and others 2018).

A source's age h is 1 after a slot with an ACK on its channel, and grows by 1 after any other. With weight w and a
chance p of an ACK, serving it is worth

    w p h                          in the coming slot, which is myopic
    w h (p h + 2 - p) / 2          as Whittle's index, exact when successes are independent
"""

from dataclasses import replace

import numpy as np

from osasim.errors import InputError
from osasim.policies.classes import Look, View, class_policy
from osasim.policies.policy import Policy
from osasim.problem import Problem


class MaxAge:
    """The channels that have gone longest without an ACK."""

    def __init__(self, channels: int) -> None:
        self.last_ack = np.full(channels, -1)

    def score(self, view: View, channel: int) -> float:
        return view.slot - self.last_ack[channel]

    def observe(self, look: Look) -> None:
        if look.acked:
            self.last_ack[look.channel] = look.slot


class AgeMyopic(MaxAge):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.channels)
        self.weights, self.send_if_idle = np.asarray(problem.age_weights), problem.sensor.send_if_idle

    def score(self, view: View, channel: int) -> float:
        age, success = view.slot - self.last_ack[channel], view.belief[channel] * self.send_if_idle[channel]
        return self.weights[channel] * self.index(age, success)

    def index(self, age: int, success: float) -> float:
        return success * age


class AgeWhittle(AgeMyopic):
    def index(self, age: int, success: float) -> float:
        return age * (success * age + 2 - success) / 2 if success > 0 else 0.0


def age_policy(rule: type[AgeMyopic], problem: Problem) -> Policy:
    if not problem.markov:
        raise InputError("the age of information needs idle and busy channels")
    heuristic = rule is AgeWhittle and problem.model.correlation().any()
    note = "a heuristic here: the index is for independent successes, and is taken at the belief"
    return replace(class_policy(rule, problem, {}), note=note * bool(heuristic))
