"""`osasim.run`: simulate every point of a scenario, storing each task as it ends."""

import logging
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from osasim.cores import local_cores
from osasim.errors import InputError
from osasim.scenario.files import written_from
from osasim.scenario.loading import Source, load
from osasim.studies.executors import Executor, Progress, on_processes, on_threads, work_through
from osasim.studies.jobs import Done
from osasim.studies.planning import SET_UP_SECONDS, Backlog, rough_job_seconds
from osasim.studies.precision import gaps_left
from osasim.studies.replay import first_difference
from osasim.studies.simulate import Engine
from osasim.studies.store import claimed, holds_work, remove_if_unused, store_identity, store_task, stored_jobs
from osasim.studies.study import Study
from osasim.studies.tables import assemble
from osasim_analysis.results import Results
from osasim_analysis.storage import save_results

logger = logging.getLogger(__name__)

_PROCESS_START_SECONDS = 2.0


def run(
    scenario: Source,
    output: str | Path | Callable[[], Path] | None = None,
    *,
    engine: Engine | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: Progress = lambda done, added: None,
) -> Results:
    """Simulate a scenario. The numbers are the same for either engine and for any workers.

    With `output`, results are stored there, and what the folder already holds of the study is not run again.
    `jobs` is the number of local workers, by default one for each core. `scheduler` is a Dask `Client` or address.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs = {jobs}: must be at least 1")
    study = Study(load(scenario))
    backlog = Backlog.of(study.points[0], engine, jobs or local_cores())
    done: dict[str, list[Done]] = defaultdict(list)
    with ExitStack() as stack:
        client = None
        if scheduler is not None:
            from osasim.studies.cluster import connected, on_cluster

            client = stack.enter_context(connected(scheduler))
            backlog.workers = max(sum(client.nthreads().values()), backlog.workers)
        folder = None if output is None else Path(output() if callable(output) else output)
        if folder and callable(output):
            stack.callback(remove_if_unused, folder)
        if folder:
            stack.enter_context(claimed(folder, identity := study.identity()))
            stack.push(partial(_say_how_to_resume, folder))
            done = _reusable_jobs(folder, study, engine)
            store_identity(folder, identity)
        while gaps := gaps_left(study, done):
            backlog.add(gaps)
            progress(0, sum(points.scenario.slots * len(points) * len(gap) for points, gap in gaps))
            place = on_cluster(client, study, backlog.workers) if client else _local_executor(backlog, progress)
            with place as executor:
                for finished in work_through(backlog, executor, progress):
                    if folder:
                        store_task(folder, finished)
                    for job in finished:
                        for key in job.keys:
                            done[key].append(job)
                    if not client and backlog.engine != "event" and any("in_python" in job.facts for job in finished):
                        # Threads cannot share that work, so what is left is planned again, perhaps for processes.
                        backlog.engine = "event"
                        progress(0, -sum(job.slots for task in backlog.tasks for job in task))
                        backlog.tasks.clear()
        results = replace(assemble(study, done), folder=folder)
        if folder and study.files:
            tables = tomllib.loads(results.record["scenario_toml"])
            results.record["scenario_toml"] = tomli_w.dumps(
                written_from(folder, tables, study.scenario.folder, study.files)
            )
        if folder:
            save_results(results, folder)
    return results


def _reusable_jobs(folder: Path, study: Study, engine: Engine | None) -> dict[str, list[Done]]:
    done = stored_jobs(folder)
    if done and (difference := first_difference(study, done, engine)):
        raise InputError(
            f"{folder} holds results that this study does not repeat: {difference}. Code, or data that it reads, "
            "has changed, or it draws numbers that no seed controls; choose another output folder"
        )
    if reused := sum(len(job.replications) for own in done.values() for job in own):
        logger.info("Reusing %s replications stored in %s.", f"{reused:,}", folder)
    return done


def _say_how_to_resume(folder: Path, stopped_by: type[BaseException] | None, *details: Any) -> None:
    if stopped_by and issubclass(stopped_by, KeyboardInterrupt | OSError) and holds_work(folder):
        logger.info("The work so far is kept. To resume, repeat the command with -o %s", shlex.quote(folder.as_posix()))


def _local_executor(backlog: Backlog, progress: Progress) -> AbstractContextManager[Executor]:
    """Threads, unless so much time is spent in Python that it pays to start processes."""
    jobs, engine, workers = [job for task in backlog.tasks for job in task], backlog.engine, backlog.workers
    in_python = sum(SET_UP_SECONDS * backlog.set_ups(job.points) * len(job.points.scenario.policies) for job in jobs)
    if engine == "event":
        in_python += sum(rough_job_seconds(job, engine) for job in jobs)
    if workers > 1 and len(backlog.tasks) > 2 and in_python > 2 * _PROCESS_START_SECONDS:
        return on_processes(workers)
    return on_threads(1 if engine == "event" else workers, lambda slots: progress(slots, 0))
