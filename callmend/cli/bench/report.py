"""Shows a report on the terminal, or as JSON, and writes its page."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from callmend.bench.report import Command, Report, Table, cell_text, short
from callmend.bench.report.page import write_page
from callmend.cli.console import console, errors, visible

JsonOption = Annotated[bool, typer.Option("--json", help="Print the figures as JSON instead of tables.")]
HtmlOption = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write a self-contained page.")]
_ROWS = 60
_DETAIL_ROWS = 10
_NAME_WIDTH = 20  # up to which a name in the first column is never broken
_DRAFTS = 5
_EXAMPLES = 3
_EXCERPT = 300


def publish(report: Report, figures: dict[str, Any] | None, page: Path | None, blocks: Sequence[str]) -> None:
    """Print `figures` as JSON if there are any, else the report. `blocks` are the replies for the page."""
    if page:  # first, as a closed pipe ends the printing
        write_page(report, blocks, page)
        say(f"Wrote {page}")
    if figures is None:
        _show(report)
    else:
        print(json.dumps(figures, indent=2))


def show_examples(title: str, examples: Sequence[dict[str, Any]]) -> None:
    if examples:
        heading = f"{title}, for example" if len(examples) > _EXAMPLES else title
        console.print(f"\n{heading}", style="bold")
    for example in examples[:_EXAMPLES]:
        console.print(line_of(f"{example['where']} ({example['model']})"), soft_wrap=True)
        lines = [f"said: {example['text']}", *example["results"]]
        if "not-salvageable" in example["flags"]:
            lines.append(f"{example['reason']}: {example['advice']}")
        for line in lines:
            console.print(Padding(line_of(short(line, _EXCERPT), "dim"), (0, 2), expand=False))


def command_line(*words: str | Path) -> Command:
    """Quote a callmend command for a shell. Its paths are absolute, so that it runs from any folder."""
    return Command(
        shlex.join(["callmend", *(str(word.absolute()) if isinstance(word, Path) else word for word in words)])
    )


def _show(report: Report) -> None:
    for line in report.opening:
        console.print(line_of(line), soft_wrap=True)
    if report.opening:
        console.print()
    console.print(line_of(report.answer, "bold"), soft_wrap=True)
    _show_table(report.tables[0])
    for note in report.notes:  # the terminal wraps them itself, so that a command in one can be copied whole
        console.print(Text("  " if isinstance(note, Command) else "\n") + line_of(note), soft_wrap=True)
    for table in report.tables[1:]:
        if table.rows:
            _show_table(table)
    for title, text, *_ in report.drafts[:_DRAFTS]:
        console.print()
        console.print(line_of(title, "bold"), soft_wrap=True)
        for line in text.split("\n"):  # indented, so that a sample cannot pass for our own output
            console.print(line_of(f"  {line}"), soft_wrap=True)
    if len(report.drafts) > _DRAFTS:
        console.print(f"and {len(report.drafts) - _DRAFTS:,} more shapes, which --html and --json show", style="dim")
    for line in report.closing:
        console.print(Text("\n") + line_of(line, "bold"))


def _show_table(table: Table) -> None:
    most = _DETAIL_ROWS if table.is_detail else _ROWS
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, column in enumerate(table.columns):
        texts = [*column.split(), *(cell_text(row[position]) for row in table.rows[:most])]
        width = max(map(len, texts), default=0)
        if table.is_numeric(position):  # as narrow as it can be, which leaves the room to the columns of text
            grid.add_column(line_of(column), justify="right", overflow="fold", max_width=width)
        else:
            is_short_name = position == 0 and width <= _NAME_WIDTH
            grid.add_column(line_of(column), overflow="fold", no_wrap=is_short_name)
    for row in table.rows[:most]:
        grid.add_row(*(line_of(cell_text(cell)) for cell in row))
    console.print()
    console.print(line_of(table.title, "bold"))
    console.print(grid)
    if len(table.rows) > most:
        console.print(f"and {len(table.rows) - most:,} more rows, which --html and --json show", style="dim")
    if table.note:
        console.print(line_of(table.note, "dim"))


def say(text: str) -> None:
    errors.print(visible(text), soft_wrap=True)


def line_of(text: str, style: str = "") -> Text:
    """Make one line of plain text, so that a trace cannot pass for our own output."""
    return Text(visible(text).replace("\n", "\\n"), style)
