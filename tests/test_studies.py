"""Storing, resuming and spreading studies."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import pytest

import osasim
from osasim.experiments import run
from osasim.studies import jobs, planning, replay

SCENARIO = """
slots = 300
replications = 40
policies = ["mine.py:greedy", "random"]
[channels]
p01 = 0.2
p11 = 0.8
bandwidth = 0.3
[sweep]
"channels.count" = [2, 3]
"""


@pytest.fixture(autouse=True)
def _study(_work_in_an_empty_folder):
    Path("s.toml").write_text(SCENARIO)
    Path("lib").mkdir()
    Path("lib/two.py").write_text("WEIGHT = 2\n")
    Path("weights.py").write_text("from lib.two import WEIGHT\n")
    Path("mine.py").write_text("from weights import WEIGHT\n\ndef greedy(belief):\n    return WEIGHT * belief\n")


@pytest.fixture
def simulated(monkeypatch):
    """The (channel count, replication) pairs that get simulated."""
    seen, simulate = [], jobs.simulate

    def watched(experiment, replications, *rest):
        seen.extend((experiment.scenario.band.size, replication) for replication in replications)
        return simulate(experiment, replications, *rest)

    monkeypatch.setattr(jobs, "simulate", watched)
    return seen


def assert_same(results, expected):
    assert results.tables.keys() == expected.tables.keys()
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(results.tables[name], table, check_exact=True, obj=name)


def test_each_run_gets_a_new_folder_that_pandas_reads(records):
    rows = records("run", "s.toml")
    assert list(rows[0]) == ["channels.count", "policy", "metric", "mean", "ci_low", "ci_high", "replications"]
    assert records("run", "results/s-1/scenario.toml") == rows
    assert pd.read_parquet("results/s-2/tables/summary.parquet").to_dict("records") == rows


def test_one_replication_has_no_interval(records):
    assert {row["ci_low"] for row in records("run", "s.toml", "--set", "replications=1")} == {None}


def test_results_are_identical_for_any_workers_and_either_engine(monkeypatch):
    scenario = osasim.load("s.toml", {"slots": 20_000, "replications": 150})
    expected = osasim.run(scenario, jobs=1)
    assert_same(osasim.run(scenario, jobs=5), expected)
    monkeypatch.setattr(run, "_PROCESS_START_SECONDS", 0)
    assert_same(osasim.run(scenario, jobs=3), expected)
    assert_same(osasim.run("s.toml", engine="event", jobs=1), osasim.run("s.toml"))


def test_only_new_replications_and_points_are_computed(simulated, monkeypatch):
    monkeypatch.setattr(replay, "_SECONDS", -1)
    osasim.run("s.toml", "out")
    simulated.clear()
    larger = osasim.load("s.toml", {"replications": 45, "sweep.channels.count": [4, 3, 2]})
    grown = osasim.run(larger, "out")
    new = [(n, r) for n in (2, 3) for r in range(40, 45)] + [(4, r) for r in range(45)]
    assert sorted(simulated[-len(new) :]) == new
    assert {count for count, _ in simulated[: -len(new)]} == {2, 3}  # replayed
    assert_same(grown, osasim.run(larger))
    assert osasim.dry_run(larger, "out")["jobs"].item() == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("seed=1", "seed was 0 and is now 1"),
        ("replications=30", "not lowered"),
        ("sweep.channels.count=[2]", "would drop"),
    ],
)
def test_another_study_is_refused_and_nothing_changes(command, change, words):
    osasim.run("s.toml", "out")
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert words in command("run", "s.toml", "-o", "out", "--set", change, exit_code=2).stderr
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("file", ["mine.py", "weights.py", "lib/two.py"])
def test_an_edited_policy_is_refused(command, file):
    osasim.run("s.toml", "out")
    Path(file).write_text(Path(file).read_text() + "# edited\n")
    assert f"{Path(file).name} was edited" in command("run", "s.toml", "-o", "out", exit_code=2).stderr


def test_a_run_that_fails_at_once_does_not_block_the_corrected_one(command):
    command("run", "s.toml", "-o", "out", "--set", "metrics=swiches", exit_code=2)
    assert "switches" in osasim.run(osasim.load("s.toml", {"metrics": ["switches"]}), "out").metrics


def test_a_foreign_folder_and_a_second_writer_are_refused(command):
    assert "not empty" in command("run", "s.toml", "-o", ".", exit_code=2).stderr
    Path("out").mkdir()
    with filelock.FileLock("out/.lock"):
        assert "another run is writing" in command("run", "s.toml", "-o", "out", exit_code=2).stderr


def test_a_full_disk_loses_nothing(command, monkeypatch):
    scenario, fsync = ["s.toml", "--set", "slots=50000", "--jobs", "4", "-o", "out"], os.fsync

    def full_after_two_tasks(descriptor):
        if len(list(Path("out").glob("jobs/*.parquet"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_after_two_tasks)
        assert "No space left" in command("run", *scenario, exit_code=2).stderr
    assert "unfinished" in command("plot", "out", exit_code=2).stderr
    assert "Reusing" in command("run", *scenario).stderr
    assert_same(osasim.load_results("out"), osasim.run(osasim.load("s.toml", {"slots": 50_000})))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


LONG = {"slots": 50_000, "replications": 1280}


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_a_run_resumes_after_ctrl_c_and_after_a_kill():
    expected = osasim.run(osasim.load("s.toml", LONG))
    arguments = [sys.executable, "-m", "osasim", "run", "s.toml", "-o", "out", "--jobs", "1"]
    for sent in (signal.SIGINT, signal.SIGKILL):
        before = len(list(Path("out").glob("jobs/*.parquet")))
        with subprocess.Popen(
            [*arguments, *(f"--set={key}={value}" for key, value in LONG.items())],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process:
            wait_until(lambda before=before: len(list(Path("out").glob("jobs/*.parquet"))) > before)
            process.send_signal(sent)
        assert not Path("out/results.json").exists()
    assert_same(osasim.run(osasim.load("s.toml", LONG), "out"), expected)


def test_a_damaged_job_file_is_named(command):
    osasim.run("s.toml", "out")
    file = next(Path("out/jobs").iterdir())
    file.write_bytes(file.read_bytes()[:-20])
    assert f"{file.name} is damaged" in command("run", "s.toml", "-o", "out", exit_code=2).stderr
    file.unlink()
    assert_same(osasim.run("s.toml", "out"), osasim.run("s.toml"))


def test_replicating_to_a_precision_keeps_its_coverage():
    channels = {"count": 1, "p01": 0.05, "p11": 0.85}
    keys = {"slots": 40, "replications": 2, "policies": ["fixed"], "precision": {"relative": 0.15}}
    rows = osasim.run({"channels": channels, "sweep": {"seed": range(600)}, **keys}).rows("summary", "throughput")
    assert ((rows["ci_high"] - rows["mean"]) <= 0.15 * rows["mean"]).all()
    assert 50 <= rows["replications"].min() < rows["replications"].max()
    assert np.mean((rows["ci_low"] <= 0.25) & (rows["ci_high"] >= 0.25)) == pytest.approx(0.95, abs=0.025)
    capped = osasim.run({"channels": channels, **keys, "precision": {"relative": 1e-4, "max_replications": 80}})
    assert capped.notes == ["precision not reached in 80 replications"]


def test_a_dry_run_writes_nothing(records):
    (plan,) = records("run", "s.toml", "--dry-run", "--set", "slots=1e8")
    assert plan["points"] == 2 <= plan["jobs"]
    assert plan["seconds"] > 1
    assert not Path("results").exists()


def test_dask_workers_get_the_files_and_one_may_die(tmp_path_factory, records):
    from distributed import Client

    elsewhere = tmp_path_factory.mktemp("cluster")
    dask, contact = [sys.executable, "-m", "dask"], ["--scheduler-file", str(elsewhere / "scheduler.json")]
    loopback = [*contact, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([*dask, *each, *loopback], cwd=elsewhere, stderr=subprocess.DEVNULL) for each in commands
    ]
    try:
        scenario = osasim.load("s.toml", LONG)
        expected = osasim.run(scenario)
        with Client(scheduler_file=contact[1], timeout=120) as client:
            client.wait_for_workers(2)
            assert records("run", "s.toml", "--scheduler", client.scheduler.address) == records("run", "s.toml")

            def kill_a_worker_midway(done, added):
                if done:
                    processes[-1].kill()

            assert_same(osasim.run(scenario, "out", scheduler=client, progress=kill_a_worker_midway), expected)
            assert len(client.nthreads()) == 1
            (loaded,) = client.run(
                lambda: [module.__file__ for name, module in list(sys.modules.items()) if name.startswith("osasim_own")]
            ).values()
            assert loaded
            assert not any(Path(file).parent == Path.cwd() for file in loaded)

        def kill_the_scheduler(done, added):
            if done:
                processes[0].kill()

        address = json.loads(Path(contact[1]).read_text())["address"]
        with pytest.raises(OSError, match="scheduler was lost"):
            osasim.run(scenario, "lost", scheduler=address, progress=kill_the_scheduler)
        assert_same(osasim.run(scenario, "lost"), expected)
    finally:
        for process in processes:
            process.kill()
            process.wait()


SWEPT = {
    "channels.p01": [0.05, 0.3, 0.6],
    "channels.bandwidth": [0.5, 2],
    "channels.count": [3, 5],
    "sensing.miss": [0, 0.01, 0.2],
    "sensing.switching_cost": [0, 0.1],
    "users.count": [1, 2],
    "policies.fixed.channel": [0, 2],
    "discount": [0.9, 1],
    "slots": [7, 70],
    "seed": [1, 2],
}


@pytest.mark.parametrize("seed", range(6))
def test_each_point_of_a_sweep_has_the_numbers_that_it_has_alone(seed):
    keys = np.random.default_rng(seed).choice(list(SWEPT), 3, replace=False).tolist()
    base = {"channels": {"count": 4, "p01": 0.2, "p11": 0.8}, "slots": 30, "replications": 9}
    base |= {"policies": ["myopic", "random", "fixed"], "regret_against": "random"}
    together = osasim.run(base | {"sweep": {key: SWEPT[key] for key in keys}}, "out")
    for values in itertools.product(*map(SWEPT.get, keys)):
        setting = dict(zip(keys, values, strict=True))
        alone, own = osasim.run(osasim.load(base, setting)), together.where(setting)
        for name in ("summary", "differences", "replications"):
            expected, found = alone.tables[name], own.tables[name]
            found = found[found["metric"].isin(alone.metrics)] if "metric" in found else found
            names = [key for key in ("policy", "versus", "metric", "replication") if key in found]
            found, expected = (each.set_index(names).sort_index() for each in (found[expected.columns], expected))
            pd.testing.assert_frame_equal(found, expected, check_exact=True, obj=f"{name} at {setting}")


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ({"channels.p01": [0.2, 1.5]}, "channels.p01 = 1.5"),
        ({"channels.count": [3, 1]}, "per_slot = 2: must be at most the 1 channels"),
        ({"channels.count": [3, 4]}, "sensing.miss has 3 values for 4"),
    ],
)
def test_a_point_is_checked_against_the_tables_that_are_not_swept(sweep, words):
    band = {"channels": {"count": 3, "p01": 0.2, "p11": 0.8}, "sweep": sweep}
    with pytest.raises(osasim.InputError, match=f"at sweep point.*{words}"):
        osasim.run(band | {"sensing": {"per_slot": 2, "miss": [0, 0.1, 0.2] if "miss" in words else 0}})


def test_a_swept_placement_sets_the_number_of_users_at_each_point():
    positions = {"placement": "poisson", "size_m": [100, 100], "density_per_km2": 500}
    tables = {"channels": {"count": 2, "p01": 0.2, "p11": 0.8}, "users": {"collision_flag": False}}
    tables |= {"topology": {"positions": positions, "interference_range": 30}}
    sweep = {"topology.positions": [positions, {"size_m": [100, 100]}]}
    counts = [point.scenario.users.count for point in osasim.load(tables | {"sweep": sweep}).points()]
    assert counts == [osasim.load(tables).users.count, 1]


def finite_arms(transitions):
    action = {"transitions": transitions, "rewards": 1}
    return {"channels": {"model": "finite", "count": 2, "passive": action, "active": action}, "slots": 20}


def test_a_large_sparse_matrix_is_stored_by_its_entries_and_runs_again():
    ring = np.roll(np.eye(200), 1, axis=1) * 0.7 + np.eye(200) * 0.3
    expected = osasim.run(finite_arms(ring), "out")
    assert max(Path("out", name).stat().st_size for name in ("scenario.toml", "results.json", "study.json")) < 60_000
    assert osasim.load("out/scenario.toml").channels[0].active.transitions == ring.tolist()
    assert osasim.dry_run("out/scenario.toml", "out")["jobs"].item() == 0
    assert_same(osasim.run("out/scenario.toml"), expected)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"rows": [0, 2]}, "2 is not one of the states"), ({"values": [1]}, "equally long"), ({"rows": [0, 0]}, "twice")],
)
def test_bad_entries_of_a_sparse_matrix_are_refused(change, words):
    with pytest.raises(osasim.InputError, match=f"passive.transitions: .*{words}"):
        osasim.load(finite_arms({"states": 2, "rows": [0, 1], "columns": [1, 1], "values": [1, 1]} | change))


def test_curves_are_the_same_however_few_a_task_may_hold(monkeypatch):
    expected = osasim.run("s.toml")
    monkeypatch.setattr(planning, "_CURVE_NUMBERS", 3000)
    assert_same(osasim.run("s.toml", "out", jobs=1), expected)
    assert len(list(Path("out").glob("jobs/*.parquet"))) > 4
