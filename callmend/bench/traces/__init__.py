"""Traces in any known format, read as one stream of replies."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from callmend.bench.traces.parts import LARGEST_RECORD, File, FilePart, parts_of
from callmend.bench.traces.reading import FileReading, Reading, fingerprint
from callmend.bench.traces.reply import Problem, TraceReply
from callmend.files import UserError

__all__ = ["LARGEST_RECORD", "FilePart", "FileReading", "Problem", "Reading", "TraceReply", "Traces", "fingerprint"]

_COMPRESSED = {".gz", ".eval"}
_DATABASES = {".db", ".sqlite", ".sqlite3"}
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".log", ".har", ".traj", ".csv", ".tsv", *_DATABASES, *_COMPRESSED}
_NOT_TRACES = {".git", ".venv", "node_modules", "site-packages"}


class Traces:
    """Files and folders, which can be read more than once.

    `names` are shown in place of some paths, and `keys` says where a record has each field of a harness row.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        names: Mapping[Path, str] | None = None,
        keys: Mapping[str, str] | None = None,
        largest_record: int = LARGEST_RECORD,
    ) -> None:
        found: dict[Path, File] = {}
        others: list[Path] = []
        for path in paths:
            for file in _files_in(path) if path.is_dir() else [path]:
                if file is not path and _SUFFIXES.isdisjoint(map(str.lower, file.suffixes)):
                    others.append(file)
                    continue
                try:
                    size = file.stat().st_size
                except OSError as error:
                    raise UserError(f"Cannot read {file}: {error.strerror}.") from error
                name = (names or {}).get(file, str(file))
                entry = File(file.absolute(), name, size, file is path, dict(keys or {}), largest_record)
                found.setdefault(file.resolve(), entry)
        self.files = list(found.values())
        self.unopened = [str(file) for file in others if file.resolve() not in found]
        self.size = sum(file.size for file in self.files)

    @property
    def unpacked_size(self) -> int:
        """Guess the size of the files once they are unpacked."""
        return sum(file.size * (8 if file.path.suffix in _COMPRESSED else 1) for file in self.files)

    def parts(self) -> Iterator[FilePart]:
        for file in self.files:
            yield from parts_of(file)

    def replies(self, reading: Reading) -> Iterator[TraceReply]:
        reading.unopened = self.unopened
        for part in self.parts():
            account, replies = part.read()
            reading.add(account)
            yield from (reply for reply in replies if reading.counts(reply.file, reply.format, fingerprint(reply)))
        reading.finish()


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _NOT_TRACES)
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file())
