"""Frequencies as people type and read them, and the named channel plans."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from osasim.errors import InputError

PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}


class Span(NamedTuple):
    """One channel, in hertz."""

    name: str
    centre: float
    width: float


def _plan(numbers: Iterable[int], first: int, first_mhz: float, apart_mhz: float, width_mhz: float) -> list[Span]:
    return [Span(f"ch{each}", (first_mhz + apart_mhz * (each - first)) * 1e6, width_mhz * 1e6) for each in numbers]


PLANS = {
    "wifi": _plan((1, 6, 11), 1, 2412, 5, 20),
    "wifi-all": _plan(range(1, 14), 1, 2412, 5, 20),
    "802.15.4": _plan(range(11, 27), 11, 2405, 5, 2),
    "uhf-tv-eu": _plan(range(21, 70), 21, 474, 8, 8),
    "uhf-tv-us": _plan((*range(14, 37), *range(38, 52)), 14, 473, 6, 6),  # 37 is kept for radio astronomy.
}


def parse_hertz(given: str | float) -> float:
    """Such as 200e3, "200k" or "2.4 GHz"."""
    match = re.fullmatch(r"([0-9]*[.]?[0-9]+(?:e[-+]?[0-9]+)?) ?([kmg]?)(?:hz)?", str(given).strip().lower())
    if not match or not math.isfinite(hertz := float(match[1]) * PREFIXES[match[2]]):
        raise InputError(f"{given!r} is not a frequency; write it as 200e3, 200k, 88M or 2.4GHz")
    return hertz


def in_megahertz(hertz: float) -> str:
    return f"{round(hertz) / 1e6:.10g} MHz"
