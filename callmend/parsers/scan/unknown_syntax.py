"""What a call looks like in any syntax, even one that no rule reads: a tool's name with no sentence around it."""

import re
from functools import lru_cache

from ..results import Json
from ..schema.schemas import properties
from ..syntax.tools import OfferedTools, words

LEAD_WORDS = 3  # so many words may stand before the name, as in `<use tool name=get_weather`
_MOST_MENTIONS = 20

_SIGNS = r"(?:(?![.!?]\s)[\W_]){1,16}"  # punctuation that does not end a sentence
_ANY_KEY = r"(?!description|parameters)[a-z]\w{0,40}"  # those two would be a tool's definition
_KEYED = r"""
    (?<![\w-]) (?P<name>%(names)s) (?!\w)
    (?P<gap> %(signs)s (?:[^\W\d_]{1,12} %(signs)s){0,%(words)d}? )    # ` | `, `][arg ` or ` WITH `
    (?P<sigil> (?<=--) | (?<=\s[:@\#$]) )?                             # --city or :city
    (?P<key>(?i:%(keys)s)) (?!\w)
    (?P<link>
        ["'`*]{0,2}
        (?: [ \t]? [^\w\s"'`*.,;!?/(){}\[] [^\w\s"'`{\[(<]{0,3} [ \t]{0,2}    # `=`, `": ` or ` -> `
          | [(\[{] )                                                   # city(Paris)
      | (?(sigil)\ |(?!))                                              # a space is enough after a sigil
    )
    (?= \s{0,9} ["'`{\[(<]{0,3} [\w/.~$-] )                            # a value begins
"""
_SENTENCE_BREAK = re.compile(r"\n|(?<=\w)[.!?:]\s")
_WORD = re.compile(r"[^\W\d_]+")
_WORDED_GAP = re.compile(r"[`*,:]* [a-zA-Z ,:]*[a-z][ ,:`*]+")  # get_weather requires city: ...
_DASHES = ("-", "–", "—", "’", "”", "…")
_OPENING_WORDS = {"begin", "start", "call", "tool", "use", "run", "execute", "invoke"}


def unknown_call(text: str, tools: Json) -> re.Match[str] | None:
    """Find the first place where the name of a tool is followed by a parameter and a value, as in a call.

    The match has the groups `name`, `gap`, `key` and `link`: `get_weather`, ` | `, `city` and ` -> `.
    """
    offered = OfferedTools(tools)
    for tool in offered.schemas:
        if spellings(tool)[-1] not in text or not (pattern := _keyed_pattern(tool, offered)):
            continue
        for _, match in zip(range(_MOST_MENTIONS), pattern.finditer(text), strict=False):
            if _is_syntax(match):
                return match
    return None


def has_keyed_value(text: str, start: int, end: int, tool: str, tools: OfferedTools) -> bool:
    """Say whether `text[start:end]` opens with the tool's name, a parameter and a value, as a call would."""
    pattern = _keyed_pattern(tool, tools)
    match = pattern.match(text, start, end) if pattern else None
    return match is not None and _is_syntax(match)


def tool_of_marker(marker: str, tools: OfferedTools) -> str | None:
    """Return the tool whose input a marker opens, as `Begin Patch` does for `apply_patch`.

    A marker that says "execute" and names no tool stands for a tool that the model made up, and is returned itself.
    """
    first, *rest = words(marker) or [""]
    if not rest or first not in _OPENING_WORDS:
        return None
    named = [tool for tool in tools.schemas if words(tool)[-len(rest) :] == rest]
    if len(named) == 1:
        return named[0]
    return marker if first in ("execute", "invoke") and " " not in marker else None


def spellings(tool: str) -> tuple[str, str]:
    """Return a tool's name with and without its namespace."""
    return tool, tool.rpartition("__")[2] or tool


def sentence_lead(text: str, at: int) -> str | None:
    """Return what stands before a name in its line or sentence, or None if that is more than a few words."""
    lead = _SENTENCE_BREAK.split(text[max(0, at - 200) : at])[-1]
    return lead if is_label(lead) else None


def is_label(text: str) -> bool:
    """Say whether the text before a name is too short to be a sentence, as `CALL ` and `Use tool: ` are."""
    return len(_WORD.findall(text)) <= LEAD_WORDS


def _keyed_pattern(tool: str, tools: OfferedTools) -> re.Pattern[str] | None:
    schema = tools.schemas[tool]
    keys = tuple(properties(schema))
    takes_any_key = schema.get("additionalProperties") is True
    return _compiled(tool, keys) if keys or takes_any_key else None


@lru_cache(maxsize=256)
def _compiled(tool: str, keys: tuple[str, ...]) -> re.Pattern[str]:
    parts = {
        "names": "|".join(map(re.escape, spellings(tool))),
        "keys": "|".join(map(re.escape, sorted(keys, key=len, reverse=True))) or _ANY_KEY,
        "signs": _SIGNS,
        "words": 2 if keys else 1,
    }
    return re.compile(_KEYED % parts, re.VERBOSE)


def _is_syntax(match: re.Match[str]) -> bool:
    """Tell a call from a sentence that happens to name a tool and one of its parameters."""
    lead = sentence_lead(match.string, match.start())
    sign = match["link"].strip(" \t\"'`*")
    has_link = bool(sign) or match["sigil"] is not None
    if lead is None or not has_link or sign in _DASHES:
        return False
    is_verb = match["gap"] == " " and lead[-2:-1].islower() and match["name"].isalpha()  # please read path: ...
    is_worded = is_verb or _WORDED_GAP.fullmatch(match["gap"])
    return not (is_worded and sign == ":")
