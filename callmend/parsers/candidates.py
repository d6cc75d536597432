"""Read and fit the candidate at each opening. Nothing inside one candidate can open another."""

import logging
import re
from dataclasses import dataclass, field
from itertools import chain

from .fitting import Misfit, fit
from .openings import Opening, Walk
from .reading import NotACall, Source, Unreadable, Written
from .results import Call, Reason, Refusal

log = logging.getLogger("callmend")

_FENCE_END = re.compile(r"\s{0,200}(?:```+|~~~+)(?![\w{\[])")
_STRAY_FENCE = re.compile(r"\s{0,200}```\s{0,200}\Z")
_WRAPPER_END = re.compile(
    r"</[^<>\n]{0,30}(?:call|function|invoke)s?>|<[^<>\n]{0,30}(?:end[|｜]|call\|)>|(?=\n[ \t]{0,40}```(?!\w))"
)
_WRAPPER_LAST = re.compile(r"(?:</\w*call>|call\|>)\s*\Z")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]{0,40}\n")
_NAME_VALUE = re.compile(r"""(?:name|tool)\\?["']?\s{0,9}:\s{0,9}\\?["']([^"'\\\n]{1,200})""")


@dataclass(slots=True)
class Group:
    """Candidates that stand side by side. Their place in the reply is judged once, for all of them.

    Each of the `attempts` is a call that failed, with as much of it as could be read.
    """

    first: Opening
    end: int = 0
    still_fenced: bool = False
    calls: list[Call] = field(default_factory=list)
    attempts: list[tuple[Call, Refusal]] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


def read_groups(source: Source, walk: Walk, seen: list[Opening]) -> list[Group]:
    """Finish the walk, which has already come upon the openings in `seen`."""
    walk.text, walk.offset = source.text, 0
    reader = _Reader(source, walk)
    groups: list[Group] = []
    for opening in chain(seen, iter(lambda: walk.next(final=True), None)):
        if opening.head < reader.at:
            continue
        joins = opening.place.joined and opening.live
        group = groups[-1] if joins else Group(opening)
        reader.read(opening, group)
        if not joins and (group.calls or group.attempts or group.refusals):
            groups.append(group)
    return groups


class _Reader:
    def __init__(self, source: Source, walk: Walk) -> None:
        self.source, self.walk, self.context = source, walk, walk.context
        self.at = 0
        self._rereads_left = 8

    def read(self, opening: Opening, group: Group) -> None:
        rule = opening.rule
        head = self.context.rules.lexicon.heads[rule.head].match(self.source.text, opening.head)
        if not head:
            return
        self.source.in_earnest = opening.live
        try:
            found = rule.read(self.source, head)
            self.at = max([opening.head + 1, *(written.end for written in found)])
            if found and rule.name in self.context.rules.names:
                outcomes = [self._fit(written, opening, group) for written in found]
                self._record(outcomes, opening, group)
        except NotACall as other:
            self.at = other.end
        except Unreadable as error:
            self._unreadable(opening, head, error, group)
        except Exception:
            log.exception("Rule %s failed; its text is released as it is.", rule.name)
            span = opening.start, head.end()
            group.refusals.append(Refusal("", rule.name, Reason.MALFORMED, "the rule failed", span))

    def _fit(self, written: Written, opening: Opening, group: Group) -> tuple[Written, Misfit | None]:
        marked = opening.rule.marked
        trusts_words = marked or (group.first.place.opens and not written.positional)
        try:
            tool, arguments, repairs = fit(written, self.context, marked or written.enveloped, trusts_words)
        except Misfit as misfit:
            return written, misfit
        return Written(tool, arguments, written.end, repairs=repairs), None

    def _record(self, outcomes: list[tuple[Written, Misfit | None]], opening: Opening, group: Group) -> None:
        rule, span = opening.rule, self._close(opening, group)
        marked = rule.marked and group.first.place.plainly_marked
        for written, misfit in outcomes:
            call = Call(written.name, written.arguments, rule.name, tuple(written.repairs), span, marked)
            if misfit and (opening.live or misfit.reason is Reason.UNKNOWN_TOOL):
                refusal = Refusal(call.name, rule.name, misfit.reason, misfit.detail, span)
                more_than_a_name = rule.marked or written.enveloped or written.arguments or written.positional
                if opening.live and more_than_a_name and misfit.reason is not Reason.PLACEHOLDER:
                    group.attempts.append((call, refusal))
                else:
                    group.refusals.append(refusal)
            elif opening.live:
                group.calls.append(call)
            else:
                doubt = opening.doubt or "it is part of a JSON document"
                group.refusals.append(Refusal(call.name, rule.name, Reason.QUOTED, doubt, span))

    def _unreadable(self, opening: Opening, head: re.Match[str], error: Unreadable, group: Group) -> None:
        text, rule, place = self.source.text, opening.rule, group.first.place
        self.at = max(error.at, opening.head + 1)
        in_object = _NAME_VALUE.search(text, opening.head, self.at + 40)
        name = head.groupdict().get("name") or (in_object[1] if in_object else "")
        if not rule.marked and not self.context.tools.find(name, loosely=True):
            return
        if not opening.live:
            if opening.doubt:
                self._take_up_after_line(opening)
                group.refusals.append(Refusal(name, rule.name, Reason.QUOTED, opening.doubt, (opening.start, self.at)))
            return
        if not place.inline:  # the rest of a broken call may hold anything, another call included
            closer = self.source.search(_WRAPPER_END if rule.marked or place.fenced else _PARAGRAPH_END, self.at)
            self.at = closer.end() if closer and not error.cut else len(text)
        span = self._close(opening, group)
        if error.cut and (self.source.cut or not _WRAPPER_LAST.search(text[-60:])):
            group.refusals.append(Refusal(name, rule.name, Reason.CUT_OFF, "The call was cut off.", span))
        else:
            refusal = Refusal(name, rule.name, Reason.MALFORMED, f"The call is malformed: {error.detail}.", span)
            group.attempts.append((Call(name, {}, rule.name), refusal))

    def _take_up_after_line(self, opening: Opening) -> None:
        """A quoted fragment must not swallow a real call below it. Reading twice is rationed, to stay linear."""
        line_end = self.source.text.find("\n", opening.head, self.at)
        if line_end > 0 and self._rereads_left:
            self.at, self._rereads_left = line_end, self._rereads_left - 1

    def _close(self, opening: Opening, group: Group) -> tuple[int, int]:
        """Take the wrappers and the fence after a candidate with it, and give its span."""
        text, closers = self.source.text, self.context.rules.lexicon.closers
        header = text[opening.head : min(self.at, opening.head + 200)].partition("{")[0]
        end = _past(closers, text, self.at)
        fence_end = _past(_FENCE_END if opening.place.fenced or "```" in header else _STRAY_FENCE, text, end)
        group.still_fenced = opening.place.fenced and fence_end == end
        group.end = _past(closers, text, fence_end) if fence_end > end else end
        if opening.live:
            self.walk.resume(opening, text[self.at : group.end], group.end)
        return opening.start, group.end


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
