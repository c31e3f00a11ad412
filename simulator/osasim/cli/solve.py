from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from osasim.cli._options import folder_option, format_option, json_option, scenario_argument
from osasim.cli._output import show
from osasim.cli._saving import saving

if TYPE_CHECKING:
    from osasim.scenario import Scenario


@click.command("solve")
@scenario_argument
@click.option("--infinite", is_flag=True, help="For ever: the discounted total or, at discount 1, the reward per slot.")
@click.option(
    "--tolerance",
    default=0.001,
    show_default=True,
    help="How close the bounds must come where nothing exact is in reach. At discount 1 it is for each slot.",
)
@click.option("--time-limit", default=60.0, show_default=True, help="Seconds for each point of a sweep, roughly.")
@click.option(
    "--first-actions", is_flag=True, help="Also the most that can be earned after each choice in the first slot."
)
@click.option(
    "--policy-table", type=int, metavar="SLOTS", help="Instead, list the optimal policy's first so many slots."
)
@folder_option
@format_option
@json_option
def command(
    scenario: "Scenario",
    output: Path | None,
    formats: tuple[str, ...],
    as_json: bool,
    policy_table: int | None,
    **options: Any,
) -> None:
    """Compute the optimum and each policy's value, without sampling."""
    import osasim

    if policy_table is not None and (options.pop("infinite") | options.pop("first_actions")):
        raise osasim.InputError("--policy-table is for the scenario's slots, without --infinite or --first-actions")
    name = "solve" if policy_table is None else "policy"
    with saving(output, name, scenario, formats, options.get("infinite", False)) as save:
        if policy_table is None:
            table = save(osasim.solve(scenario, **options))
        else:
            table = save(osasim.optimal_policy(scenario, policy_table, **options))
    show(table, as_json, digits=9 if policy_table is None else 6)
