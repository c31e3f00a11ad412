"""Sorting the arguments of a function or class into facts, which it asks for by name, and parameters."""

import inspect
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from osasim.errors import InputError, suggestion
from osasim.schema import explain

_signature = lru_cache(inspect.signature)  # A sweep asks at every point.


def argument_names(source: Any) -> list[str]:
    """An object that is given ready-made has none."""
    ready_made = not (inspect.isclass(source) or callable(source))
    accepted = {} if ready_made else _signature(source).parameters
    return [name for name, each in accepted.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def check_parameters(source: Any, given: dict[str, Any], facts: Collection[str], typed: bool) -> dict[str, Any]:
    """The parameters, with their defaults. With `typed`, their annotations validate them."""
    accepted = {name: _signature(source).parameters[name] for name in argument_names(source) if name not in facts}
    for name in given.keys() - accepted.keys():
        raise InputError(f"unknown parameter {name!r}; {suggestion(name, accepted) if accepted else 'it has none'}")
    values = {}
    for name, parameter in accepted.items():
        if name in given:
            values[name] = _validated(name, given[name], parameter.annotation) if typed else given[name]
        elif parameter.default is not parameter.empty:
            values[name] = parameter.default
        else:
            raise InputError(f"the argument {name!r} has no value, and is not a fact; {suggestion(name, facts)}")
    return values


def _validated(name: str, value: Any, annotation: Any) -> Any:
    try:
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        raise InputError(explain(error, within=name)) from None


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Any if annotation is inspect.Parameter.empty else annotation, config={"allow_inf_nan": False})
