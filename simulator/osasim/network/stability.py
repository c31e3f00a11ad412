"""Telling an unstable queue from a long wait, or from a collapse that is yet to come.

A queue is stable when its packets leave faster than they arrive while it has any (Loynes 1962). So a probe saturates
all unbounded queues, and compares what each then sends with its known rate of arrivals. Those that would drain get
their own traffic back, which leaves more for the rest, until none is left or the rest together fall behind.

Contending queues that fall behind when all are full may yet run from empty for years. So long runs then look for the
collapse itself. Bounded queues are never unstable, but where they collapse the warm-up must outlast that.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from osasim.network.limits import PYTHON_SLOWNESS
from osasim.network.state import COUNTS
from osasim.network.world import World
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.schema import Floats, Integers
from osasim.ticks import MAX_DURATION, ticks

PILOTS = range(2**32, 2**32 + 16)
"""No study has replications with these numbers."""
_REPLICATIONS, _STANDARD_ERRORS, _ROUNDS, _COLLAPSE_TIMES = 8, 5, 12, 4
_FIRST_SLOTS, _EVENTS_A_USER, _FEWEST_EVENTS, _MOST_EVENTS, _STRIDE = 16, 300, 5000, 2 * 10**6, 2**14
_LEAVING = [(COUNTS.names or ()).index(name) for name in ("delivered", "lost_to_retries")]


class Probe:
    """`shortest` is the slots in which the primary users show their usual behaviour. `watch` may raise to stop it."""

    def __init__(
        self, scenario: Scenario, listed: ListedPolicy, shortest: int, own_code: bool, watch: Callable[[int], None]
    ) -> None:
        self.scenario, self.listed, self.own_code, self.watch = scenario, listed, own_code, watch
        self.slot, self.shortest = ticks(scenario.slot_length), shortest
        self.longest = int(MAX_DURATION / scenario.slot_length)
        histories = scenario.band.recorded_replications
        self.pilots = [number % histories if histories else number for number in PILOTS[:_REPLICATIONS]]
        if not scenario.is_stationary:
            self.shortest = self.longest = scenario.slots

    def judged(self) -> ListedPolicy:
        """It errs towards calling no queue unstable."""
        scenario, listed = self.scenario, self.listed
        traffic = [group.traffic for group in scenario.groups for _ in group.users]
        queued = np.array([not each.saturated for each in traffic])
        bounded = np.array([bool(each.buffer or each.deadline) for each in traffic])
        behind = self._falling_behind(queued & ~bounded & (scenario.users.stays()[1] >= scenario.slots))
        if len(behind):
            lasted, collapses = self._collapses(behind, enough=1) if len(behind) > 1 else (0, 1)
            if collapses:
                return listed._replace(unstable=frozenset(behind.tolist()))
            time = f"{lasted * scenario.slot_length:,.0f} {'s' if scenario.slot_time else 'slots'}"
            note = f"the queues would not recover if all filled at once, but did not collapse in {time} of pilot runs"
            return listed._replace(note=note)
        if (
            bounded.any()
            and scenario.is_stationary
            and queued.sum() > 1
            and len(behind := self._falling_behind(queued)) > 1
        ):
            lasted, collapses = self._collapses(behind, enough=_REPLICATIONS)
            return listed._replace(least_warmup=collapses and _COLLAPSE_TIMES * lasted // collapses)
        return listed

    def _world(self, slots: int, saturated: Any = ()) -> World:
        return World(self.scenario.fresh(given_slots=slots), self.listed, self.own_code, saturated=saturated)

    def _falling_behind(self, probed: Any) -> Integers:
        suspects, rounds = np.flatnonzero(probed), 0
        slots = min(_FIRST_SLOTS, self.longest) if self.scenario.is_stationary else self.scenario.slots
        fewest = _FEWEST_EVENTS + _EVENTS_A_USER * len(suspects)
        while len(suspects) and rounds < _ROUNDS:
            world = self._world(slots, suspects)
            drifts = np.array([self._drifts(world, replication)[suspects] for replication in range(_REPLICATIONS)])
            most = min(self.longest, slots * max(_budget(world), 2 * fewest) // world.events)
            total, load = drifts.sum(axis=1), (1 / world.net.stations["gap"][suspects]).sum()
            wanted = min(slots * fewest // world.events, most)
            # Runs that are short beside the primary users' periods may all be lucky, but hardly by a factor of three.
            if 2 * slots > wanted and not _clearly(np.less, total + 2 * load):
                wanted = min(self.shortest, most, 8 * slots)
            if 2 * slots > wanted:
                keeps = _clearly(np.greater, drifts) if _clearly(np.less, total) else ~_clearly(np.less, drifts)
                if not keeps.all():
                    suspects, rounds = suspects[keeps], rounds + 1
                    continue
                if _clearly(np.greater, total):
                    return suspects[drifts.mean(axis=0) > 0]
                if 2 * slots > most:
                    break
            slots = min(max(4 * slots, wanted), most, 64 * slots)
        return suspects[:0]

    def _drifts(self, world: World, replication: int) -> Floats:
        """For each user, arrivals less departures in a tick, in the last three quarters of a run."""
        stop = world.scenario.slots * self.slot
        world.start(self.pilots[replication])
        world.run_until(stop // 4, self.watch, _STRIDE)
        before, stations = world.counts(), world.net.stations
        world.run_until(stop, self.watch, _STRIDE)
        present = np.maximum(stop - np.maximum(stations["joins"], stop // 4), 1)
        excess = present / stations["gap"] - (world.counts() - before)[: len(stations), _LEAVING].sum(axis=1)
        # One more packet may be on its way, and a queue that just keeps up is not unstable.
        return np.where(excess > 1, excess, np.minimum(excess, -1e-9)) / present

    def _collapses(self, users: Integers, enough: int) -> tuple[int, int]:
        """The slots that runs from empty queues lasted in all, and in how many nearly all those queues filled."""
        world, lasted, collapses = self._world(self.longest), 0, 0
        for replication in self.pilots:
            world.start(replication)
            slots, collapsed = 0, False
            while slots < self.longest and world.events < _budget(world) and not collapsed:
                slots = min(slots + 1 + slots // 4, self.longest)
                world.run_until(slots * self.slot, self.watch, _STRIDE)
                held = world.net.stations["held"][users]
                collapsed = bool(held.mean() > 1.5 and np.mean(held > 0) >= 0.9)
            lasted, collapses = lasted + slots, collapses + collapsed
            if collapses == enough:
                break
        return lasted, collapses


def _budget(world: World) -> int:
    return _MOST_EVENTS // (PYTHON_SLOWNESS if world.in_python else 1)


def _clearly(compare: Callable[..., Any], samples: Floats) -> Any:
    """Whether their mean lies on that side of 0."""
    error = _STANDARD_ERRORS * samples.std(axis=0, ddof=1) / math.sqrt(len(samples))
    return compare(samples.mean(axis=0), 0) & (np.abs(samples.mean(axis=0)) > error)
