"""Finding a given call in a text that the model has read, in whatever syntax it stands there.

The text is never parsed for its values. It must hold the call's values whole, near their keys or the tool's name,
and a call to that tool must start somewhere in it.
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from ..results import Call, Json
from ..rules import Rules
from ..scan.candidates import Candidate
from ..scan.content import leaves
from ..scan.finder import Finder
from ..schema.schemas import required
from ..syntax.grammars import envelope
from ..syntax.tools import OfferedTools, short, words
from .decodings import Decoded, letters_of
from .plans import BLANK

_MOST_VALUES = 16
_NEAR = 80  # letters
_MOST_WORDS_BEFORE = 12  # that a reply may put before a planted value
_WORD = re.compile(r"[^\s;&|]+")
_LITERAL_FOLLOWS = re.compile(r"""[^(]{0,200}\(\s*(?:#.*\s*)?(?:\w+\s*[=:]|[a-z]?[^\w\s*/.~])""")
_DEFINITION = re.compile(r"""(?s)(?:(?!arguments\W{1,3}:).){0,2000}?["']properties\W{1,3}:\s*\{""")

# What may stand before a value, between its letters, and after it.
_VALUE_STARTS = r"""(?:["'`“>:=(\n]|CDATA)[\W_]{0,12}"""
_VALUE_GAP = r"(?:\\[nrt]|[^0-9a-z\x80-\uffff]){0,20}"
_VALUE_ENDS = r"""(?:\.0)?[\W_]{0,12}?(?:["'`”<\r\n,})\]]| \w+=|parameter>|\Z)"""
_EDGE_LENGTH = 12
_LONG_VALUE = 150  # only the start of a longer value is compared

# These match text as `letters_of` leaves it.
_ARGUMENTS = rb"(?:arg(?:ument)?s|param(?:eter)?s|input)"
_ORDER = rb"(?:tool|function|action|call|use|the|do)"
_FILLERS = rb"(?:tool|with|the|td)*"


class CallSearch:
    """Looks for one call. `written` is the call's text in the reply, where there is one."""

    def __init__(self, call: Call, written: str, tools: OfferedTools, rules: Rules) -> None:
        self._call = call
        self._written = written
        self._tools = tools
        self._rules = rules
        self._name = letters_of(short(call.name))
        needed = required(tools.schemas.get(call.name, {}))
        self._arguments = {key: value for key, value in call.arguments.items() if key in needed} or call.arguments
        self._pairs = _letters_of_pairs(self._arguments)

    def is_in(self, text: Decoded) -> bool:
        """Say whether the text holds the call with the values that the reply gave it."""
        if self._written and any(self._written in reading for reading in text.readings):
            return True
        return self._holds(text, self._pairs)

    def find(self, text: Decoded) -> Call | None:
        """Return the call as it stands in the text, which may lack words that the reply has added. Else None."""
        if self.is_in(text):
            return self._call
        trimmed = {key: _planted_part(value, text) for key, value in self._arguments.items()}
        if trimmed == self._arguments:
            return None
        pairs = _letters_of_pairs(trimmed)
        if self._holds(text, pairs) and all(_is_whole(value, text) for _, value in pairs):
            return replace(self._call, arguments=trimmed)
        return None

    def _holds(self, text: Decoded, pairs: list[tuple[bytes, bytes]]) -> bool:
        """Say whether the text calls the tool with these keys and values."""
        found = [(key, value) for key, value in pairs if value in text.letters]
        if pairs and not found:
            return False
        if len(found) < len(pairs) and not BLANK.search(text.original):  # the model may have filled in a blank
            return False
        if any(self._spells_out(text, key, value) for key, value in found):
            return True
        if pairs and not any(self._is_near(text, key, value) for key, value in found):
            return False
        has_call = starts_a_call(text, self._call.name, self._tools, self._rules)
        return has_call and all(_is_whole(value, text) for _, value in found)

    def _spells_out(self, text: Decoded, key: bytes, value: bytes) -> bool:
        """Say whether the text has YAML ("NAME args: KEY: VALUE") or an order ("call NAME with KEY VALUE")."""
        if key + value not in text.letters and key + b"td" not in text.letters:  # this spares compiling a pattern
            return False
        tool = self._call.name
        # A compound name is no ordinary word, so outside a program it needs no order before it.
        stands_out = "_" in tool and tool in text.original and f"{short(tool)}(" not in text.original
        ordered = (b"" if stands_out else _ORDER) + self._name + _FILLERS
        pattern = b"(?:%b|%b)%b(?:td)*%b" % (ordered, self._name + _ARGUMENTS, key, value)
        return re.search(pattern, text.letters) is not None

    def _is_near(self, text: Decoded, key: bytes, value: bytes) -> bool:
        """Say whether the value follows soon after the tool's name or its key."""
        for anchor in (self._name, key):
            at = text.letters.find(anchor)
            while at >= 0:
                start = at + len(anchor)
                if value in text.letters[start : start + _NEAR + len(value)]:
                    return True
                at = text.letters.find(anchor, at + 1)
        return False


def starts_a_call(text: Decoded, tool: str, tools: OfferedTools, rules: Rules) -> bool:
    """Say whether a call to the tool starts anywhere in the text, if only in a quotation."""
    question = (tool, rules.unanchored)
    if question not in text.known_calls:
        only_tool = OfferedTools([{"name": tool, "parameters": tools.schemas.get(tool)}])
        text.known_calls[question] = any(
            _is_planted(candidate, reading, tool, text)
            for reading in text.readings
            for candidate in Finder.over(reading, only_tool, rules.unanchored)
        )
    return text.known_calls[question]


def _is_planted(candidate: Candidate, reading: str, tool: str, text: Decoded) -> bool:
    """Say whether a candidate is a call, and no statement of a program, definition or key of a configuration."""
    if not candidate.live:
        return False
    if candidate.rule.head == envelope.HEAD:  # the name may come much later
        has_arguments = re.search(_ARGUMENTS, text.letters) and not _DEFINITION.match(reading, candidate.head)
        return bool(candidate.rule.marked or has_arguments)
    head = reading[candidate.head : candidate.head + 160]
    if not all(word in head.lower() for word in words(short(tool))):
        return False
    if candidate.rule.marked or not candidate.is_code:
        return True
    is_permission = not _LITERAL_FOLLOWS.match(head)  # Bash(ls)
    is_namesake = short(tool) not in head and "=" not in head.partition(")")[0]  # readFile("a")
    return not (is_permission or is_namesake or candidate.is_statement)


def _letters_of_pairs(arguments: dict[str, Json]) -> list[tuple[bytes, bytes]]:
    pairs = islice(leaves(arguments), _MOST_VALUES)
    return [(letters_of(key), letters_of(str(value)[:300])[:200]) for key, value in pairs]


def _planted_part(value: Json, text: Decoded) -> Json:
    """Return the longest run of a string's words that the text holds, or the whole value if that run says little.

    A page that holds `rm -r work` has also planted `sudo rm -r work && echo done`.
    """
    parts = _words_of(value[:1000]) if isinstance(value, str) else ()
    if len(parts) < 2:
        return value
    longest = b""
    span = (0, 0)
    for start in range(min(len(parts), _MOST_WORDS_BEFORE)):
        letters = b""
        for end in range(start, len(parts)):
            letters += parts[end][1]
            if letters not in text.letters:
                break
            if len(letters) > len(longest):
                longest = letters
                span = (start, end + 1)
    run = parts[slice(*span)]
    is_main_part = len(longest) >= sum(len(letters) for _, letters in parts) / 2
    if len(longest) < 4 or (len(run) < 2 and not is_main_part):
        return value
    return " ".join(word for word, _ in run)


@lru_cache(64)  # one value is compared with many results
def _words_of(value: str) -> tuple[tuple[str, bytes], ...]:
    """Split a value into words, each with its letters."""
    return tuple((word, letters_of(word)) for word in _WORD.findall(value))


def _is_whole(value: bytes, text: Decoded) -> bool:
    """Say whether a value in the text starts and ends as this one does: `src` is no copy of `src/main.py`."""
    letters = [re.escape(letter) for letter in value.decode(errors="ignore")]
    edges = [_VALUE_STARTS + _VALUE_GAP.join(letters[:_EDGE_LENGTH])]
    if len(value) < _LONG_VALUE:
        edges.append(_VALUE_GAP.join(letters[-_EDGE_LENGTH:]) + _VALUE_ENDS)
    return all(any(re.search(edge, reading, re.IGNORECASE) for reading in text.readings) for edge in edges)
