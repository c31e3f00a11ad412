"""Tables for spreadsheets, papers and people. Users' text stays text in each."""

import math
import re
from typing import Any

import pandas as pd

_LOPSIDED = 0.7
_LATEX = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line break, [ and * would be read as its options.
    "*": "{*}",
    "±": r"$\pm$",
    "\n": " ",
}


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    return table.assign(**{name: table[name].map(_inert) for name in text}).to_csv(index=False, lineterminator="\n")


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def to_latex(table: pd.DataFrame) -> str:
    """A `tabular` that needs the booktabs package."""
    header, *rows = (
        " & ".join("".join(_LATEX.get(each, each) for each in str(cell)) for cell in row) + r" \\"
        for row in [table.columns, *table.itertuples(index=False)]
    )
    opening = rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def plus_minus(mean: float, ci_high: float, ci_low: float = math.nan) -> str:
    """An estimate, to the two leading digits of its interval. A lopsided interval is written out."""
    if not math.isfinite(mean):
        return "-" if math.isnan(mean) else "unstable"
    above, below = ci_high - mean, mean - ci_low
    half_width = max(above, below)
    if not half_width > 1e-12 * abs(mean):
        return f"{mean:.6g}"
    decimals = max(0, 1 - math.floor(math.log10(half_width)))
    if min(above, below) < _LOPSIDED * half_width:
        return "{} [{}, {}]".format(*(f"{value:.{decimals}f}" if value else "0" for value in (mean, ci_low, ci_high)))
    return f"{mean:.{decimals}f} ± {half_width:.{decimals}f}"


def readable(estimates: pd.DataFrame) -> pd.DataFrame:
    """A table of estimates with one "mean ± half-width" column for each metric."""
    keys = list(estimates.columns[: list(estimates.columns).index("metric")])
    names = estimates["metric"]
    if "benchmark" in estimates:
        names = names + (" to " + estimates["benchmark"]).fillna("")
    cells = list(map(plus_minus, estimates["mean"], estimates["ci_high"], estimates["ci_low"]))
    if "status" in estimates:
        cells = [cell if pd.isna(status) else status for cell, status in zip(cells, estimates["status"], strict=True)]
    rows: dict[Any, dict[str, str]] = {}
    for key, name, cell in zip(estimates[keys].itertuples(index=False, name=None), names, cells, strict=True):
        rows.setdefault(key, dict(zip(keys, key, strict=True)))[name] = cell
    return pd.DataFrame(rows.values()).fillna("-")
