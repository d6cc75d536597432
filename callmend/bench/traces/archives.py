"""Inspect's `.eval` logs: zip archives with a header and a file for each sample, read in the shape of its JSON logs."""

import io
import sys
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from callmend.bench.traces.records import read_records
from callmend.bench.traces.reply import Problem, Record

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_HEADERS = ("header.json", "_journal/start.json")  # a run that has not ended has only the second


def read_archive(path: Path, name: str, largest: int) -> Iterator[Record | Problem]:
    try:
        with zipfile.ZipFile(path) as archive:

            def records(member: str) -> Iterator[Record | Problem]:
                with io.TextIOWrapper(archive.open(member), "utf-8", "surrogateescape") as text:
                    yield from read_records(text, f"{name}/{member}", largest)

            members = dict.fromkeys(archive.namelist())  # a sample that was run again is listed twice
            header = next((record for member in _HEADERS if member in members for record in records(member)), None)
            if not isinstance(header, Record):
                yield header or Problem(name, "an archive that is no Inspect log; unpack it, or save it as CSV")
                return
            samples = [member for member in members if member.startswith("samples/")]
            if not samples:
                yield header
            for sample in chain.from_iterable(map(records, samples)):
                is_read = isinstance(sample, Record)
                yield Record(header.value | {"samples": [sample[0]]}, name) if is_read else sample
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError) as error:
        yield Problem(name, f"the archive cannot be read ({error})")
