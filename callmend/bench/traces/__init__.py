"""Traces in any known format, read as one stream of replies."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from pathlib import Path
from typing import cast

from callmend.bench.traces.databases import is_database, read_database
from callmend.bench.traces.formats import KNOWN, Format, identified
from callmend.bench.traces.records import read_records
from callmend.bench.traces.reply import Problem, Record, TraceReply
from callmend.files import UserError, open_text

__all__ = ["Problem", "Reading", "TraceReply", "Traces"]

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".log", ".gz", ".db", ".sqlite", ".sqlite3"}
_NOT_TRACES = {".git", ".venv", "node_modules", "site-packages"}
_PATIENCE = 1000  # unknown records after which a file is taken to be no trace
_PROBLEMS_KEPT = 100


@dataclass
class Reading:
    """What one pass over the traces met, besides replies."""

    formats: Counter[str] = field(default_factory=Counter)
    files: int = 0
    other_files: int = 0
    skipped: int = 0
    problems: list[Problem] = field(default_factory=list)

    def skip(self, problem: Problem) -> None:
        self.skipped += 1
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append(problem)


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    size: int
    is_named: bool  # by the user, where the other files of a folder need not be traces


class Traces:
    """Files and folders, which can be read more than once. `names` are shown in place of some paths."""

    def __init__(self, paths: Sequence[Path], names: dict[Path, str] | None = None) -> None:
        found: dict[Path, _File] = {}
        for path in paths:
            for file in _files_in(path) if path.is_dir() else [path]:
                try:
                    size = file.stat().st_size
                except OSError as error:
                    raise UserError(f"Cannot read {file}: {error.strerror}.") from error
                found.setdefault(file.resolve(), _File(file, (names or {}).get(file, str(file)), size, file is path))
        self._files = list(found.values())
        self.size = sum(file.size for file in self._files)

    def replies(self, reading: Reading, advance: Callable[[float], None] = lambda _: None) -> Iterator[TraceReply]:
        """Raises `UserError` at the end if there was no reply at all. `advance` is told of the bytes read."""
        for file in self._files:
            pairs = _known(file, _records(file, advance), reading)
            for (known, _), run in groupby(pairs, key=lambda pair: (pair[0], pair[1].group)):
                for reply in known.read(record for _, record in run):
                    if isinstance(reply, Problem):
                        reading.skip(reply)
                    else:
                        reading.formats[known.name] += 1
                        reply.file = file.name
                        yield reply
        if not reading.formats:
            causes = "".join(f"\n{where}: {cause}." for where, cause in reading.problems[:5])
            raise UserError(f"Found no reply of a model to replay.{causes}\n{KNOWN}")


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _NOT_TRACES)
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if _SUFFIXES.intersection(map(str.lower, path.suffixes)) and path.is_file())


def _records(file: _File, advance: Callable[[float], None]) -> Iterator[Record | Problem]:
    done = 0
    try:
        if is_database(file.path):
            yield from read_database(file.path, file.name)
            return
        with open_text(file.path) as text:
            cast(io.TextIOWrapper, text).reconfigure(errors="surrogateescape")  # a bad byte costs its line alone
            for count, record in enumerate(read_records(text, file.name), 1):
                if count % 256 == 0:
                    position = os.lseek(text.fileno(), 0, os.SEEK_CUR)
                    advance(position - done)
                    done = position
                yield record
    except OSError as error:
        yield Problem(file.name, f"cannot be read ({error.strerror})")
    except UserError as error:
        yield Problem(file.name, str(error).removeprefix(f"{file.path} is ").removesuffix("."))
    finally:
        advance(file.size - done)


def _known(file: _File, records: Iterable[Record | Problem], reading: Reading) -> Iterator[tuple[Format, Record]]:
    """The records in a known format. If there are any, the rest are bad lines; if not, the file is no trace."""
    items = chain.from_iterable(map(_sorted_out, records))
    opening: list[tuple[Format, Record] | Problem] = []
    for item in islice(items, _PATIENCE):
        opening.append(item)
        if not isinstance(item, Problem):
            break
    else:
        if file.is_named:
            reading.skip(cast(Problem, opening[0]) if opening else Problem(file.name, "empty"))
        else:
            reading.other_files += 1
        return
    reading.files += 1
    for item in chain(opening, items):
        if isinstance(item, Problem):
            reading.skip(item)
        else:
            yield item


def _sorted_out(item: Record | Problem) -> list[tuple[Format, Record] | Problem]:
    if isinstance(item, Problem):
        return [item]
    return [(known, each) if known else Problem(each.where, "in no known format") for known, each in identified(item)]
