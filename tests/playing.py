"""Running scenarios in the tests of sensing, learning and several users."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pytest

from osasim.channels.group import pack, unpack
from osasim.scenario import Scenario
from osasim.slotted.trial import Trial
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate


class Record(NamedTuple):
    """One replication, slot by slot."""

    idle: Any  # [slot, channel]
    chosen: Any  # [slot, pick, user]
    outcome: Any  # [slot, pick, user]
    reward: Any  # [slot, user]
    agent: Any  # the first group's radios, after the last slot


def interpreted(listed):
    """The same policies as plain Python, where every index is checked."""
    groups = [group._replace(policy=replace(group.policy, compiled=False)) for group in listed.groups]
    return listed._replace(groups=groups)


def histories(scenario, replications=1):
    """[slot, channel, replication]"""
    words = np.zeros((-(-scenario.slots // 64), scenario.band.size, replications), np.uint64)
    scenario.band.occupancy(scenario.seed, range(replications))(words, 0)
    return unpack(words, scenario.slots)


def record(policy, idle=None, **tables):
    scenario = Scenario(policies=[policy], **tables)
    idle = histories(scenario)[:, :, 0] if idle is None else np.array(idle, np.uint8)
    words = np.ascontiguousarray(pack(idle[:, :, None]))
    trial = Trial(scenario, set_up(scenario).policies[0], range(1), words, scenario.slots)
    # A short run is over before anything could be compiled.
    trial.decide, trial.act = ([each._replace(in_python=True) for each in calls] for calls in (trial.decide, trial.act))
    trial.play(0, scenario.slots)
    return Record(idle, trial.ledger.chosen.astype(int), trial.ledger.outcome, trial.ledger.reward, trial.radios[0])


def values(policy, **tables):
    """Each metric of one policy, over the replications."""
    scenario = Scenario(policies=[policy], **tables)
    return simulate(set_up(scenario), range(scenario.replications))[0].values


def assert_mean(samples, expected, standard_errors=4):
    error = np.std(samples, ddof=1) / np.sqrt(len(samples))
    assert np.mean(samples) == pytest.approx(expected, abs=standard_errors * error + 1e-12)
