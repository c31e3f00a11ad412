"""The commands that test users' code."""

import click

from osasim.cli._options import json_option
from osasim.cli._output import show


def checking(kind: str, example: str) -> click.Command:
    @click.command(f"check-{kind}", help=f"Test that a {example}, keeps the rules.\n\nExits 1 if it does not.")
    @click.argument("code", metavar=kind.upper())
    @click.argument("scenario", required=False)
    @json_option
    def command(code: str, scenario: str | None, as_json: bool) -> None:
        from osasim.experiments.check_code import checks

        table = checks(kind, code, scenario)
        show(table, as_json)
        raise SystemExit(0 if table["holds"].all() else 1)

    return command
