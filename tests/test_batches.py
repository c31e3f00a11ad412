"""Points of a sweep that differ only in their Markov chains, and so are run and pooled together."""

import pickle

import numpy as np
import pandas as pd
import pytest

import osasim
from osasim.compiling.digest import digest
from osasim.policies.registry import BUILT_IN
from osasim.slotted.points import run_points
from osasim.studies import batches, cluster, replay, study
from osasim.studies.experiment import set_up
from osasim.studies.jobs import Job

GROUPS = [{"count": 3, "p01": 0.2, "p11": 0.8}, {"count": 2, "p01": [0.5, 0.1], "p11": 0.4, "start": 0.9}]
BASE = {"channels": GROUPS, "slots": 150, "replications": 9, "policies": ["myopic", "random"]}
CROSSED = {"channels.0.p01": [0, 0.1, 0.6, 0.7, 1], "seed": [1, 2], "channels.1.p11": [0.2, 0.9, 1.0]}


@pytest.fixture(autouse=True)
def _as_in_a_large_sweep(monkeypatch):
    monkeypatch.setattr(study, "_MOST_DETAILED_POINTS", 0)


@pytest.fixture
def widths(monkeypatch):
    """The number of points in each batch."""
    seen = []

    def watched(scenario, chains, *rest):
        seen.append(chains.start.shape[1])
        return run_points(scenario, chains, *rest)

    monkeypatch.setattr(batches, "run_points", watched)
    return seen


def assert_as_singly(results, tables):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "chain_keys", lambda swept: [])
        expected = osasim.run(tables, jobs=1)
    assert results.record == expected.record
    assert results.tables.keys() == expected.tables.keys()
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(results.tables[name], table, check_exact=True, obj=name)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"replications": 1},
        {"replications": 150, "slots": 8, "sensing": {"miss": 0.002}, "metrics": ["age", "switches"]},
        {"users": {"count": 2}, "sensing": {"miss": 0.1}, "policies": ["myopic", "whittle", "random", "ucb"]},
        {"policies": ["ucb", "fixed"]},
        {"policies": ["myopic", {"name": "myopic", "assumes": {"p01": [0.1, 0.1, 0.1, 0.5, 0.1]}}]},
        {"precision": {"relative": 0.02}},
        {"gap_to": "bound", "slots": 8},
        {"sweep": {"channels.1.p01.0": [0.3, 0.4, 0.5], "sensing.miss": [0, 0.01], "channels.start": [0.2, 0.3]}},
        {"sweep": {"channels.p01": [0.3, 0.4, 0.5], "channels.1.p01": [[0.1, 0.2], [0.3, 0.4], [0, 0.5], 0.7, "0.8"]}},
        {"sweep": {"channels.0.p01": [0.1, 0.2, 0.3, 0.4]}, "channels": GROUPS[:1] * 2, "policies": ["whittle"]},
    ],
    ids=str,
)
def test_points_have_the_numbers_that_they_have_alone(changes, widths):
    tables = BASE | {"sweep": CROSSED} | changes
    together = osasim.run(tables, jobs=1)
    assert widths
    assert_as_singly(together, tables)


def test_points_with_curves_have_the_numbers_that_they_have_alone(widths, monkeypatch):
    monkeypatch.setattr(study, "_MOST_DETAILED_POINTS", 64)
    together = osasim.run(BASE | {"sweep": CROSSED}, jobs=1)
    assert max(widths) > 2 and len(together.curves)
    assert_as_singly(together, BASE | {"sweep": CROSSED})


def test_a_sweep_is_extended_by_points_and_replications(widths, monkeypatch):
    monkeypatch.setattr(replay, "_SECONDS", -1)
    osasim.run(BASE | {"sweep": {"channels.p11": [0.1, 0.3, 0.5, 0.7]}}, "out", jobs=1)
    larger = BASE | {"replications": 14, "sweep": {"channels.p11": [0.9, 0.7, 0.6, 0.5, 0.4, 0.3, 0.1]}}
    widths.clear()
    grown = osasim.run(larger, "out", jobs=1)
    assert sorted(widths) == [2, 4]
    assert_as_singly(grown, larger)
    assert_as_singly(osasim.run(larger, "out"), larger)
    assert osasim.dry_run(larger, "out")["jobs"].item() == 0


@pytest.mark.parametrize("bad", [1.5, -0.1, np.nan, True, "often", None, [0.2, 0.3], [0.2, 0.3, 7.0], 0])
def test_a_bad_point_is_refused_as_it_is_alone(bad):
    tables = {"channels": {"count": 3, "p01": 0.2, "p11": 1}}
    with pytest.raises(osasim.InputError) as alone:
        osasim.load(tables, {"channels.p01": bad})
    with pytest.raises(osasim.InputError) as swept:
        study.Study(osasim.load(tables | {"sweep": {"channels.p01": [0.1, 1, [0.1, 0.2, 0.3], 0.2, bad, 2.5]}}))
    assert str(swept.value) == f"scenario: at sweep point { ({'channels.p01': bad}) }: {alone.value}"


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_policy_that_is_built_once_is_the_same_on_any_chain(name):
    chains = [{"p01": 0.2, "p11": 0.8}, {"p01": 0.7, "p11": 0.3}, {"p01": [0.1, 0.5, 0.9], "p11": [0.6, 0.5, 0.2]}]
    built = set()
    for chain in chains:
        tables = {"channels": {"count": 3, **chain}, "slots": 5, "policies": [name], "regret_against": "random"}
        try:
            (points,) = study.Study(osasim.load(tables)).points
            experiment = set_up(points.scenario)
        except osasim.InputError:
            built.add(None)
            continue
        policy = experiment.policies[0].groups[0].policy
        same = policy.choose, policy.learn, policy.note, digest(policy.plan)
        built.add(same if batches.serves_all(experiment, points) else None)
    assert len(built) == 1


def test_a_worker_elsewhere_is_sent_the_chains():
    (points,) = study.Study(osasim.load(BASE | {"sweep": {"channels.p11": [0.1, 0.3, 0.5]}})).points
    parcel = pickle.loads(pickle.dumps(cluster._Parcel([Job(points[1:], range(9), None)])))
    (done,) = cluster._run_parcel(parcel, cluster._Files({})).done
    for p11, found in zip((0.3, 0.5), done.values["myopic", "throughput"], strict=True):
        alone = osasim.run(osasim.load(BASE, {"channels.p11": p11})).replications
        assert found.tolist() == alone.loc[alone["policy"] == "myopic", "throughput"].tolist()
