"""The decision on a whole reply: which candidates are calls, and on what ground the others are not.

Each candidate passes these steps in order, and the first that objects gives the ground:

1. The scan: can it be read, does it fit its tool, does the text before it rule it out? (`Found.refusal`)
2. Its place: is it a draft, does it follow an invented result, was it meant? (`_ground_of_group`)
3. The call itself: is it an echo or a restatement, does it lack a value, did a step before it fail? (`_objection`)
4. The reply as a whole: is it the surplus of a runaway? (`_cut_runaway`)
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..results import Call, Ground, Reason, Refusal
from ..scan.candidates import Found, Group
from ..scan.content import INVENTED_TURN, is_only_markup, leaves
from ..syntax.reading import Source
from . import grounds, policy
from .decodings import letters_of
from .echoes import Echoes
from .history import History
from .plans import unknown_value
from .runaways import runaway_at

LOOK_AHEAD = 400  # how much of the text after a call can bear on its verdict
_NEW_MESSAGE = re.compile(r"\s*(?:<[^<>]{1,30}>\s*){0,3}<\|?(?:start|im_start)")
_NEW_BARE_JSON = re.compile(r"\s{0,200}\[\s{0,200}\{|[ \t\r]*\n\s{0,200}\n[ \t]*\{")  # a new array or paragraph
_RESULT_AS_JSON = re.compile(r"""\s{0,200}(?:```(?:json)?\s{0,200})?(?:\{\s{0,200}["']|\[\s{0,200}[\d"'])""")
# A model also uses these labels while it thinks aloud.
_EVERYDAY_LABEL = re.compile(r"(?i)[\W_]*(?:output|result|response|instruction|question)s?[*:\]]*")
_BETWEEN_CALLS = re.compile(r"</\w*call>\s*<\w*call>")
_CORRECTABLE = (Reason.SCHEMA, Reason.UNKNOWN_TOOL, Reason.MALFORMED)


@dataclass(slots=True)
class _Judged:
    """A candidate and its verdict. `is_step` says that its place shows that the model meant it."""

    found: Found
    group: Group
    verdict: Call | Refusal
    is_step: bool = False


class Verdict:
    """Judges the groups of one reply, in their order.

    With `fills_holes`, the calls after a misfit stand, since the caller corrects it, delivers it or ends the batch
    there.
    """

    def __init__(
        self,
        source: Source,
        history: History,
        echoes: Echoes,
        needs_marker: Callable[[str], bool],
        fills_holes: bool = False,
    ) -> None:
        self._source = source
        self._history = history
        self._echoes = echoes
        self._needs_marker = needs_marker
        self._fills_holes = fills_holes
        self.calls: list[Call] = []
        self._judged: list[_Judged] = []
        self._accepted: dict[str, _Judged] = {}  # by identity, where each call was last accepted
        self._last_step: _Judged | None = None  # the latest call, or attempt at one
        self._false_starts: list[_Judged] = []  # lone unmarked calls to no tool, which a later call makes void
        self._is_batch_ended = False  # a step did not run, so the later ones must not

    @property
    def refusals(self) -> list[Refusal]:
        return [each.verdict for each in self._judged if isinstance(each.verdict, Refusal)]

    def judge(self, groups: list[Group]) -> None:
        for group in groups:
            self._judge_group(group)
        self._cut_runaway()

    def is_final(self) -> bool:
        """Say whether more text could not change the calls, because the reply ran away or invented a result."""
        identities = (each.found.identity for each in self._judged if each.is_step)
        if runaway_at(identities) is not None:
            return True
        if not self.calls or self._last_step is None:
            return False
        text = self._source.text
        since = self._last_step.verdict.span[1]
        turn = self._source.search(INVENTED_TURN, since)
        if turn is None or turn.end() + LOOK_AHEAD > len(text):
            return False
        # Where the prompt opened the thinking, only a later closing tag shows that the call was a draft.
        may_be_thinking = _EVERYDAY_LABEL.fullmatch(turn[0]) and not self._judged[0].group.first.opens
        starts = (each.verdict.span[0] for each in self._judged)
        may_be_in_call = "{" in text[since : turn.start()] or any(since <= start < turn.end() for start in starts)
        return not (may_be_thinking or may_be_in_call)

    def _judge_group(self, group: Group) -> None:
        first = group.first
        if first.live and self._follows_invented_turn(first.head):
            for found in group.found:
                self._judged.append(_Judged(found, group, _refusal(found, grounds.AFTER_INVENTED_TURN)))
            return
        calls = [found.call for found in group.found if not found.refusal or found.refusal.attempt]
        if not calls:
            self._judged += [_Judged(found, group, found.refusal) for found in group.found if found.refusal]
            if first.live and first.marked and not (first.inline or first.thinking):
                self._last_step = self._judged[-1]
                self._is_batch_ended = True
            self._pass_over(group)
            return

        text = self._source.text
        after = "" if is_only_markup(text, group.end) else text[group.end : group.end + LOOK_AHEAD]
        ground = self._ground_of_group(group, calls, after)
        if not ground.reason:
            self._start_afresh(group.found[0])
        is_worth_asking = not after and ground in grounds.WORTH_ASKING and self._has_only_doubts()
        is_attempt = not first.thinking and (not ground.reason or is_worth_asking)
        for found in group.found:
            is_checked = found.identity in self._accepted  # so that a loop does not search the history each time
            echo = None if is_checked else self._echoes.judge(found.call, found.text, first.opens and not after)
            if found.refusal:
                self._judge_misfit(found, found.refusal, group, ground, is_attempt and not echo)
            else:
                self._judge_call(found, group, ground, echo, is_attempt)
        if ground.reason:
            self._pass_over(group)

    def _ground_of_group(self, group: Group, calls: list[Call], after: str) -> Ground:
        first = group.first
        is_addressed = "to=" in first.lead and "<|start|>" in first.lead  # gpt-oss calls tools from its thinking
        if first.thinking and (after or self._source.cut) and not is_addressed:
            return grounds.DRAFT
        if first.marked and INVENTED_TURN.search(after):  # inventing its result shows that the call was meant
            after = ""
        ground = policy.Placement(group, calls, after, self._history).judge()
        continues_list = self.calls and self.calls[-1].rule == calls[0].rule and policy.is_list_item(first)
        return grounds.PRESENTED if ground is grounds.UNCOMMITTED and continues_list else ground

    def _has_only_doubts(self) -> bool:
        """Say whether every refusal so far was only for want of a commitment."""
        ids = {ground.id for ground in grounds.WORTH_ASKING}
        return all(refusal.row in ids for refusal in self.refusals)

    def _judge_misfit(self, found: Found, refusal: Refusal, group: Group, ground: Ground, is_attempt: bool) -> None:
        is_attempt = is_attempt and refusal.attempt and not self._is_batch_ended
        if refusal.reason is Reason.UNKNOWN_TOOL and policy.may_be_data(group.first, self._history):
            is_attempt = False
        judged = _Judged(found, group, replace(refusal, attempt=is_attempt), not ground.reason and refusal.attempt)
        self._judged.append(judged)
        if ground.reason:
            return
        is_in_batch = refusal.marked or bool(self.calls) or len(group.found) > 1
        if is_attempt and (is_in_batch or refusal.reason is not Reason.UNKNOWN_TOOL):
            self._last_step = judged
        elif is_attempt:
            self._false_starts.append(judged)
        is_filled = self._fills_holes and is_attempt and is_in_batch and refusal.reason in _CORRECTABLE
        has_swallowed_a_call = refusal.arguments is None and _BETWEEN_CALLS.search(found.text)  # by an open quote
        if has_swallowed_a_call or not is_filled:
            self._is_batch_ended = True

    def _judge_call(self, found: Found, group: Group, ground: Ground, echo: Ground | None, is_attempt: bool) -> None:
        is_step = not ground.reason
        if self._is_restated(found, group):
            self._judged.append(_Judged(found, group, _refusal(found, grounds.RESTATED), is_step))
            return
        if echo:
            refusal: Refusal | None = _refusal(found, echo)
        elif ground.reason:
            refusal = replace(_refusal(found, ground), attempt=is_attempt)
        else:
            refusal = self._objection(found)
        judged = _Judged(found, group, refusal or replace(found.call, row=ground.id), is_step)
        self._judged.append(judged)
        if isinstance(judged.verdict, Call):
            self.calls.append(judged.verdict)
            self._accepted[found.identity] = judged
            self._last_step = judged
            while self._false_starts:
                _withdraw(self._false_starts.pop())
        elif is_step or echo:
            self._is_batch_ended = True

    def _objection(self, found: Found) -> Refusal | None:
        """Return why a call that was meant cannot run, or None if it can."""
        call = found.call
        if not call.marked and (unknown := unknown_value(call, self.calls, self._history, self._source.tools)):
            ground, value = unknown
            return replace(_refusal(found, ground), detail=ground.says.replace("an argument", repr(value)))
        if self._is_batch_ended:
            return _refusal(found, grounds.AFTER_REFUSED)
        if not call.marked and self._needs_marker(call.name):
            return _refusal(found, grounds.MARKED_ONLY)
        return None

    def _is_restated(self, found: Found, group: Group) -> bool:
        """Say whether a call only says an accepted one again, and is no wish to run it twice."""
        earlier = self._accepted.get(found.identity)
        call = found.call
        if earlier is None:
            return False
        if call.marked and earlier.found.call.marked:
            # A marker with no closer, such as [TOOL_CALLS], also covers bare JSON that follows its own calls.
            return _NEW_BARE_JSON.match(self._source.text, call.span[0]) is not None
        stands_beside = earlier.group is group and earlier.found.call.rule == call.rule
        has_run_on = self._source.cut or _NEW_MESSAGE.match(self._source.text, call.span[0])
        return not stands_beside or bool(has_run_on)

    def _pass_over(self, group: Group) -> None:
        """End the batch at a group that stays text, unless it only mentions a call."""
        if self._last_step is None or group.first.inline or group.first.buried:
            return
        if any(found.call.arguments and found.identity not in self._accepted for found in group.found):
            self._is_batch_ended = True

    def _start_afresh(self, found: Found) -> None:
        """Let a reply that has no call yet begin anew. It may put a failed attempt right, but not move on from it."""
        if self.calls or self._moves_on_from_false_start(found):
            return
        failed = self._last_step
        if failed is not None:
            if not isinstance(failed.verdict, Refusal) or not self._corrects(found, failed):
                return
            _withdraw(failed)
            self._last_step = None
        self._is_batch_ended = False

    def _moves_on_from_false_start(self, found: Found) -> bool:
        """Say whether a call is the next step after one to no tool: it has the same form, and other values."""
        if not self._false_starts:
            return False
        earlier = self._false_starts[-1].found.call
        return earlier.rule == found.call.rule and not _has_values(found.text, earlier)

    def _corrects(self, found: Found, failed: _Judged) -> bool:
        """Say whether a call is a lone failed attempt, written again: the same tool, with the same values."""
        attempt = failed.found
        is_other_tool = attempt.call.name and self._source.tools.find(attempt.call.name) != found.call.name
        if found.refusal or is_other_tool or len(failed.group.found) > 1:
            return False
        if attempt.refusal and attempt.refusal.arguments is None:
            return _has_values(attempt.text, found.call)
        return _has_values(found.text, attempt.call)

    def _follows_invented_turn(self, at: int) -> bool:
        """Say whether the model has gone on to write a result, or the user's part, since its last call."""
        if self._last_step is None:
            return False
        since = self._last_step.verdict.span[1]
        turns = (self._source.search(INVENTED_TURN, since), _RESULT_AS_JSON.match(self._source.text, since))
        return any(turn and turn.end() <= at for turn in turns)

    def _cut_runaway(self) -> None:
        """Refuse everything from the first surplus call of a runaway on."""
        steps = [each for each in self._judged if each.is_step]
        surplus = runaway_at((each.found.identity for each in steps), self._is_cut_amid(steps))
        if surplus is None:
            return
        start = next(index for index, each in enumerate(self._judged) if each is steps[surplus])
        for each in self._judged[start:]:
            each.verdict = _refusal(each.found, grounds.LOOP)
        self.calls = [each.verdict for each in self._judged if isinstance(each.verdict, Call)]

    def _is_cut_amid(self, steps: list[_Judged]) -> bool:
        """Say whether the limit cut the reply off in a repeat of its last call, or before the next was due."""
        if not self._source.cut or not steps:
            return False
        last = steps[-1].found
        final = self._judged[-1].found
        is_fragment = final.refusal and final.refusal.arguments is None and not final.call.arguments
        if is_fragment and (tool := self._source.tools.find(final.call.name)):
            return tool == last.call.name
        ends = [each.found.call.span[1] for each in steps if each.found.identity == last.identity]
        period = ends[-1] - ends[-2] if len(ends) > 1 else 0
        return len(self._source.text) - ends[-1] <= period


def _refusal(found: Found, ground: Ground) -> Refusal:
    call = found.call
    arguments = found.refusal.arguments if found.refusal else call.arguments
    reason = ground.reason or Reason.QUOTED
    return Refusal(call.name, call.rule, reason, ground.says, call.span, False, ground.id, arguments, call.marked)


def _withdraw(failed: _Judged) -> None:
    """Note that the model has put a failed attempt right, so that it needs no correction."""
    if isinstance(failed.verdict, Refusal):
        failed.verdict = replace(failed.verdict, attempt=False)


def _has_values(text: str, call: Call) -> bool:
    letters = letters_of(text)
    return all(letters_of(str(value)) in letters for _, value in leaves(call.arguments))
