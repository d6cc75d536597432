"""An account of what was read: each file's format, its replies, and what was skipped."""

import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b

from callmend.adapters.wire.jsontext import Json, dumps
from callmend.bench.traces.formats import KNOWN
from callmend.bench.traces.reply import COPY, NO_REPLY, Note, Problem, TraceReply
from callmend.files import UserError

UNOPENED = "its name is not that of a trace, so it is read only if you name it"
_PROBLEMS_KEPT = 100


@dataclass
class FileReading:
    """A file, or a part of one. `formats` counts replies, and is empty for a file that is no trace."""

    name: str
    is_named: bool  # by the user, where the other files of a folder need not be traces
    formats: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    problems: list[Problem] = field(default_factory=list)

    def note(self, item: Problem | Note) -> None:
        if isinstance(item, Note):
            self.notes[item.text] += 1
        else:
            self.skipped += 1
            if len(self.problems) < _PROBLEMS_KEPT:
                self.problems.append(item)

    def extend(self, part: "FileReading") -> None:
        self.formats.update(part.formats)
        self.notes.update(part.notes)
        self.skipped += part.skipped
        self.problems += part.problems[: _PROBLEMS_KEPT - len(self.problems)]


def fingerprint(reply: TraceReply) -> int | None:
    """Return what a reply shares with its copies, or None if a copy cannot be told from a repeat."""
    if not reply.identity:
        return None
    digest = blake2b(dumps([reply.identity, reply.raw.content]), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


class Reading:
    """One pass over the traces."""

    def __init__(self) -> None:
        self._all: dict[str, FileReading] = {}
        self.unopened: list[str] = []  # files in a folder, whose names are not those of traces

    def add(self, part: FileReading) -> None:
        self._all.setdefault(part.name, FileReading(part.name, part.is_named)).extend(part)

    def counts(self, file: str, known: str, mark: int | None) -> bool:
        """Count a reply of a format, by its `fingerprint`, unless it has been counted before."""
        if mark is not None and not self._seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", (mark,)).rowcount:
            self._all[file].note(COPY)
            return False
        self._all[file].formats[known] += 1
        return True

    @cached_property
    def _seen(self) -> sqlite3.Connection:
        """Open a temporary database, which spills to disk where a set would grow with the input."""
        database = sqlite3.connect("", check_same_thread=False)
        database.execute("CREATE TABLE seen (mark INTEGER PRIMARY KEY)")
        return database

    def finish(self) -> None:
        """End the pass. Raise a `UserError` if there was no reply at all."""
        if "_seen" in vars(self):
            vars(self).pop("_seen").close()
        for file in self._all.values():
            if not file.formats:  # its first fault says why, and it has no lines to count
                file.problems = file.problems[:1] or [Problem(file.name, NO_REPLY)]
                file.skipped = 1
        if not self.formats:
            files = sorted(self._all.values(), key=lambda file: not file.is_named)
            causes = [f"{where}: {cause}." for file in files for where, cause in file.problems]
            causes += [f"{file.name}: {note}." for file in files for note in file.notes]
            causes += [f"{name}: {UNOPENED}." for name in self.unopened]
            raise UserError("\n".join(["Found no reply of a model to replay.", *causes[:5], KNOWN]))

    @property
    def by_file(self) -> list[FileReading]:
        return [file for file in self._all.values() if file.formats or file.is_named]

    @property
    def passed_over(self) -> list[FileReading]:
        return [file for file in self._all.values() if not (file.formats or file.is_named)]

    @property
    def without_replies(self) -> dict[str, str]:
        """Name every file that gave no reply, with the reason. One that only repeats another file is not listed."""
        causes = {
            file.name: file.problems[0].cause if file.problems else NO_REPLY
            for file in self._all.values()
            if not file.formats.total() and not file.notes[COPY.text]
        }
        return causes | dict.fromkeys(self.unopened, UNOPENED)

    @property
    def files(self) -> int:
        return sum(bool(file.formats) for file in self._all.values())

    @property
    def formats(self) -> Counter[str]:
        return sum((file.formats for file in self._all.values()), Counter())

    @property
    def skipped(self) -> int:
        return sum(file.skipped for file in self.by_file)

    @property
    def problems(self) -> list[Problem]:
        return [problem for file in self.by_file for problem in file.problems][:_PROBLEMS_KEPT]

    def figures(self) -> dict[str, Json]:
        by_file = {
            file.name: {"formats": file.formats, "replies": file.formats.total()}
            | {"skipped": file.skipped, "notes": file.notes}
            for file in self.by_file
        }
        return {
            "formats": self.formats,
            "files": self.files,
            "other_files": len(self.passed_over),
            "without_replies": self.without_replies,
            "skipped": self.skipped,
            "problems": [problem._asdict() for problem in self.problems],
            "copies": sum(file.notes[COPY.text] for file in self.by_file),
            "by_file": by_file,
        }
