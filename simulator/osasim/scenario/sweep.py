"""The `[sweep]` table: the values that keys take in turn. Axes are crossed, unless `zip` pairs them."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from osasim.errors import InputError, TooLargeError, suggestion
from osasim.scenario.overrides import flat_sweep, with_overrides
from osasim.schema import Count, Table, explain

MAX_POINTS = 100_000


class Range(Table):
    """Values from one end to the other, both included. Whole ends and steps give whole values."""

    first: int | float = Field(alias="from")
    to: int | float
    step: int | float | None = None
    count: Count | None = None
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        whole_ends = isinstance(self.first, int) and isinstance(self.to, int)
        if (self.step is None) == (self.count is None) and not (whole_ends and self.step is None):
            raise InputError("give either step or count")
        if self.log and (self.count is None or min(self.first, self.to) <= 0):
            raise InputError("log spacing needs count, and both ends above 0")
        if self.count is None and (self.step == 0 or (self.to - self.first) * (self.step or 1) < 0):
            raise InputError(
                f"steps of {1 if self.step is None else self.step} never lead from {self.first} to {self.to}"
            )
        if self._length > MAX_POINTS:
            raise TooLargeError(f"it has {self._length:,} values; the limit is {MAX_POINTS:,}")
        return self

    @property
    def _length(self) -> int:
        return self.count or int((_as_typed(self.to) - _as_typed(self.first)) / _as_typed(self.step or 1)) + 1

    def values(self) -> list[Any]:
        if self.count is None:
            values = [float(_as_typed(self.first) + place * _as_typed(self.step or 1)) for place in range(self._length)]
        else:
            spaced = (np.geomspace if self.log else np.linspace)(self.first, self.to, self.count)
            values = [float(f"{value:.12g}") for value in spaced.tolist()]
        whole = isinstance(self.first, int) and isinstance(self.to, int) and all(map(float.is_integer, values))
        return list(map(int, values)) if whole else values


def _as_typed(number: float) -> Decimal:
    """So that three steps of 0.1 make 0.3."""
    return Decimal(repr(number))


def axes(sweep: dict[str, Any]) -> dict[str, list[Any]]:
    """The values of each dotted key."""
    found: dict[str, list[Any]] = {}
    for key, values in flat_sweep(sweep).items():
        if key == "zip":
            continue
        if isinstance(values, dict):
            try:
                found[key] = Range.model_validate(values).values()
            except ValidationError as error:
                raise InputError(explain(error, within=f"sweep.{key}")) from None
        elif isinstance(values, list | tuple | range | np.ndarray) and len(values):
            found[key] = values.tolist() if isinstance(values, np.ndarray) else list(values)
        else:
            raise InputError(f"sweep.{key} = {values!r}: must be a list of values, or {{from, to, step or count}}")
    return found


def _zipped(sweep: dict[str, Any]) -> list[list[str]]:
    groups = sweep.get("zip", [])
    if not isinstance(groups, list):
        raise InputError(f"sweep.zip = {groups!r}: must be a list of swept keys, or several such lists")
    return groups if all(isinstance(group, list) for group in groups) else [groups]


def settings(sweep: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The swept keys' values at every point. Without a sweep there is one point, which sets nothing."""
    values, zipped = axes(sweep), _zipped(sweep)
    paired = [key for group in zipped for key in group]
    for key in paired:
        if not isinstance(key, str) or key not in values:
            raise InputError(f"sweep.zip names {key!r}, which is not swept; {suggestion(str(key), values)}")
        if paired.count(key) > 1:
            raise InputError(f"sweep.zip names {key!r} twice")
    groups = dict.fromkeys(tuple(next((group for group in zipped if key in group), [key])) for key in values)
    crossed = []
    for group in groups:
        if len(set(lengths := [len(values[key]) for key in group])) > 1:
            raise InputError(f"sweep.zip: {' and '.join(group)} have {lengths} values, and must have equally many")
        rows = list(zip(*(values[key] for key in group), strict=True))
        if len(set(map(repr, rows))) < len(rows):
            raise InputError(f"sweep.{group[0]} repeats a value; list each once")
        crossed.append(rows)
    if (points := math.prod(map(len, crossed))) > MAX_POINTS:
        raise TooLargeError(f"sweep has {points:,} points; the limit is {MAX_POINTS:,}")
    keys = [key for group in groups for key in group]
    return (dict(zip(keys, sum(rows, ()), strict=True)) for rows in itertools.product(*crossed))


def refuse_overwritten(tables: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
    """Refuse a key, set or swept, that a later axis leaves without effect. `tables` has the overrides in it.

    One place has many names, such as a policy's label and its position, so each key is tried with another value.
    """
    values = axes(tables["sweep"])
    for key in overrides:
        if key.startswith("sweep.") and (swept := key.removeprefix("sweep.").strip("\"'")) in overrides:
            raise InputError(f"{swept} is both set and swept; give one or the other")
    first = {key: each[0] for key, each in values.items()}
    steps = [*overrides.items(), *first.items()]
    for place, (key, value) in enumerate(steps):
        table = key.partition(".")[0]
        other = next((each for each in values.get(key, ()) if repr(each) != repr(value)), object())
        later = [name for name, _ in steps[max(place + 1, len(overrides)) :] if name.partition(".")[0] == table]
        earlier = dict(steps[len(overrides) : place])
        for count, last in enumerate(later, 1):
            after = {name: first[name] for name in later[:count]}
            try:
                one, another = (with_overrides(tables, earlier | {key: each} | after)[table] for each in (value, other))
            except InputError:
                break  # A later key depends on this one's value.
            if repr(one) == repr(another):
                raise InputError(f"{key} would have no effect, since sweep.{last} overwrites it; change one of them")


def as_cell(value: Any) -> Any:
    """A swept value as it stands in a table: lists and tables become text."""
    return (
        value
        if isinstance(value, bool | int | float | str)
        else json.dumps(value, default=lambda each: getattr(each, "__name__", str(each)))
    )


def without(sweep: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    """The sweep that is left when some keys are given one value, with its ranges spelt out."""
    left = {key: values for key, values in axes(sweep).items() if key not in keys}
    zipped = [[key for key in group if str(key) not in keys] for group in _zipped(sweep)]
    return left | ({"zip": zipped} if any(zipped) else {})
