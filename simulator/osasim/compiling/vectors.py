"""Operations on eight neighbouring scores of one lane, where the compiler finds only slower code for the plain loop.

The scores are [channel, lane] in Fortran order.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

WIDTH = 8
_VECTOR, _PLACES = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


def reaching(score: Any, first: int, lane: int, floor: float) -> Any:
    """A bit for each of the channels from `first` on, which is set if it scores at least `floor`."""
    return np.uint64(np.packbits(score[first : first + WIDTH, lane] >= floor, bitorder="little")[0])


def _loaded(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    address = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, values[0]), values[1:3]
    )
    return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=8)


@lower_builtin(reaching, types.Array, types.int64, types.int64, types.float64)
def _compare(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    floor = builder.insert_element(_VECTOR(None), values[3], ir.IntType(32)(0))
    floors = builder.shuffle_vector(floor, floor, _PLACES(None))
    reached = builder.fcmp_ordered(">=", _loaded(context, builder, signature, values), floors)
    return builder.zext(builder.bitcast(reached, ir.IntType(WIDTH)), ir.IntType(64))


type_callable(reaching)(lambda context: lambda score, first, lane, floor: types.uint64 if score.layout == "F" else None)
