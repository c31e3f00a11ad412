"""Cutting the replications that are still missing into jobs, and jobs into tasks.

No result depends on the cut, so it is free to follow the number of workers.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Self

from osasim.metrics.scores import CURVE_POINTS
from osasim.network.limits import rough_events
from osasim.scenario import Scenario
from osasim.slotted.lanes import best_width
from osasim.studies.batches import serves_all
from osasim.studies.jobs import Done, Job, prepare, split
from osasim.studies.points import Points
from osasim.studies.simulate import Engine, choose_engine

TASK_SECONDS = 0.4
"""Long enough that storing a task costs little, and short enough that losing one does too."""
LONGEST_SECONDS = 10 * TASK_SECONDS
"""What a job may grow to for the sake of filling SIMD lanes."""
SET_UP_SECONDS = 5e-4
"""The Python that surrounds one policy's part in a job."""
_CURVE_NUMBERS = 4 * 10**6
"""The most that a task notes for one curve of all policies, since joining and storing them takes several copies."""

Gap = tuple[Points, range]


def rough_seconds(scenario: Scenario, engine: Engine) -> float:
    """For one replication, good to a factor of a few for simple policies."""
    if scenario.needs_network:
        return (1e-5 if engine == "event" else 4e-7) * rough_events(scenario) * len(scenario.policies)
    per_slot = 5e-9 + 6e-10 * scenario.band.size if engine == "slotted" else 1e-5
    return per_slot * scenario.slots * scenario.users.count * len(scenario.policies)


def rough_job_seconds(job: Job, engine: Engine) -> float:
    return rough_seconds(job.points.scenario, engine) * len(job.replications) * len(job.points)


def missing(done: list[Done], wanted: int) -> Iterator[range]:
    reached = 0
    for stored in sorted((job.replications for job in done), key=lambda each: each.start):
        if reached < min(stored.start, wanted):
            yield range(reached, min(stored.start, wanted))
        reached = max(reached, stored.stop)
    if reached < wanted:
        yield range(reached, wanted)


@dataclass
class Backlog:
    """The tasks that have not started. They are cut again as their true length becomes known."""

    engine: Engine
    wanted_engine: Engine | None
    workers: int
    built_once: bool
    """Points that differ only in their chains are set up once for all, to judge by the study's first."""
    tasks: deque[list[Job]] = field(default_factory=deque)
    measured: dict[str, float] = field(default_factory=dict)
    """The seconds for one replication, at the points where the rough figure has proved too low."""

    @classmethod
    def of(cls, first: Points, engine: Engine | None, workers: int) -> Self:
        experiment = prepare(first).experiment
        return cls(choose_engine(experiment, engine), engine, workers, not engine and serves_all(experiment, first))

    def add(self, gaps: list[Gap]) -> None:
        self.tasks.extendleft(reversed(self._plan(gaps)))

    def take(self) -> list[Job]:
        while any(map(self._is_too_long, task := self.tasks.popleft())):
            self.add([(job.points, job.replications) for job in task])
        return task

    def hand_back(self, jobs: list[Job], seconds_each: float | None) -> None:
        """The jobs that a task had no time for, and the pace of the first point if it was tried."""
        if seconds_each:
            self.measured[jobs[0].points.first.key] = seconds_each
        self.tasks.extendleft(filter(None, reversed(split(jobs, sum(len(job.points) for job in jobs) // 2))))

    def set_ups(self, points: Points) -> int:
        return 1 if self.built_once else len(points)

    def _is_too_long(self, job: Job) -> bool:
        replications = len(job.replications)
        return replications > 1 and self.measured.get(job.points.first.key, 0) * replications > 1.5 * LONGEST_SECONDS

    def _plan(self, gaps: list[Gap]) -> list[list[Job]]:
        """Tasks of similar length, enough of them to keep every worker busy to the end."""
        gaps = [part for points, gap in gaps for part in _with_few_curves(points, gap)]
        costs = [self.measured.get(each.first.key) or rough_seconds(each.scenario, self.engine) for each, _ in gaps]
        total = sum(self._seconds(cost, *gap) for cost, gap in zip(costs, gaps, strict=True))
        share, several = max(total / self.workers, 0.005), sum(len(points) for points, _ in gaps) >= self.workers * 4
        tasks: list[list[Job]] = []
        filled, noted = math.inf, 0
        for cost, whole in zip(costs, gaps, strict=True):
            for points, part in self._parts(cost, *whole, share, several):
                seconds, numbers = self._seconds(cost, points, part), _curve_numbers(points, part)
                if filled + seconds > min(TASK_SECONDS, share) * 1.2 or noted + numbers > _CURVE_NUMBERS:
                    tasks.append([])
                    filled = noted = 0
                tasks[-1].append(Job(points, part, self.wanted_engine))
                filled, noted = filled + seconds, noted + numbers
        return tasks

    def _seconds(self, cost: float, points: Points, replications: range) -> float:
        return cost * len(replications) * len(points) + SET_UP_SECONDS * self.set_ups(points)

    def _parts(self, cost: float, points: Points, gap: range, share: float, several: bool) -> list[Gap]:
        """Cut between points, and between replications only where one point is too long for a task."""
        task_seconds, workers = min(TASK_SECONDS, share), self.workers
        if cost * len(gap) <= task_seconds:
            most = math.ceil(len(points) / math.ceil(self._seconds(cost, points, gap) / task_seconds))
            return [(points[first : first + most], gap) for first in range(0, len(points), most)]
        width = best_width(points.scenario)
        # Narrow jobs waste SIMD lanes, which only an idle worker makes worth while.
        narrowest = 1 if self.engine != "slotted" else min(width // 2, min(share, LONGEST_SECONDS) / cost)
        pieces = math.ceil(len(gap) / max(task_seconds / cost, narrowest, 1) - 0.05) or 1
        if pieces > 1 and not several:
            pieces = min(len(gap), -(-pieces // workers) * workers)
        return list(product(points.singly(), _cut(gap, pieces, width)))


def _curve_numbers(points: Points, replications: range) -> int:
    kept = max(min(replications.stop, points.curve_replications) - replications.start, 0)
    return kept * min(points.scenario.slots, CURVE_POINTS) * len(points.scenario.policies) * len(points)


def _with_few_curves(points: Points, gap: range) -> Iterator[Gap]:
    for own in points.singly() if _curve_numbers(points, gap) > _CURVE_NUMBERS else [points]:
        left = gap
        while len(left) > 1 and _curve_numbers(own, left) > _CURVE_NUMBERS:
            most = max(_CURVE_NUMBERS // _curve_numbers(own, left[:1]), 1)
            yield own, left[:most]
            left = left[most:]
        yield own, left


def _cut(whole: range, pieces: int, width: int) -> Iterator[range]:
    """Nearly equal parts, in whole batches or vectors of lanes where they are wide enough."""
    vector = max(lanes for lanes in (1, 16, width) if lanes == 1 or len(whole) >= 3 * lanes * pieces)
    edges = [round(len(whole) * piece / pieces / vector) * vector for piece in range(pieces)]
    return (whole[first:last] for first, last in pairwise([*edges, len(whole)]))
