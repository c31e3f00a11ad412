"""The tidy tables of a fit, from which its figures are drawn."""

import numpy as np
import pandas as pd

from osasim.captures.capture import Cells, resolution, slot_blocks, some_slots
from osasim.captures.judging import LEVEL
from osasim.captures.measuring import Measured
from osasim.captures.modelling import Modelled
from osasim.captures.states import BUSY, IDLE, UNKNOWN

_PICTURE_CELLS = 700
_LINE_POINTS = 2000
_SENSITIVITY_DB = (-3, -1, 0, 1, 3)


def channel_table(measured: Measured, modelled: Modelled) -> pd.DataFrame:
    capture, verdict = measured.capture, modelled.verdict
    samples, idle_fraction, p01, p11 = modelled.estimates
    pieces = len(samples) // capture.values.shape[1]
    table = pd.DataFrame({"channel": range(len(samples))})
    if capture.names:
        table["name"] = np.repeat(capture.names, pieces)
    if capture.bins:
        table["frequency_hz"] = np.repeat(capture.bins.centre, pieces)
    table = table.assign(samples=samples, idle_fraction=idle_fraction, p01=p01.value, p11=p11.value)
    table = table.assign(p01_low=p01.low, p01_high=p01.high, p11_low=p11.low, p11_high=p11.high)
    for state, leaving in (("idle", 1 - p11.value), ("busy", p01.value)):
        table[f"mean_{state}_slots"] = 1 / np.where(leaving > 0, leaving, np.nan)
    for state in ("idle", "busy") if capture.slot_time else ():
        table[f"mean_{state}_seconds"] = table[f"mean_{state}_slots"] * capture.slot_time
    tests = {"higher_order": verdict.order, "drifting": verdict.drift, "correlated": verdict.correlation}
    for flag, p_values in tests.items():
        table[flag] = pd.Series(p_values < LEVEL, dtype="boolean").mask(np.isnan(p_values))
        table[f"{flag}_p"] = p_values
    for key, levels in (("floor_db", capture.floor), ("threshold_db", measured.threshold_db)):
        if levels is not None:
            table[key] = np.repeat(levels, pieces).astype(float).round(2)
    table = table.assign(unclear=modelled.unclear, model="markov")
    for channel, model in modelled.richer.items():
        table.loc[channel, "model"] = model.name
    return table


def model_table(modelled: Modelled) -> pd.DataFrame:
    """channel, model, gain, chosen: each candidate's held-out log-likelihood over the Markov chain's, a period."""
    rows = [
        (channel, name, gain, name == choice.name)
        for channel, choice in modelled.choices.items()
        for name, gain in choice.gains.items()
    ]
    return pd.DataFrame(rows, columns=["channel", "model", "gain", "chosen"])


def spectrum_table(measured: Measured) -> pd.DataFrame:
    """Each channel's levels or, of very many, those of the one in each group that stands highest."""
    capture, threshold_db = measured.capture, measured.threshold_db
    power, channels = some_slots(capture.values, least=64), capture.values.shape[1]
    levels = np.empty((channels, 3), np.float32)
    for block in slot_blocks(power.T):
        rising = np.sort(power[:, block].T.copy())
        places = (~np.isnan(rising)).sum(axis=1, keepdims=True) * np.array([0.05, 0.5, 0.95])
        levels[block] = np.take_along_axis(rising, places.astype(int), axis=1)
    table = pd.DataFrame(levels, columns=["low_db", "median_db", "high_db"])
    table = table.assign(channel=table.index, threshold_db=threshold_db)
    table["unclear"] = measured.unclear[:: len(measured.unclear) // channels]
    if capture.floor is not None:
        table["floor_db"] = capture.floor
    if capture.bins:
        table["frequency_hz"] = capture.bins.centre
    height = (table["high_db"] - table["threshold_db"]).fillna(-np.inf)
    return table.loc[height.groupby(table.index // -(-channels // _LINE_POINTS)).idxmax()].reset_index(drop=True)


def waterfall_table(measured: Measured) -> pd.DataFrame:
    """slot, channel, and power_db or idle: evenly spaced slots, and the busiest of each group of channels."""
    capture, history, threshold_db, _ = measured
    table = history.states if threshold_db is None else capture.values
    slots, channels = (np.arange(0, size, -(-size // _PICTURE_CELLS)) for size in table.shape)
    if threshold_db is None:
        # Unknown is the highest state, so it is the least only of a group that has no other.
        cells = np.minimum.reduceat(table[:: -(-len(table) // _PICTURE_CELLS)], channels, axis=1).ravel()
        columns = {"idle": np.where(cells == UNKNOWN, np.float32("nan"), cells)}
    else:
        columns = {"power_db": np.fmax.reduceat(table[:: -(-len(table) // _PICTURE_CELLS)], channels, axis=1).ravel()}
    if capture.bins and table.shape[1] == len(capture.bins.centre):
        columns["frequency_hz"] = np.tile(capture.bins.centre[channels], len(slots))
    return pd.DataFrame({"slot": np.repeat(slots, len(channels)), "channel": np.tile(channels, len(slots))} | columns)


def histogram_table(power_db: Cells, readings: Cells) -> pd.DataFrame:
    """low_db, high_db, share. Bars are a whole number of the readings' own steps wide, or they would be ragged."""
    low, high = np.quantile(power_db, [0.0001, 0.9999], method="nearest").astype(float)
    step = max(round(resolution(readings), 2), 0.01)
    width = step * max(1, round((high - low) / step / min(120, 10 + len(power_db) ** 0.5)))
    edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    shares = np.histogram(power_db, edges)[0] / len(power_db)
    return pd.DataFrame({"low_db": edges[:-1], "high_db": edges[1:], "share": shares})


def sensitivity_table(over_db: Cells) -> pd.DataFrame:
    """The idle share, were every threshold moved by offset_db. `over_db` is power less the threshold."""
    shares = [(over_db < offset).mean() for offset in _SENSITIVITY_DB]
    return pd.DataFrame({"offset_db": _SENSITIVITY_DB, "idle_share": shares})


def run_table(modelled: Modelled) -> pd.DataFrame:
    """state, length, measured, fitted: the share of runs that last at least so many slots.

    `measured` is Kaplan and Meier's estimate, since long runs are the likeliest to be cut off.
    `fitted` is each channel's geometric law, weighted by its number of runs, and `chosen` the same for richer models.
    """
    counts, changes, estimates = modelled.runs, modelled.tally.pairs.sum(axis=1), modelled.estimates
    parts = []
    for name, state, staying in (("idle", IDLE, estimates.p11.value), ("busy", BUSY, 1 - estimates.p01.value)):
        begun = np.where(np.isnan(staying), 0, changes[:, 1 - state, state])
        seen, ended = np.trim_zeros(counts[:, state, 1:].sum(axis=0), "b"), counts[1, state, 1:]
        if begun.any():
            ended = ended[: len(seen)]
            went_on = seen[::-1].cumsum()[::-1] - seen
            lasting = np.cumprod([1, *(went_on[:-1] / (went_on + ended)[:-1])])
            lengths = np.unique(np.geomspace(1, len(lasting), 40).round().astype(int))
            fitted = np.array([np.nan_to_num(staying) ** (length - 1) @ begun for length in lengths]) / begun.sum()
            columns = {"state": name, "length": lengths, "measured": lasting[lengths - 1], "fitted": fitted}
            if modelled.richer:
                columns["chosen"] = fitted + sum(
                    (model.lasting(state, lengths) - staying[channel] ** (lengths - 1)) * begun[channel] / begun.sum()
                    for channel, model in modelled.richer.items()
                )
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["state", "length"])
