"""`callmend demo`."""

import asyncio
import tempfile
from contextlib import suppress
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from callmend.adapters.wire.jsontext import Json
from callmend.bench.demo import Scene, played
from callmend.cli.browser import open_in_browser
from callmend.cli.console import console, visible


def command(
    opens: Annotated[
        bool, typer.Option("--open", help="Then open the inspector on these turns, until Ctrl-C.")
    ] = False,
) -> None:
    """Show replies without and with the proxy. Needs no engine and no model."""
    with suppress(KeyboardInterrupt):
        asyncio.run(_demo(opens))


async def _demo(opens: bool) -> None:
    async with played() as (scenes, link):
        for scene in scenes:
            _show(scene)
        if opens:
            console.print(f"The inspector is at {link} until you press Ctrl-C.", soft_wrap=True)
            with tempfile.TemporaryDirectory(prefix="callmend-") as folder:
                open_in_browser(link, folder)
                await asyncio.Event().wait()
    console.print("`callmend demo --open` shows these turns in the inspector.")
    console.print("Next: run `callmend serve` beside your engine, and give your agent the base URL that it prints.")


def _show(scene: Scene) -> None:
    console.print(scene.title, style="bold")
    console.print(f"User: {visible(scene.question)}", style="dim")
    table = Table(expand=True)
    for heading in ("Without callmend", "With callmend"):
        table.add_column(heading, ratio=1, overflow="fold")
    table.add_row(_cell(scene.direct), _cell(scene.proxied))
    console.print(table, "")


def _cell(message: Json) -> Text:
    text = (message.get("content") or "").strip()
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    verdicts = [Text(visible(f"runs {call['name']} {call['arguments']}"), "green") for call in calls]
    return Text("\n").join([*([Text(visible(text))] if text else ()), *(verdicts or [Text("nothing runs", "yellow")])])
