"""The entries of a scenario's `policies` list."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, ValidationInfo, field_serializer, model_validator

from osasim.channels.arms import AffineArms, markov_arms, stationary_belief
from osasim.compiling.digest import digest
from osasim.errors import InputError
from osasim.policies.building import build, check_parameters, find
from osasim.policies.files import require_file
from osasim.policies.policy import Policy
from osasim.problem import Problem
from osasim.schema import OneOrEach, Probability, Table, spread


class Assumed(Table):
    """A model that a policy is told in place of the true one."""

    p01: OneOrEach[Probability] | None = None
    p11: OneOrEach[Probability] | None = None
    start: OneOrEach[Probability] | None = None

    def apply(self, problem: Problem) -> Problem:
        arms = problem.arms
        if not (problem.markov and isinstance(arms, AffineArms)):
            raise InputError("assumes needs two-state channels")
        p01, p11 = (
            true if told is None else spread(told, problem.channels, f"assumes.{key}")
            for key, told, true in (("p01", self.p01, arms.s_min), ("p11", self.p11, arms.s_max))
        )
        with np.errstate(invalid="ignore"):
            true_law, told_law = stationary_belief(arms.s_min, arms.s_max), stationary_belief(p01, p11)
        # A start that the scenario gives is knowledge of the first slot, not of the model, so it is kept.
        start = np.where((arms.start == true_law) & ~np.isnan(told_law), told_law, arms.start)
        if self.start is not None:
            start = spread(self.start, problem.channels, "assumes.start")
        wrong = not np.allclose([p01, p11, start], [arms.s_min, arms.s_max, arms.start], rtol=1e-12, atol=0)
        return replace(problem, arms=markov_arms(p01, p11, arms.reward_slope, start), misinformed=wrong)


class PolicyEntry(Table):
    """Any other key is a parameter of the policy."""

    model_config = ConfigDict(extra="allow")

    name: Any = None
    """A built-in name or "file.py:name"; from Python, also a function, a class or an object."""
    label: str = ""
    """What tables and figures call it."""
    assumes: Assumed | None = None
    users: list["PolicyEntry"] | None = None
    """In place of `name`, one policy for each user."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any, info: ValidationInfo) -> Any:
        entry = dict(given) if isinstance(given, dict) else {"name": given}
        if isinstance(name := entry.get("name"), str):
            file, colon, attribute = name.rpartition(":")
            folder = (info.context or {}).get("folder", ".")
            entry["name"] = f"{Path(folder, file).resolve()}:{attribute}" if colon else name.strip().lower()
        return entry

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.name is None) == (self.users is None):
            raise InputError("give either name, or users with one policy for each user")
        if isinstance(self.name, str) and ":" in self.name:
            # Reading a scenario runs none of its code, so `check` has the rest.
            file, _, attribute = self.name.rpartition(":")
            require_file(Path(file), attribute)
        elif self.users is None:
            check_parameters(self.source, self.parameters)
        elif self.parameters or self.assumes or any(member.users for member in self.users):
            raise InputError("beside users only label may be given; parameters go with each user's policy")
        return self

    @field_serializer("name", when_used="json")
    def _name_in_json(self, name: Any) -> str | None:
        return name if isinstance(name, str | None) else f"{self._own_name}#{digest(name)}"

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def source(self) -> Any:
        return find(self.name) if isinstance(self.name, str) else self.name

    @property
    def title(self) -> str:
        """The label, or else the policy's name."""
        members = dict.fromkeys(member.title for member in self.users or ())
        return self.label or " + ".join(members) or self._own_name

    @property
    def _own_name(self) -> str:
        if isinstance(self.name, str):
            return self.name.rpartition(":")[2]
        return getattr(self.name, "__name__", type(self.name).__name__)

    def check(self) -> None:
        """Refuse parameters that a user's file does not take. This runs the file."""
        for member in self.users or [self]:
            if isinstance(member.name, str) and ":" in member.name:
                try:
                    check_parameters(member.source, member.parameters)
                except InputError as error:
                    raise InputError(f"policy {member.title!r}: {error}") from error

    def told(self, problem: Problem) -> Problem:
        return self.assumes.apply(problem) if self.assumes else problem

    def build(self, problem: Problem) -> Policy:
        try:
            return build(self.source, self.told(problem), self.parameters)
        except InputError as error:
            raise type(error)(f"policy {self.title!r}: {error}") from None


def distinct_labels(entries: list[PolicyEntry]) -> list[str]:
    """Each entry's title, followed by its parameters where titles alone would clash."""
    titles = [entry.title for entry in entries]
    labels = []
    for entry, title in zip(entries, titles, strict=True):
        details = entry.parameters | (entry.assumes.model_dump(exclude_none=True) if entry.assumes else {})
        clashes = titles.count(title) > 1 and details and not entry.label
        labels.append(
            f"{title} ({', '.join(f'{key}={value}' for key, value in details.items())})" if clashes else title
        )
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"policies: two are called {label!r}; give one a label")
    return labels
