"""The arguments of a long call, repaired while they are written."""

import re

from callmend.adapters.wire.jsontext import Json, dumps, object_in
from callmend.parsers import fit_argument
from callmend.parsers.schema import schemas
from callmend.parsers.schema.keys import respelled
from callmend.parsers.syntax.values import parsed

_STRUCTURE = re.compile(r'["{}\[\],]')
_INSIDE_STRING = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_VALID_IN_STRING = re.compile(r'(?:[^\\\x00-\x1f]++|\\["\\/bfnrtu]|\\\Z)*+')
_ESCAPE_OR_CONTROL = re.compile(r"\\.|(?P<control>[\x00-\x1f])", re.DOTALL)
_KEY_AND_COLON = re.compile(r'\s*("(?:[^"\\]|\\.)*")\s*:\s*')


class ArgumentStream:
    """Takes a JSON object in pieces, and gives it back with the keys and types of its tool's schema.

    A string value goes on as it comes. Any other value waits until it is whole and can be typed. What needs no repair
    keeps its characters, and the result is the same however the text is cut.

    `is_sound` stays true while nothing has come that a second chance might be needed for.
    `is_closed` says that the object has ended. `rest` holds what came after that.
    """

    def __init__(self, schema: dict[str, Json]) -> None:
        self.is_sound = True
        self.is_closed = False
        self.rest: list[str] = []
        self._schema = schema
        self._keys: dict[str, None] = {}
        self._ready: list[str] = []
        self._held: list[str] = []  # the key and value that are being read, without the comma before them
        self._depth = 0
        self._has_members = False
        self._is_in_string = False
        self._is_escaped = False
        self._is_passing = False  # the member's value is a string, and has begun to go out

    def feed(self, text: str) -> str:
        """Take the next piece, and return what may go to the client now."""
        at = 0
        while at < len(text) and not self.is_closed:
            at = self._read_string(text, at) if self._is_in_string else self._read_structure(text, at)
        if at < len(text):
            self.rest.append(text[at:])
        return self._take_ready()

    def unfinished(self) -> str:
        """Return what is still held of an object that never closed, as it was written."""
        if held := self._take_held():
            self._write_member(held)
        return self._take_ready()

    def _read_string(self, text: str, at: int) -> int:
        start = at + self._is_escaped
        end = _end_of_match(_INSIDE_STRING, text, start)
        if _end_of_match(_VALID_IN_STRING, text[start:end], 0) < end - start:
            self.is_sound = False
        stop = text[end : end + 1]
        self._is_escaped = stop == "\\"
        self._is_in_string = stop != '"'
        self._add(text[at:start] + _ESCAPE_OR_CONTROL.sub(_escaped, text[start : end + 1]))
        return end + len(stop)

    def _read_structure(self, text: str, at: int) -> int:
        found = _STRUCTURE.search(text, at)
        if not found:
            self._add(text[at:])
            return len(text)
        self._add(text[at : found.start()])
        mark = found[0]
        if self._depth == 0:
            self._open_object(mark)
        elif mark == '"':
            self._open_string()
        elif self._depth == 1 and mark in ",}]":
            self._end_member(mark)
        else:
            self._check_key()
            self._depth += (mark in "{[") - (mark in "}]")
            self._add(mark)
        return found.end()

    def _open_object(self, mark: str) -> None:
        before = self._take_held()
        self.is_sound = self.is_sound and mark == "{" and not before.strip()
        self._ready += [before, mark]
        self._depth = 1

    def _open_string(self) -> None:
        self._is_in_string = True
        if (written := self._key_before_value()) is not None:
            key = self._parameter(written)
            if self._takes_any_text(key):
                held = self._take_held()
                self._write_member(held if key == written else f"{dumps(key).decode()}:")
                self._is_passing = True
        self._add('"')

    def _check_key(self) -> None:
        """Look at the key of an object or a list as it opens, since it may be a wrapper around the whole call."""
        if (written := self._key_before_value()) is not None:
            self._check_declared(respelled({written: None}, self._schema).get(written, written))

    def _key_before_value(self) -> str | None:
        """Return the key whose value begins here, if it is one of the call's own."""
        head = _KEY_AND_COLON.fullmatch("".join(self._held)) if self._depth == 1 and not self._is_passing else None
        member = object_in(f"{{{head[1]}: 0}}") if head else None
        return next(iter(member)) if member else None

    def _end_member(self, mark: str) -> None:
        held = self._take_held()
        if held.strip():
            if repaired := self._repaired(held):
                self._write_member(repaired)
        else:
            self._ready.append(held)
        self._is_passing = False
        if mark != ",":
            self._ready.append(mark)
            self.is_closed = True

    def _repaired(self, text: str) -> str:
        """Fit one whole key and value. The result is empty for a null that the tool does not take."""
        member = as_json = object_in(f"{{{text}}}")
        if not as_json:
            self.is_sound = False
            member = parsed(f"{{{text}}}")  # such as Python's `True`
        if not isinstance(member, dict) or len(member) != 1:
            return text
        ((key, value),) = member.items()
        fitted = fit_argument(self._schema, self._parameter(key), value)
        if schemas.violation(fitted, self._schema | {"required": []}):
            self.is_sound = False
        return text if dumps(fitted) == dumps(as_json) else dumps(fitted).decode()[1:-1]

    def _parameter(self, key: str) -> str:
        """Give a key the spelling of the schema."""
        self._keys[key] = None
        parameter = respelled(self._keys, self._schema).get(key, key)
        self._keys[parameter] = None
        self._check_declared(parameter)
        return parameter

    def _check_declared(self, parameter: str) -> None:
        declared = schemas.properties(self._schema)
        if declared and parameter not in declared:
            self.is_sound = False

    def _takes_any_text(self, parameter: str) -> bool:
        choices = schemas.choices(schemas.properties(self._schema).get(parameter), self._schema)
        return not choices or any(
            "enum" not in choice and "const" not in choice for choice in choices.get("string", ())
        )

    def _add(self, text: str) -> None:
        (self._ready if self._is_passing else self._held).append(text)

    def _write_member(self, text: str) -> None:
        self._ready.append(f",{text}" if self._has_members else text)
        self._has_members = True

    def _take_held(self) -> str:
        held = "".join(self._held)
        self._held.clear()
        return held

    def _take_ready(self) -> str:
        ready = "".join(self._ready)
        self._ready.clear()
        return ready


def _escaped(found: re.Match[str]) -> str:
    """Escape a line break or a tab that the model left raw in a string."""
    return dumps(found[0]).decode()[1:-1] if found["control"] else found[0]


def _end_of_match(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
