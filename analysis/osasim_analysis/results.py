"""The results of a study, as users meet them: its tables, and the means to draw them."""

from typing import TYPE_CHECKING, Any

from osasim_analysis.tables import ResultTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Results(ResultTables):
    """Matplotlib is slow to import, so that waits until something is drawn."""

    def plot(self, y: str = "throughput", x: str | None = None, ax: "Axes | None" = None, **options: Any) -> "Figure":
        """One figure. The options are the keys of a scenario's `[[figure]]` table."""
        from osasim_analysis.plotting import draw

        return draw(self, y=y, x=x, ax=ax, **options)

    def figures(self) -> dict[str, "Figure"]:
        """The figures that the scenario asks for, or else those that suit its results, by name."""
        from osasim_analysis.plotting import figures

        return figures(self)

    def __repr__(self) -> str:
        return "\n".join([self.summary.to_string(index=False, max_rows=60), *self.notes])

    def _repr_html_(self) -> str:
        from osasim_analysis.report import notebook_view

        return notebook_view(self)
