"""The `tagged` grammar of rule files: literal markers around each value, as in `[city]Paris[/city]`.

Nothing is known of how a model slips in a user's syntax, so a value counts only if its own closing marker ends it.
"""

import re
from dataclasses import dataclass

from ...results import Json
from ..reading import Source, Unreadable, Written
from ..values import Raw

_KEY = r"[\w.-]{1,100}"
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Markers:
    """The literal text before a value, after a value and after the call. It may hold `{key}` or `{name}`."""

    before: str
    after: str
    close: str


def read(source: Source, head: re.Match[str], markers: Markers) -> list[Written]:
    """Read the arguments that follow the head, up to the call's closing marker."""
    return [_Call(source, head, markers).read()]


class _Call:
    def __init__(self, source: Source, head: re.Match[str], markers: Markers) -> None:
        self._source = source
        self._text = source.text
        self._head = head
        self._markers = markers
        self._close = markers.close.replace("{name}", head["name"])
        self._opener = re.compile(_with_key(markers.before, f"(?P<key>{_KEY})"))
        self._parameters = source.tools.parameters(head["name"])

    def read(self) -> Written:
        arguments: dict[str, Json] = {}
        end = self._head.end()
        while opener := self._opener_after(end):
            value, end = self._value(opener)
            self._add(arguments, opener["key"], value, end)

        name = self._head["name"]
        at = self._past_space(end)
        if self._text.startswith(self._close, at):
            return Written(name, arguments, at + len(self._close))
        has_stopped = at == len(self._text)
        if has_stopped and (self._source.cut or (self._parameters and not arguments)):
            raise Unreadable(f"{self._close} is missing", at, cut=True)
        if has_stopped or self._head.re.match(self._text, at):
            return Written(name, arguments, end, repairs=["closers"])
        raise Unreadable(f"{self._markers.before} or {self._close} was expected", at, cut=self._source.cut)

    def _opener_after(self, end: int) -> re.Match[str] | None:
        """The marker that opens the next value. The end of this call and the start of the next may look like one."""
        at = self._past_space(end)
        opener = self._opener.match(self._text, end) or self._opener.match(self._text, at)
        if not opener or self._text.startswith(self._close, at):
            return None
        is_next_call = opener["key"] not in self._parameters and self._head.re.match(self._text, at)
        return None if is_next_call else opener

    def _value(self, opener: re.Match[str]) -> tuple[Raw, int]:
        """A value and the position after its closing marker. Markers that pair up inside it belong to it."""
        key = opener["key"]
        closer = self._markers.after.replace("{key}", key)
        inner_key = re.escape(key) if "{key}" in self._markers.after else _KEY
        markers = re.compile(f"(?P<closer>{re.escape(closer)})|{_with_key(self._markers.before, inner_key)}")
        depth = 0
        for marker in markers.finditer(self._text, opener.end()):
            if not marker["closer"]:
                depth += 1
            elif depth:
                depth -= 1
            elif self._call_goes_on(marker.end()):
                return Raw(self._text[opener.end() : marker.start()]), marker.end()
        raise Unreadable(f"the value of {key!r} must end with {closer}", len(self._text), cut=True)

    def _call_goes_on(self, end: int) -> bool:
        at = self._past_space(end)
        if at == len(self._text) or self._text.startswith(self._close, at):
            return True
        return bool(self._opener_after(end) or self._head.re.match(self._text, at))

    def _add(self, arguments: dict[str, Json], key: str, value: Raw, end: int) -> None:
        """Add a value. A list may be written as one argument for each of its items."""
        schema = self._parameters.get(key)
        if key not in arguments:
            arguments[key] = value
        elif isinstance(schema, dict) and schema.get("type") == "array":
            if not isinstance(arguments[key], list):
                arguments[key] = [arguments[key]]
            arguments[key].append(value)
        elif arguments[key] != value:
            raise Unreadable(f"{key!r} is given twice", end)

    def _past_space(self, at: int) -> int:
        return self._source.past(_SPACE, at)


def _with_key(marker: str, key_pattern: str) -> str:
    return key_pattern.join(map(re.escape, marker.split("{key}")))
