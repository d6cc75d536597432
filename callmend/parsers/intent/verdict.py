"""The decision on a whole reply: which candidates are calls."""

import re
from collections.abc import Callable
from dataclasses import replace

from ..results import Call, Refusal, Row
from ..scan.candidates import Candidate, Group
from ..scan.content import is_only_markup
from ..syntax.reading import Source
from . import phrases, tables
from .features import Features
from .history import History

_LOOK_AHEAD = 400
_DATA = re.compile(r"""\s{0,200}(?:```(?:json)?\s{0,200})?(?:\{\s{0,200}["']|\[\s{0,200}[\d"'])""")


def rules_out(history: History, candidate: Candidate) -> Row | None:
    """The row, if any, that makes a candidate text by what precedes it."""
    row = None if candidate.joined else tables.BEFORE.match(Features(candidate, history))
    return row if row and row.reason else None


class Verdict:
    """Judges the groups of one reply, in their order."""

    def __init__(self, source: Source, history: History, needs_marker: Callable[[str], bool], thought_end: int) -> None:
        self._source, self._history, self._needs_marker, self._thought_end = source, history, needs_marker, thought_end
        self.calls: list[Call] = []
        self.refusals: list[Refusal] = []
        self._made: set[str] = set()
        self._unlisted = 0  # the first call that is not yet in `_made`

    def judge(self, group: Group) -> None:
        self.refusals += group.refusals
        if not group.calls and not group.attempts:
            return
        text, first = self._source.text, group.first
        after = "" if is_only_markup(text, group.end) else text[group.end : group.end + _LOOK_AHEAD]
        thought = first.thinking or first.head < self._thought_end
        features = Features(first, self._history, group.calls or [call for call, _ in group.attempts], after)
        features.update(thought=thought, cut=self._source.cut, still_fenced=group.still_fenced)
        features["turn_ended"] = self.calls and self._turn_ended(group)
        row = tables.GROUP.match(features)
        assert row
        for call, refusal in group.attempts:
            meant = not (row.reason or thought or tables.ECHO.match(Features(first, self._history, [call], after)))
            self.refusals.append(replace(refusal, attempt=meant))
        self._made.update(map(_identity, self.calls[self._unlisted :]))
        self._unlisted = len(self.calls)
        for call in group.calls:
            self._judge_call(call, Features(first, self._history, [call], after), row)

    def _judge_call(self, call: Call, features: Features, group_row: Row) -> None:
        features.update(earlier=self.calls, restated=self._made and _identity(call) in self._made)
        features["lacks_marker"] = not call.marked and self._needs_marker(call.name)
        row = tables.ECHO.match(features) or (not group_row.reason and tables.CALL.match(features)) or group_row
        if row.reason:
            detail = row.says.format_map(features)
            self.refusals.append(Refusal(call.name, call.rule, row.reason, detail, call.span, row=row.id))
        else:
            self.calls.append(Call(call.name, call.arguments, call.rule, call.repairs, call.span, call.marked, row.id))

    def _turn_ended(self, group: Group) -> bool:
        """Whether the model has gone on to write a result, or the user's part, since its last call."""
        since = self.calls[-1].span[1]
        turn = self._source.search(phrases.INVENTED_TURN, since)
        data = _DATA.match(self._source.text, since)
        return any(found and found.end() <= group.first.head for found in (turn, data))


def _identity(call: Call) -> str:
    return repr((call.name, sorted(call.arguments.items())))
