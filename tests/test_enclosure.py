"""Controllers, belief grids and hidden-Markov channels, against brute force."""

import itertools
import math
from functools import reduce

import numpy as np
import pytest

import osasim
from osasim import Scenario
from osasim.solvers.budget import Budget
from osasim.solvers.hidden_arms import hidden_arms
from osasim.solvers.horizon import Horizon, Value
from osasim.solvers.optimal import belief_grid
from osasim.solvers.optimal.certified import solve_certified
from osasim.solvers.optimal.enclosure import enclose
from osasim.solvers.optimal.finite_horizon import solve_exactly

NOTHING = Value(-math.inf, math.inf)


def drawn_band(seed):
    rng = np.random.default_rng(seed)
    p01, p11, start = rng.choice([0, 0.07, 0.2, 0.45, 0.8, 0.9, 1], (3, rng.integers(2, 5)))
    sensing = {"per_slot": 1 + seed % 2, "feedback": rng.choice(["sensor", "ack"])}
    sensing |= {"false_alarm": 0.15, "miss": 0.1} if seed % 3 == 0 else {}
    channels = {"p01": p01, "p11": p11, "start": start, "bandwidth": rng.uniform(1, 1.3, len(p01))}
    return {"channels": channels, "sensing": sensing}


def enclosed(problem, horizon, tolerance):
    return enclose(problem, horizon, tolerance, Budget(2 * 10**7), NOTHING)


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_enclose_the_exact_optimum_of_a_short_horizon(seed):
    problem = Scenario(**drawn_band(seed), slots=5, discount=[1, 0.7][seed // 6]).problem
    truth, bounds = solve_exactly(problem, Budget()).value, enclosed(problem, Horizon(5, problem.discount), 0.02).value
    assert bounds.lower - 1e-10 <= truth.lower <= bounds.upper + 1e-10 < truth.lower + 0.1


@pytest.mark.parametrize("discount", [0.9, 1])
@pytest.mark.parametrize("seed", [1, 2, 4])
def test_the_bounds_meet_where_the_other_method_says(seed, discount):
    p01, p11 = np.random.default_rng(seed).uniform(0.15, 0.85, (2, 4))
    problem = Scenario(channels={"p01": p01, "p11": p11}, discount=discount, sensing={"per_slot": 1 + seed % 2}).problem
    horizon = Horizon(math.inf, discount)
    ours, other = enclosed(problem, horizon, 1e-4).value, solve_certified(problem, horizon, 1e-4, Budget(10**7)).value
    assert ours.gap <= 1e-4
    assert max(ours.lower, other.lower) <= min(ours.upper, other.upper) + 1e-10


@pytest.mark.parametrize("picks", [1, 2])
def test_a_grid_in_blocks_has_the_value_of_the_whole_grid(picks, monkeypatch):
    channels = {"p01": [0.1, 0.15, 0.8, 0.05], "p11": [0.85, 0.8, 0.3, 0.9], "start": [0, 0.3, 1, 0.95]}
    arms, grids = hidden_arms(Scenario(channels=channels).problem), []
    for most_blocks in (64, 0):
        monkeypatch.setattr(belief_grid, "_MOST_BLOCKS", most_blocks)
        grid = belief_grid.BeliefGrid(arms, picks, Horizon(math.inf, 0.9), Budget())
        grid.errors = [(1, channel, node) for channel in range(4) for node in np.linspace(0.31, 0.79, 7 + channel)]
        grid.refine(math.inf)
        grids.append((len(grid.blocks), grid.solve(1e-10).upper))
    assert grids[0] == (math.comb(4, picks), pytest.approx(grids[1][1], abs=1e-9))
    assert grids[1][0] == 1


def test_a_controller_earns_its_lower_bound():
    """Its chain with the true states, written out and solved."""
    p01, p11, start = np.array([[0.3, 0.6, 0.2], [0.7, 0.3, 0.6], [0.1, 0.9, 0.5]])
    problem = Scenario(channels={"p01": p01, "p11": p11, "start": start}, discount=0.9).problem
    controller = enclosed(problem, Horizon(math.inf, 0.9), 1e-4)
    idle = np.array(list(itertools.product([0, 1], repeat=3)))
    step = reduce(np.kron, [np.array([[1 - a, a], [1 - b, b]]) for a, b in zip(p01, p11, strict=True)])
    seen = idle.T[controller.actions[:, 0]]  # [node, state]
    later, value = np.take_along_axis(controller.following, seen, 1), np.zeros(seen.shape)
    for _ in range(300):
        value = seen + 0.9 * np.take_along_axis(value @ step.T, later, 0)
    earned = value[0] @ np.where(idle, start, 1 - start).prod(axis=1)
    assert earned - 1e-4 <= controller.earns[0] <= earned + 1e-10


def test_ten_different_channels_meet_the_tolerance():
    p01 = [0.925, 0.414, 0.45, 0.341, 0.802, 0.936, 0.284, 0.209, 0.598, 0.074]
    p11 = [0.197, 0.859, 0.246, 0.366, 0.087, 0.534, 0.433, 0.541, 0.712, 0.57]
    best = osasim.solve({"channels": {"p01": p01, "p11": p11}, "policies": ["random"]}, True, time_limit=5).iloc[0]
    assert best.note == "within the tolerance"


def hidden_band(seed, rates):
    rng = np.random.default_rng(seed)
    moves, starts = 0.5 * rng.dirichlet(np.full(3, 0.6), (2, 3)) + 0.5 * np.eye(3), rng.dirichlet(np.ones(3), 2)
    return [
        {"model": "hidden-markov", "count": count, "transitions": own.tolist(), "rates": rates, "start": start.tolist()}
        for count, own, start in zip((2, 1), moves, starts, strict=True)
    ]


def over_joint_states(groups, slots, picks, false_alarm, miss):
    """On the unnormalised joint law of all the states."""
    channels = [group for group in groups for _ in range(group["count"])]
    step = reduce(np.kron, [np.array(each["transitions"]) for each in channels])
    rates = np.array(list(itertools.product(*(each["rates"] for each in channels))))
    levels = sorted({0, *channels[0]["rates"]})
    shows = {
        level: np.where(rates > 0, (1 - false_alarm) * (rates == level), miss * (level == levels[1]))
        for level in levels
    }
    shows[0] = np.where(rates > 0, false_alarm, 1 - miss)

    def value(law, left):
        options = []
        for chosen in itertools.combinations(range(len(channels)), picks):
            options.append((1 - false_alarm) * law @ rates[:, chosen].sum(axis=1))
            for seen in itertools.product(levels, repeat=picks) if left > 1 else ():
                evidence = np.prod([shows[level][:, channel] for level, channel in zip(seen, chosen, strict=True)], 0)
                options[-1] += value(law * evidence @ step, left - 1)
        return max(options)

    return value(reduce(np.kron, [each["start"] for each in channels]), slots)


@pytest.mark.parametrize(
    ("seed", "rates", "picks", "error"),
    [
        (0, [0, 1, 2], 1, 0),
        (1, [0, 1, 1], 1, 0),
        (2, [0, 0.5, 2], 1, 0.2),
        (3, [0, 0, 1], 2, 0.1),
        (4, [1, 2, 3], 2, 0),
    ],
)
def test_hidden_markov_channels_against_brute_force(seed, rates, picks, error):
    groups, slots = hidden_band(seed, rates), 5 - picks
    tables = {"channels": groups, "slots": slots, "sensing": {"per_slot": picks, "false_alarm": error, "miss": error}}
    truth = over_joint_states(groups, slots, picks, error, error)
    assert osasim.solve(tables | {"policies": ["dp"]}).value[0] == pytest.approx(truth, abs=1e-11)
    assert truth - 1e-9 <= osasim.bound(tables).bound[0] <= 1.15 * truth
    assert 0.97 * truth <= enclosed(Scenario(**tables).problem, Horizon(slots, 1), 0.01).earns[0] <= truth + 1e-10


@pytest.mark.parametrize("discount", [0.9, 1])
def test_two_hidden_states_have_the_bound_and_indices_of_a_markov_channel(discount):
    hidden = {"model": "hidden-markov", "count": 4, "transitions": [[0.8, 0.2], [0.3, 0.7]], "rates": [0, 1]}
    ours, markov = ({"channels": each, "discount": discount} for each in (hidden, {"count": 4, "p01": 0.2, "p11": 0.7}))
    assert osasim.bound(ours, True).bound[0] == pytest.approx(osasim.bound(markov, True).bound[0], rel=1e-8)
    table = osasim.index(ours).query("channel == 0")
    beliefs = 0.4 + (table.state - 0.4) * 0.5**table.age
    expected = osasim.index(markov, beliefs.tolist()).query("channel == 0")["index"]
    assert table["index"].tolist() == pytest.approx(expected.tolist(), abs=1e-5)


def test_the_bound_holds_for_hidden_channels_that_outlast_its_ages():
    hidden = {"model": "hidden-markov", "count": 3, "transitions": [[0.999, 0.001], [0.002, 0.998]], "rates": [0, 1]}
    exact = osasim.bound({"channels": {"count": 3, "p01": 0.001, "p11": 0.998}}, True).bound[0]
    assert exact - 1e-9 <= osasim.bound({"channels": hidden}, True).bound[0] <= 1.01 * exact


def test_indices_need_a_look_that_reveals_the_state():
    with pytest.raises(osasim.InputError, match="reveals the state"):
        osasim.index({"channels": hidden_band(0, [0, 1, 1])})
