"""How much of the time each measured channel is busy."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from osasim_analysis.style import figure_and_axes, legend_above, look, styled

_MOST_BARS = 64
_MOST_LINES = 1000


@styled
def occupancy(channels: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """`channels` has channel, idle_fraction, and perhaps frequency_hz."""
    figure, ax = figure_and_axes(ax, 2.1)
    across, label = channels["channel"], "Channel"
    if "frequency_hz" in channels and channels["frequency_hz"].is_unique and len(channels) > 1:
        across, label = channels["frequency_hz"] / 1e6, "Frequency (MHz)"
    busy, colour = 1 - channels["idle_fraction"], look(0)["color"]
    if len(channels) <= _MOST_BARS:
        spacing = across.sort_values().diff().min() if len(channels) > 1 else 1
        ax.bar(across, busy, 0.8 * spacing, color=colour)
        ax.set_xlim(across.min() - 0.9 * spacing, across.max() + 0.9 * spacing)
    else:
        # One line for all the bars, and of very many only the busiest of each group: more are slow to draw.
        shown = busy.fillna(0).groupby(np.arange(len(busy)) // -(-len(busy) // _MOST_LINES)).idxmax()
        tops = pd.DataFrame({"foot": 0.0, "top": busy[shown], "lift": float("nan")}).to_numpy().ravel()
        width = max(0.3, 150 / len(shown))
        ax.plot(across[shown].repeat(3).to_numpy(), tops, color=colour, linewidth=width, solid_capstyle="butt")
    if (unknown := busy.isna()).any():
        ax.plot(across[unknown], [0] * unknown.sum(), "x", color=look(1)["color"], clip_on=False, label="unknown")
        legend_above(ax)
    ax.set(xlabel=label, ylabel="Share of slots busy", ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=label == "Channel", min_n_ticks=1))
    ax.ticklabel_format(useOffset=False)
    return figure
