"""`callmend demo`."""

import asyncio

from rich.table import Table
from rich.text import Text

from callmend.adapters.jsontext import Json
from callmend.bench.demo import Scene, play
from callmend.cli.console import console, visible


def command() -> None:
    """Show replies without and with the proxy. Needs no engine and no model."""
    for scene in asyncio.run(play()):
        _show(scene)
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
