"""Handing values to compiled code as a row of 64-bit words: numbers themselves, and arrays by their addresses.

Compiled code reads the row in place. A call then costs nanoseconds however much it is given, and since the arrays
stay Python's, it counts no references. A layout says what the words mean, and code is compiled once for each.
"""

import ctypes
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.np.arrayobj import populate_array

_FEW = 4
WORD = ir.IntType(64)
_as_word, _as_bytes = struct.Struct("q").unpack, struct.Struct("d").pack
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class NotCompiledError(Exception):
    """The message says why some code of a user's must run as plain Python."""


class Layout(Protocol):
    @property
    def width(self) -> int:
        """In words."""

    @property
    def type(self) -> types.Type: ...

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        """Emit the code that makes the value from a pointer to its first word."""


def word_at(builder: Any, words: Any, place: int) -> Any:
    """A word that never changes, so that loops need not read it again after every store."""
    word = builder.load(builder.gep(words, [WORD(place)]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


class Number(NamedTuple):
    kind: str
    varies: bool = False
    width: int = 1

    @property
    def type(self) -> types.Type:
        return numba.from_dtype(np.dtype(self.kind))

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        word = builder.load(words) if self.varies else word_at(builder, words, 0)
        if isinstance(self.type, types.Float):
            return context.cast(builder, builder.bitcast(word, ir.DoubleType()), types.float64, self.type)
        return context.cast(builder, word, types.int64, self.type)


@dataclass(frozen=True)
class Constant:
    value: int | str | None
    width: int = 0

    @property
    def type(self) -> types.Type:
        return numba.typeof(self.value)

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        return context.get_constant_generic(builder, self.type, self.value)


class Array(NamedTuple):
    """Its address, its lengths and, unless it is contiguous, its strides."""

    dtype: np.dtype[Any]
    ndim: int
    order: str
    writeable: bool
    known_lengths: tuple[int, ...]
    """0 for one that is read from the row. It is empty if all are."""

    @property
    def width(self) -> int:
        return 1 + self.ndim * (2 if self.order == "A" else 1)

    @property
    def type(self) -> types.Type:
        return types.Array(numba.from_dtype(self.dtype), self.ndim, self.order, readonly=not self.writeable)

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        axes, stride = range(self.ndim), WORD(self.dtype.itemsize)
        known = self.known_lengths or (0,) * self.ndim
        shape = [WORD(known[axis]) if known[axis] else word_at(builder, words, 1 + axis) for axis in axes]
        strides = [stride] * self.ndim
        for axis in reversed(axes) if self.order == "C" else axes:
            strides[axis] = word_at(builder, words, 1 + self.ndim + axis) if self.order == "A" else stride
            stride = builder.mul(stride, shape[axis])
        array = context.make_array(self.type)(context, builder)
        data = builder.inttoptr(word_at(builder, words, 0), array.data.type)
        populate_array(array, data, shape, strides, WORD(self.dtype.itemsize), meminfo=None)
        return array._getvalue()


class Tuple(NamedTuple):
    kind: Any
    parts: tuple[Layout, ...]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    @property
    def type(self) -> types.Type:
        return types.BaseTuple.from_types([part.type for part in self.parts], self.kind)

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        places = np.cumsum([0, *(part.width for part in self.parts)]).tolist()
        starts = (builder.gep(words, [WORD(place)]) for place in places)
        values = [part.load(context, builder, start) for part, start in zip(self.parts, starts, strict=False)]
        return context.make_tuple(builder, self.type, values)


_BOOL, _INT, _FLOAT = Number("bool"), Number("int64"), Number("float64")


class Row:
    """Collects words. `lone` has some numbers of lanes: lengths and integers that equal one then become constants of
    the layout, as do all very short lengths.

    Before each vectorised loop come checks that take longer than one pass through it. When its length is a
    small constant, the loop and its checks disappear.
    """

    def __init__(self, lone: tuple[int, ...] = ()) -> None:
        self.lone = lone
        self.words: list[int] = []
        self.arrays: dict[int, Any] = {}
        """By the places of their addresses among the words."""

    def add(self, value: Any) -> Any:
        """Returns its layout."""
        if type(value) is np.ndarray and value.dtype.kind in "biufc" and value.dtype.isnative and value.flags.aligned:
            flags, shape = value.flags, value.shape
            # A single column is contiguous in both orders, and its strides tell which was meant.
            columns = flags.f_contiguous and (
                not flags.c_contiguous or (len(shape) == 2 and value.strides[1] > value.itemsize)
            )
            order = "F" if columns else "C" if flags.c_contiguous else "A"
            self.arrays[len(self.words)] = value
            self.words += (value.ctypes.data, *shape, *(value.strides if order == "A" else ()))
            known = tuple(length * (length <= _FEW or length in self.lone) for length in shape) if self.lone else ()
            return Array(value.dtype, len(shape), order, flags.writeable, known)
        if isinstance(value, tuple):
            return Tuple(type(value), tuple([self.add(part) for part in value]))
        if isinstance(value, float | np.floating):
            self.words += _as_word(_as_bytes(value))
            return _FLOAT if isinstance(value, float) else Number(value.dtype.name)
        if isinstance(value, int | np.integer | np.bool_) and -(2**63) <= int(value) < 2**63:
            if type(value) is int and value in self.lone:
                return Constant(value)
            self.words.append(int(value))
            return _BOOL if type(value) is bool else _INT if isinstance(value, int) else Number(value.dtype.name)
        return Constant(value) if isinstance(value, str | None) else self.add_other(value)

    def add_other(self, value: Any) -> Any:
        raise NotCompiledError(f"is of type {getattr(value, 'dtype', type(value).__name__)}")

    def add_bit_generator(self, generator: np.random.Generator) -> None:
        self.words.append(_capsule_pointer(generator.bit_generator.capsule, b"BitGenerator"))
