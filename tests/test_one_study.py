"""A resumed study is one study, whatever was edited or moved in between."""

import pickle
import shutil
import sys
from pathlib import Path

import pytest

import osasim
from osasim.studies import cluster, replay
from osasim.studies.jobs import Job
from osasim.studies.study import Study

# Channel 1 is always idle and channel 0 never, so the throughput is the channel chosen.
BAND = {"slots": 10, "replications": 4, "channels": {"p01": [0, 1], "p11": [0, 1]}}
STAY = "\nclass Stay:\n    def choose(self, view):\n        {}\n"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def chosen(policy="own/mine.py:Stay", output=None, **keys):
    return osasim.run(BAND | {"policies": [policy]} | keys, output).rows("summary", "throughput")["mean"].tolist()


@pytest.mark.parametrize(
    "source",
    [
        "from parts.deep import wanted" + STAY.format("return wanted.CHANNEL"),
        "import parts.relay" + STAY.format("return parts.relay.CHANNEL"),
        STAY.format("from parts.deep.wanted import CHANNEL; return CHANNEL"),
        "import importlib\nwanted = importlib.import_module('parts.deep.wanted')"
        + STAY.format("return wanted.CHANNEL"),
        "import sys\nsys.path.insert(0, __file__[:-7] + 'parts/deep')\nimport wanted"
        + STAY.format("return wanted.CHANNEL"),
    ],
)
def test_a_module_in_a_subfolder_is_reloaded_and_is_part_of_the_study(source, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    write("own/mine.py", source)
    write("own/parts/__init__.py", "")
    write("own/parts/relay.py", "from .deep.wanted import *")
    write("own/parts/deep/wanted.py", "CHANNEL = 0")
    assert chosen(output="out") == [0]
    write("own/parts/deep/wanted.py", "CHANNEL = 1")
    assert chosen() == [1]
    with pytest.raises(osasim.InputError, match=r"wanted\.py was edited"):
        chosen(output="out")


@pytest.mark.parametrize(
    "source", ["import utils" + STAY.format("return utils.CHANNEL"), STAY.format("import utils; return utils.CHANNEL")]
)
def test_the_module_beside_a_policy_wins_and_the_sessions_own_stays(source, monkeypatch):
    for folder, channel in (("", 7), ("own/", 1), ("other/", 0)):
        write(f"{folder}utils.py", f"CHANNEL = {channel}")
        write(f"{folder}mine.py", source)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "utils", raising=False)
    import utils

    assert chosen(policies=[{"name": "own/mine.py:Stay", "label": "a"}, "other/mine.py:Stay"]) == [1, 0]
    assert sys.modules.pop("utils") is utils


def test_edited_data_that_shows_at_one_point_is_refused_and_nothing_changes():
    write("own/mine.py", "TABLE = open('table.txt').read()" + STAY.format("return int(TABLE[view.slots - 10])"))
    write("table.txt", "00000")
    sweep = {"slots": [10, 11, 12, 13, 14]}
    assert chosen(output="out", sweep=sweep) == [0] * 5
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    write("table.txt", "00100")
    with pytest.raises(osasim.InputError, match=r'was 0 and is now 1, in replication 0 at \{"slots": 12\}'):
        chosen(output="out", sweep=sweep, replications=8)
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


def test_replay_finds_an_edit_that_shows_in_few_replications(monkeypatch):
    monkeypatch.setattr(replay, "_SECONDS", 60)
    write("own/mine.py", "RISK = float(open('risk').read())" + STAY.format("return int(view.rng.random() < RISK)"))
    write("risk", "0")
    chosen(output="out", slots=1, replications=200)
    write("risk", "0.02")
    with pytest.raises(osasim.InputError, match="does not repeat"):
        chosen(output="out", slots=1, replications=201)


def test_an_edited_class_from_python_is_refused():
    class Stay:
        def choose(self, view):
            return 0

    chosen(Stay, "out")
    Stay.choose = lambda self, view: 1
    with pytest.raises(osasim.InputError, match="choose another output folder"):
        chosen(Stay, "out", replications=8)


def test_lambdas_that_differ_only_in_their_argument_are_two_studies():
    chosen(lambda belief: belief, "out")
    with pytest.raises(osasim.InputError, match="choose another output folder"):
        chosen(lambda age: age, "out", replications=8)


@pytest.mark.parametrize(
    "sweep", ["", '[sweep]\n"channels.file" = ["data/a.csv", "b.csv"]\n"policies.0" = ["mine.py:Stay", "random"]']
)
def test_a_moved_project_resumes_and_repeats(sweep, command, records):
    write("here/mine.py", STAY.format("return 1"))
    write("here/data/a.csv", "1,0\n0,1\n1,1\n0,0\n" * 5)
    write("here/b.csv", "1,0\n0,1\n1,1\n0,1\n" * 5)
    channels = '[channels]\nmodel = "trace"\nfile = "data/a.csv"\nidle_value = 1\n'
    write("here/s.toml", f'replications = 2\npolicies = ["mine.py:Stay"]\n{channels}{sweep}')
    means = osasim.run("here/s.toml", "here/out").summary["mean"].tolist()
    shutil.move("here", "there")
    assert osasim.run("there/out/scenario.toml").summary["mean"].tolist() == means
    for scenario in ("there/s.toml", "there/out/scenario.toml"):
        assert osasim.dry_run(scenario, "there/out")["jobs"].item() == 0
        assert osasim.run(scenario, "there/out").summary["mean"].tolist() == means


def test_what_is_sent_to_a_worker_has_no_path_of_this_platform():
    write("a.csv", "1,0\n0,1\n1,1\n0,0\n")
    study = Study(osasim.load({"channels": {"model": "trace", "file": "a.csv", "idle_value": 1}}))
    parcel = cluster._Parcel([Job(study.points[0], range(1), None)])
    assert type(Path()).__name__.encode() not in pickle.dumps(parcel).replace(b"PurePosixPath", b"")


@pytest.mark.parametrize(
    ("sweep", "overrides", "key"),
    [
        ({"channels.1.p11": [0.5, 0.6], "channels.p11": [0.7, 0.9]}, {}, "channels.1.p11"),
        ({"channels.p11": [0.5], "channels.0.p11": [0.7], "channels.1.p11": [0.7]}, {}, "channels.p11"),
        ({"policies.fixed.channel": [0, 1], "policies": [["fixed"], ["myopic"]]}, {}, "policies.fixed.channel"),
        ({"policies.fixed.channel": [0, 1], "policies.0.channel": [1, 0]}, {}, "policies.fixed.channel"),
        ({"sensing": [{"miss": 0.1}, {"miss": 0.2}], "sensing.miss": [0.3]}, {}, "sensing"),
        ({"channels.p11": [0.5], "channels": {"p11": [0.6]}}, {}, "sweep.channels.p11"),
        ({"channels.p11": [0.7, 0.9]}, {"channels.0.p11": 0.5}, "channels.0.p11"),
        ({"policies": [["fixed"], ["myopic"]]}, {"policies.fixed.channel": 1}, "policies.fixed.channel"),
        ({}, {"seed": 1, "sweep.seed": [2, 3]}, "seed"),
    ],
)
def test_a_key_that_an_axis_overwrites_is_refused(sweep, overrides, key):
    groups = [{"count": 1, "p01": 0.2, "p11": 0.8}] * 2
    with pytest.raises(osasim.InputError, match=f"^{key} (would have no effect|is given twice|is both set)"):
        osasim.load({"channels": groups, "policies": ["fixed"], "sweep": sweep}, overrides)


def test_an_axis_may_refine_an_earlier_key_and_be_replaced():
    groups = [{"count": 1, "p01": 0.2, "p11": 0.8}] * 2
    sweep = {"channels": {"p11": [0.1]}, "channels.1.p11": [0.7]}
    scenario = osasim.load({"channels": groups, "sweep": sweep}, {"sweep.channels.p11": [0.5, 0.6]})
    assert [[group.p11 for group in each.channels] for _, each in scenario.points()] == [[0.5, 0.7], [0.6, 0.7]]
