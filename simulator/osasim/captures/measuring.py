"""The whole way from a file to a history of idle and busy channels."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from osasim.captures.capture import Capture, Cells
from osasim.captures.channelising import channelise
from osasim.captures.columns import keep_channels
from osasim.captures.floors import with_floor
from osasim.captures.levels import forget, in_decibels, without_codes
from osasim.captures.options import Reading
from osasim.captures.reading import is_recording, read
from osasim.captures.states import History, by_threshold, by_value, is_binary, select
from osasim.captures.thresholds import estimate_threshold, unclear
from osasim.errors import InputError


class Measured(NamedTuple):
    capture: Capture  # in channels, but not cut
    history: History
    threshold_db: Cells | None  # [channel of the capture]; None for a 0/1 table
    unclear: Any  # [channel of the history] whether an estimated threshold cannot part its noise from its signals


def measure(path: Path, reading: Reading) -> Measured:
    try:
        return _measure(path, reading)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _measure(path: Path, reading: Reading) -> Measured:
    capture = read(path, reading)
    if reading.unknown_value is not None:
        forget(capture, reading.unknown_value)
    capture, selected = keep_channels(capture, reading)
    if reading.slot_time and not is_recording(path):
        capture = replace(capture, slot_time=reading.slot_time)
    if capture.idle_value is not None and (reading.threshold_db is not None or reading.width or reading.plan):
        raise InputError("its cells say idle and busy, so it takes no threshold, width or plan")
    idle_value = reading.idle_value if capture.idle_value is None else capture.idle_value
    if idle_value is None:
        capture = _as_power(capture, reading)
    capture = channelise(capture, reading)
    if reading.columns and not selected:
        capture = select(capture, reading.columns)
    doubts = np.zeros(capture.values.shape[1], np.bool_)
    if idle_value is not None:
        history, threshold_db = by_value(capture, idle_value), None
    else:
        if reading.threshold_db is None:
            threshold_db = estimate_threshold(capture)
            doubts = unclear(capture, threshold_db)
        else:
            threshold_db = np.full(len(doubts), reading.threshold_db, np.float32)
        history = by_threshold(capture, threshold_db)
    return Measured(capture, history.cut(reading.cut), threshold_db, doubts.repeat(reading.cut))


def _as_power(capture: Capture, reading: Reading) -> Capture:
    """In dB and, unless a threshold is given, with the floor of the whole band, before any of it is cut away."""
    if not reading.scale and is_binary(capture):
        raise InputError(
            "it is a 0/1 table, and either value could mean idle; "
            "give --idle-value 1 or --idle-value 0 (in a scenario, idle_value)"
        )
    capture, estimating = in_decibels(capture, reading.scale), reading.threshold_db is None
    if reading.unknown_value is None:
        capture = without_codes(capture, any_number=estimating)
    return with_floor(capture) if estimating else capture
