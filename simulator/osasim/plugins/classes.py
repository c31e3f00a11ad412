"""A plain class with its parameters, and the instances that a run makes of it."""

import copy
import dis
import inspect
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from osasim.compiling.own_code import Methods, Objects
from osasim.errors import InputError, blame, place_of
from osasim.plugins.parameters import argument_names, check_parameters

FACTS = ("channels", "users", "slots", "per_slot")
"""What any `__init__` may ask for."""


_UNUSED = np.random.default_rng(0)


class PlainClass:
    """`source` is a class, or an object to copy. `methods` has the arguments of each method that the engine calls."""

    def __init__(
        self, source: Any, given: dict[str, Any], methods: Mapping[str, tuple[str, ...]], facts: Iterable[str] = FACTS
    ) -> None:
        self.source, self.kind = source, source if inspect.isclass(source) else type(source)
        made = source if inspect.isclass(source) else None
        self.facts = [name for name in argument_names(made) if name in facts and name not in given]
        known = [name for name in facts if name not in given]
        self.parameters = check_parameters(made, given, known, typed=self.kind.__module__.startswith("osasim."))
        self._read: dict[str, list[set[str] | None]] = {}
        for name in filter(self.has, methods):
            self._check_arguments(name, methods[name])
            for argument in methods[name][:1]:
                self._read.setdefault(argument, []).append(_attributes_read(getattr(self.kind, name, None)))
        self.methods = Methods(self.kind, [name for name in methods if self.has(name) and methods[name]])

    def has(self, method: str) -> bool:
        return callable(getattr(self.source, method, None))

    def require(self, *alternatives: str) -> None:
        if not any(map(self.has, alternatives)):
            raise InputError(f"the class {self.kind.__name__} has no {alternatives[0]} method")

    def reads(self, argument: str, *attributes: str) -> bool:
        """Whether its methods may read any of those attributes of, say, the `view`."""
        return any(read is None or not read.isdisjoint(attributes) for read in self._read.get(argument, ()))

    def instances(self, facts: Iterable[Mapping[str, Any]]) -> Objects:
        """A new one for each set of facts, so that nothing carries over between them."""
        try:
            return Objects.of(map(self._make, facts), self.methods)
        except Exception as error:
            blame(error)
            raise

    def generators(self, argument: str, keys: Iterable[Any]) -> Objects:
        """The `rng` of each instance. Making one takes as long as a thousand slots, so an unused one is shared."""
        used = self.reads(argument, "rng")
        return Objects.of(np.random.default_rng(int(key)) if used else _UNUSED for key in keys)

    def _make(self, facts: Mapping[str, Any]) -> Any:
        if self.source is not self.kind:
            return copy.deepcopy(self.source)
        own = {name: copy.deepcopy(each) for name, each in self.parameters.items() if isinstance(each, list | dict)}
        return self.kind(**{name: facts[name] for name in self.facts}, **self.parameters | own)

    def _check_arguments(self, name: str, arguments: tuple[str, ...]) -> None:
        method = inspect.getattr_static(self.kind, name, None)
        if inspect.isfunction(method):
            try:
                inspect.signature(method).bind("self", *arguments)
            except TypeError:
                wanted = ", ".join(["self", *arguments])
                raise InputError(f"{self.kind.__name__}.{name} at {place_of(method)} must take ({wanted})") from None


def _attributes_read(method: Any) -> set[str] | None:
    """Of its first argument after `self`. None if it does anything else with that, such as passing it on."""
    if not inspect.isfunction(method) or method.__code__.co_argcount < 2:
        return None
    name, read = method.__code__.co_varnames[1], set()
    for step, following in pairwise(dis.get_instructions(method)):
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        if step.opcode in (*dis.haslocal, *dis.hasfree) and name in names:
            if name in names[:-1] or following.opname != "LOAD_ATTR" or following.argval.startswith("_"):
                return None
            read.add(following.argval)
    return read


def named(instance: Any, method: str) -> str:
    """A method of a user's and its place, for a message about what it did."""
    return f"{type(instance).__name__}.{method} at {place_of(getattr(instance, method))}"
