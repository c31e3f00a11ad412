"""One radio with an imperfect detector, a cap on collisions, and costs."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from osasim import Scenario
from osasim.sensing.outcome import ACKED, OBSERVED, SENSED_IDLE, SENT
from osasim.sensing.table import Sensing
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate
from tests.playing import assert_mean, interpreted, record, values

BURSTY = {"count": 3, "p01": 0.2, "p11": 0.8}


def test_myopic_on_acks_alone():
    sensing = {"false_alarm": 0.0312, "feedback": "ack"}
    throughput = values("myopic", slots=50_000, replications=256, channels=BURSTY, sensing=sensing)["throughput"]
    assert_mean(throughput, 0.662979852)


@pytest.mark.parametrize(("miss", "optimum"), [(0.01, 0.355247), (0.03, 0.491102), (0.05, 0.541847), (0.07, 0.384612)])
def test_separation_principle(miss, optimum):
    """The optimal reward peaks where the detector misses as often as the cap allows, and the cap always holds."""
    detector = {"samples": 10, "snr_db": 5, "sampling": "real", "signal": "gaussian", "miss": miss}
    found = values(
        "dp",
        slots=10,
        replications=100_000,
        channels={"p01": [0.2, 0.4, 0.6], "p11": [0.8, 0.6, 0.4]},
        sensing={"detector": detector, "collision_cap": 0.05, "feedback": "ack"},
    )
    assert_mean(found["throughput"], optimum)


@pytest.mark.parametrize("miss", [0.01, 0.05, 0.3])
def test_access_rule_is_the_best_under_the_cap_and_keeps_to_it(miss):
    sensing = {"false_alarm": 0.2, "miss": miss, "collision_cap": 0.05}
    best = -linprog([-0.2, -0.8], A_ub=[[1 - miss, miss]], b_ub=[0.05], bounds=(0, 1)).fun
    assert Sensing(**sensing).sensor(1).send_if_idle == pytest.approx(best)
    found = values("myopic", slots=5000, channels={"count": 1, "p01": 0.1, "p11": 0.7}, sensing=sensing)
    assert_mean(found["throughput"], 0.25 * best)
    assert_mean(found["primary_collision_probability"], 0.05)
    assert_mean(found["primary_collisions"], 0.75 * 0.05)


@pytest.mark.parametrize("feedback", ["sensor", "ack"])
def test_beliefs_are_the_posterior_over_all_histories(feedback):
    p01, p11, false_alarm, miss, slots = [0.2, 0.7], [0.9, 0.4], [0.3, 0.1], [0.2, 0.4], 9
    sensing = {"false_alarm": false_alarm, "miss": miss, "feedback": feedback}
    run = record("myopic", slots=slots, seed=3, channels={"p01": p01, "p11": p11}, sensing=sensing)
    assert len(np.unique(run.chosen)) == 2
    for channel in range(2):
        rises, weights = (p01[channel], p11[channel]), np.zeros(2)
        good = (miss[channel] * (feedback == "sensor"), 1 - false_alarm[channel])
        for path in itertools.product([0, 1], repeat=slots + 1):
            weight = p01[channel] if path[0] else 1 - p11[channel]
            for slot, (state, following) in enumerate(itertools.pairwise(path)):
                weight *= rises[state] if following else 1 - rises[state]
                if run.chosen[slot, 0, 0] == channel:
                    weight *= good[state] if run.outcome[slot, 0, 0] & SENSED_IDLE else 1 - good[state]
            weights[path[-1]] += weight
        assert run.agent.radio.belief[channel, 0] == pytest.approx(weights[1] / weights.sum())


def test_using_one_sends_on_the_widest_idle_channel():
    channels = {"p01": 0.4, "p11": 0.4, "bandwidth": [2, 3, 1, 3]}
    run = record("random", slots=200, channels=channels, sensing={"per_slot": 3, "use": "one", "feedback": "ack"})
    widths = np.array(channels["bandwidth"])[run.chosen[:, :, 0]]
    offered = np.take_along_axis(run.idle, run.chosen[:, :, 0], axis=1) * widths
    assert run.reward[:, 0].tolist() == offered.max(axis=1).tolist()
    assert np.count_nonzero(run.outcome & SENT, axis=(1, 2)).max() == 1
    # An ACK says nothing of the narrower channels that were passed over.
    assert not (run.outcome[:, :, 0] & OBSERVED)[widths < run.reward].any()
    assert (run.outcome[:, :, 0] & OBSERVED)[widths > run.reward].all()


def test_sensing_time_is_taken_from_the_slot():
    run = record("random", slots=50, slot_time=0.1, channels=BURSTY, sensing={"time": 0.025})
    assert run.reward[:, 0].tolist() == pytest.approx(0.75 * (run.outcome[:, 0, 0] & ACKED > 0))


def test_switches_are_counted_and_charged():
    tables = {"slots": 150, "channels": BURSTY | {"count": 5}, "sensing": {"per_slot": 2, "switching_cost": 0.25}}
    run = record("random", **tables)
    switches = sum(len(set(now) - set(before)) for before, now in itertools.pairwise(run.chosen[:, :, 0]))
    experiment = set_up(Scenario(policies="random", **tables))
    (scores,) = simulate(experiment._replace(policies=[interpreted(experiment.policies[0])]), range(1))
    assert scores.values["switches"] == pytest.approx(switches / 150)
    assert scores.values["reward"] == pytest.approx(np.count_nonzero(run.outcome & ACKED) - 0.25 * switches)


@pytest.mark.parametrize(("cost", "moves"), [(0.29, True), (0.31, False)])
def test_myopic_switches_only_when_the_gain_exceeds_the_cost(cost, moves):
    """After a busy look the beliefs are 0.2 and 0.5."""
    run = record("myopic", [[0, 1, 1]] * 2, slots=2, channels=BURSTY, sensing={"switching_cost": cost})
    assert run.chosen.ravel().tolist() == [0, int(moves)]


@pytest.mark.parametrize(("p01", "p11", "age"), [(0.5, 0.5, 2), (0.2, 0.8, 3.5), (0.1, 0.7, 8.5)])
def test_age_of_information(p01, p11, age):
    channels = {"count": 1, "p01": p01, "p11": p11}
    assert_mean(values("myopic", slots=50_000, channels=channels, metrics="age")["age"], age)
