"""Whittle index against belief or state."""

from itertools import islice

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from osasim_analysis.figures.marks import finite
from osasim_analysis.indices import merge_alike
from osasim_analysis.labels import setting_label
from osasim_analysis.style import figure_and_axes, legend_above, look, styled

_MOST_LINES = 8
_MOST_MARKERS = 12


@styled
def plot_indices(indices: pd.DataFrame, xlabel: str = "State", ax: Axes | None = None) -> Figure:
    """A line for each different channel in a table from `osasim.index`."""
    figure, ax = figure_and_axes(ax, height=2.8)
    merged, x = merge_alike(indices), "age" if "age" in indices else "state"
    xlabel = "Slots since the state was seen" if x == "age" else xlabel
    keys = [key for key in merged.columns.drop(["channel", x, "index"]) if merged[key].nunique() > 1]
    lines = merged.groupby([*keys, "channel"], sort=False)
    for place, ((*values, channel), own) in enumerate(islice(lines, _MOST_LINES)):
        name = f"channel {channel}" if channel.isdecimal() else f"channels {channel}"
        parts = [name] * (not keys or merged["channel"].nunique() > 1) + [setting_label(keys, tuple(values))] * bool(
            keys
        )
        own = own.sort_values(x)
        spacing = None if len(own) <= _MOST_MARKERS else (0.02 * place, 0.15)
        ax.plot(own[x], finite(own["index"]), label=", ".join(parts), markevery=spacing, **look(place))
    if lines.ngroups > _MOST_LINES:
        xlabel += f" (the first {_MOST_LINES} of {lines.ngroups:,} curves)"
    if indices[x].dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=xlabel, ylabel="Whittle index (reward per play)")
    legend_above(ax)
    return figure
