"""MATLAB's .mat: one matrix of slots by channels, or a vector for each channel."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from osasim.captures.capture import Bins, Capture, some
from osasim.captures.options import Reading
from osasim.captures.readers.arrays import from_array
from osasim.captures.readers.clock import find_gaps
from osasim.captures.readers.headers import bins_named
from osasim.captures.readers.names import CLOCK, FREQUENCY, seconds_in
from osasim.errors import InputError, suggestion

_WACA = "rssi_temporal_"


def read_matlab(path: Path, reading: Reading) -> Capture:
    from scipy.io import loadmat

    try:
        loaded = loadmat(path, squeeze_me=True, appendmat=False)
    except NotImplementedError:
        raise InputError("it is a MATLAB 7.3 file, which is not read; save it with -v7") from None
    except Exception as error:  # SciPy passes on whatever zlib or its own parser raises.
        raise InputError(f"it is not a whole MATLAB file: {error}") from None
    arrays = {name: each for name, each in loaded.items() if getattr(each, "ndim", 0) and each.dtype.kind in "biuf"}
    if waca := [name for name in arrays if name.startswith(reading.variable or _WACA) and name.startswith(_WACA)]:
        return _waca(_side_by_side(arrays, waca), waca, loaded.get("num_ms_sniff"))
    axes = {name for name, each in arrays.items() if each.ndim == 1 and _is_axis(name)}
    if reading.variable and reading.variable not in arrays:
        raise InputError(f"it has no array called {reading.variable!r}; {suggestion(reading.variable, arrays)}")
    if not (names := [reading.variable] if reading.variable else [name for name in arrays if name not in axes]):
        raise InputError("it holds no array of real numbers outside a struct or a cell; save the levels as one")
    levels = _side_by_side(arrays, names)
    times, hertz = (
        next((name for name in sorted(axes) if pattern.fullmatch(name)), "") for pattern in (CLOCK, FREQUENCY)
    )
    if levels.ndim == 2 and levels.shape[0] != levels.shape[1] and not reading.layout:
        across = len(arrays.get(times, ())) == levels.shape[1] or len(arrays.get(hertz, ())) == levels.shape[0]
        levels = levels.T if across else levels
    capture = from_array(levels, reading, f"MATLAB's {some(names, 'variable')}")
    slots, channels = capture.values.shape
    bins: Bins | None = None
    if hertz and len(arrays[hertz]) == channels:
        bins = bins_named([f"{each:.12g}" for each in arrays[hertz]], hertz)
    if times and len(arrays[times]) == slots:
        (gaps, step), unit = find_gaps(arrays[times].astype(float)), seconds_in(times)
        capture = replace(capture, gaps=gaps, slot_time=step * unit if step and unit else None)
    return replace(
        capture, names=names if len(names) == channels > 1 else None, bins=bins, by_column=len(names) > 1 and not bins
    )


def _is_axis(name: str) -> bool:
    return bool(CLOCK.fullmatch(name) or FREQUENCY.fullmatch(name))


def _side_by_side(arrays: dict[str, Any], names: list[str]) -> Any:
    if len(names) == 1:
        return arrays[names[0]]
    if any(arrays[name].shape != (len(arrays[names[0]]),) for name in names):
        raise InputError(f"any of its {some(names, 'variable')} could hold the levels; name one with --variable")
    return np.column_stack([arrays[name] for name in names])


def _waca(counts: Any, names: list[str], milliseconds: Any) -> Capture:
    """The Wi-Fi All-Channel Analyzer stores the counts of a 10-bit converter."""
    dbm = counts.reshape(len(counts), -1).astype(np.float32) * np.float32(200 / 3069) - np.float32(280 / 3)
    slot_time = float(milliseconds) / 1000 / len(dbm) if np.isscalar(milliseconds) and milliseconds else None  # type: ignore[arg-type]
    titles = [name.removeprefix(_WACA) for name in names]
    return Capture(dbm, "WACA's counts (converted to dBm)", titles, slot_time=slot_time, unit_known=True)
