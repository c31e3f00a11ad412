"""Several users on one band."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from osasim import InputError, Scenario
from osasim.policies.assignment import match_cheapest
from osasim.policies.sharing.musical_chairs import exploring_slots
from osasim.sensing.outcome import ACKED, COLLIDED, IDLE, SENSED
from osasim.studies.experiment import set_up
from tests.playing import assert_mean, record, values

MEANS = [tenths / 10 for tenths in range(1, 10)]
NINE = {"p01": MEANS, "p11": MEANS}
BURSTY = {"count": 5, "p01": 0.2, "p11": 0.8}
COMING_AND_GOING = {"count": 3, "joins": [5, 0, 20], "leaves": [40, 30, 55]}


@pytest.mark.parametrize(
    ("name", "index", "users", "regret"),
    [
        ("centralized", "ucb", 3, 321),
        ("centralized", "ucb", 9, 0),
        ("selfish", "kl-ucb", 3, 243),
        ("rho-rand", "ucb", 6, 4775),
        ("rand-top-m", "ucb", 3, 1020),
        ("rand-top-m", "ucb", 6, 2899),
        ("mc-top-m", "ucb", 6, 1466),
        ("mc-top-m", "ucb", 9, 43),
    ],
)
def test_regret_table_of_besson(name, index, users, regret):
    found = values({"name": name, "index": index}, slots=10_000, channels=NINE, users={"count": users})
    assert found["regret"].mean() == pytest.approx(regret, rel=0.1)


def test_printed_variants_differ_from_the_table():
    def regret(name, users):
        policy = {"name": name, "variant": "printed"}
        return values(policy, slots=10_000, channels=NINE, users={"count": users})["regret"].mean()

    assert regret("mc-top-m", 6) == pytest.approx(1212, rel=0.1)
    assert regret("rand-top-m", 9) > 10_000


@pytest.mark.parametrize(
    ("policy", "ties", "expected"),
    [("myopic", "first", 0.712), ("myopic", "random", 1.147), ("proportional", None, 1.288)],
)
def test_herding(policy, ties, expected):
    found = values(policy, slots=5000, channels=BURSTY, ties=ties, users={"count": 3, "collision": "one-wins"})
    assert found["throughput"].mean() == pytest.approx(expected, abs=0.01)
    assert_mean(found["throughput_user_0"] - found["throughput_user_2"], 0)


@pytest.mark.parametrize(("collision", "through"), [("all-lose", 3 * 0.8**2), ("one-wins", 5 * (1 - 0.8**3))])
def test_uniform_choice(collision, through):
    """On memoryless channels of equal worth, proportional choice is uniform."""
    channels = {"count": 5, "p01": 0.5, "p11": 0.5}
    found = values("proportional", channels=channels, users={"count": 3, "collision": collision})
    assert_mean(found["throughput"], through / 2)
    assert_mean(found["user_collisions"], 3 - through / 2 - 3 * 0.8**2 / 2)
    shares = np.array([found[f"throughput_user_{user}"] for user in range(3)])
    assert found["fairness"] == pytest.approx(shares.sum(axis=0) ** 2 / (3 * (shares**2).sum(axis=0)))


def test_proportional_choice_of_several_channels():
    channels = {"p01": [0.1, 0.3, 0.6], "p11": [0.1, 0.3, 0.6]}
    chosen = record("proportional", slots=3000, channels=channels, sensing={"per_slot": 2}).chosen
    left_out = [0.3 * 0.6 / 0.7 + 0.6 * 0.3 / 0.4, 0.1 * 0.6 / 0.9 + 0.6 * 0.1 / 0.4, 0.1 * 0.3 / 0.9 + 0.3 * 0.1 / 0.7]
    assert 1 - np.bincount(chosen.ravel()) / 3000 == pytest.approx(left_out, abs=0.03)


@pytest.mark.parametrize("collision", ["all-lose", "one-wins"])
def test_collisions_qualities_and_absence_slot_by_slot(collision):
    quality = np.random.default_rng(0).uniform(1, 2, (3, 5))
    users = COMING_AND_GOING | {"collision": collision, "quality": quality.tolist()}
    run = record("random", slots=60, channels=BURSTY, users=users, sensing={"per_slot": 2})
    for slot, (idle, chosen, outcome, reward) in enumerate(zip(*run[:4], strict=True)):
        present = (np.array(users["joins"]) <= slot) & (slot < np.array(users["leaves"]))
        assert ((outcome & SENSED > 0) == present).all()
        for channel in range(5):
            flags = outcome[(chosen == channel) & present]
            through = idle[channel] * (len(flags) == 1 if collision == "all-lose" else len(flags) > 0)
            assert np.count_nonzero(flags & ACKED) == through
            assert np.count_nonzero(flags & COLLIDED) == (len(flags) - through) * (len(flags) > 1)
        assert reward == pytest.approx((quality[range(3), chosen] * (outcome & ACKED > 0)).sum(axis=0))


@pytest.mark.parametrize("flag", [True, False])
def test_what_colliding_users_hear(flag):
    """With ACKs alone and no flag, a collision passes for a busy channel."""
    users = {"count": 2, "collision_flag": flag}
    tables = {"slots": 1, "ties": "first", "channels": BURSTY, "users": users, "sensing": {"feedback": "ack"}}
    radio = record("myopic", [[1] * 5], **tables).agent.radio
    assert (radio.outcome & (COLLIDED | IDLE) == COLLIDED * flag).all()
    assert radio.belief[0] == pytest.approx(0.5 if flag else 0.2)


@given(rows=st.integers(0, 7), spare=st.integers(0, 4), levels=st.sampled_from([2, 1000]), seed=st.integers(0, 999))
def test_matching_agrees_with_scipy(rows, spare, levels, seed):
    loss = -np.random.default_rng(seed).integers(levels, size=(rows, rows + spare)).astype(float)
    links = np.zeros((3, rows + spare + 1), int)
    match_cheapest(loss, np.zeros(links.shape), links)
    (columns,) = np.nonzero(links[0, :-1] >= 0)
    assert sorted(links[0, columns]) == list(range(rows))
    assert loss[links[0, columns], columns].sum() == loss[linear_sum_assignment(loss)].sum()


@pytest.mark.parametrize("policy", ["genie", "fixed", "best-fixed"])
@pytest.mark.parametrize("per_slot", [1, 2])
@pytest.mark.parametrize("unequal", [False, True])
def test_oracles_make_the_best_assignment_of_those_present(policy, per_slot, unequal):
    rng = np.random.default_rng(1)
    bandwidth, quality = rng.uniform(1, 2, 9), rng.uniform(0, 2, (3, 9)) if unequal else np.ones((3, 9))
    users = COMING_AND_GOING | ({"quality": quality.tolist()} if unequal else {})
    run = record(
        policy, slots=60, channels=NINE | {"bandwidth": bandwidth}, users=users, sensing={"per_slot": per_slot}
    )
    assert not (run.outcome & COLLIDED).any()
    for idle, chosen, outcome in zip(*run[:3], strict=True):
        present = np.flatnonzero(outcome[0] & SENSED)
        gain = quality * bandwidth * (idle if policy == "genie" else MEANS)
        looks = np.repeat(gain[present], per_slot, axis=0)
        best = looks[linear_sum_assignment(looks, maximize=True)].sum()
        assert gain[present, chosen[:, present]].sum() == pytest.approx(best)


@pytest.mark.parametrize(
    ("collision", "use", "count", "per_slot"),
    [
        ("all-lose", "all", 4, 1),
        ("one-wins", "all", 4, 1),
        ("all-lose", "one", 2, 2),
        ("one-wins", "all", 2, 2),
        ("all-lose", "all", 2, 2),
        ("all-lose", "all", 3, 2),
    ],
)
@pytest.mark.parametrize("quality", [None, 1])
def test_the_genie_earns_the_most_that_any_choice_could_on_a_crowded_band(collision, use, count, per_slot, quality):
    bandwidth = np.array([3, 1, 2] if use == "all" else [3, 1, 2, 4])
    channels, users = {"p01": 0.6, "p11": 0.6, "bandwidth": bandwidth}, {"count": count, "collision": collision}
    users["quality"] = quality and [quality] * count
    run = record("genie", slots=40, channels=channels, users=users, sensing={"per_slot": per_slot, "use": use})
    choices = list(itertools.product(itertools.combinations(range(len(bandwidth)), per_slot), repeat=count))

    def earned(idle, choice):
        sent = [[max(own, key=(idle * bandwidth).__getitem__)] if use == "one" else own for own in choice]
        senders = np.bincount(np.ravel(sent), minlength=len(bandwidth))
        return (idle * bandwidth)[senders == 1 if collision == "all-lose" else senders > 0].sum()

    assert run.reward.sum(axis=1).tolist() == [max(earned(idle, choice) for choice in choices) for idle in run.idle]


def test_a_central_learner_moves_only_the_users_that_it_must():
    chosen = record("centralized", slots=100, channels=NINE, users={"count": 4}).chosen[:, 0]
    for before, now in itertools.pairwise(chosen):
        assert len(set(now)) == 4
        assert np.count_nonzero(before != now) == len(set(now) - set(before))


def test_a_learner_that_joins_starts_afresh():
    run = record("ucb", slots=40, ties="first", channels=NINE, users={"count": 2, "joins": [0, 25]})
    assert run.chosen[25:34, 0, 1].tolist() == list(range(9))
    assert run.agent.memory.looks.sum(axis=0).tolist() == [40, 15]


def test_musical_chairs_counts_the_users_and_settles_on_the_best_channels():
    means = [0.9, 0.1, 0.7, 0.2, 0.8]
    policy = {"name": "musical-chairs", "explore": 1000}
    run = record(policy, slots=1100, channels={"p01": means, "p11": means}, users={"count": 3})
    assert run.agent.memory.users.tolist() == [3, 3, 3]
    assert (np.sort(run.chosen[1050:, 0]) == [0, 2, 4]).all()
    assert [exploring_slots(9, 0.099, risk) for risk in (0.5, 0.1, 1 / 123456)] == [95117, 118764, 257182]


@pytest.mark.parametrize("policy", ["rho-rand", "rand-top-m", "mc-top-m", "musical-chairs"])
@pytest.mark.parametrize(
    ("tables", "key"),
    [({"users": {"count": 2, "collision_flag": False}}, "collision_flag"), ({"sensing": {"per_slot": 2}}, "per_slot")],
)
def test_policies_that_react_to_collisions_refuse_what_they_cannot_use(policy, tables, key):
    with pytest.raises(InputError, match=f"{policy}.*{key}"):
        set_up(Scenario(channels=NINE, policies=policy, **tables))
