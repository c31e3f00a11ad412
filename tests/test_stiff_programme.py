"""The relaxation's linear programme on finite arms with unlikely moves, against every policy in exact fractions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import osasim
from osasim.errors import TooLargeError

LEAK = Fraction(1, 10**400)
exactly = np.frompyfunc(lambda number: Fraction(str(number)), 1, 1)


def finite(transitions, rewards, **keys):
    passive, active = ({"transitions": t, "rewards": r} for t, r in zip(transitions, rewards, strict=True))
    return {"model": "finite", "passive": passive, "active": active, **keys}


def stiff_arm(rng, sizes):
    states = rng.integers(2, 5)
    shape = 2, states, states
    moves = rng.choice(sizes, shape) * rng.integers(1, 30, shape) * (1 - np.eye(states))
    return moves + np.eye(states) * (1 - moves.sum(axis=-1, keepdims=True)), rng.normal(size=(2, states)).round(3)


def rates(transitions, rewards, chances, leak):
    """[start, reward or plays] per discounted slot, of the policy that plays with those chances."""
    states, mix = len(chances), np.array([1 - chances, chances])
    moves = (mix[..., None] * exactly(transitions)).sum(axis=0)
    moves[range(states), range(states)] += 1 - moves.sum(axis=1)
    income = (mix * exactly(rewards)).sum(axis=0)
    rows = np.column_stack([np.eye(states, dtype=int) - (1 - leak) * moves, income, chances])
    for state in range(states):
        pivot = rows[state] / rows[state, state]
        rows = rows - np.outer(rows[:, state], pivot)
        rows[state] = pivot
    return rows[:, states:] * leak


def best_mixture(transitions, rewards, share, leak, at_most):
    """For one arm, which may start anywhere in the long run, and otherwise starts in state 0."""
    policies = map(exactly, itertools.product((0, 1), repeat=rewards.shape[1]))
    points = [
        row for each in policies for row in rates(transitions, rewards, each, leak)[: None if leak == LEAK else 1]
    ]
    # The leak only stands in for the limit, so it must not decide whether a policy keeps to the budget.
    points = {tuple(Fraction(round(each * 10**200), 10**200) for each in row) for row in points}
    alone = [reward for reward, plays in points if plays == share or (at_most and plays < share)]
    mixed = [
        low + (high - low) * (share - few) / (many - few)
        for (low, few), (high, many) in itertools.product(points, points)
        if few < share < many
    ]
    return float(max(alone + mixed))


@pytest.mark.parametrize("sizes", [(1e-2, 1e-11, 1e-12), (0, 0, 1e-2, 1e-10), (0, 1e-2, 1e-8, 1e-30)], ids=str)
@pytest.mark.parametrize("seed", range(30))
def test_the_programme_is_the_best_mixture_of_policies(seed, sizes):
    rng = np.random.default_rng(seed)
    transitions, rewards = stiff_arm(rng, sizes)
    plays, budget = rng.choice([0.5, 1, 2, 3]), rng.choice(["exactly", "exactly", "at-most"])
    discount, leak = (1 - 2**-40, Fraction(1, 2**40)) if seed % 5 == 0 else (1, LEAK)
    scenario = osasim.load({"channels": finite(transitions, rewards, count=3), "discount": discount})
    table = osasim.relaxation(scenario, budget, plays)
    truth = best_mixture(transitions, rewards, Fraction(plays) / 3, leak, budget == "at-most")
    assert table["value"][0] * (1 - discount or 1) / 3 == pytest.approx(truth, abs=1e-9)

    # Its policy earns that too, though it turns on states that are hardly ever visited.
    passive, active, chances = exactly(table[["passive", "active", "play_probability"]].to_numpy()).T
    time = passive + active
    chances[time > 0] = active[time > 0] / time[time > 0]  # A double cannot hold 1 - 1e-20.
    assert table["play_probability"].tolist() == pytest.approx(chances.astype(float), rel=1e-14, abs=0)
    start = time if discount == 1 else np.eye(len(table))[0]
    reward, share = start @ rates(transitions, rewards, chances, leak)
    assert reward == pytest.approx(truth, abs=1e-9)
    assert share == pytest.approx(plays / 3, abs=1e-9) or (budget == "at-most" and share < plays / 3)


def two_wells(states, push=0):
    """A walk that drifts to the nearer end, and pays in its upper half. A play pushes it up in the middle."""
    up = np.tile(np.where(np.arange(states) < states // 2, 0.125, 0.875), (2, 1))[..., None]
    up[1, states // 2 - 1] += push
    walks = np.eye(states, k=1) * up + np.eye(states, k=-1) * (1 - up)
    walks += np.eye(states) * (1 - walks.sum(axis=-1, keepdims=True))
    return finite(walks, [(up[0, :, 0] > 0.5) * 1.0] * 2, count=2)


def test_arms_are_slow_without_any_unlikely_move():
    assert osasim.relaxation({"channels": two_wells(40)})["value"][0] == pytest.approx(1, abs=1e-12)
    # By detailed balance, the push makes the upper half (3/8) / (1/8) x (7/8) / (5/8) = 21/5 times as likely.
    assert osasim.relaxation({"channels": two_wells(40, 0.25)})["value"][0] == pytest.approx(2 * 21 / 26, abs=1e-12)


def queue(states, ups):
    walks = np.array([np.eye(states, k=1) * up + np.eye(states, k=-1) * (1 - up) for up in ups])
    walks += np.eye(states) * (1 - walks.sum(axis=-1, keepdims=True))
    return walks, np.array([-np.arange(states) / states] * 2)


def test_a_long_queue_that_the_budget_cannot_keep_short():
    # Service is worth a play at either end, and no policy crosses between them in less than an age.
    states, length = 200, np.arange(200)
    walks, rewards = queue(states, (0.9, 0.3))
    table = osasim.relaxation({"channels": finite(walks, rewards, count=3)})
    occupancy = table[["passive", "active"]].to_numpy().T
    assert np.einsum("as,ast->t", occupancy, walks) == pytest.approx(occupancy.sum(axis=0), rel=1e-9, abs=0)
    assert occupancy.sum(axis=1) == pytest.approx([2 / 3, 1 / 3])
    values = table["V"].to_numpy()
    gain = (-length / states - [[0], [table["rho"][0]]] + walks @ values - values).max()
    assert table["value"][0] == pytest.approx(3 * gain + table["rho"][0], abs=1e-8)
    assert table["value"][0] == pytest.approx(-3 * occupancy.sum(axis=0) @ length / states)


def test_arms_too_large_for_more_digits_are_refused_where_doubles_fail(monkeypatch):
    monkeypatch.setattr("osasim.solvers.relaxation.finite_programme._MOST_IN_DECIMALS", 0)
    arms = [finite(*stiff_arm(np.random.default_rng(seed), (1e-2, 1e-20, 1e-30)), count=1) for seed in range(20)]
    with pytest.raises(TooLargeError, match="rounding hides which action is better"):
        osasim.relaxation({"channels": arms})


@pytest.mark.parametrize("policy", ["lp-priority", "lp-random", "ftva"])
def test_policies_pass_through_a_state_that_is_hardly_ever_visited(policy):
    # Rest pays in state 0 but leaks into the trap 1, which only a play leaves. Plays cost most there.
    moves = [[[1 - 1e-12, 1e-12], [0, 1]], [[1, 0], [0.5, 0.5]]]
    arms = finite(moves, [[1, 0], [0, -1]], count=10, start=[1] + [0] * 9)
    summary = osasim.run({"channels": arms, "policies": [policy], "slots": 1000}).rows("summary", "throughput")
    assert osasim.relaxation({"channels": arms})["play_probability"][1] == 1
    assert summary["mean"].item() == pytest.approx(9, abs=0.1)


def test_markov_channels_too_slow_for_the_programme_are_refused():
    channels = {"count": 2, "p01": [0.2, 1e-10], "p11": [0.8, 1 - 1e-10]}
    with pytest.raises(osasim.InputError, match="channel 1 changes state with probability 1e-10"):
        osasim.relaxation({"channels": channels})
    discounted = {"channels": channels, "discount": 0.9}
    assert osasim.relaxation(discounted)["value"][0] == pytest.approx(osasim.bound(discounted, True)["bound"][0])


@pytest.mark.parametrize("states", [60, 200])
def test_the_bound_of_an_overloaded_queue_is_its_exact_optimum(states):
    ups, cost = np.array([Fraction(9, 10), Fraction(3, 10)]), exactly(np.arange(states)) / states

    def served(first, end):
        """The reward and plays by detailed balance, the chances of going up, and the stationary weights."""
        played = np.isin(range(states), range(first, end))
        up = ups[played * 1]
        law = np.cumprod([Fraction(1), *up[:-1] / (1 - up[1:])])
        return -cost @ law / law.sum(), law[played].sum() / law.sum(), up, law

    policies = (served(2, end) for end in range(states + 1))
    (low, few, *_), (high, many, up, law) = next(
        pair for pair in itertools.pairwise(policies) if pair[1][1] >= Fraction(1, 3)
    )
    price = (high - low) / (many - few)
    gain = high - price * many
    # No action improves on this policy at that price, so no mixture of any policies beats that of these two.
    excess = gain + cost + price * (up == ups[1])
    rises = np.cumsum(law * excess)[:-1] / (law * up)[:-1]
    for action in (0, 1):
        ahead = ups[action] * np.append(rises, 0) - (1 - ups[action]) * np.append(0, rises)
        assert (ahead - cost - price * action <= gain).all()

    found = osasim.bound({"channels": finite(*queue(states, ups.astype(float)), count=3)}, infinite=True)
    assert -1e-12 <= found["bound"][0] - float(3 * gain + price) <= 1e-9


@pytest.mark.parametrize("sizes", [(1e-2, 1e-11, 1e-12), (1e-2, 1e-8, 1e-30)], ids=str)
@pytest.mark.parametrize("seed", range(15))
def test_the_bound_of_stiff_arms_is_the_best_mixture_of_policies(seed, sizes):
    transitions, rewards = stiff_arm(np.random.default_rng(seed), sizes)
    found = osasim.bound({"channels": finite(transitions, rewards, count=3)}, infinite=True)["bound"][0] / 3
    excess = found - best_mixture(transitions, rewards, Fraction(1, 3), LEAK, False)
    assert -1e-12 <= excess <= 1e-9 * abs(rewards).max()


@pytest.mark.parametrize("discount", [1, 0.9])
@pytest.mark.parametrize("seed", range(4))
def test_large_sparse_arms_are_solved_as_dense_ones_are(seed, discount, monkeypatch):
    rng, arms = np.random.default_rng(seed), []
    for states in (120, 100):  # Two kinds, each with several closed classes and unlikely moves.
        moves = np.zeros((2, states, states))
        np.put_along_axis(moves, rng.integers(states, size=(2, states, 3)), [1, 0.5, 1e-11], axis=-1)
        moves[:, :3] = np.eye(states)[:3]
        moves /= moves.sum(axis=-1, keepdims=True)
        arms.append(finite(moves, rng.random((2, states)), count=2, start=[5, 6]))
    scenario = osasim.load({"channels": arms, "discount": discount})
    dense = osasim.relaxation(scenario), osasim.bound(scenario, infinite=True)
    monkeypatch.setattr("osasim.solvers.sparse_chains._MOST_DENSE", 0)
    columns = ["passive", "active", "rho", "value"]
    assert osasim.relaxation(scenario)[columns].to_numpy() == pytest.approx(dense[0][columns].to_numpy(), 1e-9, 0)
    assert osasim.bound(scenario, infinite=True)["bound"][0] == pytest.approx(dense[1]["bound"][0], rel=1e-9)


def test_a_long_sparse_queue_keeps_the_digits_of_its_rarest_states():
    table = osasim.relaxation({"channels": finite(*queue(450, (0.5, 0.3)), count=1)})
    assert table["active"].to_numpy() == pytest.approx(4 / 7 * (3 / 7) ** np.arange(450), rel=1e-11, abs=0)


def test_a_queue_too_slow_for_doubles_has_a_bound_but_no_false_optimum():
    # Some policies take over 1e200 slots to cross it. Numbered from the full end, the search meets those.
    walks, rewards = queue(410, (0.999, 0.1))
    optimum = osasim.relaxation({"channels": finite(walks, rewards, count=3)})["value"][0]
    mirrored = {"channels": finite(walks[:, ::-1, ::-1], rewards[:, ::-1], count=3)}
    assert osasim.bound(mirrored, infinite=True)["bound"][0] == pytest.approx(optimum, abs=1e-8)
    with pytest.raises(TooLargeError, match="take so long to mix"):
        osasim.relaxation(mirrored)
