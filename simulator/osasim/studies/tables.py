"""From finished jobs to the tables and the record of a study."""

import platform
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tomli_w
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

import osasim
from osasim.metrics import Metric
from osasim.metrics.intervals import Pooled, estimates
from osasim.scenario.sweep import as_cell
from osasim.schema import Integers
from osasim.studies.differences import differences, pairs_within
from osasim.studies.jobs import Done
from osasim.studies.points import Points
from osasim.studies.pooling import cohorts, pooled_jobs
from osasim.studies.precision import is_precise, wanted_replications
from osasim.studies.roc import roc_tables
from osasim.studies.steady_state import needed_slots
from osasim.studies.study import Study
from osasim_analysis.results import Results
from osasim_analysis.statistics import NOT_SETTLED

_MOST_NOTES, _MOST_ADVISED = 20, 4
_TEXT = pd.Series([""]).dtype
_VERSIONS = {
    "osasim": osasim.__version__,
    "python": platform.python_version(),
    **{package: version(package) for package in ("numpy", "numba", "scipy", "simpy")},
}

Columns = dict[str, Any]
"""A table before it becomes a `DataFrame`, since pandas spends a millisecond on every change to one."""
_Told = tuple[Points, dict[str, Any]]
"""Points, and the facts that their first job found."""


class _Group(NamedTuple):
    """One policy at one point, or at several that are pooled together. Those have no curves and no parts."""

    places: Integers
    policy: str
    replications: int
    metrics: dict[str, Pooled]
    curves: list[Metric]
    along_curves: Columns  # their estimates; their replications would take 100 times the room of all else
    parts: list[Pooled]  # by group, user, channel and incumbent

    @property
    def point(self) -> int:
        return int(self.places[0])


def assemble(study: Study, done: dict[str, list[Done]]) -> Results:
    """`done` is emptied, so that no replication is held twice."""
    found = sorted((each for points in study.points for each in cohorts(points, done)), key=lambda each: each[0].first)
    done.clear()
    groups, told, remarks = list[_Group](), list[_Told](), list[str]()
    for points, jobs in found:
        count = wanted_replications(points.scenario, jobs)
        told.append((points, next(job.facts for job in jobs if not job.first_replication)))
        remarks += [note for job in jobs for note in job.facts.get("in_python", ())]
        if not is_precise(points.scenario, jobs, count):
            where = f" at {points.first.key}" * bool(study.sweep_keys)
            remarks.append(f"precision not reached in {count:,} replications{where}")
        groups += _groups(points, count, pooled_jobs(jobs, count, points.curve_replications, consume=True))
    facts: list[Any] = [None] * len(study.settings)
    for points, own in told:
        for member in points.members:
            facts[member.place] = own
    declared = {name: each.metric for group in groups for name, each in group.metrics.items()}
    notes = _on_length(study, told, groups) + [note for _, each in told for note in each["notes"]] + remarks
    # Points that were run as part of a smaller sweep may have stored more detail than this one keeps.
    detailed = {points.first.place: each for points, each in told if points.detailed}
    tables = {
        **_estimated(groups, declared, facts),
        "replications": _replications(groups, declared),
        "curves": _curves(groups),
        "exact": _from_facts(detailed, "exact", {"policy": object, "metric": object, "value": float}),
        "theory": _from_facts(detailed, "theory", {"lower": float, "upper": float}),
        **_parts(groups),
        **_landmarks(told),
    }
    if study.scenario.band.recorded_slots and not study.scenario.band.recorded_replications:
        for name in ("summary", "differences", "curves"):
            # Repeating one history with nothing random in it is no evidence of precision.
            low, high = tables[name]["ci_low"], tables[name]["ci_high"]
            tables[name] |= {
                "ci_low": np.where(low == high, np.nan, low),
                "ci_high": np.where(low == high, np.nan, high),
            }
    keys = _key_columns(study)
    illustrations: dict[str, Columns] = next((each["tables"] for _, each in told if "tables" in each), {})
    tables = {name: _with_keys(table, keys) for name, table in tables.items()} | illustrations
    frames = {name: _frame(each) for name, each in tables.items()}
    frames |= roc_tables(study.points[0].scenario)
    curves = {metric.name: metric for group in groups for metric in group.curves}
    return Results(
        frames, _record(study, facts, notes) | {"metrics": _described(declared), "curves": _described(curves)}
    )


def _groups(points: Points, replications: int, by_policy: Iterable[tuple[str, list[Pooled]]]) -> Iterator[_Group]:
    places = np.array([member.place for member in points.members])
    for policy, own in by_policy:
        curves = [each for each in own if each.metric.pooling == "curve"]
        metrics = {each.metric.name: each for each in own if not (each.metric.table or each.metric.x)}
        parts = [each for each in own if each.metric.table and not each.metric.x]
        along = estimates(curves) if curves else {}
        yield _Group(places, policy, replications, metrics, [each.metric for each in curves], along, parts)


def _measured(group: _Group, metric: Metric) -> Pooled:
    """Some points of a sweep may not measure it."""
    shape = len(group.places), group.replications
    return group.metrics.get(metric.name) or Pooled(metric, absent := np.full(shape, np.nan), absent)


def _cells(text: Sequence[str | None]) -> NDArray[np.object_]:
    return np.array(text, object)


def _frame(table: Columns) -> pd.DataFrame:
    text = {
        name: pd.array(each, _TEXT) for name, each in table.items() if getattr(each, "dtype", None) is np.dtype(object)
    }
    return pd.DataFrame(table | text, copy=False)


def _estimated(groups: list[_Group], declared: dict[str, Metric], facts: list[dict[str, Any]]) -> dict[str, Columns]:
    """The summary, and the differences between its rows."""
    pooled = [_measured(group, metric) for group in groups for metric in declared.values()]
    sizes = [each.rows for each in pooled]
    group_of, metric_of = np.divmod(np.arange(len(pooled)).repeat(sizes), len(declared))
    point = np.concatenate([group.places for group in groups for _ in declared])
    policy, metric = _cells([group.policy for group in groups])[group_of], _cells([*declared])[metric_of]
    alone = estimates(pooled)
    summary = {"point": point, "policy": policy, "metric": metric, **alone, **_status(pooled)}
    if any(each["benchmarks"] for each in facts):
        # A regret or a gap means nothing without the name of what it is measured against.
        names = [facts[group.point]["benchmarks"].get(name) for group in groups for name in declared]
        summary["benchmark"] = _cells(names).repeat(sizes)
    pairs = pairs_within([group.point for group in groups])[:, None] * len(declared) + np.arange(len(declared))[:, None]
    paired = differences(pooled, alone, pairs.reshape(-1, 2))
    own, other = paired.pop("own"), paired.pop("other")
    compared = {"point": point[own], "policy": policy[own], "versus": policy[other], "metric": metric[own]}
    return {"summary": _by_point(summary), "differences": _by_point(compared | paired)}


def _by_point(table: Columns) -> Columns:
    """In the order of the sweep. Each column is freed as it is copied."""
    if (table["point"][1:] < table["point"][:-1]).any():
        order = np.argsort(table["point"], kind="stable")
        for name in table:
            table[name] = table[name][order]
    return table


def _status(pooled: list[Pooled]) -> Columns:
    if not any(each.too_short for each in pooled):
        return {}
    return {"status": _cells([NOT_SETTLED if each.too_short else None for each in pooled for _ in range(each.rows)])}


def _parts(groups: list[_Group]) -> dict[str, Columns]:
    """A network's tables by group, user, channel and incumbent."""
    tables = {}
    for name in dict.fromkeys(each.metric.table for group in groups for each in group.parts):
        rows = [(group, each) for group in groups for each in group.parts if each.metric.table == name]
        names = [(group.point, group.policy, each.metric.key, each.metric.name) for group, each in rows]
        pooled = [each for _, each in rows]
        columns = dict(zip(("point", "policy", name[:-1], "metric"), map(list, zip(*names, strict=True)), strict=True))
        tables[name] = columns | estimates(pooled) | _status(pooled)
    return tables


def _landmarks(told: list[_Told]) -> dict[str, Columns]:
    """What curves are read against: the slots in which channels change, and the limits of protected receivers."""
    found: dict[int, dict[str, Any]] = {}
    for points, facts in told:
        if points.curve_replications:
            scenario = points.scenario
            limits = [each.limit for each in scenario.incumbents for _ in each.protected]
            found[points.first.place] = {
                "limits": list(zip(scenario.protected_names, limits, strict=True)),
                "changes": scenario.band.change_slots(facts.get("slots", [scenario.slots])[0])[1:, None],
            }
    kinds: dict[str, dict[str, type]] = {"changes": {"slot": int}, "limits": {"incumbent": object, "limit_dbm": float}}
    tables = {name: _from_facts(found, name, columns) for name, columns in kinds.items()}
    return {name: table for name, table in tables.items() if len(table["point"])}


def _on_length(study: Study, told: list[_Told], groups: list[_Group]) -> list[str]:
    """What would do where a network has not settled, and the lengths that it chose."""
    factors: dict[int, dict[str, float]] = {}
    for group in groups:
        if factor := max((each.too_short for each in (*group.metrics.values(), *group.parts)), default=0):
            factors.setdefault(group.point, {})[group.policy] = factor
    notes, at = list[str](), {points.first.place: (points, facts["slots"][0]) for points, facts in told if factors}
    for number, by_policy in factors.items():
        point, slots = at[number]
        least = int(float(f"{2 * max(by_policy.values()) * slots:.1g}"))
        if point.scenario.chooses_length:
            advice = f", the most that it chooses; give slots = {least:_} or more"
        else:
            needed, enough = needed_slots(point.scenario) if len(notes) < _MOST_ADVISED else (0, False)
            advice = f"; leave slots out, or give {'about' if enough else 'more than'} {max(needed, least):_}"
        place = f" at {point.first.key}" * bool(study.sweep_keys)
        notes.append(f"{' and '.join(by_policy)}{place}: {NOT_SETTLED} in {slots:,} slots{advice}")
    chosen = [own["slots"] for points, own in told if points.scenario.chooses_length]
    if chosen:
        slots, warmup = (
            " to ".join(dict.fromkeys(f"{end:,}" for end in ends))
            for ends in zip(min(chosen), max(chosen), strict=True)
        )
        notes.append(f"the network chose {slots} slots for each replication, with a warm-up of {warmup}")
    return notes


def _replications(groups: list[_Group], declared: dict[str, Metric]) -> Columns:
    """Each metric is taken out of the groups as it is copied."""
    seen = {}
    for name, metric in declared.items():
        seen[name] = np.concatenate([_measured(group, metric).seen for group in groups], axis=None)
        for group in groups:
            group.metrics.pop(name, None)
    sizes = [len(group.places) * group.replications for group in groups]
    codes = {policy: code for code, policy in enumerate(dict.fromkeys(group.policy for group in groups))}
    policies = np.array([codes[group.policy] for group in groups], np.min_scalar_type(-len(codes))).repeat(sizes)
    # It is the longest table by far, so nothing of its length is made that it does not keep.
    last = max(group.places[-1] for group in groups)
    points, numbers = np.empty(sum(sizes), np.min_scalar_type(last)), np.empty(sum(sizes), int)
    for group, rows in zip(groups, starmap(slice, pairwise(accumulate(sizes, initial=0))), strict=True):
        points[rows].reshape(-1, group.replications)[:] = group.places[:, None]
        numbers[rows].reshape(-1, group.replications)[:] = np.arange(group.replications)
    table = _by_point({"point": points, "policy": policies, "replication": numbers, **seen})
    return table | {"policy": pd.Categorical.from_codes(table["policy"], pd.array([*codes], _TEXT), validate=False)}


def _curves(groups: list[_Group]) -> Columns:
    owners = [group for group in groups for _ in group.curves]
    metrics = [metric for group in groups for metric in group.curves]
    along = [group.along_curves for group in groups if group.curves] or [estimates([])]
    curve_of = np.arange(len(metrics)).repeat([len(metric.x) for metric in metrics])
    keys = [metric.key for metric in metrics for _ in metric.x]
    return {
        "point": np.array([group.point for group in owners], int)[curve_of],
        "policy": _cells([group.policy for group in owners])[curve_of],
        "metric": _cells([metric.name for metric in metrics])[curve_of],
        "x": np.array([x for metric in metrics for x in metric.x], float),
        **({"incumbent": keys} if any(key is not None for key in keys) else {}),
        **{name: np.concatenate([each[name] for each in along]) for name in along[0]},
    }


def _described(metrics: dict[str, Metric]) -> dict[str, dict[str, Any]]:
    fields = ("label", "unit", "pooling", "user")
    return {name: {field: getattr(metric, field) for field in fields} for name, metric in metrics.items()}


def _from_facts(facts: dict[int, dict[str, Any]], name: str, columns: dict[str, type]) -> Columns:
    rows: list[Any] = [(point, *row) for point, each in facts.items() for row in each.get(name, ())]
    return {
        column: np.array(cells, kind)
        for place, (column, kind) in enumerate({"point": int, **columns}.items())
        for cells in [[row[place] for row in rows]]
    }


def _key_columns(study: Study) -> dict[str, ExtensionArray]:
    keys = {key: pd.Series([as_cell(each[key]) for each in study.settings]) for key in study.sweep_keys}
    return {key: (cells.astype(str) if cells.dtype == object else cells).array for key, cells in keys.items()}


def _with_keys(table: Columns, keys: dict[str, ExtensionArray]) -> Columns:
    # In a sweep over `replications`, the key stands in for the estimates' column of that name.
    rest = {name: column for name, column in table.items() if name != "point" and name not in keys}
    return {key: cells.take(table["point"]) for key, cells in keys.items()} | rest


def _record(study: Study, facts: list[dict[str, Any]], notes: list[str]) -> dict[str, Any]:
    scenario = study.scenario
    given = scenario.as_json(exclude_unset=True, exclude_none=True)
    ties = {policy: rule for each in facts for policy, rule in each["ties"].items()}
    lengths = [each.get("slots") or [scenario.slots, scenario.warmup_slots] for each in facts]
    notes = list(dict.fromkeys([*notes, *scenario.band.notes]))
    objective = ["channel_age" if scenario.reward.name == "age" else "reward"] if scenario.reward else []
    return {
        "name": scenario.name,
        "description": scenario.description,
        "scenario": scenario.as_json() | {"slots": lengths[0][0], "replications": scenario.replications},
        "slots_and_warmups": lengths,
        "scenario_toml": tomli_w.dumps(given | {"seed": scenario.seed, "replications": scenario.replications}),
        "command": "osasim run scenario.toml",
        "sweep_keys": study.sweep_keys,
        "policies": list(ties),
        "units": scenario.units,
        "ties": ties,
        "engine": " and ".join(sorted({each["engine"] for each in facts})),
        "notes": notes[:_MOST_NOTES] + [f"and {len(notes) - _MOST_NOTES} more notes"] * (len(notes) > _MOST_NOTES),
        "asked": [*objective, *(entry.title for entry in scenario.metrics)],
        "figures": given.get("figure", []),
        "versions": _VERSIONS,
    }
