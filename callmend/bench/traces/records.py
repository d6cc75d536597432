"""The JSON objects in a text, one at a time: JSON Lines, an array, or pretty-printed objects in a row."""

import json
import re
from collections.abc import Iterator
from typing import IO

from callmend.adapters.wire.jsontext import Json, object_in
from callmend.bench.traces.reply import Problem, Record

NOT_UTF_8 = "not UTF-8 text; save the file as UTF-8"
_CHUNK = 1 << 16
_LOOK = 64  # characters kept around the position: a line's indentation before it, a whole separator after it
_LONGEST_GAP = 1 << 16  # between two records; more is dropped as it is read
_BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff\x00\x1a]+|data: ?\[DONE\]|data:)*+")
_UNDECODED = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


class _Window:
    """The part of a file that is being read."""

    def __init__(self, file: IO[str], text: str, line: int) -> None:
        self._file = file
        self.text = text
        self.at = 0
        self.line = line
        self.is_clean = is_decoded(text)  # no byte so far has failed to decode

    @property
    def unread(self) -> int:
        return len(self.text) - self.at

    def widen(self, most: int = 0) -> bool:
        """Read on, doubling what is unread, up to `most`, so that a large record costs linear time."""
        more = self._file.read(max(_CHUNK, min(self.unread, most - self.unread)))
        self.is_clean = self.is_clean and is_decoded(more)
        if more:
            start = max(0, self.at - _LOOK)
            self.text = self.text[start:] + more
            self.at = self.at - start
        return bool(more)

    def move_to(self, at: int) -> None:
        self.line += self.text.count("\n", self.at, at)
        self.at = at

    def skip_lines(self, deeper_than: int) -> None:
        """Skip this line and those that continue it."""
        next_record = re.compile(rf"\n(?=[ \t]{{0,{deeper_than}}}[^\s}}\]])")
        while not (found := next_record.search(self.text, self.at)):
            self.move_to(max(self.at, len(self.text) - _LOOK - 1))
            if not self.widen():
                break
        self.move_to(found.end() if found else len(self.text))


def is_decoded(text: str) -> bool:
    """Say whether every byte was UTF-8. The others were read as lone surrogates."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeError:
        return False


def too_large(largest: int) -> str:
    return f"a record of more than {largest / 2**20:.0f} MB; raise --largest-record if you have the memory"


def read_records(file: IO[str], name: str, largest: int, head: str = "", line: int = 1) -> Iterator[Record | Problem]:
    """Yield each record, or its fault. `head` has been read from the file already, and starts at `line`."""
    window = _Window(file, head, line)
    group = 0
    while True:
        between = _BETWEEN.match(window.text, window.at)
        assert between
        if len(window.text) - between.end() < _LOOK:
            if len(between[0]) > _LONGEST_GAP:
                window.move_to(between.end())
            if window.widen():
                continue
        if "[" in between[0] and window.text.startswith("{", between.end()):
            group += 1
        window.move_to(between.end())
        if window.at == len(window.text):
            return
        yield _next_record(window, f"{name}:{window.line}", group, largest)


def _next_record(window: _Window, where: str, group: int, largest: int) -> Record | Problem:
    if window.text[window.at] != "{":
        window.skip_lines(deeper_than=_LOOK)
        return Problem(where, "not a JSON object")
    if (value := _whole_line(window)) is not None:
        return Record(value, where, group)
    while True:
        try:
            value, end = _decode(window.text, window.at)
            break
        except json.JSONDecodeError as error:
            may_go_on = window.text.find("\n", error.pos) < 0
            if may_go_on and window.unread > largest:
                return _skipped(window, where, too_large(largest))
            if not (may_go_on and window.widen(largest)):
                return _skipped(window, where, _cause(window, error))
        except (ValueError, RecursionError):
            return _skipped(window, where, "JSON that is nested too deeply or holds too long a number")
    is_damaged = not window.is_clean and _UNDECODED.search(window.text, window.at, end)
    window.move_to(end)
    return Problem(where, NOT_UTF_8) if is_damaged else Record(value, where, group)


def _whole_line(window: _Window) -> Json:
    """Read a record that fills its line. That is the usual case, and a faster decoder can take it."""
    text = window.text
    at = window.at
    if at and text[at - 1] != "\n":
        return None
    end = text.find("\n", at)
    if not text.startswith("}\n", end - 1):
        return None
    if not window.is_clean or (value := object_in(text[at:end])) is None:
        return None
    window.at = end + 1
    window.line = window.line + 1
    return value


def _cause(window: _Window, error: json.JSONDecodeError) -> str:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if window.text.startswith("{\n", window.at):
        cause += f" in line {window.line + window.text.count(chr(10), window.at, error.pos)}"
    return f"not valid JSON, or cut off ({cause[0].lower()}{cause[1:]})"


def _skipped(window: _Window, where: str, cause: str) -> Problem:
    column = window.at - window.text.rfind("\n", 0, window.at) - 1
    window.skip_lines(deeper_than=min(column, _LOOK))
    return Problem(where, cause)
