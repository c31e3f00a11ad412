"""The richer models of a channel, against closed forms and histories of known law."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import osasim
from osasim.captures.models.periods import periods_of
from osasim.captures.models.phases import Phases
from osasim.captures.models.tails import Law, OnOff
from osasim.experiments.fit import examine


def alternating(busy, idle):
    return np.repeat(np.tile([0, 1], len(busy)), np.ceil(np.column_stack([busy, idle])).astype(int).ravel())


def periods(states):
    return periods_of(states, np.arange(len(states)) > 0)


def heavy(count=2000, seed=0):
    rng = np.random.default_rng(seed)
    return alternating(4 * rng.pareto(2.5, count), rng.lognormal(np.log(12), 0.25, count))


def spells(seed=0):
    """Calm and crowded spells of 50 cycles each."""
    rng = np.random.default_rng(seed)
    calm = np.repeat(rng.random(80) < 0.5, 50)
    return alternating(rng.geometric(np.where(calm, 0.6, 0.08)), rng.geometric(np.where(calm, 0.05, 0.4)))


def fitted(states, **options):
    np.save("states.npy", states)
    return examine("states.npy", idle_value=1, **options)


@given(st.integers(0, 1000))
def test_the_likelihood_of_periods_is_that_of_the_written_chain_slot_by_slot(seed):
    rng = np.random.default_rng(seed)
    model = Phases(rng.uniform(0.1, 0.9, (2, 3)), rng.choice([1, 2, 4], (2, 3)), rng.dirichlet(np.ones(3), (2, 3)))
    table, states = model.table(), alternating(*rng.integers(1, 9, (2, 12)))
    transitions, rates = table["transitions"], np.array(table["rates"])
    np.testing.assert_allclose(transitions.sum(axis=1), 1)
    # In the long run, given that the first busy period has just ended.
    belief = np.linalg.matrix_power(transitions, 2**14)[0] * (rates == 0) @ transitions * (rates == 1)
    belief /= belief.sum()
    for state in states[states.argmax() + 1 :]:
        belief = belief @ transitions * (rates == state)
    assert model.log_likelihood(periods(states)) == pytest.approx(np.log(belief.sum()))


@pytest.mark.parametrize(
    ("law", "peer"),
    [(Law("lomax", 30, 1.6), stats.lomax(1.6, scale=30)), (Law("lognormal", 900, 2), stats.lognorm(2, scale=900))],
)
def test_laws_agree_with_scipy(law, peer):
    np.testing.assert_allclose(law.exceeds(np.arange(500.0)), peer.sf(np.arange(500)))
    assert law.mean_slots() == pytest.approx(peer.mean() + 0.5, abs=0.01)


def test_laws_are_recovered_despite_unknown_cells():
    states = heavy(6000)
    states[np.random.default_rng(1).random(len(states)) < 0.03] = 2
    busy, idle = OnOff.fitted(periods(states))
    assert (busy.distribution, idle.distribution) == ("lomax", "lognormal")
    assert busy[1:] == pytest.approx((4, 2.5), rel=0.15) and idle[1:] == pytest.approx((12, 0.25), rel=0.03)


def test_each_channel_gets_its_own_kind_of_model_and_the_scenario_plays_them():
    chain = alternating(*np.random.default_rng(0).geometric([[0.2], [0.1]], (2, 3000)))
    fit = fitted(np.column_stack([each[:30_000] for each in (chain, heavy(2500), spells())]), slot_time=0.25)
    assert [name.split(",")[0] for name in fit.tables["channels"]["model"]] == [
        "markov",
        "slotted-on-off",
        "hidden-markov",
    ]
    fit.save(Path("out"), formats=())
    scenario = osasim.load("out/model.toml")
    assert scenario.slot_time == osasim.load("out/replay.toml").slot_time == 0.25
    np.testing.assert_allclose(scenario.band.idle_share(1), fit.history.states.mean(axis=0), atol=0.03)
    group, alone = scenario.channels[1], {"channels": scenario.tables()["channels"][1], "policies": ["myopic"]}
    played = periods(osasim.trajectories(alone | {"slots": 40_000})["idle"].to_numpy(int))
    for state, law in enumerate((group.busy.law, group.idle.law)):
        for length in (1, 4, 12, 16):
            assert (played.length[played.state == state] > length).mean() == pytest.approx(
                law.exceeds(length), abs=0.03
            )


def test_a_model_that_failed_says_so_whenever_it_is_run(command):
    states = np.column_stack([heavy(300)] * 2)
    fitted(states).save(Path("out"), formats=())
    assert "correlation of channels 0, 1" in osasim.load("out/model.toml").band.notes[0]
    output = command("run", "out/markov.toml", "--set", 'policies=["myopic"]', "--set", "figure=[]").output
    assert "does not fit its capture: it lacks the memory" in " ".join(output.split())
    fitted(states[:, 0]).save(Path("sound"), formats=())
    assert not osasim.load("sound/model.toml").band.notes


def test_a_band_that_changes_for_good_fails_every_model():
    rng = np.random.default_rng(0)
    states = np.concatenate(
        [alternating(*rng.geometric(leave, (count, 2)).T) for count, leave in ((700, [0.5, 0.1]), (300, [0.05, 0.5]))]
    )
    assert fitted(states).modelled.failed == [0]


def test_the_chosen_model_predicts_delay_on_the_held_out_half_of_meyer_heavy(captures):
    examine(captures / "rssi_tinyos_meyer-heavy.txt", holdout=0.5).save(Path("out"), formats=())
    load = {"policies": ["myopic"], "replications": 3, "traffic": {"arrivals": "bernoulli", "rate": 0.05}, "figure": []}
    model, replay = (
        osasim.run(osasim.load(f"out/{name}.toml").replace(load)).summary.set_index("metric")["mean"]
        for name in ("model", "replay")
    )
    assert (model / replay)[["delay", "delay_p99"]].between(0.5, 2).all()
