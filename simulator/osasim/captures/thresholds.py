"""How far above the floor a signal begins, and the channels in which it cannot be told from the noise."""

from typing import Any

import numpy as np

from osasim.captures.capture import Capture, Cells, resolution, slot_blocks, some_slots
from osasim.captures.floors import resting

_LEAST_DB, _MOST_DB = 3.0, 10.0
"""Even noise that was not averaged at all is 10 dB over its median only once in 1,000 cells."""
_DEVIATIONS = 3.7
_GRID_DB = 0.1
_NEAR_DB = 1.0
_MOST_NEAR = 0.05
_STRETCH = 16
_WANDER_DB = 1.3


def estimate_threshold(capture: Capture) -> Cells:
    """[channel] the floor plus a margin, which is the band's unless the channel is much noisier than the others."""
    assert capture.floor is not None
    excess = some_slots(capture.values, least=64) - capture.floor
    level, spread, _ = resting(excess)
    # Levels scatter as far above the floor by chance as they do below it. Higher ones are signals or their skirts.
    scatter = -np.quantile(np.nan_to_num(level), 0.02)
    if not (at_floor := level < max(_NEAR_DB, 1.5 * scatter)).any():
        return capture.floor + np.float32(_LEAST_DB)
    pooled = some_slots(excess[:, at_floor])
    margin = np.full(len(level), _margin(pooled[~np.isnan(pooled)], resolution(capture.values)))
    if len(excess) >= 50:
        noisier = at_floor & (spread > 1.5 * np.median(spread[at_floor]))
        margin[noisier] = np.maximum(margin, np.minimum(3 * spread, _MOST_DB / 2 + spread / 2))[noisier]
    return (capture.floor + margin).round(2).astype(np.float32)


def _margin(excess: Cells, step_db: float) -> float:
    """Where the noise ends or, if signals begin before that, the emptiest level between the two."""
    grid = np.arange(-20, 20, _GRID_DB)
    cells = np.bincount(np.ceil((excess - grid[0]) / _GRID_DB).clip(0, len(grid)).astype(int), minlength=len(grid) + 1)[
        :-1
    ]
    # Whole-number readings are spread over their steps, or they would show valleys that are not there.
    width = max(1, round(step_db / _GRID_DB))
    counts = np.convolve(cells, np.ones(width) / width, "same")
    below, margin = counts.cumsum(), _MOST_DB / 2
    for _ in range(8):
        # From upper quantiles alone: the lower side may be clipped, or have the long tail of unaveraged power.
        high, higher = grid[np.searchsorted(below, np.interp(margin, grid, below) * np.array([0.8, 0.95]))]
        margin = np.clip(higher + (higher - high) * (_DEVIATIONS - 1.645) / (1.645 - 0.842), _LEAST_DB, _MOST_DB)
    density = np.convolve(counts, np.exp(-0.5 * (np.arange(-20, 21) * _GRID_DB / 0.5) ** 2), "same")
    between = (grid >= _LEAST_DB - _GRID_DB / 2) & (grid <= margin + _GRID_DB / 2)
    valley, last = density[between].min(), density[between][-1]
    return float(grid[between][density[between].argmin() if last - valley > 2 * np.sqrt(last) else -1])


def unclear(capture: Capture, threshold_db: Cells) -> Any:
    """[channel] whether its states depend on where exactly the estimated threshold lies."""
    assert capture.floor is not None and capture.in_doubt is not None
    # Stretches of consecutive slots, so that memory shows.
    slots, channels = capture.values.shape
    stretches = max(4, 2**20 // (_STRETCH * channels))
    firsts = np.linspace(0, slots - _STRETCH, stretches).astype(int)
    rows: Any = (firsts[:, None] + np.arange(_STRETCH)).ravel() if slots > stretches * _STRETCH else slice(None)
    power, found = capture.values[rows], []
    for block in slot_blocks(power.T):
        over = power[:, block] - threshold_db[block]
        known, near = (~np.isnan(over)).sum(axis=0), (np.abs(over) < _NEAR_DB).sum(axis=0)
        found.append((near > _MOST_NEAR * known) | (_wanders(over) & ((over >= 0).sum(axis=0) < 0.1 * known)))
    return np.concatenate(found) | capture.in_doubt


def _wanders(over: Any) -> Any:
    """Whether power below the threshold stays up and stays down, as a weak signal does and noise does not."""
    idle = over < 0
    count = np.maximum(idle.sum(axis=0), 1)
    centred = np.where(idle, over - np.where(idle, over, 0).sum(axis=0) / count, 0)
    variance, covariance = (centred**2).sum(axis=0) / count, (centred[1:] * centred[:-1]).sum(axis=0) / count
    return covariance > np.maximum(_WANDER_DB**2, 4 * variance / count**0.5)
