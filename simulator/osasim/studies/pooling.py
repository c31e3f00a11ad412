"""From the finished jobs of a point to its metrics, each pooled over the replications."""

import numpy as np

from osasim.metrics import Measured, Metric
from osasim.metrics.intervals import Pooled, pool
from osasim.metrics.samples import SAMPLES, column_names
from osasim.network.stability import judged
from osasim.studies.jobs import Done


def pooled_jobs(done: list[Done], replications: int, curve_replications: int = 0) -> dict[str, list[Pooled]]:
    """For each policy, over so many of the first replications."""
    jobs = sorted(done, key=lambda job: job.first_replication)
    found = {}
    for policy, declared in jobs[0].facts["metrics"].items():
        samples: Measured = {}
        for metric in map(Metric.from_json, declared):
            if count := min(replications, curve_replications) if metric.pooling == "curve" else replications:
                columns = [
                    np.concatenate([job.values[policy, name] for job in jobs if (policy, name) in job.values])[:count]
                    for name in column_names(metric)
                ]
                samples[metric] = SAMPLES[metric.pooling].from_columns(columns)
        found[policy] = pooled(samples)
    return found


def pooled(samples: Measured) -> list[Pooled]:
    reported, verdicts = judged(samples)
    found = [pool(metric, own) for metric, own in reported.items()]
    return [
        Pooled(each.metric, each.seen, np.full_like(each.seen, verdicts[each.metric]))
        if verdicts and each.metric in verdicts
        else each
        for each in found
    ]
