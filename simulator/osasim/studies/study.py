"""A scenario as a set of points, and what makes it the same study as a stored one."""

import hashlib
import json
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

import osasim
from osasim.compiling.digest import digest
from osasim.errors import TooLargeError
from osasim.plugins.files import files_behind
from osasim.scenario import Scenario, sweep
from osasim.scenario.chains import chain_keys, has_plain_chains, likeness
from osasim.scenario.files import named_files, renamed
from osasim.scenario.overrides import with_overrides
from osasim.studies.points import Member, Points

_STEERING_KEYS = {"name", "description", "given_replications", "precision", "figure", "sweep"}
"""Changing these changes no replication, so stored ones stay good."""
MAX_ROWS = 10**8
"""Of the table of replications, which is held in memory."""
_MOST_DETAILED_POINTS = 64
_CURVE_REPLICATIONS = 10_000
_KEPT_NUMBERS = 2**21
"""Of the arms of all the points of a sweep."""


class Study:
    def __init__(self, scenario: Scenario) -> None:
        """Checks every point, so that a bad one is refused before any is run."""
        self.scenario, self.settings = scenario, list(sweep.settings(scenario.sweep))
        chains = chain_keys(self.sweep_keys)
        alike = self._validated(chains)
        if (rows := sum(each.replications * len(each.policies) * len(places) for each, places in alike)) > MAX_ROWS:
            raise TooLargeError(
                f"points x replications x policies is {rows:,}, and the limit is {MAX_ROWS:,}; "
                "lower replications, or split the sweep"
            )
        curves = _CURVE_REPLICATIONS // len(self.settings) if len(self.settings) <= _MOST_DETAILED_POINTS else 0
        swept_text = any(not isinstance(value, (int, float)) for each in self.settings for value in each.values())
        distinct = [each for each, _ in (alike if swept_text else alike[:1])]
        for each in distinct:
            each.check_code()
        named = named_files([each.tables() for each in distinct], scenario.folder)
        self._behind = {path: files_behind(path) if is_code else [path] for path, is_code in named.items()}
        self.files = {path: _digest_of(path) for paths in self._behind.values() for path in paths}
        """The digest of every trace, matrix and file of code that any point reads."""
        study, keys = uuid4(), _keys_of(map(self._placeless, self.settings) if swept_text else self.settings)
        self.points: list[Points] = []
        for each, places in alike:
            own = chains if len(places) > 1 else ()
            members = [Member(at, keys[at], {key: self.settings[at][key] for key in own}) for at in places]
            self.points.append(Points(study, each, members, curves))

    def _validated(self, chains: list[str]) -> list[tuple[Scenario, list[int]]]:
        """Scenarios, each with the places of the points that differ from it only in those keys."""
        alike: list[tuple[Scenario, list[int]]] = []
        joinable: dict[Hashable, list[int]] = {}
        for place, setting in enumerate(self.settings):
            if (kind := likeness(setting, chains)) in joinable:
                joinable[kind].append(place)
                continue
            alike.append((scenario := self.scenario.at(setting), places := [place]))
            if chains and has_plain_chains(scenario):
                joinable[kind] = places
            if len(self.settings) * sum(map(np.size, scenario.problem.arms)) > _KEPT_NUMBERS:
                del vars(scenario)["problem"]  # It is made again when its turn comes.
        return alike

    def singly(self) -> list[Points]:
        """Each point on its own, in the order of the sweep."""
        return sorted((one for points in self.points for one in points.singly()), key=lambda one: one.first.place)

    @property
    def sweep_keys(self) -> list[str]:
        return list(self.settings[0])

    def identity(self) -> dict[str, Any]:
        """What stored jobs depend on, and what the study has been asked to cover."""
        resolved = self.scenario.as_json(exclude_none=True, exclude=_STEERING_KEYS)
        return {
            "version": osasim.__version__,
            "scenario": self._placeless(with_overrides(resolved, dict.fromkeys(self.sweep_keys, "swept"))),
            "files": [[path.name, each] for path, each in self.files.items()],
            "replications": {key: each.scenario.replications for each in self.points for key in each.keys},
        }

    def _placeless(self, tables: dict[str, Any]) -> dict[str, Any]:
        """With files known by name and content, so that a study is the same wherever it is moved."""

        def name_and_content(path: Path) -> str:
            digests = "".join(self.files[each] for each in self._behind.get(path, ()))
            return f"{path.name}#{hashlib.sha256(digests.encode()).hexdigest()[:12]}"

        return renamed(tables, name_and_content, self.scenario.folder, self.files)


def _keys_of(settings: Iterable[dict[str, Any]]) -> list[str]:
    keys, seen = [], dict[str, int]()
    for key in map(_key_of, settings):
        seen[key] = count = seen.get(key, 0) + 1  # Copies of a file in two folders are two points.
        keys.append(key if count == 1 else f"{key} #{count}")
    return keys


def _key_of(setting: dict[str, Any]) -> str:
    """1 and 1.0 are the same value."""
    whole = {key: int(value) for key, value in setting.items() if isinstance(value, float) and value.is_integer()}
    return _KEY_ENCODER.encode(setting | whole)


def _fingerprint(value: Any) -> str:
    return f"{getattr(value, '__name__', type(value).__name__)}#{digest(value)}"


_KEY_ENCODER = json.JSONEncoder(sort_keys=True, default=_fingerprint)


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
