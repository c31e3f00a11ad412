"""What a reader returns, whatever the file's layout."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osasim.errors import TooLargeError
from osasim.schema import Floats, Integers

MAX_CELLS = 2 * 10**9
Layout = Literal["sweeps", "fftw", "table", "npy"]
Scale = Literal["db", "linear"]
Cells = NDArray[np.float32]

_BLOCK_CELLS = 2**18


class Bins(NamedTuple):
    """Where the columns lie in frequency, in hertz, as arrays over them."""

    centre: Floats
    width: Floats
    low: float
    """The frequency that the capture was asked to start at."""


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


def slot_blocks(table: NDArray[Any]) -> Iterator[slice]:
    """Ranges of slots small enough that a temporary array of them costs no memory to speak of."""
    slots = max(1, _BLOCK_CELLS // table.shape[1])
    return (slice(first, first + slots) for first in range(0, len(table), slots))


def sample(values: Cells) -> Cells:
    """The known cells, or about a million of them from slots drawn at random."""
    if (wanted := max(1, 4 * _BLOCK_CELLS // values.shape[1])) < len(values):
        values = values[np.random.default_rng(0).choice(len(values), wanted, replace=False)]
    return values[~np.isnan(values)]


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TooLargeError(f"it holds more than {MAX_CELLS:,} cells, which is the limit; split it")


def some(things: Any, noun: str, most: int = 5) -> str:
    """Such as "line 3", or "lines 1, 2, 5, 6, 7 and 20 more"."""
    more = f" and {len(things) - most:,} more" if len(things) > most else ""
    return f"{noun}{'s' * (len(things) > 1)} {', '.join(map(str, things[:most]))}{more}"
