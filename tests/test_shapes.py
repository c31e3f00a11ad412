"""However a run is laid out for speed, its numbers are those of the plainest layout."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import osasim
from osasim import Scenario, elementary
from osasim.compiling import inline
from osasim.policies.planning.myopic import myopic
from osasim.slotted import lanes, trial
from osasim.slotted.lanes import block_for
from osasim.streams import random_bits, uniform
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate
from tests.fingerprints import CHAINS, RUNS

RNG = np.random.default_rng(0)
# Some are alike, so that ties turn on the last digit; some alternate; and one starts off its stationary law.
MARKOV = [
    {"count": 20, "p01": 0.2, "p11": 0.8},
    {"p01": RNG.uniform(0.05, 0.9, 50), "p11": RNG.uniform(0.1, 0.9, 50), "start": np.full(50, 0.6)},
]
ROWS = RNG.dirichlet(np.ones(5), (2, 5)).tolist()
FINITE = {"model": "finite", "count": 70, "passive": {"transitions": ROWS[0]}}
FINITE["active"] = {"transitions": ROWS[1], "rewards": [0, 0.2, 1, 0.5, 0.7]}
HIDDEN = {"model": "hidden-markov", "count": 40, "transitions": ROWS[0], "rates": [0, 0, 1, 2, 2]}


@pytest.mark.parametrize(
    "tables",
    [
        {"policies": ["myopic", "whittle", "ucb", "kl-ucb"], "sensing": {"per_slot": 12}, "ties": "random"},
        {"policies": ["whittle", {"name": "thompson", "grid": 6}], "slots": 900},
        {"policies": ["myopic"], "sensing": {"per_slot": 3, "false_alarm": 0.1, "miss": 0.2}},
        {"policies": ["mc-top-m"], "users": {"count": 5}},
        {"policies": ["whittle"], "channels": FINITE, "sensing": {"per_slot": 3}},
        {"policies": ["myopic"], "channels": [MARKOV[0], HIDDEN, HIDDEN | {"transitions": ROWS[1]}]},
    ],
)
def test_channels_inside_and_tables_by_age_change_no_number(tables, monkeypatch):
    experiment = set_up(Scenario(**{"channels": MARKOV, "slots": 300, "replications": 3} | tables))
    plain = simulate(experiment, range(3))
    monkeypatch.setattr(trial, "_SMALL_JOB", 0)
    for listed in experiment.policies:
        radio = trial.Trial(experiment.scenario, listed, range(3), *block_for(experiment.scenario, 3)).radios[0].radio
        assert radio.score.flags.f_contiguous
    for replications in (range(3), range(1)):
        for usual, quick in zip(plain, simulate(experiment, replications), strict=True):
            np.testing.assert_array_equal(quick.totals, usual.totals[:, replications])


def assert_same(found, expected):
    for own, usual in zip(found, expected, strict=True):
        np.testing.assert_array_equal(own.totals, usual.totals)
        assert list(own.samples) == list(usual.samples)
        for name, values in own.values.items():
            np.testing.assert_array_equal(values, usual.values[name])


def quick_and_plain(tables, monkeypatch):
    scenario = Scenario(**{"slots": 400, "replications": 3} | tables)
    plain = simulate(set_up(scenario), range(3))
    monkeypatch.setattr(trial, "_SMALL_JOB", 0)
    experiment, told = set_up(scenario), []
    assert_same(simulate(experiment, range(3), advance=told.append), plain)
    assert sum(told) == 3 * scenario.slots
    return experiment


def wide_band(seed):
    """Some are alike, some alternate, and some start far from their stationary law."""
    rng = np.random.default_rng(seed)
    drawn = {
        "p01": rng.uniform(0.02, 0.6, 120),
        "p11": rng.uniform(0.3, 0.95, 120),
        "bandwidth": rng.uniform(1, 2, 120),
    }
    return [drawn | {"start": rng.random(120)} if seed % 2 else drawn, {"count": 80, "p01": 0.3, "p11": 0.9}]


@pytest.mark.parametrize(
    "tables",
    [
        *({"channels": wide_band(seed), "policies": ["myopic", "whittle"]} for seed in range(4)),
        {"channels": {"count": 600, "p01": 0.2, "p11": 0.8}, "policies": ["myopic", "whittle"]},
        {"channels": wide_band(4), "sensing": {"per_slot": 12}, "ties": "random"},
        {"channels": wide_band(5), "sensing": {"false_alarm": RNG.uniform(0, 0.3, 200), "miss": 0.1}},
        {"channels": wide_band(6), "users": {"count": 2}},
        {"channels": wide_band(7), "policies": {"name": "myopic", "assumes": {"p11": 0.7}}},
        {"channels": HIDDEN | {"count": 900}},
    ],
)
def test_leaving_dominated_channels_out_changes_no_number(tables, monkeypatch):
    experiment = quick_and_plain({"policies": "myopic"} | tables, monkeypatch)
    assert len(experiment.narrowings) == len(experiment.policies)
    assert all(each.leaves_some_out for each in experiment.narrowings.values())


@inline
def last_is_best(radio, plan, memory):
    for channel in range(len(radio.score)):
        radio.score[channel, :] = channel


def test_a_built_in_policy_with_a_step_of_ones_own_loses_its_shortcuts(monkeypatch):
    def changed(problem):
        return replace(myopic(problem), choose=last_is_best)

    quick_and_plain({"channels": MARKOV, "policies": [changed]}, monkeypatch)


def test_a_policy_that_needs_every_channel_gets_them(monkeypatch):
    slow = {"channels": {"count": 30, "p01": 0.001, "p11": 0.9}, "policies": "myopic"}
    assert not quick_and_plain(slow, monkeypatch).narrowings[0].leaves_some_out


def test_a_part_that_grows_takes_fewer_lanes(monkeypatch):
    tables = {"channels": {"count": 3000, "p01": 0.001, "p11": 0.9}, "policies": "myopic"}
    cells, run = [], lanes.Lanes.run

    def counted(self, replications, *rest):
        cells.append(self.scenario.band.size * len(replications))
        return run(self, replications, *rest)

    monkeypatch.setattr(lanes.Lanes, "run", counted)
    (scores,) = simulate(set_up(Scenario(**tables, slots=2500, replications=100)), range(100))
    assert scores.totals.shape[1] == 100 and 3000 * 8 <= max(cells) <= 3000 * 16


def test_the_timeline_shows_the_whole_band_when_a_part_is_played(monkeypatch):
    tables = {"channels": wide_band(0), "policies": ["myopic"], "slots": 50, "replications": 2}
    plain = osasim.run(tables).tables["timeline"]
    monkeypatch.setattr(trial, "_SMALL_JOB", 0)
    assert osasim.run(tables).tables["timeline"].equals(plain)


@pytest.mark.parametrize("slots", [9, 64, 3000])
def test_words_drawn_only_when_looked_at_are_the_same(slots, monkeypatch):
    """Slow and frozen channels remember for many words."""
    p01, p11 = np.resize([0.3, 0.001, 0.999, 0, 1, 0.01], 600), np.resize([0.8, 0.998, 0.002, 1, 0, 1], 600)
    tables = {"channels": {"p01": p01, "p11": p11, "start": 0.4}, "policies": ["ucb", "random"], "slots": slots}
    experiment = quick_and_plain(tables, monkeypatch)
    assert lanes._looks_at_few(experiment.scenario, experiment.everyone)


@pytest.mark.parametrize("exploration", [0, 0.01, 1, 50])
def test_kl_ucb_chooses_the_same_from_its_limits(exploration, monkeypatch):
    policy = {"name": "kl-ucb", "exploration": exploration}
    tables = {"channels": wide_band(0)[0], "policies": policy, "sensing": {"per_slot": 12, "false_alarm": 0.1}}
    quick_and_plain(tables | {"slots": 3000}, monkeypatch)


@pytest.mark.parametrize("name", [name for name, tables in RUNS.items() if not {"mac", "traffic"} & set(tables)])
def test_a_trial_that_starts_again_is_as_good_as_new(name, monkeypatch):
    experiment = set_up(Scenario(**{"channels": CHAINS, "slots": 150} | RUNS[name]))
    together = simulate(experiment, range(8))
    monkeypatch.setattr("osasim.studies.simulate.best_width", lambda scenario: 2)
    assert_same(simulate(experiment, range(8)), together)


@given(st.floats(1e-300, 1e300), st.floats(-700, 700), st.integers(0, 2**64 - 1))
def test_elementary_functions(positive, exponent, key):
    with np.errstate(over="ignore"):
        for number in (positive, 1 + exponent / 1e9, 1.4142):
            assert elementary.log(number) == pytest.approx(math.log(number), rel=1e-11, abs=0)
        assert elementary.exp(exponent) == pytest.approx(math.exp(exponent), rel=1e-11, abs=0)
        assert elementary.just_above(exponent) == math.nextafter(exponent, math.inf)
        assert elementary.fraction(random_bits(np.uint64(key), 3)) == uniform(np.uint64(key), 3)
