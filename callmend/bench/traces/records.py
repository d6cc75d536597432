"""The JSON objects in a text, one at a time: JSON Lines, an array, or pretty-printed objects in a row."""

import json
import re
from collections.abc import Iterator
from typing import IO

from callmend.bench.traces.reply import Problem, Record

_CHUNK = 1 << 16
_LOOK = 64  # characters kept around the position: a line's indentation before it, a whole separator after it
_BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff\x00\x1a]+|data: \[DONE\]|data: )*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


class _Window:
    """The part of a file that is being read."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self.text, self.at, self.line = "", 0, 1
        self.is_clean = True  # no byte so far has failed to decode

    def widen(self) -> bool:
        """Read on, doubling what is unread so that a large record costs linear time."""
        more = self._file.read(max(_CHUNK, len(self.text) - self.at))
        try:
            more.encode()
        except UnicodeError:
            self.is_clean = False
        if more:
            start = max(0, self.at - _LOOK)
            self.text, self.at = self.text[start:] + more, self.at - start
        return bool(more)

    def move_to(self, at: int) -> None:
        self.line += self.text.count("\n", self.at, at)
        self.at = at

    def skip_lines(self, deeper_than: int) -> None:
        """Skip this line and those that continue it."""
        next_record = re.compile(rf"\n(?=[ \t]{{0,{deeper_than}}}[^\s}}\]])")
        while not (found := next_record.search(self.text, self.at)) and self.widen():
            pass
        self.move_to(found.end() if found else len(self.text))


def read_records(file: IO[str], name: str) -> Iterator[Record | Problem]:
    """A damaged record is reported, and reading goes on with the next one."""
    window, group = _Window(file), 0
    while True:
        between = _BETWEEN.match(window.text, window.at)
        assert between
        if len(window.text) - between.end() < _LOOK and window.widen():
            continue
        group += "[" in between[0] and window.text.startswith("{", between.end())
        window.move_to(between.end())
        if window.at == len(window.text):
            return
        yield _next_record(window, f"{name}:{window.line}", group)


def _next_record(window: _Window, where: str, group: int) -> Record | Problem:
    if window.text[window.at] != "{":
        window.skip_lines(deeper_than=_LOOK)
        return Problem(where, "not a JSON object")
    while True:
        try:
            value, end = _decode(window.text, window.at)
            break
        except json.JSONDecodeError as error:
            may_go_on = window.text.find("\n", error.pos) < 0
            if not (may_go_on and window.widen()):
                return _skipped(window, where, _cause(window, error))
        except (ValueError, RecursionError):
            return _skipped(window, where, "JSON that is nested too deeply or holds too long a number")
    is_damaged = not window.is_clean and _UNDECODED.search(window.text, window.at, end)
    window.move_to(end)
    return Problem(where, "not UTF-8 text; save the file as UTF-8") if is_damaged else Record(value, where, group)


def _cause(window: _Window, error: json.JSONDecodeError) -> str:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if window.text.startswith("{\n", window.at):
        cause += f" in line {window.line + window.text.count(chr(10), window.at, error.pos)}"
    return f"not valid JSON, or cut off ({cause[0].lower()}{cause[1:]})"


def _skipped(window: _Window, where: str, cause: str) -> Problem:
    column = window.at - window.text.rfind("\n", 0, window.at) - 1
    window.skip_lines(deeper_than=min(column, _LOOK))
    return Problem(where, cause)
