"""`callmend serve`."""

import asyncio
import gc
import ipaddress
import logging
import socket
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
import uvicorn

from callmend.adapters.engine_apis import Failure
from callmend.adapters.response.repair import RawChoice, repair
from callmend.cli.console import console
from callmend.files import UserError
from callmend.proxy.app import Proxy
from callmend.proxy.server import configured, listen, url_of
from callmend.proxy.upstream.connection import Upstream
from callmend.proxy.upstream.probes import identify
from callmend.settings import Settings, load_settings

log = logging.getLogger("callmend")


def _option(panel: str, setting: str, text: str, *names: str) -> Any:
    default = Settings.model_fields[setting].default
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=str(default) if default else False)


def command(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    upstream: Annotated[str | None, _option("Network", "upstream", "The engine's address.")] = None,
    host: Annotated[str | None, _option("Network", "host", "The address to listen on.")] = None,
    port: Annotated[int | None, _option("Network", "port", "The port to listen on.")] = None,
    timeout: Annotated[float | None, _option("Network", "timeout", "Seconds that the engine may be silent.")] = None,
    allow_hosts: Annotated[str | None, _option("Network", "allow_hosts", "More Host names, as globs: a,b.")] = None,
    allow_origins: Annotated[str | None, _option("Network", "allow_origins", "More origins, as globs: a,b.")] = None,
    api_key: Annotated[str | None, _option("Network", "api_key", "The key that clients must send.")] = None,
    upstream_key: Annotated[str | None, _option("Network", "upstream_key", "The key to send to the engine.")] = None,
    rules: Annotated[str | None, _option("Mending", "rules", "Such as all,-python-call or marked.")] = None,
    rule_files: Annotated[str | None, _option("Mending", "rule_files", "TOML files of your own rules: a,b.")] = None,
    marked_only: Annotated[
        str | None, _option("Mending", "marked_only", "Tools that need a marked call: a,b*.")
    ] = None,
    tools: Annotated[str | None, _option("Mending", "tools", "How models see tools: auto, native, prompt.")] = None,
    second_chances: Annotated[int | None, _option("Mending", "second_chances", "More requests per turn.")] = None,
    mend_edits: Annotated[bool | None, _option("Mending", "mend_edits", "Mend an edit that keeps failing.")] = None,
    retry_claims: Annotated[bool | None, _option("Mending", "retry_claims", "Retry a call only claimed.")] = None,
    record: Annotated[Path | None, _option("Watching", "record", "Append each turn to this file.")] = None,
    observe: Annotated[
        bool | None, _option("Watching", "observe", "Note what would be mended; change nothing.")
    ] = None,
    verbose: Annotated[bool | None, _option("Watching", "verbose", "Log details, which may quote replies.")] = None,
    max_request_bytes: Annotated[int | None, _option("Limits", "max_request_bytes", "Largest request.")] = None,
    max_nesting: Annotated[int | None, _option("Limits", "max_nesting", "Deepest JSON in a request.")] = None,
    max_frame_bytes: Annotated[int | None, _option("Limits", "max_frame_bytes", "Largest engine frame.")] = None,
    max_held_chars: Annotated[int | None, _option("Limits", "max_held_chars", "Most text held back.")] = None,
    shutdown_grace: Annotated[int | None, _option("Limits", "shutdown_grace", "Seconds for turns to end.")] = None,
) -> None:
    """Run the proxy in front of an engine."""
    settings = load_settings(config, {name: value for name, value in context.params.items() if name != "config"})
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.DEBUG if settings.verbose else logging.INFO)
    _refuse_loop(settings)
    app = Proxy(settings)
    engine_state = asyncio.run(_engine_state(settings))
    _warm_up(settings)
    listener = listen(settings.host, settings.port)
    _greet(settings, listener, engine_state)
    gc.freeze()  # what is loaded by now stays, so collections need not walk it
    uvicorn.Server(configured(app, settings.shutdown_grace)).run([listener])


def _warm_up(settings: Settings) -> None:
    """The parser compiles its patterns on first use, which would delay the first turn."""
    request = {"tools": [{"function": {"name": "warm_up"}}], "messages": [{"role": "user", "content": "Go."}]}
    for text in ("Hi", "I will look.\nwarm_up()\nDone."):
        repair(request, RawChoice(text), settings.policy(""))


def _refuse_loop(settings: Settings) -> None:
    engine = urlsplit(settings.upstream)
    if (
        engine.port == settings.port
        and engine.hostname in ("localhost", "127.0.0.1")
        and settings.host in ("localhost", "127.0.0.1", "0.0.0.0")
    ):
        raise UserError(f"The upstream {settings.upstream} is callmend's own address. Change --upstream or --port.")


async def _engine_state(settings: Settings) -> str:
    engine = Upstream(settings)
    try:
        return f"answers ({(await identify(engine, [])).name})"
    except Failure:
        return "does not answer yet; requests get an error until it does"
    finally:
        await engine.close()


def _greet(settings: Settings, listener: socket.socket, engine_state: str) -> None:
    url = url_of(listener)
    console.print(f"The engine at {settings.upstream} {engine_state}.", soft_wrap=True)
    console.print(f"Base URL for OpenAI clients:               {url}/v1", soft_wrap=True)
    console.print(f"Base URL for Ollama and Anthropic clients: {url}", soft_wrap=True)
    if is_exposed(settings, listener.getsockname()[0]):
        log.warning("listening beyond loopback without a key: anyone who reaches it can use the engine. Set api_key.")


def is_exposed(settings: Settings, address: str) -> bool:
    return not (settings.api_key or ipaddress.ip_address(address).is_loopback)
