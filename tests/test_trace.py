import json
import os
from pathlib import Path

import numpy as np
import pytest

import osasim
from osasim.channels.group import unpack
from osasim.errors import InputError

RANDOM = (np.random.default_rng(0).random((300, 3)) < [0.2, 0.5, 0.8]).astype(int)


def scenario(table=RANDOM, top=None, **keys):
    np.savetxt("trace.csv", table, "%g", ",", header=",".join("abc"[: table.shape[1]]), comments="")
    return osasim.load({"channels": {"model": "trace", "file": "trace.csv", "idle_value": 1} | keys} | (top or {}))


def replayed(scenario):
    words = np.zeros((-(-scenario.slots // 64), scenario.band.size, 2), np.uint64)
    fill = scenario.band.occupancy(0, range(2))
    fill(words[:1], 0)
    fill(words[1:], 64)
    return unpack(words, scenario.slots)[..., 1]


def transitions(table):
    before, after = table[:-1], table[1:]
    return [((before == state) & (after == 1)).sum(axis=0) / (before == state).sum(axis=0) for state in (0, 1)]


def test_myopic_on_the_measured_trace(captures, records):
    expected = json.loads((captures / "expected.json").read_text())["occ_anrg_real_data_trace.csv"]["replay"]
    file = json.dumps(str(captures / "occ_anrg_real_data_trace.csv"))
    for case in (expected["middle_8"], expected["worst_8"]):
        channels = f'model = "trace"\nfile = {file}\nidle_value = 1\ncolumns = {case["channels"]}'
        Path("s.toml").write_text(f'policies = ["myopic"]\nreplications = 2\n[channels]\n{channels}')
        (row,) = (row for row in records("run", "s.toml") if row["metric"] == "throughput")
        assert row["mean"] * 5200 == pytest.approx(case["myopic"]["successes"])


def test_replays_the_table_and_tells_its_fit():
    trace = scenario()
    assert trace.slots == 300
    assert (replayed(trace) == RANDOM).all()
    assert np.allclose([trace.problem.arms.s_min, trace.problem.arms.s_max], transitions(RANDOM))
    assert np.allclose(trace.band.idle_share(100), RANDOM[:100].mean(axis=0))
    assert any("In-sample" in note for note in trace.band.notes)


def test_fits_one_part_and_replays_another():
    trace = scenario(fit_rows=[0, 100], rows=[100, 300], columns=["C", 0])
    assert (replayed(trace) == RANDOM[100:, [2, 0]]).all()
    assert np.allclose(trace.problem.arms.s_min, transitions(RANDOM[:100, [2, 0]])[0])
    assert not any("In-sample" in note for note in trace.band.notes)


def test_one_long_trace_is_cut_into_channels():
    assert (replayed(scenario(columns=[1], cut=4)) == RANDOM[:, 1].reshape(4, 75).T).all()


def test_unknown_cells_are_never_usable_and_no_nan_is_told():
    table = np.array([[0, np.nan, 1], [0, np.nan, np.nan], [0, np.nan, 0]])
    trace = scenario(table, idle_value=0)
    assert replayed(trace).tolist() == [[1, 0, 0], [1, 0, 0], [1, 0, 1]]
    assert np.isfinite(trace.problem.arms).all()


def test_an_edited_file_is_read_again():
    assert (replayed(scenario()) == RANDOM).all()
    trace = scenario(1 - RANDOM)
    os.utime("trace.csv", (1, 1))
    assert (replayed(trace) == 1 - RANDOM).all()


def test_a_run_says_what_varies_and_that_the_fit_is_in_sample():
    results = osasim.run(scenario(top={"replications": 5}))
    assert "one history" in " ".join(results.notes)
    assert "In-sample" in " ".join(results.notes)


def test_the_event_engine_replays_the_same_history():
    trace = scenario(top={"replications": 2, "policies": ["myopic"]}, rows=[10, 200])
    slotted, event = (osasim.run(trace, engine=engine).replications for engine in ("slotted", "event"))
    assert slotted["throughput"].tolist() == event["throughput"].tolist()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"top": {"slots": 301}}, "only 300"),
        ({"idle_value": None}, "in a scenario, idle_value"),
        ({"idle_value": None, "threshold_db": 0.5}, "give --idle-value"),
        ({"idle_value": 2}, "line .* neither the idle value"),
        ({"threshold_db": 1}, "not both"),
        ({"columns": [3]}, "from 0 to 2"),
        ({"columns": ["d"]}, "no column is called 'd'"),
        ({"rows": [10, 400]}, "within the trace's 300 slots"),
        ({"count": 2}, "has 3 channels"),
        ({"file": "absent.csv"}, "absent.csv: there is no such file"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(InputError, match=message):
        scenario(**keys)
