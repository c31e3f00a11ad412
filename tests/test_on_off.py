"""Primary users in continuous time."""

import numpy as np
import pytest

from osasim import InputError, Scenario
from osasim.channels.distribution import Distribution
from osasim.channels.renewal import Renewal
from osasim.channels.shapes import draw
from osasim.compiling import kernel
from osasim.streams import Role, stream_keys

LAWS = [
    ({"distribution": "exponential", "mean": 2}, 1),
    ({"distribution": "deterministic", "mean": 2}, 0),
    ({"distribution": "uniform", "low": 1, "high": 3}, 12**-0.5),
    ({"distribution": "erlang", "mean": 2, "shape": 4}, 0.5),
    ({"distribution": "hyperexponential", "mean": 2, "cv": 1.5}, 1.5),
    ({"distribution": "hyperexponential", "means": [1, 4], "weights": [2, 1]}, 2**0.5),
    ({"distribution": "lognormal", "mean": 2, "cv": 0.7}, 0.7),
    ({"distribution": "pareto", "mean": 2, "shape": 6}, 24**-0.5),
    ({"distribution": "empirical", "samples": [0.5, 0.5, 5]}, 4.5**0.5 / 2),
]
each_law = pytest.mark.parametrize(("table", "cv"), LAWS, ids=[table["distribution"] for table, _ in LAWS])


def on_off(slot_time=0.00025, **keys):
    return Scenario(slot_time=slot_time, channels={"model": "on-off", "count": 1, "idle": 1, "busy": 1} | keys)


@kernel
def _draws(numbers, keys):
    return np.array([draw(numbers, 0, key) for key in keys])


def draws(law, count, seed=0):
    return _draws(np.array(law.numbers(), float), stream_keys(seed, Role.CHANNEL, [0], range(count))[0])


def edges_of(renewal, seed, batches):
    """The times at which the channel turns busy, idle, busy and so on."""
    busy, first = renewal.start(np.random.default_rng(seed))
    lengths = [
        draws(law, 256 * batches, 2 * seed + place) * renewal[2 + place] for place, law in enumerate(renewal[:2])
    ]
    return np.cumsum([*[0] * busy, first, *np.ravel(lengths if busy else lengths[::-1], "F")])


@each_law
def test_draws_have_the_stated_moments(table, cv):
    given, rng = Distribution(**table), np.random.default_rng(0)
    drawn, limits = draws(given.law, 200_000), np.array([0, 0.3, 0.9, 2, 50])
    assert given.average == pytest.approx(2)
    assert (drawn.mean(), drawn.std()) == pytest.approx((1, cv), rel=0.03)
    assert given.law.limited_mean(limits) == pytest.approx(np.minimum(drawn, limits[:, None]).mean(axis=1), rel=0.01)
    assert np.mean([given.law.draw_covering(rng) for _ in range(4000)]) == pytest.approx(1 + cv**2, rel=0.07)


@each_law
def test_a_history_starts_in_equilibrium(table, cv):
    law = Distribution(**table).law
    histories = [edges_of(Renewal(law, law, 2, 1), seed, 1) for seed in range(1500)]
    busy = np.mean([edges.searchsorted([0, 0.5, 1, 2.5], "right") % 2 for edges in histories], axis=0)
    assert busy == pytest.approx(1 / 3, abs=3.5 * (2 / 9 / 1500) ** 0.5)


@each_law
def test_the_chance_of_staying_idle_is_that_of_a_long_history(table, cv):
    renewal = Renewal(Distribution(**table).law, Distribution(distribution="erlang", mean=1).law, 2, 0.7)
    edges = edges_of(renewal, 1, 480)
    looks = np.sort(np.random.default_rng(2).uniform(0, edges[-1] - 10, 200_000))
    idle = edges.searchsorted(looks) % 2 == 0
    for lag, expected in enumerate(renewal.stays_idle(0.9, 4, hold=0.3).T):
        start, end = (edges.searchsorted(looks + lag * 0.9 + hold) for hold in (0, 0.3))
        stays = (start == end) & (start % 2 == 0)
        assert expected == pytest.approx([stays[~idle].mean(), stays[idle].mean()], abs=0.01)


@pytest.mark.parametrize("table", [{}, {"distribution": "erlang", "shape": 1}])
def test_policies_are_told_the_slot_sampled_chain(table):
    arms = on_off(idle=table | {"mean": 0.0042}, busy=table | {"mean": 0.001}).problem.arms
    assert (*arms.s_min, *arms.s_max, *arms.start) == pytest.approx((0.215011, 0.948807, 4.2 / 5.2), abs=1e-6)


@pytest.mark.parametrize("slot_time", [1e-6, 1e4])
def test_the_chain_is_right_for_slots_far_shorter_or_longer_than_periods(slot_time):
    stages = {"distribution": "erlang", "shape": 1, "mean": 1}
    exact, numerical = on_off(slot_time).problem.arms, on_off(slot_time, idle=stages).problem.arms
    assert (*numerical.s_min, *(1 - numerical.s_max)) == pytest.approx((*exact.s_min, *(1 - exact.s_max)), rel=1e-3)


def test_measured_periods_come_from_a_file(tmp_path):
    (tmp_path / "gaps.csv").write_text("Idle gaps\r\nseconds\r\n0.5\r\n\r\n2.5\r\n")
    assert on_off(idle={"distribution": "empirical", "file": "gaps.csv"}).problem.arms.start == pytest.approx([0.6])
    (tmp_path / "gaps.csv").write_text("1,2\n3,4\n")
    with pytest.raises(InputError, match="one column"):
        on_off(idle={"distribution": "empirical", "file": "gaps.csv"})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"slot_time": None}, "need slot_time"),
        ({"idle": {"distribution": "pareto", "mean": 1, "shape": 1}}, "above 1"),
        ({"idle": {"mean": 1, "cv": 2}}, '"exponential" takes mean'),
        ({"idle": {"distribution": "uniform", "low": 2, "high": 1}}, "below high"),
        ({"busy": [1, 2]}, "busy.mean has 2 values for 1 channels"),
        ({"busy": 1e-12}, "busy.mean = 1e-12"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(InputError, match=message):
        on_off(**keys)
