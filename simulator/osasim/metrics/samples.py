"""What replications note of a metric, and how it pools over them.

Averaging each replication's own ratio or percentile would be biased: one with many packets also has long delays, and
a short one seldom holds the tail. So each notes its totals, or a sketch of its distribution. Its linearised value is
the pooled estimate plus its linear share in that estimate's error. The mean of these values is the estimate, and
their spread gives its interval, or that of a paired difference: the delta method for ratios, Woodruff's for quantiles.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from osasim.metrics.metric import Metric, Pooling
from osasim.schema import Floats

FLOOR_DB = -200
"""What no power at all reads as."""
LEVELS = np.concatenate([np.arange(0, 900, 25), np.arange(900, 980, 5), np.arange(980, 1001, 2)]) / 1000
"""A sketch holds the quantiles at these levels, which lie evenly about the median and the usual percentiles."""
# A level that falls exactly between two observations takes the lower and the upper by turns, lest all err one way.
# The median and the 95th and 99th percentiles take the lower.
_TAKES_UPPER = (np.arange(len(LEVELS)) - (LEVELS >= 0.98)) % 2 & (LEVELS < 1)
_NUDGES = np.where(_TAKES_UPPER, 1e-12, -1e-12)


@lru_cache
def _levels(level: float) -> Floats:
    """Any other percentile gets as many levels of its own, whose odds lie evenly about its odds."""
    if level in (0.5, 0.95, 0.99):
        return LEVELS
    odds = np.exp(0.9 * np.sinh((np.arange(1, len(LEVELS) - 1) - 30) / 9))  # As multiples of the level's own
    return np.concatenate([[0], level * odds / (1 + level * (odds - 1)), [1]])


class Samples(ABC):
    """The fields of a subclass are arrays whose last axis is the replication.

    Those of a mean or a ratio may have a leading axis, over points of a sweep.
    """

    @abstractmethod
    def seen(self, metric: Metric) -> Floats:
        """Each replication's own value, or NaN where it has none."""

    @abstractmethod
    def linearised(self, metric: Metric) -> Floats: ...

    @staticmethod
    @abstractmethod
    def width(metric: Metric) -> int:
        """How many numbers a replication notes."""

    def columns(self) -> list[Floats]:
        return [row for field in vars(self).values() for row in (field if field.ndim > 1 else [field])]

    @classmethod
    def from_columns(cls, columns: Sequence[Floats]) -> Self:
        return cls(*columns)

    def some(self, replications: slice) -> Self:
        return type(self)(*(field[..., replications] for field in vars(self).values()))

    def join(self, *later: Self) -> Self:
        fields = zip(*(vars(part).values() for part in (self, *later)), strict=True)
        return type(self)(*(np.concatenate(parts, axis=-1) for parts in fields)) if later else self


@dataclass(frozen=True)
class Mean(Samples):
    values: Floats

    def seen(self, metric: Metric) -> Floats:
        return self.values

    def linearised(self, metric: Metric) -> Floats:
        return self.values

    @staticmethod
    def width(metric: Metric) -> int:
        return 1


@dataclass(frozen=True)
class Ratio(Samples):
    part: Floats
    whole: Floats

    def seen(self, metric: Metric) -> Floats:
        return np.divide(self.part, self.whole, np.full(self.part.shape, np.nan), where=self.whole > 0)

    def linearised(self, metric: Metric) -> Floats:
        return _linearised_ratio(self.part, self.whole)

    @staticmethod
    def width(metric: Metric) -> int:
        return 2


class Decibels(Ratio):
    """A mean power, which is pooled before its logarithm is taken."""

    def seen(self, metric: Metric) -> Floats:
        return 10 * np.log10(np.maximum(super().seen(metric), 10 ** (FLOOR_DB / 10)))

    def linearised(self, metric: Metric) -> Floats:
        powers = super().linearised(metric)
        mean = np.maximum(powers.mean(), 10 ** (FLOOR_DB / 10))
        return 10 * np.log10(mean) + 10 / math.log(10) * (powers - powers.mean()) / mean


@dataclass(frozen=True)
class Quantile(Samples):
    sketch: Floats  # [level, replication]
    count: Floats  # the observations behind each sketch

    @classmethod
    def of(cls, values: Floats, shares: Floats, count: int, level: float = 0.5) -> Self:
        """One replication, from its distinct values, rising, and the share of its observations at or below each."""
        places = shares.searchsorted(_levels(level) + _NUDGES)
        return cls(np.concatenate([values, [np.nan]])[places, None], np.array([count], float))

    def seen(self, metric: Metric) -> Floats:
        return self.sketch[_levels(metric.level).searchsorted(metric.level)]

    def linearised(self, metric: Metric) -> Floats:
        if not (known := self.count > 0).any():
            return np.full(len(known), np.nan)
        levels = _levels(metric.level)
        masses = np.diff((levels[1:] + levels[:-1]) / 2, prepend=0, append=1)
        order = np.argsort(self.sketch[:, known], axis=None)
        values = self.sketch[:, known].ravel()[order]
        shares = np.outer(masses, self.count[known] / self.count.sum()).ravel()[order].cumsum()

        def quantile(share: float) -> float:
            return values[min(int(shares.searchsorted(share)), len(values) - 1)]

        estimate = quantile(metric.level)
        below = _linearised_ratio(masses @ (self.sketch <= estimate) * self.count, self.count)
        margin = 2 * below.std() / math.sqrt(len(below))
        low, high = max(metric.level - margin, 0), min(metric.level + margin, 1)
        slope = (quantile(high) - quantile(low)) / (high - low) if high > low else 0.0
        return estimate - slope * (below - below.mean())

    @staticmethod
    def width(metric: Metric) -> int:
        return len(LEVELS) + 1

    @classmethod
    def from_columns(cls, columns: Sequence[Floats]) -> Self:
        return cls(np.array(columns[:-1]), columns[-1])


@dataclass(frozen=True)
class Curve(Samples):
    values: Floats  # [point of the metric's x, replication]
    weight: Floats  # such as the packets behind each replication's distribution

    def seen(self, metric: Metric) -> Floats:
        return self.values

    def linearised(self, metric: Metric) -> Floats:
        if (self.weight == 1).all():
            return self.values
        return _linearised_ratio(np.nan_to_num(self.values) * self.weight, self.weight)

    @staticmethod
    def width(metric: Metric) -> int:
        return len(metric.x) + 1

    @classmethod
    def from_columns(cls, columns: Sequence[Floats]) -> Self:
        return cls(np.array(columns[:-1]), columns[-1])


Measured = dict[Metric, Samples]
SAMPLES: dict[Pooling, type[Samples]] = {
    "mean": Mean,
    "ratio": Ratio,
    "decibels": Decibels,
    "quantile": Quantile,
    "curve": Curve,
}


@lru_cache(maxsize=2**16)
def column_names(metric: Metric) -> list[str]:
    """What the `columns` of its samples are stored as. The names are made from the declaration, and never parsed."""
    name = f"{metric.name} of {metric.table} {metric.key}" if metric.table else metric.name
    if metric.pooling == "mean":
        return [name]
    return [f"{name} {metric.pooling} {place}" for place in range(SAMPLES[metric.pooling].width(metric))]


def _linearised_ratio(parts: Floats, wholes: Floats) -> Floats:
    whole = wholes.sum(axis=-1, keepdims=True)
    whole = np.where(whole, whole, np.nan)
    estimate = parts.sum(axis=-1, keepdims=True) / whole
    return estimate + (parts - estimate * wholes) * (wholes.shape[-1] / whole)
