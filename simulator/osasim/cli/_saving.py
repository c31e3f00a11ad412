"""What `-o` does for the commands that compute a table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import pandas as pd

    from osasim.scenario import Scenario


@contextmanager
def saving(
    folder: Path | None, name: str, scenario: "Scenario", formats: tuple[str, ...], infinite: bool = False
) -> Iterator[Callable[["pd.DataFrame"], "pd.DataFrame"]]:
    """Claims the folder before the work is done. What it yields writes a table there, and hands it back."""
    if folder is None:
        yield lambda table: table
        return
    from osasim.folders import claim_folder, write_new
    from osasim_analysis.export import to_csv
    from osasim_analysis.figures.computed import computed_figures
    from osasim_analysis.files import slug
    from osasim_analysis.style import file_content

    def save(table: "pd.DataFrame") -> "pd.DataFrame":
        write_new(folder / f"{name}.csv", to_csv(table).encode())
        per_slot = infinite and all(point.discount == 1 for _, point in scenario.points())
        drawn = {} if name == "policy" else computed_figures(table, "reward per slot" if per_slot else "total reward")
        for title, figure in drawn.items():
            for extension in dict.fromkeys(formats):
                write_new(folder / "figures" / f"{slug(title)}.{extension}", file_content(figure, extension))
        figures = f", with figures: {', '.join(drawn)}" if drawn else ""
        click.echo(f"The table is in {folder}{figures}", err=True)
        return table

    claim_folder(folder)
    yield save
