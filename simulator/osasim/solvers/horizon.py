"""What is being totalled, and an answer that may be known only within bounds."""

import math
from typing import NamedTuple

_EXACT = 1e-10


class Horizon(NamedTuple):
    """The discounted total over `slots`, which may be infinite. Undiscounted for ever, it is the reward per slot."""

    slots: float
    discount: float

    @property
    def average(self) -> bool:
        return self.slots == math.inf and self.discount == 1

    @property
    def short(self) -> bool:
        """Over more slots, a stationary policy loses little, and is far cheaper to find."""
        return self.slots <= 64

    def weight(self, first: int = 0) -> float:
        """The value of a reward of 1 in every slot from `first` on."""
        if self.discount == 1:
            return 1.0 if self.average else max(self.slots - first, 0)
        return max(self.discount**first - self.discount**self.slots, 0) / (1 - self.discount)

    def allowed_gap(self, tolerance: float) -> float:
        """Without discounting, a tolerance is for each slot."""
        return tolerance * (self.weight() if self.discount == 1 else 1)

    def effective_slots(self, negligible: float) -> int:
        """The slots after which only that share of the weight is left."""
        fading = math.log(negligible) / math.log(max(self.discount, negligible)) if self.discount < 1 else 2**62
        return math.ceil(min(fading, self.slots))


class CrossedBoundsError(ArithmeticError):
    """A lower bound is above an upper one, so one of them is wrong. It is never the user's fault."""


class Value(NamedTuple):
    lower: float
    upper: float
    note: str = ""

    @classmethod
    def exactly(cls, value: float, note: str = "") -> "Value":
        return cls(value, value, note)

    @classmethod
    def unknown(cls, reason: str) -> "Value":
        return cls(-math.inf, math.inf, reason)

    def within(self, other: "Value", rounding: float) -> "Value":
        """What both say of one number. Bounds are combined only here, so none can cross unnoticed."""
        lower, upper = max(self.lower, other.lower), min(self.upper, other.upper)
        if lower - upper > rounding:
            raise CrossedBoundsError(f"the lower bound {lower:.12g} is above the upper bound {upper:.12g}")
        return Value(float(min(lower, upper)), float(upper), self.note)

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    @property
    def exact(self) -> bool:
        """To rounding."""
        return abs(self.gap) <= _EXACT * min(abs(self.lower), abs(self.upper)) < math.inf


class Evaluation(NamedTuple):
    value: Value
    first_action: list[int] | None = None
    estimate: float | None = None  # not certified
