"""A file, cut into parts that different processes can work on.

Where its lines stand alone, a part is text that has yet to be read. Any other file is read here, in one go.
"""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, takewhile
from pathlib import Path
from typing import IO, cast

from callmend.adapters.wire.jsontext import object_in
from callmend.bench.traces.archives import read_archive
from callmend.bench.traces.databases import read_database
from callmend.bench.traces.formats import BOOKKEEPING, Format, format_of, identified, unknown
from callmend.bench.traces.reading import FileReading
from callmend.bench.traces.records import read_records
from callmend.bench.traces.reply import LabelError, Note, Problem, Record, TraceReply
from callmend.bench.traces.tables import is_table, read_table
from callmend.files import UserError, open_text

LARGEST_RECORD = 64 * 2**20
_BLOCK = 2**17  # characters: enough work to be worth sending to another process
_LARGEST_BLOCK = 2**22
_BATCH = 200
_PATIENCE = 1000  # unknown records after which a file is taken to be no trace

Records = Iterable[Record | Problem | Note]


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    size: int
    is_named: bool
    keys: dict[str, str]
    largest_record: int


@dataclass
class FilePart:
    """`text` from `line` on, or else `replies`. `size` is its share of the file's bytes."""

    file: File
    account: FileReading
    size: int = 0
    text: str = ""
    line: int = 1
    replies: list[TraceReply] = field(default_factory=list)

    def read(self) -> tuple[FileReading, list[TraceReply]]:
        if not self.text:
            return self.account, self.replies
        file = self.file
        account = _account(self.file)
        records = read_records(io.StringIO(), file.name, file.largest_record, self.text, self.line)
        return account, list(_replies(file, records, account))


def parts_of(file: File) -> Iterator[FilePart]:
    done = 0
    for part, position in _parts(file):
        part.size = position - done
        done = position
        yield part


def _parts(file: File) -> Iterator[tuple[FilePart, int]]:
    """Yield each part with the bytes read so far. What came before a fault in the file is kept."""
    account = _account(file)
    try:
        with file.path.open("rb") as raw:
            magic = raw.read(16)
        if magic == b"SQLite format 3\0":
            yield from _batches(file, read_database(file.path, file.name), lambda: 0)
        elif magic.startswith(b"PK\3\4"):
            yield from _batches(file, read_archive(file.path, file.name, file.largest_record), lambda: 0)
        else:
            with open_text(file.path) as text:
                cast(io.TextIOWrapper, text).reconfigure(errors="surrogateescape")  # a bad byte costs its line alone
                yield from _parts_of_text(file, text)
    except LabelError:
        raise
    except OSError as error:
        account.note(Problem(file.name, f"cannot be read ({error.strerror})"))
    except UserError as error:
        account.note(Problem(file.name, str(error).removeprefix(f"{file.path} is ").removesuffix(".")))
    yield FilePart(file, account), file.size


def _parts_of_text(file: File, text: IO[str]) -> Iterator[tuple[FilePart, int]]:
    position = partial(os.lseek, text.fileno(), 0, os.SEEK_CUR)
    block = _block(text)
    line = 1
    if is_table(file.path, block):
        yield from _batches(file, read_table(text, file.name, file.largest_record, block, file.keys), position)
        return
    while block:
        more = _block(text)
        if not more or _stands_alone(block, file.keys):
            yield FilePart(file, _account(file), text=block, line=line), position()
            block, line = more, line + block.count("\n")
        elif len(block := block + more) > _LARGEST_BLOCK:
            yield from _batches(file, read_records(text, file.name, file.largest_record, block, line), position)
            return


def _block(text: IO[str]) -> str:
    return text.read(_BLOCK) + text.readline(_LARGEST_BLOCK)


def _stands_alone(block: str, keys: dict[str, str]) -> bool:
    """Say whether the block is JSON Lines, and what follows it can be read without it."""
    lines = block.strip()
    last = block.endswith("\n") and object_in(lines[lines.rfind("\n") + 1 :])
    known = format_of(last, keys)
    return bool(known and known.stands_alone(last) and object_in(lines.partition("\n")[0]))


def _batches(file: File, records: Records, position: Callable[[], int]) -> Iterator[tuple[FilePart, int]]:
    """Cut the replies into parts. A session stays in one, or its messages would be sent and read again with each."""
    account = _account(file)
    batch: list[TraceReply] = []
    try:
        for reply in _replies(file, _unless_foreign(records, account), account):
            starts_session = not (batch and reply.session and reply.session is batch[-1].session)
            if len(batch) >= _BATCH and starts_session:
                yield FilePart(file, _account(file), replies=batch), position()
                batch = []
            batch.append(reply)
    except Exception:
        yield FilePart(file, account, replies=batch), position()
        raise
    yield FilePart(file, account, replies=batch), position()


def _unless_foreign(records: Records, account: FileReading) -> Records:
    """Give up on a file that opens with nothing but faults, since a folder may hold a huge log."""
    return takewhile(lambda _: account.formats or account.skipped < _PATIENCE, records)


def _replies(file: File, records: Records, account: FileReading) -> Iterator[TraceReply]:
    for (known, _), run in groupby(_known(file, records, account), key=lambda pair: (pair[0], pair[1].group)):
        account.formats[known.name] += 0
        for item in known.read(record for _, record in run):
            if isinstance(item, TraceReply):
                item.file = file.name
                item.format = known.name
                yield item
            else:
                account.note(item)


def _known(file: File, records: Records, account: FileReading) -> Iterator[tuple[Format, Record]]:
    for item in records:
        if not isinstance(item, Record):
            account.note(item)
            continue
        for known, record in identified(Record(item.value, item.where, item.group, file.path), file.keys):
            if known is BOOKKEEPING:
                account.note(Note("left out lines of an agent's bookkeeping"))
            elif known:
                yield known, record
            else:
                account.note(unknown(record))


def _account(file: File) -> FileReading:
    return FileReading(file.name, file.is_named)
