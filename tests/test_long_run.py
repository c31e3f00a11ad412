"""Slow and multichain arms, against every policy tried in exact fractions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import osasim
from osasim.errors import TooLargeError
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import CrossedBoundsError, Horizon, Value
from osasim.solvers.optimal import past_reach
from osasim.solvers.relaxation.finite_index import finite_indices
from osasim.solvers.relaxation.lagrangian import Bound
from osasim.solvers.relaxation.limit_index import NotIndexableError
from osasim.solvers.values.open_loop import genie_value, random_value

LEAK = Fraction(1, 10**70)
WEAR = {"transitions": [[0.7, 0.3, 0], [0, 0.6, 0.4], [0, 0, 1]], "rewards": [1.0, 0.6, 0.1]}
MACHINES = {"model": "finite", "passive": WEAR, "active": {"transitions": [[1, 0, 0]] * 3}}
exactly = np.frompyfunc(lambda number: Fraction(str(number)), 1, 1)


def finite(transitions, rewards, **keys):
    passive, active = ({"transitions": t, "rewards": r} for t, r in zip(transitions, rewards, strict=True))
    return {"model": "finite", "passive": passive, "active": active, **keys}


def settling(rate, count=40):
    return {"channels": finite([[[1 - rate, rate], [0, 1]]] * 2, [[0, 1]] * 2, count=count), "policies": ["random"]}


def bound(scenario):
    return osasim.bound(scenario, infinite=True)["bound"][0]


def slow_arm(seed):
    """Three states, with moves that are missing, slow or fast."""
    rng = np.random.default_rng(seed)
    moves = rng.choice([0, 0, 0, 1e-8, 1e-6, 0.1], (2, 3, 3)) * rng.integers(1, 5, (2, 3, 3)) * (1 - np.eye(3))
    return moves + np.eye(3) * (1 - moves.sum(axis=-1, keepdims=True)), rng.normal(size=(2, 3)).round(3)


def every_policy(transitions, rewards):
    """The discounted moves, and each policy's totals as [policy, state, reward or plays]."""
    states, moves, totals = np.arange(3), exactly(transitions), []
    moves[:, states, states] += 1 - moves.sum(axis=-1)
    moves *= 1 - LEAK
    for actions in map(np.array, itertools.product((0, 1), repeat=3)):
        rows = np.column_stack(
            [np.eye(3, dtype=int) - moves[actions, states], exactly(rewards[actions, states]), exactly(actions)]
        )
        for state in states:
            pivot = rows[state] / rows[state, state]
            rows = rows - np.outer(rows[:, state], pivot)
            rows[state] = pivot
        totals.append(rows[:, 3:])
    return moves, np.array(totals)


@pytest.mark.parametrize("rate", [1e-6, 1e-10, 1e-14])
def test_arms_that_settle_slowly_earn_their_final_reward(rate):
    table = osasim.solve(settling(rate), infinite=True)
    assert list(table["value"]) == pytest.approx([40, 40], abs=1e-11)
    assert bound(settling(rate)) == pytest.approx(40, abs=1e-11)


@pytest.mark.parametrize("rate", [1e-6, 1e-11])
def test_the_programme_keeps_slow_flows(rate):
    arm = finite([[[1 - rate, rate], [3 * rate, 1 - 3 * rate]]] * 2, [[0, 1]] * 2, count=4)
    assert osasim.relaxation({"channels": arm})["value"][0] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_the_bound_is_the_best_mixture_of_policies(seed):
    transitions, rewards = slow_arm(seed)
    points, share = every_policy(transitions, rewards)[1][:, 0] * LEAK, Fraction(1, 3)
    best = max(
        low + (high - low) * (share - few) / (many - few)
        for (low, few), (high, many) in itertools.product(points, points)
        if few <= share < many
    )
    assert -1e-12 <= bound({"channels": finite(transitions, rewards, count=3)}) - float(3 * best) <= 1e-6


@pytest.mark.parametrize("states", [70, 300])
def test_a_prize_that_takes_an_age_to_reach_still_counts(states):
    # Playing climbs against the drift to a state that pays for ever; resting falls into one that never pays.
    climb = 0.25 * np.eye(states, k=1) + 0.75 * np.eye(states, k=-1)
    fall = np.eye(states)[[0] * (states - 1) + [-1]]
    climb[[0, -1]], climb[1, :2] = fall[[0, -1]], (0, 0.75)
    arm = finite([fall, climb], [np.eye(states)[-1]] * 2, start=[1])
    assert bound({"channels": arm}) == pytest.approx(1, abs=1e-12)
    assert random_value(osasim.load({"channels": arm}).problem, Horizon(np.inf, 1), Budget()).lower == pytest.approx(1)


@pytest.mark.parametrize("seed", range(60))
def test_each_index_is_where_the_best_action_changes(seed):
    transitions, rewards = slow_arm(seed)
    moves, totals = every_policy(transitions, rewards)

    def plays(price):
        values = (totals @ [1, -Fraction(price)]).max(axis=0)
        return exactly(rewards[1]) - exactly(rewards[0]) - Fraction(price) + (moves[1] - moves[0]) @ values > 0

    try:
        indices = finite_indices(transitions, rewards, 1.0)
    except NotIndexableError:
        lines = (totals[:, None] - totals).reshape(-1, 2)
        kinks = sorted({reward / work for reward, work in lines if work})
        played = np.array([plays((low + high) / 2) for low, high in itertools.pairwise(kinks)])
        assert (played[1:] > played[:-1]).any()
        return
    for state, index in enumerate(indices.clip(-1e30, 1e30)):
        margin = 1e-7 * (1 + abs(index))
        assert indices[state] == -np.inf or plays(index - margin)[state]
        assert indices[state] == np.inf or not plays(index + margin)[state]


def test_a_large_split_arm_has_its_indices_or_is_refused():
    # Frozen when passive, so these are Gittins indices. State 0 does best to go on to the last, which pays 1 for ever.
    def first_index(rate, states=120):
        played, rewards = np.eye(states), np.array([np.zeros(states), np.linspace(0, 1, states)])
        played[0, [0, -1]] = 1 - rate, rate
        return finite_indices(np.array([np.eye(states), played]), rewards, 1.0)[0]

    assert first_index(0.5) == pytest.approx(1, abs=1e-8)
    with pytest.raises(TooLargeError, match="so slow an arm"):
        first_index(1e-6)


@pytest.mark.parametrize("power", [10, 20, 30, 40])
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_slow_markov_channels_forget_their_start(power, start):
    channels = {"count": 2, "p01": 2.0**-power, "p11": 1 - 3 * 2.0**-power, "start": start}
    assert bound({"channels": channels, "sensing": {"per_slot": 2}}) == pytest.approx(0.5, abs=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_myopic_on_two_slow_channels_is_below_the_bound(seed):
    p01, p10 = 10 ** np.random.default_rng(seed).uniform(-8, -2, 2)
    idle = p01 / (p01 + p10)
    myopic = idle + (1 - p10 - p01) * idle * (1 - idle)
    assert myopic <= bound({"channels": {"count": 2, "p01": p01, "p11": 1 - p10, "start": 0}}) <= 2 * idle + 1e-7


def test_crossed_bounds_are_never_a_value(monkeypatch):
    assert not Value(2.0, 1.0).exact
    with pytest.raises(CrossedBoundsError):
        Value(2.0, 3.0).within(Value(0.0, 1.0), 1e-9)
    monkeypatch.setattr(past_reach, "lagrangian_bound", lambda *_: Bound(39.995, 0.0))
    table = osasim.solve(settling(1e-6), infinite=True)
    assert table["value"].isna().all()
    assert table["note"][0].startswith("no value; the lower bound 40 is above the upper bound 39.995")


def test_the_certified_policy_is_optimal_on_finite_arms():
    arms = osasim.load({"channels": {**MACHINES, "count": 3}}).problem.arms
    values = np.zeros((3, 3, 3))
    for _ in range(300):
        options = []
        for actions in np.eye(3, dtype=int):
            later = np.einsum("ai,bj,ck,ijk->abc", *arms.transitions[0, actions], values)
            options.append(later + sum(np.ix_(*arms.rewards[0, actions])))
        gain, values = np.max(options, axis=0) - values, (values + np.max(options, axis=0)) / 2
    row = osasim.solve({"channels": {**MACHINES, "count": 3}, "policies": ["random"]}, infinite=True).iloc[0]
    assert row["value"] == pytest.approx(gain[0, 0, 0], abs=1e-6)


def test_dp_runs_on_the_manuals_machines():
    other = finite([[[0.9, 0.1], [0, 1]], [[1, 0], [0.8, 0.2]]], [[2, 0], -0.5], start=[0, 0, 1, 1])
    scenario = {"channels": [{**MACHINES, "count": 6}, other], "sensing": {"per_slot": 2}, "slots": 500}
    table = osasim.solve({**scenario, "policies": ["random"]})
    assert table["upper"][0] - table["lower"][0] < 0.001 * table["upper"][0]
    summary = osasim.run({**scenario, "policies": ["dp"], "replications": 200, "metrics": ["reward"]}).summary
    assert summary.set_index("metric")["mean"]["reward"] == pytest.approx(table["lower"][0], rel=0.005)


@pytest.mark.parametrize(("p01", "p10"), [(1e-9, 1e-9), (9e-10, 3e-9), (7e-12, 1e-12)])
def test_very_slow_markov_channels_keep_their_digits(p01, p10):
    channels, idle = {"count": 2, "p01": p01, "p11": 1 - p10}, p01 / (p01 + (1 - (1 - p10)))
    assert bound({"channels": channels, "sensing": {"per_slot": 2}}) == pytest.approx(2 * idle, abs=1e-13)
    problem, ever = osasim.load({"channels": channels}).problem, Horizon(np.inf, 1)
    assert random_value(problem, ever, Budget()).lower == pytest.approx(idle, abs=1e-13)
    assert genie_value(problem, ever, Budget()).lower == pytest.approx(1 - (1 - idle) ** 2, abs=1e-13)
