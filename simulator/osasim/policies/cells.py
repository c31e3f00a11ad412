"""Loops over the cells of [channel, lane] arrays, whichever of those two axes lies side by side in memory.

Only the inner loop vectorises, so it must be the long one. With many lanes the arrays are in C order. With few lanes,
or very many channels, they are in Fortran order. A rule for one cell is written once and compiled for either.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import overload

from osasim.compiling import inline
from osasim.compiling.internals import InlinedOnly

_LINE = 64


def order_of(cells: Any) -> Any:
    """Unlike its flags, the strides tell even for one lane."""
    return "C" if cells.strides[-1] == cells.itemsize else "F"


def aligned(shape: tuple[int, ...], kind: Any = float, order: Any = "C") -> Any:
    """Zeros that begin on a line of the cache. NumPy's own do not, and then every other vector straddles two."""
    room = np.zeros(math.prod(shape) * np.dtype(kind).itemsize + _LINE, np.uint8)
    return np.ndarray(shape, kind, room, -room.ctypes.data % _LINE, order=order)


def filled(shape: tuple[int, ...], value: Any = 0.0, order: Any = "C") -> Any:
    cells = aligned(shape, (value := np.asarray(value)).dtype, order)
    if value.ndim or value:
        cells[...] = value
    return cells


def filled_like(cells: Any, value: Any = 0.0) -> Any:
    return filled(cells.shape, value, order_of(cells))


def by_order(lanes_inside: Callable[..., Any], channels_inside: Callable[..., Any]) -> Callable[..., Any]:
    """Of two plain functions that do the same, the one that suits the order of its first argument."""

    def either(cells: Any, *rest: Any) -> Any:
        return (lanes_inside if order_of(cells) == "C" else channels_inside)(cells, *rest)

    options = {"forceinline": True, "error_model": "numpy", "_nrt": False, "pipeline_class": InlinedOnly}
    overload(either, options, strict=False)(
        lambda cells, *rest: channels_inside if cells.layout == "F" else lanes_inside
    )
    either.__dict__["is_compiled"] = True
    return either


@inline
def nothing(facts: Any, channel: int) -> None:
    return None


@cache
def each_cell(rule: Callable[..., Any], of_channel: Callable[..., Any] = nothing) -> Callable[..., None]:
    """A function of (cells, facts) that sets each cell to `rule(facts, of_channel(facts, channel), channel, lane)`."""

    def lanes_inside(cells: Any, facts: Any) -> None:
        for channel in range(cells.shape[0]):
            own = of_channel(facts, channel)
            for lane in range(cells.shape[1]):
                cells[channel, lane] = rule(facts, own, channel, lane)

    def channels_inside(cells: Any, facts: Any) -> None:
        for lane in range(cells.shape[1]):
            for channel in range(cells.shape[0]):
                cells[channel, lane] = rule(facts, of_channel(facts, channel), channel, lane)

    return by_order(lanes_inside, channels_inside)


copy_cells = each_cell(inline(lambda source, _, channel, lane: source[channel, lane]))
"""Of (destination, source)."""
