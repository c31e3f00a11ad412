"""Means and 95% intervals over independent replications.

Slots of one run are correlated, so they never count as samples. In a replication, NaN means that the metric
is undefined and is left out, and infinity means that it is unbounded.
"""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

CONFIDENCE = 0.95
NOT_SETTLED = "not settled"
"""In the column `status`: the run was too short for the metric, which has no value."""
ESTIMATE = ["mean", "ci_low", "ci_high", "replications"]
_KEYS = ["point", "policy", "replication"]


def estimate(samples: Any, starts: Any = (0,)) -> dict[str, Any]:
    """Student's t estimate for each run of rows of `samples` that begins at one of `starts`.

    One replication has no interval.
    """
    defined = ~np.isnan(samples)
    count = np.add.reduceat(defined, starts, dtype=np.int64)
    with np.errstate(invalid="ignore", divide="ignore"):
        # Measuring from a member of the sample makes the mean of equal values exact.
        origin = np.nan_to_num(np.fmin.reduceat(samples, starts), posinf=0)
        lengths = np.diff(starts, append=len(samples))
        deviations = np.subtract(samples, origin.repeat(lengths, axis=0), out=np.zeros(samples.shape), where=defined)
        offset = np.add.reduceat(deviations, starts) / count
        np.subtract(deviations, offset.repeat(lengths, axis=0), out=deviations, where=defined)
        squares = np.add.reduceat(np.square(deviations, out=deviations), starts)
        margin = _t_quantile(count) * np.sqrt(squares / (count - 1) / count)
        mean = origin + offset
        return {"mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "replications": count}


def _t_quantile(count: Any) -> Any:
    distinct, places = np.unique(count, return_inverse=True)
    return stdtrit(distinct - 1, (1 + CONFIDENCE) / 2)[places].reshape(count.shape)


def half_width(estimates: Any) -> Any:
    """The longer side of each interval. The other may have been cut to the metric's range."""
    return np.maximum(estimates["ci_high"] - estimates["mean"], estimates["mean"] - estimates["ci_low"])


def standard_error(table: pd.DataFrame) -> pd.Series:
    """Of each mean in a table of estimates."""
    return half_width(table) / _t_quantile(table["replications"].to_numpy())


def may_be_zero(table: pd.DataFrame) -> pd.Series:
    """Which sampled means cannot be told from zero. The confidence holds for all rows at once (Bonferroni)."""
    error = standard_error(table)
    sampled = error != 0
    quantile = stdtrit(table["replications"] - 1, 1 - (1 - CONFIDENCE) / 2 / max(sampled.sum(), 1))
    return sampled & ~(table["mean"].abs() > quantile * error)


def metrics_of(replications: pd.DataFrame) -> list[str]:
    return [name for name in replications.columns if name not in _KEYS]


def paired_differences(replications: pd.DataFrame) -> pd.DataFrame:
    """`policy` minus `versus`, replication by replication, for every two policies that meet at a point.

    The two saw the same channel histories, so this interval is much narrower than either's own.
    `replications` has a row for each point, policy and replication, in that order, and a column a metric.
    """
    metrics = metrics_of(replications)
    columns, starts = (
        [replications[name].to_numpy() for name in metrics],
        np.flatnonzero(replications["replication"] == 0),
    )
    groups = replications[["point", "policy"]].iloc[starts].astype({"policy": str})
    groups = groups.assign(start=starts, length=np.diff(starts, append=len(replications)))
    place = groups.groupby("point").cumcount()
    parts = [pd.DataFrame({"point": pd.Series(dtype=int), "policy": [], "versus": [], "metric": []})]
    for first, second in combinations(range(place.max() + 1), 2):
        pairs = groups[place == first].merge(groups[place == second], on=["point", "length"], suffixes=("", "_2"))
        lengths = pairs["length"].to_numpy()
        pair_starts = lengths.cumsum() - lengths
        within = np.arange(lengths.sum()) - pair_starts.repeat(lengths)
        own, other = (pairs[name].to_numpy().repeat(lengths) + within for name in ("start", "start_2"))
        with np.errstate(invalid="ignore"):
            estimates = [estimate(values[own] - values[other], pair_starts) for values in columns]
        names = pairs[["point", "policy", "policy_2"]].rename(columns={"policy_2": "versus"})
        parts.append(tidy(names, metrics, estimates))
    table = pd.concat(parts[1:]) if parts[1:] else parts[0].reindex(columns=[*parts[0], *ESTIMATE])
    return table.sort_values("point", kind="stable", ignore_index=True)


def tidy(groups: pd.DataFrame, metrics: list[str], estimates: list[dict[str, Any]]) -> pd.DataFrame:
    """There is an estimate for each metric, since taking them one at a time keeps the memory small."""
    table = groups.iloc[np.arange(len(groups)).repeat(len(metrics))].reset_index(drop=True)
    columns = {name: np.column_stack([each[name] for each in estimates]).ravel() for name in ESTIMATE}
    return table.assign(metric=metrics * len(groups), **columns)
