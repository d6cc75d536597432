"""The `braces` grammar: Gemma's `call:get_weather{city:<|"|>Paris<|"|>}`, whose strings may lack a delimiter."""

import re

from ...results import Json
from ..reading import Source, Unreadable, Written
from ..strings import QUOTE
from ..values import Raw, Values, is_debris
from . import NAME

HEAD = rf"(?:call:|(?<=call>)_?call[: ] ?)(?P<name>(?:[\w-]+:){{0,3}}{NAME})(?::?\s?[{{(]|<tool_call\|>)"

_DELIMITER = re.compile(r'<\|"\|>|<escape>')
_BROKEN = r"""<\|\\?["']\|?>?|<?\|?"\|>"""  # a delimiter that has lost a part
_EDGES = re.compile(rf"\A(?:{_BROKEN})+|(?:{_BROKEN}){{1,2}}\Z")
_DOUBLED = re.compile(r'(?:<\|"\|>){2}(?![\s,}\]<])([^<]*+)(?:<\|"\|>){2}(?=\s*[,}\]])')
_HALVED = re.compile(r'<\|"(?![|>])((?:(?!<\|").)*?)"\|>(?=\s*[,}\]])', re.DOTALL)
_CLOSING = re.compile(r"\s*[,}\]]")
_CALL_END = re.compile(r"\}\s{0,9}(?:<tool_call\|>|<end_function_call>)")
_NEXT_KEY = re.compile(r",\s{0,9}([\w-]+):")
_SPACED_KEY = re.compile(r"(\w[\w -]{0,99})(?::|(?=<\|\"))")
_SCALAR = re.compile(
    r"""
    (?: true | false | null | -?\d[\d.]*+(?:e[-+]?\d+)?+ )
    (?= ,\w[\w -]*:             # 3,city:
      | \s*[^\W\d]\w*:<\|       # 3city:<|"|>, with the comma lost
      | \n\s*\w+:               # the next key on a line of its own
    )
    """,
    re.VERBOSE,
)
_UNQUOTED_END = {"}": re.compile(r",(?=\s*(?:[\w-]+:|\}))|[{}]|<tool_call\|>"), "]": re.compile(r"[,\[\]]")}


def read(source: Source, head: re.Match[str]) -> list[Written]:
    if head[0].endswith(">"):
        return [Written(head["name"], {}, head.end())]
    doubled = source.text.startswith("{{", head.end() - 1)
    values = _Braces(source, head.end() - 1 + doubled)
    positional, named = values.members()
    return [Written(head["name"], named, values.at, positional, values.repairs)]


class _Braces(Values):
    def key(self) -> str | None:
        key = super().key()
        if key is None and self.expected_closers[-1] == "}" and (found := _SPACED_KEY.match(self.text, self.at)):
            self.at = found.end()
            return found[1].rstrip()
        return key

    def value(self) -> Json:
        char = self.peek()
        if string := _DOUBLED.match(self.text, self.at) or _HALVED.match(self.text, self.at):
            self.at = string.end()
            return string[1]
        if opener := _DELIMITER.match(self.text, self.at):
            lost = self._unclosed(opener.end())
            return super().value() if lost is None else lost
        if char in ("{", "[", "") or self.expected_closers[-1] == ")" or QUOTE.match(self.text, self.at):
            return super().value()
        if scalar := _SCALAR.match(self.text, self.at):
            self.at = scalar.end()
            return Raw(scalar[0])
        return self._unopened() or self._unquoted()

    def _unclosed(self, start: int) -> str | None:
        """Read a string whose closer is missing or is a plain quote. The call's end marker must follow it."""
        closer = self.source.search(_DELIMITER, start)
        end = self.source.search(_CALL_END, start)
        if closer and (self.text[closer.start() - 1] != ":" or _CLOSING.match(self.text, closer.end())):
            return None
        if not end or len(self.expected_closers) > 1:
            return None
        stop = self._next_key(start, end.start()) or end.start()
        if closer and closer.start() < stop:
            return None
        self.at = stop
        self.repairs.append("closing-quote")
        text = _EDGES.sub("", self.text[start:stop])
        return self._checked(text.removesuffix('"') if text.count('"') % 2 else text)

    def _unopened(self) -> str | None:
        """Read a string that has only its closing delimiter."""
        closer = self.source.search(_DELIMITER, self.at)
        end = self.source.search(_CALL_END, self.at)
        if not closer or not _CLOSING.match(self.text, closer.end()) or (end and end.start() < closer.start()):
            return None
        text = self.text[self.at : closer.start()]
        if len(self.expected_closers) > 1 or text.endswith((":", "[")) or self._next_key(self.at, closer.start()):
            return None
        self.at = closer.end()
        self.repairs.append("opening-quote")
        return self._checked(text)

    def _checked(self, text: str) -> str:
        """Return a string that lacks a delimiter, unless it is debris. Its own quotes need not pair up."""
        if is_debris(text.replace('"', "")):
            raise Unreadable("a string's delimiters do not pair up", self.at)
        return text

    def _next_key(self, start: int, end: int) -> int | None:
        keys = _NEXT_KEY.finditer(self.text, start, end)
        return next((key.start() for key in keys if self.source.tools.has_parameter(key[1])), None)

    def _unquoted(self) -> Raw:
        """Read a value with no delimiters, up to the next key or the closing bracket."""
        depth = 0
        for mark in _UNQUOTED_END[self.expected_closers[-1]].finditer(self.text, self.at):
            if self._is_comma_of_prose(mark.start()):
                continue
            if mark[0] in "{[":
                depth += 1
            elif not depth:
                text = _EDGES.sub("", self.text[self.at : mark.start()].strip())
                self.at = mark.start()
                if not text or _DELIMITER.search(text) or is_debris(text):
                    raise Unreadable("a value is missing, or its delimiters do not pair up", self.at)
                return Raw(text)
            elif mark[0] in "}]":
                depth -= 1
        raise Unreadable("the last value is not closed", len(self.text), cut=True)

    def _is_comma_of_prose(self, at: int) -> bool:
        """Say whether a comma only seems to precede a key. Gemma puts no space after its own commas."""
        key = _NEXT_KEY.match(self.text, at)
        if not key or not key[0].startswith(", "):
            return False
        return len(self.expected_closers) == 1 and not self.source.tools.has_parameter(key[1])
