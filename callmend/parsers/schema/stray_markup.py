"""Markup that an engine's parser left inside a value, because it missed where the value ends.

A value may also hold such markup on purpose, as a file about tool calls does. So a tag counts only if it has no
partner in the value, stands where the syntax would put it, and occurs nowhere in the conversation.
"""

import re
from collections import Counter
from collections.abc import Iterator

from ..results import Json
from ..syntax.grammars.tags import PREFIX
from ..syntax.reading import Unreadable
from ..syntax.tools import OfferedTools
from ..syntax.values import MAX_DEPTH
from .conversions import CONTENT_KEY

_QUOTE = '<|"|>'  # Gemma's string delimiter
_ELEMENTS = "parameter|arg_key|arg_value|function|invoke|tool_calls?|function_calls"
_TAG = re.compile(
    rf"""
      < (?P<closes>/)? {PREFIX} (?P<element>{_ELEMENTS})
      (?: (?:=|\ name=") (?P<name>[\w.-]{{1,100}}) "? )? (?:\ [^<>]{{0,80}})? (?<!/)>     # <parameter=city>
    | < (?P<closes_key>/)? (?P<key>[\w.-]{{1,100}}) >                                       # </city>
    # Special tokens that open and close a call. ChatML's, such as <|im_end|>, are no part of one.
    | <[|｜] (?!im_) (?: tool_call | (?:[\w▁]{{0,30}}(?:start|begin|message)|system|user|assistant)[|｜] ) >
    | (?P<token> <tool_call\|> | <[|｜] (?!im_) [\w▁]{{0,30}} (?:call|end) [|｜]> )
    """,
    re.VERBOSE,
)
_MISPLACED_QUOTE = re.compile(
    r"""
      \A<\|"\|> | <\|"\|>\Z                                             # at either end of the value
    | \A(?:(?!<\|"\|>).)*+ (?<![\s:`"']) <\|"\|> (?:,[\w-]+:|\})        # a.py<|"|>,offset:3
    """,
    re.VERBOSE | re.DOTALL,
)
_ONLY_CLOSERS = re.compile(r"(?:\s*+(?:</[^<>]{1,110}>|<[|｜]?[\w▁]{1,40}[|｜]>))++\s*+")
_TAG_OR_END = re.compile(r"\s*+(?:<|\Z)")
_PLAIN_LINE = re.compile(r"[^\n<>]*[\w/]")
_QUOTING = (" ", "`", "'", '"')


def without_stray_markup(arguments: dict[str, Json], tools: OfferedTools, messages: Json) -> dict[str, Json]:
    """Remove stray markup where the value's end is plain. Raise `Unreadable` where more was swallowed, or in doubt."""
    return {key: _cleaned_deeply(value, key, 0, tools, messages) for key, value in arguments.items()}


def _cleaned_deeply(value: Json, key: str, depth: int, tools: OfferedTools, messages: Json) -> Json:
    if isinstance(value, str):
        return _cleaned(value, key, tools, messages) if "<" in value else value
    if isinstance(value, list) and depth < MAX_DEPTH:
        return [_cleaned_deeply(item, key, depth + 1, tools, messages) for item in value]
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {name: _cleaned_deeply(item, name, depth + 1, tools, messages) for name, item in value.items()}
    return value


def _cleaned(value: str, key: str, tools: OfferedTools, messages: Json) -> str:
    if _QUOTE in value and value != _QUOTE and _MISPLACED_QUOTE.search(value):
        signs = [_QUOTE]
        inside = value.removeprefix(_QUOTE).removesuffix(_QUOTE)
        is_plain = value == _QUOTE + inside + _QUOTE and _QUOTE not in inside
    elif stray := _stray_tag(value, key, tools):
        element = stray["key"] or stray["element"]
        signs = [stray[0], f"<{element}>", f"<{element} "] if element else [stray[0]]  # an earlier call may open it
        inside = value[: stray.start()].removesuffix("\n")
        is_plain = bool(_PLAIN_LINE.fullmatch(inside) and _ONLY_CLOSERS.fullmatch(value, stray.start()))
    else:
        return value
    if any(_is_in_conversation(sign, messages) for sign in signs):
        return value
    if is_plain:
        return inside
    raise Unreadable(f"the value of {key!r} holds {signs[0]}, which looks like a part of the call's own syntax", 0)


def _stray_tag(value: str, key: str, tools: OfferedTools) -> re.Match[str] | None:
    """Find a closer with no opener, or else the opener of an offered tool or parameter that is never closed."""
    depths: Counter[str] = Counter()
    unclosed: dict[str, re.Match[str]] = {}
    for tag in _TAG.finditer(value):
        # A part of a document may close any element, even one that is named like its parameter.
        if tag["key"] and (tag["key"] != key or CONTENT_KEY.search(key)):
            continue
        element = tag["element"] or tag["key"] or "tool_call"
        is_placed = tag.start() > 0 and not value.endswith(_QUOTING, 0, tag.start())
        if not (tag["closes"] or tag["closes_key"] or tag["token"]):
            depths[element] += 1
            if is_placed and (tag["name"] in tools.schemas or tools.has_parameter(tag["name"])):
                unclosed.setdefault(element, tag)
        elif depths[element]:
            depths[element] -= 1
            unclosed.pop(element, None)
        elif is_placed and _follows_a_value(value, tag):
            return tag
    return next(iter(unclosed.values()), None)


def _follows_a_value(value: str, closer: re.Match[str]) -> bool:
    """Whether the value ends there, or the call's syntax goes on. In a document, text or its own tags follow."""
    after = _TAG_OR_END.match(value, closer.end())
    if not after or not after[0].strip():
        return after is not None
    following = _TAG.match(value, after.end() - 1)
    return following is not None and not following["key"]


def _is_in_conversation(tag: str, messages: Json) -> bool:
    """Say whether any message holds the tag. A system prompt that teaches the syntax does not count."""
    said = [each for each in messages or () if isinstance(each, dict) and each.get("role") != "system"]
    escaped = tag.replace('"', '\\"')  # as in the arguments of an earlier call
    return any(tag in text or escaped in text for text in _strings(said))


def _strings(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), str):
            yield item
        elif isinstance(item, dict | list):
            pending += item.values() if isinstance(item, dict) else item
