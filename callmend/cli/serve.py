"""`callmend serve`."""

import asyncio
import gc
import ipaddress
import logging
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn

from callmend.cli.console import console, visible
from callmend.cli.engines import engine_states
from callmend.cli.loading import settings_file
from callmend.cli.options import settings_from, with_settings
from callmend.files import UserError
from callmend.proxy.app import Proxy
from callmend.proxy.server import configured, listen, url_of
from callmend.settings import Settings
from callmend.turn.gate import decide
from callmend.turn.values import Output, Request

log = logging.getLogger("callmend")


@with_settings()
def command(**flags: Any) -> None:
    """Run the proxy in front of your engines."""
    settings = settings_from(flags)
    log_to(logging.StreamHandler())
    app = ready_proxy(settings)
    lines = first_lines(settings, flags["config"])
    listener = listen(settings.host, settings.port)
    _greet(app, settings, listener, lines)
    uvicorn.Server(configured(app, settings.shutdown_grace, settings.idle_timeout)).run([listener])


def log_to(handler: logging.Handler) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=[handler])


def ready_proxy(settings: Settings) -> Proxy:
    """Make the proxy for a process that is there to run it."""
    log.setLevel(logging.DEBUG if settings.verbose else logging.INFO)
    _check_for_loop(settings)
    app = Proxy(settings)
    _warm_up(settings)
    gc.freeze()  # what is loaded by now stays, so collections need not walk it
    return app


def first_lines(settings: Settings, config: Path | None) -> list[str]:
    """Say where the settings come from, and which engines answer."""
    file = settings_file(config)
    source = [f"The settings are from {file}."] if file and file.is_file() else []
    return source + asyncio.run(engine_states(settings))


def _warm_up(settings: Settings) -> None:
    """Have the parser compile its patterns, which would otherwise delay the first turn."""
    request = {"tools": [{"function": {"name": "warm_up"}}], "messages": [{"role": "user", "content": "Go."}]}
    for text in ("Hi", "I will look.\nwarm_up()\nDone."):
        decide(Request(request, settings.policy("")), Output(text))


def _check_for_loop(settings: Settings) -> None:
    for engine in settings.by_engine():
        address = urlsplit(engine.upstream)
        if (
            address.port == settings.port
            and address.hostname in ("localhost", "127.0.0.1")
            and settings.host in ("localhost", "127.0.0.1", "0.0.0.0")
        ):
            raise UserError(f"The upstream {engine.upstream} is callmend's own address. Change it, or --port.")


def _greet(app: Proxy, settings: Settings, listener: socket.socket, lines: list[str]) -> None:
    url = url_of(listener)
    console.print(visible("\n".join(lines)), soft_wrap=True)
    console.print(f"Base URL for OpenAI clients:               {url}/v1", soft_wrap=True)
    console.print(f"Base URL for Ollama and Anthropic clients: {url}", soft_wrap=True)
    if app.inspector:
        console.print(f"Inspector:                                 {app.inspector.link(url)}", soft_wrap=True)
    if is_exposed(settings, listener.getsockname()[0]):
        log.warning("listening beyond loopback without a key: anyone who reaches it can use the engine. Set api_key.")


def is_exposed(settings: Settings, address: str) -> bool:
    return not (settings.api_key or ipaddress.ip_address(address).is_loopback)
