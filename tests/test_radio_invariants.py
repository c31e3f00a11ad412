"""What must hold however the features of sensing, learning and several users are combined."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osasim import Scenario
from osasim.sensing.outcome import IDLE, SENSED
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate
from tests.playing import interpreted, record

CHANNELS = {"p01": [0.1, 0.6, 0.3, 0.2, 0.5], "p11": [0.9, 0.2, 0.7, 0.6, 0.5], "bandwidth": [1, 2, 1, 1.5, 1]}
PATTERN = {"model": "pattern", "count": 6, "advance": 0.8, "subset_size": 2}
ONE_CHANNEL_EACH = ["rho-rand", "rand-top-m", "mc-top-m", {"name": "musical-chairs", "explore": 9}]
ANY_NUMBER = [
    *["myopic", "random", "proportional", "fixed", "ucb", "kl-ucb", "selfish", "centralized", "rca", "follow-pattern"],
    {"name": "dsee", "exploration": 0.5},
    {"name": "thompson", "grid": 3, "follows": "whittle", "episode": 2},
    {"name": "online-myopic", "grid": 3, "exploration": 0.5},
]


@st.composite
def radios(draw, one_channel_each):
    count = draw(st.integers(1, 4))
    sensing = {
        "per_slot": 1 if one_channel_each else draw(st.integers(1, 3)),
        "use": draw(st.sampled_from(["all", "one"])),
        "feedback": draw(st.sampled_from(["sensor", "ack"])),
        "false_alarm": draw(st.sampled_from([0, 0.2, 1])),
        "miss": draw(st.sampled_from([0, 0.1])),
        "collision_cap": draw(st.sampled_from([None, 0.05])),
        "switching_cost": draw(st.sampled_from([0, 0.2])),
    }
    users = {
        "count": count,
        "collision": "all-lose" if one_channel_each else draw(st.sampled_from(["all-lose", "one-wins"])),
        "collision_flag": one_channel_each or draw(st.booleans()),
        "quality": draw(st.sampled_from([None, [2, 0, 1, 0.5][:count]])),
        "joins": draw(st.sampled_from([0, [3, 0, 11, 7][:count]])),
        "leaves": draw(st.sampled_from([None, [30, 20, 25, 33][:count]])),
    }
    return {"sensing": sensing, "users": users, "seed": draw(st.integers(0, 99))}


@pytest.mark.parametrize("policy", ONE_CHANNEL_EACH + ANY_NUMBER, ids=str)
@settings(max_examples=8)
@given(data=st.data())
def test_states_that_were_not_sensed_never_change_an_action(policy, data):
    tables = data.draw(radios(policy in ONE_CHANNEL_EACH))
    tables |= {"slots": 36, "channels": PATTERN if policy == "follow-pattern" else CHANNELS}
    run = record(policy, **tables)
    looks = np.nonzero(run.outcome & SENSED)
    flipped = 1 - run.idle
    flipped[looks[0], run.chosen[looks]] = run.idle[looks[0], run.chosen[looks]]
    assert (record(policy, flipped, **tables).chosen == run.chosen).all()
    assert ((run.outcome & IDLE)[looks] == run.idle[looks[0], run.chosen[looks]]).all()
    assert (np.diff(np.sort(run.chosen, axis=1), axis=1) | (run.outcome[:, 1:] == 0)).all()


def test_the_genie_fails_that_test():
    run = record("genie", slots=36, channels=CHANNELS)
    flipped = 1 - run.idle
    flipped[range(36), run.chosen.ravel()] = run.idle[range(36), run.chosen.ravel()]
    assert (record("genie", flipped, slots=36, channels=CHANNELS).chosen != run.chosen).any()


def test_adding_a_user_or_a_policy_changes_no_history_and_no_other_stream():
    """The added user keeps to a channel that is never idle, so user 0 must earn just the same."""

    def own_throughput(policies, users):
        channels = {"p01": [0.2, 0.3, 0], "p11": [0.8, 0.6, 0]}
        scenario = Scenario(
            slots=80, channels=channels, users={"count": users}, sensing={"miss": 0.1}, policies=policies
        )
        experiment = set_up(scenario)
        experiment = experiment._replace(policies=list(map(interpreted, experiment.policies)))
        found = simulate(experiment, range(3))[-1].values
        return found["throughput_user_0"].tolist()

    aside = {"name": "fixed", "channel": 2}
    assert own_throughput([{"users": ["random", aside]}], 2) == own_throughput(
        ["myopic", {"users": ["random", aside, aside]}], 3
    )


@pytest.mark.parametrize(
    ("members", "sensing", "users"),
    [
        (
            ["mc-top-m"] * 4,
            {"false_alarm": 0.1, "miss": 0.2, "collision_cap": 0.1, "switching_cost": 0.1},
            {"joins": [0, 17, 3, 40]},
        ),
        ([{"name": "musical-chairs", "explore": 20}, "fixed"], {"feedback": "ack"}, {}),
        (
            ["genie"] * 3,
            {"per_slot": 2, "use": "one", "feedback": "ack", "false_alarm": 0.1},
            {"collision": "one-wins", "quality": [1, [1, 2, 3, 0, 1, 1, 2, 1, 1, 1, 3], 2], "leaves": [50, 90, 110]},
        ),
    ],
)
def test_compiled_lanes_agree_with_simpy_running_plain_python(members, sensing, users):
    """With no more than 100 slots, the curve holds the reward of every slot."""
    scenario = Scenario(
        slots=100,
        channels=[CHANNELS | {"changes": [{"slot": 70, "p01": 0.5, "p11": 0.9}]}, PATTERN],
        sensing=sensing,
        users=users | {"count": len(members)},
        metrics=["age", "switches"],
        policies=[{"users": members}],
    )
    experiment = set_up(scenario)._replace(benchmark=None)
    (compiled,) = simulate(experiment, range(9), "slotted")
    (plain,) = simulate(experiment._replace(policies=[interpreted(experiment.policies[0])]), range(9), "event")
    np.testing.assert_array_equal(compiled.totals, plain.totals)
    np.testing.assert_equal(compiled.values, plain.values)


@pytest.mark.parametrize(("policy", "users"), [("myopic", 1), ("proportional", 3)])
def test_the_loop_for_one_replication_agrees_with_that_for_many(policy, users):
    experiment = set_up(Scenario(slots=3000, channels=CHANNELS, users={"count": users}, policies=policy))._replace(
        benchmark=None
    )
    assert (simulate(experiment, range(4, 5))[0].totals[:, 0] == simulate(experiment, range(8))[0].totals[:, 4]).all()
