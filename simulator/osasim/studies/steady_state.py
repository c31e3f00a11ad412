"""Pilot runs that find a network's unstable queues and, unless `slots` is given, the length that the rest need."""

import math

import numpy as np

from osasim.channels.on_off import OnOffChannels
from osasim.compiling.steps import StoppedError
from osasim.metrics.scores import join
from osasim.network.run import Network
from osasim.network.settling import MOST_MEMORY, Evidence
from osasim.network.stability import unstable_users
from osasim.scenario import Scenario
from osasim.scenario.listed import ListedPolicy
from osasim.scenario.scenario import MAX_SLOTS
from osasim.studies.experiment import Experiment, set_up
from osasim.studies.simulate import choose_engine
from osasim.ticks import MAX_DURATION

MOST_EVENTS = 10**7
"""In one replication of one policy, when the length is chosen: about a second."""
_PYTHON_SLOWNESS = 100
_PILOTS = range(2**32, 2**32 + 16)  # No study has replications with these numbers.
_FEWEST_PACKETS, _FEWEST_CYCLES = 1000, 20
_PILOT_MEMORY = 0.6 * MOST_MEMORY  # A margin, so that the run itself is seldom found too short.


def settled(scenario: Scenario) -> Experiment:
    """Nothing here depends on the number of replications, so a study can be extended."""
    experiment = set_up(scenario)
    if not (scenario.needs_network and scenario.has_queues) or scenario.processes:
        return experiment
    choose_engine(experiment)
    shortest = _FEWEST_CYCLES * _longest_cycle(scenario)
    unstable = [_unstable(scenario, listed, math.ceil(shortest)) for listed in experiment.policies]
    if not scenario.chooses_length:
        return _knowing(experiment, unstable)
    longest = min(MAX_SLOTS, int(MAX_DURATION / scenario.slot_length))
    slots, wanted = scenario.slots, max(shortest, _FEWEST_PACKETS / _packets_a_slot(scenario))
    while True:
        experiment = _knowing(set_up(scenario.fresh(given_slots=slots)), unstable)
        factors, costs = zip(*(_pilot(experiment.scenario, listed) for listed in experiment.policies), strict=True)
        most = min(longest, int(slots * MOST_EVENTS / max(costs)))
        needed = max(slots * max(factors), wanted)
        if needed <= slots or most < 1.5 * slots:
            return experiment
        slots = min(_rounded_up(min(max(needed, 1.5 * slots), 64 * slots)), most)


def _knowing(experiment: Experiment, unstable: list[frozenset[int]]) -> Experiment:
    pairs = zip(experiment.policies, unstable, strict=True)
    return experiment._replace(policies=[listed._replace(unstable=users) for listed, users in pairs])


def _unstable(scenario: Scenario, listed: ListedPolicy, shortest: int) -> frozenset[int]:
    with listed.named():
        try:
            return unstable_users(scenario, listed, shortest, own_code=True)
        except StoppedError:
            return unstable_users(scenario, listed, shortest, own_code=False)


def _pilot(scenario: Scenario, listed: ListedPolicy) -> tuple[float, float]:
    """By how much the run must grow, and what a replication costs in events."""
    network = Network(scenario, listed)
    with listed.named():
        try:
            scores = join([network.run(replication, lambda slots: None, None, True) for replication in _PILOTS])
        except StoppedError:
            scores = join([network.run(replication, lambda slots: None, None, False) for replication in _PILOTS])
    evidence = Evidence.of(scores.samples)
    enough = evidence.memory <= _PILOT_MEMORY and not evidence.unsettled
    return 1 if enough else evidence.lengthening(_PILOT_MEMORY), network.events * (
        _PYTHON_SLOWNESS if scores.in_python else 1
    )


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
