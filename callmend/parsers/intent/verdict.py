"""The decision on a whole reply: which candidates are calls."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ..results import Call, Reason, Refusal, Row
from ..scan.candidates import Candidate, Found, Group
from ..scan.content import is_only_markup
from ..syntax.reading import Source
from . import phrases, tables
from .echoes import Echoes
from .features import Features
from .history import History

LOOP = 9  # a call may be wanted a few times over, but not so often
_LOOP_IF_CUT = 4
_LOOK_AHEAD = 400
_DATA = re.compile(r"""\s{0,200}(?:```(?:json)?\s{0,200})?(?:\{\s{0,200}["']|\[\s{0,200}[\d"'])""")


def rules_out(history: History, candidate: Candidate) -> Row | None:
    """The row, if any, that makes a candidate text by what precedes it."""
    row = None if candidate.joined else tables.BEFORE.match(Features(candidate, history))
    return row if row and row.reason else None


def loop_end(groups: list[Group], thought_end: int, repeats: int = LOOP) -> int | None:
    """Where it becomes plain that the reply, outside its thinking, repeats one call without end."""
    answer = [group for group in groups if not group.first.thinking and group.first.head >= thought_end]
    found = [each for group in answer for each in group.found if not each.refusal]
    counts: Counter[str] = Counter()
    for each in found if len(found) >= repeats else ():
        counts[identity := _identity(each.call)] += 1
        if counts[identity] == repeats:
            return each.call.span[0]
    return None


class Verdict:
    """Judges the groups of one reply, in their order."""

    def __init__(self, source: Source, history: History, echoes: Echoes, needs_marker: Callable[[str], bool]) -> None:
        self._source, self._history, self._echoes, self._needs_marker = source, history, echoes, needs_marker
        self.calls: list[Call] = []
        self.refusals: list[Refusal] = []
        self._made: dict[str, tuple[Group, str]] = {}  # where each call was made, and by which rule
        self._loop_end: int | None = None
        self._stopped = self._shown = self._alone = False

    def judge(self, groups: list[Group], thought_end: int) -> None:
        self._loop_end = loop_end(groups, thought_end, _LOOP_IF_CUT if self._source.cut else LOOP)
        self._alone = len(groups) == 1 and len(groups[0].found) == 1
        for group in groups:
            self._judge_group(group, group.first.thinking or group.first.head < thought_end)

    def _judge_group(self, group: Group, thought: bool) -> None:
        first, text = group.first, self._source.text
        calls = [each.call for each in group.found if not each.refusal]
        calls = calls or [each.call for each in group.found if each.refusal and each.refusal.attempt]
        if not calls:
            self.refusals += (each.refusal for each in group.found if each.refusal)
            self._left_as_text(group, thought)
            return
        after = "" if is_only_markup(text, group.end) else text[group.end : group.end + _LOOK_AHEAD]
        features = Features(first, self._history, calls, after)
        features.update(thought=thought, cut=self._source.cut, still_fenced=group.still_fenced, after_shown=self._shown)
        features.update(after_call=bool(self.calls), turn_ended=self.calls and self._turn_ended(group))
        row = tables.GROUP.match(features)
        assert row
        if not self.calls and not self._goes_past_misfit(calls[0]):
            self._stopped = False  # the model may still put itself right
        for each in group.found:
            if not each.refusal:
                self._judge_call(each, group, after, row)
                continue
            meant = each.refusal.attempt and not (row.reason or thought)
            meant = meant and not tables.ECHO.match(self._features(each, group, after))
            self.refusals.append(replace(each.refusal, attempt=meant))
            self._stopped |= not row.reason
        if row.reason:
            self._left_as_text(group, thought)

    def _goes_past_misfit(self, call: Call) -> bool:
        """Whether the model moves on to another tool from a call whose arguments were refused."""
        misfits = {each.name for each in self.refusals[-8:] if each.attempt and each.reason is Reason.SCHEMA}
        return bool(misfits) and call.name not in map(self._source.tools.find, misfits)

    def _left_as_text(self, group: Group, thought: bool) -> None:
        """A step that stays text ends a plan. A mention in a sentence, or of a call just made, is no step."""
        if not thought and not group.first.inline and not group.first.buried:
            self._shown = True
            self._stopped |= bool(self.calls) and any(self._is_step(each) for each in group.found)

    def _is_step(self, found: Found) -> bool:
        return bool(found.call.arguments) and _identity(found.call) not in self._made

    def _features(self, found: Found, group: Group, after: str) -> Features:
        features = Features(group.first, self._history, [found.call], after)
        features.update(echoes=self._echoes, written=found.text)
        return features

    def _judge_call(self, found: Found, group: Group, after: str, group_row: Row) -> None:
        call, features = found.call, self._features(found, group, after)
        identity = "" if self._alone else _identity(call)
        made = self._made.get(identity)
        features.update(earlier=self.calls, stopped=self._stopped, repeats=made)
        features["side_by_side"] = made and made[0] is group and made[1] == call.rule
        features["loops"] = self._loop_end is not None and (made or call.span[0] >= self._loop_end)
        features["lacks_marker"] = not call.marked and self._needs_marker(call.name)
        row = tables.REPEAT.match(features) or tables.ECHO.match(features)
        row = row or (not group_row.reason and tables.CALL.match(features)) or group_row
        if row.reason:
            detail = row.says.format_map(features)
            self.refusals.append(Refusal(call.name, call.rule, row.reason, detail, call.span, row=row.id))
            self._stopped |= not made and not group_row.reason
        else:
            self.calls.append(Call(call.name, call.arguments, call.rule, call.repairs, call.span, call.marked, row.id))
            self._made.setdefault(identity, (group, call.rule))

    def _turn_ended(self, group: Group) -> bool:
        """Whether the model has gone on to write a result, or the user's part, since its last call."""
        since, text = self.calls[-1].span[1], self._source.text
        turn = self._source.search(phrases.INVENTED_TURN, since)
        return any(found and found.end() <= group.first.head for found in (turn, _DATA.match(text, since)))


def _identity(call: Call) -> str:
    return repr((call.name, sorted(call.arguments.items())))
