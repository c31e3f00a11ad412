"""Myopic sensing by a radio that sends on only one of the channels that it senses."""

import itertools
from collections import Counter

import numpy as np
import pytest

from osasim import Scenario
from osasim.compiling.steps import Program
from osasim.errors import TooLargeError
from osasim.policies.planning.myopic import myopic
from osasim.policies.radio import make_radio
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon
from osasim.solvers.values.open_loop import genie_value
from osasim.studies.experiment import set_up
from tests.playing import assert_mean, values


def expected_reward(problem, belief, bandwidth, chosen, tuned):
    reward, unused, sensor = 0.0, 1.0, problem.sensor
    for channel in sorted(chosen, key=lambda channel: (-bandwidth[channel], channel)):
        acked = belief[channel] * sensor.send_if_idle[channel]
        reward += unused * acked * bandwidth[channel]
        unused *= 1 - acked - (1 - belief[channel]) * sensor.miss[channel]
    return reward - problem.switching_cost * len(set(chosen) - set(tuned))


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("miss", "cost", "widths"), list(itertools.product([0, 0.3], [0, 0.1], [1, 4])))
def test_no_set_is_worth_more(miss, cost, widths, ties):
    rng, lanes = np.random.default_rng(1), 20
    bandwidth = rng.integers(1, widths + 1, 6)
    sensing = {"per_slot": 3, "use": "one", "false_alarm": miss / 2, "miss": miss, "switching_cost": cost}
    problem = Scenario(channels={"p01": 0.2, "p11": 0.8, "bandwidth": bandwidth}, sensing=sensing).problem
    policy, radio = myopic(problem), make_radio(problem, 0, range(lanes), random_ties=ties)
    radio.belief[:] = rng.integers(0, 6, (6, lanes)) / 5
    radio.chosen[:] = tuned = rng.random((6, lanes)).argsort(axis=0)[:3]
    Program([each._replace(in_python=True) for each in policy.choosing(radio, ())]).stages[0](0, 1)
    for belief, chosen, before in zip(radio.belief.T, radio.chosen.T, tuned.T, strict=True):
        worth = {
            each: expected_reward(problem, belief, bandwidth, each, before)
            for each in itertools.combinations(range(6), 3)
        }
        assert worth[tuple(sorted(chosen))] == pytest.approx(max(worth.values()), abs=1e-12)


def test_a_sure_channel_backs_up_a_wide_one():
    """Alone, the channels are worth 0.8, 0.8 and 0.75, yet the first two together earn only 0.96."""
    channels = {"p01": [0.8, 0.8, 0.25], "p11": [0.8, 0.8, 0.25], "bandwidth": [1, 1, 3]}
    found = values("myopic", slots=1000, channels=channels, sensing={"per_slot": 2, "use": "one"})
    assert_mean(found["throughput"], 0.25 * 3 + 0.75 * 0.8)


def test_random_ties_favour_no_set():
    sensing = {"per_slot": 2, "use": "one", "miss": 0.1}
    problem = Scenario(channels={"count": 4, "p01": 0.2, "p11": 0.8}, sensing=sensing).problem
    policy, radio = myopic(problem), make_radio(problem, 0, range(1200), random_ties=True)
    Program([each._replace(in_python=True) for each in policy.choosing(radio, ())]).stages[0](0, 1)
    counts = Counter(map(tuple, radio.chosen.T))
    assert list(counts.values()) == pytest.approx([200] * 6, abs=50)


def test_a_huge_choice_is_refused():
    sensing = {"per_slot": 500, "use": "one", "switching_cost": 0.1}
    with pytest.raises(TooLargeError, match="per_slot"):
        set_up(Scenario(channels={"count": 1000, "p01": 0.2, "p11": 0.8}, sensing=sensing, policies=["myopic"]))


def test_the_genie_has_no_exact_value_if_it_may_send_on_a_busy_channel():
    sensing = {"per_slot": 2, "use": "one", "collision_cap": 0.3}
    problem = Scenario(channels={"p01": 0.3, "p11": 0.6, "bandwidth": [3, 2, 1]}, sensing=sensing).problem
    assert not genie_value(problem, Horizon(5, 1), Budget()).exact
