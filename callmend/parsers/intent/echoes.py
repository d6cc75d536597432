"""Whether a call stands in some text. Words are compared, not parsed values, so no syntax or escaping hides one."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from ..results import Call
from ..scan.content import dumped
from ..syntax.tools import fold, short

_ESCAPE = re.compile(r"(?<!\\)\\++(?:u([\da-fA-F]{4})|[nrt])")
_LINE_NUMBER = re.compile(r"\n {0,8}\d+(?:\t|→|[:|] )")
_MARKUP = re.compile(
    r"(?<=[</])\w+[|:]|:\w+(?=>)"
    r"|\b(?:arguments?|param(?:eter)?s?|args?|\w*arg(?:key|value|type)|input|name|key|type|string|true|false|number"
    r"|json|item|escape|function|invoke|tool\w*|dsml|minimax|cdata|open|close|sep|message|constrain|action|for|with|and)\b"
)
_NOT_WORD = re.compile(r"\W+")
_CALL_GOES_ON = re.compile(
    r"""\w{0,3}(?:\.call)?(?:[(>\["']|:\d|(?=\s*<|`?,?\s+(?:\w+=|(?:arg|param|input|action input)\w*:)))"""
    r"""|\w{0,12}:?\s*(?:```)?(?:json)?\s*\{"""
)
_NO_ARGUMENTS = re.compile(
    r"""\w{0,3}(?:\(\s*\)|["']?\s*(?:>\s*)?</|["']\s*\}|(?:["'],\s*["']\w+["']:\s*["']?|\[args\]|\s)?\{\s*\})"""
)
_NAME_LAST = re.compile(r"""\}["']?,\s*["']\w+["']:\s*["'][\w.]*$""")


def plain_text(text: str) -> str:
    """Text without any depth of escaping, and without what tells one spelling of a name from another."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text).replace("\\", "")
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if "\n" in text:
        text = _LINE_NUMBER.sub("\n", text)
    with suppress(ValueError):  # a character reference of thousands of digits
        text = html.unescape(text)
    return text.replace("_", "").replace("-", "").lower()


def _words(plain: str) -> str:
    return _NOT_WORD.sub("", _MARKUP.sub("", plain.replace(".0", "").replace("none", "null")))


@lru_cache(maxsize=256)
def _stem(tool: str) -> str:
    name = fold(short(tool))
    return name[: max(len(name) - 2, 6)]


def _sightings(plain: str, stem: str) -> Iterator[tuple[int, int]]:
    """Where the name is written as in a call, and where its arguments would begin."""
    at = -1
    while (at := plain.find(stem, at + 1)) >= 0:
        end = at + len(stem)
        if goes_on := _CALL_GOES_ON.match(plain, end, end + 200):
            yield at, goes_on.end()
        elif plain.endswith("toolcall: ", 0, at):
            yield at, end


def stands_in(plain: str, call: Call, required: list[str]) -> bool:
    """Whether the text holds the call's name and, right beside it, its arguments.

    An optional argument that the model has added makes no difference.
    """
    stem = _stem(call.name)
    if not stem or not any(_sightings(plain, stem)):
        return False
    if not call.arguments:
        return any(_NO_ARGUMENTS.match(plain, at + len(stem)) for at, _ in _sightings(plain, stem))
    pairs = [
        (_words(plain_text(key)), _words(plain_text(dumped(value))), key in required or not required)
        for key, value in call.arguments.items()
    ]
    needed = [value for _, value, is_needed in pairs if is_needed]
    longest = max(needed, key=len, default="")
    if len(longest) > 200 and longest not in _words(plain):  # one look saves a long look at every name
        return False
    size = sum(2 * len(key + value) for key, value, _ in pairs) + 40
    reach = 3 * size + 150 * len(pairs)
    for at, after in _sightings(plain, stem):
        if _NAME_LAST.search(plain[max(at - 100, 0) : at]):
            near = _words(plain[max(at - reach, 0) : at])[-size:]
        else:
            near = _words(plain[after : after + reach])[:size]
        by_name = needed and all(key + value in near for key, value, is_needed in pairs if is_needed or key in near)
        by_position = plain[after - 1] in '(>"' and longest and near.startswith("".join(needed))
        if by_name or by_position:
            return True
    return False
