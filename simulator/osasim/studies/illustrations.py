"""The opening of a study's first replication, noted as it is played, so that no policy is run again for a figure."""

from itertools import chain
from typing import Any

from osasim.network import activity, chart
from osasim.slotted import timeline
from osasim.studies.experiment import Experiment


def watchers(experiment: Experiment) -> list[Any]:
    scenario = experiment.scenario
    return activity.watchers(scenario) if scenario.needs_network else timeline.watchers(scenario, experiment.policies)


def illustrations(experiment: Experiment, watched: list[Any]) -> dict[str, dict[str, list[Any]]]:
    """Tables by name, as plain lists, since they are stored with the job."""
    scenario, pairs = experiment.scenario, zip(experiment.policies, watched, strict=False)
    if scenario.needs_network:
        tables = activity.tables(scenario, watched) | chart.tables(scenario, watched[0].radiated)
        return {name: _as_lists([table]) for name, table in tables.items()}
    parts = [timeline.table(scenario, listed, recording) for listed, recording in pairs if recording]
    return {"timeline": _as_lists(parts)} if parts else {}


def _as_lists(parts: list[Any]) -> dict[str, list[Any]]:
    """Each part has columns by name."""
    return {name: [*chain.from_iterable(part[name].tolist() for part in parts)] for name in parts[0]}
