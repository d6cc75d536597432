"""One call in an unknown syntax, cut into the pieces that a rule would describe."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.adapters.wire.messages import name_of
from callmend.bench.traces import TraceReply

_LONGEST_CALL = 1000  # characters
_MARKER = r"[^\w\s\"'.,!?]"  # punctuation that neither a value nor a sentence ends with
_MARKER_LINE = re.compile(rf"(?:{_MARKER}+ ?\w{{0,20}} ?{_MARKER}*|[A-Z_]{{2,20}}(?: [A-Z]+)?:?)")  # %%tool or END
_LEAD = re.compile(r"(?:\S{1,24} ){0,2}\S{0,24}\Z")  # up to three words
_CLOSE = re.compile(rf"\s*(?:(?<=\s)[A-Z_]{{3,}}|{_MARKER}+(?:/?[A-Za-z_]+{_MARKER}+)?)\Z")  # END, ;; or [/call]
_QUOTED_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"')
_SENTENCE_END = re.compile(r"(?<=[a-z]{2}[.!?]) ")


class Sighting(NamedTuple):
    """The pieces are named for this example: `RUN get_weather | city -> Cork | days -> 3 ;;`."""

    where: str
    answer: str  # the whole text that holds the call
    tools: list[Json]  # those that the text mentions
    call: str  # from `RUN` to `;;`
    name: str  # get_weather
    lead: str  # `RUN `
    gap: str  # ` | `, between the name and the first key
    keys: tuple[str, ...]  # city, days
    link: str  # ` -> `
    separator: str  # ` | `, before the second key, if there is one
    rest: str  # from `Cork` on
    close: str  # ` ;;`

    @property
    def shape(self) -> str:
        close = self.close.replace(self.name, "{name}")
        return f"{self.lead}{{name}}{self.gap}{{key}}{self.link}{{value}}…{close}"


def sighting(match: re.Match[str], reply: TraceReply) -> Sighting:
    """Cut up the call that `unknown_call` matched."""
    text = match.string
    tools = [tool for tool in objects(reply.body["tools"]) if name_of(tool).rpartition("__")[2] in text]
    tool = next(tool for tool in tools if name_of(tool).endswith(match["name"]))
    properties = dig(tool, "function", "parameters", "properties")
    parameters = list(properties) if isinstance(properties, dict) else []
    next_key = _key_pattern(parameters, match["link"])
    lead = _lead(text[max(0, match.start() - 200) : match.start()])
    lines = _lines_of_call(text[match.end() : match.end() + _LONGEST_CALL], next_key)
    rest = "\n".join(lines).rstrip()
    second_key = next_key.search(rest)
    later_keys = [
        found["key"]
        for found in next_key.finditer(_QUOTED_VALUE.sub(" ", rest))
        if parameters or found["separator"][-1] == match["gap"][-1]  # without a schema, `<<end>>` might pass for a key
    ]
    ends_in_marker_line = len(lines) > 1 and _MARKER_LINE.fullmatch(lines[-1].strip())
    return Sighting(
        where=reply.where,
        answer=text,
        tools=tools,
        call=lead + match[0] + rest,
        name=match["name"],
        lead=lead,
        gap=match["gap"],
        keys=(match["key"], *later_keys),
        link=match["link"],
        separator=second_key["separator"].lstrip("\"'") if second_key else "",
        rest=rest,
        close=f"\n{lines[-1].strip()}" if ends_in_marker_line else ending(_CLOSE, rest),
    )


def ending(pattern: re.Pattern[str], text: str) -> str:
    """Return what the pattern matches near the end of the text."""
    found = pattern.search(text[-80:])
    return found[0] if found else ""


def _key_pattern(parameters: Iterable[str], link: str) -> re.Pattern[str]:
    """Match a further key of the call, with the marks before it."""
    key = "|".join(map(re.escape, parameters)) or r"[a-z]\w{0,40}"
    escaped_link = re.escape(link.rstrip() or link)
    return re.compile(rf"(?P<separator>\W{{1,16}}(?:[A-Z]{{2,8}} )?)(?<!/)(?P<key>{key}){escaped_link}")


def _lead(before: str) -> str:
    """Return the marker before the tool's name, which may stand on the line above."""
    *above, line = before.split("\n")
    lead = ending(_LEAD, _SENTENCE_END.split(line)[-1]).lstrip()
    if above and not lead and _MARKER_LINE.fullmatch(above[-1]):
        return f"{above[-1]}\n"
    return lead


def _lines_of_call(text: str, next_key: re.Pattern[str]) -> list[str]:
    first, *below = text.split("\n\n")[0].split("\n")
    lines = [first]
    for line in below:
        is_first_value = not lines[-1].strip()
        if not (is_first_value or next_key.search(f"\n{line}") or _MARKER_LINE.fullmatch(line.strip())):
            break
        lines.append(line)
    return lines
