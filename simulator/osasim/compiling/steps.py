"""Calls with their arguments fixed, each compiled on its own, and a loop that makes them in turn for many rows.

Since the loop calls through pointers, a policy is compiled once, and not again for each band that it meets.
A call that holds code which cannot be compiled is made from Python, between the others.
"""

from array import array
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain, groupby
from threading import RLock
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic

from osasim.compiling import Kernel, kernel
from osasim.compiling.digest import code_key
from osasim.compiling.fusing import fused, sources_of
from osasim.compiling.helper import BusyError, patiently
from osasim.compiling.internals import UNSEEDED, call_native, emit_shared, is_unsaved, native_address
from osasim.compiling.layouts import WORD, Layout, NotCompiledError, Tuple, word_at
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
    def __init__(self, value: Any, lone: tuple[int, ...], kinds: dict[tuple[str, str], str]) -> None:
        self.value, self.row = value, OwnRow(lone, kinds)
        layout = self.row.add(value)
        self.layout = _numbers.get(layout) or _number(layout)
        self.words = array("q", self.row.words)
        self.address = self.words.buffer_info()[0]


# Layouts go by number, since to hash a long one again for each call takes most of the time of making a program.
_layouts: list[Layout | None] = [None]
_numbers: dict[Layout, int] = {}


def _number(layout: Layout) -> int:
    with _compiling:
        if layout not in _numbers:
            _layouts.append(layout)
            _numbers[layout] = len(_layouts) - 1
        return _numbers[layout]


class Program:
    """`stages[n]` plays the n-th list of calls. The arguments stay shared with Python, and must not be resized.

    `lone` compiles for just those numbers of lanes, which takes longer and runs faster. Without `own_code`, users' code
    is not compiled. `brief` says that stages will be played a row at a time. `notes` has the reason for any other
    call that runs in Python.
    """

    def __init__(
        self, *stages: Sequence[Call], lone: tuple[int, ...] = (), own_code: bool = True, brief: bool = False
    ) -> None:
        self.notes: list[str] = []
        self._lone, self._own_code = lone, own_code
        self._kinds: dict[tuple[str, str], str] = {}
        self._pinned: dict[int, _Pinned] = {}
        self._in_python: set[int] = set()
        values = {id(value): value for calls in stages for each in calls for value in each.arguments}
        self._own = {key for key, value in values.items() if holds_own_code(value)}
        # A later call more often widens an attribute, and finding that out first saves compiling twice.
        while not all(self._is_settled(each) for calls in reversed(stages) for each in reversed(calls)):
            self._pinned.clear()
        self.in_python = any(map(self._needs_python, chain(*stages)))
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
        if not self._is_own(each) or self._needs_python(each):
            return True
        own = [value for value in each.arguments if id(value) in self._own]
        try:
            if self._own_code:
                patiently([partial(self._compiled, each)])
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

    def _is_own(self, each: Call) -> bool:
        return not self._own.isdisjoint(map(id, each.arguments))

    def _compiled(self, each: Call) -> "_Compiled":
        layouts = tuple([0 if value is ROW else self._pin(value).layout for value in each.arguments])
        if (found := _compiled.get(key := (each.function, layouts))) is None:
            with _compiling:
                kinds = tuple(_layouts[number] for number in layouts)
                found = _compiled[key] = _compiled.get(key) or _compile(each.function, kinds, self._is_own(each))
        if isinstance(found, Exception):
            raise type(found)(*found.args)
        return found

    def _link(self, calls: Sequence[Call]) -> Play:
        parts: list[Play] = []
        for in_python, group in groupby(calls, self._needs_python):
            parts.append(partial(_interpret, list(group)) if in_python else self._chain(list(group)))  # noqa: B031
        return parts[0] if len(parts) == 1 else partial(_alternate, parts)

    def _chain(self, calls: list[Call]) -> Play:
        steps = patiently([partial(self._compiled, each) for each in calls])
        given = [[self._pin(value).address for value in each.arguments if value is not ROW] for each in calls]
        if self._lone and self._loop is _play:
            # With one lane a call costs as much as its work.
            values = {id(value): value for each in calls for value in each.arguments if value is not ROW}
            pinned = [self._pin(value) for value in values.values()]
            table = array("q", [each.address for each in pinned])
            places = [tuple(map(table.index, each)) for each in given]
            # Users' objects may hold any array.
            rows = [None if self._own else each.row for each in pinned]
            loop = fused(tuple(zip((step.dispatcher for step in steps), places, strict=True)), sources_of(rows))
        else:
            table, loop = array("q", [*[0] * 2 * len(steps), *chain(*given)]), self._loop
            start = table.buffer_info()[0] + 16 * len(steps)
            for number, (step, addresses) in enumerate(zip(steps, given, strict=True)):
                table[2 * number], table[2 * number + 1], start = step.address, start, start + 8 * len(addresses)
        (address, entry), start = _entries(loop), table.buffer_info()[0]
        play: Any = partial(entry, start, len(steps))
        play = partial(_guarded, play) if any(map(self._is_own, calls)) else play
        play.native = address, start, len(steps)  # For compiled code that plays it.
        play.keeps = table, list(self._pinned.values())  # The addresses are good only while these live.
        return play


@cache
def _entries(loop: Kernel) -> tuple[int, Callable[..., None]]:
    """For machine code, and for Python."""
    signature = (numba.int64,) * 4
    return patiently([partial(native_address, loop.dispatcher, signature)])[0], loop.entry_point(*signature)


def _parts(value: Any) -> list[Any]:
    """Users' code is an argument itself, or a part of a plain tuple."""
    return [part for each in value for part in _parts(each)] if type(value) is tuple else [value]


def holds_own_code(value: Any) -> bool:
    return any(map(holds_own_code, value)) if type(value) is tuple else isinstance(value, (Objects, OwnFunction))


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


def is_first_run() -> bool:
    return is_unsaved(_play.dispatcher) and is_unsaved(_play_briefly.dispatcher)


class _Compiled(NamedTuple):
    """Machine code that makes a call, given the addresses of its arguments and the row."""

    dispatcher: Any
    address: int


_compiled: dict[tuple[Callable[..., Any], tuple[int, ...]], _Compiled | Exception] = {}
_compiling = RLock()


def _compile(function: Callable[..., Any], layouts: tuple[Layout | None, ...], own: bool) -> _Compiled | Exception:
    make_call = _caller(function, layouts)

    def step(table: int, row: int) -> None:
        make_call(table, row)

    dispatcher = Kernel(step, native=True).dispatcher
    try:
        return _Compiled(dispatcher, native_address(dispatcher, (numba.int64, numba.int64)))
    except Exception as error:
        if not own or isinstance(error, BusyError):
            raise
        causes = [error]
        while cause := causes[-1].__cause__ or causes[-1].__context__:
            causes.append(cause)  # type: ignore[arg-type]
        narrow = next((each for each in causes if isinstance(each, TooNarrowError)), None)
        return narrow or NotCompiledError(UNSEEDED if UNSEEDED in str(error) else explain(error))


def _caller(function: Callable[..., Any], layouts: tuple[Layout | None, ...]) -> Any:
    def make_call(typing_context: Any, table: Any, row: Any) -> Any:
        kinds = tuple(numba.int64 if layout is None else layout.type for layout in layouts)
        callee = typing_context.resolve_value_type(function)
        called = typing_context.resolve_function_type(callee, kinds, {})

        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            addresses, places = builder.inttoptr(given[0], WORD.as_pointer()), map(WORD, range(len(layouts)))
            builder.assume(builder.icmp_signed(">=", given[1], WORD(0)))  # No row counts from the end.
            values = [
                given[1] if layout is None else _load(context, builder, layout, builder.gep(addresses, [next(places)]))
                for layout in layouts
            ]
            values = [context.cast(builder, *each) for each in zip(values, kinds, called.args, strict=True)]
            return context.get_function(callee, called)(builder, values)

        return called.return_type(numba.int64, numba.int64), generate

    make_call.__name__ = f"{function.__name__}_{code_key((function, layouts))}"  # By this, a step's key covers both.
    return intrinsic(make_call)


def _load(context: Any, builder: Any, layout: Layout, address: Any) -> Any:
    words, load = builder.inttoptr(builder.load(address), address.type), partial(layout.load, context)
    if not isinstance(layout, Tuple):
        return load(builder, words)
    # Most steps take the same long tuples, and the code that reads those is longer than theirs.
    return emit_shared(context, builder, f"load_{code_key(layout)}", layout.type, load, words)
