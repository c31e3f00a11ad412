"""What a reader returns, whatever the file's layout."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osasim.errors import TooLargeError
from osasim.schema import Floats, Integers

MAX_CELLS = 2 * 10**9
Scale = Literal["db", "linear"]
Cells = NDArray[np.float32]

_BLOCK_CELLS = 2**18


class Bins(NamedTuple):
    """Where the columns lie in frequency, in hertz, as arrays over them."""

    centre: Floats
    width: Floats
    low: float
    """The frequency that the capture was asked to start at."""
    hop: Integers | None = None
    """The tuning of the receiver that measured it."""
    copied: NDArray[np.bool_] | None = None
    """Whether the tool wrote its neighbour's power in its place."""

    def take(self, places: Any) -> "Bins":
        hop, copied = (None if each is None else each[places] for each in (self.hop, self.copied))
        return Bins(self.centre[places], self.width[places], self.low, hop, copied)


@dataclass(frozen=True, eq=False)
class Capture:
    values: Cells
    """[slot, channel]: power in dB, or a table's own two values. NaN is unknown."""
    found: str
    """The layout, in words."""
    names: list[str] | None = None
    bins: Bins | None = None
    gaps: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    """The slots that do not directly follow the slot before."""
    slot_time: float | None = None
    lines: Integers | None = None
    """[slot] its line in the file, for tables."""
    notes: tuple[str, ...] = ()
    histories: int = 1
    """How many of equal length lie end to end."""
    idle_value: float | None = None
    """What stands for idle, if the file says so in words."""
    by_column: bool = False
    """Whether the channels are simply a table's columns, some of which may be something else."""
    unit_known: bool = False
    """Whether the values are surely power in dB."""
    floor: Cells | None = None
    """[channel] the estimated noise floor."""
    in_doubt: NDArray[np.bool_] | None = None
    """[channel] whether its floor may as well be a signal that is always on."""

    def take(self, places: Any) -> "Capture":
        """Some of its channels."""
        floor, in_doubt = (None if each is None else each[places] for each in (self.floor, self.in_doubt))
        names = np.array(self.names, object)[places].tolist() if self.names else None
        values = self.values[:, places] if isinstance(places, slice) else self.values.take(places, axis=1)
        bins = self.bins and self.bins.take(places)
        return replace(self, values=values, names=names, bins=bins, floor=floor, in_doubt=in_doubt)


def slot_blocks(table: NDArray[Any]) -> Iterator[slice]:
    """Ranges of slots small enough that a temporary array of them costs no memory to speak of."""
    slots = max(1, _BLOCK_CELLS // table.shape[1])
    return (slice(first, first + slots) for first in range(0, len(table), slots))


def some_slots(values: Cells, cells: int = 4 * _BLOCK_CELLS, least: int = 1) -> Cells:
    """All slots or, where they hold more than so many cells, some drawn at random, in order."""
    if (wanted := max(least, cells // values.shape[1])) >= len(values):
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), wanted, replace=False))]


def sample(values: Cells) -> Cells:
    """The known cells, or about a million of them."""
    values = some_slots(values)
    return values[~np.isnan(values)]


def resolution(power_db: Cells) -> float:
    """The step between readings, up to 1 dB."""
    return float(np.nanmin(np.diff(np.unique(some_slots(power_db, 10_000))), initial=1.0))


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TooLargeError(f"it holds more than {MAX_CELLS:,} cells, which is the limit; split it")


def some(things: Any, noun: str, most: int = 5) -> str:
    """Such as "line 3", or "lines 1, 2, 5, 6, 7 and 20 more"."""
    more = f" and {len(things) - most:,} more" if len(things) > most else ""
    return f"{noun}{'s' * (len(things) > 1)} {', '.join(map(str, things[:most]))}{more}"
