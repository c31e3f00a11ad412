"""A scenario with its policies built, and the benchmark of their regret."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from osasim.errors import TooLargeError
from osasim.problem import Problem
from osasim.scenario import Scenario
from osasim.scenario.entries import PolicyEntry
from osasim.scenario.listed import ListedPolicy, UserGroup, make_group
from osasim.slotted.narrowing import Narrowing, narrowing
from osasim.slotted.pilot import fit_to_pilot

MAX_MEMORY_BYTES = 10**9
_SHARED_MEMORY_BYTES, _SHORT_SLOTS = 2**19, 200


class Experiment(NamedTuple):
    scenario: Scenario
    policies: list[ListedPolicy]
    benchmark: ListedPolicy | None
    """What regret is measured against."""
    narrowings: Mapping[int, Narrowing] = {}
    """For those of `everyone` that may need only a part of the band, by their places."""

    @property
    def most_replications(self) -> int:
        """How many may run side by side before the policies' memory outgrows the processor's cache."""
        # A short run touches little of it, and costs more to set up.
        room = _SHARED_MEMORY_BYTES * min(1 + _SHORT_SLOTS // self.scenario.slots, 12)
        return max(1, room // max(1, sum(listed.memory_bytes for listed in self.everyone)))

    @property
    def everyone(self) -> list[ListedPolicy]:
        return self.policies + ([self.benchmark] if self.benchmark else [])


def set_up(scenario: Scenario) -> Experiment:
    pilot: list[Problem] = []

    def fitted() -> Problem:
        pilot[:] = pilot or [fit_to_pilot(scenario)]
        return pilot[0]

    make = partial(_list_policy, scenario, fitted)
    policies = list(map(make, scenario.policies, scenario.labels))
    against = scenario.regret_against
    learning = any(group.policy.learner for listed in policies for group in listed.groups)
    if against is None and (learning or "regret" in scenario.metric_names):
        changing = len(scenario.band.change_slots(scenario.slots)) > 1
        # The users of a network do not move in step.
        steerable = scenario.users.count == 1 or not scenario.needs_network
        against = PolicyEntry(name="best-mean" if changing and steerable else "best-fixed")
    experiment = Experiment(scenario, policies, make(against, against.title) if against else None)
    found = {place: own for place, listed in enumerate(experiment.everyone) if (own := narrowing(scenario, listed))}
    return experiment._replace(narrowings=found) if found else experiment


def _list_policy(scenario: Scenario, fitted: Callable[[], Problem], entry: PolicyEntry, label: str) -> ListedPolicy:
    members = list(entry.users or [entry] * scenario.users.count)
    for group, own in zip(scenario.groups, scenario.group_policies, strict=True):
        members[group.users.start : group.users.stop] = [own or members[user] for user in group.users]
    groups = []
    for member in (member for user, member in enumerate(members) if members.index(member) == user):
        users = [user for user, other in enumerate(members) if other is member or other == member]
        groups.append(_told_group(scenario, fitted, member, users))
    listed = ListedPolicy(label, groups)
    if listed.memory_bytes > MAX_MEMORY_BYTES:
        raise TooLargeError(
            f"policy {label!r} needs {listed.memory_bytes / 1e9:.1f} GB for one replication, and the limit is "
            f"{MAX_MEMORY_BYTES / 1e9:g} GB; use a coarser grid, or fewer channels or users"
        )
    return listed


def _told_group(scenario: Scenario, fitted: Callable[[], Problem], entry: PolicyEntry, users: list[int]) -> UserGroup:
    """Where a plain class moves the band, a policy that needs a model of it is told one."""
    group = make_group(scenario, scenario.problem, entry, users)
    if scenario.band.is_known or not group.policy.needs_model:
        return group
    if group.policy.learner:
        return make_group(scenario, fitted(), entry, users)  # For the range of the rates.
    source = "the chain that it assumes"
    if not (entry.assumes and entry.assumes.p01 is not None and entry.assumes.p11 is not None):
        group, source = make_group(scenario, fitted(), entry, users), "a chain fitted to a pilot run of random access"
    note = "; ".join(filter(None, [f"it is told {source}", group.policy.note]))
    return group._replace(policy=replace(group.policy, note=note))
