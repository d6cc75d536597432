"""Calls in unknown syntaxes, grouped by their shape, with a draft rule for each shape that one can read."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.adapters.wire.messages import name_of
from callmend.bench.traces import TraceReply
from callmend.parsers import RuleError, Rules
from callmend.turn.gate import decide
from callmend.turn.values import Output, Request
from callmend.turn.values.policy import Policy

_MOST_SHAPES = 200
_LONGEST = 1000
_MARKER = r"[^\w\s\"'.,!?]"  # punctuation that neither a value nor a sentence ends with
_MARKER_LINE = re.compile(rf"(?:{_MARKER}+ ?\w{{0,20}} ?{_MARKER}*|[A-Z_]{{2,20}}(?: [A-Z]+)?:?)")
_LEAD = re.compile(r"(?:\S{1,24} ){0,2}\S{0,24}\Z")
_CLOSE = re.compile(rf"\s*(?:(?<=\s)[A-Z_]{{3,}}|{_MARKER}+(?:/?[A-Za-z_]+{_MARKER}+)?)\Z")
_TAG = re.compile(r"<+[^<>\n]{1,30}>+|\[+[^\[\]\n]{1,30}\]+|\{+[^{}\n]{1,30}\}+")
_OPEN_TAG = re.compile(r"[<\[{]+[^<>\[\]{}]*\Z")
_SIGIL = re.compile(r"""(?:--|(?:[-*] )?\*\*|[-*] |["'`:@#$])?\Z""")


class Sighting(NamedTuple):
    """One call, with `lead` before the name, `gap` before the first key, and `link` before that one's value."""

    where: str
    tool: Json
    text: str
    lead: str
    gap: str
    link: str
    separator: str  # with what opens the second key, if there is one
    rest: str  # from the first value on
    close: str

    @property
    def shape(self) -> str:
        return f"{self.lead}{{name}}{self.gap}{{key}}{self.link}{{value}}…{self.close}"


def sighting(match: re.Match[str], reply: TraceReply) -> Sighting:
    """`match` is from `unknown_call`."""
    text, link = match.string, match["link"]
    tool = next(tool for tool in objects(reply.request["tools"]) if name_of(tool).endswith(match["name"]))
    *above, line = text[max(0, match.start() - 200) : match.start()].split("\n")
    lead = _found(_LEAD, re.split(r"(?<=[a-z]{2}[.!?]) ", line)[-1]).lstrip()
    if above and not lead and _MARKER_LINE.fullmatch(above[-1]):
        lead = f"{above[-1]}\n"

    properties = dig(tool, "function", "parameters", "properties")
    key = "|".join(map(re.escape, properties)) if properties else r"[a-z]\w{0,40}"
    next_key = re.compile(rf"(\W{{1,16}}(?:[A-Z]{{2,8}} )?)(?:{key}){re.escape(link.rstrip() or link)}")
    first, *below = text[match.end() : match.end() + _LONGEST].split("\n\n")[0].split("\n")
    lines = [first]
    for line in below:
        if not (next_key.search(f"\n{line}") or _MARKER_LINE.fullmatch(line.strip()) or not lines[-1].strip()):
            break
        lines.append(line)
    rest = "\n".join(lines).rstrip()
    separator = found[1].lstrip("\"'") if (found := next_key.search(rest)) else ""
    close = (
        f"\n{lines[-1].strip()}" if lines[1:] and _MARKER_LINE.fullmatch(lines[-1].strip()) else _found(_CLOSE, rest)
    )
    written = lead + match[0] + rest
    return Sighting(reply.where, tool, written, lead, match["gap"], link, separator, rest, close)


def _found(pattern: re.Pattern[str], text: str) -> str:
    return found[0] if (found := pattern.search(text[-80:])) else ""


@dataclass(frozen=True)
class Draft:
    """`rule` is a table for a rule file, or empty."""

    shape: str
    count: int
    where: str
    sample: str
    rule: str


class Syntaxes:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._samples: dict[str, Sighting] = {}

    def add(self, seen: Sighting) -> None:
        if seen.shape in self._samples or len(self._samples) < _MOST_SHAPES:
            self._counts[seen.shape] += 1
            if not self._samples.setdefault(seen.shape, seen).separator and seen.separator:
                self._samples[seen.shape] = seen  # it shows more of the syntax

    @cached_property
    def drafts(self) -> list[Draft]:
        """The commonest first."""
        ranked = enumerate(((self._samples[shape], count) for shape, count in self._counts.most_common()), 1)
        return [
            Draft(seen.shape, count, seen.where, seen.text, _rule(seen, f"draft-{n}")) for n, (seen, count) in ranked
        ]


def _rule(seen: Sighting, name: str) -> str:
    """The first guess that loads, and reads the very call that it was derived from."""
    for guess in _guesses(seen):
        table = {"name": name} | {key: value for key, value in guess.items() if value}
        rule = "[[rule]]\n" + "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items()
        )
        try:
            policy = Policy(Rules.builtin().with_file(rule, name))
        except RuleError:
            continue
        calls = decide(Request({"tools": [seen.tool]}, policy), Output(seen.text)).calls
        if [call.rule for call in calls] == [name] and calls[0].arguments:
            return rule
    return ""


def _guesses(seen: Sighting) -> Iterator[dict[str, str]]:
    lead, gap, link, close = seen.lead, seen.gap, seen.link, seen.close

    def guess(grammar: str, after_name: str, **keys: str) -> Iterator[dict[str, str]]:
        if (lead + after_name).strip(" \n`*,"):  # a rule from a file needs a marker besides the name
            yield {"grammar": grammar, "open": f"{lead}{{name}}{after_name}".strip(), **keys}

    start = f"{lead}get_weather{gap}city{link}Paris"
    if (opener := _found(_OPEN_TAG, gap)) and len(tags := _TAG.findall(seen.rest)) > 1:
        argument, sample = f"{opener}{{key}}{link}{{value}}{tags[0]}", start + tags[0] + tags[-1]
        yield from guess("tagged", gap.removesuffix(opener), argument=argument, close=tags[-1], sample=sample)

    sigil = _found(_SIGIL, seen.separator or gap)
    after_name = gap.removesuffix(sigil)
    between = seen.separator.removesuffix(sigil) if seen.separator else after_name
    if "\n" in between:
        after_name, separator = after_name.partition("\n")[0], ""
    else:
        is_plain = not seen.separator and between.strip() not in ("|", ";", "&", "")
        separator = "," if is_plain else between.strip() or " "
        after_name = "" if after_name.strip() == separator else after_name
    argument = f"{sigil}{{key}}{link}{{value}}"
    for end in dict.fromkeys((close, "")):
        yield from guess(
            "pairs", after_name, argument=argument, separator=separator, close=end.strip(), sample=start + end
        )
