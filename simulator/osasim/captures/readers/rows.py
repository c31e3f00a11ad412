"""Delimited text as rows of any length.

One compiled pass finds the fields and reads those that are plain decimals, as nearly all are. Arrow, which alone
is too slow for a gigabyte of ragged rows, holds the text and converts the rest.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osasim.compiling import inline, kernel
from osasim.schema import Floats, Integers

NUMBER = r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
STATE_WORDS = {"idle": "1", "free": "1", "vacant": "1", "busy": "0", "occupied": "0"}

_LINE_END, _SPACE, _MINUS, _POINT, _ZERO, _NINE, _HASH = b"\n -.09#"
_MOST_DIGITS = 18
_POWERS_OF_TEN = 10.0 ** np.arange(_MOST_DIGITS + 1)
_ONE = np.uint64(1)  # Unsigned places spare the compiled loop a check for negative ones.


class Fields(NamedTuple):
    """Every field of a block of lines."""

    octets: Any  # the text as UTF-8
    bounds: Any  # [field, (first octet, the octet after the last)], without padding
    plain: Floats  # [field] its value if it is a plain decimal, or else NaN

    def text(self, first: Any, last: Any = None) -> Any:
        """Some fields as Arrow strings, in rising order. With `last`, each runs on to the end of that field."""
        ends = np.empty(2 * len(first) + 1, np.int32)
        ends[0], ends[1::2], ends[2::2] = 0, self.bounds[first, 0], self.bounds[first if last is None else last, 1]
        with_gaps = pa.StringArray.from_buffers(2 * len(first), pa.py_buffer(ends), pa.py_buffer(self.octets))
        return with_gaps.take(np.arange(1, len(ends) - 1, 2))


class Rows(NamedTuple):
    """The lines of a block that are not empty. All but `fields` and `open_ended` are arrays over them."""

    fields: Fields
    start: Integers  # the place of its first field
    width: Integers
    filled: Integers  # the width without the empty fields at the end, which spreadsheets add
    line: Integers
    open_ended: bool  # the file ends in the last of these rows, with no line end

    def where(self, wanted: Any) -> "Rows":
        if isinstance(wanted, np.ndarray) and wanted.all():
            return self
        line = self.line[wanted]
        open_ended = self.open_ended and self.line[-1] in line[-1:]
        return Rows(self.fields, self.start[wanted], self.width[wanted], self.filled[wanted], line, open_ended)

    def between(self, first: Any, stop: Any) -> Integers:
        """The places of a range of each row's fields, row after row."""
        count = np.broadcast_to(stop - first, len(self.start))
        return np.repeat(self.start + stop - count.cumsum(), count) + np.arange(count.sum())

    def numbers(self, first: Any, stop: Any, kind: type = float) -> Any:
        """The values of those fields, and NaN for all that is not a finite number."""
        begins, ends = self.start + first, self.start + stop
        values: Any = np.empty((ends - begins).sum(), kind)
        if _copy_ranges(self.fields.plain, begins, ends, values):
            other = np.isnan(values)
            with np.errstate(over="ignore"):
                values[other] = numbers(self.fields.text(self.between(first, stop)[other]))
        return values

    def runs(self, first: int, last: int) -> tuple[Any, Any]:
        """The text from one field to another, once for each run of rows that share it, and each row's run."""
        changes = _changes(self.fields.octets, self.fields.bounds, self.start, first, last)
        starts = self.start[changes]
        return self.fields.text(starts + first, starts + last), changes.cumsum(dtype=np.int32) - 1

    def words(self, row: int, most: int) -> list[str]:
        return self.fields.text(self.start[row] + np.arange(min(most, self.filled[row]))).to_pylist()

    def comments(self) -> Any:
        """Which rows begin with #, and not as a spreadsheet's error value such as #N/A does."""
        marked = self.fields.octets.take(self.fields.bounds.ravel().take(2 * self.start)) == _HASH
        if marked.any():
            errors = pc.match_substring_regex(self.fields.text(self.start[marked]), r"^#(N/A|[A-Z/0]+[!?])$")
            marked[marked] = ~errors.to_numpy(zero_copy_only=False)
        return marked


def scan(text: bytes, separator: str, line_ends: range) -> Rows:
    """`line_ends` holds the numbers of the lines that end within the text."""
    open_ended = not text.endswith(b"\n")
    octets = np.frombuffer(text + b"\n" if open_ended else text, np.uint8)
    lines = len(line_ends) + open_ended
    most = lines + np.count_nonzero(octets == ord(separator))
    fields = Fields(octets, np.empty((most, 2), np.int32), np.empty(most))
    edges, filled = np.zeros(lines + 1, np.int64), np.zeros(lines, np.int64)
    _scan(octets, ord(separator), fields.bounds, fields.plain, edges, filled)
    line = line_ends.start + np.arange(lines)
    return Rows(fields, edges[:-1], np.diff(edges), filled, line, open_ended).where(filled > 0)


@kernel
def _scan(octets: Any, separator: int, bounds: Any, plain: Floats, edges: Integers, filled: Integers) -> None:
    """Fills the last four. `edges` is [line + 1], each line's first field. `octets` must end with a line end."""
    place = field = np.uint64(0)
    for line in range(len(filled)):
        used = field
        while True:
            while octets[place] == _SPACE:
                place += _ONE
            first = place
            value, place = _decimal(octets, place)
            stop = place
            while octets[place] != separator and octets[place] != _LINE_END:
                if octets[place] > _SPACE:
                    value, stop = np.nan, place + _ONE
                place += _ONE
            bounds[field, 0], bounds[field, 1], plain[field] = first, stop, value
            field, place = field + _ONE, place + _ONE
            used = field if stop > first else used
            if octets[place - _ONE] == _LINE_END:
                break
        edges[line + 1], filled[line] = field, np.int64(used) - edges[line]


@inline
def _decimal(octets: Any, place: Any) -> tuple[float, Any]:
    """The number such as -31.25 that begins at a place, or else NaN, and the place after it."""
    negative = octets[place] == _MINUS
    first = place + np.uint64(negative)
    digits, point = _digits(octets, first, np.int64(0))
    stop, decimals = point, np.uint64(0)
    if octets[point] == _POINT:
        digits, stop = _digits(octets, point + _ONE, digits)
        decimals = stop - point - _ONE
    if not 0 < point - first + decimals <= _MOST_DIGITS:
        return np.nan, stop
    return (-digits if negative else digits) / _POWERS_OF_TEN[decimals], stop


@inline
def _digits(octets: Any, place: Any, number: Any) -> tuple[Any, Any]:
    while _ZERO <= octets[place] <= _NINE:
        number = 10 * number + (octets[place] - _ZERO)
        place += _ONE
    return number, place


@kernel
def _copy_ranges(plain: Floats, begins: Integers, ends: Integers, values: Any) -> bool:
    """Fills `values`, and says whether any is NaN."""
    count, any_nan = np.uint64(0), False
    for row in range(len(begins)):
        for place in range(np.uint64(begins[row]), np.uint64(ends[row])):
            values[count] = plain[place]
            any_nan |= np.isnan(plain[place])
            count += _ONE
    return any_nan


@kernel
def _changes(octets: Any, bounds: Any, start: Integers, first: int, last: int) -> Any:
    changes = np.ones(len(start), np.bool_)
    for row in range(1, len(start)):
        here, there = np.uint64(bounds[start[row] + first, 0]), np.uint64(bounds[start[row - 1] + first, 0])
        length = np.uint64(bounds[start[row] + last, 1]) - here
        if length == np.uint64(bounds[start[row - 1] + last, 1]) - there:
            differ = 0
            for place in range(length):
                differ |= octets[here + place] ^ octets[there + place]
            changes[row] = differ != 0
    return changes


def numbers(fields: Any) -> Floats:
    """Arrow strings as numbers, with decimal commas, units and the like. NaN for all that is not a finite number."""
    try:
        fields[:50].cast(pa.float64())  # A failing cast is slow, so learn of it from a few.
        values = fields.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        coded = fields.dictionary_encode()
        values = _as_people_write_them(coded.dictionary)[coded.indices.to_numpy()]
    return np.where(np.isinf(values), np.nan, values)


def _as_people_write_them(fields: Any) -> Floats:
    fields = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(fields, "NFKC")))
    fields = pc.replace_substring_regex(fields, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
    for written, meant in {"\N{MINUS SIGN}": "-", ",": ".", "true": "1", "false": "0", **STATE_WORDS}.items():
        fields = pc.replace_substring(fields, written, meant)
    number = pc.struct_field(pc.extract_regex(fields, rf"^(?P<number>{NUMBER}) ?(?:dbm?)?$"), 0)
    return pc.utf8_ltrim(number, "+").cast(pa.float64()).to_numpy(zero_copy_only=False)


def cut_short(fields: Fields, places: Integers) -> bool:
    """Whether the last of some values has fewer digits than all those before it, as -3 after -31.00 and -9.50."""
    *before, last = fields.text(places[-200:]).to_pylist()
    before = [field for field in before if re.fullmatch(NUMBER, field)]
    if not before or not re.fullmatch(r"-?\d*[.,]?\d*", last):
        return False
    decimals = [len(re.sub(r"^[^.,]*", "", field)) for field in (*before, last)]
    if any(decimals[:-1]):
        return len(set(decimals[:-1])) == 1 and decimals[-1] < decimals[0]
    return len(before) >= 20 and len(last) < min(map(len, before))
