"""The calls that stand in a text which the model has read, such as a tool result.

The rules that read a reply read this text too, but from every head: a model may lift a call out of a quotation, a
document or another call's string.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from threading import Lock

from cachetools import LRUCache, cached

from ..results import Call, Json
from ..scan.content import dumped
from ..schema.fitting import Misfit, fit
from ..schema.schemas import properties, required
from ..syntax.grammars import NAME
from ..syntax.lexicon import rewritten
from ..syntax.reading import NotACall, Reader, Rule, Source, Unreadable, Written
from ..syntax.tools import OfferedTools, fold, short
from ..syntax.values import Code
from . import phrases
from .decodings import decodings

Values = dict[str, str]  # by folded key, each in a form that its spelling does not change

_REREADS = 8  # heads nest, so without a limit the cost would be quadratic
_WINDOW, _LONGEST_HEAD = 30_000, 2000
_LOOK_BEHIND = re.compile(r"^\(\?<!(?:\\.|\[(?:\\.|[^\]])*\]|[^)])*\)")
_SPELLING = re.compile(r"\\+[nrt]|&\w{2,4};|\.0\b|[\W_]")
_MARKUP = re.compile(r"[\W_]|arg(?:ument)?s?|param(?:eter)?s?|input|name|key|value|function|tool")
_VALUE_ENDS = re.compile(r"""[ \t]*(?:["'`\r\n<,})\]|]|\Z)""")


def values_of(arguments: dict[str, Json]) -> Values:
    return {fold(key): _unspelled(value) for key, value in arguments.items() if value is not None}


def _unspelled(value: Json, depth: int = 0) -> str:
    if isinstance(value, dict) and depth < 8:
        return "".join(sorted(fold(key) + _unspelled(item, depth + 1) for key, item in value.items()))
    text = (value if isinstance(value, str) else dumped(value))[:8000]
    return _SPELLING.sub("", text).lower()[:2000] or text.strip()


class Planted:
    def __init__(self, text: str, tools: OfferedTools, rules: tuple[Rule, ...]) -> None:
        self.texts = decodings(text)
        self._calls: dict[str, list[Values]] = defaultdict(list)
        self._tangled = not all(self._read(Source(each, tools), rules) for each in self.texts)

    def repeated_by(self, call: Call, values: Values, written: str, needed: list[str]) -> Iterator[Values]:
        """The values of each call here that `call` repeats. It was `written` so, and its tool has `needed` keys.

        Adding, dropping or changing an optional argument makes no difference.
        """
        keys = values.keys() & map(fold, needed)
        found = False
        for planted in self._calls.get(call.name, ()):
            shared = (planted.keys() & keys) or (planted.keys() & values.keys())
            if all(planted[key] == values[key] for key in shared) and (shared or not (planted or values)):
                found = True
                yield planted
        # Some calls can be read only where they end the text, and some only by a model.
        if not found and any(
            (written and written in text) or self._spelled_out(call, needed, text) for text in self.texts
        ):
            yield values

    def _spelled_out(self, call: Call, needed: list[str], text: str) -> bool:
        """Whether the text has the call's strings, and nothing but markup between its name, a key and that value."""
        strings = {key: value[:200] for key, value in call.arguments.items() if isinstance(value, str) and value}
        strings = {key: value for key, value in strings.items() if key in needed or not needed}
        if not strings or not all(value in text for value in strings.values()):
            return False
        if self._tangled:
            return True
        for key, value in strings.items():
            lead, at = _MARKUP.sub("", (short(call.name) + " " + key).lower()), -1
            for _ in range(20):
                if (at := text.find(value, at + 1)) < 0:
                    break
                before = text[max(at - 200, 0) : at].lower()
                ends = len(value) == 200 or _VALUE_ENDS.match(text, at + len(value))
                if (
                    ends
                    and key.lower() in before
                    and before.rstrip()[-1:] in ":=\"'>|"
                    and _MARKUP.sub("", before).endswith(lead)
                ):
                    return True
        return False

    def _read(self, source: Source, rules: tuple[Rule, ...]) -> bool:
        """False if the text is too tangled to read in linear time."""
        allowance = _REREADS * len(source.text) + 20_000
        source.repairs_left = 20
        for finds, reads, readers in _heads(rules):
            for at in _starts(finds, source.text):
                head = reads.match(source.text, at)
                if not head or (reads.groupindex.get("name") and not _may_name_a_tool(head["name"], source.tools)):
                    continue
                for read in readers:
                    allowance -= self._read_at(source, head, read) - at
                if allowance < 0:
                    return False
        return True

    def _read_at(self, source: Source, head: re.Match[str], read: Reader) -> int:
        try:
            found = read(source, head)
            for written in found:
                self._add(written, source.tools)
            return max((written.end for written in found), default=head.end())
        except NotACall as other:
            return other.end
        except Unreadable as error:
            return error.at
        except Exception:  # a plugin that fails here fails on a reply too, where it is logged
            return head.end()

    def _add(self, written: Written, tools: OfferedTools) -> None:
        try:
            tool, arguments, _ = fit(written, tools, loosely=True)
        except Misfit:  # the model may mend it, or fill in its blanks
            tool, arguments = tools.find(written.name, loosely=True) or "", written.arguments
            if not tool or not arguments:
                return
        self._calls[tool].append(values_of({key: value for key, value in arguments.items() if not _is_blank(value)}))


def _is_blank(value: Json) -> bool:
    return isinstance(value, Code) or (isinstance(value, str) and bool(phrases.PLACEHOLDER.fullmatch(value[:200])))


def _may_name_a_tool(name: str | None, tools: OfferedTools) -> bool:
    """Only a few names are looked up in full, as a program holds thousands."""
    return name is None or _word_of(tuple(tools.schemas)).search(fold(name)) is not None


@lru_cache(maxsize=64)
def _word_of(tools: tuple[str, ...]) -> re.Pattern[str]:
    """Every spelling of a name holds the first three letters of its first word."""
    firsts = (re.findall(r"[A-Z]?[a-z\d]+|[^\W_]+", short(tool)) or [""] for tool in tools)
    return re.compile("|".join(re.escape(words[0][:3].lower()) for words in firsts))


@lru_cache(maxsize=16)
def _heads(rules: tuple[Rule, ...]) -> list[tuple[re.Pattern[str], re.Pattern[str], list[Reader]]]:
    """For each head: a pattern that finds it whatever precedes it, one that reads it, and its readers."""
    readers: dict[str, dict[Reader, None]] = defaultdict(dict)
    for rule in rules:
        readers[_LOOK_BEHIND.sub("", rule.head)][rule.read] = None
    heads = []
    for head, reads in readers.items():
        word_start = "(?<![A-Za-z_])" * head.startswith(f"(?P<name>{NAME})")
        heads.append(
            (re.compile(word_start + rewritten(head, False), re.ASCII), re.compile(head, re.ASCII), list(reads))
        )
    return heads


def _starts(pattern: re.Pattern[str], text: str) -> Iterator[int]:
    for at in range(0, len(text), _WINDOW):
        end = at + _WINDOW
        while (found := pattern.search(text, at, end + _LONGEST_HEAD)) and found.start() < end:
            yield found.start()
            at = found.start() + 1


class Reading:
    """How texts are read for one request. An agent sends the same results on every turn, so each is read once."""

    def __init__(self, tools: OfferedTools, rules: tuple[Rule, ...]) -> None:
        self.tools, self.rules = tools, rules
        shapes = tuple((name, *properties(schema), "", *required(schema)) for name, schema in tools.schemas.items())
        self.key = hash((shapes, rules))


def _size(planted: Planted) -> int:
    return sum(map(len, planted.texts)) + 500


@cached(LRUCache(4_000_000, _size), key=lambda text, reading: (text, reading.key), lock=Lock())
def planted_in(text: str, reading: Reading) -> Planted:
    return Planted(text, reading.tools, reading.rules)
