"""The estimated threshold, on generated captures whose truth is known."""

from pathlib import Path

import numpy as np
import pytest

import osasim
from osasim.captures.measuring import measure
from osasim.captures.options import Reading

HOP = 32
FLOORS = {
    "flat": lambda x, rng: 0 * x,
    "slope": lambda x, rng: rng.uniform(-20, 20) * x / len(x),
    "step": lambda x, rng: rng.uniform(-6, 6) * (x > rng.uniform(0.3, 0.7) * len(x)),
    "roll-off": lambda x, rng: -rng.uniform(3, 8) * (2 * x / (len(x) - 1) - 1) ** 4,
    "ripple": lambda x, rng: 2.5 * np.sin(x / len(x) * 9 + rng.uniform(0, 6)),
    "hops": lambda x, rng: -rng.uniform(4, 10) * (2 * (x % HOP) / HOP - 1) ** 4 + rng.uniform(-2, 2, 99)[x // HOP],
}
NOISES = {
    "steady": lambda rng, shape: rng.normal(0, 0.3, shape),
    "rough": lambda rng, shape: rng.normal(0, 1.5, shape),
    "averaged": lambda rng, shape: 10 * np.log10(rng.gamma(16, 1 / 16, shape)),
    "whole-dB": lambda rng, shape: rng.normal(0, 1, shape),
    "clipped": lambda rng, shape: rng.normal(0, 1.5, shape).clip(0),
}


def band(floor, noise, channels, seed, slots=300, clear_db=10):
    """Power, and whether each cell is idle. Channels are quiet, bursty at any load, or always on in runs of bins."""
    rng = np.random.default_rng(seed)
    share = np.where(rng.random(channels) < 0.5, rng.uniform(0.02, 0.98, channels), 1)
    for first in rng.integers(0, channels, 1 + channels // 40):
        share[first : first + rng.integers(1, 2 + channels // 24)] = 0
    idle = np.repeat(rng.random((slots // 5, channels)), 5, axis=0) < share
    signal = clear_db + rng.exponential(4, channels) * (rng.random(channels) < 0.7) + rng.normal(0, 1, idle.shape)
    power = -95 + FLOORS[floor](np.arange(channels), rng) + np.where(idle, NOISES[noise](rng, idle.shape), signal)
    return power.round(0 if noise == "whole-dB" else 2), idle


def as_sweeps(power):
    rows = (
        f"{1700000000 + slot}, radio, {10**8 + first * 10**5}, {10**8 + (first + HOP) * 10**5}, 100000, 8, "
        + ", ".join(map(str, sweep[first : first + HOP]))
        for slot, sweep in enumerate(power.tolist())
        for first in range(0, len(sweep), HOP)
    )
    Path("band.csv").write_text("\n".join(rows) + "\n")
    return Path("band.csv")


def measured(power, hops=False, **options):
    np.save("band.npy", power)
    return measure(as_sweeps(power) if hops else Path("band.npy"), Reading(**options))


def worst_error(floor, noise, seed):
    channels = (96, 128, 256)[seed % 3] if floor == "hops" else (16, 64, 200)[seed % 3]
    power, idle = band(floor, noise, channels, seed)
    states = measured(power, floor == "hops").history.states
    return np.abs((states == 1).mean(axis=0) - idle.mean(axis=0)).max()


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("floor", FLOORS)
def test_every_channel_s_idle_share_is_found(floor, noise):
    assert max(worst_error(floor, noise, seed) for seed in range(3)) <= 0.02


def test_hops_are_found_in_a_table_that_does_not_mark_them():
    power, idle = band("hops", "steady", 128, seed=0)
    assert np.abs(measured(power).history.states.mean(axis=0) - idle.mean(axis=0)).max() <= 0.02


def bursts(slots, channels, seed=0):
    return np.repeat(np.random.default_rng(seed).random((slots // 10, channels)) < 0.6, 10, axis=0)


def noise(shape, deviation=1.0):
    return np.random.default_rng(1).normal(-95, deviation, shape)


@pytest.mark.parametrize("slots", [1, 4, 200])
def test_noise_that_was_not_averaged_is_idle_beside_a_carrier(slots):
    power = -95 + 10 * np.log10(np.random.default_rng(0).exponential(1, (slots, 2000)))
    power[:, 900:903] = -70
    idle = measured(power).history.states == 1
    assert not idle[:, 900:903].any() and idle.mean() > 0.99


@pytest.mark.parametrize("carriers", [[0], [1, 2], [0, 1, 3]])
def test_a_few_channels_with_carriers_that_never_stop(carriers):
    power = noise((200, 4))
    power[:, carriers] += 12
    np.testing.assert_allclose(measured(power).history.states.mean(axis=0), ~np.isin(range(4), carriers), atol=0.01)


def test_a_wide_carrier_is_busy_even_when_nothing_else_is_kept():
    power = noise((50, 4 * HOP), 0.5)
    power[:, 20:85] += 12
    assert not measured(power, hops=True, frequencies=("103M", "107M")).history.states.any()


def test_channels_made_of_bins_keep_the_floor_of_their_hops():
    idle = bursts(100, 1)
    power = noise((100, 4 * HOP), 0.5) + FLOORS["hops"](np.arange(4 * HOP), np.random.default_rng(0))
    power[:, 40:44] += 12 * ~idle
    states = measured(power, hops=True, width="400k").history.states
    assert (states[:, 10] == idle[:, 0]).all() and np.delete(states, 10, axis=1).all()


@pytest.mark.parametrize("code", [-128, -110, 0, 127, -9999])
def test_a_code_for_no_reading_is_unknown(code):
    idle, lost = bursts(300, 4), np.random.default_rng(2).random((300, 4)) < 0.08
    states = measured(np.where(lost, code, noise(idle.shape) + 25 * ~idle).round()).history.states
    assert (states == np.where(lost, 2, idle)).mean() > 0.995


def test_a_floor_that_is_clipped_whole_is_no_code():
    idle = bursts(300, 4)
    assert (measured(np.where(idle, -100, noise(idle.shape) + 25).round()).history.states == idle).all()


@pytest.mark.parametrize("weak_db", [3, 4, 5])
def test_a_weak_signal_is_unclear_and_gets_no_verdict(weak_db):
    idle = bursts(3000, 3)
    np.save("band.npy", noise(idle.shape, 1.5) + [25, weak_db, 0] * ~idle)
    table = osasim.fit("band.npy")
    assert table["unclear"].tolist() == [False, True, False]
    assert table.loc[1, ["higher_order", "drifting", "correlated"]].isna().all()
    assert "No verdict" in osasim.fit("band.npy", columns=[1]).attrs["notes"][-1]


def test_a_high_step_is_idle_but_in_doubt():
    _, history, _, unclear = measured(noise((100, 40)) + 12 * (np.arange(40) >= 20))
    assert history.states.mean() > 0.99 and unclear.tolist() == [False] * 20 + [True] * 20


def test_the_measured_files_with_no_options(captures):
    waca = osasim.fit(captures / "waca_ch01_load20.mat", columns=["D_b"])
    assert waca["idle_fraction"][0] == pytest.approx(0.997, abs=0.002)
    assert measure(captures / "waca_ch01_load20.mat", Reading()).history.states.mean() == pytest.approx(0.88, abs=0.03)
    for name, quiet in (("rfexplorer_jangula.csv", ("903M", "935M")), ("rtl_j2ghz_wide_nan.csv.gz", ("170M", "190M"))):
        assert measure(captures / name, Reading(frequencies=quiet)).history.states.mean() > 0.98
    table = osasim.fit(captures / "rtl_dmooney_fm.csv")
    for hertz in (96.44e6, 102.14e6):
        assert table["idle_fraction"][(table["frequency_hz"] - hertz).abs().idxmin()] == 0
