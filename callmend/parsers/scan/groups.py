"""Read and fit each candidate. Nothing inside one candidate can open another."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

from ..results import Call, Ground, Reason, Refusal
from ..schema.fitting import Misfit, fit
from ..schema.outlines import what_fits
from ..syntax.reading import NotACall, Source, Unreadable, Written
from .candidates import Candidate, Found, Group
from .finder import Finder

log = logging.getLogger("callmend")

IN_JSON = Ground("in-json", "it is part of a JSON document")
_FENCE_END = re.compile(r"\s{0,200}(?:```+|~~~+)(?![\w{\[])")
_STRAY_FENCE = re.compile(r"\s{0,200}```\s{0,200}\Z")
_WRAPPER_END = re.compile(
    r"""
      </[^<>\n]{0,30}(?:call|function|invoke)s?>    # </tool_call>
    | <[^<>\n]{0,30}(?:end[|｜]|call\|)>            # <|tool_call_end|>
    | (?=\n[ \t]{0,40}```(?!\w))                    # a closing fence
    """,
    re.VERBOSE,
)
_WRAPPER_LAST = re.compile(r"(?:</\w*call>|call\|>)\s*\Z")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]{0,40}\n")
_WRAPPED_TEXT = re.compile(r"(?:^|(?<=call>))<(\w*call)>[^<\w]*+\w[^<]*+</\1>", re.MULTILINE)
_NAME_VALUE = re.compile(r"""(?:name|tool)\\?["']?\s{0,9}:\s{0,9}\\?["']([^"'\\\n]{1,200})""")


def read_groups(
    source: Source, finder: Finder, seen: Iterable[Candidate] = (), said: Callable[[str], bool] | None = None
) -> list[Group]:
    """Take the finder, which has `seen` some candidates, to the end. `said` knows the words of the conversation."""
    finder.take_whole(source.text)
    reader = _Reader(source, finder, said)
    groups: list[Group] = []
    read_up_to = 0
    for candidate in chain(seen, finder):
        if candidate.head < read_up_to:
            continue
        if skipped := _skipped_call(source, candidate, max(read_up_to, finder.thought_end), groups):
            groups.append(skipped)
        joins = candidate.joined and candidate.live
        group = groups[-1] if joins else Group(candidate)
        read_up_to = reader.read(candidate, group)
        if not joins and group.found:
            groups.append(group)
    last = max((group.first.head for group in groups if group.first.live), default=0)
    for group in groups:
        group.is_last = group.first.head >= last
        group.first.thinking |= group.first.head < finder.thought_end  # the prompt may hold the opening tag
    return groups


def _skipped_call(source: Source, candidate: Candidate, since: int, groups: list[Group]) -> Group | None:
    """Find markers before a marked call with nothing between them that a rule reads. Passed over, they leave a hole."""
    if not (candidate.live and candidate.marked) or candidate.thinking:
        return None
    wrapped = _WRAPPED_TEXT.search(source.text, since, candidate.head)
    if not wrapped:
        return None
    is_held = bool(groups) and groups[-1].first.live  # else a stream has released it as prose
    span = wrapped.span() if is_held else (candidate.start, candidate.start)
    call = Call("", {}, candidate.rule.name, span=span, marked=True)
    detail = f"The call is malformed. {what_fits('', source.tools)}"
    return Group(candidate, span[1], found=[Found(call, wrapped[0], _fault(call, Reason.MALFORMED, detail, True))])


class _Reader:
    def __init__(self, source: Source, finder: Finder, said: Callable[[str], bool] | None) -> None:
        self.source = source
        self.finder = finder
        self.said = said
        self._rereads_left = 8

    def read(self, candidate: Candidate, group: Group) -> int:
        """Add the candidate to the group, and give the position after it."""
        rule = candidate.rule
        if not (head := self.finder.lexicon.heads[rule.head].match(self.source.text, candidate.head)):
            return candidate.head
        self.source.may_run = candidate.live
        try:
            found = rule.read(self.source, head)
            end = max([candidate.head + 1, *(written.end for written in found)])
            if found and self.finder.uses(rule):
                span = self._close(candidate, group, end)
                text = self.source.text[candidate.head : end]
                for written in found:
                    call, refusal = self._fitted(written, candidate, group.first, span)
                    group.found.append(Found(call, text, refusal))
            return end
        except NotACall as other:
            return other.end
        except Unreadable as error:
            return self._unreadable(candidate, head, error, group)
        except Exception:
            log.exception("Rule %s failed; its text is released as it is.", rule.name)
            call = Call("", {}, rule.name, span=(candidate.start, head.end()))
            group.found.append(Found(call, head[0], _fault(call, Reason.MALFORMED, "the rule failed")))
            return candidate.head

    def _fitted(
        self, written: Written, candidate: Candidate, first: Candidate, span: tuple[int, int]
    ) -> tuple[Call, Refusal | None]:
        """Fit a call to its tool. If it is known not to run, its refusal comes with it."""
        rule = candidate.rule
        marked = rule.marked and first.marked
        is_certain = rule.marked or written.enveloped
        trusts_any_word = rule.marked or (first.opens and not written.positional)
        try:
            name, arguments, repairs = fit(
                written, self.source.tools, is_certain, None if trusts_any_word else self.said
            )
        except Misfit as misfit:
            call = Call(written.name, written.arguments, rule.name, (), span, marked)
            if not candidate.live and misfit.reason is not Reason.UNKNOWN_TOOL:
                return call, _ruled_out(call, candidate)
            more_than_a_name = is_certain or written.arguments or written.positional
            attempt = candidate.live and bool(more_than_a_name) and misfit.reason is not Reason.PLACEHOLDER
            refusal = _fault(call, misfit.reason, misfit.detail, attempt)
            return call, replace(refusal, arguments=misfit.arguments)
        call = Call(name, arguments, rule.name, tuple(repairs), span, marked)
        return call, None if candidate.live else _ruled_out(call, candidate)

    def _unreadable(self, candidate: Candidate, head: re.Match[str], error: Unreadable, group: Group) -> int:
        """Add a candidate that its rule could not read to the group, and return the position after it."""
        text = self.source.text
        rule = candidate.rule
        end = max(error.at, candidate.head + 1)
        in_object = _NAME_VALUE.search(text, candidate.head, end + 40)
        name = head.groupdict().get("name") or (in_object[1] if in_object else "")
        if not rule.marked and not self.source.tools.find(name):
            return end
        if not candidate.live:
            if candidate.ruled_out_by:
                end = self._line_end(candidate, end)
                call = Call(name, {}, rule.name, span=(candidate.start, end))
                group.found.append(Found(call, "", _ruled_out(call, candidate)))
            return end
        if not group.first.inline:  # the rest of a broken call may hold anything, another call included
            is_wrapped = rule.marked or group.first.fenced
            closer = self.source.search(_WRAPPER_END if is_wrapped else _PARAGRAPH_END, end)
            end = closer.end() if closer and not error.cut else len(text)
        span = self._close(candidate, group, end)
        call = Call(name, {}, rule.name, span=span, marked=rule.marked and group.first.marked)
        advice = what_fits(name, self.source.tools)
        if error.cut and self.source.cut:
            refusal = _fault(call, Reason.CUT_OFF, "The call was cut off.")
        elif error.cut and not _WRAPPER_LAST.search(text[-60:]):  # no limit stopped it, so the model can do better
            refusal = _fault(call, Reason.CUT_OFF, f"The call was cut off: {error.detail}. {advice}", attempt=True)
        else:
            refusal = _fault(call, Reason.MALFORMED, f"The call is malformed: {error.detail}. {advice}", attempt=True)
        group.found.append(Found(call, text[candidate.head : end], refusal))
        return end

    def _line_end(self, candidate: Candidate, end: int) -> int:
        """End a quoted fragment with its line, so that it does not swallow a real call below it.

        The text after it is then read twice. That is allowed only a few times, so that the cost stays linear.
        """
        line_end = self.source.text.find("\n", candidate.head, end)
        if line_end < 0 or not self._rereads_left:
            return end
        self._rereads_left -= 1
        return line_end

    def _close(self, candidate: Candidate, group: Group, at: int) -> tuple[int, int]:
        """Take the wrappers and the fence after a candidate with it, and give its span."""
        text = self.source.text
        closers = self.finder.lexicon.closers
        header = text[candidate.head : min(at, candidate.head + 200)].partition("{")[0]
        has_fence = candidate.fenced or "```" in header
        end = self.source.past(closers, at)
        fence_end = self.source.past(_FENCE_END if has_fence else _STRAY_FENCE, end)
        group.still_fenced = candidate.fenced and fence_end == end
        group.end = self.source.past(closers, fence_end) if fence_end > end else end
        if candidate.live:
            self.finder.resume(candidate, text[at : group.end], group.end)
        return candidate.start, group.end


def _fault(call: Call, reason: Reason, detail: str, attempt: bool = False) -> Refusal:
    return Refusal(call.name, call.rule, reason, detail, call.span, attempt, reason.value, marked=call.marked)


def _ruled_out(call: Call, candidate: Candidate) -> Refusal:
    ground = candidate.ruled_out_by or IN_JSON
    return Refusal(call.name, call.rule, Reason.QUOTED, ground.says, call.span, row=ground.id)
