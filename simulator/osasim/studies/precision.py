"""How many replications a point gets."""

import math
from collections import defaultdict

import numpy as np

from osasim.errors import InputError, suggestion
from osasim.metrics.intervals import estimates
from osasim.scenario import Scenario
from osasim.studies.jobs import Done
from osasim.studies.planning import Gap, missing
from osasim.studies.points import Member
from osasim.studies.pooling import cohorts, pooled_jobs
from osasim.studies.study import Study
from osasim_analysis.statistics import half_width

FEWEST_REPLICATIONS = 50
"""With fewer, a run tends to stop on a sample that is narrow by luck, and its interval covers too rarely."""
_GROWTH = 1.5


def wanted_replications(scenario: Scenario, done: list[Done]) -> int:
    """The count to reach next, or the final one.

    Precision is judged only at counts fixed in advance, so a resumed study stops where an unbroken one would.
    """
    if scenario.precision is None:
        return scenario.replications
    count = max(scenario.replications, FEWEST_REPLICATIONS)
    most = max(count, scenario.precision.max_replications)
    while count < most and not any(missing(done, count)) and not is_precise(scenario, done, count):
        count = min(math.ceil(count * _GROWTH), most)
    return count


def is_precise(scenario: Scenario, done: list[Done], replications: int) -> bool:
    if (precision := scenario.precision) is None:
        return True
    every = [each for _, own in pooled_jobs(done, replications) for each in own if not each.metric.table]
    if not (own := [each for each in every if each.metric.name == precision.metric]):
        known = {each.metric.name for each in every}
        raise InputError(
            f"precision.metric = {precision.metric!r} is not measured; {suggestion(precision.metric, known)}"
        )
    found = estimates(own)
    with np.errstate(invalid="ignore"):
        narrow = half_width(found) <= precision.relative * np.abs(found["mean"])
    # More replications cannot mend a metric that is unstable or has not settled.
    return bool((narrow | ~np.isfinite(found["mean"])).all())


def gaps_left(study: Study, done: dict[str, list[Done]]) -> list[Gap]:
    gaps: list[Gap] = []
    for points in study.points:
        lacking: dict[range, list[Member]] = defaultdict(list)
        for cohort, jobs in cohorts(points, done):
            for gap in missing(jobs, wanted_replications(points.scenario, jobs)):
                lacking[gap] += cohort.members
        gaps += [(points.only(sorted(members)), gap) for gap, members in lacking.items()]
    return gaps
