"""Users' functions and objects as arguments of compiled steps."""

import dis
import inspect
import re
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numba.extending import overload, overload_attribute, overload_method
from numpy.typing import NDArray

from osasim.compiling.digest import code_key, is_own, members, names_in, reached
from osasim.compiling.generators import Generator
from osasim.compiling.guards import Guarded, StrictlyGuarded
from osasim.compiling.internals import InlinedOnly
from osasim.compiling.layouts import Array, Constant, NotCompiledError, Number, Row
from osasim.compiling.objects import KINDS, Each, Object, object_type
from osasim.compiling.snapshot import Snapshot
from osasim.errors import is_users_file

_OPTIONS = {"forceinline": True, "error_model": "numpy", "_nrt": True, "boundscheck": True}
_copies: dict[str, Any] = {}
_object_types: dict[str, Any] = {}


def _overloading(function: Callable[..., Any]) -> Callable[..., Any]:
    """What Numba asks for the code of a call: the function itself, whatever the types."""

    def choose(*arguments: Any, **keywords: Any) -> Callable[..., Any]:
        return function

    choose.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return choose


def frozen(value: Any, pipeline: Any = Guarded) -> tuple[str, Any]:
    """A copy of a user's code as it is now, which compiled code can call, and the key that names it."""
    key = f"{pipeline.__name__}_{code_key(value)}"
    if key not in _copies:
        options = _OPTIONS | {"pipeline_class": pipeline}
        _copies[key] = Snapshot(key, lambda copy: overload(copy, options, strict=False)(_overloading(copy))).of(value)
    return key, _copies[key]


def frozen_steps(*functions: Any) -> tuple[Any, ...]:
    """For code that is written against the engine, and has no Python to fall back on."""
    return frozen(functions, InlinedOnly)[1]


class OwnFunction:
    """A user's function. Compiled code calls a copy of it, and Python calls `in_python`."""

    def __init__(self, function: Callable[..., Any], in_python: Callable[..., Any], strict: bool) -> None:
        self.function, self.in_python, self.strict = function, in_python, strict

    def __call__(self, *arguments: Any) -> Any:
        return self.in_python(*arguments)

    @cached_property
    def layout(self) -> "_Function":
        return _Function(*frozen(self.function, StrictlyGuarded if self.strict else Guarded))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "layout"}


@dataclass(frozen=True)
class _Function:
    key: str
    copy: Any = field(compare=False, repr=False)
    width: int = 0

    @property
    def type(self) -> types.Type:
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self.copy)

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        return context.get_dummy_value()


class Methods:
    """The part of a class that some calls can reach, as it is when it is first compiled."""

    def __init__(self, kind: type, called: Iterable[str]) -> None:
        self.kind, self.members, self.names = kind, members(kind), set(called)
        self.methods: dict[str, Any] = {}
        while new := (self.names & self.members.keys()) - self.methods.keys():
            for name in new:
                self.methods[name] = member = self.members[name]
                self.names.update(*(names_in(part) for part in reached(member) if isinstance(part, FunctionType)))
        self.methods = {name: each for name, each in sorted(self.methods.items()) if hasattr(each, "__get__")}
        self.attributes = sorted(self.names - self.methods.keys())
        self._parts: dict[type, Methods] = {}

    def of_part(self, kind: type) -> "Methods":
        """For an attribute that is itself an object."""
        return self._parts.get(kind) or self._parts.setdefault(kind, Methods(kind, self.names - {"__init__"}))

    @cached_property
    def compiled(self) -> tuple[str, Any]:
        plain = {name: getattr(each, "fget", each) for name, each in self.methods.items()}
        key, copies = frozen(tuple(getattr(each, "__func__", each) for each in plain.values()), StrictlyGuarded)
        key = (
            f"{self.kind.__name__}_{code_key((key, tuple((name, type(each)) for name, each in self.methods.items())))}"
        )
        if key not in _object_types:
            _object_types[key] = kind = object_type(key)
            for (name, member), copy in zip(self.methods.items(), copies, strict=True):
                _register(kind, name, member, copy)
        return key, _object_types[key]

    def place_of(self, attribute: str) -> str:
        """Where `__init__` sets it."""
        for code in (each.__code__ for base in self.kind.__mro__ if hasattr(each := base.__init__, "__code__")):  # type: ignore[misc]
            for step in dis.get_instructions(code):
                if (step.opname, step.argval) == ("STORE_ATTR", attribute) and step.positions:
                    return f"{Path(code.co_filename).name}, line {step.positions.lineno}"
        return self.kind.__name__

    def __reduce__(self) -> Any:
        return Methods, (self.kind, self.names)


def _register(kind: Any, name: str, member: Any, copy: Any) -> None:
    options = _OPTIONS | {"pipeline_class": StrictlyGuarded}
    if isinstance(member, staticmethod):
        overload_method(kind, name, strict=False)(_overloading(lambda self, *arguments: copy(*arguments)))
    elif isinstance(member, FunctionType | property):
        decorator = overload_attribute if isinstance(member, property) else overload_method
        decorator(kind, name, jit_options=options, strict=False)(_overloading(copy))


class Objects(np.ndarray):
    """An array of instances of one plain class, or of generators. `methods` tells what compiled code calls."""

    methods: Methods | None = None

    @classmethod
    def of(cls, items: Iterable[Any], methods: Methods | None = None) -> "Objects":
        objects = np.fromiter(items, object).view(cls)
        objects.methods = methods
        return objects

    def __array_finalize__(self, source: Any) -> None:
        self.methods = getattr(source, "methods", None)

    def __reduce__(self) -> Any:
        return Objects.of, (self.tolist(), self.methods)


class OwnRow(Row):
    """A row that may hold users' code. `kinds` has the attributes that must be wider than they begin."""

    def __init__(self, lone: tuple[int, ...], kinds: dict[tuple[str, str], str]) -> None:
        super().__init__(lone)
        self.kinds = kinds
        self._tables: list[tuple[Objects, Any, Any]] = []
        self._inside: list[Methods] = []
        self._seen: set[int] = set()

    def add_other(self, value: Any) -> Any:
        if isinstance(value, OwnFunction):
            return value.layout
        if isinstance(value, np.random.Generator):
            self.add_bit_generator(value)
            return Generator()
        if isinstance(value, Objects):
            return self._add_each(value)
        if self._inside and is_own(type(value)) and id(value) not in self._seen:
            layout, table = self._tabulate([value], self._inside[-1].of_part(type(value)))
            self.words += table[0].tolist()
            return layout
        return super().add_other(value)

    def _add_each(self, objects: Objects) -> Each:
        rows, items = OwnRow((), self.kinds), objects.tolist()
        if objects.methods:
            layout, table = rows._tabulate(items, objects.methods)
        else:
            (layout,), words = rows._apart(items)
            table = np.array(words)
        table = np.ascontiguousarray(table, np.int64)
        self._tables.append((objects, table, layout))
        self.words.append(table.ctypes.data)
        return Each(layout)

    def _apart(self, values: list[Any]) -> tuple[set[Any], list[list[int]]]:
        """Their layouts, and the words of each, which are left out of this row."""
        start, layouts, words = len(self.words), set(), []
        for value in values:
            layouts.add(self.add(value))
            words.append(self.words[start:])
            del self.words[start:]
        return layouts, words

    def _tabulate(self, instances: list[Any], methods: Methods) -> tuple[Object, NDArray[np.int64]]:
        """The layout that they share, and a row of words for each. It is filled an attribute at a time."""
        (key, kind), attributes, columns = methods.compiled, [], array("q")
        self._seen.update(map(id, instances))
        self._inside.append(methods)
        for name in methods.attributes:
            if present := [value for each in instances if (value := getattr(each, name, self)) is not self]:
                found, words = _numbers(present, self.kinds.get((key, name))) or self._others(present, methods, name)
                if len(found) > 1 or len(present) < len(instances):
                    raise NotCompiledError(f"{methods.kind.__name__}: its instances differ in the type of {name}")
                attributes.append((name, found.pop()))
                columns += words
        self._inside.pop()
        return Object(key, tuple(attributes), kind), np.array(columns, np.int64).reshape(-1, len(instances)).T

    def _others(self, values: list[Any], methods: Methods, name: str) -> tuple[set[Any], "array[int]"]:
        try:
            layouts, words = self._apart(values)
            for layout in layouts:
                if isinstance(layout, Number | Array) and layout[0] not in (*KINDS, "complex128"):
                    raise NotCompiledError(f"is of type {layout[0]}")
        except NotCompiledError as error:
            if not str(error).startswith("is of type"):
                raise
            raise NotCompiledError(
                f"{methods.place_of(name)}: self.{name} {error}; make it a number, or a NumPy array of "
                "bool, int64, float64 or complex128"
            ) from None
        if Constant(None) in layouts and name in _assigned(methods):
            raise NotCompiledError(f"{methods.place_of(name)}: self.{name} starts as None; start it as a number")
        return layouts, array("q", chain(*zip(*words, strict=False)))

    def copy_back(self) -> None:
        """Bring the Python objects up to date."""
        for objects, table, layout in self._tables:
            for instance, words in zip(objects.tolist(), table, strict=True) if isinstance(layout, Object) else ():
                _copy_back(instance, layout, words)


def _numbers(values: list[Any], least: str | None) -> tuple[set[Any], "array[int]"] | None:
    """If all are numbers that fit a word: the layout of the widest, and a word for each."""
    if (layout := _widest(frozenset(map(type, values)), least)) is None:
        return None
    try:
        words = array("q", array("d", map(float, values)).tobytes() if layout.kind == "float64" else map(int, values))
    except OverflowError:
        return None
    return {layout}, words


@lru_cache
def _widest(classes: frozenset[type], least: str | None) -> Number | None:
    kinds = {least or KINDS[0], *map(_kind_of, classes)}
    return Number(max(kinds, key=KINDS.index), True) if kinds <= {*KINDS} else None


def _kind_of(kind: type) -> str:
    base = kind if issubclass(kind, np.generic) else next(filter(partial(issubclass, kind), (bool, int, float, object)))
    return np.dtype(base).name


def _copy_back(instance: Any, layout: Object, words: Any) -> None:
    for name, (start, part) in layout.places.items():
        if isinstance(part, Object):
            _copy_back(getattr(instance, name), part, words[start:])
        elif isinstance(part, Number):
            value = (words.view(np.float64) if part.kind == "float64" else words)[start].astype(part.kind).item()
            if value != getattr(instance, name):
                setattr(instance, name, value)


def _assigned(methods: Methods) -> set[str]:
    functions = [each for each in methods.methods.values() if isinstance(each, FunctionType)]
    return {step.argval for each in functions for step in dis.get_instructions(each) if step.opname == "STORE_ATTR"}


_CAUSE = re.compile(r"(?:Error: |^\s*)((?:Untyped|Unknown|Use of|Cannot|Can't|Unsupported|it draws).*)", re.M)
_PLACE = re.compile(r'File "([^"]+)", line (\d+)|Raised from .*? ?([^ ]+\.py) \((\d+)')


def explain(error: Exception) -> str:
    """From one of Numba's long messages, the innermost line of the user's and what is wrong with it."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    cause = _CAUSE.search(text)
    reason = re.split(r": Cannot determine| of type |\. Raised", cause[1])[0] if cause else "Numba cannot compile it"
    for match in _PLACE.finditer(text):
        file, line = Path(match[1] or match[3]), match[2] or match[4]
        if is_users_file(str(file.resolve())):
            return f"{file.name}, line {line}: {reason}"
    return reason
