"""A report as one self-contained HTML page."""

import html
import json
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from callmend.bench.report import Command, DraftNote, LinkedCell, Report, Table, cell_text
from callmend.files import write_text
from callmend.proxy.inspector.page import assets

_HERE = Path(__file__)
# Controls, direction overrides and lone surrogates would hide or reorder the text around them.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_page(report: Report, blocks: Sequence[str], path: Path) -> None:
    """`blocks` hold the data that the report's listing draws."""
    own = assets(_HERE.with_suffix(".css"), *report.listing.files)
    first, *others = report.tables
    page = Template(_HERE.with_suffix(".html").read_text(encoding="utf-8")).substitute(
        policy=own.policy,
        assets=own.tags,
        opening="".join(map(_note, report.opening)),
        title=_text(report.title),
        listing=_text(report.listing.heading),
        answer=_text(report.answer),
        first=_table(first),
        notes="".join(_note(note) for note in (*report.closing, *report.notes) if note != report.answer),
        tables="\n".join(_table(table) for table in others if table.rows and not table.is_detail),
        details="\n".join(_table(table) for table in others if table.rows and table.is_detail),
        drafts="".join(map(_draft, report.drafts)),
    )
    write_text(path, page, *(f'<script type="text/plain" class="block">{block}</script>\n' for block in blocks))


def _text(text: str) -> str:
    return html.escape(_UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text))


def _note(text: str) -> str:
    if isinstance(text, Command):
        return f'<pre class="command">{_text(text)}</pre>'
    return "<p>" + re.sub("`([^`]+)`", r"<code>\1</code>", _text(text)) + "</p>"


def _cell(text: str) -> str:
    if isinstance(text, LinkedCell):
        return ", ".join(f'<a href="{_text(address)}"><bdi>{_text(label)}</bdi></a>' for label, address in text.links)
    return f"<bdi>{_text(text)}</bdi>"


def _table(table: Table) -> str:
    """Write a table. Each cell names its column, which a narrow window shows beside it."""
    cells = []
    for position, name in enumerate(table.columns):
        style = ' class="number"' if table.is_numeric(position) else ""
        cells.append(f'data-column="{_text(name)}"{style}')

    def row(tag: str, values: Sequence[str | int]) -> str:
        pairs = zip(cells, map(cell_text, values), strict=True)
        return "<tr>" + "".join(f"<{tag} {cell}>{_cell(text)}</{tag}>" for cell, text in pairs) + "</tr>"

    body = row("th", table.columns) + "".join(row("td", values) for values in table.rows)
    content = f'<div class="scroll"><table>{body}</table></div><p class="faint">{_text(table.note)}</p>'
    return (
        _folded(table.title, content)
        if table.is_detail
        else f"<section><h2>{_text(table.title)}</h2>{content}</section>"
    )


def _draft(draft: DraftNote) -> str:
    """Fold a draft away. The replies of its shape find it by the attributes of its text."""
    attributes = f'data-shape="{_text(json.dumps(draft.shape))}" data-name="{_text(draft.name)}"'
    return _folded(draft.title, f"<pre {attributes}>\n{_text(draft.text)}</pre>")


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{_text(title)}</summary>{content}</details>"
