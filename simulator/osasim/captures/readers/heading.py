"""Reading the top of a table: its title, its header, and which columns are an index or a time."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from osasim.captures.readers.names import CLOCK, STAMP
from osasim.captures.readers.rows import STATE_WORDS, Rows
from osasim.errors import InputError

_MISSING = re.compile(r"|[-?]|[-+]?(nan.*|inf(inity)?|1\.#.*)|n/?a|null|none|#(n/a|[a-z/0]+[!?])", re.IGNORECASE)
_STATE = re.compile("|".join(STATE_WORDS), re.IGNORECASE)
_SAMPLE_ROWS = 300
_SAMPLE_CELLS = 200_000


class Heading(NamedTuple):
    first_line: int
    """Where the data begin."""
    width: int
    names: list[str] | None
    clock: list[int]
    """The columns that say when a row was measured."""
    labels: list[int]
    """Other columns that are no channels."""
    worded: bool
    """Whether cells say idle and busy in words."""


def find_heading(rows: Rows, index_columns: int | None) -> Heading:
    """From the first rows of a file. `index_columns` overrides how many leading columns are no channels."""
    rows = rows.where(slice(max(10, min(_SAMPLE_ROWS, _SAMPLE_CELLS // rows.width.max()))))
    comment = rows.comments()
    if comment.all():
        raise InputError("it holds only comments")
    later = rows.width[~comment][(~comment).sum() // 3 :]
    width = max(Counter(later.tolist()).items(), key=lambda tally: tally[::-1])[0]
    whole = (rows.filled <= width) & (rows.width >= width)
    rows, comment = rows.where(whole), comment[whole]
    places = rows.between(0, width)
    words = np.array(rows.fields.text(places).to_pylist(), object).reshape(-1, width)
    values = rows.numbers(0, width).reshape(-1, width)
    worded = _matching(_STATE, words, ~np.isnan(values))
    if 2 * worded.any(axis=1).sum() <= len(worded):  # Then they are names, as in the header `time,busy`.
        values[worded], worded[:] = np.nan, False
    number = ~np.isnan(values)
    stamp = _matching(STAMP, words, ~number)
    text = _matching(_MISSING, words, ~number & ~stamp, wanted=False)
    datum = (number | stamp) & ~comment[:, None]

    data_columns = datum.sum(axis=0) >= np.maximum(1, text[len(text) // 2 :].sum(axis=0))
    clean = ~text[:, data_columns].any(axis=1) & datum.any(axis=1)
    if not number.any() or not clean.any():
        raise InputError(f"line {rows.line[-1]} is not a row of numbers, and neither is any line before it")
    first = int(clean.argmax())
    times_across = first + 1 < len(stamp) and stamp[first].sum() > max(stamp[first + 1].sum(), width / 2)
    if times_across or _numbers_the_columns(values[first], values[first + 1 :]):
        first += 1
    naming = [
        row
        for row in range(first)
        if comment[row]
        or clean[row]
        or 2 * stamp[row].sum() > width
        or (text[row].any() and _names_columns(values[row], datum[row], words[row]))
    ]
    first = max(naming, default=-1) + 1
    # A header has more different words than a title or a row of units.
    header = max(naming, key=lambda row: (len({*words[row]} - {""}), row), default=None)
    names = None if header is None else [word.lstrip("# ") for word in words[header]]
    if names and 2 * sum(map(bool, names)) < data_columns.sum():
        names = None

    if names and first + 1 < len(words) and {*words[first]} <= {"", "-"}:  # A row of units, where there are none.
        first += 1

    labels = np.flatnonzero(~data_columns & text[first:].any(axis=0)).tolist()
    body = datum.any(axis=1) & (np.arange(len(datum)) >= first)
    if index_columns is None:
        clock = _clock_columns(names, values[body], stamp[body])
    else:
        clock = [column for column in range(min(index_columns, width)) if data_columns[column]]
        labels = sorted({*labels, *range(min(index_columns, width))} - {*clock})
    return Heading(int(rows.line[first]), width, names, clock, labels, bool(worded.any()))


def _matching(pattern: re.Pattern[str], words: Any, among: Any, wanted: bool = True) -> Any:
    matching = np.zeros(words.shape, bool)
    matching[among] = [bool(pattern.fullmatch(word[:60])) == wanted for word in words[among]]
    return matching


def _names_columns(values: Any, datum: Any, words: Any) -> bool:
    """Whether a row with some text in it is a header, as `time,2412,2437` is and `-90,error,-91` is not."""
    numbered = values[~np.isnan(values)]
    in_order = len(numbered) > 0 and numbered.min() >= 0 and _in_order(numbered)
    return (not datum[0] or any(map(CLOCK.fullmatch, words))) and (in_order or 2 * datum.sum() < len(datum))


def _in_order(numbers: Any) -> bool:
    """Rising, or falling as frequencies may."""
    return bool((np.diff(numbers) > 0).all() or ((np.diff(numbers) < 0).all() and numbers[-1] > 1))


def _numbers_the_columns(first: Any, rest: Any) -> bool:
    """Whether a row of numbers is a header, such as `0,1,2` or a list of frequencies above rows of levels."""
    used = ~(np.isnan(first) & np.isnan(rest).all(axis=0))
    first, rest = first[used], rest[:, used]
    indexed = len(first) > 0 and np.isnan(first[0]) and not np.isnan(rest[:, 0]).any()
    first, rest = first[int(indexed) :], rest[:, int(indexed) :]
    rest = rest[~np.isnan(rest)]
    if not (len(first) and len(rest) and first.min() >= 0 and _in_order(first)):
        return False
    first = np.sort(first) if first.min() > 1 else first
    counting = (first == np.arange(len(first))).all()
    unlike = first[-1] > 1 and (np.isin(rest, (0, 1)).all() or first[0] > 1000 * abs(rest).max())
    return bool((counting and (indexed or len(first) > 2)) or (len(first) > 1 and (unlike or rest.max() < 0)))


def _clock_columns(names: list[str] | None, values: Any, stamp: Any) -> list[int]:
    known = ~np.isnan(values)
    clock = {*np.flatnonzero(2 * stamp.sum(axis=0) > len(stamp)).tolist()}
    leading = int((known | stamp).any(axis=0).argmax())
    for column, name in enumerate(names or ()):
        named = CLOCK.fullmatch(name) or (not name and column == leading)
        if named and (_varies(values[:, column]) or (len(name) > 3 and (values[:, column] == 0).all())):
            clock.add(column)
    if _counts_up(values[known[:, leading], leading]) and known.any(axis=0).sum() > 1:
        clock.add(leading)
    return sorted(clock)


def _varies(column: Any) -> bool:
    """More than a 0/1 channel would, which may well be called `t` or `n`."""
    known = column[~np.isnan(column)]
    return len(known) > 0 and known.min() >= 0 and (len(known) < 3 or not np.isin(known, (0, 1)).all())


def _counts_up(column: Any) -> bool:
    steps = np.diff(column)
    if len(steps) < 2 or column[0] < 0 or (steps < 0).any() or len(set(column)) < 3:
        return False
    return bool((steps > 0).sum() >= 8 or column[0] > 1000 or np.isclose(steps, steps.min()).mean() > 0.6)
