"""Copies of a user's functions that nothing can change afterwards.

Numba reads a global when it compiles and never again, and remembers a function by its identity. Compiling a
copy, made afresh whenever the digest changes, is what lets an edit take effect.
"""

from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from osasim.compiling.digest import in_library, names_in
from osasim.compiling.internals import decoration


class Snapshot:
    """`register` is given each plain function's copy. `key` keeps their symbols apart from those of other copies."""

    def __init__(self, key: str, register: Callable[[FunctionType], Any]) -> None:
        self.key, self.register = key, register
        self._copies: dict[int, Any] = {}

    def of(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """Of a module, only the attributes among `names` are kept."""
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, np.ndarray):
            return self._copies.setdefault(id(value), value.copy("K"))
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.of, value))
        if isinstance(value, ModuleType) and not in_library(value):
            module = ModuleType(value.__name__)
            for name in filter(vars(value).__contains__, names):
                setattr(module, name, self.of(vars(value)[name], tuple(each for each in names if each != name)))
            return module
        if decorated := decoration(value):
            function, decorator, signatures, options = decorated
            return self._function(value, function, decorator(*[signatures] * bool(signatures), **options))
        if isinstance(value, FunctionType) and not (in_library(value) or _is_our_step(value)):
            self.register(copy := self._function(value, value, lambda copy: copy))
            return copy
        return value

    def _function(self, value: Any, function: Any, decorate: Callable[[FunctionType], Any]) -> Any:
        names, cells = tuple(names_in(function)), tuple(CellType() for _ in function.__closure__ or ())
        scope = {"__name__": __name__, "__builtins__": __builtins__}
        copy = FunctionType(function.__code__, scope, function.__name__, self.of(function.__defaults__), cells)
        copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, f"{function.__name__}_{self.key}"
        self._copies[id(value)] = copy  # It may call itself.
        scope |= {name: self.of(function.__globals__[name], names) for name in names if name in function.__globals__}
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.of(original.cell_contents, names)
        self._copies[id(value)] = decorate(copy)
        return self._copies[id(value)]


def _is_our_step(function: FunctionType) -> bool:
    return hasattr(function, "is_compiled") and function.__module__.startswith("osasim.") and not function.__closure__
