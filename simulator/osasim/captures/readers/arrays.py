"""NumPy's .npy: [slot], [slot, channel] or [replication, slot, channel]."""

from pathlib import Path
from typing import Any

import numpy as np

from osasim.captures.capture import Capture, check_size
from osasim.captures.options import Reading
from osasim.errors import InputError


def read_npy(path: Path, reading: Reading) -> Capture:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy parses the header as Python, and passes on whatever that raises.
        raise InputError(f"it is not a .npy array of numbers: {error}") from None
    return from_array(array, reading, "a NumPy array")


def from_array(array: Any, reading: Reading, found: str) -> Capture:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2, 3) or not array.size:
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}; "
            "give real numbers, as [slot, channel] or [replication, slot, channel]"
        )
    check_size(array.size)
    if reading.layout == "transposed" and array.ndim > 1:
        array = array.swapaxes(-1, -2)
    histories, slots = array.shape[:2] if array.ndim == 3 else (1, len(array))
    table, gaps = array.reshape(histories * slots, -1)[:, reading.index_columns :], slots * np.arange(1, histories)
    if not table.size:
        raise InputError(f"index_columns = {reading.index_columns} leaves no column for channels")
    with np.errstate(over="ignore", invalid="ignore"):
        return Capture(np.array(table, np.float32, order="C"), found, gaps=gaps, histories=histories)
