"""Scenarios drawn across every feature: each is refused in one clear message, or runs with its invariants intact.

Each new combination compiles, so few are drawn by default. Set OSASIM_EXAMPLES for a longer search.
"""

import io
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, event, given, note, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import osasim
from osasim.channels.jammers import JAMMERS
from osasim.policies.registry import BUILT_IN
from tests.test_examples import example

probability = st.sampled_from([0.2, 0.85, 0.5, 0.03, 0.0, 1.0])


def some(**tables):
    return st.fixed_dictionaries({}, optional=tables)


def one_of(*values):
    return st.sampled_from(values)


def channels(count):
    each = probability | st.lists(probability, min_size=count, max_size=count)
    period = st.fixed_dictionaries(
        {"distribution": one_of("exponential", "deterministic", "erlang", "pareto"), "mean": one_of(0.0004, 0.003)}
    )
    rows = st.lists(probability.map(lambda p: [p, 1 - p]), min_size=2, max_size=2)
    action = st.fixed_dictionaries({"transitions": rows, "rewards": one_of(0, [0, 1], [2, -1])})
    line = st.fixed_dictionaries({"intercept": one_of(0.1, 0.6), "slope": one_of(0.3, -0.1, 0.0)})
    chains = {"p01": each, "p11": each}
    models = [
        chains | {"start": each, "bandwidth": one_of(1, 0.5, list(range(count)))},
        chains,
        chains | {"changes": st.just([{"slot": 9, "p01": 0.6, "p11": 0.3}])},
        {"model": st.just("random")},
        {"model": st.just("correlated"), "p01": probability, "p11": probability, "source": st.just([0] * count)},
        {"model": st.just("pattern"), "advance": probability},
        {"model": st.just("hidden-markov"), "transitions": rows, "rates": one_of([0, 1], [0.5, 2], [1, 0])},
        {"model": one_of(*JAMMERS, example("follower"), example("semi_markov"))},
        {"model": st.just("on-off"), "idle": period, "busy": period},
        {"model": st.just("affine"), "p_min": each, "p_max": each, "tau": line},
        {"model": st.just("finite"), "passive": action, "active": action},
    ]
    return st.one_of([st.fixed_dictionaries(model | {"count": st.just(count)}) for model in models])


@st.composite
def scenarios(draw):
    count = draw(one_of(3, 2, 4, 1))
    scenario = {
        "channels": draw(channels(count)),
        "policies": [draw(one_of(*BUILT_IN, example("sliding_window"), example("tdma")))],
        "slots": draw(one_of(70, 6, 1)),
        "replications": 3,
        "slot_time": 0.001,
    }
    scenario |= draw(some(discount=one_of(0.9, 0.0), ties=one_of("first", "random")))
    scenario |= draw(some(metrics=one_of(["switches"], ["age", example("peak_age")])))
    scenario |= draw(st.just({}) | some(reward=one_of("age", example("energy"))))
    scenario["sensing"] = draw(some(per_slot=st.integers(1, count), switching_cost=one_of(0, 0.3)))
    if scenario["channels"].get("model") in ("affine", "finite"):
        return scenario
    scenario["sensing"] |= draw(
        st.just({})
        | some(
            false_alarm=probability,
            miss=probability,
            feedback=st.just("ack"),
            use=st.just("one"),
            collision_cap=probability,
            time=one_of(0.0002, 0.001),
        )
    )
    crowd = some(
        collision=st.just("one-wins"),
        collision_flag=st.booleans(),
        joins=st.just([0, 4]),
        leaves=st.just([5, 40]),
        quality=st.just([1, 0.5]),
    )
    scenario |= draw(some(users=crowd.map(lambda keys: keys | {"count": 2})))
    traffic = one_of({"arrivals": "bernoulli", "rate": 0.3}, {"arrivals": "poisson", "rate": 900, "buffer": 2})
    return scenario | draw(st.just({}) | some(traffic=traffic, mac=some(protocol=one_of("aloha", "csma", "unslotted"))))


def assert_is_a_refusal(error):
    """The examples are sound, so any other error behind it is a fault of ours."""
    assert 20 < len(str(error)) < 500
    assert "\n" not in str(error)
    while error := error.__cause__ or error.__context__:
        assert isinstance(error, osasim.InputError | ValidationError), repr(error)


def test_an_internal_error_does_not_pass_for_a_refusal():
    refusal = osasim.InputError("policy 'myopic' raised IndexError")
    assert_is_a_refusal(refusal)
    refusal.__context__ = IndexError()
    with pytest.raises(AssertionError):
        assert_is_a_refusal(refusal)


@settings(
    max_examples=int(os.environ.get("OSASIM_EXAMPLES", 60)),
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(scenarios())
def test_any_scenario_runs_soundly_or_is_refused(tables):
    note(tables)
    try:
        scenario = osasim.load(tables)
        results = osasim.run(scenario)
    except osasim.InputError as refusal:
        event("refused")
        assert_is_a_refusal(refusal)
        return
    values, problem = results.replications, scenario.problem
    assert np.isfinite(values[["throughput", "reward"]]).all(axis=None)
    if problem.markov:
        most = problem.model.bandwidth.max() * problem.model.pay_range()[1] * problem.per_slot * problem.users
        least = -problem.switching_cost * problem.per_slot * problem.users
        assert values["throughput"].between(least - 1e-9, most + 1e-9).all()
    if "arrivals" in values:
        assert values["arrivals"].equals(values["delivered"] + values["dropped"] + values["queued"])
    if not scenario.needs_network:
        pd.testing.assert_frame_equal(values, osasim.run(scenario, engine="event").replications, check_exact=True)
    if not problem.mismatches and scenario.slots < 10:
        try:
            solved = osasim.solve(scenario, time_limit=5)
        except osasim.InputError as refusal:
            assert_is_a_refusal(refusal)
        else:
            assert solved["lower"][0] <= osasim.bound(scenario)["bound"][0] + 1e-7
            assert scenario.labels == ["genie"] or not (solved["lower"] > solved["upper"][0] + 1e-7).any()
    for figure in results.figures().values():
        figure.savefig(io.BytesIO(), dpi=30)
