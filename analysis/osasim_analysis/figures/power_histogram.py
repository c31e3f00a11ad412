"""The distribution of measured power, and the threshold that parts idle from busy."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from osasim_analysis.style import figure_and_axes, legend_above, look, styled


@styled
def power_histogram(bars: pd.DataFrame, threshold_db: float | None, ax: Axes | None = None) -> Figure:
    """`bars` has low_db, high_db and share. Without one threshold for all channels, they are relative to each one's."""
    figure, ax = figure_and_axes(ax, 2.1)
    edges = [*bars["low_db"], bars["high_db"].iloc[-1]]
    ax.stairs(bars["share"], edges, fill=True, color=look(0)["color"], alpha=0.6)
    label = "threshold" if threshold_db is None else f"threshold, {threshold_db:g} dB"
    ax.axvline(threshold_db or 0, color="black", linestyle="--", label=f"{label}: idle to its left")
    across = "Power over the channel's threshold (dB)" if threshold_db is None else "Power (dB)"
    ax.set(xlabel=across, ylabel="Share of cells", yscale="log")
    legend_above(ax)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.locator_params("x", nbins=7, steps=[1, 2, 5, 10])
    ax.minorticks_off()
    return figure
