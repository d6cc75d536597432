"""Says whether a reply's call was lost, and why. Whether a call failed is the verdict of `turn.outcome` alone."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from callmend.adapters.wire.messages import arguments_of, name_of
from callmend.bench.drafts.sightings import Sighting, sighting
from callmend.bench.replay import reasons
from callmend.bench.replay.fallback_tools import stem
from callmend.bench.replay.kinds import AGAINST_LABEL, DIFFERS, LOST, NOT_SALVAGEABLE, SALVAGEABLE, Bucket, Flag
from callmend.bench.replay.labels import is_same
from callmend.bench.replay.replayed import Replayed, named_calls, request_of
from callmend.bench.replay.sorting import bucket_of, flags_of, tools_written
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, UNKNOWN_SYNTAX, Call, Reason, Refusal, Rules, answer_in, unknown_call
from callmend.turn.gate import decide
from callmend.turn.outcome import SWALLOWED, OutcomeName, failed_calls

_WITHOUT_A_CALL = (OutcomeName.ABANDONED, OutcomeName.ERROR, OutcomeName.REFUSED, OutcomeName.TEXT)
_SAVED = (reasons.AS_TEXT, reasons.SECOND_CHANCE)


class Diagnosis(NamedTuple):
    """What replay counts of a reply. `reason` is a key of LOSSES if its call was lost, and is empty otherwise.

    `missed` says that the text holds a call, or a plain attempt at one, that the engine should have parsed.
    """

    outcome: OutcomeName | None  # None for a further attempt of a recorded turn
    bucket: Bucket
    flags: tuple[str, ...]
    reason: str
    missed: bool

    @property
    def tried(self) -> bool:
        if self.outcome is None:
            return False
        return self.lost or self.outcome not in _WITHOUT_A_CALL or self.bucket == Bucket.NATIVE_CALL

    @property
    def lost(self) -> bool:
        return bool(self.reason)

    @property
    def still_lost(self) -> bool:
        return self.lost and not self.salvageable

    @property
    def salvageable(self) -> bool:
        return self.reason in _SAVED


class Diagnosed(NamedTuple):
    diagnosis: Diagnosis
    unknown: Sighting | None = None  # its call in an unknown syntax
    rules_off: tuple[str, ...] = ()  # the rules that would read it, if they were switched on


def diagnose(reply: TraceReply, replayed: Replayed) -> Diagnosed:
    answer = answer_in(reply.raw.content)
    named = tools_written(replayed, answer)
    was_scanned = replayed.request.wants_calls and not reply.raw.tool_calls
    is_unread = was_scanned and all(map(_is_in_unknown_syntax, replayed.verdicts))
    unknown = unknown_call(answer, replayed.request.tools) if is_unread else None
    flags = flags_of(reply, replayed, answer, named) + _marks(reply, replayed)
    if _was_run_by_harness(reply, replayed, is_written=bool(named or unknown)):
        return Diagnosed(Diagnosis(OutcomeName.NATIVE, Bucket.NATIVE_CALL, (*flags, Flag.DECODED), "", missed=False))

    rules_off = _rules_switched_off(reply, replayed) if is_unread else ()
    is_unknown = is_unread and bool(unknown or replayed.verdicts) and not rules_off
    is_written = bool(replayed.salvaged or unknown or rules_off) or _has_failed_text(replayed)
    is_prompted = bool(reply.recorded and reply.recorded.is_prompted)
    if is_written and is_prompted:
        flags.append(Flag.PROMPTED)
    if reply.raw.tool_calls or reply.ran:
        bucket = Bucket.NATIVE_CALL
    else:
        bucket = bucket_of(reply, answer, named | dict.fromkeys(rules_off, True), is_unknown)
    if reply.is_other_attempt:
        return Diagnosed(Diagnosis(None, bucket, (*flags, Flag.OTHER_ATTEMPT), "", missed=False))

    reason = _reason(replayed, is_prompted, bool(rules_off))
    if reason:
        flags.append(SALVAGEABLE if reason in _SAVED else NOT_SALVAGEABLE)
    missed = bool(reason) and is_written and not is_prompted
    diagnosis = Diagnosis(replayed.outcome.name, bucket, tuple(flags), reason, missed)
    return Diagnosed(diagnosis, sighting(unknown, reply) if unknown and is_unknown else None, rules_off)


def _has_failed_text(replayed: Replayed) -> bool:
    return any(refusal.rule != ENGINE for refusal in failed_calls([replayed.decision]))


def _is_in_unknown_syntax(verdict: Call | Refusal) -> bool:
    return isinstance(verdict, Refusal) and verdict.rule == UNKNOWN_SYNTAX and verdict.reason != Reason.CUT_OFF


def _reason(replayed: Replayed, is_prompted: bool, has_rule_off: bool) -> str:
    """Say why the reply's call would not have run without callmend, or nothing if it would have."""
    outcome = replayed.outcome
    if outcome.name == OutcomeName.RETRIED:
        return reasons.SECOND_CHANCE
    if outcome.name == OutcomeName.RECOVERED and not is_prompted:
        return reasons.AS_TEXT
    if has_rule_off and outcome.name in (OutcomeName.FAILED, OutcomeName.TEXT):  # the proxy takes it for text
        return reasons.RULE_OFF
    if outcome.name != OutcomeName.FAILED:
        return ""
    if outcome.why == SWALLOWED:
        return reasons.SWALLOWED
    failed = failed_calls([replayed.delivered])
    if not failed or _is_in_unknown_syntax(failed[0]):
        return reasons.UNKNOWN_SYNTAX
    if failed[0].reason == Reason.QUOTED and replayed.delivered.calls:
        return reasons.LATER_STEP
    return failed[0].reason


def _was_run_by_harness(reply: TraceReply, replayed: Replayed, is_written: bool) -> bool:
    """Say whether a harness read a call from the text itself. No engine missed such a call, and nothing is lost."""
    if reply.decoded or (reply.got_result and is_written and not reply.raw.tool_calls):
        return True
    if not (reply.ran and replayed.salvaged):
        return False
    ran = [(stem(name_of(call)), arguments_of(call)) for call in reply.ran]
    return all((stem(call.name), call.arguments) in ran for call in replayed.salvaged)


def _rules_switched_off(reply: TraceReply, replayed: Replayed) -> tuple[str, ...]:
    """Name the rules that would read a call in the reply, and that the user's choice of rules leaves out."""
    policy = replayed.request.policy
    if len(policy.rules.names) == len(policy.rules.known):
        return ()
    decision = decide(request_of(reply, replace(policy, rules=_all_of(policy.rules))), reply.raw)
    used = {call.rule for call in decision.calls} | {refusal.rule for refusal in failed_calls([decision])}
    return tuple(rule.name for rule in policy.rules.known if rule.name in used and rule.name not in policy.rules.names)


@lru_cache(maxsize=256)
def _all_of(rules: Rules) -> Rules:
    return rules.select("all")


def _marks(reply: TraceReply, replayed: Replayed) -> list[str]:
    """Compare today's reading with the reply's label, and with what its recording says that the client got."""
    marks = [AGAINST_LABEL] if replayed.fault else []
    if reply.recorded and (recorded := reply.recorded.decision):
        if not is_same(named_calls(replayed.delivered), named_calls(recorded)):
            marks.append(DIFFERS)
        if len(replayed.delivered.calls) < len(recorded.calls):
            marks.append(LOST)
    return marks
