"""However a run is laid out for speed, its numbers are those of the plainest layout."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osasim import Scenario, elementary
from osasim.slotted import trial
from osasim.slotted.lanes import block_for
from osasim.streams import random_bits, uniform
from osasim.studies.experiment import set_up
from osasim.studies.simulate import simulate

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


@given(st.floats(1e-300, 1e300), st.floats(-700, 700), st.integers(0, 2**64 - 1))
def test_elementary_functions(positive, exponent, key):
    with np.errstate(over="ignore"):
        for number in (positive, 1 + exponent / 1e9, 1.4142):
            assert elementary.log(number) == pytest.approx(math.log(number), rel=1e-11, abs=0)
        assert elementary.exp(exponent) == pytest.approx(math.exp(exponent), rel=1e-11, abs=0)
        assert elementary.just_above(exponent) == math.nextafter(exponent, math.inf)
        assert elementary.fraction(random_bits(np.uint64(key), 3)) == uniform(np.uint64(key), 3)
