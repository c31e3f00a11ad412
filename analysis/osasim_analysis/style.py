"""The look of every figure: one IEEE column wide, and legible in greyscale.

Nothing here touches matplotlib's global settings or pyplot.
"""

import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, ParamSpec, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLUMN_INCHES = 3.5
PAGE_INCHES = 7.16

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2)))
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.formatter.limits": (-3, 6),  # Longer rows of zeros run into each other.
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.9,
    "errorbar.capsize": 2,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "savefig.dpi": 300,
}

Parameters = ParamSpec("Parameters")
Drawn = TypeVar("Drawn")


def styled(draw: Callable[Parameters, Drawn]) -> Callable[Parameters, Drawn]:
    """Apply the project's look while a function draws."""

    @functools.wraps(draw)
    def with_style(*arguments: Parameters.args, **options: Parameters.kwargs) -> Drawn:
        with mpl.rc_context(_SETTINGS):
            return draw(*arguments, **options)

    return with_style


def new_figure(height: float = 2.5, width: float = COLUMN_INCHES) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def figure_and_axes(ax: Axes | None, height: float = 2.5) -> tuple[Figure, Axes]:
    """The user's own axes, for a panel of a larger figure, or else new ones."""
    ax = ax or new_figure(height).subplots()
    figure: Any = ax.get_figure()
    return figure, ax


def look(series: int) -> dict[str, Any]:
    """The colour, marker and dashes of the n-th series. Any one of the three tells neighbours apart."""
    return {
        "color": _COLOURS[series % len(_COLOURS)],
        "marker": _MARKERS[series % len(_MARKERS)],
        "linestyle": _DASHES[series % len(_DASHES)],
        "markerfacecolor": "none",
    }


def literal(text: object) -> str:
    """A user's text, safe from matplotlib, which reads $...$ as maths and hides labels starting with _."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def legend_above(ax: Axes) -> None:
    """A legend that can never cover the data, in as many columns as fit."""
    handles, labels = ax.get_legend_handles_labels()
    if labels:
        columns = max(1, min(len(labels), 50 // (max(map(len, labels)) + 6)))
        ax.legend(handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, columnspacing=1)


@styled
def save(figure: Figure, path: Path | str | BinaryIO, extension: str | None = None) -> None:
    figure.savefig(path, format=extension)


def file_content(figure: Figure, extension: str) -> bytes:
    save(figure, content := io.BytesIO(), extension)
    return content.getvalue()
