"""Errors in a user's own policy, told as bad input with the line that raised them."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import count
from numbers import Real
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from osasim.errors import InputError
from osasim.policies.policy import built_in

ADD_RANDOM = "add the argument `random`, a fresh uniform number for each channel"
_ALWAYS_REPEATED, _THEN_ONE_IN = 1000, 11


def call_own(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call a user's code. From Python, its own exception is the cause of the `InputError`."""
    try:
        return function(*arguments, **keywords)
    except InputError:
        raise
    except Exception as error:
        own = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if frame.filename != "<string>"]
        place = f" at {Path(own[0].filename).name}, line {own[0].lineno}" if own else ""
        raise InputError(f"{_name(function)} raised {type(error).__name__}{place}: {error}") from error


@contextmanager
def blaming(sources: Iterable[Any]) -> Iterator[None]:
    """Compiled code leaves no frames, so its errors are put down to the users' score functions among `sources`."""
    try:
        yield
    except InputError:
        raise
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        own = [_name(each) for each in sources if isinstance(each, FunctionType) and each not in built_in().values()]
        if not own:
            raise
        raise InputError(
            f"{type(error).__name__} while running {' and '.join(dict.fromkeys(own))}: {error}; "
            "a score function must return a number for every channel and slot"
        ) from error


def checked_score(function: Callable[..., float]) -> Callable[..., float]:
    """For a score function that runs as plain Python, where no compiler has checked what it returns."""
    calls = count()

    @wraps(function)
    def score(*arguments: Any) -> Any:
        value = call_own(function, *arguments)
        if not isinstance(value, float | Real | np.bool_) and getattr(value, "shape", None) != ():
            raise InputError(f"{_name(function)} returned {value!r}; it must return one number, the channel's score")
        repeated = (call := next(calls)) < _ALWAYS_REPEATED or call % _THEN_ONE_IN == 0
        if repeated and not np.isnan(float(value)) and (again := call_own(function, *arguments)) != value:
            raise InputError(
                f"{_name(function)} returned {value} and then {again} for the same arguments, so it depends on "
                f"something that no seed controls; {ADD_RANDOM}"
            )
        return value

    return score


def _name(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
