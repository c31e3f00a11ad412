"""A primary user whose idle and busy periods are independent draws: an alternating renewal process."""

from typing import Any, NamedTuple

import numpy as np

from osasim.channels.shapes import EXPONENTIAL, Shape
from osasim.schema import Floats

_LATTICE_CELLS = 4096
_LEAST_CELLS_PER_SLOT = 64


class Renewal(NamedTuple):
    idle: Shape
    busy: Shape
    mean_idle: float
    mean_busy: float

    @property
    def idle_share(self) -> float:
        return self.mean_idle / (self.mean_idle + self.mean_busy)

    def start(self, rng: np.random.Generator) -> tuple[bool, float]:
        """In equilibrium: whether the channel is busy, and the seconds until it changes."""
        busy = rng.random() >= self.idle_share
        law, mean = (self.busy, self.mean_busy) if busy else (self.idle, self.mean_idle)
        return busy, rng.random() * law.draw_covering(rng) * mean

    def stays_idle(self, slot_time: float, slots: int, hold: float = 0.0) -> Floats:
        """P(idle for `hold` seconds from k slots on | the state now), as [busy or idle now, k below `slots`]."""
        share = self.idle_share
        if self.idle is self.busy is EXPONENTIAL:
            memory = np.exp(-(1 / self.mean_idle + 1 / self.mean_busy) * slot_time * np.arange(slots))
            from_idle = np.exp(-hold / self.mean_idle) * (share + (1 - share) * memory)
        else:
            cells = max(_LEAST_CELLS_PER_SLOT, _LATTICE_CELLS // slots)
            from_idle = self._on_lattice(slot_time / cells, slots * cells, hold)[::cells]
        # In equilibrium the chance is the same for every k, and at k = 0 only an idle start contributes to it.
        from_busy = (from_idle[0] - from_idle) * self.mean_idle / self.mean_busy
        return np.clip([from_busy, from_idle], 0, 1)

    def _on_lattice(self, cell: float, cells: int, hold: float) -> Floats:
        """Solves the renewal equation, with each period rounded up or down to whole cells so that its mean stays."""
        times = cell * np.arange(cells + 1)
        # Damping makes the FFT's convolutions linear instead of circular.
        damping = 1e-3 ** (np.arange(cells) / cells)

        def transform(sequence: Floats) -> Any:
            return np.fft.rfft(sequence[:cells] * damping, 4 * cells)

        def outlasts(law: Shape, mean: float, offset: float = 0.0) -> Floats:
            return np.diff(law.limited_mean((times + offset) / mean)) * mean / cell

        idle_tail, busy_tail = outlasts(self.idle, self.mean_idle), outlasts(self.busy, self.mean_busy)
        idle, busy = (transform(-np.diff(tail, prepend=1)) for tail in (idle_tail, busy_tail))
        first_return = transform(np.append(0, idle_tail) * cell / self.mean_idle)
        idle_starts = first_return * busy / (1 - idle * busy)
        later = np.fft.irfft(idle_starts * transform(outlasts(self.idle, self.mean_idle, hold)))[:cells] / damping
        return 1 - self.idle.limited_mean((times[:-1] + hold) / self.mean_idle) + later
