from pathlib import Path
from typing import TYPE_CHECKING

import click

from osasim.cli._options import folder_option, format_option, json_option, scenario_argument
from osasim.cli._output import show
from osasim.cli._saving import saving

if TYPE_CHECKING:
    from osasim.scenario import Scenario


@click.command("check")
@scenario_argument
@folder_option
@format_option
@json_option
def command(scenario: "Scenario", output: Path | None, formats: tuple[str, ...], as_json: bool) -> None:
    """Say which known results prove myopic sensing optimal, and search a small case where none does."""
    import osasim

    with saving(output, "check", scenario, formats) as save:
        table = save(osasim.check(scenario))
    show(table if as_json else table.assign(holds=table["holds"].where(table["holds"].notna(), "unknown")), as_json)
