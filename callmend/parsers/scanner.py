"""A reply as it streams: prose goes on at once, and what may be a call is held until the reply ends."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from .attempts import AttemptWatch
from .context import Context
from .intent.policy import rules_out
from .intent.verdict import Verdict
from .lookout import Lookout
from .results import Reason, Result
from .scan.candidates import Candidate
from .scan.content import is_stray_marker, unframed
from .scan.finder import Finder
from .scan.groups import read_groups
from .syntax.reading import Source


class Scanner:
    """Reads one reply. The result is the same however the text is cut into chunks."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._finder = self._new_finder()
        self._watch = AttemptWatch(context)
        self._chunks: list[str] = []
        self._candidates: list[Candidate] = []
        self._length = 0
        self._released = 0  # characters that `feed` has returned
        self._scanned = 0  # chunks that the finder has seen
        self._holding = False  # a possible call has begun, so the rest is held
        self._gave_up = False  # too much was held, so the reply passes as text

    def feed(self, text: str) -> str:
        """Take the next chunk, and return the text that can be forwarded now."""
        holds_nothing = self._released == self._length and not self._holding
        self._chunks.append(text)
        self._length += len(text)
        if self._gave_up or (holds_nothing and self._finder.is_prose(text)):
            self._released = self._length
            return text
        released = "" if self._holding else self._scan(text)
        if self._holding and self._length - self._released > self._context.max_held:
            released += "".join(self._chunks)[self._released :]
            self._released = self._length
            self._gave_up = True
        return released

    @property
    def is_settled(self) -> bool:
        """Say whether more text can change nothing: the reply runs away, or invents the result of a call.

        The generation can then be stopped. It is cheap to ask after every chunk.
        """
        return self._holding and not self._gave_up and self._lookout.is_settled(self._chunks, self._length)

    def finish(
        self,
        finish_reason: str | None = "stop",
        reasoning: str = "",
        *,
        beside_calls: bool = False,
        fills_holes: bool = False,
    ) -> Result:
        """Decide, with the whole reply in view. `reasoning` is the engine's separate reasoning text.

        `beside_calls` says that the engine has parsed calls itself, so a marker or frame that it left over is dropped.
        `fills_holes` says that the caller corrects or delivers a misfit, so the calls after one are kept.
        Without it, the calls end before the first that does not fit.
        """
        text = "".join(self._chunks)
        is_cut = finish_reason == "length"
        is_only_reasoning = bool(reasoning) and not text.strip()
        is_plain_prose = self._released == self._length and not self._candidates and not is_only_reasoning
        if self._gave_up or is_plain_prose:
            return Result(text)
        if is_only_reasoning:
            self._finder = self._new_finder()
            self._finder.thinking = True
            self._candidates = []
            result = self._decide(reasoning, is_cut, fills_holes)
            return replace(result, content=text, tail=text[self._released :], dropped="")
        self._catch_up(len(self._chunks))
        result = self._decide(text, is_cut, fills_holes)
        may_be_attempt = not (result.calls or is_cut or beside_calls)
        if may_be_attempt and (attempt := self._watch.refusal(text, self._finder, result.refusals)):
            return replace(result, refusals=(*result.refusals, attempt))
        if beside_calls and not result.calls and (self._finder.framed or is_stray_marker(result.tail)):
            tail = unframed(result.tail) if self._finder.framed else ""
            return replace(result, content=text[: self._released] + tail, tail=tail)
        return result

    @cached_property
    def _lookout(self) -> Lookout:
        return Lookout(self._context.tools, self._is_final)

    def _is_final(self, text: str) -> bool:
        source = Source(text, self._context.tools, cut=True)
        return self._judge(source, self._new_finder(), [], fills_holes=True).is_final()

    def _new_finder(self) -> Finder:
        context = self._context  # its history is not read until a candidate needs it
        return Finder(
            context.tools,
            context.rules.lexicon,
            context.rules.names,
            lambda candidate: rules_out(candidate, context.history),
            lambda: context.history.prefill,
        )

    def _judge(self, source: Source, finder: Finder, seen: list[Candidate], fills_holes: bool) -> Verdict:
        context = self._context
        verdict = Verdict(source, context.history, context.echo_check, context.needs_marker, fills_holes)
        verdict.judge(read_groups(source, finder, seen, context.history.said))
        return verdict

    def _decide(self, text: str, is_cut: bool, fills_holes: bool) -> Result:
        source = Source(text, self._context.tools, is_cut)
        verdict = self._judge(source, self._finder, self._candidates, fills_holes)
        calls = tuple(verdict.calls)
        refusals = tuple(verdict.refusals)
        if not calls:
            return Result(text, refusals=refusals, tail=text[self._released :])

        spans = [call.span for call in calls]
        if fills_holes:
            spans += [refusal.span for refusal in refusals if refusal.attempt and refusal.reason is not Reason.QUOTED]
            spans.sort()
        content = text[: spans[0][0]]
        if self._finder.framed:
            content = unframed(content)
        spans.append((len(text), len(text)))
        dropped = "".join(text[end:start] for (_, end), (start, _) in pairwise(spans))
        return Result(content, calls, refusals, dropped, content[self._released :])

    def _catch_up(self, count: int) -> None:
        """Show the finder the prose among the first `count` chunks that took the short cut."""
        if self._scanned < count and not self._holding:
            prose = "".join(self._chunks[self._scanned : count])
            self._finder.skip(prose)
            self._watch.add(prose)
        self._scanned = len(self._chunks)

    def _scan(self, text: str) -> str:
        """Look for candidates in a new chunk, and return the text that is now known to be prose."""
        finder = self._finder
        self._catch_up(len(self._chunks) - 1)
        finder.add(text)
        self._watch.add(text)
        live = self._first_live_candidate()
        if finder.framed:
            self._holding = True
            return ""
        call_start = live.start if live else finder.settled()
        has_nothing_to_release = live is not None and call_start <= self._released
        attempt_start = call_start if has_nothing_to_release else self._watch.held_from()
        prose_end = min(call_start, attempt_start)
        holds_call = live is not None and prose_end == call_start
        holds_attempt = self._watch.has_found and prose_end == attempt_start
        self._holding = holds_call or holds_attempt
        start = self._released
        self._released = max(start, prose_end)
        return finder.between(start, self._released)

    def _first_live_candidate(self) -> Candidate | None:
        """Move the finder on to the first candidate that may be a call. It stays there until the reply ends."""
        while not (self._candidates and self._candidates[-1].live):
            candidate = self._finder.next(final=False)
            if candidate is None:
                return None
            self._candidates.append(candidate)
        return self._candidates[-1]
