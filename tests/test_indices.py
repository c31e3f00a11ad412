import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import osasim
from osasim.policies.planning.whittle import _score_by_index, make_ladder
from osasim.policies.radio import make_radio
from osasim.solvers.markov_index import markov_index
from osasim.solvers.relaxation.arm_table import tabulate
from osasim.solvers.relaxation.finite_index import finite_indices
from osasim.solvers.relaxation.limit_index import NotIndexableError
from osasim_analysis.figures.indices import plot_indices

probabilities = st.integers(0, 20).map(lambda twentieths: twentieths / 20)
discounts = st.sampled_from([0.0, 0.5, 0.95, 1.0])


def finite(transitions, rewards):
    passive, active = ({"transitions": p, "rewards": r} for p, r in zip(transitions, rewards, strict=True))
    return {"model": "finite", "count": 1, "passive": passive, "active": active}


def indices_of_its_table(problem):
    table = tabulate(problem, resolution=1e-11)
    transitions = table.moves.toarray().reshape(len(table.label), 2, -1).swapaxes(0, 1)
    return table.label, finite_indices(transitions, table.rewards.T, problem.discount)


def advantages(transitions, rewards, discount, prices):
    """[price, state], from the best of all policies."""
    states, values = np.arange(rewards.shape[1]), -np.inf
    for actions in map(np.array, itertools.product((0, 1), repeat=len(states))):
        visits = np.linalg.inv(np.eye(len(states)) - discount * transitions[actions, states])
        values = np.maximum(values, visits @ rewards[actions, states] - np.outer(prices, visits @ actions))
    return rewards[1] - rewards[0] - prices[:, None] + discount * values @ (transitions[1] - transitions[0]).T


@pytest.mark.parametrize(
    ("p01", "p11", "belief", "discounted", "average"),
    [
        (0.2, 0.8, 0.1, 0.1, 0.1),
        (0.2, 0.8, 0.25, 0.28229665, 0.28571429),
        (0.2, 0.8, 0.45, 0.60211020, 0.62142070),
        (0.2, 0.8, 0.50, 0.68493151, 0.71428571),
        (0.2, 0.8, 0.70, 0.76923077, 0.77777778),
        (0.8, 0.4, 0.50, 0.54945055, 0.55555556),
        (0.8, 0.4, 0.60, 0.67967933, 0.68965517),
        (0.8, 0.4, 0.70, 0.72477064, 0.72727273),
    ],
)
def test_closed_form_has_the_reference_values(p01, p11, belief, discounted, average):
    channels = {"count": 1, "p01": p01, "p11": p11, "bandwidth": 2}
    table = osasim.index({"channels": channels, "sweep": {"discount": [0.9, 1.0]}}, beliefs=belief)
    assert list(table) == ["discount", "channel", "state", "index"]
    assert list(table["index"] / 2) == pytest.approx([discounted, average], abs=1e-8)


@given(probabilities, probabilities, discounts)
def test_four_ways_to_a_markov_channels_index_agree(p01, p11, discount):
    problem = osasim.load({"channels": {"p01": [p01], "p11": p11, "start": 0.37}, "discount": discount}).problem
    beliefs, by_elimination = indices_of_its_table(problem)
    closed_form = [markov_index(belief, p01, p11, discount) for belief in beliefs]
    assert by_elimination == pytest.approx(closed_form, abs=1e-8)
    assert (np.diff(closed_form) > -1e-14).all()

    radio = make_radio(problem, 0, range(len(beliefs)))
    radio.belief[0] = beliefs
    with np.errstate(all="ignore"):
        _score_by_index(radio, make_ladder(problem), ())
    assert radio.score[0] == pytest.approx(closed_form, abs=1e-9)

    if p01 < p11:
        tau = {"intercept": p01, "slope": p11 - p01}
        arm = {"model": "affine", "s_min": p01, "s_max": p11, "p_min": p01, "p_max": p11, "tau": tau, "start": [p01]}
        table = osasim.index({"channels": arm, "discount": discount}, grid=9)
        expected = [markov_index(belief, p01, p11, discount) for belief in table["state"]]
        assert list(table["index"]) == pytest.approx(expected, abs=1e-8)


@given(st.tuples(*[probabilities] * 5), discounts)
def test_affine_index_agrees_with_elimination(numbers, discount):
    p_min, p_max, low, high, slope = numbers
    tau = {"intercept": 0.9 * low, "slope": 0.9 * (high - low)}
    reward = {"intercept": 0.3, "slope": 2 * slope - 1}
    arm = {"model": "affine", "count": 1, "p_min": p_min, "p_max": p_max, "tau": tau, "reward": reward}
    scenario = osasim.load({"channels": arm, "discount": discount})
    states, expected = indices_of_its_table(scenario.problem)
    assert osasim.index(scenario, states)["index"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_finite_indices_and_verdicts_agree_with_trying_every_policy():
    rng, refused = np.random.default_rng(0), 0
    prices = np.linspace(-25, 25, 2001) + 1e-3 * np.pi
    for _ in range(300):
        states = rng.integers(1, 6)
        weights = (rng.random((2, states, states)) < 0.15) + np.eye(states)[rng.integers(states, size=(2, states))]
        transitions, rewards = weights / weights.sum(axis=-1, keepdims=True), rng.integers(3, size=(2, states)) / 1
        advantage = advantages(transitions, rewards, 0.9, prices)
        try:
            indices = finite_indices(transitions, rewards, 0.9)
        except NotIndexableError:
            refused += 1
            assert (np.diff((advantage > 0).astype(int), axis=0) > 0).any()
        else:
            assert ((advantage > 0) == (prices[:, None] < indices)).all()
    assert refused


def test_blocked_updates_leave_each_state_indifferent_at_its_index():
    rng, states = np.random.default_rng(1), np.arange(250)
    transitions, rewards = rng.dirichlet(np.ones(len(states)), (2, len(states))), rng.random((2, len(states)))
    indices = finite_indices(transitions, rewards, 0.95)
    for state in states[::10]:
        actions, net = (indices > indices[state]).astype(int), rewards - [[0], [indices[state]]]
        values = np.linalg.solve(np.eye(len(states)) - 0.95 * transitions[actions, states], net[actions, states])
        passive, active = net[:, state] + 0.95 * transitions[:, state] @ values
        assert active == pytest.approx(passive, abs=1e-10)


def test_average_indices_of_known_arms(records):
    printed = records("index", "gap-against-arms", "--set", "channels.count=2", "--set", "sensing.per_slot=1")
    assert [(row["channel"], row["state"]) for row in printed] == list(itertools.product(range(2), range(3)))
    assert [row["index"] for row in printed] == pytest.approx([0.374016, 0.181994, -0.021157] * 2, abs=1e-6)
    ring = [(np.eye(4) + np.roll(np.eye(4), step, axis=1)) / 2 for step in (-1, 1)]
    table = osasim.index({"channels": finite(ring, [[-1, 0, 0, 1]] * 2)})
    assert list(table["index"]) == pytest.approx([-0.5, 0.5, 1, -1])


def test_average_indices_where_a_policy_splits_the_arm():
    # Frozen when passive, so these are Gittins indices: the best mean over any number of plays.
    assert finite_indices(np.array([np.eye(2), np.eye(2)[::-1]]), np.array([[0, 0], [2.0, 0]]), 1) == pytest.approx(
        [2, 1]
    )
    # One play in state 0 earns 1 in every slot for ever.
    assert list(finite_indices(np.array([np.eye(2), [[0, 1], [0, 1]]]), np.array([[0, 1.0]] * 2), 1)) == [np.inf, 0]


def test_an_arm_that_is_not_indexable_is_refused_by_state(command):
    message = "channel 0 is not indexable: state 1 turns passive at the price -0.373312, but active again at 0.248625"
    assert message in command("index", "not-indexable", exit_code=2).stderr
    assert message in command("run", "not-indexable", "--set", "policies=whittle", exit_code=2).stderr


def test_the_default_beliefs_are_those_reached():
    states = osasim.index({"channels": {"p01": [0.2], "p11": 0.8, "start": 0.95}})["state"].round(9)
    assert {0.2, 0.32, 0.392, 0.5, 0.68, 0.8, 0.95, 0.77} <= set(states)
    assert states.is_monotonic_increasing


def test_the_figure_has_a_line_for_each_different_channel(command):
    table = osasim.index({"channels": {"p01": [0.2, 0.2, 0.8, 0.2], "p11": 0.6}}, grid=5)
    assert [line.get_label() for line in plot_indices(table).axes[0].lines] == ["channels 0-1, 3", "channel 2"]
    command("index", "whittle", "--grid", 5, "--figure", "index.svg")
    assert "<svg" in Path("index.svg").read_text()
    assert "already exists" in command("index", "whittle", "--figure", "index.svg", exit_code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["whittle", "--belief", 1.5], "a belief is 1.5, outside [0, 1]"),
        (["whittle", "--grid", 1], "must be at least 2"),
        (["whittle", "--grid", 10**9], "the limit is"),
        (["whittle", "--grid", 3, "--belief", 0.5], "not both"),
        (["not-indexable", "--grid", 3], "numbered states"),
    ],
)
def test_bad_options_are_named(command, arguments, message):
    assert message in command("index", *arguments, exit_code=2).stderr
