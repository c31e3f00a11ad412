from pathlib import Path
from typing import TYPE_CHECKING

import click

from osasim.cli._options import json_option, scenario_argument
from osasim.cli._output import show

if TYPE_CHECKING:
    from osasim.scenario import Scenario

_MOST_ROWS_PRINTED = 5000


@click.command("index")
@scenario_argument
@click.option("--belief", "beliefs", type=float, multiple=True, help="List this belief only. May be repeated.")
@click.option("--grid", type=int, metavar="N", help="List N evenly spaced beliefs.")
@click.option("--figure", type=click.Path(path_type=Path), help="Also draw them in a new .png, .pdf or .svg file.")
@json_option
def command(
    scenario: "Scenario", beliefs: tuple[float, ...], grid: int | None, figure: Path | None, as_json: bool
) -> None:
    """List Whittle indices, by default of every state that an arm can reach."""
    import osasim
    from osasim.folders import claim_file, write_new
    from osasim_analysis.indices import merge_alike

    if figure:
        if figure.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise osasim.InputError(f"--figure {figure}: must be a .png, .pdf or .svg file")
        claim_file(figure)
    table = osasim.index(scenario, beliefs or None, grid)
    if figure:
        from osasim_analysis.figures.indices import plot_indices
        from osasim_analysis.style import file_content

        drawn = plot_indices(table, "Belief, P(idle)" if scenario.problem.markov else "State")
        write_new(figure, file_content(drawn, figure.suffix[1:].lower()))
    if not as_json and len(table := merge_alike(table)) > _MOST_ROWS_PRINTED:
        click.echo(f"The first {_MOST_ROWS_PRINTED:,} of {len(table):,} rows; --json prints them all.", err=True)
        table = table.head(_MOST_ROWS_PRINTED)
    show(table, as_json)
