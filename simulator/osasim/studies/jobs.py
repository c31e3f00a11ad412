"""A job is some replications of one point, or of several that differ only in their Markov chains."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from osasim.metrics import Curve, Mean, Measured, Metric, common
from osasim.metrics.samples import column_names
from osasim.metrics.scores import Scores, curve_slots
from osasim.schema import Floats
from osasim.studies.experiment import Experiment
from osasim.studies.illustrations import illustrations, watchers
from osasim.studies.points import Points
from osasim.studies.references import Reference, computed_values, gap_reference
from osasim.studies.simulate import Engine, choose_engine, simulate
from osasim.studies.steady_state import settled

_USER_COLLISIONS = (common.USER_COLLISIONS.name, common.USER_COLLISION_PROBABILITY.name)


@dataclass(frozen=True)
class Job:
    points: Points
    replications: range
    engine: Engine | None

    def __getitem__(self, part: slice) -> "Job":
        return self.at(self.points[part])

    def at(self, points: Points) -> "Job":
        return Job(points, self.replications, self.engine)

    @property
    def slots(self) -> int:
        return self.points.scenario.slots * len(self.replications) * len(self.points)


def split(jobs: Iterable[Job], points: int) -> tuple[list[Job], list[Job]]:
    """The jobs of so many first points, and those of the rest."""
    before, after = [], []
    for job in jobs:
        if points >= len(job.points):
            before.append(job)
        elif points <= 0:
            after.append(job)
        else:
            before.append(job[:points])
            after.append(job[points:])
        points -= len(job.points)
    return before, after


@dataclass(frozen=True, eq=False)
class Done:
    """A finished job."""

    keys: list[str]
    first_replication: int
    values: dict[tuple[str, str], Floats]
    """By policy and column, as [point, replication]. The columns of a curve may have fewer replications."""
    facts: dict[str, Any]
    """What holds for each point as a whole, such as its metrics' declarations. The job with replication 0 has them.

    Any job may have `in_python`, with the reasons why.
    """

    @cached_property
    def replications(self) -> range:
        return range(self.first_replication, self.first_replication + next(iter(self.values.values())).shape[1])

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.keys)}

    def at(self, keys: list[str]) -> "Done":
        """Its part for some of its points."""
        if keys == self.keys:
            return self
        rows = [self._rows[key] for key in keys]
        return Done(keys, self.first_replication, {name: each[rows] for name, each in self.values.items()}, self.facts)


class Prepared(NamedTuple):
    experiment: Experiment
    reference: Reference | None


class _Preparation:
    """Building a policy may solve a DP, so the threads that share a point wait for one of them to do it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.prepared: Prepared | None = None


@lru_cache(maxsize=4)
def _preparation(point: Points) -> _Preparation:
    return _Preparation()


def prepare(points: Points, watch: Callable[[], None] = lambda: None) -> Prepared:
    """The first of them."""
    preparation = _preparation(points[:1])
    with preparation.lock:
        if not preparation.prepared:
            scenario = points.first_scenario()  # What it works out is freed with the preparation.
            preparation.prepared = Prepared(settled(scenario, watch), gap_reference(scenario))
        return preparation.prepared


def run_alone(job: Job, advance: Callable[[int], None]) -> Done:
    """A job of one point."""
    return finish(job, prepare(job.points, lambda: advance(0)), advance, {})


def finish(job: Job, prepared: Prepared, advance: Callable[[int], None], ready: dict[int, Scores]) -> Done:
    """`ready` has the scores of the policies that have been played already, by their places.

    For several points it has all of them.
    """
    experiment, reference = prepared
    watching = watchers(experiment) if job.points.illustrated and job.replications.start == 0 else []
    scenario, with_curves = experiment.scenario, job.points.curve_replications - job.replications.start
    told = _as_planned(advance, job, experiment)
    scores = simulate(experiment, job.replications, job.engine, told, watching, with_curves, ready)
    values: dict[tuple[str, str], Floats] = {}
    declared: dict[str, list[Metric]] = {}
    for listed, own in zip(experiment.policies, scores, strict=False):
        samples = dict(own.samples)
        if reference:
            samples |= {metric: Mean(gap) for metric, gap in reference.gaps(own.values["reward"]).items()}
        if with_curves > 0:
            samples |= _curves(own, scores[-1] if experiment.benchmark else None, scenario.slots)
        else:
            samples = {metric: each for metric, each in samples.items() if metric.pooling != "curve"}
        for metric, each in samples.items():
            kept = with_curves if metric.pooling == "curve" else None
            for name, column in zip(column_names(metric), each.columns(), strict=True):
                rows = column.reshape(len(job.points), -1)
                values[listed.label, name] = rows[:, :kept].copy() if kept and kept < len(column) else rows
        impossible = _USER_COLLISIONS if listed.keeps_users_apart(scenario) else ()
        declared[listed.label] = [metric.possible_if(metric.name not in impossible) for metric in samples]
    facts = _facts(job, experiment, reference, declared) if job.replications.start == 0 else {}
    if watching:
        facts["tables"] = illustrations(experiment, watching)
    if any(own.in_python for own in scores):
        facts["in_python"] = [
            f"{listed.label}: some of its code runs as plain Python, which is far slower: {note}"
            for listed, own in zip(experiment.everyone, scores, strict=True)
            for note in own.notes
        ]
    return Done(job.points.keys, job.replications.start, values, facts)


def _as_planned(advance: Callable[[int], None], job: Job, experiment: Experiment) -> Callable[[int], None]:
    """Progress is counted in the slots that the job was planned with, though a network may have chosen more."""
    planned, chosen, done = job.points.scenario.slots * len(job.points), experiment.scenario.slots, 0

    def scaled(slots: int) -> None:
        nonlocal done
        advance((done + slots) * planned // chosen - done * planned // chosen)
        done += slots

    return advance if planned == chosen else scaled


def _curves(own: Scores, benchmark: Scores | None, slots: int) -> Measured:
    marks = curve_slots(slots)
    throughput = next(metric for metric in own.samples if metric.name == common.THROUGHPUT.name)._replace(settles=None)
    recent = np.diff(own.totals, axis=0, prepend=0) / np.diff(marks, prepend=0)[:, None]
    curves = {
        throughput._replace(label="Throughput so far"): own.totals / marks[:, None],
        throughput._replace(name="recent_throughput"): recent,
    }
    if benchmark:
        curves[common.REGRET] = benchmark.rewards - own.rewards
    x, weight = tuple(marks.tolist()), np.ones(own.totals.shape[1])
    return {metric._replace(pooling="curve", x=x): Curve(values, weight) for metric, values in curves.items()}


def _facts(
    job: Job, experiment: Experiment, reference: Reference | None, declared: dict[str, list[Metric]]
) -> dict[str, Any]:
    benchmarks = {"regret": experiment.benchmark.label} if experiment.benchmark else {}
    if reference:
        benchmarks |= dict.fromkeys(("gap", "relative_gap"), reference.name)
    return {
        "slots": [experiment.scenario.slots, experiment.scenario.warmup_slots],
        "engine": choose_engine(experiment, job.engine),
        "ties": {listed.label: listed.ties for listed in experiment.policies},
        "notes": [f"{listed.label}: {note}" for listed in experiment.everyone for note in listed.notes],
        "benchmarks": benchmarks,
        "metrics": {policy: [metric.to_json() for metric in metrics] for policy, metrics in declared.items()},
        **(computed_values(experiment, reference) if job.points.detailed else {}),
    }
