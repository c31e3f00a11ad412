"""The points of a study, in the groups that they are planned, run, stored and pooled in."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from osasim.scenario import Scenario
from osasim.scenario.chains import Setting, with_chains


class Member(NamedTuple):
    place: int
    key: str
    """Names the point in stored jobs, wherever it stands in the sweep."""
    chains: Setting
    """Its swept p01, p11 and start, or nothing if it has a scenario to itself."""


@dataclass(frozen=True)
class Points:
    """One point, or several that differ only in their Markov chains."""

    study: UUID
    scenario: Scenario = field(compare=False)
    """Theirs, but for the chains."""
    members: list[Member]
    curve_replications: int
    """How many of the first replications keep their curves over time. With none, there are no exact values either."""

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, part: slice) -> "Points":
        return self.only(self.members[part])

    def __hash__(self) -> int:
        """Copies are equal, so that a worker builds a point's policies once for all its tasks."""
        return hash((self.study, self.members[0].key))

    def only(self, members: Iterable[Member]) -> "Points":
        return Points(self.study, self.scenario, list(members), self.curve_replications)

    def singly(self) -> Iterator["Points"]:
        return (self.only([member]) for member in self.members)

    def first_scenario(self) -> Scenario:
        """A copy, with the first point's own chains."""
        return with_chains(self.scenario, self.first.chains) if self.first.chains else copy(self.scenario)

    @property
    def keys(self) -> list[str]:
        return [member.key for member in self.members]

    @property
    def first(self) -> Member:
        return self.members[0]

    @property
    def illustrated(self) -> bool:
        """The opening of the study's first replication is kept, for a figure."""
        return not self.first.place

    @property
    def detailed(self) -> bool:
        """Each has values of its own computed, to be shown beside the simulated ones."""
        return bool(self.curve_replications or self.scenario.gap_to)
