"""Numbers for the states of a policy that is a Python object, so that they fit in a row of integers."""

import copy
import pickle
from typing import Any, NoReturn

import numpy as np

from osasim.compiling.digest import reached


class UsesChance(BaseException):  # It passes through users' code, and must not be taken for an error of theirs.
    """The policy's choices are not a function of what it has heard."""


class _NoChance:
    """Stands in for the generator that a policy is handed."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else UsesChance


class StateIndex:
    """Objects that pickle alike share a number."""

    def __init__(self) -> None:
        self._objects: list[Any] = []
        self._numbers: dict[bytes, int] = {}
        self._vetted: set[type] = set()

    def numbers(self, objects: Any) -> Any:
        return np.array([self._number(each) for each in objects], np.int32)

    def copies(self, numbers: Any) -> Any:
        return np.fromiter((copy.deepcopy(self._objects[number]) for number in numbers), object)

    def _number(self, held: Any) -> int:
        held = _NoChance() if isinstance(held, np.random.Generator) else held
        if type(held) not in self._vetted:
            self._vetted.add(type(held))
            if _has_own_generator(held):
                raise UsesChance
        try:
            key = pickle.dumps((id(type(held)), getattr(held, "__dict__", held)))
        except (pickle.PicklingError, AttributeError, TypeError):
            key = b"%d" % len(self._objects)
        if key not in self._numbers:
            self._numbers[key] = len(self._objects)
            self._objects.append(held)
        return self._numbers[key]


def _has_own_generator(held: Any) -> bool:
    members = [
        *getattr(held, "__dict__", {}).values(),
        *(each for kind in type(held).__mro__ for each in vars(kind).values()),
    ]
    parts = [part for member in members for part in reached(member)]
    origins = [getattr(part, "__module__", None) or getattr(part, "__name__", "") for part in parts]
    return any(str(origin).startswith(("random", "numpy.random")) for origin in origins) or any(
        "random" in part.__code__.co_names and "rng" not in part.__code__.co_names
        for part in parts
        if hasattr(part, "__code__")
    )
