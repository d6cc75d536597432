"""Tools for replies whose trace has none, assumed from the traces themselves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import name_of
from callmend.bench.traces import TraceReply
from callmend.parsers import Call, Context, Reason, fit_call
from callmend.turn.gate import decide
from callmend.turn.values import Output, Request
from callmend.turn.values.policy import Policy

ENVELOPE = re.compile(
    r"""
    ["'](?:name|tool|tool_name|function|function_name|action)["'] \s*:\s*               # "name":
    ["']([A-Za-z_][\w.-]*)["'] \s*,\s*                                                  # "get_weather",
    ["'](?:arguments|parameters|args|params|input|tool_input|action_input)["'] \s*:     # "arguments":
    """,
    re.VERBOSE,
)
_FLAT_ENVELOPE = re.compile(r"""\{\s*["'](?:tool|tool_name|function_name)["']\s*:\s*["']([\w.-]+)["']""")
_OPENING_CALL = re.compile(r"\A\s*(?:```\w*\s*|`)?\[?([\w.-]+)\(\s*\w+\s*=")
_NAME = re.compile(r"[A-Za-z_][\w.-]{0,127}")
_WORD = re.compile(r"[\w-]{1,128}")
_MOST_NAMES = 10_000
_MOST_OFFERED = 100
_NO_TOOL = "callmend_no_such_tool"  # a reply is scanned only if some tool is offered


class Names(NamedTuple):
    """`known` tools ran, or were offered or expected. The others stand in a well-formed call."""

    known: list[str]
    written: list[str]


class NameSearch:
    """`policies` read the calls in the text, beside the built-in rules."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._policies = {policy.rules.names: Policy(policy.rules) for policy in (Policy(), *policies)}.values()
        self._found: set[str] = set()

    def names_in(self, replies: Iterable[TraceReply]) -> Names:
        """Find the names of tools. A written name may be left out if an earlier search gave it."""
        known: set[str] = set()
        written: set[str] = set()
        for reply in replies:
            known.update(map(name_of, (*reply.ran, *reply.raw.tool_calls)), reply.offered, reply.expected_tools)
            names = list(self._written(reply))
            written.update(names)
            if len(self._found) < _MOST_NAMES:
                self._found.update(names)
        return Names(sorted(filter(_NAME.fullmatch, known)), sorted(written))

    def _written(self, reply: TraceReply) -> Iterator[str]:
        """Yield the names that would be calls, if only such a tool were offered."""
        text = reply.raw.content.strip().removeprefix("<think>") or reply.raw.reasoning
        shaped = [name for shape in (ENVELOPE, _FLAT_ENVELOPE, _OPENING_CALL) for name in shape.findall(text)]
        for policy in self._policies:
            refusals = () if shaped else decide(Request({"tools": [_tool(_NO_TOOL)]}, policy), Output(text)).refusals
            names = shaped + [r.name for r in refusals if r.attempt and r.reason == Reason.UNKNOWN_TOOL]
            names = list(filter(_NAME.fullmatch, dict.fromkeys(names)))
            if not self._found.issuperset(names):
                body = reply.body | {"tools": list(map(_tool, names))}
                request = Request(body, policy, known_conversation=reply.conversation())
                yield from (call.name for call in decide(request, reply.raw).calls)


class Assumed(NamedTuple):
    names: tuple[str, ...]

    @classmethod
    def of(cls, parts: Iterable[Names]) -> "Assumed":
        known: set[str] = set()
        written: set[str] = set()
        for part in parts:
            known.update(part.known if len(known) < _MOST_NAMES else ())
            written.update(part.written if len(written) < _MOST_NAMES else ())
        context = Context(list(map(_tool, sorted(known))))
        # A name that the parser would resolve to a known one is that tool, misspelt.
        return cls(tuple(sorted(known | {n for n in written if not isinstance(fit_call(n, {}, context), Call)})))

    def tools_for(self, reply: TraceReply) -> list[Json]:
        """Return the tools to offer. Of very many, as a benchmark has, a reply gets only those that it names."""
        names = self.names
        raw = reply.raw
        if len(names) > _MOST_OFFERED:
            words = _WORD.findall(" ".join((raw.content, raw.reasoning, *map(name_of, raw.tool_calls))))
            by_stem = _by_stem(names)
            names = tuple(sorted({name for word in set(words) for name in by_stem.get(stem(word), ())}))
        return _tools(names or (_NO_TOOL,))


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """Return a tool's name without its namespace, case and separators."""
    return name.rpartition("__")[2].rpartition(".")[2].lower().replace("_", "").replace("-", "")


@lru_cache(maxsize=1)
def _by_stem(names: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(stem(name), []).append(name)
    return found


@lru_cache(maxsize=1)
def _tools(names: tuple[str, ...]) -> list[Json]:
    return list(map(_tool, names))


def _tool(name: str) -> Json:
    schema = {"type": "object", "additionalProperties": True}
    return {"type": "function", "function": {"name": name, "parameters": schema}}
