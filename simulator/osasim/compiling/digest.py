"""A fingerprint of a function, a class or an object, and of everything that compiling it would bake in."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from osasim.compiling.internals import decoration
from osasim.errors import is_users_file

# Numba supplies its own code for these.
_LIBRARIES = {*sys.stdlib_module_names, "llvmlite", "numba", "numpy", "scipy"} - {"__main__"}
_PLAIN = (bool, int, float, complex, str, bytes, range, slice, type(None), Enum, np.generic, np.dtype, np.ufunc)
UNPROVEN = "_unproven"
_HEAP_TYPE = 1 << 9
_COMPILER = hashlib.sha256(
    b"".join([np.__version__.encode(), *map(Path.read_bytes, sorted(Path(__file__).parent.glob("[!.]*.py")))])
).hexdigest()


def digest(value: Any) -> str:
    """Changes whenever the value, a function that it reaches or a constant that they read changes."""
    return hashlib.sha256(repr([_describe(part) for part in reached(value)]).encode()).hexdigest()[:20]


def code_key(value: Any) -> str:
    """A name for the machine code of the value. It ends in `UNPROVEN` if it means nothing to another process."""
    parts = list(reached(value))
    opaque = [id(part) for part in parts if not _is_transparent(part)]
    # The guards in users' code name its lines.
    lines = [
        (Path(code.co_filename).name, code.co_firstlineno, code.co_linetable)
        for part in parts
        if isinstance(part, FunctionType) and not (part.__module__ or "").startswith("osasim.")
        for code in [part.__code__]
    ]
    described = repr([_COMPILER, opaque, lines, *map(_describe, parts)])
    unproven = opaque or UNPROVEN in described.replace(repr(UNPROVEN), "")
    return hashlib.sha256(described.encode()).hexdigest()[:20] + UNPROVEN * bool(unproven)


def reached(value: Any) -> Iterator[Any]:
    """The value, then all that it refers to. What comes a second time is given as the place where it first came."""
    seen: dict[int, tuple[int, Any]] = {}
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            yield f"<{seen[id(value)][0]}>"
            continue
        if not isinstance(value, (*_PLAIN, tuple)):
            seen[id(value)] = len(seen), value
        yield value
        waiting.extend(_referents(value))


def names_in(function: FunctionType) -> list[str]:
    """The globals and attributes that a function names."""
    return list(dict.fromkeys(name for code in _code_objects(function.__code__) for name in code.co_names))


def in_library(value: Any) -> bool:
    """Of a module, a function or a class. A user's own `statistics.py` is not the library's."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    if name.startswith("osasim.compiling"):
        return not isinstance(value, FunctionType)  # `_COMPILER` covers its intrinsics and types.
    if name == "builtins" and (isinstance(value, FunctionType) or getattr(value, "__flags__", 0) & _HEAP_TYPE):
        return False  # It was defined by `exec`, outside any module.
    file = getattr(value if isinstance(value, ModuleType) else sys.modules.get(name), "__file__", None)
    return name.partition(".")[0] in _LIBRARIES and not (file and is_users_file(file))


def members(kind: type) -> dict[str, Any]:
    """The methods and constants of a class, its own and inherited."""
    own = [base for base in reversed(kind.__mro__) if is_own(base)]
    return {
        name: member
        for base in own
        for name, member in vars(base).items()
        if isinstance(member, FunctionType)
        or not (name.startswith(("__", "_abc_")) or inspect.ismemberdescriptor(member))
    }


def is_own(kind: type) -> bool:
    """Looking into another package's objects, such as a neural network, would take long and find caches."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return not in_library(kind) and (kind.__module__.startswith("osasim") or not file or is_users_file(file))


def _referents(value: Any) -> list[Any]:
    if isinstance(value, (*_PLAIN, np.ndarray, ModuleType)):
        return []
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, dict):
        return list(value.items())
    if decorated := decoration(value):
        return [decorated[0], repr(decorated[2:])]
    if isinstance(value, FunctionType):
        if in_library(value):
            return []
        names = names_in(value)
        direct = [
            *(cell.cell_contents for cell in value.__closure__ or () if repr(cell)[-6:] != "empty>"),
            *(value.__globals__[name] for name in names if name in value.__globals__),
        ]
        defaults = [value.__defaults__, tuple((value.__kwdefaults__ or {}).items())]
        return [*defaults, *(part for each in direct for part in _through_modules(each, names))]
    if isinstance(value, type):
        return [] if issubclass(value, tuple | Enum) else list(members(value).items())
    if is_dataclass(value) and in_library(type(value)):  # A layout.
        return [tuple(getattr(value, each.name) for each in fields(value) if each.compare)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | staticmethod | classmethod):
        return [value.fget if isinstance(value, property) else value.__func__]
    return [type(value), getattr(value, "__dict__", None)] if is_own(type(value)) else []


def _through_modules(value: Any, names: list[str]) -> Iterator[Any]:
    yield value
    if isinstance(value, ModuleType) and not in_library(value):
        for name in filter(vars(value).__contains__, names):
            yield from _through_modules(vars(value)[name], [other for other in names if other != name])


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _code_objects(constant)


def _is_transparent(value: Any) -> bool:
    """Whether `_describe` and `_referents` together tell all that Numba could make of it."""
    known = (*_PLAIN, np.ndarray, tuple, list, dict, frozenset, FunctionType, ModuleType, BuiltinFunctionType)
    if isinstance(value, type):
        return issubclass(value, tuple | Enum) or in_library(value) or (type(value) is type and is_own(value))
    if isinstance(value, (*known, property, staticmethod, classmethod)) or decoration(value):
        return True
    return ((hasattr(value, "__qualname__") or is_dataclass(value)) and in_library(value)) or is_own(type(value))


def _describe(value: Any) -> Any:
    """Without what differs between processes: addresses, the order of a set, and the name of a file's module."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, np.ndarray):
        content = repr(value.tolist()).encode() if value.dtype.hasobject else value.tobytes()
        return value.shape, value.dtype, hashlib.sha256(content).hexdigest()
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, tuple | list | dict):
        return type(value).__name__, len(value), getattr(value, "_fields", None)
    if isinstance(value, FunctionType) and not in_library(value):
        return [_describe_code(code) for code in _code_objects(value.__code__)]
    if isinstance(value, type):
        return value.__name__, getattr(value, "_fields", None), repr(getattr(value, "__members__", None))
    if isinstance(value, ModuleType):
        return value.__name__ if in_library(value) else "module"
    if decoration(value) or not callable(value) or not isinstance(getattr(value, "__name__", None), str):
        return type(value).__name__
    return getattr(value, "__module__", None), value.__name__


def _describe_code(code: CodeType) -> Any:
    constants = [
        None if inspect.iscode(each) else _describe(each) if isinstance(each, frozenset) else each
        for each in code.co_consts
    ]
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return code.co_code, code.co_exceptiontable, code.co_names, arguments, constants
