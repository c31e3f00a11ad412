"""Users' files and finished work survive, and a colleague's file does only what it appears to."""

import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import osasim
from osasim.cli import main
from osasim.studies import planning, tasks

BAND = 'slots = 20\nreplications = 4\npolicies = ["myopic"]\n[channels]\ncount = 2\np01 = 0.2\np11 = 0.8\n'


@pytest.fixture(autouse=True)
def _scenario(_work_in_an_empty_folder):
    Path("s.toml").write_text(BAND)


@pytest.mark.parametrize(
    ("arguments", "mine"),
    [
        ("report out -o thesis.tex", "thesis.tex"),
        ("report out -o page.html", "page-summary.csv"),
        ("plot out -o .", "throughput.png"),
        ("run s.toml --log log.csv", "log.csv"),
        ("index s.toml --figure index.png", "index.png"),
        ("search s.toml -o worst.toml", "worst.toml"),
        ("reproduce zhao-2008 -o notes", "notes"),
        ("new notes --from zhao-2008", "notes"),
    ],
)
def test_no_output_overwrites_a_users_file(command, arguments, mine):
    osasim.run("s.toml", "out")
    Path(mine).write_text("mine")
    before = set(Path().iterdir())
    assert f"{mine} already exists" in command(*arguments.split(), exit_code=2).stderr
    assert Path(mine).read_text() == "mine"
    assert set(Path().iterdir()) == before


def test_a_report_replaces_itself_until_it_is_edited(command):
    osasim.run("s.toml", "out")
    for _ in range(2):
        command("report", "out", "-o", "page.html")
    Path("page-summary.tex").write_text("mine")
    assert "page-summary.tex already" in command("report", "out", "-o", "page.html", exit_code=2).stderr


def test_the_figures_of_an_older_release_can_be_redrawn(command):
    shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", "old")
    Path("old/figures").mkdir()
    Path("old/figures/throughput-by-channels-count.png").write_text("old")
    assert Path(command("plot", "old").stdout.strip()).read_bytes().startswith(b"\x89PNG")


def test_extending_keeps_the_users_files_and_nothing_stale(command):
    command("run", "s.toml", "-o", "out", "--format", "pdf")
    command("report", "out")
    mine = [Path("out", name) for name in ("tables/mine.parquet", "jobs/mine.parquet", "figures/mine.pdf", "a.tex")]
    for path in mine:
        path.write_text("mine")
    derived = [Path("out", name) for name in ("figures/throughput.pdf", "report.html", "report-summary.tex")]
    osasim.run("s.toml", "out")
    assert all(path.exists() for path in derived)
    osasim.run(osasim.load("s.toml", {"replications": 5}), "out")
    assert not any(path.exists() for path in derived)
    assert all(path.read_text() == "mine" for path in mine)


def test_neither_a_full_disk_at_the_first_job_nor_hidden_files_block_a_folder(command, monkeypatch):
    def full_at_the_first_job(descriptor):
        if Path("out/jobs").exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_at_the_first_job)
        assert "No space" in command("run", "s.toml", "-o", "out", "--set", "seed=1", exit_code=2).stderr
    expected = osasim.run("s.toml", "out").summary
    for path in list(Path("out").rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert osasim.run("s.toml", "out").summary.equals(expected)


def test_without_locks_a_run_resumes_and_work_done_twice_counts_once(monkeypatch):
    def no_locks(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    osasim.run("s.toml", "out")
    Path("out/.lock").touch()  # as a killed run leaves it
    shutil.copy(next(Path("out/jobs").iterdir()), f"out/jobs/{'0' * 32}.parquet")
    larger = osasim.load("s.toml", {"replications": 9})
    assert osasim.run(larger, "out").replications.equals(osasim.run(larger).replications)


def test_a_label_that_the_console_lacks_loses_nothing():
    arguments = ["run", "s.toml", "-o", "out", "--set", "policies.0.label=\N{GREEK SMALL LETTER EPSILON}-greedy"]
    result = CliRunner(charset="cp1252").invoke(main, arguments, catch_exceptions=False)
    assert r"\u03b5-greedy" in result.stdout
    assert Path("out/figures/throughput.png").exists()


def test_a_slow_policy_is_cut_into_short_jobs_that_an_interrupt_keeps(monkeypatch):
    for module in (planning, tasks):
        monkeypatch.setattr(module, "LONGEST_SECONDS", 0.2)
    monkeypatch.setattr(tasks, "_TIMED_SECONDS", 0.05)
    monkeypatch.setattr(planning, "TASK_SECONDS", 0.1)
    monkeypatch.setattr("osasim.slotted.lanes._STRIDE_SECONDS", 0.015)
    slots = []

    class Slow:
        def choose(self, view):
            slots.append(view.slot)
            time.sleep(0.001)
            return 0

    def interrupt(done, added):
        if any(Path("out").glob("jobs/*.parquet")):
            raise KeyboardInterrupt

    scenario = osasim.load("s.toml", {"policies": [Slow], "replications": 1000})
    with pytest.raises(KeyboardInterrupt):
        osasim.run(scenario, "out", jobs=1, progress=interrupt)
    assert slots.count(0) < 200  # The rough plan has all 1000 in one job.

    told = []
    scenario = scenario.replace({"replications": 40})
    results = osasim.run(scenario, jobs=1, progress=lambda *pair: told.append(pair))
    assert results.replications.equals(
        osasim.run(scenario.replace({"policies": [{"name": "fixed", "label": "Slow"}]})).replications
    )
    assert sum(done for done, _ in told) == sum(added for _, added in told) > 40 * 20


def test_workers_end_with_a_killed_run():
    Path("mine.py").write_text(
        "import os, time\nclass Stay:\n    def choose(self, view):\n"
        "        if os.getpid() != int(os.environ['RUN']):\n"
        "            print(os.getpid(), flush=True)\n            time.sleep(40)\n            os._exit(0)\n"
        "        return 0\n"
    )
    script = (
        "import os, osasim; from osasim.experiments import run; os.environ['RUN'] = str(os.getpid())\n"
        "run._PROCESS_START_SECONDS = 0\n"
        "osasim.run(osasim.load('s.toml', {'policies': ['mine.py:Stay'], 'replications': 800, 'slots': 9000}), jobs=2)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.kill()
        process.communicate(timeout=30)  # The pipe closes when the last worker ends.


@pytest.mark.parametrize("name", ["bound", "index", "check"])
def test_a_command_that_runs_no_policy_does_not_run_its_file(command, name):
    Path("mine.py").write_text("open('ran', 'w').close()\ndef score(belief):\n    return belief\n")
    command(name, "s.toml", "--set", "policies=mine.py:score", "--set", "sweep.slots=[5,6]")
    assert not Path("ran").exists()


def test_only_a_py_file_is_run(command):
    Path("notes.txt").write_text("open('ran', 'w').close()")
    assert "must end in .py" in command("run", "s.toml", "--set", "policies=notes.txt:a", exit_code=2).stderr


@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        ('options = { output = "elsewhere" }', "cannot give run the option 'output'"),
        ('options = { scheduler = "no address" }', "cannot give run the option 'scheduler'"),
        ('command = "search", options = { output = "elsewhere" }', "cannot give search the option 'output'"),
        ('command = "fit"', "unknown command 'fit'"),
    ],
)
def test_a_claims_file_can_neither_write_nor_connect(command, experiment, words):
    Path("claims.toml").write_text(
        f'title = ""\ncitation = ""\nexperiments.a = {{ scenario = "s.toml", {experiment} }}\n'
        '[[claim]]\nclaim = ""\nprovenance = "theory"\nvalue = "a()"\nexpected = 0'
    )
    assert words in command("reproduce", ".", "-o", "out", exit_code=2).stderr
    assert not Path("elsewhere").exists()
