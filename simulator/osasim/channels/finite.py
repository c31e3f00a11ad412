"""Any restless arm with finitely many states and two actions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from osasim.channels.alias_tables import alias_motion
from osasim.channels.arms import FiniteArms
from osasim.channels.group import Motion, ObservedArms
from osasim.channels.matrix_file import read_matrix
from osasim.channels.models import FiniteModel
from osasim.errors import InputError, TooLargeError
from osasim.schema import File, Floats, Index, Item, Number, OneOrEach, Table, spread

MAX_TRANSITIONS = 2 * 5000**2
"""Kinds of arm x 2 actions x the largest number of states, squared."""
ROW_ROUNDING = 1.001e-3
"""How far a row's sum may be from 1: three times 0.333 passes."""

InlineOrFile = Annotated[
    Annotated[Item, Tag("<inline>")] | Annotated[File, Tag("<file>")],
    Discriminator(lambda value: "<file>" if isinstance(value, str | Path) else "<inline>"),
    BeforeValidator(lambda value: value.tolist() if isinstance(value, np.ndarray) else value),
]


def transition_matrix(given: Any) -> Floats:
    """From rows, or the path of a file."""
    rows = read_matrix(given) if isinstance(given, Path) else given
    name = f"transitions ({given.name})" if isinstance(given, Path) else "transitions"
    if isinstance(rows, np.ndarray) and rows.ndim != 2:
        raise InputError(f"{name} has shape {rows.shape}; it must be a square matrix")
    if not len(rows):
        raise InputError(f"{name} is empty; give a row for each state")
    for state, row in enumerate(rows):
        if len(row) != len(rows):
            raise InputError(f"{name} has {len(rows)} rows, but row {state} has {len(row)} values; it must be square")
    matrix = np.asarray(rows, float)
    for state, following in np.argwhere(~(matrix >= 0))[:1]:
        raise InputError(f"{name}[{state}][{following}] = {matrix[state, following]:g}: must be between 0 and 1")
    sums = matrix.sum(axis=1)
    for state in np.flatnonzero(abs(sums - 1) > ROW_ROUNDING)[:1]:
        hint = " (its columns do: transpose it)" if np.allclose(matrix.sum(axis=0), 1) else ""
        raise InputError(f"row {state} of {name} sums to {sums[state]:g}; each row must sum to 1{hint}")
    return matrix / sums[:, None]


class Action(Table):
    transitions: InlineOrFile[list[list[float]]]
    """P(next state | state), with a row for each state; or the path of a .npy or .csv file; or a sparse table."""
    rewards: InlineOrFile[OneOrEach[Number]] = 0.0
    """One value, one for each state, or the path of a file. The default is 0."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.reward_vector(len(self.matrix()))
        return self

    def matrix(self) -> Floats:
        return transition_matrix(self.transitions)

    def reward_vector(self, states: int) -> Floats:
        if not isinstance(self.rewards, Path):
            return spread(self.rewards, states, "rewards", "states")
        values = read_matrix(self.rewards)
        if values.squeeze().ndim > 1 or not np.isfinite(values).all():
            raise InputError(f"rewards ({self.rewards.name}) must be one row or one column of finite numbers")
        return spread(values.ravel().tolist(), states, f"rewards ({self.rewards.name})", "states")


class FiniteChannels(ObservedArms):
    model: Literal["finite"] = "finite"
    passive: Action
    """How an arm moves, and what it earns, when it is not played."""
    active: Action
    """The same when it is played."""
    start: OneOrEach[Index] = 0
    """The first state: one for all, or one for each arm. The default is 0."""

    per_channel_keys = ("start",)

    @model_validator(mode="after")
    def _check(self) -> Self:
        states, active_states = len(self.passive.matrix()), len(self.active.matrix())
        if states != active_states:
            raise InputError(f"passive has {states} states and active has {active_states}; they must be the same")
        if (start := self.each("start").max()) >= states:
            raise InputError(f"start = {start:g}: must be one of the states 0 to {states - 1}")
        return self

    @classmethod
    def joint_model(cls, groups: Sequence[Self]) -> FiniteModel:
        """Groups that differ only in `count` and `start` are of one kind."""
        numbers: dict[bytes, int] = {}
        kinds: list[tuple[Floats, Floats]] = []
        kind_of_group = []
        for group in groups:
            matrices = np.array([group.passive.matrix(), group.active.matrix()])
            rewards = np.array([action.reward_vector(matrices.shape[1]) for action in (group.passive, group.active)])
            kind_of_group.append(numbers.setdefault(matrices.tobytes() + rewards.tobytes(), len(numbers)))
            if len(kinds) < len(numbers):
                kinds.append((matrices, rewards))
        states = np.array([rewards.shape[1] for _, rewards in kinds])
        most = int(states.max())
        if len(kinds) * 2 * most**2 > MAX_TRANSITIONS:
            raise TooLargeError(
                f"channels: {len(kinds):,} kinds of arm with up to {most:,} states; "
                f"kinds x 2 x states^2 may be at most {MAX_TRANSITIONS:,}"
            )
        arms = FiniteArms(
            np.zeros((len(kinds), 2, most, most)),
            np.zeros((len(kinds), 2, most)),
            states,
            kind=np.repeat(kind_of_group, [group.size for group in groups]),
            start=np.concatenate([group.each("start") for group in groups]),
        )
        for kind, ((matrices, rewards), size) in enumerate(zip(kinds, states, strict=True)):
            arms.transitions[kind, :, :size, :size], arms.rewards[kind, :, :size] = matrices, rewards
        return FiniteModel(arms)

    @staticmethod
    def motion(model: FiniteModel) -> Motion:
        return alias_motion(model.arms)
