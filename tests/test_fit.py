import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import osasim
from osasim.captures.counting import tally
from osasim.captures.estimates import estimate
from osasim.captures.judging import LEVEL, judge
from osasim.captures.measuring import measure
from osasim.captures.options import Reading
from osasim.captures.states import History
from osasim.errors import InputError
from osasim.experiments.fit import examine
from osasim.studies.experiment import set_up


def markov(slots, p01, p11, seed=0):
    rng = np.random.default_rng(seed)
    states, idle = np.empty((slots, len(p01)), np.uint8), p01 / (1 + p01 - p11)
    for slot in range(slots):
        states[slot] = rng.random(len(p01)) < idle
        idle = np.where(states[slot], p11, p01)
    return states


def bursty(slots, channels, seed=0):
    return markov(slots, np.full(channels, 0.2), np.full(channels, 0.8), seed)


def array_file(table):
    np.save("table.npy", table)
    return "table.npy"


def sweep_file(power, low=2400e6, step=1e6):
    head = f"{low:.1f}, {low + step * power.shape[1]:.1f}, {step}, 8"
    rows = [f"{1700000000 + slot}, radio, {head}, {', '.join(map(str, row))}\n" for slot, row in enumerate(power)]
    Path("sweeps.csv").write_text("".join(rows))
    return "sweeps.csv"


@pytest.mark.parametrize(("slots", "channels", "trials"), [(1000, 1, 1000), (1000, 8, 600), (400, 100, 200)])
def test_markov_data_is_flagged_at_about_the_nominal_rate_and_intervals_cover(slots, channels, trials):
    p01, p11 = np.random.default_rng(1).uniform(0.03, 0.97, (2, trials * channels))
    states = markov(slots, p01, p11)
    flagged = []
    for part in np.hsplit(states, trials):
        history = History(np.ascontiguousarray(part), np.zeros(0, int))
        flagged.append(any((p_values < LEVEL).any() for p_values in judge(history, tally(history))[:3]))
    assert 0.01 <= np.mean(flagged) <= LEVEL + 2 * np.sqrt(LEVEL / trials)
    fitted = estimate(tally(History(states, np.zeros(0, int))))
    for share, truth in ((fitted.p01, p01), (fitted.p11, p11)):
        covered = (share.low <= truth) & (truth <= share.high)
        assert covered.mean() == pytest.approx(0.95, abs=3 * np.sqrt(0.05 / len(truth)) + 0.003)


def test_each_failure_is_laid_at_the_right_channel():
    states = bursty(4000, 6)
    states[:, 0] = np.repeat(bursty(2000, 1, seed=1), 2)
    states[2000:, 1] = markov(2000, np.array([0.05]), np.array([0.6]), seed=2)[:, 0]
    states[:, 5] = np.where(np.random.default_rng(3).random(4000) < 0.02, 0, states[:, 2])
    table = osasim.fit(array_file(states), idle_value=1)
    assert table["higher_order"][0] and not table["higher_order"][2:5].any()
    assert table.index[table["drifting"]].tolist() == [1]
    assert table.index[table["correlated"]].tolist() == [2, 5]
    assert re.search("Not first-order.*Drifting.*Correlated.*does not fit", " ".join(table.attrs["notes"]))


def test_the_measured_traces_are_flagged(captures, monkeypatch):
    monkeypatch.setattr("osasim.captures.models.choosing.MOST_CHANNELS", 0)  # Richer models only take time here.
    assert osasim.fit(captures / "rssi_tinyos_meyer-heavy.txt", threshold_db=-85)["higher_order"][0]
    assert osasim.fit(captures / "occ_anrg_real_data_trace.csv", idle_value=1)["drifting"][4]


def test_mean_times_and_run_lengths_follow_the_chain():
    states = markov(20_000, np.array([0.25]), np.array([0.9]))
    pd.DataFrame({"time (ms)": 20 * np.arange(len(states)), "a": states[:, 0]}).to_csv("t.csv", index=False)
    tables = examine("t.csv", idle_value=1).tables
    means = tables["channels"].loc[0, ["mean_idle_seconds", "mean_busy_seconds"]].tolist()
    assert means == pytest.approx([0.2, 0.08], rel=0.08)
    runs = tables["runs"]
    truth = runs["state"].map({"idle": 0.9, "busy": 0.75}) ** (runs["length"] - 1)
    assert np.allclose(runs["measured"], truth, atol=0.04) and np.allclose(runs["fitted"], truth, atol=0.03)


@pytest.mark.parametrize("busy_share", [0.0, 0.3, 0.9])
@pytest.mark.parametrize("averaged", [1, 16, 1000])
def test_the_estimated_threshold_parts_noise_from_signal(busy_share, averaged):
    rng = np.random.default_rng(0)
    busy = rng.random(50_000) < busy_share
    power = -90 + 10 * np.log10(rng.gamma(averaged, 1 / averaged, len(busy)) + 100 * busy)
    for readings in (power, power.round()):
        capture, history, _, _ = measure(Path(array_file(readings)), Reading())
        assert capture.floor[0] == pytest.approx(-90, abs=2)
        assert (history.states[:, 0] == busy).mean() < 0.01


def test_channels_average_linear_power():
    file = sweep_file(np.array([[-100, -100, -100, -60, -70, -70, -70, np.nan, -50.0]] * 2))
    fitted = examine(file, width="4M", threshold_db=-70)
    assert fitted.tables["channels"]["frequency_hz"].tolist() == [2402e6, 2406e6]
    assert fitted.tables["waterfall"]["power_db"][0] == pytest.approx(10 * np.log10((3e-10 + 1e-6) / 4))
    assert fitted.history.states[0].tolist() == [0, 2]
    assert osasim.fit(file, frequencies=("2402M", "2.405 GHz"))["frequency_hz"].tolist() == [2402e6, 2403e6, 2404e6]


@pytest.mark.parametrize(
    ("plan", "low_mhz", "signal_mhz", "count", "busy"),
    [
        ("wifi", 2400, 2437, 3, ["ch6"]),
        ("wifi-all", 2400, 2404, 13, ["ch1"]),
        ("802.15.4", 2400, 2480, 16, ["ch26"]),
        ("uhf-tv-eu", 470, 546, 12, ["ch30"]),
        ("uhf-tv-us", 470, 509, 16, ["ch20"]),
    ],
)
def test_plans(plan, low_mhz, signal_mhz, count, busy):
    power = np.full((3, 100), -90.0)
    power[:, signal_mhz - low_mhz] = -30
    table = osasim.fit(sweep_file(power, low_mhz * 1e6), plan=plan, threshold_db=-70)
    assert len(table) == count
    assert table["name"][table["idle_fraction"] == 0].tolist() == busy


def test_unseen_states_are_null_and_both_scenarios_run(records):
    Path("t.csv").write_text("steady,=late,flicker\n0,0,1\n0,0,0\n0,0,1\n0,0,0\n0,1,1\n")
    rows = records("fit", "t.csv", "--idle-value", 0, "-o", "out")
    assert [(row["channel"], row["samples"], row["p01"], row["p11"]) for row in rows] == [
        (0, 5, None, 1),
        (1, 5, None, 0.75),
        (2, 5, 1, 0),
    ]
    assert "'=late" in Path("out/channels.csv").read_text()
    for name in ("model", "replay"):
        set_up(scenario := osasim.load(f"out/{name}.toml"))
        summary = osasim.run(scenario.replace({"policies": ["myopic"]})).summary
        assert summary.query("policy == 'myopic' and metric == 'throughput'")["mean"].item() == 1


def test_the_replay_is_of_the_held_out_slots_and_is_told_the_printed_fit(command):
    idle = bursty(400, 4)
    power = np.where(idle, -90.0, -60.0) + np.random.default_rng(0).normal(0, 1, idle.shape).round(2)
    power[10, 1] = np.nan
    lines = Path(sweep_file(power)).read_text().splitlines(keepends=True)
    Path("sweeps.csv").write_text("".join(lines[:50] + lines[150:]))
    output = command("fit", "sweeps.csv", "--holdout", 0.5).output
    assert re.search(
        r"(?s)rtl_power rows.*1 of 1,200 cells.*gap in time.*noise floor.*osasim run .*replay.toml", output
    )
    folder = Path("results/sweeps-fit-1")
    assert len(list((folder / "figures").glob("*.png"))) == 5
    table, replay = pd.read_csv(folder / "channels.csv"), osasim.load(folder / "replay.toml")
    for scenario in (replay, osasim.load(folder / "model.toml")):
        assert scenario.slots == 150
        assert np.allclose(scenario.problem.arms.s_max, table["p11"], atol=1e-12)
    assert np.allclose(replay.band.idle_share(150), idle[250:].mean(axis=0))
    assert "Out-of-sample" in " ".join(replay.band.notes)
    assert "is not empty" in command("fit", "sweeps.csv", "-o", folder, exit_code=2).output


def test_polarity_is_never_guessed(command):
    assert "--idle-value" in command("fit", array_file(bursty(20, 2)), exit_code=2).output
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plan": "uhf-tv-eu"}, "covers 2400 MHz to 2408 MHz"),
        ({"plan": "wify"}, "did you mean 'wifi'"),
        ({"width": "1k"}, "too narrow"),
        ({"width": "wide"}, "not a frequency"),
        ({"frequencies": ("88M", "108M")}, "no bin"),
        ({"holdout": 0.99}, "too few"),
        ({"cut": 9}, "at most the 4 slots"),
        ({"threshold_db": float("nan")}, "threshold_db = nan"),
        ({"treshold_db": 3}, "did you mean 'threshold_db'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        osasim.fit(sweep_file(np.full((4, 8), -90.0)), **options)
