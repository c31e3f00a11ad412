"""Hidden-Markov channels, jammers, changing channels, the age of information, and a history for each replication."""

from itertools import product

import numpy as np
import pytest

import osasim
from osasim.policies.planning.age import AgeWhittle
from osasim.policies.registry import BUILT_IN
from tests.playing import assert_mean, values

TRANSITIONS = np.array([[0.6, 0.3, 0.1, 0.0], [0.2, 0.1, 0.7, 0.0], [0.1, 0.0, 0.6, 0.3], [0.5, 0.0, 0.1, 0.4]])
RATES = np.array([0.0, 1.0, 1.0, 3.0])
HIDDEN = {"model": "hidden-markov", "transitions": TRANSITIONS, "rates": RATES.tolist()}
STATIONARY = np.linalg.matrix_power(TRANSITIONS, 500)[0]
LEARNERS = [
    *("ucb", "kl-ucb", "selfish", "centralized", "rho-rand", "rand-top-m", "mc-top-m", "musical-chairs"),
    *("rca", "dsee", "thompson", "online-myopic", "online-whittle", "sw-ucb", "d-ucb", "cd-ucb"),
]


def test_a_hidden_markov_channel_pays_its_stationary_rate():
    found = values("random", channels=HIDDEN | {"count": 2, "bandwidth": 2}, slots=300, replications=300)
    assert_mean(found["throughput"], 2 * STATIONARY @ RATES)


@pytest.mark.parametrize("sensing", [{}, {"false_alarm": 0.2, "miss": 0.3}, {"false_alarm": 0.2, "feedback": "ack"}])
def test_myopic_follows_the_exact_belief_vectors(sensing):
    bandwidth, false_alarm, miss = np.array([1.0, 1.1, 0.93]), sensing.get("false_alarm", 0), sensing.get("miss", 0)
    tables = {"channels": HIDDEN | {"bandwidth": bandwidth}, "policies": ["myopic"], "sensing": sensing, "slots": 300}
    laws, looks = np.tile(STATIONARY, (3, 1)), osasim.trajectories(tables)
    for look in looks.itertuples():
        assert look.channel == np.argmax(bandwidth * (laws @ RATES))
        shown = (look.rate or 1.0) if look.sensed_idle else 0.0
        idle_reading = np.where(RATES > 0, (1 - false_alarm) * (shown == RATES), miss * (shown == 1))
        laws[look.channel] *= idle_reading if shown else np.where(RATES > 0, false_alarm, 1 - miss)
        laws = laws / laws.sum(axis=1, keepdims=True) @ TRANSITIONS
    assert looks["channel"].nunique() == 3


def test_two_hidden_states_are_a_markov_channel():
    tables = {"sensing": {"false_alarm": 0.1, "miss": 0.2}, "slots": 8}
    hidden = {"model": "hidden-markov", "transitions": [[0.8, 0.2], [0.1, 0.9]], "rates": [0, 1], "count": 3}
    exact = osasim.solve(tables | {"channels": {"count": 3, "p01": 0.2, "p11": 0.9}, "policies": ["myopic"]})
    assert_mean(values("myopic", channels=hidden, replications=4000, **tables)["reward"], exact["value"][1])
    queue = {"traffic": {"arrivals": "saturated"}, "slots": 200, "replications": 30}
    assert_mean(values("random", channels=hidden, **queue)["throughput"], 2 / 3)


def test_the_genie_takes_the_highest_rate():
    best = sum(STATIONARY[list(pair)].prod() * RATES[list(pair)].max() for pair in product(range(4), repeat=2))
    assert_mean(values("genie", channels=HIDDEN | {"count": 2}, slots=200, replications=200)["throughput"], best)


def arm(reward):
    action = {"transitions": [[0.5, 0.5], [0.5, 0.5]]}
    return {"model": "finite", "count": 1, "passive": action, "active": action | {"rewards": [reward - 1, reward + 1]}}


def prefers_busy(acked):
    return 5.0 - 2.0 * acked


IID = {"model": "hidden-markov", "count": 1, "transitions": [[0.2, 0.8], [0.2, 0.8]]}
REAL_VALUED = {
    # In each, the better channel is the second, and it is idle no more often than the first.
    "rates": ({"channels": [IID | {"rates": [1, 2]}, IID | {"rates": [0, 6]}]}, 1.8, 4.8),
    "arms": ({"channels": [arm(3), arm(5)]}, 3, 5),
    "function": ({"channels": {"p01": [0.9, 0.2], "p11": [0.9, 0.2]}, "reward": prefers_busy}, 3.2, 4.6),
}


@pytest.mark.parametrize("kind", REAL_VALUED)
def test_every_learner_learns_real_valued_rewards(kind):
    tables, worse, better = REAL_VALUED[kind]
    results = osasim.run(tables | {"policies": LEARNERS, "slots": 3000, "replications": 4})
    earned = results.rows("summary", "reward").set_index("policy")["mean"] / 3000
    assert (earned > worse + 0.8 * (better - worse)).all(), earned
    assert {name for name in BUILT_IN if "ucb" in name} < set(LEARNERS)


@pytest.mark.parametrize(
    ("channels", "policy", "expected"),
    [
        ({"model": "sweeping-jammer", "jammed": 2, "dwell": 4}, "random", 3 / 5),
        ({"model": "random-jammer", "jammed": 3}, {"name": "fixed", "channel": 4}, 2 / 5),
        ({"model": "reactive-jammer"}, "random", 5 / 6),
        ({"model": "reactive-jammer", "dwell": 3, "detection": 0.5}, {"name": "fixed", "channel": 0}, 2 / 5),
        ({"model": "reactive-jammer", "dwell": 4}, "periodic", 1),
    ],
)
def test_jammers_leave_what_they_should(channels, policy, expected):
    assert_mean(values(policy, channels=channels | {"count": 5}, slots=4000, replications=40)["throughput"], expected)


def test_a_sweeping_jammer_moves_on_in_turn():
    band = {"model": "sweeping-jammer", "count": 4, "dwell": 2}
    looks = osasim.trajectories({"channels": band, "policies": ["periodic"], "sensing": {"per_slot": 4}, "slots": 16})
    jammed = looks.loc[~looks["idle"], "channel"].to_numpy(int)
    assert ((jammed - jammed[0]) % 4).tolist() == [0, 0, 1, 1, 2, 2, 3, 3] * 2


def changing(slots, every):
    swaps = [[0.9, 0.1], [0.1, 0.9]]
    changes = [
        {"slot": slot, "p01": swaps[slot // every % 2], "p11": swaps[slot // every % 2]}
        for slot in range(every, slots, every)
    ]
    return {"channels": {"p01": swaps[0], "p11": swaps[0], "changes": changes}, "slots": slots, "replications": 50}


@pytest.mark.parametrize("users", [1, 2])
def test_regret_on_changing_channels_is_against_the_best_mean_of_each_moment(users):
    tables = changing(1000, 500) | {
        "policies": [{"name": "fixed", "channel": [0, 1][:users]}],
        "users": {"count": users},
    }
    results = osasim.run(tables | {"metrics": ["regret"]})
    assert results.rows("summary", "regret")["benchmark"].tolist() == ["best-mean"]
    assert_mean(results.replications["regret"], 0.8 * 500 if users == 1 else 0)


@pytest.mark.parametrize("name", ["sw-ucb", "d-ucb", "cd-ucb"])
def test_forgetful_learners_choose_as_their_formulas_say(name):
    parameters = {"sw-ucb": {"window": 40}, "d-ucb": {"forgetting": 0.95}, "cd-ucb": {"window": 20, "threshold": 5}}
    tables = changing(600, 150) | {"policies": [{"name": name, **parameters[name]}], "ties": "first"}
    seen, restarts, start = [], 0, 0
    for look in osasim.trajectories(tables).itertuples():
        channel, idle = np.array(seen[-40:] if name == "sw-ucb" else seen).reshape(-1, 2).T
        weight = (0.95 if name == "d-ucb" else 1.0) ** np.arange(len(channel))[::-1]
        looks, total = (np.bincount(channel.astype(int), each, 2) for each in (weight, weight * idle))
        with np.errstate(all="ignore"):
            bonus = np.sqrt((2 if name == "cd-ucb" else 0.6) * np.log(max(weight.sum(), 1)) / looks)
            index = np.where(looks > 0, total / looks + bonus, np.inf)
        if name == "cd-ucb" and (look.slot - start) % 40 < 2:
            index[(look.slot - start) % 40] = np.inf
        assert index[look.channel] >= index.max() - 1e-9
        seen.append((look.channel, look.idle))
        last = [idle for channel, idle in seen if channel == look.channel][-20:]
        if name == "cd-ucb" and len(last) == 20 and abs(sum(last[:10]) - sum(last[10:])) > 5:
            seen, restarts, start = [], restarts + 1, look.slot + 1
    assert restarts >= 3 or name != "cd-ucb"


def test_forgetful_learners_beat_ucb_on_channels_that_change():
    slots, means = 100_000, [[0.5, 0.3, 0.2], [0.5, 0.3, 0.9]]
    channels = {"p01": means[0], "p11": means[0], "changes": [{"slot": slots // 2, "p01": means[1], "p11": means[1]}]}
    tables = {
        "channels": channels,
        "slots": slots,
        "replications": 20,
        "policies": ["kl-ucb", "sw-ucb", "d-ucb", "cd-ucb"],
    }
    regret = osasim.run(tables).rows("summary", "regret")
    assert (regret["ci_high"][1:] < regret["ci_low"].iloc[0]).all(), regret


def test_max_age_takes_the_channels_in_turn():
    count, success = 4, 0.5
    tables = {"channels": {"count": count, "p01": success, "p11": success}, "reward": "age", "slots": 50_000}
    found = values("max-age", **tables, replications=20)
    # The time between a channel's updates is a sum of `count` geometric waits.
    mean, variance = count / success, count * (1 - success) / success**2
    assert_mean(found["channel_age"], (variance + mean**2 + mean) / (2 * mean))
    assert np.allclose(found["reward"], -50_000 * found["channel_age"])


def test_the_index_of_an_age_is_that_of_the_finite_arm():
    oldest, success = 120, 0.4
    older = np.eye(oldest)[np.minimum(np.arange(oldest) + 1, oldest - 1)]
    served = (1 - success) * older + success * np.eye(oldest)[0]
    actions = {
        name: {"transitions": each, "rewards": -each @ np.arange(1, oldest + 1)}
        for name, each in [("passive", older), ("active", served)]
    }
    indices = osasim.index({"channels": {"model": "finite", "count": 1, **actions}})["index"]
    assert indices[:10].tolist() == pytest.approx([AgeWhittle.index(None, age, success) for age in range(1, 11)])


def test_whittle_keeps_weighted_sources_fresher_than_max_age():
    band, reward = {"p01": [0.1, 0.5, 0.9], "p11": [0.1, 0.5, 0.9]}, {"name": "age", "weights": [1, 4, 2]}
    results = osasim.run({"channels": band, "reward": reward, "policies": ["max-age", "whittle", "myopic"]})
    assert (results.rows("differences", "channel_age")["ci_low"][:2] > 0).all()
    assert results.notes == []


def test_each_replication_replays_its_own_history():
    idle = np.random.default_rng(1).random((5, 70, 3)) < [0.2, 0.5, 0.8]
    np.save("histories.npy", idle)
    tables = {"channels": {"model": "trace", "file": "histories.npy", "idle_value": 1}, "policies": ["best-fixed"]}
    for engine in ("slotted", "event"):
        assert osasim.run(tables, engine=engine).replications["reward"].tolist() == idle[..., 2].sum(axis=1).tolist()
    stays = (idle[:, 1:] & idle[:, :-1]).sum(axis=(0, 1)) / idle[:, :-1].sum(axis=(0, 1))
    assert osasim.load(tables).problem.model.p11 == pytest.approx(stays)
    with pytest.raises(osasim.InputError, match="only 5 histories"):
        osasim.load(tables | {"replications": 6})
