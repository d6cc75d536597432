"""The `callmend` command. Each subcommand is the function `command` in the module of its name."""

import sys
from importlib import import_module, metadata
from typing import Annotated

import typer

from callmend.cli.console import errors, visible
from callmend.files import UserError

COMMANDS = ("serve", "run", "demo", "doctor", "parse", "rules", "replay", "ab", "extract", "label", "eval")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"callmend {metadata.version('callmend')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Make tool calls from local language models work."""


def main() -> None:
    app = typer.Typer(callback=_options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    # Only the command in use is imported, so that a proxy that runs all day does not carry the bench.
    for name in [name for name in COMMANDS if name in sys.argv[1:2]] or COMMANDS:
        module = import_module(f"callmend.cli.{name}")
        app.command(name, context_settings=getattr(module, "CONTEXT", None))(module.command)
    try:
        app(prog_name="callmend")
    except UserError as error:
        errors.print(f"callmend: {visible(str(error))}", style="red", soft_wrap=True)
        sys.exit(2)
