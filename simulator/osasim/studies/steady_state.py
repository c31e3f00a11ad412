"""Pilot runs that find a network's unstable queues and, unless `slots` is given, the length that the rest need."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from osasim.channels.on_off import OnOffChannels
from osasim.compiling.steps import StoppedError
from osasim.metrics.scores import join
from osasim.network.limits import PYTHON_SLOWNESS
from osasim.network.run import Network
from osasim.network.settling import Evidence
from osasim.network.stability import PILOTS, Probe
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.scenario.scenario import MAX_SLOTS
from osasim.studies.experiment import Experiment, set_up
from osasim.studies.simulate import choose_engine
from osasim.ticks import MAX_DURATION

MOST_EVENTS = 10**7
"""In one replication of one policy, when the length is chosen: about a second."""
_ADVICE_EVENTS = 400_000
_FEWEST_PACKETS, _FEWEST_CYCLES = 1000, 20
_MARGIN = 0.45  # So that the run itself is seldom found too short.

Found = TypeVar("Found")


def settled(scenario: Scenario, watch: Callable[[], None] = lambda: None) -> Experiment:
    """Nothing here depends on the number of replications, so a study can be extended. `watch` may raise to stop it."""
    return _piloted(scenario, watch, MOST_EVENTS)[0]


def needed_slots(scenario: Scenario) -> tuple[int, bool]:
    """The length that it would choose on a small budget, and whether that would do."""
    experiment, enough = _piloted(scenario.fresh(given_slots=None, warmup=None), lambda: None, _ADVICE_EVENTS)
    return experiment.scenario.slots, enough


def _piloted(scenario: Scenario, watch: Callable[[], None], most_events: int) -> tuple[Experiment, bool]:
    experiment = set_up(scenario)
    if not (scenario.needs_network and scenario.has_queues) or scenario.processes:
        return experiment, True
    choose_engine(experiment)
    shortest = math.ceil(_FEWEST_CYCLES * _longest_cycle(scenario))
    judged = [_tried(listed, partial(_probe, scenario, listed, shortest, watch)) for listed in experiment.policies]
    experiment = experiment._replace(policies=judged)
    if not scenario.chooses_length:
        return experiment, True
    longest = min(MAX_SLOTS, int(MAX_DURATION / scenario.slot_length))
    wanted = max(shortest, _FEWEST_PACKETS / _packets_a_slot(scenario))
    while True:
        trial, slots = experiment.scenario, experiment.scenario.slots
        pilots = [_tried(listed, partial(_pilot, trial, listed, watch)) for listed in experiment.policies]
        most = min(longest, int(slots * most_events / max(cost for _, cost in pilots)))
        needed = max(slots * max(factor for factor, _ in pilots), wanted)
        if needed <= slots or most < 1.5 * slots:
            return experiment, needed <= slots
        # A policy may depend on the length of the run, so it is built again.
        longer = set_up(scenario.fresh(given_slots=min(_rounded_up(min(max(needed, 1.5 * slots), 64 * slots)), most)))
        pairs = zip(judged, longer.policies, strict=True)
        experiment = longer._replace(policies=[old._replace(groups=new.groups) for old, new in pairs])


def _tried(listed: ListedPolicy, work: Callable[[bool], Found]) -> Found:
    """Where a user's compiled code stops, Python does the work again."""
    with listed.named():
        try:
            return work(True)
        except StoppedError:
            return work(False)


def _probe(
    scenario: Scenario, listed: ListedPolicy, shortest: int, watch: Callable[[], None], own_code: bool
) -> ListedPolicy:
    return Probe(scenario, listed, shortest, own_code, lambda tick: watch()).judged()


def _pilot(scenario: Scenario, listed: ListedPolicy, watch: Callable[[], None], own_code: bool) -> tuple[float, float]:
    """By how much the run must grow, and what a replication costs in events."""
    network = Network(scenario, listed)
    scores = join([network.run(replication, lambda slots: watch(), None, own_code) for replication in PILOTS])
    cost = network.events * (PYTHON_SLOWNESS if scores.in_python else 1)
    return Evidence.of(scores.samples).lengthening(_MARGIN), cost


def _longest_cycle(scenario: Scenario) -> float:
    """In slots, of a primary user's idle and busy periods."""
    cycles = [1.0]
    for group in scenario.band.sensed:
        if isinstance(group, OnOffChannels):
            cycles += [(each.mean_idle + each.mean_busy) / scenario.slot_length for each in group.renewals()]
        else:
            p01, p11, _ = group.chain(scenario.slot_time)
            changing = (p01 > 0) & (p11 < 1)
            cycles += (1 / p01[changing] + 1 / (1 - p11[changing])).tolist()
    return min(max(cycles), MAX_SLOTS)


def _packets_a_slot(scenario: Scenario) -> float:
    """In the group that has fewest. With none at all, any length will do."""
    rates = [
        np.mean(traffic.rate) * len(users) * (1 if traffic.arrivals == "bernoulli" else scenario.slot_length)
        for _, users, traffic, *_ in scenario.groups
        if traffic.rate and np.any(traffic.rate)
    ]
    return float(min(rates, default=math.inf))


def _rounded_up(slots: float) -> int:
    """To two digits."""
    unit = 10 ** (math.floor(math.log10(slots)) - 1)
    return math.ceil(slots / unit) * unit
