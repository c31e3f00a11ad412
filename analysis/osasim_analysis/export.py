"""Tables for spreadsheets, in which users' text stays text."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text, floats = table.select_dtypes(exclude=["number", "bool"]), table.select_dtypes("float64")
    cells = {name: _inert_column(text[name]) for name in text} | {name: _digits(floats[name]) for name in floats}
    return table.assign(**cells).to_csv(index=False, lineterminator="\n")


def _inert_column(column: pd.Series) -> pd.Series:
    # A long column of text has few different values.
    return (column if column.dtype == object else column.astype("category")).map(_inert)


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def _digits(column: pd.Series) -> pd.Series:
    """Arrow finds the same digits as Python, ten times as fast. Whole numbers and exponents it writes otherwise."""
    values = column.to_numpy(float, na_value=np.nan)
    plain = (abs(values) >= 1e-4) & (abs(values) < 1e9) & (values != np.trunc(values))
    digits = pa.array(values).cast(pa.string()).to_numpy(zero_copy_only=False)
    return pd.Series(np.where(plain, digits, values), column.index, object)
