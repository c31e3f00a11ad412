"""Running tasks on a Dask cluster, whose workers need share no files with this machine."""

import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import osasim
from osasim.errors import InputError
from osasim.scenario import Scenario
from osasim.scenario.files import renamed
from osasim.studies.executors import Executor, WorkerLostError
from osasim.studies.jobs import Job
from osasim.studies.points import Points
from osasim.studies.study import Study
from osasim.studies.tasks import Report, run_task
from osasim_analysis.files import slug

_CONNECT_SECONDS = 10
_QUEUED_TASKS = 1000
"""For the workers that join later, and for a cluster that grows with its queue."""


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """The user's own `Client`, left open, or a new one for an address."""
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask: in the osasim folder, run pip install ".[dask]"') from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client


@contextmanager
def on_cluster(client: Any, study: Study, workers: int) -> Iterator[Executor]:
    """Dask reruns the tasks of a worker that dies."""
    from distributed import KilledWorker

    contents = {str(_sent_as(path)): path.read_bytes() for path in study.files}
    pool = client.get_executor(pure=False)
    try:
        # The files are a task's result, not scattered data, so that the scheduler can supply them again.
        files = client.submit(_Files, contents, pure=False)
        yield Executor(lambda task: pool.submit(_run_parcel, _Parcel(task), files), 2 * workers + _QUEUED_TASKS)
    except KilledWorker:
        raise WorkerLostError("one task has killed several Dask workers, perhaps for lack of memory") from None
    except Exception as error:
        # What Dask raises depends on the call during which the scheduler went.
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise WorkerLostError("the Dask scheduler was lost, or it cancelled the work") from None
    finally:
        if client.status == "running":
            pool.shutdown(wait=False)


def _sent_as(path: Path) -> PurePosixPath:
    """A relative path that any platform reads. Files keep their places among each other, so that imports work."""
    return PurePosixPath(slug(path.anchor), *path.parts[1:])


class _Files:
    """The content of each file, by the path that it is sent as."""

    def __init__(self, contents: dict[str, bytes]) -> None:
        self.contents = contents
        self.name = uuid.uuid4().hex

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Files) and self.name == other.name


class _Parcel:
    """A task with its scenarios as plain tables: validating one opens its files, which must wait for the worker."""

    def __init__(self, task: list[Job]) -> None:
        self.version = osasim.__version__
        self.jobs: list[Any] = []
        for job in task:
            tables = renamed(job.points.scenario.tables(), _sent_as, job.points.scenario.folder)
            self.jobs.append((vars(job.points) | {"scenario": tables}, job.replications, job.engine))


@cache
def _unpacked(files: _Files) -> tempfile.TemporaryDirectory[str]:
    """Write the files once in each worker."""
    root = tempfile.TemporaryDirectory(prefix="osasim-")
    for name, content in files.contents.items():
        Path(root.name, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root.name, name).write_bytes(content)
    return root


def _run_parcel(parcel: _Parcel, files: _Files) -> Report:
    if parcel.version != osasim.__version__:
        raise InputError(f"a Dask worker has osasim {osasim.__version__}, and this machine {parcel.version}")
    root, jobs = Path(_unpacked(files).name), []
    for points, *rest in parcel.jobs:
        scenario = Scenario.from_tables(renamed(points["scenario"], Path, root))
        jobs.append(Job(Points(**points | {"scenario": scenario}), *rest))
    return run_task(jobs)
