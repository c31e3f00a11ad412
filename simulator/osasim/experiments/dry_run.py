"""How much work a study is, from a short trial of a few of its points."""

import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from osasim.cores import local_cores
from osasim.scenario import Scenario
from osasim.scenario.loading import Source, load
from osasim.slotted.lanes import best_width
from osasim.studies.jobs import Done
from osasim.studies.planning import Backlog, rough_job_seconds, rough_seconds
from osasim.studies.precision import gaps_left
from osasim.studies.simulate import Engine, simulate
from osasim.studies.steady_state import settled
from osasim.studies.store import check_folder, stored_jobs
from osasim.studies.study import Study

_TRIAL_SECONDS = 0.1


class _LongEnoughError(Exception):
    pass


def dry_run(
    scenario: Source, output: str | Path | None = None, *, engine: Engine | None = None, jobs: int | None = None
) -> pd.DataFrame:
    """Estimate the size and duration of a run.

    One row: points, jobs, workers and seconds. Nothing is written, and what `output` holds is not counted.
    """
    study, workers = Study(load(scenario)), jobs or local_cores()
    done: dict[str, list[Done]] = defaultdict(list)
    if output is not None:
        check_folder(Path(output), study.identity())
        done = stored_jobs(Path(output))
    backlog, points = Backlog.of(study.points[0], engine, workers), study.singly()
    backlog.add(gaps_left(study, done))
    planned = [job for task in backlog.tasks for job in task]
    tried = dict.fromkeys(points[place] for place in (0, len(points) // 2, -1))
    building, slowness = np.mean([_trial(point.first_scenario(), backlog.engine) for point in tried], axis=0)
    built = sum(map(backlog.set_ups, {job.points for job in planned}))
    rough = sum(rough_job_seconds(job, backlog.engine) for job in planned)
    jobs = sum(len(job.points) for job in planned)
    seconds = (building * built + slowness * rough) / max(1, min(workers, jobs))
    return pd.DataFrame([{"points": len(points), "jobs": jobs, "workers": workers, "seconds": float(f"{seconds:.2g}")}])


def _trial(scenario: Scenario, engine: Engine) -> tuple[float, float]:
    """The seconds that building the policies takes, and the true cost of a slot as a multiple of the rough one."""
    start, slots = time.perf_counter(), 0
    experiment = settled(scenario)
    building = time.perf_counter() - start

    def advance(more: int) -> None:
        nonlocal slots
        slots += more
        if time.perf_counter() - start > _TRIAL_SECONDS:
            raise _LongEnoughError

    for _ in ("compiling", "timed"):
        start, slots = time.perf_counter(), 0
        with suppress(_LongEnoughError):
            simulate(experiment, range(min(scenario.replications, best_width(scenario))), engine, advance)
    return building, (time.perf_counter() - start) / (
        rough_seconds(scenario, engine) * slots / experiment.scenario.slots
    )
