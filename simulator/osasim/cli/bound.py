from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from osasim.cli._options import folder_option, format_option, json_option, scenario_argument
from osasim.cli._output import show
from osasim.cli._saving import saving

if TYPE_CHECKING:
    from osasim.scenario import Scenario


@click.command("bound")
@scenario_argument
@click.option("--infinite", is_flag=True, help="For ever: the discounted total or, at discount 1, the reward per slot.")
@click.option(
    "--plays", type=float, help="The mean number of plays in a slot, in place of per_slot. It may be a fraction."
)
@folder_option
@format_option
@json_option
def command(scenario: "Scenario", output: Path | None, formats: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Bound every policy's reward by Whittle's relaxation, and price a play."""
    import osasim

    with saving(output, "bound", scenario, formats, options["infinite"]) as save:
        table = save(osasim.bound(scenario, **options))
    show(table, as_json, digits=8)
