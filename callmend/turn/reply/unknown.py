"""A call in a syntax that no rule reads."""

import re
from functools import lru_cache

from callmend.adapters.wire.jsontext import Json, dig
from callmend.adapters.wire.messages import name_of

# What stands between a name and its first parameter is punctuation, with few words: a sentence has more, or an end.
_MARKS = r"(?:(?![.!?]\s)[\W_]){1,16}"
_GAP = rf"{_MARKS}(?:[^\W\d_]{{1,12}}{_MARKS}){{0,%d}}?"
_LINK = r"""["'`*]{0,2}(?:[ \t]?[^\w\s"'`*.,;!?/(){}\[][^\w\s"'`{\[(<]{0,3}[ \t]{0,2}|[(\[{])"""
_VALUE = r"""\s{0,9}["'`{\[(<]{0,3}[\w/.~$-]"""
_SIGIL = r"(?<=--)|(?<=\s[:@#$])"  # before a key that needs only a space after it
_ANY_KEY = r"(?!description|parameters)[a-z]\w{0,40}"  # those two would be a tool's definition
_SENTENCE = re.compile(r"[`*,:]* [a-zA-Z ,:]*[a-z][ ,:`*]+")
_DASHES = ("-", "–", "—", "’", "”", "…")
_LEAD_WORDS = 3
_MOST_MENTIONS = 20


def unknown_call(text: str, tools: list[Json]) -> re.Match[str] | None:
    """A tool's `name`, a `gap`, the `key` of a parameter and its `link` to a value, as a syntax would have them.

    The name stands near the start of its line or sentence. For a tool that takes any arguments, any word is a key.
    """
    for tool in tools:
        name = name_of(tool)
        short = name.rpartition("__")[2]
        if not short or short not in text:
            continue
        schema = dig(tool, "function", "parameters")
        keys = tuple(found) if isinstance(found := dig(schema, "properties"), dict) else ()
        if keys or dig(schema, "additionalProperties") is True:
            matches = _pattern(name, short, keys).finditer(text)
            for _, match in zip(range(_MOST_MENTIONS), matches, strict=False):
                if _is_syntax(match):
                    return match
    return None


@lru_cache(maxsize=256)
def _pattern(name: str, short: str, keys: tuple[str, ...]) -> re.Pattern[str]:
    key = "|".join(map(re.escape, sorted(keys, key=len, reverse=True))) or _ANY_KEY
    return re.compile(
        rf"(?<![\w-])(?P<name>{re.escape(name)}|{re.escape(short)})(?!\w)(?P<gap>{_GAP % (2 if keys else 1)})"
        rf"(?P<sigil>{_SIGIL})?(?P<key>(?i:{key}))(?!\w)(?P<link>{_LINK}|(?(sigil) |(?!)))(?={_VALUE})"
    )


def _is_syntax(match: re.Match[str]) -> bool:
    text, start, gap, link = match.string, match.start(), match["gap"], match["link"]
    lead = re.split(r"\n|(?<=\w)[.!?:]\s", text[max(0, start - 200) : start])[-1]
    if len(re.findall(r"[^\W\d_]+", lead)) > _LEAD_WORDS:
        return False
    is_worded = _SENTENCE.fullmatch(gap) or (gap == " " and lead[-2:-1].islower() and match["name"].isalpha())
    mark = link.strip(" \t\"'`*")
    return bool(mark or match["sigil"] is not None) and mark not in _DASHES and not (is_worded and mark == ":")
