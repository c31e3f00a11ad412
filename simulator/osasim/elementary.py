"""Functions for inner loops that the standard library has only as calls, which stop a loop from vectorising."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import lower_builtin, type_callable

from osasim.compiling import inline

_ONE, _FRACTION, _HALF_ROOT = np.uint64(0x3FF0 << 48), np.uint64(2**52 - 1), np.uint64(0x3FE6A09E667F3BCD)
_SHIFT, _SMALL = np.uint64(52), np.float64(2.0**-12).view(np.uint64)
_ROUNDER = 1.5 * 2.0**52
"""Adding it rounds a number, and leaves that integer in the lowest bits."""


@inline
def log(number: float) -> float:
    """To eleven digits, of a positive number: a power of two times a factor near 1, whose logarithm is an artanh."""
    shifted = np.float64(number).view(np.uint64) + (_ONE - _HALF_ROOT)
    twos = np.uint64(shifted >> _SHIFT | np.float64(2.0**52).view(np.uint64)).view(np.float64) - (2.0**52 + 1023)
    factor = np.uint64((shifted & _FRACTION) + _HALF_ROOT).view(np.float64)
    odd = (factor - 1) / (factor + 1)
    square = odd * odd
    fourth = square * square
    series = (2 + square * (2 / 3)) + fourth * (
        (2 / 5 + square * (2 / 7)) + fourth * ((2 / 9 + square * (2 / 11)) + fourth * (2 / 13))
    )
    return twos * math.log(2) + odd * series


@inline
def exp(number: float) -> float:
    """To eleven digits, of a number from -700 to 700: a power of two times the series of the rest."""
    rounded = number * (1 / math.log(2)) + _ROUNDER
    rest = number - (rounded - _ROUNDER) * math.log(2)
    square = rest * rest
    fourth = square * square
    late = (
        (1 / 24 + rest * (1 / 120))
        + square * (1 / 720 + rest * (1 / 5040))
        + fourth * (1 / 40320 + rest * (1 / 362880))
    )
    series = 1 + (rest + (square * (1 / 2 + rest * (1 / 6)) + fourth * late))
    return series * np.uint64((np.float64(rounded).view(np.uint64) << _SHIFT) + _ONE).view(np.float64)


@inline
def fraction(bits: Any) -> float:
    """The highest 53 of 64 bits as a number in [0, 1). Most vector units cannot convert so long an integer."""
    high = np.uint64(bits >> np.uint64(12) | _ONE).view(np.float64) - 1
    return high + (np.uint64(bits & np.uint64(2**11) | _SMALL).view(np.float64) - 2.0**-12)


@inline
def just_above(number: float) -> float:
    """The least number above it. After infinity comes NaN, which nothing reaches."""
    bits = np.float64(number + 0.0).view(np.int64)
    return np.int64(bits + (1 if number >= 0 else -1)).view(np.float64)


@inline
def add_up(rows: Any, total: Any) -> None:
    """Each column, from the first row on, so that no sum depends on how many columns there are."""
    for column in range(len(total)):
        total[column] = 0
    for row in range(len(rows)):
        for column in range(len(total)):
            total[column] += rows[row, column]


def count_ones(word: Any) -> int:
    return int(word).bit_count()


def lowest_one(word: Any) -> int:
    """Its place."""
    return (int(word) & -int(word)).bit_length() - 1


def larger(one: float, other: float) -> float:
    """Neither may be NaN, so that a running maximum can be taken in any order."""
    return max(one, other)


def piece(row: Any, number: int, length: int) -> Any:
    """Of a contiguous row that is cut into equal pieces. Unlike a slice, it is not tested against the row's ends."""
    return row[number * length : (number + 1) * length]


@lower_builtin(piece, types.Array, types.Integer, types.Integer)
def _offset(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, values[0])
    number, length = (context.cast(builder, values[each], signature.args[each], types.intp) for each in (1, 2))
    row.data = builder.gep(row.data, [builder.mul(number, length)], inbounds=True)
    row.nitems, row.shape = length, cgutils.pack_array(builder, [length])
    return impl_ret_borrowed(context, builder, signature.return_type, row._getvalue())


def indicator(condition: Any) -> float:
    """1.0 or 0.0, for a toss-up in a loop that is not vectorised. There the compiler would make it a branch."""
    return 1.0 if condition else 0.0


def _hidden(builder: Any, number: Any) -> Any:
    """The same integer, of which the compiler then knows nothing."""
    return builder.asm(ir.FunctionType(number.type, [number.type]), "", "=r,0", [number], True)


@lower_builtin(indicator, types.Any)
def _convert(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    bit = builder.zext(context.is_true(builder, signature.args[0], values[0]), ir.IntType(32))
    return builder.sitofp(_hidden(builder, bit), ir.DoubleType())


def guessed(value: Any, guess: Any) -> Any:
    """The value. The processor goes on with the guess before it is known, and comes back if that was wrong."""
    return value


@lower_builtin(guessed, types.uint32, types.uint32)
def _speculate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value, guess = values
    found = cgutils.alloca_once_value(builder, _hidden(builder, guess))
    with builder.if_then(builder.icmp_unsigned("!=", value, guess), likely=False):
        builder.store(_hidden(builder, value), found)
    return builder.load(found)


@lower_builtin(count_ones, types.uint64)
def _population(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.ctpop(values[0])


@lower_builtin(lowest_one, types.uint64)
def _trailing_zeros(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.cttz(values[0], context.get_constant(types.boolean, False))


@lower_builtin(larger, types.float64, types.float64)
def _maximum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    flags = ("nnan", "nsz")
    return builder.select(builder.fcmp_ordered(">", *values, flags=flags), *values, flags=flags)


type_callable(count_ones)(lambda context: lambda word: types.int64)
type_callable(lowest_one)(lambda context: lambda word: types.int64)
type_callable(piece)(lambda context: lambda row, number, length: row if row.is_contig and row.ndim == 1 else None)
type_callable(indicator)(lambda context: lambda condition: types.float64)
type_callable(guessed)(lambda context: lambda value, guess: types.uint32)
type_callable(larger)(lambda context: lambda one, other: types.float64)
