"""Random numbers addressed by (seed, replication, role, entity, position).

The generator is SplitMix64 (Steele, Lea and Flood 2014), whose n-th output is a function of its key and n.
A draw therefore depends on nothing but its address: not on the engine, the workers or the other policies.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osasim.compiling import inline, kernel

_Numbers = NDArray[np.int64]
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


class Role(IntEnum):
    """What a stream is for. The numbers are part of every stored result: add, never renumber."""

    START = 0
    CHANNEL = 1
    POLICY = 2
    DETECTOR = 3
    CONTENTION = 4
    TRAFFIC = 5
    BACKOFF = 6
    SCENARIO = 7
    MAP = 8
    FADING = 9
    RENDEZVOUS = 10
    INCUMBENT = 11


@inline
def skipped(key: Any, outputs: Any) -> Any:
    """The key of the same stream without its first outputs."""
    return key + np.uint64(outputs) * _GOLDEN_GAMMA


@inline
def random_bits(key: Any, position: Any) -> Any:
    """Output number `position`, counted from 0, of the generator seeded with `key`."""
    mixed = skipped(key, np.uint64(position) + np.uint64(1))
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def uniform(key: Any, position: Any) -> Any:
    """A number in [0, 1)."""
    return np.int64(random_bits(key, position) >> np.uint64(11)) * 2.0**-53


@inline
def place_among(key: Any, position: Any, channels: int) -> Any:
    """The whole part of `uniform` times a number below 2^17, without leaving the integers."""
    return np.int64((random_bits(key, position) >> np.uint64(17)) * np.uint64(channels) >> np.uint64(47))


def entity_keys(seed: int, role: Role, entities: ArrayLike) -> NDArray[np.uint64]:
    """Output number r of an entity's key is the key of its stream in replication r."""
    return _outputs(_outputs(np.array([seed], np.uint64), [role])[0], entities)[0]


def stream_keys(seed: int, role: Role, entities: ArrayLike, replications: ArrayLike) -> NDArray[np.uint64]:
    """The key of each stream, as [entity, replication]."""
    return _outputs(entity_keys(seed, role, entities), replications)


class Streams:
    """Keys for some replications, which can be changed where they lie to those of as many others."""

    def __init__(self, seed: int, replications: ArrayLike) -> None:
        self.seed, self.replications = seed, _numbers(replications)
        self._kept: list[tuple[NDArray[np.uint64], Callable[[], NDArray[np.uint64]]]] = []

    def keys(self, role: Role, entities: ArrayLike) -> NDArray[np.uint64]:
        return self.keep(stream_keys(self.seed, role, entities, self.replications), role, entities)

    def keep(self, keys: NDArray[np.uint64], role: Role, entities: ArrayLike) -> NDArray[np.uint64]:
        """Take on keys, as [entity, replication], that were made elsewhere."""
        self._kept.append((keys, cache(partial(entity_keys, self.seed, role, entities))))
        return keys

    def move_to(self, replications: ArrayLike) -> None:
        self.replications[:] = _numbers(replications)
        for keys, of_entities in self._kept:
            keys[:] = _outputs(of_entities(), self.replications)


def _outputs(keys: NDArray[np.uint64], positions: ArrayLike) -> NDArray[np.uint64]:
    """[key, position]"""
    columns = _numbers(positions)
    outputs = np.empty((len(keys), len(columns)), np.uint64)
    _fill(outputs, keys, columns)
    return outputs


def _numbers(given: Any) -> _Numbers:
    return np.arange(given.start, given.stop, given.step) if isinstance(given, range) else np.array(given, np.int64)


@kernel
def _fill(outputs: NDArray[np.uint64], keys: NDArray[np.uint64], positions: _Numbers) -> None:
    for row in range(len(keys)):
        for column in range(len(positions)):
            outputs[row, column] = random_bits(keys[row], positions[column])


def generator(seed: int, role: Role, entity: int, replication: int) -> np.random.Generator:
    """A NumPy generator with the same kind of address, for Python code that needs other distributions."""
    return np.random.default_rng(int(stream_keys(seed, role, [entity], [replication])[0, 0]))
