"""Running stored work again before adding to it. No digest sees all that a user's code reads."""

import random
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, zip_longest

import numpy as np

from osasim.studies.jobs import Done, Job, run_alone
from osasim.studies.points import Points
from osasim.studies.simulate import Engine
from osasim.studies.study import Study

_SECONDS = 2.0
_MOST_SURE_SAMPLES = 32
_REPLICATIONS_PER_SURE_SAMPLE = 20


class _OutOfTimeError(Exception):
    pass


def first_difference(study: Study, done: dict[str, list[Done]], engine: Engine | None) -> str | None:
    """Where stored work does not repeat, if anywhere in a sample of it.

    An edit may show at only one point, and in few of its replications, so the sample takes in every point before it
    goes deeper into any. Its first part, a tenth of the work at most, always runs; the rest has a fixed time.
    """
    points = [point for point in study.singly() if done.get(point.first.key)]
    # The ends of a sweep, and then an even spread, in case time runs out.
    inner = points[1:-1]
    points = list(dict.fromkeys([*points[:1], *points[-1:], *random.Random(0).sample(inner, len(inner))]))
    stored = sum(len(job.replications) for point in points for job in done[point.first.key])
    sure = min(max(1, stored // _REPLICATIONS_PER_SURE_SAMPLE), _MOST_SURE_SAMPLES)
    rounds = zip_longest(*(_samples(point, done[point.first.key], engine) for point in points))
    deadline = float("inf")

    def watch(slots: int) -> None:
        if time.monotonic() > deadline:
            raise _OutOfTimeError

    with suppress(_OutOfTimeError):
        for number, (job, old) in enumerate(sample for each in rounds for sample in each if sample):
            if number == sure:
                deadline = time.monotonic() + _SECONDS
            watch(0)
            if difference := _difference(old, run_alone(job, watch)):
                return difference + f" at {job.points.first.key}" * bool(study.sweep_keys)
    return None


def _samples(point: Points, jobs: list[Done], engine: Engine | None) -> Iterator[tuple[Job, Done]]:
    """Ever larger parts of the stored jobs, each with the job that holds it."""
    sizes = (2 * 4**step for step in count())
    for stored in jobs:
        left = stored.replications
        while left:
            size = next(sizes)
            yield Job(point, left[:size], engine), stored.at(point.keys)
            left = left[size:]


def _difference(old: Done, new: Done) -> str | None:
    for (policy, column), (values,) in new.values.items():
        # How many replications keep their curves depends on the size of the sweep.
        stored = old.values.get((policy, column), values[None, :0])[0, new.first_replication - old.first_replication :]
        shared = min(len(stored), len(values))
        # Another processor may round otherwise.
        for place in np.flatnonzero(~np.isclose(stored[:shared], values[:shared], 1e-9, 0, equal_nan=True)):
            return (
                f"{column} of {policy!r} was {stored[place]:.10g} and is now {values[place]:.10g}, "
                f"in replication {new.first_replication + place}"
            )
    return None
