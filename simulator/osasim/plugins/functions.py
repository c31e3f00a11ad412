"""A user's function of numbers: a score, or a reward."""

import math
from collections.abc import Callable
from itertools import count
from numbers import Real
from typing import Any

import numpy as np

from osasim.compiling.internals import decoration
from osasim.compiling.own_code import OwnFunction
from osasim.errors import InputError, blame, place_of

_ALWAYS_REPEATED, _THEN_ONE_IN = 1000, 11


def own_function(function: Callable[..., Any], strict: bool, if_unrepeatable: str) -> OwnFunction:
    """Unless `strict`, its arguments are NumPy's numbers, and its result may be infinite."""
    function = decorated[0] if (decorated := decoration(function)) else function
    return OwnFunction(function, _Checked(function, strict, if_unrepeatable), strict)


def compilable(parameters: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(np.array(value) if isinstance(value, list) else value for value in parameters.values())


class _Checked:
    """The function as Python calls it, where no compiler has seen what it returns or what it draws on."""

    def __init__(self, function: Callable[..., Any], finite: bool, if_unrepeatable: str) -> None:
        self.function, self.finite, self.if_unrepeatable, self.calls = function, finite, if_unrepeatable, count()

    def __reduce__(self) -> Any:
        return _Checked, (self.function, self.finite, self.if_unrepeatable)

    def __call__(self, *arguments: Any) -> float:
        value = self._call(arguments)
        if not isinstance(value, float | Real | np.bool_) and getattr(value, "shape", None) != ():
            raise self._refusal(f"returned {value!r}; it must return one number")
        if math.isnan(value) or (self.finite and math.isinf(value)):
            given = ", ".join(f"{each}" for each in arguments)
            raise self._refusal(
                f"returned {value} for ({given}); it must never be NaN, as 0 / 0 is{', or infinite' * self.finite}"
            )
        repeated = (call := next(self.calls)) < _ALWAYS_REPEATED or call % _THEN_ONE_IN == 0
        if repeated and (again := self._call(arguments)) != value:
            raise self._refusal(
                f"returned {value} and then {again} for the same arguments, so it depends on something that no seed "
                f"controls; {self.if_unrepeatable}"
            )
        return float(value)

    def _call(self, arguments: tuple[Any, ...]) -> Any:
        try:
            return self.function(*arguments)
        except Exception as error:
            blame(error)
            raise

    def _refusal(self, deed: str) -> InputError:
        return InputError(f"{getattr(self.function, '__name__', 'the function')} at {place_of(self.function)} {deed}")
