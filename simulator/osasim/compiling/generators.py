"""A NumPy generator in compiled code. It shares its state with Python's, and gives the same numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload_method, register_jitable

from osasim.compiling.internals import GeneratorType, make_generator, next_uint32
from osasim.compiling.layouts import WORD, word_at


@dataclass(frozen=True)
class Generator:
    """The address of NumPy's `bitgen_t`: a state, and the functions that draw from it."""

    width: int = 1

    @property
    def type(self) -> types.Type:
        return GeneratorType("rng")

    def load(self, context: Any, builder: Any, words: Any) -> Any:
        fields = builder.inttoptr(word_at(builder, words, 0), WORD.as_pointer())
        return make_generator(context, builder, self.type, *(word_at(builder, fields, place) for place in range(4)))


@register_jitable(forceinline=True)
def _below(rng: Any, limit: int) -> int:
    """Lemire's method, as NumPy applies it."""
    if not 0 < limit < 2**32:
        raise ValueError("its range is empty, or wider than 32 bits")
    if limit == 1:
        return 0
    scaled = np.uint64(next_uint32(rng.bit_generator)) * np.uint64(limit)
    while np.int64(np.uint32(scaled)) < limit and np.int64(np.uint32(scaled)) < (2**32 - limit) % limit:
        scaled = np.uint64(next_uint32(rng.bit_generator)) * np.uint64(limit)
    return int(np.int64(scaled >> np.uint64(32)))


# Numba's own `integers` needs both bounds and takes seconds to compile, and it has no `choice`.
@overload_method(GeneratorType, "integers", jit_options={"forceinline": True})
def _integers(rng, low, high=None):  # type: ignore[no-untyped-def]
    if not isinstance(low, types.Integer):
        return None
    if isinstance(high, types.Integer):
        return lambda rng, low, high=None: low + _below(rng, high - low)
    return (lambda rng, low, high=None: _below(rng, low)) if _is_left_out(high) else None


@overload_method(GeneratorType, "choice", jit_options={"forceinline": True})
def _choice(rng, a, size=None, replace=True, p=None):  # type: ignore[no-untyped-def]
    if not (_is_left_out(size) and _is_left_out(replace)):
        return None
    if isinstance(a, types.Integer):
        return lambda rng, a, size=None, replace=True, p=None: _place(rng, a, p)
    return (
        (lambda rng, a, size=None, replace=True, p=None: a[_place(rng, len(a), p)])
        if getattr(a, "ndim", 1) == 1
        else None
    )


def _is_left_out(argument: Any) -> bool:
    return not isinstance(argument, types.Type) or isinstance(argument, types.Omitted)


@register_jitable(forceinline=True)
def _place(rng: Any, count: int, chances: Any) -> int:
    if chances is None:
        return _below(rng, count)
    total, least = 0.0, 0.0
    for chance in chances:
        total, least = total + chance, min(least, chance)
    if len(chances) != count or least < 0 or not abs(total - 1) < 1e-8:
        raise ValueError("its probabilities are not a distribution")
    drawn, so_far = rng.random(), 0.0
    for place in range(count - 1):
        so_far += chances[place]
        if drawn < so_far / total:
            return place
    return count - 1
