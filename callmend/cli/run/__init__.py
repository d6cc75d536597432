"""`callmend run`."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from anyio.from_thread import start_blocking_portal
from starlette.types import ASGIApp, Receive, Scope, Send

from callmend.cli.browser import open_in_browser
from callmend.cli.console import errors, visible
from callmend.cli.options import settings_from, with_settings
from callmend.cli.run.agents import AGENTS
from callmend.cli.run.child import end_like_child, run_child
from callmend.cli.run.models import models_for, named_in
from callmend.cli.run.setup import Endpoint, Invocation, OfferedModel, Setup, common_variables, without_keys
from callmend.cli.serve import first_lines, log_to, ready_proxy
from callmend.files import UserError
from callmend.proxy.guard import INSPECTOR
from callmend.proxy.server import serving_app
from callmend.settings import Settings

CONTEXT = {"allow_interspersed_args": False}  # flags after the command's name are its own, even with no --
_NO_KEY = "none"  # clients will not start without a key
_MONTH = 30 * 86_400  # on Windows, Ctrl-C ends a sleep but no other wait


@with_settings("host", "port", "allow_hosts", "shutdown_grace")
def command(
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="An agent, or any other program.")],
    model: Annotated[str | None, typer.Option(help="The model for the agent, if there are several.")] = None,
    context: Annotated[
        int | None, typer.Option(min=1024, metavar="TOKENS", help="The model's context, if its engine does not tell.")
    ] = None,
    port: Annotated[int, typer.Option(help="The port to listen on. By default, a free one.", show_default=False)] = 0,
    opens: Annotated[bool, typer.Option("--open", help="Open the inspector in a browser.")] = False,
    stay: Annotated[bool, typer.Option("--stay", help="Keep the inspector up afterwards, until Ctrl-C.")] = False,
    **flags: Any,
) -> None:
    """Run an agent, or any other command, against a proxy of its own."""
    settings = settings_from(flags | {"host": "127.0.0.1", "port": port})
    if (opens or stay) and not settings.inspector:
        raise UserError("--open and --stay are for the inspector, which the settings switch off. Add --inspector.")
    app = ready_proxy(settings)
    watched = _Watched(app)
    with (
        _log_file() as log_file,
        tempfile.TemporaryDirectory(prefix="callmend-") as folder,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(serving_app(watched, settings)) as url,
    ):
        _say(*first_lines(settings, flags["config"]))
        arguments, variables = _pointed_at(url, words, _models(words, model, context, settings), settings, Path(folder))
        link = app.inspector.link(url) if app.inspector else ""
        _say(f"Inspector: {link}  Log: {log_file}" if link else f"Log: {log_file}")
        if opens:
            open_in_browser(link, folder)
        try:
            code = run_child(arguments, variables)
        except OSError as error:
            _say(f"Cannot run {words[0]!r}: {error.strerror}. Check its name, and that it is installed and on PATH.")
            raise typer.Exit(127 if isinstance(error, FileNotFoundError) else 126) from None
        if stay:
            with suppress(KeyboardInterrupt):
                _say(f"The command has ended. {link} stays up until Ctrl-C.")
                time.sleep(_MONTH)
    if watched.was_asked:
        _say(f"{app.telemetry.totals}." + (f" Log: {log_file}" if log_file.exists() else ""))
    else:
        advice = "If it used a model, it has an address of its own: point that at the port that you give with --port."
        _say(f"No request came from {words[0]!r}. {advice}")
    end_like_child(code)


class _Watched:
    """The proxy, and whether anything but its own pages was ever asked of it."""

    def __init__(self, app: ASGIApp) -> None:
        self.was_asked = False
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not f"{scope['path']}/".startswith(INSPECTOR):
            self.was_asked = True
        await self._app(scope, receive, send)


def _models(words: list[str], name: str | None, context: int | None, settings: Settings) -> list[OfferedModel]:
    if Path(words[0]).stem not in AGENTS:
        return [OfferedModel(name)] if name else []
    models = models_for(settings, named_in(words) or name, context)
    if not models:
        _say("No engine lists a model. Name one with --model.")
    elif tokens := models[0].context:
        _say(f"The model is {models[0].name}, with a context of {tokens:,} tokens.")
    else:
        _say(f"The model is {models[0].name}. Its engine does not tell its context; give that with --context.")
    return models


def _pointed_at(
    url: str, words: list[str], models: list[OfferedModel], settings: Settings, folder: Path
) -> tuple[list[str], dict[str, str]]:
    """Return the words and the environment with which the command uses the proxy at `url`."""
    endpoint = Endpoint(url, settings.api_key.get_secret_value() if settings.api_key else _NO_KEY, models)
    own = without_keys(os.environ, settings.engine_keys)
    common = common_variables(endpoint, own)
    agent = AGENTS.get(Path(words[0]).stem)
    if not agent:
        _say(f"{words[0]!r} is not a known agent, so it gets only these variables, for {url}: {', '.join(common)}.")
    setup = agent(endpoint, Invocation(words[1:], own, folder)) if agent else Setup()
    return [words[0], *setup.arguments, *words[1:]], {**own, **common, **setup.variables}


@contextmanager
def _log_file() -> Iterator[Path]:
    """Send the log to a file, since the command has the screen. Delete the file afterwards if it is empty."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="callmend-", suffix=".log", delete=False) as file:
        handler = logging.StreamHandler(file)
        log_to(handler)
        path = Path(file.name)
        try:
            yield path
        finally:
            logging.root.removeHandler(handler)
            file.close()
            if not path.stat().st_size:
                path.unlink()


def _say(*lines: str) -> None:
    with suppress(OSError):  # the terminal may have closed
        for line in lines:
            errors.print(f"callmend: {visible(line)}", style="dim", soft_wrap=True)
