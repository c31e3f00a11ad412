"""The entries of `policies`, built for a problem. Building may solve something, so it is done once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from osasim.errors import InputError
from osasim.policies.policy import Policy
from osasim.policies.radio import Radio, make_radio
from osasim.problem import Problem
from osasim.scenario.entries import PolicyEntry
from osasim.scenario.scenario import Scenario


class UserGroup(NamedTuple):
    """The users that follow one policy."""

    policy: Policy
    problem: Problem  # as the policy is told it
    users: list[int]
    random_ties: bool

    def radio(self, seed: int, replications: range, users: list[int] | None = None, order: str = "C") -> Radio:
        return make_radio(
            self.problem, seed, replications, users or self.users, random_ties=self.random_ties, order=order
        )


def make_group(scenario: Scenario, problem: Problem, entry: PolicyEntry, users: list[int]) -> UserGroup:
    policy = entry.build(problem)
    ties = scenario.ties or ("random" if policy.learner or problem.users > 1 else "first")
    return UserGroup(policy, entry.told(problem), users, ties == "random")


class ListedPolicy(NamedTuple):
    """One entry of `policies`. It has several groups only when its users follow different policies."""

    label: str
    groups: list[UserGroup]
    unstable: frozenset[int] = frozenset()
    """In a network, the users whose queues are known to grow for ever."""
    least_warmup: int = 0
    """The slots after which bounded queues that collapse have most likely done so."""
    note: str = ""

    @property
    def memory_bytes(self) -> int:
        """For each replication, in the policies that say they need much."""
        return sum(group.policy.memory_bytes * len(group.users) for group in self.groups)

    @property
    def ties(self) -> str:
        return " and ".join(sorted({"random" if group.random_ties else "first" for group in self.groups}))

    @property
    def notes(self) -> list[str]:
        return list(filter(None, dict.fromkeys([*(group.policy.note for group in self.groups), self.note])))

    def keeps_users_apart(self, scenario: Scenario) -> bool:
        """Whether each user is given channels of its own."""
        assigns = len(self.groups) == 1 and self.groups[0].policy.assigns
        return assigns and scenario.users.count * scenario.sensing.per_slot <= scenario.band.size

    def needs_network(self, scenario: Scenario) -> bool:
        return scenario.needs_network or any(group.policy.collision_cap is not None for group in self.groups)

    @contextmanager
    def named(self) -> Iterator[None]:
        """Say whose refusal it is, where it names no line."""
        try:
            yield
        except InputError as error:
            if ", line " in str(error) or str(error).startswith(("policy ", "metrics:")):
                raise
            raise type(error)(f"policy {self.label!r}: {error}") from error.__cause__
