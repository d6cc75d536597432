"""The decision on a whole reply: which candidates are calls, and what text remains."""

import re
from dataclasses import replace

from . import phrases, syntaxes
from .candidates import Group, read_groups
from .evidence import doubt_after
from .history import leaves
from .openings import Opening, Walk
from .reading import Source
from .results import Call, Reason, Refusal, Result
from .tools import fold, short

_LOOK_AHEAD = 400
_ONLY_MARKUP = re.compile(r"(?:\s|<[^<>\n]{1,40}>|\[/[A-Z_]{1,40}\]|◁/think▷)*+")
_DATA = re.compile(r"""\s{0,200}(?:```(?:json)?\s{0,200})?(?:\{\s{0,200}["']|\[\s{0,200}[\d"'])""")
_FRAMES = re.compile(syntaxes.FRAMES)


def decide(source: Source, walk: Walk, seen: list[Opening]) -> Result:
    verdict = _Verdict(source, walk)
    for group in read_groups(source, walk, seen):
        verdict.judge(group)
    text, calls, refusals = source.text, tuple(verdict.calls), tuple(verdict.refusals)
    if not calls:
        return Result(text, (), refusals)
    content = text[: calls[0].span[0]]
    starts = [call.span[0] for call in calls[1:]] + [len(text)]
    dropped = "".join(text[call.span[1] : start] for call, start in zip(calls, starts, strict=True))
    return Result(_FRAMES.sub("", content) if walk.framed else content, calls, refusals, dropped)


class _Verdict:
    def __init__(self, source: Source, walk: Walk) -> None:
        self.source, self.walk = source, walk
        self.context, self.history = walk.context, walk.context.history
        self.calls: list[Call] = []
        self.refusals: list[Refusal] = []
        self._made: set[str] = set()
        self._unlisted = 0  # the first call that is not yet in `_made`

    def judge(self, group: Group) -> None:
        self.refusals += group.refusals
        if not group.calls and not group.attempts:
            return
        text, place = self.source.text, group.first.place
        after = "" if _ONLY_MARKUP.fullmatch(text, group.end) else text[group.end : group.end + _LOOK_AHEAD]
        thought = place.thinking or group.first.head < self.walk.thought_end
        objection = None
        if thought and (after or self.source.cut):
            objection = Reason.DRAFT, "it is a draft in the reasoning"
        elif self.calls and self._turn_ended(group):
            objection = Reason.QUOTED, "it follows an invented result or turn"
        else:
            calls = group.calls or [call for call, _ in group.attempts]
            if doubt := doubt_after(place, calls, after, group.still_fenced, self.history):
                objection = Reason.QUOTED, doubt
        whole_reply = place.opens and not after
        for call, refusal in group.attempts:
            meant = not (objection or thought or self._echo(call, whole_reply))
            self.refusals.append(replace(refusal, attempt=meant))
        self._made.update(map(_identity, self.calls[self._unlisted :]))
        self._unlisted = len(self.calls)
        for call in group.calls:
            if found := self._echo(call, whole_reply) or objection or self._objection(call):
                self.refusals.append(Refusal(call.name, call.rule, *found, call.span))
            else:
                self.calls.append(call)

    def _turn_ended(self, group: Group) -> bool:
        """Whether the model has gone on to write a result, or the user's part, since its last call."""
        since = self.calls[-1].span[1]
        turn = self.source.search(phrases.INVENTED_TURN, since)
        data = _DATA.match(self.source.text, since)
        return any(found and found.end() <= group.first.head for found in (turn, data))

    def _echo(self, call: Call, whole_reply: bool) -> tuple[Reason, str] | None:
        if self.history.echoes(call):
            return Reason.ECHO, "it repeats a call that stands in a tool result"
        if self.history.quoted_by_user(call) and not (whole_reply and self.history.asks_to_run):
            return Reason.ECHO, "it repeats a call from the user's message"
        return None

    def _objection(self, call: Call) -> tuple[Reason, str] | None:
        if self._made and _identity(call) in self._made:
            return Reason.QUOTED, "it restates an earlier call of this reply"
        for value in leaves(call.arguments) if self.calls or not call.marked else ():
            if isinstance(value, str) and len(value) < 100 and "\n" not in value:
                awaited = self.calls and (phrases.EARLIER_RESULT.search(value) or self._names_its_source(value, call))
                blank = not call.marked and phrases.PLACEHOLDER.fullmatch(value)
                if (awaited or blank) and not self.history.said(value):
                    return Reason.PLACEHOLDER, f"{value!r} stands for a value that the model does not have"
        if not call.marked and self.context.needs_marker(call.name):
            return Reason.UNMARKED, "this tool runs only from a marked call"
        return None

    def _names_its_source(self, value: str, call: Call) -> bool:
        """Whether a value is its own key, or says which earlier call is to give it: `id_from_find_order`."""
        if not (found := phrases.NAMED_SOURCE.fullmatch(value)):
            return False
        if found["tool"]:
            return any(fold(short(earlier.name)) in fold(found["tool"]) for earlier in self.calls[-8:])
        return not value.isalpha() and any(fold(key) == fold(value) for key in call.arguments)


def _identity(call: Call) -> str:
    return repr((call.name, sorted(call.arguments.items())))
