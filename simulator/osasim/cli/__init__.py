"""The `osasim` command. Each public module here holds one `command`, and imports the library inside it."""

import atexit
import gc
import io
import logging
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from osasim import __version__
from osasim.errors import InputError, suggestion
from osasim_analysis.errors import ResultsError


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return [name.replace("_", "-") for name in modules if not name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = cmd_name in self.list_commands(ctx)
        return import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command if known else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        known = self.list_commands(ctx)
        if args[0] not in known and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"unknown command {args[0]!r}; {suggestion(args[0], known)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except MemoryError as error:
            raise _Refusal("out of memory; lower the replications, channels or users, or free some") from error
        except (InputError, ResultsError, OSError) as error:
            raise _Refusal(str(error)) from error


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="osasim")
def main() -> None:
    """Simulate, solve and plot opportunistic spectrum access. Start with: osasim run quickstart"""
    # Importing the numerical libraries makes many lasting objects. Searching those for garbage, then and
    # at exit, would take much of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label may have letters that the console lacks.
    logger = logging.getLogger("osasim")
    logger.handlers = [_Notes()]
    logger.setLevel(logging.INFO)
