"""From a policy's name, or a user's function or class, to a `Policy` for one problem."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from osasim.compiling import NotCompiledError, adopt, frozen, inline
from osasim.compiling.internals import UNSEEDED
from osasim.errors import InputError, suggestion
from osasim.policies.faults import ADD_RANDOM, call_own, checked_score
from osasim.policies.features import FEATURE_NAMES
from osasim.policies.files import defined_in
from osasim.policies.objects import object_policy
from osasim.policies.policy import Policy, Step, built_in
from osasim.policies.radio import Radio
from osasim.policies.scored import index_policy
from osasim.problem import Problem
from osasim.schema import explain

_WHOLE_FEATURES = {"channel", "channels", "slot", "slots", "user", "users"}
_OTHER_NAMES = {"optimal": "dp", "optimum": "dp", "greedy": "myopic", "oracle": "genie"}


def find(name: str) -> Any:
    """The built-in builder, or the object that "file.py:name" points to."""
    file, _, attribute = name.rpartition(":")
    if not file:
        if name.lower() not in built_in():
            hint = "name the function too, as file.py:function" if name.endswith(".py") else None
            if name.lower() in _OTHER_NAMES:
                hint = f"did you mean {_OTHER_NAMES[name.lower()]!r}?"
            raise InputError(f"unknown policy {name!r}; {hint or suggestion(name, built_in())}")
        return built_in()[name.lower()]
    return defined_in(Path(file), attribute)


_signature = lru_cache(inspect.signature)  # A sweep asks at every point.


def check_parameters(source: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The policy's parameters, validated and with their defaults."""
    if not callable(source) or (hasattr(source, "choose") and not inspect.isclass(source)):
        if not hasattr(source, "choose"):
            raise InputError(f"{source!r} is no policy: give a score function, or a class with a choose method")
        accepted = {}
    else:
        accepted = dict(_signature(source).parameters)
    if inspect.isclass(source) and not hasattr(source, "choose"):
        raise InputError(f"the class {source.__name__} has no choose method")
    supplied = ["problem"] if _is_builder(source) else [] if hasattr(source, "choose") else FEATURE_NAMES
    accepted = {name: parameter for name, parameter in accepted.items() if name not in supplied}
    for name in given.keys() - accepted.keys():
        raise InputError(f"unknown parameter {name!r}; {suggestion(name, accepted) if accepted else 'it has none'}")
    values = {}
    for name, parameter in accepted.items():
        if name in given:
            values[name] = _validated(name, given[name], parameter.annotation if _is_builder(source) else Any)
        elif parameter.default is not parameter.empty:
            values[name] = parameter.default
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            hint = f", and is not a feature; {suggestion(name, supplied)}" if supplied is FEATURE_NAMES else ""
            raise InputError(f"the argument {name!r} has no value{hint}")
    return values


def _validated(name: str, value: Any, annotation: Any) -> Any:
    try:
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        raise InputError(explain(error, within=name)) from None


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Any if annotation is inspect.Parameter.empty else annotation, config={"allow_inf_nan": False})


def _is_builder(source: Any) -> bool:
    return isinstance(source, FunctionType) and source.__code__.co_varnames[:1] == ("problem",)


def build(source: Any, problem: Problem, given: dict[str, Any]) -> Policy:
    parameters = check_parameters(source, given)
    if _is_builder(source):
        policy = source(problem, **parameters)
        return policy if source in built_in().values() else _distrusted(policy)
    if inspect.isclass(source):
        return object_policy(partial(call_own, source, **parameters), problem)
    if hasattr(source, "choose"):
        return object_policy(partial(copy.deepcopy, source), problem)
    return _from_score_function(getattr(source, "py_func", source), problem, parameters)


def _distrusted(policy: Policy) -> Policy:
    choose, learn = (frozen(step) if policy.compiled else step for step in (policy.choose, policy.learn))
    return replace(policy, choose=_each_channel_once(choose), learn=learn)


@cache
def _each_channel_once(choose: Step) -> Step:
    @inline
    def checked(radio: Radio, plan: Any, memory: Any) -> None:
        choose(radio, plan, memory)
        twice = False
        for pick in range(1, len(radio.chosen)):
            for earlier in range(pick):
                for lane in range(len(radio.slot)):
                    twice |= radio.chosen[pick, lane] == radio.chosen[earlier, lane]
        if twice:
            raise InputError("a policy chose one channel twice in a slot")

    return checked


def _from_score_function(function: Callable[..., float], problem: Problem, given: dict[str, Any]) -> Policy:
    parameters = {name: _compilable(value) for name, value in given.items()}
    example = tuple(
        parameters.get(name, 0 if name in _WHOLE_FEATURES else False if name == "tuned" else 0.0)
        for name in inspect.signature(function).parameters
    )
    try:
        return index_policy(adopt(function, example), problem, parameters, trusted=False)
    except NotCompiledError as reason:
        if str(reason) == UNSEEDED:
            raise InputError(f"{reason}; {ADD_RANDOM}") from None
        policy = index_policy(checked_score(function), problem, parameters, trusted=False)
        return replace(policy, compiled=False, note=f"runs as plain Python, since it does not compile: {reason}")


def _compilable(value: Any) -> Any:
    return np.array(value) if isinstance(value, list) else value
