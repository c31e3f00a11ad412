"""How plain Python functions become machine code, and how that code is cached.

`kernel` marks a function that Python calls. `inline` and `subroutine` mark the functions that kernels call;
those stay ordinary Python functions too. A kernel never calls another kernel.
"""

import logging
import re
from collections.abc import Callable
from functools import cache, cached_property, partial, update_wrapper
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.experimental import structref
from numba.extending import register_jitable

from osasim.compiling.digest import code_key
from osasim.compiling.internals import InlinedOnly, cached_dispatcher
from osasim.compiling.snapshot import Snapshot

Function = TypeVar("Function", bound=Callable[..., Any])


def inline(function: Function) -> Function:
    """Mark a function for the inner loops. It cannot allocate: reference counts would stop SIMD."""
    register_jitable(forceinline=True, error_model="numpy", _nrt=False, pipeline_class=InlinedOnly)(function)
    return function


def subroutine(function: Function) -> Function:
    """Mark a function that kernels call and that may allocate arrays."""
    register_jitable(error_model="numpy", _nrt=True)(function)
    return function


class _CompilingNotice(event.Listener):
    """Says once why the first run is slow."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and getattr(compilation.data["dispatcher"].py_func, "is_kernel", False):
            self.said = True
            logging.getLogger(__name__).info("Compiling. This takes some seconds once; later runs reuse the result.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilingNotice())


class Kernel:
    """A function compiled on its first call, run without the GIL, and cached on disk."""

    def __init__(self, function: Any) -> None:
        self.function = function
        update_wrapper(self, function)

    @cached_property
    def dispatcher(self) -> Any:
        source = self.function
        copy = FunctionType(
            source.__code__, source.__globals__, source.__name__, source.__defaults__, source.__closure__
        )
        # Numba's cache only watches the function's own file, and would miss an edit to what it calls.
        key, lasting = code_key(source)
        copy.__qualname__ = f"{source.__name__}_{key}"
        copy.__dict__["is_kernel"] = True
        return cached_dispatcher(copy, lasting, nogil=True, error_model="numpy")

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


@cache
def kernel(function: Callable[..., Any]) -> Kernel:
    return Kernel(function)


class NotCompiledError(Exception):
    """The message says why a user's code must run as plain Python."""


_snapshots: dict[str, Any] = {}


def frozen(function: Any) -> Callable[..., Any]:
    """A copy of a user's function as it is now, which kernels can call."""
    key, _ = code_key(function)
    if key not in _snapshots:
        register = register_jitable(forceinline=True, error_model="numpy", _nrt=True, boundscheck=True)
        _snapshots[key] = Snapshot(key, register).of(function)
    return _snapshots[key]


def adopt(function: Any, example: tuple[Any, ...]) -> Callable[..., Any]:
    """`frozen`, for a function of numbers that must compile for arguments like `example`."""
    if reason := _why_not(copy := frozen(function), numba.typeof(example)):
        raise NotCompiledError(reason)
    return copy


@cache
def _why_not(function: Any, arguments_type: Any) -> str | None:
    def probe(arguments: tuple[Any, ...]) -> float:
        return float(1.0 * function(*arguments))

    try:
        Kernel(probe).dispatcher.compile((arguments_type,))
    except (NumbaError, UnsupportedBytecodeError, NotImplementedError, ValueError) as error:
        causes = re.findall(
            r"(?:Error: |^)((?:Untyped|Unknown|Use of|Cannot|Unsupported|it draws).*)", str(error), re.M
        )
        return causes[0] if causes else "it uses Python that Numba does not support"
    return None


def bind(function: Callable[..., Any], *arguments: Any) -> Callable[[int], Any]:
    """Compile `function(*arguments, number)` into a call that takes the integer alone.

    Handing Numba a tuple of arrays costs microseconds a call, so the event engine hands them over once.
    The arrays stay shared with Python.
    """
    pinned = _pin(arguments)
    entry_point = _unpinning(function).dispatcher.compile((numba.typeof(pinned), numba.int64))
    return partial(entry_point, pinned)


@structref.register
class _PinnedType(numba.types.StructRef):
    pass


class _Pinned(structref.StructRefProxy):
    pass


structref.define_proxy(_Pinned, _PinnedType, ["arguments"])


@kernel
def _pin(arguments: tuple[Any, ...]) -> _Pinned:
    return _Pinned(arguments)


@cache
def _unpinning(function: Callable[..., Any]) -> Kernel:
    def call(pinned: Any, number: int) -> Any:
        return function(*pinned.arguments, number)

    return Kernel(call)
