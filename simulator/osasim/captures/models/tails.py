"""Idle and busy periods that are independent draws from heavy-tailed laws, rounded up to whole slots."""

from typing import Any, Literal, NamedTuple

import numpy as np

from osasim.captures.models.periods import Periods
from osasim.captures.states import BUSY, IDLE
from osasim.schema import Floats, Integers

Family = Literal["lognormal", "lomax"]
_SHAPES: dict[Family, tuple[float, float]] = {"lognormal": (0.02, 4.0), "lomax": (1.05, 1000.0)}
_SUMMED = 2**16


class Law(NamedTuple):
    """Lognormal: `scale` is the median, and `shape` the deviation of the logarithm.

    Lomax, which is Pareto's law moved to start at 0: a draw exceeds x with chance (1 + x / scale) ** -shape.
    """

    distribution: Family
    scale: float
    shape: float

    def exceeds(self, slots: Any) -> Floats:
        from scipy.special import ndtr

        if self.distribution == "lomax":
            return np.exp(-self.shape * np.log1p(slots / self.scale))
        with np.errstate(divide="ignore"):
            return ndtr(-np.log(slots / self.scale) / self.shape)

    def mean_slots(self) -> float:
        """The mean of a draw, and what rounding up adds: half a slot, beyond the lengths that are summed."""
        lomax, edges = self.distribution == "lomax", np.arange(_SUMMED + 1.0)
        if lomax:
            tail = (self.scale + _SUMMED) / (self.shape - 1) * self.exceeds(edges[-1])
        else:
            covering = self._replace(scale=self.scale * np.exp(self.shape**2))
            tail = self.scale * np.exp(self.shape**2 / 2) * covering.exceeds(edges[-1]) - _SUMMED * self.exceeds(
                edges[-1]
            )
        return float(self.exceeds(edges[:-1]).sum() + tail + self.exceeds(edges[-1]) / 2)

    def log_chances(self, length: Integers, ended: Any) -> Floats:
        return np.log((self.exceeds(length - 1) - ended * self.exceeds(length)).clip(1e-30))


class OnOff(NamedTuple):
    busy: Law
    idle: Law

    @classmethod
    def fitted(cls, periods: Periods) -> "OnOff":
        return cls(*(_best_law(periods, state) for state in (BUSY, IDLE)))

    @property
    def name(self) -> str:
        return f"slotted-on-off, {self.idle.distribution} idle and {self.busy.distribution} busy"

    def refitted(self, periods: Periods) -> "OnOff":
        return self.fitted(periods)

    def log_likelihood(self, periods: Periods) -> float:
        chances = [law.log_chances(periods.length, periods.ended) for law in self]
        return float(np.choose(periods.state, chances).sum())

    def lasting(self, state: int, lengths: Integers) -> Floats:
        return self[state].exceeds(lengths - 1)

    def table(self) -> dict[str, Any]:
        return {"model": "slotted-on-off"} | {
            key: {"distribution": law.distribution, "scale": law.scale, "shape": law.shape}
            for key, law in (("idle", self.idle), ("busy", self.busy))
        }


def _best_law(periods: Periods, state: int) -> Law:
    """By maximum likelihood."""
    from scipy.optimize import minimize

    own = periods.state == state
    codes, counts = np.unique(2 * periods.length[own] + periods.ended[own], return_counts=True)
    typical = np.log(np.median(periods.length[own]))

    def misfit(logs: Floats, family: Family) -> float:
        return -counts @ Law(family, *np.exp(logs)).log_chances(codes // 2, codes % 2) / counts.sum()

    fits = {
        family: minimize(misfit, [typical, 0.3], (family,), "Nelder-Mead", bounds=[(-7, 25), np.log(shapes)])
        for family, shapes in _SHAPES.items()
    }
    family = min(fits, key=lambda family: fits[family].fun)
    return Law(family, *np.exp(fits[family].x).tolist())
