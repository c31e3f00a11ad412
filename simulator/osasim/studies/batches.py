"""Running the small points of a job side by side, in one batch of lanes."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from osasim.scenario.chains import chains_at
from osasim.slotted.points import run_points, shared_steps
from osasim.studies.experiment import Experiment
from osasim.studies.jobs import Done, Job, Prepared, finish, prepare
from osasim.studies.points import Points

_MOST_LANE_STATES, _MOST_WORK = 2**15, 10**6
"""Channels x lanes in a batch; and slots x channels x lanes at a point, above which setting it up hardly counts."""
_GATHERING_SECONDS = 0.3

Advance = Callable[[int], None]


def room(job: Job, experiment: Experiment) -> int:
    """How many of its points a batch has room for."""
    scenario, replications = experiment.scenario, len(job.replications)
    states = scenario.band.size * scenario.users.count * replications
    if job.engine or scenario.users.come_and_go or states * scenario.slots > _MOST_WORK:
        return 1
    return min(_MOST_LANE_STATES // states, experiment.most_replications // replications)


def serves_all(experiment: Experiment, points: Points) -> bool:
    """Whether nothing has to be built or computed again for another chain."""
    planned = any(group.policy.plans for listed in experiment.everyone for group in listed.groups)
    return all(_steps(experiment)) and not (planned or points.detailed)


def run_together(job: Job, advance: Advance) -> list[Done]:
    """Some of its first points, or none."""
    if len(job.points) < 2 or job.points.illustrated:
        return []
    leader = prepare(job.points)
    if (most := room(job, leader.experiment)) < 2 or not any(_steps(leader.experiment)):
        return []
    if serves_all(leader.experiment, job.points):
        return _run_batch(job[:most], [leader], advance)
    alike: dict[Any, dict[Points, Prepared]] = defaultdict(dict)
    began = time.monotonic()
    for point in job.points[:most].singly():
        prepared = prepare(point)
        alike[_steps(prepared.experiment)][point] = prepared
        if time.monotonic() - began > _GATHERING_SECONDS:  # Some policy is slow to build.
            break
    done = []
    for batch in alike.values():
        points = job.points.only(point.first for point in batch)
        done += _run_batch(job.at(points), list(batch.values()), advance)
    return done


def _steps(experiment: Experiment) -> tuple[Any, ...]:
    return tuple(shared_steps(experiment.scenario, listed) for listed in experiment.everyone)


def _run_batch(job: Job, prepared: list[Prepared], advance: Advance) -> list[Done]:
    """The policies that all its points share are played together, and any others point by point."""
    experiment, count = prepared[0].experiment, len(job.replications)
    shared = {place: experiment.everyone[place] for place, steps in enumerate(_steps(experiment)) if steps}
    chains = chains_at(experiment.scenario, [member.chains for member in job.points.members])
    ready = dict(
        zip(shared, run_points(experiment.scenario, chains, [*shared.values()], job.replications), strict=True)
    )
    if len(shared) == len(experiment.everyone) and not job.points.detailed:
        return [finish(job, prepared[0], advance, ready)]
    done = []
    for row, (point, own) in enumerate(zip(job.points.singly(), prepared, strict=True)):
        lanes = slice(row * count, (row + 1) * count)
        done.append(finish(job.at(point), own, advance, {place: each.some(lanes) for place, each in ready.items()}))
    return done
