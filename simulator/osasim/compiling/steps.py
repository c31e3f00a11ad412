"""Calls with their arguments fixed, each compiled on its own, and a loop that makes them in turn for many rows.

Since the loop calls through pointers, a policy is compiled once, and not again for each band that it meets.
A call that holds code which cannot be compiled is made from Python, between the others.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain, groupby
from threading import RLock
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from osasim.compiling import Kernel, kernel
from osasim.compiling.digest import code_key
from osasim.compiling.internals import UNSEEDED, call_inlined, call_native, native_address
from osasim.compiling.layouts import WORD, Layout, NotCompiledError, word_at
from osasim.compiling.objects import TooNarrowError
from osasim.compiling.own_code import Objects, OwnFunction, OwnRow, explain
from osasim.errors import InputError, blame

Play = Callable[[int, int], None]
"""Makes some calls for each row from a first up to a last."""


class _RowNumber:
    def __reduce__(self) -> str:
        return "ROW"


ROW: Any = _RowNumber()
"""As an argument, it stands for the number of the row."""


class StoppedError(Exception):
    """Users' compiled code met a mistake, or a sum that Python would do otherwise. Only Python can tell which."""


class Call(NamedTuple):
    function: Callable[..., Any]
    """Kernels must be able to call it, unless `in_python`."""
    arguments: tuple[Any, ...]
    in_python: bool = False


def call(function: Callable[..., Any], *arguments: Any) -> Call:
    return Call(function, arguments)


class _Pinned:
    def __init__(self, value: Any, lone: bool, kinds: dict[tuple[str, str], str]) -> None:
        self.value, self.row = value, OwnRow(lone, kinds)
        self.layout = self.row.add(value)
        self.words = np.array(self.row.words, np.int64)
        self.address = self.words.ctypes.data


class Program:
    """`stages[n]` plays the n-th list of calls. The arguments stay shared with Python, and must not be resized.

    `lone` compiles for a single lane, which takes longer and runs faster. Without `own_code`, users' code is not
    compiled. `brief` says that stages will be played a row at a time. `notes` has the reason for any other call
    that runs in Python.
    """

    def __init__(self, *stages: Sequence[Call], lone: bool = False, own_code: bool = True, brief: bool = False) -> None:
        self.notes: list[str] = []
        self._lone, self._own_code = lone, own_code
        self._kinds: dict[tuple[str, str], str] = {}
        self._pinned: dict[int, _Pinned] = {}
        self._in_python: set[int] = set()
        # A later call more often widens an attribute, and finding that out first saves compiling twice.
        while not all(self._is_settled(each) for calls in reversed(stages) for each in reversed(calls)):
            self._pinned.clear()
        self.in_python = any(self._kind(each) == "python" for calls in stages for each in calls)
        self._loop = _play_briefly if brief or self.in_python else _play
        self.stages = [self._link(calls) for calls in stages]

    def copy_back(self) -> None:
        """Bring users' objects up to date with what compiled code did to them."""
        for pinned in self._pinned.values():
            pinned.row.copy_back()

    def _pin(self, value: Any) -> _Pinned:
        if id(value) not in self._pinned:
            self._pinned[id(value)] = _Pinned(value, self._lone, self._kinds)
        return self._pinned[id(value)]

    def _is_settled(self, each: Call) -> bool:
        if self._needs_python(each):
            return True
        own = [value for value in each.arguments if holds_own_code(value)]
        try:
            if own and self._own_code:
                self._compiled(each)
            if not own or self._own_code:
                return True
        except TooNarrowError as error:
            key, name, kind = error.args
            self._kinds[key, name] = kind
            return False
        except NotCompiledError as error:
            if str(error) == UNSEEDED and not any(isinstance(part, Objects) for value in own for part in _parts(value)):
                raise InputError(f"{error}; a score function may ask for `random`, a fresh uniform number") from None
            self.notes.append(str(error))
        self._in_python.update(map(id, own))
        return False

    def _needs_python(self, each: Call) -> bool:
        return each.in_python or numba.config.DISABLE_JIT or not self._in_python.isdisjoint(map(id, each.arguments))

    def _kind(self, each: Call) -> str:
        if self._needs_python(each):
            return "python"
        return "own" if any(map(holds_own_code, each.arguments)) else "ours"

    def _compiled(self, each: Call) -> "_Compiled":
        layouts = tuple([None if value is ROW else self._pin(value).layout for value in each.arguments])
        if (found := _compiled.get(key := (each.function, layouts))) is None:
            with _compiling:
                found = _compiled[key] = _compiled.get(key) or _compile(*key, self._kind(each) == "own")
        if isinstance(found, Exception):
            raise type(found)(*found.args)
        return found

    def _link(self, calls: Sequence[Call]) -> Play:
        parts: list[Play] = []
        for in_python, group in groupby(calls, lambda each: self._kind(each) == "python"):
            parts.append(partial(_interpret, list(group)) if in_python else self._chain(list(group)))  # noqa: B031
        return parts[0] if len(parts) == 1 else partial(_alternate, parts)

    def _chain(self, calls: list[Call]) -> Play:
        steps = [self._compiled(each) for each in calls]
        given = [[self._pin(value).address for value in each.arguments if value is not ROW] for each in calls]
        if self._lone and self._loop is _play:
            # With one lane a call costs as much as its work.
            addresses = list(dict.fromkeys(chain(*given)))
            places = [tuple(map(addresses.index, each)) for each in given]
            table = np.array(addresses, np.int64)
            loop = _fused(tuple(zip((step.dispatcher for step in steps), places, strict=True)))
        else:
            table, loop = np.array([*[0] * 2 * len(steps), *chain(*given)], np.int64), self._loop
            starts = 2 * len(steps) + np.cumsum([0, *map(len, given[:-1])])
            table[: 2 * len(steps)] = np.ravel([[step.address for step in steps], table.ctypes.data + 8 * starts], "F")
        play: Any = partial(loop.entry_point(*[numba.int64] * 4), table.ctypes.data, len(steps))
        play = partial(_guarded, play) if "own" in map(self._kind, calls) else play
        play.native = _loop_address(loop), table.ctypes.data, len(steps)  # For compiled code that plays it.
        play.keeps = table, list(self._pinned.values())  # The addresses are good only while these live.
        return play


@cache
def _loop_address(loop: Kernel) -> int:
    return native_address(loop.dispatcher, (numba.int64,) * 4)


def _parts(value: Any) -> list[Any]:
    """Users' code is an argument itself, or a part of a plain tuple."""
    return [part for each in value for part in _parts(each)] if type(value) is tuple else [value]


def holds_own_code(value: Any) -> bool:
    return any(isinstance(part, Objects | OwnFunction) for part in _parts(value))


def _interpret(calls: list[Call], first: int, last: int) -> None:
    # Plain Python would warn of what compiled code does silently, such as the generator's wrapping arithmetic.
    with np.errstate(all="ignore"):
        try:
            for row in range(first, last):
                for function, arguments, _ in calls:
                    function(*[row if value is ROW else value for value in arguments])
        except Exception as error:
            blame(error)
            raise


def _guarded(play: Play, first: int, last: int) -> None:
    try:
        play(first, last)
    except InputError:
        raise
    except Exception as error:
        raise StoppedError(str(error) or "compiled code could not go on") from None


def _alternate(parts: list[Play], first: int, last: int) -> None:
    for row in range(first, last):
        for part in parts:
            part(row, row + 1)


@intrinsic
def _step(typing_context: Any, table: Any, number: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entry = builder.gep(builder.inttoptr(values[0], WORD.as_pointer()), [builder.shl(values[1], WORD(1))])
        call_native(context, builder, word_at(builder, entry, 0), [word_at(builder, entry, 1), values[2]])
        return context.get_dummy_value()

    return numba.none(numba.int64, numba.int64, numba.int64), generate


@kernel
def _play(table: int, steps: int, first: int, last: int) -> None:
    for row in range(first, last):
        for number in range(steps):
            _step(table, number, row)


_play_briefly = Kernel(_play.function, nogil=False)  # Threads that hand the GIL over at every row would crawl.


@cache
def _fused(steps: tuple[tuple[Any, tuple[int, ...]], ...]) -> Kernel:
    """The same loop with the steps' code linked into it. Each comes with the places of its arguments in the table."""

    def play_row(typing_context: Any, table: Any, row: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            addresses = builder.inttoptr(values[0], WORD.as_pointer())
            for dispatcher, places in steps:
                own = cgutils.alloca_once(builder, WORD, len(places))
                for number, place in enumerate(places):
                    builder.store(word_at(builder, addresses, place), builder.gep(own, [WORD(number)]))
                call_inlined(context, builder, dispatcher, [builder.ptrtoint(own, WORD), values[1]])
            return context.get_dummy_value()

        return numba.none(numba.int64, numba.int64), generate

    play_row.__name__ += str([(dispatcher.py_func.__qualname__, places) for dispatcher, places in steps])
    each_row = intrinsic(play_row)

    def play(table: int, steps: int, first: int, last: int) -> None:
        for row in range(first, last):
            each_row(table, row)

    return Kernel(play)


class _Compiled(NamedTuple):
    """Machine code that makes a call, given the addresses of its arguments and the row."""

    dispatcher: Any
    address: int


_compiled: dict[tuple[Callable[..., Any], tuple[Layout | None, ...]], _Compiled | Exception] = {}
_compiling = RLock()


def _compile(function: Callable[..., Any], layouts: tuple[Layout | None, ...], own: bool) -> _Compiled | Exception:
    unpack = _unpacker(layouts)

    def step(table: int, row: int) -> None:
        function(*unpack(table, row))

    dispatcher = Kernel(step, native=True).dispatcher
    try:
        return _Compiled(dispatcher, native_address(dispatcher, (numba.int64, numba.int64)))
    except Exception as error:
        if not own:
            raise
        causes = [error]
        while cause := causes[-1].__cause__ or causes[-1].__context__:
            causes.append(cause)  # type: ignore[arg-type]
        narrow = next((each for each in causes if isinstance(each, TooNarrowError)), None)
        return narrow or NotCompiledError(UNSEEDED if UNSEEDED in str(error) else explain(error))


def _unpacker(layouts: tuple[Layout | None, ...]) -> Any:
    def unpack(typing_context: Any, table: Any, row: Any) -> Any:
        result = numba.types.Tuple([numba.int64 if layout is None else layout.type for layout in layouts])

        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            addresses, places = builder.inttoptr(given[0], WORD.as_pointer()), iter(range(len(layouts)))
            builder.assume(builder.icmp_signed(">=", given[1], WORD(0)))  # No row counts from the end.
            values = [
                given[1]
                if layout is None
                else layout.load(
                    context,
                    builder,
                    builder.inttoptr(builder.load(builder.gep(addresses, [WORD(next(places))])), addresses.type),
                )
                for layout in layouts
            ]
            return context.make_tuple(builder, result, values)

        return result(numba.int64, numba.int64), generate

    unpack.__name__ = f"unpack_{code_key(layouts)}"  # By this, the key of a step covers its layouts.
    return intrinsic(unpack)
