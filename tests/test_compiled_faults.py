# ruff: noqa: NPY002
import numpy as np
import pytest
from numpy.random import rand

import osasim
from osasim import InputError
from osasim.compiling import inline
from osasim.policies.policy import Policy
from tests.playing import values

WEIGHTS = (1.0, 2.0)
BAND = {"slots": 300, "replications": 4, "channels": {"count": 3, "p01": 0.2, "p11": 0.8}}
GENERATOR = np.random.default_rng()


def weighted(belief, channel):
    return belief * WEIGHTS[channel]


def test_an_error_in_a_compiled_score_names_the_policy():
    with pytest.raises(InputError, match=r"weighted.* raised IndexError"):
        values(weighted, **BAND)


@pytest.mark.parametrize(
    "score",
    [
        lambda belief: belief + rand(),
        lambda belief, slot: 2.0 if slot > 200 and rand() < 0.001 else belief,
        lambda belief: belief + GENERATOR.normal(),
        lambda belief, slot: belief + (slot > 200) * np.random.default_rng().uniform(),
    ],
)
def test_a_score_that_does_not_repeat_is_refused(score):
    with pytest.raises(InputError, match="no seed controls"):
        values(score, **BAND)


def test_a_score_with_a_seed_of_its_own_is_accepted():
    def hashed(channel):
        return np.random.default_rng(channel).random()

    best = int(np.argmax([hashed(channel) for channel in range(3)]))
    table = osasim.run(BAND | {"policies": [hashed, {"name": "fixed", "channel": best}]}).replications
    assert table["reward"][:4].tolist() == table["reward"][4:].tolist()


@inline
def _always_0(radio, plan, memory):
    for pick in range(len(radio.chosen)):
        for lane in range(len(radio.slot)):
            radio.chosen[pick, lane] = 0


@pytest.mark.parametrize("engine", ["slotted", "event"])
def test_a_compiled_policy_is_not_paid_twice_for_one_channel(engine):
    with pytest.raises(InputError, match="one channel twice"):
        osasim.run(BAND | {"policies": [lambda problem: Policy(_always_0)], "sensing": {"per_slot": 2}}, engine=engine)
