"""Recognising a file's layout, and reading it as a `Capture`."""

import tempfile
from pathlib import Path

import numpy as np

from osasim.captures.capture import Capture, slot_blocks
from osasim.captures.options import Reading
from osasim.captures.readers.arrays import read_npy
from osasim.captures.readers.containers import unpack_parquet, unpack_workbook
from osasim.captures.readers.fftw import is_fftw, read_fftw
from osasim.captures.readers.heading import find_heading
from osasim.captures.readers.long import find_key, read_long
from osasim.captures.readers.matlab import read_matlab
from osasim.captures.readers.recordings import SUFFIXES, read_sigmf
from osasim.captures.readers.sheet import read_sheet
from osasim.captures.readers.sweeps import find_head, read_sweeps
from osasim.captures.readers.text import NOT_TEXT, blocks, find_separator, split
from osasim.captures.readers.transposed import is_transposed, read_transposed
from osasim.captures.readers.wide import read_wide
from osasim.errors import InputError

_CONTAINERS = {b"PAR1": unpack_parquet, b"PK\x03\x04": unpack_workbook}
_AS_RECOGNISED = Reading()


def read(path: Path, reading: Reading = _AS_RECOGNISED) -> Capture:
    """The numbers as they are written. Messages leave it to the caller to name the file."""
    if not path.is_file():
        raise InputError("there is no such file")
    with path.open("rb") as file:
        magic = file.read(6)
    if is_recording(path):
        capture = read_sigmf(path, reading)
    elif reading.layout == "npy" or magic == b"\x93NUMPY":
        capture = read_npy(path, reading)
    elif magic == b"MATLAB" or path.suffix.lower() == ".mat":
        capture = read_matlab(path, reading)
    elif unpack := _CONTAINERS.get(magic[:4]):
        with tempfile.TemporaryDirectory() as folder:
            unpack(path, reading, text := Path(folder, "table.tsv"))
            capture = _read_text(text, reading)
    else:
        capture = _read_text(path, reading)
    for block in slot_blocks(capture.values):
        cells = capture.values[block]
        if (infinite := np.isinf(cells)).any():
            cells[infinite] = np.nan
    return capture


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _read_text(path: Path, reading: Reading) -> Capture:
    layout = reading.layout
    top = next((block for block in blocks(path) if block.octets.strip()), None)
    separator = find_separator(top) if top else ","
    if not top or not len((rows := split(top, separator)).line):
        raise InputError("it is empty")
    if b"\0" in top.octets[:100]:
        raise InputError(NOT_TEXT)
    if layout == "fftw" or (not layout and is_fftw(top)):
        return read_fftw(path, separator)
    if layout in (None, "sweeps") and (head := find_head(rows, insist=bool(layout))):
        return read_sweeps(path, separator, head)
    sheet = read_sheet(path, separator, find_heading(rows, reading.index_columns))
    if layout == "transposed" or (not layout and is_transposed(sheet)):
        return read_transposed(sheet, reading)
    if layout in (None, "long") and (key := find_key(sheet, insist=bool(layout))) is not None:
        return read_long(sheet, key, reading)
    return read_wide(sheet, reading)
