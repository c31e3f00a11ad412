"""How a metric spreads over replications, where a mean would hide rare failures."""

import numpy as np
from matplotlib.axes import Axes

from osasim_analysis.figures.marks import series, varying_keys
from osasim_analysis.labels import axis_label
from osasim_analysis.style import legend_above
from osasim_analysis.tables import ResultTables


def distribution(results: ResultTables, ax: Axes, y: str) -> None:
    """The share of replications at or above each value, on a log scale so that one in a thousand shows."""
    results.rows("summary", y)
    for label, style, own in series(results, results.replications, varying_keys(results)):
        values, counts = np.unique(own[y].dropna(), return_counts=True)
        at_least = counts[::-1].cumsum()[::-1] / max(counts.sum(), 1)
        ax.plot(values, at_least, drawstyle="steps-pre", label=label, markevery=[-1] * bool(len(values)), **style)
    ax.set(xlabel=axis_label(results, y), ylabel="Share of replications at or above", yscale="log")
    legend_above(ax)
