"""`callmend status`."""

import json
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer

from callmend.cli.console import console, visible
from callmend.cli.loading import load_settings
from callmend.proxy.guard import HEALTH, STATUS
from callmend.proxy.telemetry.sinks import Totals
from callmend.settings import Settings

_SECONDS = 30  # the proxy asks its engines, which may hang


def command(
    host: Annotated[str | None, typer.Option(help="The proxy's address, if the settings do not give it.")] = None,
    port: Annotated[int | None, typer.Option(help="The proxy's port, if the settings do not give it.")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show whether the proxy and its engines answer. Exits with 1 if one of them does not."""
    settings = load_settings(config, {"host": host, "port": port})
    url = _url_of(settings)
    status: dict[str, Any] = {"url": url} | _ask(url, settings)
    if as_json:
        typer.echo(json.dumps(status, indent=2))
    else:
        console.print(visible("\n".join(_lines(status))), soft_wrap=True)
    if "error" in status or any(engine["error"] for engine in status["engines"]):
        raise typer.Exit(1)


def _url_of(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def _ask(url: str, settings: Settings) -> dict[str, Any]:
    """Ask the proxy for its status. If it gives none, the result says why under `error`."""
    key = {"authorization": f"Bearer {settings.api_key.get_secret_value()}"} if settings.api_key else {}
    try:
        with httpx.Client(base_url=url, trust_env=False, timeout=_SECONDS) as client:
            if client.get(HEALTH).json()["status"] != "ok":  # first, so that another program gets no key
                raise ValueError
            answer = client.get(STATUS, headers=key)
    except (httpx.HTTPError, httpx.InvalidURL):
        return {"answers": False, "error": f"No proxy answers at {url}. Start one with `callmend serve`."}
    except (ValueError, LookupError, TypeError):
        return {"answers": False, "error": f"Something other than callmend answers at {url}. Check --port."}
    if answer.is_success:
        return {"answers": True, **answer.json()}
    advice = "Give its key in CALLMEND_API_KEY" if answer.status_code == 401 else "If it was upgraded, restart it"
    return {"answers": True, "error": f"The proxy at {url} gives no status (HTTP {answer.status_code}). {advice}."}


def _lines(status: dict[str, Any]) -> list[str]:
    if "error" in status:
        return [status["error"]]
    lines = [f"callmend {status['version']} answers at {status['url']}."]
    if (installed := metadata.version("callmend")) != status["version"]:
        lines.append(f"Version {installed} is installed. Restart the proxy to use it.")
    for engine in status["engines"]:
        count = len(engine["models"])
        models = "1 model" if count == 1 else f"{count} models"
        lines.append(
            engine["error"] or f"The engine at {engine['upstream']} answers ({engine['name']}), with {models}."
        )
    return [*lines, f"Since its start: {Totals(**status['totals'])}."]
