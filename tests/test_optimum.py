"""The finite-horizon optimum, against recursions that share nothing with the solver."""

import functools
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osasim import Scenario
from osasim.errors import TooLargeError
from osasim.solvers.budget import Budget
from osasim.solvers.horizon import Horizon
from osasim.solvers.optimal.certified import solve_certified
from osasim.solvers.optimal.finite_horizon import solve_exactly
from osasim.solvers.optimal.past_reach import outer_bounds

SIX = {"p01": [0.2, 0.1, 0.3, 0.6, 0.4, 0.05], "p11": [0.8, 0.9, 0.6, 0.3, 0.7, 0.85]}
probabilities = st.sampled_from([0.0, 0.07, 0.3, 0.5, 0.62, 0.9, 1.0])


def optimum(**tables):
    return solve_exactly(Scenario(**tables).problem, Budget()).value.lower


def over_true_states(channels, sensing, slots, discount):
    """The POMDP on the joint law of the true states, unnormalised, with no beliefs about single channels."""
    p01, p11, start, bandwidth = (np.array(channels[key]) for key in ("p01", "p11", "start", "bandwidth"))
    idle = np.array(list(itertools.product([0, 1], repeat=len(p01))))
    rises = np.where(idle, p11, p01)
    step = np.where(idle[None], rises[:, None], 1 - rises[:, None]).prod(axis=2)
    looks_idle = np.where(idle, 1 - sensing["false_alarm"], sensing["miss"])

    def value(law, left, tuned):
        best = -math.inf
        for chosen in map(list, itertools.combinations(range(len(p01)), sensing["per_slot"])):
            total, heard = -sensing["switching_cost"] * law.sum() * len(set(chosen) - set(tuned or chosen)), {}
            for seen in map(np.array, itertools.product([0, 1], repeat=len(chosen))):
                joint = law * np.where(seen, looks_idle[:, chosen], 1 - looks_idle[:, chosen]).prod(axis=1)
                sent = sorted(np.compress(seen, chosen), key=lambda channel: -bandwidth[channel])
                sent = sent[:1] if sensing["use"] == "one" else sent
                total += joint @ idle[:, sent] @ bandwidth[sent]
                for state, mass in enumerate(joint):
                    observation = tuple(seen * idle[state, chosen] if sensing["feedback"] == "ack" else seen)
                    if (sensing["feedback"], sensing["use"], len(chosen)) == ("ack", "one", 2):
                        observation = (*sent, *idle[state, sent])
                    heard.setdefault(observation, np.zeros_like(law))[state] += mass
            if left > 1:
                total += discount * sum(value(each @ step, left - 1, chosen) for each in heard.values() if each.any())
            best = max(best, total)
        return best

    return value(np.where(idle, start, 1 - start).prod(axis=1), slots, None)


@st.composite
def radios(draw):
    count = draw(st.integers(1, 3))
    kinds = draw(st.lists(st.tuples(probabilities, probabilities, st.sampled_from([1.0, 1.7])), min_size=2, max_size=2))
    p01, p11, bandwidth = zip(*(kinds[draw(st.integers(0, 1))] for _ in range(count)), strict=True)
    start = [draw(probabilities) for _ in range(count)]
    feedback, use = draw(st.sampled_from([("sensor", "all"), ("ack", "all"), ("sensor", "one"), ("ack", "one")]))
    sensing = {
        "per_slot": draw(st.integers(1, min(count, 2))),
        "false_alarm": draw(st.sampled_from([0.0, 0.2])),
        "miss": draw(st.sampled_from([0.0, 0.1])),
        "switching_cost": draw(st.sampled_from([0.0, 0.15])),
        "feedback": feedback,
        "use": use,
    }
    channels = {"p01": p01, "p11": p11, "start": start, "bandwidth": bandwidth}
    slots = draw(st.integers(1, 5 - sensing["per_slot"]))
    return {"channels": channels, "sensing": sensing, "slots": slots, "discount": draw(st.sampled_from([1, 0.8, 0]))}


@settings(max_examples=120)
@given(radios())
def test_the_optimum_equals_brute_force_and_lies_within_every_bound(tables):
    truth = over_true_states(**tables)
    assert optimum(**tables) == pytest.approx(truth, abs=1e-11)
    problem = Scenario(**tables).problem
    horizon = Horizon(problem.slots, problem.discount)
    certified = solve_certified(problem, horizon, 0.05, Budget(10**6)).value
    assert certified.lower - 1e-11 <= truth <= certified.upper + 1e-11


@settings(max_examples=8)
@given(radios())
def test_bounds_for_large_problems_hold_for_small_ones(tables):
    problem = Scenario(**tables).problem
    bounds = outer_bounds(problem, Horizon(problem.slots, problem.discount), 0.01, Budget(10**7))
    assert bounds.lower - 1e-9 <= optimum(**tables) <= bounds.upper + 1e-9


def by_recursion(tau, p, reward, ends, start, slots):
    @functools.cache
    def value(states, left):
        options = []
        for arm, state in enumerate(states * (left > 0)):
            others = [tau(each) for each in states[:arm] + states[arm + 1 :]]
            fails, succeeds = (value(tuple(sorted([*others, end])), left - 1) for end in ends)
            options.append(reward(state) + p(state) * succeeds + (1 - p(state)) * fails)
        return max(options, default=0)

    return value(tuple(start), slots)


@pytest.mark.parametrize(("p_min", "p_max", "slope"), [(0.1, 0.7, 0.6), (0.9, 0.2, 0.6), (0.1, 0.9, -0.8)])
def test_general_affine_arms(p_min, p_max, slope):
    lines = {"tau": {"intercept": 3 - 3 * slope, "slope": slope}, "reward": {"intercept": -4.0, "slope": 2.0}}
    arms = {"model": "affine", "s_min": 1, "s_max": 5, "p_min": p_min, "p_max": p_max, "start": [1.5, 3, 4], **lines}
    laws = (lambda s: 3 + slope * (s - 3), lambda s: p_min + (p_max - p_min) * (s - 1) / 4, lambda s: 2 * s - 4)
    assert optimum(channels=arms, slots=7) == pytest.approx(by_recursion(*laws, (1, 5), arms["start"], 7))


def test_nonlinear_arms():
    laws = {"tau": lambda s: 0.3 + 0.6 * s * s, "p": lambda s: 0.9 - 0.8 * s**0.5, "reward": lambda s: s * (1.2 - s)}
    arms = {"model": "nonlinear", "start": [0.1, 0.5, 0.9], **laws}
    assert optimum(channels=arms, slots=6) == pytest.approx(by_recursion(*laws.values(), (0, 1), arms["start"], 6))


@pytest.mark.parametrize("per_slot", [1, 2])
def test_finite_arms_against_the_product_chain(per_slot):
    rng = np.random.default_rng(per_slot)
    moves, rewards = rng.dirichlet(np.full(3, 0.5), (2, 3)), rng.normal(size=(2, 3))
    passive, active = ({"transitions": moves[a].tolist(), "rewards": rewards[a].tolist()} for a in (0, 1))
    arms = {"model": "finite", "passive": passive, "active": active, "start": [2, 0, 1]}
    value = np.zeros((3, 3, 3))
    for _ in range(6):
        options = [
            sum(np.ix_(*rewards[list(plays)])) + 0.9 * np.einsum("ax,by,cz,xyz->abc", *moves[list(plays)], value)
            for plays in itertools.product([0, 1], repeat=3)
            if sum(plays) == per_slot
        ]
        value = np.max(options, axis=0)
    found = optimum(channels=arms, slots=6, discount=0.9, sensing={"per_slot": per_slot})
    assert found == pytest.approx(value[2, 0, 1])


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"channels": {"count": 6, "p01": 0.2, "p11": 0.8}, "slots": 20}, 13.9684844021),
        ({"channels": SIX, "slots": 9}, 6.3735801820),
        ({"channels": SIX, "slots": 12}, 8.5440422886),
        ({"channels": {"count": 4, "p01": 0.2, "p11": 0.8}, "slots": 5, "sensing": {"per_slot": 2}}, 6.303590144),
        (
            {
                "channels": {"p01": 0.3, "p11": 0.5, "start": [0.99, 0.5, 0.4, 0.39, 0.25, 0.25]},
                "slots": 2,
                "sensing": {"per_slot": 3, "use": "one"},
            },
            1.833301790,
        ),
    ],
)
def test_values_computed_independently(tables, expected):
    assert optimum(**tables) == pytest.approx(expected, abs=1e-9)


def test_the_separation_example():
    channels = {"p01": [0.2, 0.4, 0.6], "p11": [0.8, 0.6, 0.4]}
    sensing = {"false_alarm": 0.088724, "miss": 0.05, "collision_cap": 0.05, "feedback": "ack"}
    assert optimum(channels=channels, sensing=sensing, slots=10) / 10 == pytest.approx(0.541847, abs=1e-6)


@pytest.mark.parametrize(
    ("count", "low", "high"),
    [(3, 13.7617347, 13.7617349), (4, 13.8784, 13.8793), (5, 14.2998, 14.3200)],
)
def test_certificates_overlap_those_of_pomdp_solvers(count, low, high):
    """The ends are from pomdp-solve 5.5 and SARSOP; the second prints four decimals."""
    problem = Scenario(channels={key: values[:count] for key, values in SIX.items()}, discount=0.95).problem
    value = solve_certified(problem, Horizon(math.inf, 0.95), 0.001, Budget()).value
    assert value.gap <= 0.001
    assert value.lower <= high + 5e-5
    assert value.upper >= low - 5e-5


@pytest.mark.parametrize(
    ("channels", "per_slot"),
    [({"p01": np.linspace(0.1, 0.2, 14), "p11": 0.9}, 1), ({"count": 60, "p01": 0.2, "p11": 0.8}, 30)],
)
def test_a_search_that_cannot_end_stops_early(channels, per_slot):
    budget = Budget(10**12)
    with pytest.raises(TooLargeError):
        solve_exactly(Scenario(channels=channels, slots=200, sensing={"per_slot": per_slot}).problem, budget)
    assert budget.work > 10**12 - 10**8
