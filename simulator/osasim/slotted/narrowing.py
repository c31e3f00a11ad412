"""Playing an index policy on just the channels that stand a chance.

Until a channel is first sensed, its index stays within a range that is known in advance. So a channel that is never
chosen proves that none which it dominates would have been, and those can be left out. The policy plays on the leading
channels, and if it comes to choose every one that could be such a proof, it plays again on more.
Random numbers keep their addresses, so the results are exactly those of the whole band.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from osasim.channels.arms import drift, stationary_belief
from osasim.compiling import kernel
from osasim.metrics.scores import Scores, join
from osasim.problem import Problem
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.schema import Floats, Integers
from osasim.sensing.sensor import Sensor
from osasim.slotted.lanes import Lanes, best_width, is_ours, record_opening
from osasim.slotted.meters import Meters
from osasim.slotted.recording import Recording
from osasim.slotted.trial import is_large

_GROWTH, _MOST_SHARE = 1.4, 0.7
_MARGIN = 1e-7
"""Of the highest index. It is far more than rounding, and than what breaks the ties of a flat index."""


class Part(NamedTuple):
    scenario: Scenario
    listed: ListedPolicy
    witnesses: Integers
    """The channels of the part that dominate all that are left out."""


class _TooNarrowError(Exception):
    pass


def narrowing(scenario: Scenario, listed: ListedPolicy) -> "Narrowing | None":
    picks = scenario.sensing.per_slot
    size, policy = int(picks + 3 * picks**0.5 + 4), listed.groups[0].policy
    if size > _MOST_SHARE * scenario.band.size or not is_large(scenario) or scenario.needs_network:
        return None
    alone = len(listed.groups) == 1 and scenario.users.quality is None and not scenario.sensing.switching_cost
    able = policy.index and policy.remade and all(group.is_separable for group in scenario.band.sensed)
    return Narrowing(scenario, listed, size) if alone and able and is_ours(scenario, [listed]) else None


class Narrowing:
    """One listed policy. It remembers how many channels it has needed so far."""

    def __init__(self, scenario: Scenario, listed: ListedPolicy, size: int) -> None:
        self.scenario, self.listed, self._size = scenario, listed, size

    @cached_property
    def part(self) -> Part:
        """It is the whole band where too little could be left out."""
        (low, high), (group,) = self._unsensed_indices, self.listed.groups
        order, margin = np.argsort(-high, kind="stable"), _MARGIN * abs(high).max()
        traits = np.array([*group.problem.model.traits(), group.problem.arms.start, *group.problem.sensor])
        while self._size <= _MOST_SHARE * len(order):
            kept, left = np.sort(order[: self._size]), order[self._size :]
            # Among channels that are alike, the first dominates, unless ties are random.
            alike = (traits == traits[:, left[:1]]).all(axis=0) & (not group.random_ties)
            rivals = np.where(alike[kept], high[left].max(where=~alike[left], initial=-np.inf), high[left[0]])
            if len(witnesses := np.flatnonzero(low[kept] > rivals + margin)):
                told = _of_channels(group.problem, kept)
                remade = group._replace(policy=group.policy.remade(told), problem=told)  # type: ignore[misc]
                return Part(_part_of(self.scenario, kept), self.listed._replace(groups=[remade]), witnesses)
            self._size = int(self._size * _GROWTH)
        return Part(self.scenario, self.listed, np.zeros(0, int))

    @property
    def leaves_some_out(self) -> bool:
        return self.part.scenario is not self.scenario

    @cached_property
    def _unsensed_indices(self) -> tuple[Floats, Floats]:
        """The least and the most. A belief moves towards the stationary one, from one side or from both by turns."""
        policy, problem, *_ = self.listed.groups[0]
        model: Any = problem.model
        with np.errstate(invalid="ignore"):
            beliefs = np.array([model.start, drift(model.arms, model.start), stationary_belief(model.p01, model.p11)])
        low, high = policy.index(np.array([np.nanmin(beliefs, axis=0), np.nanmax(beliefs, axis=0)]))  # type: ignore[misc]
        if not model.hidden:
            return low, high
        finer = model.hidden.kind >= 0
        return np.where(finer, 0, low), np.where(finer, model.bandwidth * model.rates.highest, high)

    def widen(self, part: Part) -> None:
        self._size = max(self._size, int(part.scenario.band.size * _GROWTH))
        vars(self).pop("part", None)


class NarrowLanes:
    """Plays one batch of replications after another, as `Lanes` does."""

    def __init__(self, narrowing: Narrowing) -> None:
        self.narrowing = narrowing
        self._take_part()

    def _take_part(self) -> None:
        self.part = part = self.narrowing.part
        watch = partial(_watch, part, np.zeros(part.scenario.band.size, np.bool_)) if len(part.witnesses) else None
        # Metrics have the ranges of the whole band.
        self._lanes = Lanes(part.scenario, [part.listed], meters=partial(Meters, self.narrowing.scenario), watch=watch)

    def run(self, replications: range, advance: Callable[[int], None], recording: Recording | None) -> Scores:
        done = told = 0

        def beyond_last_try(slots: int) -> None:
            nonlocal done, told
            done += slots
            advance(max(done - told, 0))
            told = max(done, told)

        if recording:
            record_opening(self.narrowing.scenario, self.narrowing.listed, replications[0], recording)
        batches: list[Any] = []
        while replications:
            batch, before = replications[: best_width(self.part.scenario)], done  # A wider part has fewer lanes.
            try:
                batches += self._lanes.run(batch, beyond_last_try, [None])
                replications = replications[len(batch) :]
            except _TooNarrowError:
                self.narrowing.widen(self.part)
                self._take_part()
                done = before
        return join(batches)


def _of_channels(problem: Problem, channels: Integers) -> Problem:
    return replace(
        problem,
        model=problem.model.of_channels(channels),  # type: ignore[attr-defined]
        sensor=Sensor(*(each[channels] for each in problem.sensor)),
        quality=None if problem.quality is None else problem.quality[:, channels],
    )


def _part_of(scenario: Scenario, channels: Integers) -> Scenario:
    part = scenario.fresh()
    vars(part).update(band=scenario.band.of_channels(channels), problem=_of_channels(scenario.problem, channels))
    return part


def _watch(part: Part, sensed: Any, chosen: Any) -> None:
    _note(chosen.ravel(), sensed)
    if sensed[part.witnesses].all():
        raise _TooNarrowError


@kernel
def _note(chosen: Any, sensed: Any) -> None:
    for channel in chosen:
        sensed[channel] = True
