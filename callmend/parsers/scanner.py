"""A reply as it streams: prose goes on at once, and what may be a call is held until the reply ends."""

import re
from dataclasses import replace

from .context import Context
from .intent.policy import rules_out
from .intent.runaways import LOOP, loop_end
from .intent.verdict import Verdict
from .results import Result
from .scan.candidates import Candidate
from .scan.content import is_stray_marker, unframed
from .scan.finder import Finder
from .scan.groups import read_groups
from .syntax.reading import Source
from .syntax.tools import short

_FIRST_LOOK, _LAST_LOOK = 100, 130_000  # the lengths between which a stream is checked for a loop
_MARKER_LOOP = re.compile(rf"(?:<\|?\w{{1,20}}_call\|?>\s*){{{LOOP}}}")


class Scanner:
    """Reads one reply. The result is the same however the text is cut into chunks."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._finder = self._new_finder()
        self._chunks: list[str] = []
        self._candidates: list[Candidate] = []
        self._length = self._released = self._scanned = 0
        self._holding = self._gave_up = self._looping = False
        self._next_look = _FIRST_LOOK

    def feed(self, text: str) -> str:
        """Take the next chunk, and return the text that can be forwarded now."""
        holds_nothing = self._released == self._length
        self._chunks.append(text)
        self._length += len(text)
        if self._gave_up or (holds_nothing and not self._holding and self._finder.is_prose(text)):
            self._released = self._length
            return text
        released = "" if self._holding else self._scan(text)
        if self._holding and self._length - self._released > self._context.max_held:
            released += "".join(self._chunks)[self._released :]
            self._released, self._gave_up = self._length, True
        return released

    @property
    def is_looping(self) -> bool:
        """Whether the reply so far repeats one call or its marker without end, so that more of it would change nothing.

        The text is read again each time that it has grown by a quarter, so asking after every chunk stays linear.
        """
        if self._holding and not self._looping and self._next_look <= self._length < _LAST_LOOK:
            text, tools = "".join(self._chunks), self._context.tools
            self._next_look = self._length * 5 // 4
            if _MARKER_LOOP.search(text[-400:]):
                self._looping = True
            elif any(text.count(short(name)) >= LOOP for name in tools.schemas):
                finder = self._new_finder()
                groups = read_groups(Source(text, tools, cut=True), finder, said=self._context.history.said)
                self._looping = loop_end(groups) is not None
        return self._looping

    def finish(self, finish_reason: str | None = "stop", reasoning: str = "", *, beside_calls: bool = False) -> Result:
        """Decide, with the whole reply in view. `reasoning` is the engine's separate reasoning text.

        `beside_calls` says that the engine has parsed calls itself, so a marker or frame that it left over is dropped.
        """
        text, cut = "".join(self._chunks), finish_reason == "length"
        if self._gave_up or (
            self._released == self._length and not self._candidates and (text.strip() or not reasoning)
        ):
            return Result(text)
        if reasoning and not text.strip():
            self._finder, self._candidates = self._new_finder(), []
            self._finder.thinking = True
            return replace(self._decide(reasoning, cut), content=text, tail=text[self._released :], dropped="")
        self._catch_up(len(self._chunks))
        result = self._decide(text, cut)
        if beside_calls and not result.calls and (self._finder.framed or is_stray_marker(result.tail)):
            tail = unframed(result.tail) if self._finder.framed else ""
            return replace(result, content=text[: self._released] + tail, tail=tail)
        return result

    def _new_finder(self) -> Finder:
        context = self._context  # its history is not read until a candidate needs it
        return Finder(
            context.tools,
            context.rules.lexicon,
            context.rules.names,
            lambda candidate: rules_out(context.history, context.habit, candidate),
            lambda: context.history.prefill,
        )

    def _decide(self, text: str, cut: bool) -> Result:
        context, source = self._context, Source(text, self._context.tools, cut)
        groups = read_groups(source, self._finder, self._candidates, context.history.said)
        verdict = Verdict(source, context.echo_check, context.habit, context.needs_marker)
        verdict.judge(groups)
        content, dropped = text, ""
        if calls := verdict.calls:
            content = text[: calls[0].span[0]]
            content = unframed(content) if self._finder.framed else content
            starts = [call.span[0] for call in calls[1:]] + [len(text)]
            dropped = "".join(text[call.span[1] : start] for call, start in zip(calls, starts, strict=True))
        return Result(content, tuple(calls), tuple(verdict.refusals), dropped, content[self._released :])

    def _catch_up(self, count: int) -> None:
        """Show the finder the prose among the first `count` chunks that took the short cut."""
        if self._scanned < count and not self._holding:
            self._finder.skip("".join(self._chunks[self._scanned : count]))
        self._scanned = len(self._chunks)

    def _scan(self, text: str) -> str:
        finder = self._finder
        self._catch_up(len(self._chunks) - 1)
        finder.add(text)
        while (candidate := finder.next(final=False)) is not None:
            self._candidates.append(candidate)
            if candidate.live:
                break
        self._holding = candidate is not None or finder.framed
        settled = 0 if finder.framed else candidate.start if candidate else finder.settled()
        start, self._released = self._released, max(self._released, settled)
        return finder.between(start, self._released)
