"""From the finished jobs of some points to their metrics, each pooled over the replications."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from osasim.metrics import Measured, Metric, Samples
from osasim.metrics.intervals import Pooled, pool
from osasim.metrics.samples import SAMPLES, column_names
from osasim.network.declarations import INTERFERENCE
from osasim.network.phy.report import EXPOSURE
from osasim.network.settling import NOTED, Evidence
from osasim.schema import Floats
from osasim.studies.jobs import Done
from osasim.studies.points import Member, Points

_OF_THE_WORST = {*INTERFERENCE, *(metric.name for metric in EXPOSURE)}
_NOTED_NAMES = {metric.name for metric in NOTED}


def cohorts(points: Points, done: dict[str, list[Done]]) -> Iterator[tuple[Points, list[Done]]]:
    """The points that were run in the very same jobs, with their part of those. Precision is judged point by point."""
    together: dict[Any, list[Member]] = defaultdict(list)
    apart = points.scenario.precision is not None
    for member in points.members:
        together[apart and member.place, *done.get(member.key, ())].append(member)
    for (_, *jobs), members in together.items():
        cohort = points.only(members)
        yield cohort, [job.at(cohort.keys) for job in jobs]


def pooled_jobs(
    done: list[Done], replications: int, curve_replications: int = 0, *, consume: bool = False
) -> Iterator[tuple[str, list[Pooled]]]:
    """For each policy, over so many of the first replications. With `consume`, values are taken out of the jobs.

    Several points, whose metrics are all means and ratios, are pooled at once, along a leading axis.
    """
    take: Any = dict.pop if consume else dict.get
    jobs = sorted(done, key=lambda job: job.first_replication)
    rows = slice(None) if len(jobs[0].keys) > 1 else 0
    for policy, declared in jobs[0].facts["metrics"].items():
        samples: Measured = {}
        for metric in map(Metric.from_json, declared):
            if count := min(replications, curve_replications) if metric.pooling == "curve" else replications:
                columns = [
                    _joined([take(job.values, (policy, name)) for job in jobs if (policy, name) in job.values])[
                        rows, :count
                    ]
                    for name in column_names(metric)
                ]
                samples[metric] = SAMPLES[metric.pooling].from_columns(columns)
        yield policy, pooled(samples)


def _joined(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def pooled(samples: Measured) -> list[Pooled]:
    """A metric is infinite where it would grow for ever, and has no value where the run was too short for it."""
    evidence = Evidence.of(samples) if NOTED[0] in samples else None
    unsettled, found = evidence.unsettled if evidence else (), []
    for metric, own in _with_worst_parts(samples).items():
        if metric.needs_stability:
            seen = own.seen(metric)
            found.append(Pooled(metric, seen, np.full_like(seen, np.nan if metric.pooling == "curve" else np.inf)))
        elif evidence and metric.settles in unsettled:
            seen = own.seen(metric)
            found.append(Pooled(metric, seen, np.full_like(seen, np.nan), too_short=evidence.lengthening()))
        elif metric.name not in _NOTED_NAMES:
            found.append(pool(metric, own))
    return found


def _with_worst_parts(samples: Measured) -> Measured:
    """The channel or the protected receiver that is worst over all replications stands in the summary."""
    harms = [(metric, own) for metric, own in samples.items() if metric.name in _OF_THE_WORST]

    def worst(wanted: Metric) -> Samples:
        parts = (
            own for metric, own in harms if metric.name == wanted.name and metric.table in ("channels", "incumbents")
        )
        return max(parts, key=lambda own: np.nan_to_num(own.linearised(wanted).mean(), nan=-np.inf))

    return samples | {metric: worst(metric) for metric, _ in harms if not metric.table}
