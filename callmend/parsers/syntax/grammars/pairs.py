"""The `pairs` grammar: arguments by line or by separator, as in `city: Paris`. By line, it reads plain YAML."""

import re
from dataclasses import dataclass
from functools import cached_property
from textwrap import dedent

from ...results import Json
from ..reading import Source, Unreadable, Written
from ..tools import fold
from ..values import MAX_DEPTH, Raw, Values, literal
from . import NAME, header

KEY = r"(?P<key>[^\W\d][\w.-]{0,99}+)"
LINE = r"\r?\n"
HEAD = rf"""(?:name|tool(?:_name)?|function): ["']?(?P<name>{NAME})["']?\s*\n"""
BARE_HEAD = rf"(?P<name>{NAME}):? *\r?\n *\w+:\s"

_LINE = re.compile(r"[^\r\n]*")
_LINE_END = re.compile(LINE)
_REACT = re.compile(header.REACT_HEAD)
_SPACE = re.compile(r"[ \t]*")
_NEXT_LINE = re.compile(r"(?:\r?\n[ \t]*(?=\r?\n))*+\r?\n(?P<indent>[ \t]*)(?P<text>\S[^\r\n]*)")
_BREAK = re.compile(r"[ \t]*\r?\n[ \t]*\r?\n|\s*\Z|\s*(?:</|```)")
_NEXT_PART = re.compile(r"\s*(?:Observation|Thought|Result|(?:Final )?Answer):")  # of a ReAct transcript
_ENTRY = re.compile(r"""["']?([\w.-]+)["']?:(?!\S)""")
_ONE_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""")
_FOLD = re.compile(r"(?<=\S)\n(\n*)(?=\S)")


@dataclass(frozen=True)
class PairStyle:
    """Patterns for what stands before a value, between two arguments, and after the last."""

    opener: str
    separator: str = LINE
    close: str = ""

    @cached_property
    def first(self) -> re.Pattern[str]:
        return re.compile(rf"[ \t]*+(?:{self.separator}|{LINE})?[ \t]*+{self.opener}")

    @cached_property
    def next(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{self.separator}){{1,4}}[ \t]{{0,99}}{self.opener}")

    @cached_property
    def closes(self) -> re.Pattern[str]:
        return re.compile(self.close or "(?!)")

    @cached_property
    def ends_line(self) -> re.Pattern[str]:
        return re.compile(rf"(?=\W)(?:{self.closes.pattern})[ \t]*\Z")

    @cached_property
    def ends(self) -> re.Pattern[str]:
        return re.compile(rf"\s*+(?:{self.separator}\s*+)?(?:{self.closes.pattern})")


YAML = PairStyle(
    rf"{KEY}:(?!\S)", close=r"</\w*(?:call|use|tool|function)s?>|\[/[A-Z_]+\]|<\|\w+\|>|(?<![^\n])```(?!\w)"
)


def read_yaml(source: Source, head: re.Match[str]) -> list[Written]:
    [call] = read(source, head, YAML, source.past(_LINE, head.end("name")))
    if call.arguments.keys() == {"arguments"} and isinstance(call.arguments["arguments"], dict):
        call.arguments = call.arguments["arguments"]
    return [call]


def read(source: Source, head: re.Match[str], style: PairStyle, at: int | None = None) -> list[Written]:
    """Read the arguments that follow the head, or that start at `at`.

    Values need no quotes, so text that might continue a value makes the call malformed.
    """
    text = source.text
    if at is None:
        at = head.end()
    if react := _REACT.match(text, head.start()):  # a rule that opens with `Action:` hides the built-in one
        return header.read_react(source, react)
    declared = set(map(fold, source.tools.parameters(head["name"])))
    named: dict[str, Json] = {}
    positional: list[Json] = []
    while not _is_over(source, head, style, at):
        opens = style.next if named or positional else style.first
        if not (opener := opens.match(text, at)):
            is_open = source.cut or style.close or _may_go_on(source.tools.parameters(head["name"]), named)
            if _NEXT_PART.match(text, at) or not is_open:
                break
            raise Unreadable("an argument was expected; a value of several lines must be indented", at)
        key = opener.groupdict().get("key")
        if _NEXT_PART.match(text, at) and fold(key or "") not in declared:
            break
        at = _lines_end(source, style, opener) if style.separator == LINE else _part_end(source, head, style, opener)
        value = _value(text[opener.end() : at], 0, at)
        if key is None:
            positional.append(value)
        elif named.setdefault(key, value) != value:
            raise Unreadable(f"{key!r} is given twice", at)
    if closer := style.ends.match(text, at):
        if style is not YAML:  # there the closer belongs to the wrapper
            at = closer.end()
    elif (source.cut and not text[at : at + 80].strip()) or (style.close and at == len(text)):
        raise Unreadable("the call is not closed", len(text), cut=True)
    return [Written(head["name"], named, at, positional, unquoted=True)]


def _may_go_on(parameters: dict[str, Json], named: dict[str, Json]) -> bool:
    """Whether the next line could continue the last value. Only unquoted free text can continue."""
    if not named:
        return bool(parameters)
    key = next(reversed(named))
    schema = parameters.get(key)
    is_atom = isinstance(schema, dict) and ("enum" in schema or schema.get("type") in ("integer", "number", "boolean"))
    return isinstance(named[key], Raw) and not is_atom


def _is_over(source: Source, head: re.Match[str], style: PairStyle, at: int) -> bool:
    """Say whether the call ends here: at its closer, at the next call, or at the end of the paragraph."""
    text = source.text
    if style.ends.match(text, at) or (not style.close and _BREAK.match(text, at)):
        return True
    line = _NEXT_LINE.match(text, at)
    if not line:
        return not text[at : at + 80].strip()
    next_head = head.re.match(text, line.end() - len(line["text"].removeprefix("- ")))
    if next_head and source.tools.find(next_head["name"]):
        return True
    return bool(_BREAK.match(text, at) and line["text"][0] in "<`")


def _part_end(source: Source, head: re.Match[str], style: PairStyle, opener: re.Match[str]) -> int:
    """Find a value's end: the next argument, the closer or the line's end, outside quotes or brackets that open it."""
    text = source.text
    start = source.past(_SPACE, opener.end())
    if text.startswith(('"', "'", "[", "{"), start):
        values = Values(Source(text, cut=True), start)
        values.read()
        start = values.at

    def next_of(pattern: re.Pattern[str], at: int) -> int:
        return found.start() if (found := source.search(pattern, at)) else len(text)

    line_end = next_of(_LINE_END, start)
    closer = next_of(style.closes, start)
    end = min(next_of(style.next, start), line_end, closer)
    if end == closer < line_end:
        after = source.past(style.closes, closer)
        if next_of(style.closes, after) < min(line_end, next_of(head.re, after)):
            raise Unreadable("a value that holds the closer needs quotes", line_end)
    return end


def _lines_end(source: Source, style: PairStyle, opener: re.Match[str]) -> int:
    """Find a value's end: that of its line, or of the lines below it that are indented further."""
    text = source.text
    end = source.past(_LINE, opener.end())
    if closer := style.ends_line.search(text, opener.end(), end):
        return closer.start()
    own_line = opener[0].rpartition("\n")[2]
    indent = len(own_line) - len(own_line.lstrip())
    starts_below = not text[opener.end() : end].strip()
    while line := _NEXT_LINE.match(text, end):
        is_item = starts_below and line["text"].startswith("- ") and not style.next.match(text, end)
        if len(line["indent"]) <= indent and not is_item:
            break
        end = line.end()
    return end


def _value(text: str, depth: int, at: int) -> Json:
    """Read a value as YAML would. `at` is where an error is reported."""
    first, _, below = text.replace("\r\n", "\n").partition("\n")
    first = first.strip()
    below = dedent(below)
    if first in ("|", "|-", ">", ">-") and below:
        if first.startswith(">"):
            below = _FOLD.sub(lambda gap: gap[1] or " ", below)
        return below if first.endswith("-") else f"{below}\n"
    if below and not first:
        return _block(below, depth, at)
    if first.startswith(('"', "'")):
        try:
            return literal(text)
        except Unreadable as error:
            if _ONE_STRING.fullmatch(first):  # its quotes are no part of it
                raise Unreadable(error.detail, at) from error
    return Raw(f"{first}\n{below}" if below else first)


def _block(text: str, depth: int, at: int) -> Json:
    """Read indented lines as a list, an object or else text."""
    if depth > MAX_DEPTH:
        raise Unreadable("the values are nested too deeply", at)
    if text.startswith("- "):
        return [_item(dedent(f"  {item}"), depth + 1, at) for item in re.split(r"(?:\A|\n)- ", text)[1:]]
    entries = [(_ENTRY.match(part), part) for part in re.split(r"\n(?=[^\s-])", text)]
    found = {key[1]: _value(part[key.end() :], depth + 1, at) for key, part in entries if key}
    return found if len(found) == len(entries) else Raw(text)


def _item(text: str, depth: int, at: int) -> Json:
    return _block(text, depth, at) if _ENTRY.match(text) else _value(text, depth, at)
