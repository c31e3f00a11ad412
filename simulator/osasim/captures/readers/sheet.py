"""Delimited text as columns of numbers, before it is known which way the table runs."""

import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osasim.captures.capture import Cells, check_size, some
from osasim.captures.options import Reading
from osasim.captures.readers import names
from osasim.captures.readers.clock import counts, seconds
from osasim.captures.readers.heading import Heading
from osasim.captures.readers.rows import Rows, cut_short
from osasim.captures.readers.text import parse_blocks
from osasim.errors import InputError
from osasim.schema import Floats, Integers


class Sheet(NamedTuple):
    heading: Heading
    columns: list[int]  # those that hold numbers and are no clock
    values: Cells  # [row, place in `columns`]
    text: dict[int, Any]  # Arrow strings, for the columns that may say when or where
    lines: Integers
    ragged: Any  # [row] whether it has the wrong number of fields
    notes: list[str]

    @property
    def idle_value(self) -> float | None:
        return 1.0 if self.heading.worded and not (np.abs(self.values - 0.5) > 0.5).all(axis=0).any() else None

    def name(self, column: int) -> str:
        return self.heading.names[column] if self.heading.names else ""

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        return [column for column, name in enumerate(self.heading.names or ()) if pattern.fullmatch(name)]

    def titles(self, columns: list[int]) -> list[str]:
        return [repr(self.name(each)) if self.name(each) else str(each + 1) for each in columns]

    def fields(self, column: int) -> Any:
        if column in self.text:
            return self.text[column]
        return pa.array(self.values[:, self.columns.index(column)]).cast(pa.string())

    def times(self, reading: Reading) -> tuple[Floats | None, float | None]:
        """Each row's time, and the seconds in one unit of it if that is known."""
        if not self.heading.clock:
            return None, None
        times, unit = self._times()
        if np.isnan(times).mean() <= 0.5:
            timed = any("time" in self.name(each).lower() for each in self.heading.clock)
            if timed and not (unit or reading.slot_time):
                self.notes.append("its times have no unit, such as 'time (s)', so a slot's length needs --slot-time")
            return times, unit
        if reading.index_columns is None:
            row, last = np.isnan(times).argmax(), self.heading.clock[-1]
            raise InputError(
                f"line {self.lines[row]}: its time, {self.text[last][row].as_py()[:40]!r}, is unreadable, as most are; "
                f"write times as 2024-03-05 10:00:00.5, or give --index-columns {last + 1} to do without them"
            )
        self.notes.append("the time stamps are unreadable, so gaps in time cannot be seen")
        return None, None

    def _times(self) -> tuple[Floats, float | None]:
        """A stamp is preferred to a number with a unit, and that to an index."""
        clock = {column: self.text[column] for column in self.heading.clock}
        stamps = [fields for fields in clock.values() if np.isnan(counts(fields[:100])).mean() > 0.5]
        timed = [(counts(clock[each]), unit) for each in clock if (unit := names.seconds_in(self.name(each)))]
        if stamps:
            stamps.sort(key=lambda fields: ":" in fields[len(fields) // 2].as_py())
            times = seconds(pc.binary_join_element_wise(*stamps[:2], " "))
            for part, unit in timed:
                # The rest of a whole-second stamp. RF Explorer writes its milliseconds as .475.
                if unit < 1 and not (times % 1 > 0).any() and (part * unit < 1).any() and not (part * unit >= 1).any():
                    times = times + np.nan_to_num(part) * (unit if (part >= 1).any() else 1)
            return times, 1.0
        if timed:
            return timed[0]
        times = counts(clock[self.heading.clock[-1]])
        return times, next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < times[0] * unit < 1e10), None)


class _Part(NamedTuple):
    values: Cells  # [row, column]
    used: Any  # [column] whether any of its fields is not empty
    text: list[Any]
    line: Integers
    ragged: list[int]
    remarks: list[int]
    cut: list[int]


def read_sheet(path: Path, separator: str, heading: Heading) -> Sheet:
    keys = [
        column
        for column, name in enumerate(heading.names or ())
        if any(pattern.fullmatch(name) for pattern in (names.FREQUENCY, names.CHANNEL, names.RECEIVER))
    ]
    parts, cells, worded = [], 0, sorted({*heading.clock, *heading.labels, *keys})
    for part in parse_blocks(path, separator, partial(_parse, heading, worded)):
        check_size(cells := cells + part.values.size)
        parts.append(part)
    columns = _channel_columns(heading, np.any([part.used for part in parts], axis=0))
    values = np.concatenate([part.values.take(columns, axis=1) for part in parts])
    lines = np.concatenate([part.line for part in parts])
    if not values.size:
        raise InputError(f"line {heading.first_line}: no column is left for channels; see --index-columns")
    notes = [f"line {line} is incomplete, and is left out" for part in parts for line in part.cut]
    if ragged := [line for part in parts for line in part.ragged]:
        if 2 * len(ragged) > len(lines):
            raise InputError(f"line {ragged[0]} does not have {heading.width} fields, and nor do most lines")
        notes.append(f"{some(ragged, 'line')}: not {heading.width} fields, so all of them count as unknown")
    if remarks := [line for part in parts for line in part.remarks]:
        notes.append(f"{some(remarks, 'line')}: text, so left out")
    text = {column: pa.concat_arrays([part.text[place] for part in parts]) for place, column in enumerate(worded)}
    # Rising frequencies look like an index.
    heading = heading._replace(clock=[column for column in heading.clock if column not in keys])
    return Sheet(heading, columns.tolist(), values, text, lines, np.isin(lines, ragged), notes)


def _parse(heading: Heading, worded: list[int], rows: Rows) -> _Part:
    width, cut = heading.width, []
    rows = rows.where((rows.line >= heading.first_line) & ~rows.comments())
    whole = (rows.filled <= width) & (rows.width >= width)
    if rows.open_ended and (not whole[-1] or cut_short(rows.fields, rows.start[whole] + width - 1)):
        cut, rows, whole = [int(rows.line[-1])], rows.where(slice(-1)), whole[:-1]
    remark = ~whole & (rows.filled == 1) & np.isnan(rows.fields.plain[rows.start])
    remarks, rows, whole = rows.line[remark].tolist(), rows.where(~remark), whole[~remark]
    places = rows.where(whole).between(0, width)
    values = np.full((len(whole), width), np.nan, np.float32)
    values[whole] = rows.where(whole).numbers(0, width, np.float32).reshape(-1, width)
    used = np.diff(rows.fields.bounds).take(places).reshape(-1, width).any(axis=0)
    text = [rows.fields.text(rows.start + np.minimum(column, rows.width - 1)) for column in worded]
    return _Part(values, used, text, rows.line, rows.line[~whole].tolist(), remarks, cut)


def _channel_columns(heading: Heading, used: Any) -> Integers:
    """An empty column is a channel if it has a name or, with no header, lies between others."""
    if heading.names:
        kept = used | [bool(name) for name in heading.names]
    else:
        kept = np.logical_or.accumulate(used) & np.logical_or.accumulate(used[::-1])[::-1]
    kept[heading.clock + heading.labels] = False
    return np.flatnonzero(kept)
