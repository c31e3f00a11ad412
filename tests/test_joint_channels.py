"""Channels that change, copy each other or follow a pattern."""

import numpy as np
import pytest

from osasim import InputError, Scenario
from osasim.channels.group import unpack
from osasim.slotted.lanes import blocks
from osasim.studies.experiment import set_up
from tests.playing import assert_mean, histories, record, values

CORRELATED = {
    "model": "correlated",
    "source": [0, 0, 1, 1, 0],
    "negated": [False, False, False, True, True],
    "p01": [0.1, 0.6],
    "p11": [0.7, 0.3],
}
WINDOWS = {"model": "pattern", "advance": 0.7, "subsets": [[0, 1], [1, 2], [2, 3, 0], 3], "count": 5}
CHANGING = {"p01": [0.1, 0.9], "p11": [0.6, 0.9], "changes": [{"slot": 70, "p01": [0.4, 0], "p11": [0.9, 0]}]}


def transition_shares(idle):
    """p01 and p11 of each channel; NaN for a state that never came."""
    with np.errstate(invalid="ignore"):
        return [(idle[1:] * was).sum(axis=(0, 2)) / was.sum(axis=(0, 2)) for was in (idle[:-1] == 0, idle[:-1] == 1)]


@pytest.mark.parametrize("channels", [CORRELATED, WINDOWS])
def test_policies_are_told_each_channels_own_frequencies(channels):
    scenario = Scenario(slots=4000, channels=channels)
    idle, arms = histories(scenario, 50), scenario.problem.arms
    for seen, told in zip(transition_shares(idle), (arms.s_min, arms.s_max), strict=True):
        assert seen[np.isfinite(seen)] == pytest.approx(told[np.isfinite(seen)], abs=0.01)
    assert idle.mean(axis=(0, 2)) == pytest.approx(scenario.problem.truth().idle_share, abs=0.01)
    assert scenario.problem.mismatches


@pytest.mark.parametrize("channels", [CORRELATED, WINDOWS, CHANGING, [CHANGING, WINDOWS, CORRELATED]])
def test_histories_do_not_depend_on_blocks_or_neighbouring_replications(channels):
    scenario = Scenario(slots=300, channels=channels)
    words = np.zeros((1, scenario.band.size, 1), np.uint64)
    pieces = [unpack(words, last - first) for first, last in blocks(scenario, range(2, 3), words)]
    assert (np.concatenate(pieces)[:, :, 0] == histories(scenario, 3)[:, :, 2]).all()


def test_copies_and_negations():
    idle = histories(Scenario(slots=20_000, channels=CORRELATED))[:, :, 0]
    expected = [[1, 1, 0, 0, -1], [0, 0, 1, -1, 0]]
    assert np.corrcoef(idle.T)[[0, 2]] == pytest.approx(np.array(expected), abs=0.03)


def test_changes_take_effect_in_their_slot():
    scenario = Scenario(slots=140, channels=CHANGING)
    idle = histories(scenario, 2000)
    assert idle[69, 1].any() and not idle[70:, 1].any()
    assert np.array(transition_shares(idle[:70]))[:, 0] == pytest.approx([0.1, 0.6], abs=0.01)
    assert np.array(transition_shares(idle[69:]))[:, 0] == pytest.approx([0.4, 0.9], abs=0.01)
    assert scenario.problem.truth().idle_share == pytest.approx([0.5, 0.45])


def test_one_subset_is_idle_and_they_take_turns():
    order = [2, 0, 3, 1]
    idle = histories(Scenario(slots=500, channels={"model": "pattern", "advance": 0.8, "subsets": order}))[:, order, 0]
    assert (idle.sum(axis=1) == 1).all() and idle[0, 0]
    assert set(np.diff(idle.argmax(axis=1)) % 4) == {0, 1}


@pytest.mark.parametrize(("advance", "subset_size"), [(0.75, 1), (0.9, 4), (0.95, 8), (0.3, 2)])
def test_following_the_pattern_succeeds_as_often_as_its_likelier_move(advance, subset_size):
    channels = {"model": "pattern", "count": 16, "advance": advance, "subset_size": subset_size}
    assert_mean(values("follow-pattern", slots=2000, channels=channels)["reward"], 1 + 1999 * max(advance, 1 - advance))


def test_a_late_user_finds_the_pattern():
    channels = {"model": "pattern", "count": 7, "advance": 0.9}
    run = record("follow-pattern", slots=600, channels=channels, users={"joins": 104})
    assert run.reward[300:].mean() > 0.85


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        (WINDOWS | {"count": 3}, "names channel 3"),
        (WINDOWS | {"subset_size": 1}, "either subsets or subset_size"),
        ({"model": "pattern", "advance": 0.5, "count": 5, "subset_size": 2}, "must divide"),
        (CORRELATED | {"p01": [0.1, 0.2, 0.3]}, "3 values for 2 chains"),
        (CORRELATED | {"negated": [True]}, "1 values for 5 channels"),
        (CORRELATED, 'model = "pattern"'),
    ],
)
def test_refusals(channels, message):
    with pytest.raises(InputError, match=message):
        set_up(Scenario(channels=channels, policies="follow-pattern"))
