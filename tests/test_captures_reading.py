import gzip
import io
import json
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osasim.captures.counting import tally
from osasim.captures.measuring import measure
from osasim.captures.options import Reading
from osasim.captures.readers import text
from osasim.captures.readers.rows import scan
from osasim.captures.reading import read
from osasim.errors import InputError
from osasim.experiments.fit import examine

POWER = np.random.default_rng(0).normal(-60, 10, (12, 16)).round(2)
BITS = (POWER[:, :3] < -60).astype(int)


def stamp(seconds, form="%Y-%m-%d, %H:%M:%S"):
    return (datetime(2024, 2, 1, 23, 59) + timedelta(seconds=float(seconds))).strftime(form)


def sweep_rows(writer="rtl_power", times=range(0, 120, 10)):
    """POWER as four hops of four bins, in the writer's own order and style."""
    rows = []
    for sweep, time in zip(POWER, times, strict=True):
        for place, hop in enumerate((0, 2, 1, 3) if writer == "hackrf" else range(4)):
            span = 5_000_000 if writer == "hackrf" else 2_000_000
            low, values = 100_000_000 + hop * span, list(sweep[4 * hop : 4 * hop + 4])
            head = {
                "rtl_power": f"{stamp(time)}, {low}, {low + span}, {span / 4:.2f}",
                "keenerd": f"{1700000000 + time}, DEFAULT, {low}, {low + span}, {span // 4}",
                "hackrf": f"{stamp(time + place / 100, '%Y-%m-%d, %H:%M:%S.%f')}, {low}, {low + span}, {span / 4:.2f}",
                "soapy": f"{stamp(time + 2.4 * place)}, {low:.1f}, {low + span:.1f}, {span / 4}",
            }[writer]
            values += values[-1:] * (writer == "rtl_power")
            rows.append(f"{head}, 16, " + ", ".join(f"{value:.2f}" for value in values))
    return rows


def fftw_rows(power=POWER):
    rows = []
    for time, sweep in enumerate(power):
        for hop in range(2):
            rows += ["# rtl-power-fftw output", f"# Acquisition start: {stamp(10 * time, '%Y-%m-%d %H:%M:%S')} UTC"]
            rows += ["#", "# frequency [Hz] power spectral density [dB/Hz]"]
            rows += [f"{1e8 + 1e5 * place:g} {sweep[place]:g}" for place in range(8 * hop, 8 * hop + 8)] + [""]
    return rows


def table_rows(table, header=None, index=None):
    rows = [",".join(f"{value:g}" for value in row) for row in table]
    if index is not None:
        rows = [f"{each},{row}" for each, row in zip(index, rows, strict=True)]
    return [header] * bool(header) + rows


def saved(rows, end="\n"):
    Path("capture.csv").write_text("\n".join(rows) + end, encoding="utf-8", newline="")
    return Path("capture.csv")


def assert_holds(capture, table):
    np.testing.assert_array_equal(capture.values, np.array(table, np.float32))


FORMATS = {
    **{writer: (sweep_rows(writer), POWER) for writer in ("rtl_power", "keenerd", "hackrf", "soapy")},
    "power": (table_rows(POWER), POWER),
    "timed": (
        table_rows(POWER[:, :2], "Time,a,b", [stamp(each, "%Y-%m-%d %H:%M:%S") for each in range(12)]),
        POWER[:, :2],
    ),
    "bits": (table_rows(BITS), BITS),
    "bits-indexed": (table_rows(BITS, index=range(1, 13)), BITS),
    "bits-named": (table_rows(BITS, "index,a,b,c", range(12)), BITS),
    "pandas": (table_rows(BITS, ",0,1,2", range(12)), BITS),
    "pandas-no-index": (table_rows(BITS, "0,1,2"), BITS),
    "rssi": (table_rows(POWER[:, :1]), POWER[:, :1]),
}
RESAVINGS = {
    "clean": lambda rows: rows,
    "bom-crlf": lambda rows: [f"{row}\r" for row in ["\ufeff" + rows[0], *rows[1:]]],
    "decimal-commas": lambda rows: [row.replace(",", ";").replace(".", ",") for row in rows],
    "tabs": lambda rows: [row.replace(",", "\t") for row in rows],
    "title": lambda rows: ["Roof antenna, 2nd try", "", *rows],
    "padded-title": lambda rows: ["Roof antenna" + "," * rows[0].count(","), *rows],
    "empty-rows": lambda rows: ["", *rows[:4], "", "," * rows[0].count(","), *rows[4:], ""],
    "trailing-commas": lambda rows: [f"{row},," for row in rows],
    "quoted": lambda rows: [",".join(f'"{field.strip()}"' for field in row.split(",")) for row in rows],
}


@pytest.mark.parametrize("resaving", RESAVINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_however_it_was_saved(name, resaving):
    rows, table = FORMATS[name]
    capture = read(saved(RESAVINGS[resaving](rows)))
    assert_holds(capture, table)
    assert not len(capture.gaps)


@pytest.mark.parametrize("rows", [sweep_rows("hackrf"), fftw_rows(), table_rows(POWER, index=range(12))])
def test_gzip_small_blocks_and_no_last_line_end(rows, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 700)
    Path("c.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
    assert_holds(read(Path("c.gz")), POWER)


@pytest.mark.parametrize(
    ("rows", "first_hz"),
    [(sweep_rows(), 1e8), (sweep_rows("soapy"), 1e8), (sweep_rows("hackrf"), 100_625_000), (fftw_rows(), 1e8)],
)
def test_bins_are_centred_as_their_writer_means(rows, first_hz):
    capture = read(saved(rows))
    assert capture.bins.centre[0] == first_hz
    assert capture.slot_time == pytest.approx(10)


def test_linear_power_is_converted():
    measured = measure(saved(fftw_rows(10 ** (POWER / 10))), Reading(threshold_db=-60))
    np.testing.assert_allclose(measured.capture.values, POWER, atol=1e-3)


def test_arrays():
    np.save("a.npy", np.asfortranarray(np.where(BITS, POWER[:, :3], np.inf)))
    assert_holds(read(Path("a.npy")), np.where(BITS, POWER[:, :3], np.nan))
    np.save("a.npy", np.array([{}]))
    with pytest.raises(InputError, match=r"not a \.npy array of numbers"):
        read(Path("a.npy"))


@pytest.mark.parametrize("writer", ["rtl_power", "hackrf", "soapy"])
@pytest.mark.parametrize("lost", [[0], [0, 1], [8], [5, 16, 17], [6, 7], [46, 47]])
def test_lost_rows_leave_unknown_cells(writer, lost):
    expected = POWER.copy()
    for row in lost:
        hop = (0, 2, 1, 3)[row % 4] if writer == "hackrf" else row % 4
        expected[row // 4, 4 * hop : 4 * hop + 4] = np.nan
    assert_holds(read(saved(np.delete(sweep_rows(writer), lost))), expected)


def test_two_half_sweeps_are_not_joined():
    expected = POWER.copy()
    expected[1, 8:] = expected[2, :8] = np.nan
    assert_holds(read(saved(np.delete(sweep_rows(), [6, 7, 8, 9]))), expected)


@pytest.mark.parametrize("writer", ["rtl_power", "hackrf"])
def test_rows_out_of_order(writer):
    assert_holds(read(saved(np.random.default_rng(1).permutation(sweep_rows(writer)))), POWER)


@pytest.mark.parametrize("writer", ["rtl_power", "hackrf"])
def test_a_last_line_cut_anywhere_gives_no_false_power(writer):
    *rows, last = sweep_rows(writer)[:9]
    for length in range(1, len(last)):
        capture = read(saved([*rows, last[:length]], end=""))
        assert_holds(capture, POWER[:2])
        assert "line 9 is incomplete" in capture.notes[0]


@pytest.mark.parametrize("token", ["nan", "-inf", "inf", "-1.#J", "-nan(ind)", "", "-20.4-18.62", "#NUM!", "error"])
def test_what_is_not_a_number_is_unknown(token):
    expected = POWER.copy()
    expected[0, 1] = np.nan
    for rows in (sweep_rows(), table_rows(POWER)):
        rows[0] = rows[0].replace(f"{POWER[0, 1]:.2f}", token, 1)
        assert_holds(read(saved(rows)), expected)


def test_a_first_row_of_unknown_cells_is_no_header_and_a_footer_is_no_slot():
    measured = measure(saved(["nan,nan", "-90,-9999", "-80,-70", "End of capture"]), Reading(threshold_db=-75))
    assert measured.history.states.tolist() == [[2, 2], [1, 2], [1, 0]]


@pytest.mark.parametrize("rows_per_stamp", [1, 3, 5, 11])
def test_stamps_by_the_batch_neither_split_sweeps_nor_make_gaps(rows_per_stamp):
    rows = [
        f"{stamp(row // rows_per_stamp / 100, '%Y-%m-%d, %H:%M:%S.%f')},{line.split(',', 2)[2]}"
        for row, line in enumerate(sweep_rows("hackrf"))
    ]
    capture = read(saved(rows))
    assert_holds(capture, POWER)
    assert not len(capture.gaps)


def test_ranges_with_their_own_steps_and_a_spreadsheet_s_padding():
    rows = [f"{stamp(time)},{row}" for time in (0, 9) for row in ("3000,5000,1000,8,-3,-4,", "1000,1600,200,8,0,,-2")]
    assert_holds(read(saved(rows)), [[0, np.nan, -2, -3, -4]] * 2)


@pytest.mark.parametrize(
    "times",
    [[0, 10, 20, 30, 40, *range(60, 130, 10)], [0, 10, 20, 30, 40, *range(-3550, -3480, 10)]],
    ids=["a lost sweep", "the end of summer time"],
)
def test_no_transition_is_counted_across_a_gap(times):
    timed = table_rows(POWER, index=[stamp(time, "%d/%m/%Y %H:%M:%S") for time in times])
    for rows in (sweep_rows(times=times), timed):
        capture, history, _, _ = measure(saved(rows), Reading(threshold_db=-60))
        assert_holds(capture, POWER)
        assert history.gaps.tolist() == [5]
        assert (tally(history).pairs.sum(axis=(1, 2, 3)) == 10).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        ("é,0\n".encode("cp1252"), "not UTF-8"),
        (gzip.compress(b"1,0\n" * 100)[:-9], "gzip"),
        (b"some words\nand more\n", "line 2 is not a row of numbers"),
        (b"a,b\n1,0\n0,1\n1,1\n0,7\n", "line 5, channel 1: 7 is neither"),
        (b"2024-03-05,10:00:00,2.4E+09,2.41E+09,1000000,20,-1,-2,-3,-4,-5\n", "line 1: 5 values do not fit"),
    ],
)
def test_refusals(content, message):
    Path("c.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"^c.csv: .*{message}"):
        measure(Path("c.csv"), Reading(idle_value=1))


@given(st.lists(st.from_regex(r" ?-?[0-9]{0,20}\.?[0-9]{0,5}(e-?[0-9])? ?", fullmatch=True), min_size=1))
def test_numbers_are_read_as_python_reads_them(words):
    rows = scan(",".join([*words, "0"]).encode(), ",", range(1, 1))
    for word, value in zip(words, rows.numbers(0, len(words)), strict=True):
        expected = np.nan
        with suppress(ValueError):
            expected = float(word)
        assert value == pytest.approx(expected, rel=1e-15, nan_ok=True)


def _array_file():
    np.save(stream := io.BytesIO(), BITS)
    return stream.getvalue()


SEEDS = [
    _array_file(),
    *("\n".join(rows[:30]).encode() for rows in [fftw_rows(), *(each[0] for each in FORMATS.values())]),
]
DEBRIS = [each.encode() for each in [*'\n\r\t\0,;"# -.:09é', "", "nan", "e99", "1e308", "9" * 25, "time", "\n\n"]]


@settings(max_examples=400)
@given(
    st.sampled_from(SEEDS) | st.lists(st.sampled_from(DEBRIS)).map(b"".join),
    st.lists(
        st.tuples(st.integers(0, 150) | st.integers(0, 3000), st.sampled_from([0, 1, 3, 40]), st.sampled_from(DEBRIS)),
        max_size=5,
    ),
    st.integers(1, 3000) | st.none(),
    st.sampled_from([{}, {}, {"idle_value": 1}, {"width": "1M"}, {"layout": "sweeps"}, {"layout": "fftw"}]),
)
def test_any_file_gives_a_fit_or_a_message(content, edits, length, options):
    for place, removed, debris in edits:
        content = content[:place] + debris + content[place + removed :]
    Path("fuzz").write_bytes(content[:length])
    with suppress(InputError):
        assert np.isfinite(examine("fuzz", **options).modelled.estimates.runnable()).all()


def test_the_measured_files(captures, monkeypatch):
    monkeypatch.setattr("osasim.captures.models.choosing.MOST_CHANNELS", 0)  # Richer models only take time here.
    expected = json.loads((captures / "expected.json").read_text())
    cases = [(name, facts) for name, facts in expected.items() if "idle_cells" in facts]
    meyer = "rssi_tinyos_meyer-heavy.txt"
    cases += [(meyer, facts | {"threshold_db": float(db)}) for db, facts in expected[meyer]["by_threshold_dbm"].items()]
    assert len(cases) == 13
    for name, facts in cases:
        options = {"threshold_db": facts["threshold_db"]} if "threshold_db" in facts else {"idle_value": 1}
        capture, history, _, _ = measure(captures / name, Reading(**options))
        power, pairs = capture.values.astype(float), tally(history).pairs.sum(axis=1)
        table = examine(captures / name, **options).tables["channels"]
        found = {
            "shape": power.shape,
            "idle_cells": (history.states == 1).sum(),
            "missing_cells": power.size - table["samples"].sum(),
            "min_db": np.nanmin(power),
            "max_db": np.nanmax(power),
            "sum_db": np.nansum(power),
            "first_sweep_first_12": power[0, :12],
            "last_sweep_last_3": power[-1, -3:],
            **{f"n{before}{after}": pairs[:, before, after] for before in (0, 1) for after in (0, 1)},
            **{key: table[key] for key in ("idle_fraction", "p01", "p11")},
        }
        for key in found.keys() & facts.keys():
            tolerance = {"sum_db": 0.02, "p01": 1e-6, "p11": 1e-6, "idle_fraction": 1e-6}.get(key, 1e-4)
            np.testing.assert_allclose(found[key], np.array(facts[key], float), 0, tolerance, err_msg=f"{name} {key}")


@pytest.mark.parametrize(
    ("name", "threshold_db", "states"),
    [
        ("not-numbers", -20, "?1 1? ?0 00"),
        ("interleaved", -60, "1011 1010"),
        ("lost-rows", -60, "1011 0?1? 1011"),
        ("decimal-hertz", -75, "10 11"),
        ("cut-last-line", -20, "10 11"),
    ],
)
def test_the_small_files(captures, name, threshold_db, states):
    history = measure(captures / "small" / f"{name}.csv", Reading(threshold_db=threshold_db)).history
    assert " ".join("".join("01?"[state] for state in slot) for slot in history.states) == states
