"""Workbooks and Parquet files, written out as text so that they may hold any layout that text may."""

import csv
from datetime import datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa

from osasim.captures.capture import check_size, some
from osasim.captures.options import Reading
from osasim.captures.readers.extras import extra
from osasim.errors import InputError, suggestion


def unpack_parquet(path: Path, reading: Reading, text: Path) -> None:
    from pyarrow import csv, parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_size(file.metadata.num_rows * file.metadata.num_columns)
            with csv.CSVWriter(str(text), file.schema_arrow, write_options=csv.WriteOptions(delimiter="\t")) as writer:
                for batch in file.iter_batches():
                    writer.write(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is not a Parquet table of numbers, times and names: {error}") from None


def unpack_workbook(path: Path, reading: Reading, text: Path) -> None:
    openpyxl = extra("openpyxl", "xlsx")
    with path.open("rb") as file, text.open("w", encoding="utf-8", newline="") as lines:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {each.title: each for each in book.worksheets if any(map(any, each.values))}
            rows = sheets[_choose(list(sheets), reading.sheet)].values
            csv.writer(lines, delimiter="\t").writerows(map(_cell, row) for row in rows)
        except InputError:
            raise
        except Exception as error:  # The library passes on whatever zip or XML raises.
            raise InputError(f"it is a zip archive, but no .xlsx workbook: {error}") from None


def _choose(titles: list[str], wanted: str | None) -> str:
    if not titles:
        raise InputError("it is empty")
    if wanted and wanted not in titles:
        raise InputError(f"it has no sheet called {wanted!r}; {suggestion(wanted, titles)}")
    if not wanted and len(titles) > 1:
        raise InputError(f"any of its {some(list(map(repr, titles)), 'sheet')} could be meant; name one with --sheet")
    return wanted or titles[0]


def _cell(value: Any) -> Any:
    """A workbook keeps a date as its midnight, which would clash with a time of day in the next column."""
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    return " ".join(value.split()) if isinstance(value, str) else value
