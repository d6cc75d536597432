"""The rows of a table, as spreadsheets and data frames save it."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from callmend.adapters.wire.jsontext import Json
from callmend.bench.traces.fields import ERROR, Fields, folded
from callmend.bench.traces.formats.rows import COLUMNS, TEXT_COLUMNS
from callmend.bench.traces.records import NOT_UTF_8, is_decoded
from callmend.bench.traces.reply import Note, Problem, Record

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_NOTHING = ("none", "null", "nan", "n/a", "#n/a", "na", "false", "-")
_TOTAL = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|average|mean|median):?")
_DECIMAL_COMMA = re.compile(r"\d+,(\d+)")


def is_table(path: Path, head: str) -> bool:
    """Recognise a table by its name, or by a first line that names a column for the model's text and another."""
    if {".csv", ".tsv"}.intersection(map(str.lower, path.suffixes)):
        return True
    names = re.split(f'"?[{_SEPARATORS}]"?', head.partition("\n")[0][:1000].strip('"'))
    return (
        not head.lstrip().startswith(("{", "[")) and len(names) > 1 and Fields(dict.fromkeys(names)).has(*TEXT_COLUMNS)
    )


def read_table(
    file: IO[str], name: str, largest: int, head: str, keys: Mapping[str, str]
) -> Iterator[Record | Problem | Note]:
    """Yield each row. `head` has been read from the file already, and `keys` are the user's names for some columns."""
    csv.field_size_limit(largest)
    separator, start, header = _header(head, {*COLUMNS, *map(folded, keys.values())})
    named = [folded(column) for column in header if column]
    if doubled := next((column for column in named if named.count(column) > 1 and column in COLUMNS), None):
        yield Problem(name, f"two columns are named `{doubled}`; rename one")
        return
    texts = {*TEXT_COLUMNS, folded(keys.get("answer", "answer"))}
    lines = chain(io.StringIO(head), iter(partial(file.readline, largest), ""))
    rows = csv.reader(islice(lines, start, None), delimiter=separator, strict=True, skipinitialspace=True)
    while True:
        where = f"{name}:{start + rows.line_num + 1}"
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            yield Problem(where, f"not valid CSV ({error})")
            continue
        if not any(cell.strip() for cell in cells) or [cell.strip() for cell in cells] == header:
            continue
        if any(cells[len(header) :]) or (len(cells) < len(header) and _has_text(header[len(cells) :], texts)):
            yield Problem(
                where,
                f"the row has {len(cells)} of {len(header)} columns; quote a cell with `{separator}` or a line break",
            )
        elif not all(map(is_decoded, cells)):
            yield Problem(where, NOT_UTF_8)
        elif _has_text(header, texts) and _is_no_reply(header, cells, texts):
            yield Note("left out rows of totals or units")
        else:
            pairs = zip(header, cells, strict=False)
            yield Record({k: v if folded(k) in texts else _value(k, v.strip(), separator) for k, v in pairs}, where)


def _has_text(columns: list[str], texts: set[str]) -> bool:
    return not texts.isdisjoint(map(folded, columns))


def _is_no_reply(header: list[str], cells: list[str], texts: set[str]) -> bool:
    filled = {folded(column): cell.strip() for column, cell in zip(header, cells, strict=False) if cell.strip()}
    if not filled or not texts.union(ERROR).isdisjoint(filled):
        return not filled
    is_units = COLUMNS.isdisjoint(filled) and not any(map(str.isdigit, "".join(cells)))
    return is_units or bool(_TOTAL.fullmatch(next(iter(filled.values()))))


def _header(head: str, known: set[str]) -> tuple[str, int, list[str]]:
    """Find the row that names most of the known columns, and return its separator, line and cells."""
    found = [(0, 0, ",", 0, [""])]
    for number, line in enumerate(head.split("\n", _TITLE_ROWS)[:_TITLE_ROWS], 1):
        for separator in _SEPARATORS:
            row = next(csv.reader([line.replace("\0", "")], delimiter=separator, skipinitialspace=True), [])
            cells = [cell.strip() for cell in row]
            found.append((len(known.intersection(map(folded, cells))), sum(map(bool, cells)), separator, number, cells))
    return max(found, key=lambda each: each[:2])[2:]


def _value(column: str, cell: str, separator: str) -> Json:
    """Read a cell other than the model's text. It may hold a list or an object, as JSON or as Python prints it."""
    if not cell or (cell.lower() in _NOTHING and (folded(column) in ERROR or cell.lower() != "false")):
        return None
    if (number := _DECIMAL_COMMA.fullmatch(cell)) and (separator == ";" or len(number[1]) != 3):  # or 1,500
        return cell.replace(",", ".")
    for read in (json.loads, ast.literal_eval) if cell[0] in "[{" else ():
        try:
            return json.loads(json.dumps(read(cell)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell
