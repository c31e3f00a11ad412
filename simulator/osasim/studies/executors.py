"""Where tasks run: on threads or on local processes here, and on a Dask cluster in `cluster`."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NamedTuple

from osasim.studies.jobs import Done, Job, split
from osasim.studies.planning import Backlog
from osasim.studies.tasks import Advance, Report, run_task

Progress = Callable[[int, int], None]
"""Told of the slots just done, and of the slots just added to the work."""


class Executor(NamedTuple):
    submit: Callable[[list[Job]], Future[Report]]
    capacity: int
    """How many tasks it is given at a time. The others wait where they can still be cut again."""
    reports_progress: bool = False


class WorkerLostError(OSError):
    pass


def work_through(backlog: Backlog, executor: Executor, progress: Progress) -> Iterator[list[Done]]:
    """The finished jobs of each task, as it ends."""
    running: dict[Future[Report], list[Job]] = {}
    while backlog.tasks or running:
        while backlog.tasks and len(running) < executor.capacity:
            task = backlog.take()
            running[executor.submit(task)] = task
        # On Windows, Ctrl-C does not interrupt an endless wait.
        for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            task, report = running.pop(future), future.result()
            finished, left = split(task, sum(len(job.keys) for job in report.done))
            backlog.hand_back(left, report.seconds_each)
            if report.done:
                yield report.done
            if executor.reports_progress:
                progress(0, report.slots_given_up)
            else:
                progress(sum(job.slots for job in finished), 0)


@contextmanager
def on_threads(workers: int, advance: Advance) -> Iterator[Executor]:
    """For compiled work, which releases the GIL."""
    stopping = threading.Event()

    def advance_or_stop(slots: int) -> None:
        if stopping.is_set():
            raise InterruptedError
        advance(slots)

    with ThreadPoolExecutor(workers) as pool:
        try:
            yield Executor(lambda task: pool.submit(run_task, task, advance_or_stop), workers + 1, True)
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def on_processes(workers: int) -> Iterator[Executor]:
    """For work that is mostly Python. Loky starts fresh interpreters, and can send them a notebook's functions."""
    import loky

    lifeline, held = Pipe(duplex=False)
    pool = loky.ProcessPoolExecutor(workers, initializer=_end_with_parent, initargs=(lifeline,))
    compiled = False

    def submit(task: list[Job]) -> Future[Report]:
        nonlocal compiled
        if compiled:
            return pool.submit(run_task, task)
        # The first task compiles here, so that the workers load its code instead of each compiling it.
        compiled, first = True, Future[Report]()
        first.set_result(run_task(task))
        return first

    with lifeline, held:
        try:
            yield Executor(submit, 2 * workers)
        except BrokenExecutor:
            raise WorkerLostError("a worker process died, perhaps for lack of memory") from None
        finally:
            pool.shutdown(kill_workers=True)


def _end_with_parent(lifeline: Connection) -> None:
    """The system closes the pipe's other end however the parent ends. Ctrl-C is for the parent to handle."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
