import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import osasim
from osasim.solvers.relaxation import arm_table, horizon_bound

EIGHT = {"p01": [0.2, 0.5, 0.8, 0.1, 0.6, 0.2, 0.3, 0.8], "p11": [0.4, 0.1, 0.3, 0.6, 0.2, 0.8, 0.7, 0.6]}
probabilities = st.integers(0, 20).map(lambda twentieths: twentieths / 20)
three = st.lists(probabilities, min_size=3, max_size=3)


def value(scenario, infinite=False):
    return osasim.bound(scenario, infinite)["bound"][0]


def random_arms(seed, discount, **keys):
    """Two kinds, of three and two states, with rewards of both signs."""
    rng = np.random.default_rng(seed)

    def action(states):
        return {"transitions": rng.dirichlet(np.full(states, 0.7), states), "rewards": rng.normal(size=states)}

    groups = [
        {"model": "finite", "passive": action(states), "active": action(states), "start": start}
        for states, start in ((3, [0, 2]), (2, [1, 1]))
    ]
    return osasim.load({"channels": groups, "discount": discount, "sensing": {"per_slot": 1 + seed % 3}, **keys})


def optimum(p01, p11, start, slots, plays, discount):
    @functools.cache
    def best(beliefs, left):
        totals = []
        for sensed in itertools.combinations(range(len(beliefs)), plays) if left else ():
            totals.append(sum(beliefs[channel] for channel in sensed))
            for seen in itertools.product((0, 1), repeat=plays):
                known = np.array(beliefs)
                chance = np.prod(np.where(seen, known[list(sensed)], 1 - known[list(sensed)]))
                known[list(sensed)] = seen
                totals[-1] += discount * chance * best(tuple(known * p11 + (1 - known) * p01), left - 1)
        return max(totals, default=0.0)

    return best(tuple(start), slots)


def test_bounds_have_the_reference_values(records):
    table = osasim.bound({"channels": EIGHT, "discount": 0.8, "sweep": {"sensing.per_slot": [1, 4, 7]}}, infinite=True)
    assert list(table["bound"]) == pytest.approx([3.437648, 12.053422, 16.508726], abs=1e-6)
    assert table["price"][1] == pytest.approx(0.44964, abs=1e-5)
    (seven,) = records("bound", "whittle", "--infinite")
    assert list(seven) == ["bound", "price"]
    assert seven["bound"] == pytest.approx(0.487865, abs=1e-6)
    for row in records("bound", "gap-against-arms", "--infinite"):
        assert row["bound"] / row["channels.count"] == pytest.approx(0.12380017, abs=1e-8)


@given(three, three, three, st.integers(1, 4), st.integers(1, 3), st.sampled_from([0.0, 0.7, 1.0]))
def test_the_bound_is_never_below_the_optimum(p01, p11, start, slots, plays, discount):
    channels = {"p01": p01, "p11": p11, "start": start}
    bound = value({"channels": channels, "slots": slots, "discount": discount, "sensing": {"per_slot": plays}})
    best = optimum(np.array(p01), np.array(p11), start, slots, plays, discount)
    assert bound >= best - 1e-12
    if slots == 1 or plays == 3:
        assert bound == pytest.approx(best, abs=1e-5)


@given(three, three, st.sampled_from([0.5, 0.95, 1.0]))
def test_closed_form_programme_and_long_horizon_agree(p01, p11, discount):
    channels = {"p01": np.clip(p01, 0.05, 1), "p11": np.clip(p11, 0, 0.95)}
    scenario = osasim.load({"channels": channels, "discount": discount, "slots": 10**9})
    bound = value(scenario, infinite=True)
    assert osasim.relaxation(scenario)["value"][0] == pytest.approx(bound, abs=1e-6)
    if discount == 1:
        assert value(scenario) / 10**9 == pytest.approx(bound, abs=1e-6)


def test_channels_that_never_change_keep_their_start():
    frozen = {"channels": {"count": 2, "p01": 0, "p11": 1, "start": 0.3}, "slots": 10**5}
    assert value(frozen, infinite=True) == pytest.approx(0.6)
    assert value(frozen) / 10**5 == pytest.approx(0.6, abs=1e-4)


def test_cutting_the_beliefs_or_the_recursion_short_only_loosens_the_bound(monkeypatch):
    scenario = {"channels": {"p01": [0.02, 0.01, 0.3], "p11": [0.97, 0.96, 0.4]}, "slots": 3000}
    full = value(scenario)
    monkeypatch.setattr(arm_table, "_AGES_IN_ALL", 0)
    fewer_beliefs = value(scenario)
    monkeypatch.setattr(horizon_bound, "_TAIL_EFFORT", 0)
    assert full < fewer_beliefs < value(scenario)


@pytest.mark.parametrize(("seed", "discount"), [(0, 1.0), (1, 0.8), (2, 1.0)])
def test_finite_horizon_bound_is_the_programme_with_a_budget_in_every_slot(seed, discount):
    slots = 8
    problem = random_arms(seed, discount, slots=slots).problem
    arms = problem.arms
    shape = (slots, problem.channels, 2, 3)
    flows = np.zeros((slots, problem.channels, 3, *shape))
    arrivals, budget = np.zeros(flows.shape[:3]), np.zeros((slots, *shape))
    for slot, arm, state in np.ndindex(arrivals.shape):
        flows[slot, arm, state, slot, arm, :, state] = budget[slot, slot, arm, 1] = 1
        arrivals[slot, arm, state] = slot == 0 and state == arms.start[arm]
        if slot:
            flows[slot, arm, state, slot - 1, arm] = -arms.transitions[arms.kind[arm], :, :, state]
    result = linprog(
        -np.multiply.outer(discount ** np.arange(slots), arms.rewards[arms.kind]).ravel(),
        A_eq=np.vstack([flows.reshape(arrivals.size, -1), budget.reshape(slots, -1)]),
        b_eq=np.append(arrivals, [problem.per_slot] * slots),
    )
    assert -1e-9 <= value(random_arms(seed, discount, slots=slots)) + result.fun <= 1e-4


@given(st.integers(0, 1000), st.sampled_from([0.8, 1.0]), st.sampled_from(["exactly", "at-most"]))
def test_strong_duality_and_complementary_slackness(seed, discount, budget):
    scenario = random_arms(seed, discount)
    arms, plays = scenario.problem.arms, scenario.problem.per_slot
    table = osasim.relaxation(scenario, budget)
    rho, primal, dual = table["rho"][0], 0.0, table["rho"][0] * plays
    for kind, (_, own) in enumerate(table.groupby("channel")):
        size, count, values, nu = len(own), own["arms"].iloc[0], own["V"].to_numpy(), own["nu"].iloc[0]
        transitions, rewards = arms.transitions[kind, :, :size, :size], arms.rewards[kind, :, :size]
        occupancy = own[["passive", "active"]].to_numpy().T
        start = np.bincount(arms.start[arms.kind == kind].astype(int), minlength=size) / count
        inflow = discount * np.einsum("as,ast->t", occupancy, transitions) + (1 - discount) * start
        assert occupancy.sum(axis=0) == pytest.approx(inflow, abs=1e-8)
        assert occupancy.sum() == pytest.approx(1)
        assert own["play_probability"].to_numpy() * occupancy.sum(axis=0) == pytest.approx(occupancy[1], abs=1e-8)
        slack = values + nu - (rewards - [[0], [rho]] + discount * transitions @ values)
        assert slack.min() > -1e-8
        assert abs(slack * occupancy).max() < 1e-8
        primal += count * (occupancy * rewards).sum()
        dual += count * (nu + (1 - discount) * start @ values)
    assert primal == pytest.approx(dual, abs=1e-7)
    assert primal == pytest.approx(table["value"][0] * (1 - discount or 1), abs=1e-7)
    unused = plays - table["arms"] @ table["active"]
    if budget == "exactly":
        assert unused == pytest.approx(0, abs=1e-8)
        assert value(scenario, infinite=True) == pytest.approx(table["value"][0], abs=1e-7)
    else:
        assert min(rho, unused) == pytest.approx(0, abs=1e-8)


def test_what_the_relaxation_leaves_out_is_named(command):
    noisy = command("bound", "whittle", "--infinite", "--set", "sensing.false_alarm=0.5")
    assert "sensing errors" in noisy.stderr
    assert "0.2439327" in noisy.stdout
    assert "users join and leave" in command("bound", "quickstart", "--set", "users.joins=2", exit_code=2).stderr
