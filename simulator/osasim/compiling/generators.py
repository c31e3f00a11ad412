"""A NumPy generator in compiled code. It shares its state with Python's, and gives the same numbers."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload_method, register_jitable

from osasim.compiling.internals import GeneratorType, as_numbas, make_generator, next_uint32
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
def _if(rng: Any, allowed: bool) -> Any:
    if not allowed:
        raise ValueError("a distribution is given a parameter outside its range")
    return as_numbas(rng)


# Numba's methods give NumPy's numbers, but go on where NumPy refuses a parameter. Any other method runs in Python.
_METHODS: dict[str, Callable[..., Any]] = {
    "random": lambda rng, size=None: as_numbas(rng).random(size),
    "standard_normal": lambda rng, size=None: as_numbas(rng).standard_normal(size),
    "standard_exponential": lambda rng, size=None: as_numbas(rng).standard_exponential(size),
    "shuffle": lambda rng, x: as_numbas(rng).shuffle(x),
    "permutation": lambda rng, x: as_numbas(rng).permutation(x),
    "uniform": lambda rng, low=0.0, high=1.0, size=None: _if(rng, 0 <= high - low < np.inf).uniform(low, high, size),
    "normal": lambda rng, loc=0.0, scale=1.0, size=None: _if(rng, scale >= 0).normal(loc, scale, size),
    "laplace": lambda rng, loc=0.0, scale=1.0, size=None: _if(rng, scale >= 0).laplace(loc, scale, size),
    "lognormal": lambda rng, mean=0.0, sigma=1.0, size=None: _if(rng, sigma >= 0).lognormal(mean, sigma, size),
    "exponential": lambda rng, scale=1.0, size=None: _if(rng, scale >= 0).exponential(scale, size),
    "rayleigh": lambda rng, scale=1.0, size=None: _if(rng, scale >= 0).rayleigh(scale, size),
    "gamma": lambda rng, shape, scale=1.0, size=None: _if(rng, shape >= 0 and scale >= 0).gamma(shape, scale, size),
    "chisquare": lambda rng, df, size=None: _if(rng, df > 0).chisquare(df, size),
    "pareto": lambda rng, a, size=None: _if(rng, a > 0).pareto(a, size),
    "weibull": lambda rng, a, size=None: _if(rng, a > 0).weibull(a, size),
    "beta": lambda rng, a, b, size=None: _if(rng, a > 0 and b > 0).beta(a, b, size),
    "binomial": lambda rng, n, p, size=None: _if(rng, n >= 0 and 0 <= p <= 1).binomial(n, p, size),
    "geometric": lambda rng, p, size=None: _if(rng, 1e-15 < p <= 1).geometric(p, size),
    "poisson": lambda rng, lam=1.0, size=None: _if(rng, 0 <= lam < 1e15).poisson(lam, size),
}


def _beta_of_each(rng: Any, a: Any, b: Any, size: None = None) -> Any:
    """For all channels at once, as Thompson sampling is usually written."""
    drawn = np.empty(len(a))
    _if(rng, len(a) == len(b) and size is None)
    for place in range(len(a)):
        drawn[place] = rng.beta(a[place], b[place])
    return drawn


def _offer(name: str, method: Callable[..., Any]) -> None:
    def choose(rng: Any, *given: Any, **named: Any) -> Callable[..., Any]:
        return _beta_of_each if name == "beta" and given and getattr(given[0], "ndim", 0) == 1 else method

    choose.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    overload_method(GeneratorType, name, jit_options={"forceinline": True}, strict=False)(choose)


for _name, _method in _METHODS.items():
    _offer(_name, _method)


@register_jitable(forceinline=True)
def _below(rng: Any, limit: int) -> int:
    """Lemire's method, as NumPy applies it."""
    if not 0 < limit < 2**32:
        raise ValueError("its range is empty, or wider than 32 bits")
    if limit == 1:
        return 0
    bits = as_numbas(rng).bit_generator
    scaled = np.uint64(next_uint32(bits)) * np.uint64(limit)
    while np.int64(np.uint32(scaled)) < limit and np.int64(np.uint32(scaled)) < (2**32 - limit) % limit:
        scaled = np.uint64(next_uint32(bits)) * np.uint64(limit)
    return int(np.int64(scaled >> np.uint64(32)))


# Numba's own `integers` needs both bounds and takes seconds to compile, and it has no `choice`.
@overload_method(GeneratorType, "integers", jit_options={"forceinline": True})
def _integers(rng, low, high=None, size=None):  # type: ignore[no-untyped-def]
    if not isinstance(low, types.Integer) or not (isinstance(high, types.Integer) or _is_left_out(high)):
        return None
    if isinstance(size, types.Integer):
        return lambda rng, low, high=None, size=None: _several(rng, low, high, size)
    return (lambda rng, low, high=None, size=None: _between(rng, low, high)) if _is_left_out(size) else None


@register_jitable(forceinline=True)
def _between(rng: Any, low: int, high: int | None) -> int:
    if high is None:
        return _below(rng, low)
    return low + _below(rng, high - low)


@register_jitable
def _several(rng: Any, low: int, high: int | None, size: int) -> Any:
    drawn = np.empty(size, np.int64)
    for place in range(size):
        drawn[place] = _between(rng, low, high)
    return drawn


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
