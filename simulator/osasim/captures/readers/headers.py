"""The frequencies that a header, or a column of names, gives."""

import re

import numpy as np

from osasim.captures.capture import Bins
from osasim.captures.frequencies import PREFIXES
from osasim.schema import Floats

_TITLE = re.compile(
    r"(?:[a-z]+[ _])?(\d+(?:[.,]\d*)?(?:e\+?\d+)?)(?:[ _]?[(\[]?([kmg]?)(hz)?[)\]]?)(?: ?[(\[]dbm?[)\]])?"
)
_GROUPED = re.compile(r"^\d{1,3}(([,.])\d{3}(\2\d{3})+|(\s\d{3})+)\b")
_HIGHEST_CHANNEL_NUMBER = 233


def hertz_named(titles: list[str], header: str = "") -> Floats:
    """The frequency that each title gives, or NaN. `header` is what they stand under, which may name the unit.

    Bare numbers are hertz from 100,000 up. Below that they are megahertz, unless they could number channels.
    """
    matches = [
        _TITLE.fullmatch(_GROUPED.sub(lambda digits: re.sub(r"\D", "", digits[0]), each.lower())) for each in titles
    ]
    number = np.array([float(match[1].replace(",", ".")) if match else np.nan for match in matches])
    unit = np.array([PREFIXES[match[2]] if match and (match[2] or match[3]) else np.nan for match in matches])
    number[np.isinf(number)] = np.nan
    if len(bare := number[np.isnan(unit) & ~np.isnan(number)]):
        if stated := re.search("([kmg]?)hz", header.lower()):
            unit[np.isnan(unit)] = PREFIXES[stated[1]]
        elif bare.min() >= 1e5:
            unit[np.isnan(unit)] = 1.0
        elif bare.min() > _HIGHEST_CHANNEL_NUMBER or (
            bare.min() >= 10 and ((bare % 1).any() or "freq" in header.lower())
        ):
            unit[np.isnan(unit)] = 1e6
    return number * unit


def bins_named(titles: list[str], header: str = "") -> Bins | None:
    """If every title is a different frequency, in whatever order."""
    centre = hertz_named(titles, header)
    if all(re.match(r"[1-9],\d{3}(?![\d,])(?! ?g)", title.lower()) for title in titles) and "ghz" not in header.lower():
        return None  # 2,412 MHz is either Wi-Fi or shortwave.
    if len(centre) < 2 or not (steps := np.diff(np.sort(centre))).min() > 0:
        return None
    return Bins(centre, np.full(len(centre), steps.min()), float(centre.min()))
