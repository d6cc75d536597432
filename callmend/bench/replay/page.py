"""A report as one self-contained HTML page."""

import html
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

from callmend.bench.report import Example, Report, Table, cell_text, counted
from callmend.files import UserError

# Controls, direction overrides and lone surrogates would hide or reorder the text around them.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_page(report: Report, path: Path) -> None:
    try:
        path.write_text(render_page(report), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def render_page(report: Report) -> str:
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=_text(report.title),
        answer=_text(report.answer),
        notes="".join(f"<p>{_with_code(note)}</p>" for note in report.notes),
        bars=_bars(report.bars) if report.bars else "",
        tables="\n".join(_table(table) for table in report.tables if table.rows and not table.is_detail),
        details="\n".join(_table(table) for table in report.tables if table.rows and table.is_detail),
        replies=_replies(report) if report.examples else "",
    )


def _text(text: str) -> str:
    return html.escape(_UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text))


def _with_code(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(text))


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{_text(text)}</{tag}>" for text in texts)


def _bars(bars: Mapping[str, Mapping[str, int]]) -> str:
    rows = []
    for model, counts in bars.items():
        parts = "".join(
            f'<i data-bucket="{_text(bucket)}" style="flex:{count}" title="{_text(bucket)}: {count:,}"></i>'
            for bucket, count in counts.items()
            if count
        )
        rows.append(f'<span>{_text(model)}</span><div class="bar">{parts}</div><span>{sum(counts.values()):,}</span>')
    buckets = dict.fromkeys(bucket for counts in bars.values() for bucket in counts)
    legend = "".join(_badge(bucket) for bucket in buckets if any(counts.get(bucket) for counts in bars.values()))
    title = f"Replies of {counted(len(bars), 'model')}"
    return f'<section><h2>{title}</h2><p>{legend}</p><div class="bars">{"".join(rows)}</div></section>'


def _badge(bucket: str) -> str:
    return f'<span class="badge" data-bucket="{_text(bucket)}">{_text(bucket)}</span>'


def _table(table: Table) -> str:
    classes = [' class="number"' * table.is_numeric(column) for column in range(len(table.columns))]

    def row(tag: str, cells: Iterable[str | int]) -> str:
        pairs = zip(classes, cells, strict=True)
        return "<tr>" + "".join(f"<{tag}{kind}>{_text(cell_text(cell))}</{tag}>" for kind, cell in pairs) + "</tr>"

    body = row("th", table.columns) + "".join(row("td", cells) for cells in table.rows)
    note = f'<p class="faint">{_text(table.note)}</p>' if table.note else ""
    title, content = _text(table.title), f'<div class="scroll"><table>{body}</table></div>{note}'
    if table.is_detail:
        return f"<details><summary>{title}</summary>{content}</details>"
    return f"<section><h2>{title}</h2>{content}</section>"


def _replies(report: Report) -> str:
    filters = (
        _filter("bucket", (example.bucket for example in report.examples)),
        _filter("rule", (rule for example in report.examples for rule in example.rules)),
        _filter("flag", (flag for example in report.examples for flag in example.flags)),
        _filter("model", (example.model for example in report.examples)),
    )
    return (
        f'<section id="replies"><h2>Replies</h2><form>{"".join(filters)}<output></output></form>'
        f'<p class="faint">{_text(report.examples_note)}</p>{"".join(map(_example, report.examples))}</section>'
    )


def _filter(name: str, values: Iterable[str]) -> str:
    options = _each("option", sorted(set(values)))
    return options and f'<label>{name} <select name="{name}"><option value="">all</option>{options}</select></label>'


def _example(example: Example) -> str:
    facts = {"model": [example.model], "rule": example.rules, "flag": example.flags}
    labels = "".join(f'<span class="{name}">{_text(value)}</span>' for name in facts for value in facts[name])
    text = "".join(f"<mark>{_text(piece)}</mark>" if i % 2 else _text(piece) for i, piece in enumerate(example.text))
    return (
        f'\n<article><header><span class="bucket">{_badge(example.bucket)}</span>{labels}'
        f'<span class="where">{_text(example.where)}</span></header><p class="faint">{_text(example.prompt)}</p>'
        f"<pre>\n{text}</pre><div>{_each('pre', example.results)}</div></article>"
    )
