"""Where independent, unchanging, first-order Markov channels fail to describe a history.

Each question is a test of independence in tables of transitions (Anderson and Goodman's, for order and drift).
Bonferroni's correction over channels and questions keeps the chance of any false alarm near `LEVEL`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from osasim.captures.counting import Tally, joint_transitions
from osasim.captures.states import History
from osasim.schema import Floats, Integers

LEVEL = 0.05

_QUESTIONS = 3
_BATCH = 5000
_MOST_PAIRS = 20_000
_MOST_PAIR_SLOTS = 5 * 10**7


class Pairs(NamedTuple):
    """Arrays over the pairs of channels that were tested."""

    first: Integers
    second: Integers
    p_value: Floats
    correlation: Floats
    every_pair: bool


class Verdict(NamedTuple):
    """The p-values are corrected, so that each is compared with `LEVEL`. NaN is too little data to test."""

    order: Floats  # [channel]
    drift: Floats  # [channel]
    correlation: Floats  # [channel] the least of its pairs
    pairs: Pairs


def judge(history: History, tally: Tally, untested: Any = False) -> Verdict:
    """`untested` is [channel]."""
    tested = np.flatnonzero((tally.cells.sum(axis=1).min(axis=1) > 0) & ~np.asarray(untested))
    order, drift = np.full((2, len(tally.cells)), np.nan)
    # Given a channel's present state, its next should depend on neither the last state nor the period.
    for p_values, counts in ((order, tally.triples), (drift, tally.pairs)):
        for some in _batches(tested):
            p_values[some] = _independence(counts[some].transpose(0, 2, 1, 3))
    order, drift, pairs = _corrected(order), _corrected(drift), _pairs(history, tested)
    correlation = np.full(len(order), np.nan)
    for channels in (pairs.first, pairs.second):
        np.fmin.at(correlation, channels, pairs.p_value)
    return Verdict(order, drift, correlation, pairs)


def _pairs(history: History, changing: Integers) -> Pairs:
    """Every pair of the channels that change or, where that is too many, each with its nearest."""
    count = len(changing)
    affordable = min(_MOST_PAIRS, _MOST_PAIR_SLOTS // len(history.states))
    reach = count - 1 if count * (count - 1) // 2 <= max(affordable, 120) else max(1, affordable // count)
    first = np.concatenate([changing[:0], *(changing[:-apart] for apart in range(1, reach + 1))])
    second = np.concatenate([changing[:0], *(changing[apart:] for apart in range(1, reach + 1))])
    # Given both present states, the next states should be independent. Plain correlation would mistake memory for it.
    p_value, correlation = np.empty((2, len(first)))
    for some in _batches(np.arange(len(first))):
        joint = joint_transitions(history, first[some], second[some]).reshape(-1, 4, 2, 2)
        together = joint.sum(axis=1).astype(float)
        margins = together.sum(axis=1).prod(axis=1) * together.sum(axis=2).prod(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            p_value[some], correlation[some] = _independence(joint), np.linalg.det(together) / np.sqrt(margins)
    return Pairs(first, second, _corrected(p_value), correlation, reach >= count - 1)


def _batches(cases: Integers) -> list[Integers]:
    """So that the temporary tables of a wide band stay small."""
    return [cases[first : first + _BATCH] for first in range(0, len(cases), _BATCH)]


def _independence(counts: Integers) -> Floats:
    """[case] the p-value of rows being independent of columns in every stratum of [case, stratum, row, column].

    In sparse tables Pearson's statistic overstates a rare coincidence, and the likelihood ratio an empty cell.
    The smaller of the two has neither fault.
    """
    rows, columns = counts.sum(axis=3, keepdims=True), counts.sum(axis=2, keepdims=True)
    expected = rows * (columns / np.maximum(rows.sum(axis=2, keepdims=True), 1))
    ratio = np.divide(counts, expected, out=np.ones(counts.shape), where=expected > 0)
    pearson = (expected * (ratio - 1) ** 2).sum(axis=(2, 3))
    likelihood = 2 * xlogy(counts, ratio).sum(axis=(2, 3))
    statistic = np.minimum(pearson, likelihood).sum(axis=1).clip(0)
    freedom = np.prod([((sums > 0).sum(axis=(2, 3)) - 1).clip(0) for sums in (rows, columns)], axis=0).sum(axis=1)
    return np.where(freedom > 0, chdtrc(freedom.clip(1), statistic), np.nan)


def _corrected(p_values: Floats) -> Floats:
    return np.minimum(p_values * _QUESTIONS * np.isfinite(p_values).sum(), 1)
