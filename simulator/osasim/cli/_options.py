"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from osasim.errors import InputError

json_option = click.option("--json", "as_json", is_flag=True, help="Print only a JSON list of records.")
format_option = click.option(
    "--format",
    "formats",
    type=click.Choice(["png", "pdf", "svg"], case_sensitive=False),
    multiple=True,
    default=["png"],
    show_default=True,
    help="The figures' file type. May be repeated.",
)
folder_option = click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new folder for the table and, for a sweep, its figures."
)
jobs_option = click.option("--jobs", "-j", type=click.IntRange(min=1), help="Local workers. The default is one a core.")


def scenario_argument(command: Callable[..., None]) -> Callable[..., None]:
    """Add SCENARIO and --set, and hand the command the loaded scenario."""

    @click.argument("source", metavar="SCENARIO")
    @click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="Change a key of the scenario, such as channels.count=5. May be repeated.",
    )
    @functools.wraps(command)
    def with_scenario(source: str, assignments: tuple[str, ...], **options: Any) -> None:
        from osasim.scenario import load, parse_assignments

        scenario = load(source, parse_assignments(assignments))
        try:
            command(scenario, **options)
        except InputError as error:
            raise InputError(f"{source}: {str(error).removeprefix(f'{scenario.name}: ')}") from error

    return with_scenario
