"""The decision on a whole reply: which candidates are calls."""

import re
from collections.abc import Callable
from dataclasses import replace

from ..results import Call, Ground, Habit, Reason, Refusal
from ..scan.candidates import Found, Group
from ..scan.content import INVENTED_TURN, is_only_markup
from ..syntax.reading import Source
from . import grounds, policy
from .echoes import Echoes
from .plans import unknown_value
from .runaways import loop_end

_LOOK_AHEAD = 400
_NEW_MESSAGE = re.compile(r"\s*(?:<[^<>]{1,30}>\s*){0,3}<\|?(?:start|im_start)")
_DATA = re.compile(r"""\s{0,200}(?:```(?:json)?\s{0,200})?(?:\{\s{0,200}["']|\[\s{0,200}[\d"'])""")


class Verdict:
    """Judges the groups of one reply, in their order."""

    def __init__(self, source: Source, echoes: Echoes, habit: Habit, needs_marker: Callable[[str], bool]) -> None:
        self._source, self._echoes, self._habit, self._needs_marker = source, echoes, habit, needs_marker
        self.calls: list[Call] = []
        self.refusals: list[Refusal] = []
        self._made: dict[str, tuple[Group, str]] = {}  # where each call was made, and by which rule
        self._stopped = False  # a step of the plan did not run, so the later ones must not

    def judge(self, groups: list[Group]) -> None:
        self._loop_end = loop_end(groups)
        for group in groups:
            # A step that stays text ends a plan. A mention in a sentence, or of a call just made, is no step.
            if not self._judge_group(group) and self.calls and not (group.first.inline or group.first.buried):
                self._stopped |= any(each.call.arguments and each.identity not in self._made for each in group.found)

    def _judge_group(self, group: Group) -> bool:
        """Record a verdict on each candidate, and say whether the group was meant to run."""
        if not (calls := [each.call for each in group.found if not each.refusal or each.refusal.attempt]):
            self.refusals += (each.refusal for each in group.found if each.refusal)
            return False
        text, first = self._source.text, group.first
        after = "" if is_only_markup(text, group.end) else text[group.end : group.end + _LOOK_AHEAD]
        if first.thinking and (after or self._source.cut) and not ("to=" in first.lead and "<|start|>" in first.lead):
            ground = grounds.DRAFT
        elif self.calls and self._follows_invented_turn(first.head):
            ground = grounds.AFTER_INVENTED_TURN
        else:  # a result that the model invents after a marked call shows that it meant the call
            talk = "" if first.marked and after and INVENTED_TURN.search(after) else after
            ground = policy.judge(group, calls, talk, self._echoes.history, self._habit)
        if self._stopped and not self.calls:  # the model may put itself right, but not move on from a misfit
            misfits = {each.name for each in self.refusals[-8:] if each.attempt and each.reason is Reason.SCHEMA}
            self._stopped = bool(misfits) and calls[0].name not in map(self._source.tools.find, misfits)
        is_worth_asking = ground in grounds.WORTH_ASKING and not (after or self.refusals)
        is_meant = not first.thinking and (not ground.reason or is_worth_asking)
        for found in group.found:
            is_known = found.identity in self._made  # so a loop does not search the history for each repeat
            echo = None if is_known else self._echoes.judge(found.call, found.text, first.opens and not after)
            if found.refusal:
                self.refusals.append(replace(found.refusal, attempt=found.refusal.attempt and is_meant and not echo))
                self._stopped |= not ground.reason
            else:
                self._judge_call(found, group, echo or ground, is_meant and not echo)
        return not ground.reason

    def _judge_call(self, found: Found, group: Group, given: Ground, is_meant: bool) -> None:
        call, ground, value = found.call, given, ""
        made = self._made.get(found.identity)
        # A repeat is not meant where the model ran on to its limit, or began a new message for it.
        runs_on = made and (self._source.cut or _NEW_MESSAGE.match(self._source.text, call.span[0]))
        if self._loop_end is not None and (made or call.span[0] >= self._loop_end):
            ground = grounds.LOOP
        elif made and (made[0] is not group or made[1] != call.rule or runs_on):
            ground = grounds.RESTATED
        elif not ground.reason and (
            unknown := unknown_value(call, self.calls, self._echoes.history, self._source.tools)
        ):
            ground, value = unknown
        elif not ground.reason and (self._stopped or (not call.marked and self._needs_marker(call.name))):
            ground = grounds.AFTER_REFUSED if self._stopped else grounds.MARKED_ONLY
        if ground.reason:
            detail, attempt = ground.says.replace("an argument", repr(value)), is_meant and ground is given
            self.refusals.append(
                Refusal(
                    call.name,
                    call.rule,
                    ground.reason,
                    detail,
                    call.span,
                    attempt,
                    ground.id,
                    call.arguments,
                    call.marked,
                )
            )
            self._stopped |= not made and (not given.reason or given.reason is Reason.ECHO)
        else:
            self.calls.append(
                Call(call.name, call.arguments, call.rule, call.repairs, call.span, call.marked, ground.id)
            )
            self._made.setdefault(found.identity, (group, call.rule))

    def _follows_invented_turn(self, at: int) -> bool:
        """Whether the model has gone on to write a result, or the user's part, since its last call."""
        since = self.calls[-1].span[1]
        turns = self._source.search(INVENTED_TURN, since), _DATA.match(self._source.text, since)
        return any(turn and turn.end() <= at for turn in turns)
