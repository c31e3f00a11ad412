"""The entries that say what counts: a scenario's `reward`, and its `metrics`."""

from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from osasim.compiling.own_code import OwnFunction
from osasim.errors import InputError
from osasim.plugins.classes import PlainClass
from osasim.plugins.entry import Entry, is_in_a_file, own_code
from osasim.plugins.functions import compilable, own_function
from osasim.plugins.parameters import argument_names, check_parameters
from osasim.problem import Problem
from osasim.schema import Floats, NonNegative, OneOrEach, spread


class RewardFacts(NamedTuple):
    """What a reward function may ask of one look."""

    acked: bool
    sent: bool
    collided: bool
    hit_primary: bool
    switched: bool
    rate: float
    age: int
    sensed: bool
    bandwidth: float
    user: int
    slot: int


def _age(weights: OneOrEach[NonNegative] = 1.0) -> None:
    """Its arguments are the parameters of the built-in reward."""


class RewardEntry(Entry):
    """ "age", or a function of a look. Any other key is a parameter."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name == "age":
            check_parameters(_age, self.parameters, (), typed=True)
        elif not is_in_a_file(self.name):
            self.function()
        return self

    def age_weights(self, channels: int) -> Floats | None:
        if self.name != "age":
            return None
        weights = spread(check_parameters(_age, self.parameters, (), typed=True)["weights"], channels, "reward.weights")
        if not weights.any():
            raise InputError("reward.weights are all 0; some channel's age must count")
        return weights / weights.sum()

    def function(self) -> tuple[OwnFunction, tuple[int, ...], dict[str, Any]]:
        """With the place of each of its arguments among the facts and then the parameters, and the parameters."""
        if not callable(source := own_code(self.name)) or isinstance(source, type):
            raise InputError(f'{self.title!r} is no reward: give "age", or a function, as file.py:function')
        parameters = check_parameters(source, self.parameters, RewardFacts._fields, typed=False)
        places = tuple(map([*RewardFacts._fields, *parameters].index, argument_names(source)))
        return own_function(source, True, "a reward must follow from its arguments"), places, parameters

    def range(self, problem: Problem) -> tuple[float, float]:
        """Over the outcomes that a look can have, and ages up to the number of channels. Learners scale by it."""
        (function, places, parameters), rewards = self.function(), []
        widest = float(np.max(getattr(problem.model, "bandwidth", 1.0)))
        # As (acked, sent, collided, hit_primary).
        outcomes = [(True, True, False, False), (False, False, False, False)]
        outcomes += [(False, True, False, True)] * bool(problem.sensor.send_if_busy.any())
        outcomes += [(False, True, True, False)] * (problem.users > 1)
        for outcome, switched, rate in product(outcomes, (False, True), map(float, problem.model.pay_range())):
            if rate or not (outcome[0] and problem.markov):
                for age in (1,) if outcome[0] else (2, problem.channels + 1):
                    given = (*outcome, switched, rate, age, True, widest, 0, 0, *compilable(parameters))
                    rewards.append(function(*(given[place] for place in places)))
        return min(rewards), max(rewards)


class MetricEntry(Entry):
    """A built-in metric's name, or a class. Any other key is a parameter of the class."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.is_own and (self.parameters or self.label):
            raise InputError(f"the built-in metric {self.name!r} takes no other keys")
        if self.is_own and not is_in_a_file(self.name):
            self.plain_class()
        return self

    @property
    def is_own(self) -> bool:
        return is_in_a_file(self.name) or not isinstance(self.name, str)

    def plain_class(self) -> PlainClass:
        plain = PlainClass(own_code(self.name), self.parameters, {"observe": ("slot",), "value": ()})
        plain.require("observe")
        plain.require("value")
        return plain
