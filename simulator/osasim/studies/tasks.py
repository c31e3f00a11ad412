"""Running a task against the clock, since a plan only guesses how long it takes."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from osasim.studies.batches import run_together
from osasim.studies.jobs import Done, Job, run_alone
from osasim.studies.planning import LONGEST_SECONDS

Advance = Callable[[int], None]

_TIMED_SECONDS = 1.0


@dataclass(frozen=True)
class Report:
    done: list[Done]
    """Of the task's first points. The rest are handed back."""
    seconds_each: float | None = None
    """If the next point was given up as too long, what one of its replications takes."""
    slots_given_up: int = 0


class _TooLongError(Exception):
    pass


class _Stopwatch:
    """Times a job by its reports of progress."""

    def __init__(self, job: Job, advance: Advance) -> None:
        self.job, self.advance = job, advance
        self.last: float | None = None
        self.slots = self.timed_slots = 0
        self.seconds = 0.0
        self.longest = (0.0, 0)

    def __call__(self, slots: int) -> None:
        self.advance(slots)
        self.slots += slots
        now, last = time.monotonic(), self.last
        self.last = now
        if last is None or self.slots == slots:  # Pilot runs may come before the first slots.
            return
        # The first stretch and the longest are left out, since they may have been spent compiling.
        (seconds, slots), self.longest = sorted([(now - last, slots), self.longest])
        self.seconds += seconds
        self.timed_slots += slots
        replications = len(self.job.replications)
        if replications > 1 and self.seconds > _TIMED_SECONDS and self.timed_slots:
            left = self.seconds * (self.job.slots - self.slots) / self.timed_slots
            if left > 2 * LONGEST_SECONDS:
                raise _TooLongError

    @property
    def seconds_each(self) -> float:
        return self.seconds / self.timed_slots * self.job.points.scenario.slots


def run_task(task: list[Job], advance: Advance = lambda slots: None) -> Report:
    """Run jobs for about a second, so that little is lost when a run stops."""
    start = time.monotonic()
    done: list[Done] = []
    left = deque(task)
    while left:
        job = left.popleft()
        stopwatch = _Stopwatch(job[:1], advance)
        try:
            found = run_together(job, advance) or [run_alone(stopwatch.job, stopwatch)]
        except _TooLongError:
            return Report(done, stopwatch.seconds_each, stopwatch.slots)
        done += found
        if (rest := job[sum(len(each.keys) for each in found) :]).points:
            left.appendleft(rest)
        if time.monotonic() - start > _TIMED_SECONDS:
            break
    return Report(done)
