"""From a policy's name, or a user's function or class, to a `Policy` for one problem."""

import inspect
from dataclasses import replace
from functools import cache
from typing import Any

from osasim.compiling import inline
from osasim.compiling.own_code import frozen_steps
from osasim.errors import InputError, suggestion
from osasim.plugins.entry import own_code
from osasim.plugins.functions import own_function
from osasim.plugins.parameters import argument_names, check_parameters
from osasim.policies.classes import class_policy, policy_class
from osasim.policies.features import FEATURE_NAMES
from osasim.policies.policy import Policy, Step
from osasim.policies.radio import Radio
from osasim.policies.registry import BUILT_IN
from osasim.policies.scored import index_policy
from osasim.problem import Problem

_OTHER_NAMES = {"optimal": "dp", "optimum": "dp", "greedy": "myopic", "oracle": "genie"}
_ADD_RANDOM = "add the argument `random`, a fresh uniform number for each channel"


def find(name: Any) -> Any:
    if (own := own_code(name)) is not None:
        return own
    if name not in BUILT_IN:
        hint = "name the function too, as file.py:function" if name.endswith(".py") else suggestion(name, BUILT_IN)
        raise InputError(
            f"unknown policy {name!r}; {f'did you mean {_OTHER_NAMES[name]!r}?' if name in _OTHER_NAMES else hint}"
        )
    return BUILT_IN[name]


def _is_object(source: Any) -> bool:
    return inspect.isclass(source) or hasattr(source, "choose") or not callable(source)


def parameters_of(source: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Validated, and with their defaults. A function that asks for the `problem` builds the policy itself."""
    if _is_object(source):
        return policy_class(source, given).parameters
    builds = "problem" in argument_names(source)
    return check_parameters(source, given, ["problem"] if builds else FEATURE_NAMES, typed=builds)


def build(source: Any, problem: Problem, given: dict[str, Any]) -> Policy:
    if _is_object(source):
        return class_policy(source, problem, given)
    parameters = parameters_of(source, given)
    if "problem" not in (names := argument_names(source)):
        return index_policy(own_function(source, False, _ADD_RANDOM), names, problem, parameters)
    policy = source(problem=problem, **parameters)
    if source in BUILT_IN.values():
        return policy
    # It may be one of ours with other steps, for which the shortcuts no longer hold.
    policy = replace(policy, quicker=None, remade=None, reset=None, assigns=False)
    if not policy.compiled:
        return policy
    choose, learn = frozen_steps(policy.choose, policy.learn)
    return replace(policy, choose=choose if policy.scores else _checked(choose), learn=learn, plans=True)


@cache
def _checked(choose: Step) -> Step:
    @inline
    def checked(radio: Radio, plan: Any, memory: Any) -> None:
        choose(radio, plan, memory)
        for pick in range(len(radio.chosen)):
            for lane in range(len(radio.slot)):
                if radio.chosen[pick, lane] >= len(radio.belief):
                    raise InputError("it chose a channel that does not exist")
                for earlier in range(pick):
                    if radio.chosen[pick, lane] == radio.chosen[earlier, lane]:
                        raise InputError("it chose one channel twice in a slot")

    return checked
