"""What a command has to say, as plain text that the terminal and the page each escape in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int]]
    note: str = ""
    is_detail: bool = False  # folded away on the page

    def is_numeric(self, column: int) -> bool:
        cells = (row[column] for row in self.rows)
        return column > 0 and all(isinstance(cell, int) or cell[:1] in "0123456789+-" for cell in cells)


class Command(str):
    """A note that is a command line. It stands alone and unbroken, so that it can be copied and run."""


class LinkedCell(str):
    """A table's cell that the page shows as links, each a label and an address within the page."""

    links: Sequence[tuple[str, str]]

    def __new__(cls, text: str, links: Sequence[tuple[str, str]]) -> "LinkedCell":
        cell = super().__new__(cls, text)
        cell.links = links
        return cell


class Listing:
    """The list at the foot of a page: its heading, and the styles and scripts that draw it from the page's blocks."""

    def __init__(self, heading: str, *files: Path) -> None:
        self.heading = heading
        self.files = files


REPLIES = Listing("Replies", Path(__file__).with_name("page.js"))


class DraftNote(NamedTuple):
    """A sample of an unknown syntax with its draft rule. `name` is that rule's, and is empty if there is none."""

    title: str
    text: str
    shape: str
    name: str


@dataclass(frozen=True)
class Report:
    """The answer comes first, then the first table, the `notes` and the other tables."""

    title: str
    answer: str
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    opening: Sequence[str] = ()  # what was read
    drafts: Sequence[DraftNote] = ()
    closing: Sequence[str] = ()  # last on a terminal, where the answer has scrolled away
    listing: Listing = REPLIES


def cell_text(cell: str | int) -> str:
    return f"{cell:,}" if isinstance(cell, int) else cell


def counted(count: int, noun: str) -> str:
    plural = noun.removesuffix("y") + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def some(names: Sequence[str], most: int) -> str:
    """List the first names, and count the others."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def short(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"
