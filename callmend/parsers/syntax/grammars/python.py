"""The `python` grammar: pseudo-code, `get_weather(city="Paris")`, and its cousins without brackets."""

import re

from ...results import Json
from ..reading import Source, Unreadable, Written
from ..strict import keywords_at
from ..strings import QUOTE, read_string
from ..values import Bare, Code, Raw, Values
from . import NAME

HEAD = rf"(?P<name>{NAME})(?:\(| \(\w+=)"
PAIRS_HEAD = rf"(?<![\w,] )(?P<name>{NAME}) +(?:--)?[\w\\-]++="
NARRATED_HEAD = rf"\[tool_call: *(?P<name>{NAME})[ \]]"

_PAIR = re.compile(r",? +(?:--)?([\w\\-]+)=")
# The words before a value, as in ` for city ` or `, with days=`.
_NARRATED = re.compile(r""",? *(?:(?:for|with|and) +)*(?:(\w+)(?: *[:=] *| +))?(?=["'\[{\d-]|true\b|false\b)""")
_WORD = re.compile(r"[^\s`\]<]*[^\s`\]<,]")
_REST_OF_LINE = re.compile(r"[ \t]*(?:\r?\n|\Z|[`\]<;])")


def read(source: Source, head: re.Match[str]) -> list[Written]:
    """Read a call. It may stand inside a string, as in `["f(a=\\"b\\")"]`, with its own quotes escaped."""
    quote = source.text[head.start() - 1 : head.start()]
    first_quote = quote in ("'", '"') and QUOTE.search(source.text, head.end(), head.end() + 200)
    if first_quote and first_quote[0] == "\\" + quote:
        inside, end = read_string(source, head.start() - 1, [], inner_quotes=False)
        try:
            call = read_brackets(Source(inside, cut=True), head["name"], inside.index("("))
        except Unreadable as error:
            raise Unreadable(error.detail, end) from error
        call.end = end
        return [call]
    return [read_brackets(source, head["name"], source.text.index("(", head.end("name")))]


def read_brackets(source: Source, name: str, at: int) -> Written:
    """Read the arguments between the bracket at `at` and its partner."""
    if "\\" not in name and (found := keywords_at(source.text, at)):
        return Written(name, *found)
    values = Values(source, at)
    positional, named = values.members()
    if "\\_" in name:  # a model that escapes its markdown does so in strings too
        named = {key: _unescaped(value) for key, value in named.items()}
    repairs = [repair for repair in values.repairs if repair != "trailing-comma"]
    return Written(name, named, values.at, positional, repairs)


def _unescaped(value: Json) -> Json:
    if isinstance(value, list):
        return [_unescaped(item) for item in value]
    if isinstance(value, str) and not isinstance(value, Code):
        return type(value)(value.replace("\\_", "_").replace("\\*", "*"))
    return value


def read_pairs(source: Source, head: re.Match[str]) -> list[Written]:
    """Read `get_weather city="Paris" days=3`, to the end of the line."""
    text = source.text
    at = head.end("name")
    arguments = {}
    while pair := _PAIR.match(text, at):
        key = pair[1].replace("\\", "")
        arguments[key], at = _pair_value(source, pair.end())
    if source.cut and not text[at : at + 80].strip():
        raise Unreadable("the line is not finished", len(text), cut=True)
    if not _REST_OF_LINE.match(text, at):
        raise Unreadable("a value with spaces needs quotes", at)
    return [Written(head["name"], arguments, at)]


def read_narrated(source: Source, head: re.Match[str]) -> list[Written]:
    """Read `[tool_call: glob for pattern '*.py']`. Words that are not a key before a literal make it ambiguous."""
    at = head.end("name")
    positional = []
    named = {}
    while part := _NARRATED.match(source.text, at):
        value, at = _pair_value(source, part.end())
        if part[1]:
            named[part[1]] = value
        else:
            positional.append(value)
    if not source.text.startswith("]", at):
        raise Unreadable("the arguments are described, not given", at, cut=at == len(source.text))
    return [Written(head["name"], named, at + 1, positional)]


def _pair_value(source: Source, at: int) -> tuple[Json, int]:
    if QUOTE.match(source.text, at):
        return read_string(source, at, [], inner_quotes=False)
    values = Values(source, at)
    if source.text.startswith(("[", "{"), at):
        return values.read(), values.at
    if word := _WORD.match(source.text, at):
        is_literal = not isinstance(values.scalar(word[0], at), Bare)
        return Raw(word[0]) if is_literal else Bare(word[0]), word.end()
    raise Unreadable("a value was expected", at, cut=at == len(source.text))
