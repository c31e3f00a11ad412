"""Telling an unstable queue from a long wait, or from a collapse that is yet to come.

A queue is stable when its packets leave faster than they arrive while it has any (Loynes 1962). So a probe saturates
all unbounded queues, and compares what each then sends with its known rate of arrivals. Those that would drain get
their own traffic back, which leaves more for the rest, until none is left or the rest together fall behind. This does
not depend on how long a run from empty queues would take to get there.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from osasim.network.state import COUNTS
from osasim.network.world import World
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.schema import Floats
from osasim.ticks import MAX_DURATION, ticks

_REPLICATIONS, _STANDARD_ERRORS, _ROUNDS = 8, 5, 12
_FIRST_SLOTS, _EVENTS_A_USER, _FEWEST_EVENTS, _MOST_EVENTS = 16, 300, 5000, 2 * 10**6
_LEAVING = [(COUNTS.names or ()).index(name) for name in ("delivered", "lost_to_retries")]


def unstable_users(scenario: Scenario, listed: ListedPolicy, shortest: int, own_code: bool) -> frozenset[int]:
    """It errs towards none. `shortest` is the slots in which the primary users show their usual behaviour."""
    leaves = scenario.users.stays()[1]
    suspects = np.array(
        [
            user
            for _, users, traffic, *_ in scenario.groups
            for user in users
            if not (traffic.saturated or traffic.buffer or traffic.deadline or leaves[user] < scenario.slots)
        ],
        int,
    )
    longest = int(MAX_DURATION / scenario.slot_length)
    if not scenario.is_stationary:
        shortest = longest = scenario.slots
    slots = min(_FIRST_SLOTS if scenario.is_stationary else shortest, longest)
    fewest, rounds = _FEWEST_EVENTS + _EVENTS_A_USER * len(suspects), 0
    while len(suspects) and rounds < _ROUNDS:
        world = World(scenario.fresh(given_slots=slots), listed, own_code, saturated=suspects)
        drifts = np.array([_drifts(world, replication)[suspects] for replication in range(_REPLICATIONS)])
        most = min(longest, slots * max(_MOST_EVENTS, 4 * fewest) // world.events)
        wanted = min(max(shortest, slots * fewest // world.events), most)
        if 2 * slots > wanted:
            total = drifts.sum(axis=1)
            keeps = _clearly(np.greater, drifts) if _clearly(np.less, total) else ~_clearly(np.less, drifts)
            if not keeps.all():
                suspects, rounds = suspects[keeps], rounds + 1
                continue
            if _clearly(np.greater, total):
                return frozenset(suspects[drifts.mean(axis=0) > 0].tolist())
            if 2 * slots > most:
                break
        slots = min(max(4 * slots, wanted), most, 64 * slots)
    return frozenset()


def _drifts(world: World, replication: int) -> Floats:
    """For each user, arrivals less departures in a tick, in the last three quarters of a run."""
    stop = world.scenario.slots * ticks(world.scenario.slot_length)
    world.start(replication)
    world.run_until(stop // 4, lambda tick: None, _MOST_EVENTS)
    before, stations = world.counts(), world.net.stations
    world.run_until(stop, lambda tick: None, _MOST_EVENTS)
    present = np.maximum(stop - np.maximum(stations["joins"], stop // 4), 1)
    # One more packet may be on its way, and a queue that just keeps up is not unstable.
    left = (world.counts() - before)[: len(stations), _LEAVING].sum(axis=1)
    excess = present / stations["gap"] - left
    return np.where(np.abs(excess) > 1, excess, np.minimum(excess, 0)) / present


def _clearly(compare: Callable[..., Any], samples: Floats) -> Any:
    """Whether their mean lies on that side of 0."""
    error = _STANDARD_ERRORS * samples.std(axis=0, ddof=1) / math.sqrt(len(samples))
    return compare(samples.mean(axis=0), 0) & (np.abs(samples.mean(axis=0)) > error)
