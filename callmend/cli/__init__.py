"""The `callmend` command. Each subcommand is the function `command` in a module of its own."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from callmend.cli.console import errors, visible
from callmend.files import UserError

# Each module, with its line in `callmend --help`, which thus needs to import none of them.
COMMANDS = {
    "serve": "Run the proxy in front of your engines.",
    "run": "Run an agent against a proxy of its own.",
    "status": "Show whether the proxy and its engines answer.",
    "service": "Print a systemd or launchd file that keeps the proxy running.",
    "demo": "Show replies without and with the proxy. Needs no model.",
    "bench.doctor": "Find out why a model's tool calls fail, and what fixes them.",
    "parse": "Show the calls in one reply.",
    "rules": "List the rules, each with a sample of its syntax.",
    "bench.replay": "Find the calls that an engine missed in saved traces.",
    "bench.ab": "Compare two sets of rules or settings on the same traces.",
    "bench.extract": "Write turns as labelled cases, with secrets redacted.",
    "bench.label": "Show or set the label of a case.",
    "bench.eval": "Measure what the proxy gains on a live model.",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # slow to import

        typer.echo(f"callmend {version('callmend')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Make tool calls from local language models work."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a model's text may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(callback=_options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    wanted = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    for path, summary in COMMANDS.items():
        if (name := path.rpartition(".")[2]) == wanted:
            module = import_module(f"callmend.cli.{path}")
            app.command(name, short_help=summary, context_settings=getattr(module, "CONTEXT", None))(module.command)
        else:
            app.command(name, help=summary)(lambda: None)  # only ever listed
    try:
        app(prog_name="callmend")
    except UserError as error:
        errors.print(f"callmend: {visible(str(error))}", style="red", soft_wrap=True)
        sys.exit(2)
