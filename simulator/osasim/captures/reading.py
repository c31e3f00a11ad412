"""Recognising a file's layout, and reading it as a `Capture`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from osasim.captures.capture import Capture, Layout, Scale, check_size, sample, slot_blocks
from osasim.captures.fftw import is_fftw, read_fftw
from osasim.captures.heading import find_heading
from osasim.captures.sweeps import find_margin, read_sweeps
from osasim.captures.tables import read_table
from osasim.captures.text import blocks, find_separator, split
from osasim.errors import InputError

_ABSURD_DB = 999
"""Loggers write -999 or -9999 for no reading, which must not pass for idle."""


def read(path: Path, layout: Layout | None = None, index_columns: int | None = None) -> Capture:
    """The numbers as they are written. Messages leave it to the caller to name the file."""
    if not path.is_file():
        raise InputError("there is no such file")
    with path.open("rb") as file:
        is_array = file.read(6) == b"\x93NUMPY"
    if layout == "npy" or (is_array and not layout):
        capture = _read_array(path, index_columns or 0)
    else:
        capture = _read_text(path, layout, index_columns)
    for block in slot_blocks(capture.values):
        cells = capture.values[block]
        if (infinite := np.isinf(cells)).any():
            cells[infinite] = np.nan
    return capture


def in_decibels(capture: Capture, scale: Scale | None) -> Capture:
    """No file says truly whether its power is linear, but dB never stay within 0 to 1 or reach the thousands.

    Converts the capture's own array, which may be too large to copy.
    """
    if not scale and len(known := sample(capture.values)) and known.min() >= 0:
        if known.max() >= 1 and np.quantile(known, 0.99) < _ABSURD_DB:
            note = "no power is negative, yet they are taken to be dB; if they are linear, give --scale linear"
            capture = replace(capture, notes=(*capture.notes, note))
        else:
            scale = "linear"
    for block in slot_blocks(capture.values):
        cells = capture.values[block]
        if scale == "linear":
            cells[:] = 10 * np.log10(np.where(cells > 0, cells, np.nan), dtype=float)
        elif (absurd := np.abs(cells) >= _ABSURD_DB).any():
            cells[absurd] = np.nan
    if scale == "linear":
        return replace(capture, found=f"{capture.found}, in linear power (converted to dB)")
    return capture


def _read_text(path: Path, layout: Layout | None, index_columns: int | None) -> Capture:
    top = next((block for block in blocks(path) if block.text.strip()), None)
    separator = find_separator(top) if top else ","
    if not top or not len((rows := split(top, separator)).line):
        raise InputError("it is empty")
    if "\0" in top.text[:100]:
        raise InputError("it is not UTF-8 text; save it as UTF-8, or have the tool write text, not binary")
    if layout == "fftw" or (not layout and is_fftw(top)):
        return read_fftw(path, separator)
    margin = find_margin(rows)
    if layout == "sweeps" or (not layout and margin is not None):
        return read_sweeps(path, separator, margin or 0)
    return read_table(path, separator, find_heading(rows, index_columns))


def _read_array(path: Path, index_columns: int) -> Capture:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy parses the header as Python, and passes on whatever that raises.
        raise InputError(f"it is not a .npy array of numbers: {error}") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2, 3) or not array.size:
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}; "
            "give real numbers, as [slot, channel] or [replication, slot, channel]"
        )
    check_size(array.size)
    histories, slots = array.shape[:2] if array.ndim == 3 else (1, len(array))
    table, gaps = array.reshape(histories * slots, -1)[:, index_columns:], slots * np.arange(1, histories)
    if not table.size:
        raise InputError(f"index_columns = {index_columns} leaves no column for channels")
    with np.errstate(over="ignore", invalid="ignore"):
        return Capture(np.array(table, np.float32, order="C"), "a NumPy array", gaps=gaps, histories=histories)
