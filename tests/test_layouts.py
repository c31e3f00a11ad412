"""One capture, written in every layout, must read alike."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import osasim
from osasim.captures.frequencies import PLANS
from osasim.captures.measuring import measure
from osasim.captures.options import Reading
from osasim.captures.readers.clock import find_gaps
from osasim.errors import InputError

IDLE = np.repeat(np.random.default_rng(0).random((20, 4)) < 0.6, 3, axis=0)
POWER = (np.where(IDLE, -95, -70) + np.random.default_rng(1).normal(0, 0.5, IDLE.shape)).round(1)
MHZ = np.array([433.0, 433.5, 434.0, 434.5])
TIMES = pd.date_range("2024-03-05 23:59:50", periods=60, freq="500ms", name="time")
WIDE = pd.DataFrame(POWER, TIMES, MHZ)
LONG = WIDE.rename_axis(columns="freq_mhz").stack().rename("rssi").reset_index()


def rows(head):
    return "".join(f"{head(time)}, {', '.join(map(str, row))}\n" for time, row in zip(TIMES, POWER, strict=True))


def rf_explorer():
    clock = {"Sweep": range(60), "Date": TIMES.strftime("%m/%d/%Y"), "Time": TIMES.strftime("%H:%M:%S")}
    table = pd.DataFrame(clock | {"Milliseconds": TIMES.strftime(".%f").str[:4]})
    table[[f"{each:08.3f}" for each in MHZ]] = POWER
    return "RF Explorer CSV data file: x\nStart Frequency: 433MHZ\n" + table.to_csv(sep="\t", index=False)


TEXTS = {
    "bare MHz": WIDE.to_csv(),
    "time last": WIDE.assign(time=TIMES).to_csv(index=False),
    "other columns": WIDE.assign(lat=-33.9, temp=np.linspace(20, 21, 60), operator="Ann").to_csv(),
    "colon milliseconds": WIDE.to_csv(date_format="%Y-%m-%dT%H:%M:%S:%fZ"),
    "minutes and seconds": WIDE.to_csv(date_format="%M:%S.%f"),
    "month names": WIDE.to_csv(date_format="%d %b %Y %H:%M:%S.%f"),
    "long": LONG.to_csv(index=False),
    "long by channel": LONG.sort_values("freq_mhz", kind="stable").to_csv(index=False, sep=";", decimal=","),
    "long with a total": LONG.assign(lqi=100).to_csv(index=False) + "Total,104100,-9000,24000\n",
    "transposed": WIDE.T.rename_axis("Frequency (MHz)").to_csv(),
    "RF Explorer": rf_explorer(),
    "one time field": rows(lambda time: f"{time.isoformat()}Z, 433000000, 434500000, 500000, 4"),
    "LimeScan": "run/runRMS.csv\n" + rows(lambda time: f"{time:%Y-%m-%d, %H:%M:%S.%f}, 433.000, 435.000, 500000.0, 4"),
}


def saved(text, encoding="utf-8"):
    Path("capture.csv").write_text(text, encoding)
    return Path("capture.csv")


def assert_whole(path, **options):
    capture, history, _, _ = measure(Path(path), Reading(**options))
    np.testing.assert_array_equal(capture.values, POWER.astype(np.float32))
    np.testing.assert_array_equal(capture.bins.centre, MHZ * 1e6)
    assert (history.states == IDLE).all() and not len(history.gaps)
    assert capture.slot_time == pytest.approx(0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("layout", TEXTS)
def test_text(layout, encoding):
    assert_whole(saved(TEXTS[layout], encoding))


def test_parquet():
    for table in (WIDE.rename(columns=str), LONG):
        table.to_parquet("capture.parquet")
        assert_whole("capture.parquet")


def test_workbooks():
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("capture.xlsx") as book:
        WIDE.to_excel(book, sheet_name="wide", startrow=2)
        LONG.to_excel(book, sheet_name="long", index=False)
    with pytest.raises(InputError, match=r"'wide', 'long'.*--sheet"):
        osasim.fit("capture.xlsx")
    for sheet in ("wide", "long"):
        assert_whole("capture.xlsx", sheet=sheet)


def test_matlab():
    axes = {"time_s": np.arange(60) / 2, "freq": MHZ * 1e6, "gain": 20, "site": "roof"}
    for variables in ({"P": POWER}, {"P": POWER.T}, dict(zip("abcd", POWER.T, strict=True))):
        savemat("capture.mat", variables | axes)
        assert_whole("capture.mat")
    savemat("capture.mat", {"P": POWER, "Q": POWER + 1} | axes)
    with pytest.raises(InputError, match=r"P, Q.*--variable"):
        osasim.fit("capture.mat")
    assert_whole("capture.mat", variable="P")


@pytest.mark.parametrize("datatype", ["cf32_le", "ci16_le"])
def test_a_recording_s_samples_become_power_by_channel(datatype):
    sigmf = pytest.importorskip("sigmf")
    rng, ticks = np.random.default_rng(0), np.arange(60 * 2000)
    samples = rng.normal(0, 0.01, (len(ticks), 2)).view(complex)[:, 0]
    for idle, offset in zip(IDLE.T, (-0.375, -0.125, 0.125, 0.375), strict=True):
        samples += 0.1 * np.exp(2j * np.pi * offset * ticks) * ~idle.repeat(2000)
    pairs = samples.view(float)
    (pairs.astype("<f4") if datatype == "cf32_le" else (pairs * 2**15).astype("<i2")).tofile("r.sigmf-data")
    recording = sigmf.SigMFFile(
        data_file="r.sigmf-data", global_info={"core:datatype": datatype, "core:sample_rate": 2e6}
    )
    recording.add_capture(0, {"core:frequency": 434e6})
    recording.tofile("r.sigmf-meta")
    capture, history, _, _ = measure(Path("r.sigmf-meta"), Reading(width="500k"))
    assert (history.states == IDLE).all() and capture.slot_time == 0.001
    assert capture.bins.centre.tolist() == [433.25e6, 433.75e6, 434.25e6, 434.75e6]
    # Parseval: a tone of amplitude 0.1 has power 0.01, here shared among a channel's 16 bins.
    assert capture.values[~IDLE].mean() == pytest.approx(10 * np.log10(0.01 / 16), abs=0.1)
    Path("r.sigmf-data").unlink()
    with pytest.raises(InputError, match="samples are missing"):
        osasim.fit("r.sigmf-meta")


def test_words_need_no_idle_value():
    words = pd.DataFrame(np.where(IDLE, "Idle", "BUSY"), TIMES, list("abcd"))
    long = words.rename_axis(columns="channel").stack().rename("state").reset_index()
    for text in (words.to_csv(), words.to_csv(index=False, header=False), long.to_csv(index=False)):
        assert (measure(saved(text), Reading()).history.states == IDLE).all()


def test_long_tables_with_no_header_lost_rows_or_one_channel_after_another():
    long = LONG.assign(freq_mhz=np.tile([11, 12, 13, 14], 60)).rename(columns={"freq_mhz": "channel"})
    in_blocks = long.sort_values("channel", kind="stable").assign(time=np.arange(240))
    for text in (long.to_csv(index=False, header=False), in_blocks.to_csv(index=False)):
        assert (measure(saved(text), Reading()).history.states == IDLE).all()
    expected = IDLE.astype(int)
    expected.flat[[5, 8, 103]] = 2
    assert (measure(saved(long.drop([5, 8, 103]).to_csv(index=False)), Reading()).history.states == expected).all()


def test_falling_and_sparse_frequencies_serve_a_plan():
    text = WIDE.set_axis(["2472MHz", "2462MHz", "2437MHz", "2412MHz"], axis=1).to_csv()
    capture, history, _, _ = measure(saved(text), Reading(plan="wifi"))
    assert capture.names == ["ch1", "ch6", "ch11"] and (history.states == IDLE[:, :0:-1]).all()


def test_an_index_with_thousands_keeps_its_order():
    text = pd.DataFrame(IDLE * 1, [f"{slot:,}" for slot in range(980, 1040)], list("abcd")).rename_axis("slot").to_csv()
    history = measure(saved(text), Reading(idle_value=1)).history
    assert (history.states == IDLE).all() and not len(history.gaps)


NAMED = pd.DataFrame(POWER, columns=list("abcd"))


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (
            NAMED.assign(pkts=np.arange(60) % 7).to_csv(index=False),
            "'pkts' is never negative.*--columns 0,1,2,3",
            {"columns": [0, 1, 2, 3]},
        ),
        (WIDE.T.to_csv(header=False, index=False), "no names or times.*--layout transposed", {"layout": "transposed"}),
        (WIDE.T.to_csv(header=False), "frequencies or times.*--layout transposed", {"layout": "transposed"}),
        (NAMED.assign(ref=-110).to_csv(index=False), "'ref' never changes", {"columns": list("abcd")}),
        (
            "".join("# sweep\n" + "".join(f"{each}\n" for each in row) for row in POWER),
            "60 blocks of 4.*--layout blocks",
            {"layout": "blocks"},
        ),
        (LONG.assign(peak_rssi=0).to_csv(index=False), "'rssi', 'peak_rssi'.*--variable", {"variable": "rssi"}),
        (
            NAMED.set_axis([f"99:99:{each}x" for each in range(60)]).to_csv(header=False),
            "--index-columns 1",
            {"index_columns": 1},
        ),
    ],
)
def test_what_is_ambiguous_names_an_option_that_works(text, message, options):
    with pytest.raises(InputError, match=message):
        osasim.fit(saved(text))
    assert (measure(saved(text), Reading(**options)).history.states == IDLE).all()


def test_channels_with_names_of_their_own_down_a_column():
    by_name = NAMED.rename_axis(index="t", columns="place").stack().rename("value").reset_index()
    for text in (NAMED.T.to_csv(), by_name.sort_values("place", kind="stable").to_csv(index=False)):
        assert (measure(saved(text), Reading()).history.states == IDLE).all()


def test_a_single_trace_is_one_sweep():
    table = osasim.fit(
        saved(pd.DataFrame({"Frequency": 470e6 + 1e5 * np.arange(60), "dBm": POWER[:, 0]}).to_csv(index=False))
    )
    assert table["frequency_hz"][59] == 475.9e6 and table["p11"].isna().all()
    assert "no chain to fit" in table.attrs["notes"][-1]


@given(st.floats(1.02, 3.9), st.floats(0, 1))
def test_whole_second_stamps_make_no_gaps_and_hide_no_pause(apart, phase):
    times = phase + apart * np.arange(800)
    times[400:] += 3 * apart
    gaps, step = find_gaps(np.floor(times), rounded=True)
    assert gaps.tolist() == [400] and step == pytest.approx(apart, rel=0.005)


def test_slots_that_are_lost_from_a_whole_second_clock_are_gaps():
    gaps, step = find_gaps(np.delete(np.arange(200.0), [7, 20, 90, 101, 170]), rounded=True)
    assert gaps.tolist() == [7, 19, 88, 98, 166] and step == 1


def test_a_row_of_one_wide_bin_is_centred_in_it():
    text = "".join(
        f"2024-03-05, 10:00:0{slot}, {low}000000, {low + 2}000000, 2000000, 8, -30.5\n"
        for slot in range(3)
        for low in (88, 90)
    )
    assert osasim.fit(saved(text))["frequency_hz"].tolist() == [89e6, 91e6]


def test_the_centre_bin_that_rtl_power_copies_is_no_correlation():
    power = np.where(np.random.default_rng(0).random((600, 8)) < 0.5, -95, -70) + np.arange(8) / 10
    power[:, 4] = power[:, 5]
    text = "".join(
        f"{1700000000 + slot}, x, 100000000, 102000000, 250000.00, 8, {', '.join(map(str, [*row, row[-1]]))}\n"
        for slot, row in enumerate(power)
    )
    table = osasim.fit(saved(text))
    assert len(table) == 8 and table["correlated"].isna().tolist() == [place == 4 for place in range(8)]
    assert not table["correlated"].any()


def test_us_television_skips_channel_37():
    centres = {span.name: span.centre for span in PLANS["uhf-tv-us"]}
    assert "ch37" not in centres and (centres["ch36"], centres["ch38"]) == (605e6, 617e6)


def test_the_measured_instruments(captures):
    for name, shape, first_hz in (("rfexplorer_jangula.csv", (92, 112), 850e6), ("limescan_fm.csv", (1, 16896), 80e6)):
        capture = measure(captures / name, Reading()).capture
        assert capture.values.shape == shape and capture.bins.centre[0] == first_hz
