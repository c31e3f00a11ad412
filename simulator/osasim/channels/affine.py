"""The general affine arm, given directly instead of through a Markov channel."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from osasim.channels.arms import AFFINE_LAWS, AffineArms, Laws, arm_of, drift
from osasim.channels.group import Motion, ObservedArms
from osasim.channels.models import ResetModel
from osasim.compiling import inline
from osasim.elementary import fraction
from osasim.errors import InputError
from osasim.schema import Floats, Number, OneOrEach, Probability, Table, spread

ROUNDING = 1e-12


class Line(Table):
    intercept: OneOrEach[Number] = 0.0
    """The value at s = 0."""
    slope: OneOrEach[Number]
    """The increase for each unit of s."""


class ResetArms(ObservedArms):
    """Arms that jump to one end of their range when played, and drift when not."""

    @classmethod
    def joint_model(cls, groups: Sequence[Self]) -> ResetModel:
        arms = AffineArms(*map(np.concatenate, zip(*(group.own_arms() for group in groups), strict=True)))
        return ResetModel(arms, groups[0].laws)

    @property
    def laws(self) -> Laws:
        return AFFINE_LAWS

    def own_arms(self) -> AffineArms:
        raise NotImplementedError

    @staticmethod
    def motion(model: ResetModel) -> Motion:
        return Motion(model.arms, model.arms.start.astype(float), _transition(model.laws))


@cache
def _transition(laws: Laws) -> Callable[..., Any]:
    tau, success_probability, expected_reward = laws

    @inline
    def transition(arms: AffineArms, channel: int, state: float, played: bool, bits: Any) -> Any:
        arm = arm_of(arms, channel)
        if not played:
            return tau(arm, state), 0.0, False
        success = fraction(bits) < success_probability(arm, state)
        return arm.s_max if success else arm.s_min, expected_reward(arm, state), success

    return transition


def require_within(values: Floats, low: Any, high: Any, what: str) -> None:
    slack = ROUNDING * np.maximum(np.abs(low), np.abs(high))
    outside = ~((values >= low - slack) & (values <= high + slack))
    if outside.any():
        value, low, high = (each[outside][0] for each in np.broadcast_arrays(values, low, high))
        raise InputError(f"{what} is {value:g}, outside [{low:g}, {high:g}]")


class AffineChannels(ResetArms):
    model: Literal["affine"] = "affine"
    s_min: OneOrEach[Number] = 0.0
    """The state after a failure: the paper's s_0."""
    s_max: OneOrEach[Number] = 1.0
    """The state after a success."""
    p_min: OneOrEach[Probability]
    """P(success) at s_min."""
    p_max: OneOrEach[Probability]
    """P(success) at s_max."""
    tau: Line
    """The drift of an arm that is not played. It must map [s_min, s_max] into itself."""
    reward: Line = Line(slope=1.0)
    """The reward R(s) of playing the arm in state s."""
    start: OneOrEach[Number] | None = None
    """The first state. The default is the fixed point of tau, so it is needed when the slope of tau is 1."""

    per_channel_keys = ("s_min", "s_max", "p_min", "p_max", "start")

    @model_validator(mode="after")
    def _check(self) -> Self:
        arms = self.own_arms()
        for name, end in (("s_min", arms.s_min), ("s_max", arms.s_max)):
            require_within(drift(arms, end), arms.s_min, arms.s_max, f"tau leaves its range: tau({name})")
        # A start outside the range is sound while p is a probability there and after one drift.
        for name, state in (("start", arms.start), ("tau(start)", drift(arms, arms.start))):
            require_within(arms.p_intercept + arms.p_slope * state, 0, 1, f"p({name})")
        return self

    @property
    def size(self) -> int:
        parts = [self.tau.intercept, self.tau.slope, self.reward.intercept, self.reward.slope]
        return self.count or next((len(part) for part in parts if isinstance(part, list)), 0) or super().size

    def own_arms(self) -> AffineArms:
        s_min, s_max, p_min, p_max = map(self.each, ("s_min", "s_max", "p_min", "p_max"))
        if (empty := s_min >= s_max).any():
            raise InputError(f"s_min = {s_min[empty][0]:g} must be below s_max = {s_max[empty][0]:g}")
        p_slope = (p_max - p_min) / (s_max - s_min)
        tau, reward = self._line("tau"), self._line("reward")
        return AffineArms(s_min, s_max, self._start(*tau), *tau, p_min - p_slope * s_min, p_slope, *reward)

    def _line(self, key: str) -> tuple[Floats, Floats]:
        line = getattr(self, key)
        return spread(line.intercept, self.size, f"{key}.intercept"), spread(line.slope, self.size, f"{key}.slope")

    def _start(self, tau_intercept: Floats, tau_slope: Floats) -> Floats:
        if self.start is not None:
            return self.each("start")
        if (tau_slope == 1).any():
            raise InputError("tau has slope 1, so it has no unique fixed point; give start")
        return tau_intercept / (1 - tau_slope)
