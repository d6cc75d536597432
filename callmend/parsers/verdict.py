"""The decision on a whole reply: which candidates are calls, and what text remains."""

import logging
import re
from dataclasses import dataclass, field, replace
from itertools import chain

from . import phrases, syntaxes
from .evidence import doubt_after
from .fitting import Misfit, fit
from .history import leaves
from .openings import Opening, Walk
from .reading import NotACall, Source, Unreadable, Written
from .results import Call, Reason, Refusal, Result

log = logging.getLogger("callmend")

_LOOK_AHEAD = 400
_FENCE_END = re.compile(r"\s{0,200}(?:```+|~~~+)(?![\w{\[])")
_STRAY_FENCE = re.compile(r"\s{0,200}```\s{0,200}\Z")
_WRAPPER_END = re.compile(
    r"</[^<>\n]{0,30}(?:call|function|invoke)s?>|<[^<>\n]{0,30}(?:end[|｜]|call\|)>|(?=\n[ \t]{0,40}```(?!\w))"
)
_PARAGRAPH_END = re.compile(r"\n\s*?\n")
_NOT_PROSE = re.compile(r"(?:\s|<[^<>\n]{1,40}>|\[/[A-Z_]+\]|◁/think▷)*+")
_NAME_VALUE = re.compile(r"""name["']?\s*:\s*["']([^"'\n]{1,200})["']""")
_FRAMES = re.compile(syntaxes.FRAMES)


@dataclass(slots=True)
class _Group:
    """Candidates that stand side by side. Their place in the reply is judged once, for all of them."""

    first: Opening
    end: int = 0
    still_fenced: bool = False
    calls: list[tuple[Written, Call]] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


def decide(source: Source, walk: Walk, seen: list[Opening]) -> Result:
    """Finish the walk, which has already come upon the openings in `seen`."""
    walk.text, walk.offset = source.text, 0
    groups = _Reading(source, walk).groups(seen)
    calls: list[Call] = []
    refusals: list[Refusal] = []
    made: set[str] = set()
    checked = 0
    for group in groups:
        if calls and phrases.INVENTED_TURN.search(source.text, checked, group.first.head):
            refusals += [
                _refused(call, Reason.QUOTED, "it follows an invented result or turn") for _, call in group.calls
            ]
            continue
        checked = group.end
        accepted = _judge(group, source, walk, bool(calls), refusals)
        calls += [call for call in accepted if _identity(call) not in made]
        made.update(map(_identity, accepted) if group is not groups[-1] else ())
    if not calls:
        return Result(source.text, (), tuple(refusals))
    content = source.text[: calls[0].span[0]]
    starts = [call.span[0] for call in calls[1:]] + [len(source.text)]
    dropped = "".join(source.text[call.span[1] : start] for call, start in zip(calls, starts, strict=True))
    return Result(_FRAMES.sub("", content) if walk.framed else content, tuple(calls), tuple(refusals), dropped)


def _identity(call: Call) -> str:
    return repr((call.name, sorted(call.arguments.items())))


def _refused(call: Call, reason: Reason, detail: str) -> Refusal:
    return Refusal(call.name, call.rule, reason, detail, call.span)


def _judge(group: _Group, source: Source, walk: Walk, follows_call: bool, refusals: list[Refusal]) -> list[Call]:
    """The group's calls that stand. Those that do not are added to `refusals`."""
    context, place = walk.context, group.first.place
    after = source.text[group.end : group.end + _LOOK_AHEAD]
    thought = place.thinking or group.first.head < walk.thought_end
    if thought or _NOT_PROSE.fullmatch(after):
        after = "" if _NOT_PROSE.fullmatch(source.text, group.end) else after
    draft = thought and (source.cut or bool(after))
    spoken = place.inline and bool(after.partition("\n")[0].strip())
    refusals += [replace(refusal, attempt=False) if thought or spoken else refusal for refusal in group.refusals]
    accepted: list[Call] = []
    doubt = group.calls and doubt_after(place, group.calls, after, group.still_fenced, context)
    for _, call in group.calls:
        if context.echoes(call):
            objection = Reason.ECHO, "it repeats a call that stands in a tool result"
        elif draft:
            objection = Reason.DRAFT, "it is a draft in the reasoning"
        elif doubt:
            objection = Reason.QUOTED, doubt
        elif context.history.quoted_by_user(call) and not (place.opens and not after and context.history.asks_to_run):
            objection = Reason.ECHO, "it repeats a call from the user's message"
        elif value := _placeholder(call, walk, place.marked, follows_call or bool(accepted)):
            objection = Reason.PLACEHOLDER, f"{value!r} stands for a value that the model does not have"
        elif context.needs_marker(call.name) and not call.marked:
            objection = Reason.UNMARKED, "this tool runs only from a marked call"
        else:
            accepted.append(call)
            continue
        refusals.append(_refused(call, *objection))
    return accepted


def _placeholder(call: Call, walk: Walk, marked: bool, follows_call: bool) -> str:
    if marked and not follows_call:
        return ""
    for value in leaves(call.arguments):
        if isinstance(value, str) and len(value) < 100 and "\n" not in value:
            found = (follows_call and phrases.EARLIER_RESULT.search(value)) or (
                not marked and phrases.PLACEHOLDER.fullmatch(value)
            )
            if found and not walk.context.history.said(value):
                return value
    return ""


class _Reading:
    """Reads the body of each opening. No text is read twice, and nothing inside one body can open another."""

    def __init__(self, source: Source, walk: Walk) -> None:
        self.source, self.walk, self.context = source, walk, walk.context
        self.read_to = 0

    def groups(self, seen: list[Opening]) -> list[_Group]:
        groups: list[_Group] = []
        for opening in chain(seen, iter(lambda: self.walk.next(final=True), None)):
            if opening.head < self.read_to:
                continue
            joins = opening.place.joined and opening.live
            group = groups[-1] if joins else _Group(opening)
            self._read(opening, group)
            if not joins and (group.calls or group.refusals):
                groups.append(group)
        return groups

    def _read(self, opening: Opening, group: _Group) -> None:
        rule, text = opening.rule, self.source.text
        head = self.context.rules.lexicon.heads[rule.head].match(text, opening.head)
        if not head:
            return
        try:
            found = rule.read(self.source, head)
            end = max([opening.head + 1, *(written.end for written in found)])
        except NotACall as other:
            self.read_to = other.end
            return
        except Unreadable as error:
            self._unreadable(opening, head, error, group)
            return
        except Exception:
            log.exception("Rule %s failed; its text is released as it is.", rule.name)
            group.refusals.append(
                Refusal("", rule.name, Reason.MALFORMED, "the rule failed", (opening.start, head.end()))
            )
            return
        self.read_to = end
        if not found or rule.name not in self.context.rules.names:
            return
        span = opening.start, self._close(opening, end, group)
        for written in found:
            self._fit(written, opening, span, group)

    def _close(self, opening: Opening, end: int, group: _Group) -> int:
        """Take the wrappers and the fence after a call with it."""
        text, closers = self.source.text, self.context.rules.lexicon.closers
        fenced = opening.place.fenced or "```" in text[opening.head : min(end, opening.head + 200)].partition("{")[0]
        end = _past(closers, text, end)
        fence_end = _past(_FENCE_END if fenced else _STRAY_FENCE, text, end)
        group.still_fenced = opening.place.fenced and fence_end == end
        group.end = _past(closers, text, fence_end) if fence_end > end else end
        if opening.live:
            self.walk.resume(opening, group.end, closes_fence=fence_end > end)
        return group.end

    def _fit(self, written: Written, opening: Opening, span: tuple[int, int], group: _Group) -> None:
        rule, place = opening.rule, group.first.place
        explicit = rule.marked or written.enveloped
        try:
            tool, arguments, repairs = fit(
                written, self.context, explicit, rule.marked or (place.opens and not written.positional)
            )
        except Misfit as misfit:
            reason, detail = misfit.reason, misfit.detail
            if opening.doubt and reason is not Reason.UNKNOWN_TOOL:
                reason, detail = Reason.QUOTED, opening.doubt
            attempt = reason is not Reason.PLACEHOLDER and self._is_attempt(opening, group, written)
            group.refusals.append(Refusal(written.name, rule.name, reason, detail, span, attempt))
            return
        call = Call(tool, arguments, rule.name, tuple(repairs), span, rule.marked and place.plainly_marked)
        if opening.live:
            group.calls.append((written, call))
        else:
            group.refusals.append(_refused(call, Reason.QUOTED, opening.doubt or "it is part of a JSON document"))

    def _is_attempt(self, opening: Opening, group: _Group, written: Written) -> bool:
        """Whether the candidate would have run, had it been right."""
        place, history = group.first.place, self.context.history
        call = Call(written.name, written.arguments, opening.rule.name)
        if not opening.live or history.echoes(call) or history.quoted_by_user(call):
            return False
        if not (opening.rule.marked or written.enveloped or written.arguments or written.positional):
            return False
        after = self.source.text[group.end : group.end + _LOOK_AHEAD]
        return not doubt_after(place, [(written, call)], after, group.still_fenced, self.context)

    def _unreadable(self, opening: Opening, head: re.Match[str], error: Unreadable, group: _Group) -> None:
        text, rule, place = self.source.text, opening.rule, group.first.place
        self.read_to = error.at
        in_object = _NAME_VALUE.search(text, opening.head, min(error.at + 200, opening.head + 2000))
        name = head.groupdict().get("name") or (in_object[1] if in_object else "")
        known = self.context.tools.find(name, loosely=True) is not None
        if not opening.live or not (rule.marked or known):
            if opening.doubt and known:
                span = opening.start, error.at
                group.refusals.append(Refusal(name, rule.name, Reason.QUOTED, opening.doubt, span))
            return
        # The rest of a broken call may hold anything, another call included.
        closer = self.source.search(_WRAPPER_END if rule.marked or place.fenced else _PARAGRAPH_END, error.at)
        if not place.inline:
            self.read_to = closer.end() if closer and not error.cut else len(text)
        span = opening.start, self._close(opening, self.read_to, group)
        if error.cut:
            group.refusals.append(Refusal(name, rule.name, Reason.CUT_OFF, "The call was cut off.", span))
            return
        attempt = place.plainly_marked or place.opens or phrases.INTENT.within(place.sentence)
        detail = f"The call is malformed: {error.detail}."
        group.refusals.append(Refusal(name, rule.name, Reason.MALFORMED, detail, span, attempt))


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
