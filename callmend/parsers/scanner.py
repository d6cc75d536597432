"""A reply as it streams: prose goes on at once, and what may be a call is held until the reply ends."""

from dataclasses import replace
from functools import partial

from .context import Context
from .intent.verdict import Verdict, rules_out
from .results import Result
from .scan.candidates import Candidate
from .scan.content import unframed
from .scan.finder import Finder
from .scan.groups import read_groups
from .syntax.reading import Source


class Scanner:
    """Reads one reply. The result is the same however the text is cut into chunks."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._finder = self._new_finder()
        self._chunks: list[str] = []
        self._candidates: list[Candidate] = []
        self._length = self._released = self._scanned = 0
        self._holding = self._gave_up = False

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

    def finish(self, finish_reason: str | None = "stop", reasoning: str = "") -> Result:
        """Decide, with the whole reply in view. `reasoning` is the engine's separate reasoning text."""
        text, cut = "".join(self._chunks), finish_reason == "length"
        if self._gave_up:
            return Result(text)
        if reasoning and not text.strip():
            self._finder, self._candidates = self._new_finder(), []
            self._finder.thinking = True
            return replace(self._decide(reasoning, cut), content=text, tail=text[self._released :], dropped="")
        if self._released == self._length and not self._candidates:
            return Result(text)
        self._catch_up(len(self._chunks))
        return self._decide(text, cut)

    def _new_finder(self) -> Finder:
        context = self._context
        return Finder(context.tools, context.rules.lexicon, context.rules.names, partial(rules_out, context.history))

    def _decide(self, text: str, cut: bool) -> Result:
        context, source = self._context, Source(text, self._context.tools, cut)
        groups = read_groups(source, self._finder, self._candidates, context.history.said)
        verdict = Verdict(source, context.history, context.needs_marker, self._finder.thought_end)
        for group in groups:
            verdict.judge(group)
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
