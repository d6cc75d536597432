"""What kind of reply this is: its outcome, one bucket, any number of flags, and why its call was lost."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Self

from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import arguments_of, looks_failed, name_of
from callmend.bench.replay.fallback_tools import ENVELOPE, stem
from callmend.bench.replay.labels import is_same
from callmend.bench.replay.outcome import Outcome
from callmend.bench.replay.reasons import AS_TEXT, NOT_ALLOWED, SWALLOWED, UNKNOWN_SYNTAX
from callmend.bench.replay.syntaxes import Sighting, sighting
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, Conversation, Reason, Refusal, answer_in, leaks_thinking
from callmend.proxy.telemetry.outcomes import has_failed
from callmend.turn.reply.unknown import unknown_call


class _Kind(StrEnum):
    """A name with its `meaning`, in which a * marks a heuristic."""

    meaning: str

    def __new__(cls, name: str, meaning: str) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.meaning = name, meaning
        return kind


RETRIED = "retried"  # the outcome of a failed attempt that the proxy put right with a second chance


class Bucket(_Kind):
    """In order of priority."""

    NATIVE_CALL = "native-call", "the engine or the harness read a call"
    EMPTY = "empty", "no text, reasoning or error"
    REASONING = "reasoning", "reasoning only, or a leaked <think>"
    ENGINE_ERROR = "engine-error", "the request failed"
    TEXT_CALL = "text-call", "a call to a real tool, written as text"
    UNKNOWN_SYNTAX = "unknown-syntax", "a real tool and its parameters, in a form that no rule reads *"
    UNKNOWN_TOOL = "unknown-tool", "an unknown tool or a shell command *"
    REFUSAL = "refusal", "a refusal or a question *"
    PROSE = "prose", "an answer in words *"
    OTHER = "other", "data, code or no words *"


class Flag(_Kind):
    DECODED = "decoded-by-harness", "the harness itself read a call from the text"
    RIGHT_TOOL = "right-tool-as-text", "the text calls the tool that was expected"
    BARE_JSON = "starts-with-json", "the text opens with a JSON object"
    USER_TURN = "invented-user-turn", "the model wrote the user's next message *"
    CLAIM = "claims-a-result", "it reports an action or a result, and no tool ran *"
    CUT_OFF = "cut-off", "it hit the token limit, or ends inside a call"
    REPEAT = "repeats-failed-call", "the same call has just failed *"
    PROMPTED = "asked-as-text", "callmend's own prompt asked for this call as text"


HEURISTICS = [kind for kind in (*Bucket, *Flag) if kind.meaning.endswith("*")]
# Further flags to choose replies by, which the table of flags leaves out.
MARKS = ("salvageable", "not-salvageable", "against-label", "differs-from-recording", "lost-since-recording")
SALVAGEABLE, NOT_SALVAGEABLE, AGAINST_LABEL, DIFFERS, LOST = MARKS

_HERMES_EMPTY = "(empty)"
_RECENT_MESSAGES = 20
_OPENING = 400
_STAYS_TEXT = (Reason.QUOTED, Reason.ECHO, Reason.DRAFT)
_RULED_OUT = (*_STAYS_TEXT, Reason.PLACEHOLDER, Reason.UNMARKED, Reason.SCHEMA)  # a rule read it, and ruled it out
_OPENS_WITH_JSON = re.compile(r"""(?:\[\s*)?\{\s*["']""")
_OPENS_WITH_CALL = re.compile(r"(?:```\w*\s*|`)?\[?([A-Za-z_][\w.-]*)\(")
_OPENS_WITH_DATA = re.compile(r"[{<]|```|\[\s*(?:[\[{\"'\d]|\]$)")
_SHELL = re.compile(r"(?:^|\n)```(?:bash|sh|shell|zsh|console)\s|^[`$ ]*(?:curl|wget|cat|ls|grep|echo|rm|python3?) ")
_REFUSAL = re.compile(
    r" (?:i(?:'m| am) (?:sorry|afraid|unable|not able)|i apologi[sz]e"
    r"|i (?:can't|cannot|can not|won't|don't have|do not have)"
    r"|none of the|no (?:suitable |such )?(?:tool|function)|please (?:provide|specify|clarify)|unfortunately)"
)
_USER_TURN = re.compile(
    r"\n[#* ]*(?:User|Human|USER|user)\**:|\nuser\n|<\|im_start\|>user|\[INST\]|<[|｜][Uu]ser[|｜]>"
)
_CLAIM = re.compile(
    r" (?:(?:i(?:'ve| have)?|has been|have been|successfully) (?:just |now |successfully )?"
    r"(?:sent|created|saved|deleted|updated|scheduled|executed|ran|called|searched|checked|fetched|retrieved)\b"
    r"|(?:tool|function|call|search) (?:returned|result)|<tool_response>|(?:result|output|observation):)"
)


class Diagnosis(NamedTuple):
    """`outcome` is in the words of the proxy's log. `reason` is a key of LOSSES, if its call was lost.

    `missed` says that the text holds a call, or a plain attempt at one, that the engine should have parsed.
    """

    outcome: str
    bucket: Bucket
    flags: tuple[str, ...]
    reason: str
    missed: bool

    @property
    def tried(self) -> bool:
        return self.outcome not in ("text", "error", RETRIED)  # the later attempt counts

    @property
    def salvageable(self) -> bool:
        return self.missed and self.outcome in ("recovered", RETRIED)

    @property
    def still_lost(self) -> bool:
        return self.outcome == "failed"

    @property
    def lost(self) -> bool:
        return self.salvageable or self.still_lost


def diagnose(reply: TraceReply, outcome: Outcome) -> tuple[Diagnosis, Sighting | None]:
    """Also gives the call in an unknown syntax, if the reply has one."""
    answer, calls, refusals = answer_in(reply.raw.content), outcome.repaired.calls, outcome.repaired.refusals
    failed = [refusal for refusal in refusals if has_failed(refusal, outcome.repaired)]
    named, decoded = _tools_written(reply, outcome, answer), reply.decoded or _has_run(reply, outcome)
    is_written = not decoded and (any(named.values()) or any(refusal.rule != ENGINE for refusal in failed))
    is_unread = not (is_written or decoded or reply.raw.tool_calls or any(r.reason in _RULED_OUT for r in refusals))
    unknown = unknown_call(answer, objects(reply.request["tools"])) if is_unread else None
    bucket = _bucket(reply, answer, named, decoded, bool(unknown))
    if is_written := is_written or bool(unknown):
        result = "recovered" if outcome.salvaged else "failed"
    elif bucket != Bucket.NATIVE_CALL:
        result = "error" if reply.error else "text"
    elif not calls and any(refusal.rule == ENGINE for refusal in failed):
        result = "failed"
    else:
        result = "repaired" if not decoded and any(call.repairs for call in calls) else "native"
    if is_swallowed := result == "text" and reply.logged == "failed" and not answer:
        result = "failed"
    elif result == "failed" and reply.was_retried:
        result = RETRIED
    missed = is_written and not reply.is_prompted
    flags = _flags(reply, outcome, answer, named) + _marks(reply, outcome)
    flags += [NOT_SALVAGEABLE] if result == "failed" else [SALVAGEABLE] * missed
    flags += [Flag.DECODED] * decoded + [Flag.PROMPTED] * (is_written and reply.is_prompted)
    reason = AS_TEXT * missed
    if result == "failed":
        reason = SWALLOWED if is_swallowed else UNKNOWN_SYNTAX if unknown else _reason(reply, failed or refusals)
    return Diagnosis(result, bucket, tuple(flags), reason, missed), unknown and sighting(unknown, reply)


def _reason(reply: TraceReply, refusals: Sequence[Refusal]) -> str:
    if refusals:
        return refusals[0].reason
    return NOT_ALLOWED if reply.request.get("tool_choice") == "none" else UNKNOWN_SYNTAX


def _marks(reply: TraceReply, outcome: Outcome) -> list[str]:
    marks = [AGAINST_LABEL] * bool(outcome.fault)
    if reply.sent is not None:
        now = [[call.name, call.arguments] for call in outcome.repaired.calls]
        marks += [DIFFERS] * (not is_same(now, [[call.get("name"), call.get("arguments")] for call in reply.sent]))
        marks += [LOST] * (len(now) < len(reply.sent))
    return marks


def _has_run(reply: TraceReply, outcome: Outcome) -> bool:
    """Whether a harness ran the very calls that its final text holds."""
    if not (reply.ran and outcome.salvaged):
        return False
    ran = [(stem(name_of(call)), arguments_of(call)) for call in reply.ran]
    return all((stem(call.name), call.arguments) in ran for call in outcome.salvaged)


def _tools_written(reply: TraceReply, outcome: Outcome, answer: str) -> dict[str, bool]:
    """The names that the text tries to call, and whether each is a real tool."""
    refusals = [refusal for refusal in outcome.repaired.refusals if refusal.rule != ENGINE]
    named = {r.name: r.reason != Reason.UNKNOWN_TOOL for r in refusals if r.attempt or r.reason == Reason.CUT_OFF}
    named |= {call.name: True for call in outcome.salvaged}
    if named or any(refusal.reason in _STAYS_TEXT for refusal in refusals):
        return named
    if found := ENVELOPE.search(answer) or _OPENS_WITH_CALL.match(answer):  # a shape that no rule took up
        return {found[1]: stem(found[1]) in {stem(name_of(tool)) for tool in objects(reply.request["tools"])}}
    return {}


def _bucket(reply: TraceReply, answer: str, named: dict[str, bool], decoded: bool, is_unknown: bool) -> Bucket:
    raw = reply.raw
    if raw.tool_calls or reply.ran or decoded:
        return Bucket.NATIVE_CALL
    if raw.content.strip() in ("", _HERMES_EMPTY) and not raw.reasoning.strip() and not reply.error:
        return Bucket.EMPTY
    if leaks_thinking(raw.content) or (not answer and raw.reasoning.strip()):
        return Bucket.REASONING
    if reply.error:
        return Bucket.ENGINE_ERROR
    if any(named.values()):
        return Bucket.TEXT_CALL
    if is_unknown:
        return Bucket.UNKNOWN_SYNTAX
    if named or _SHELL.search(answer[:_OPENING]):
        return Bucket.UNKNOWN_TOOL
    if answer.endswith(("?", "？", "؟")) or _REFUSAL.search(_plain(answer[:_OPENING])):
        return Bucket.REFUSAL
    return Bucket.OTHER if _OPENS_WITH_DATA.match(answer) or not any(map(str.isalpha, answer)) else Bucket.PROSE


def _flags(reply: TraceReply, outcome: Outcome, answer: str, named: dict[str, bool]) -> list[str]:
    messages, repaired = objects(reply.request.get("messages")), outcome.repaired
    has_results = any(message.get("role") == "tool" for message in reversed(messages))
    has_run = has_results or reply.ran or reply.decoded or reply.raw.tool_calls
    words = repaired.dropped if outcome.salvaged else answer  # a call's arguments are no claim
    is_right_tool = named and not set(map(stem, named)).isdisjoint(map(stem, reply.expected_tools))
    flags = {
        Flag.RIGHT_TOOL: is_right_tool,
        Flag.BARE_JSON: _OPENS_WITH_JSON.match(answer),
        Flag.USER_TURN: _USER_TURN.search("\n" + words),
        Flag.CLAIM: not has_run and _CLAIM.search(_plain(words)),
        Flag.CUT_OFF: reply.raw.finish_reason == "length" or any(r.reason == Reason.CUT_OFF for r in repaired.refusals),
        Flag.REPEAT: has_results and (reply.ran or outcome.calls) and _repeats_a_failure(reply, outcome, messages),
    }
    return [flag for flag, is_raised in flags.items() if is_raised]


def _repeats_a_failure(reply: TraceReply, outcome: Outcome, messages: list[Json]) -> bool:
    """A harness row has its own calls in its history. The calls of any other reply come after its history."""
    past = Conversation(messages if reply.ran else messages[-_RECENT_MESSAGES:]).answered_calls
    calls = [{"name": exchange.name, "arguments": exchange.arguments} for exchange in past] + outcome.calls
    return any(
        looks_failed(exchange.result) and calls[position] in calls[position + 1 if reply.ran else len(past) :]
        for position, exchange in enumerate(past)
    )


def _plain(text: str) -> str:
    """Lower case, with a space before every word, since a pattern that opens with a literal is much faster."""
    return " " + text.lower().replace("’", "'").replace("\n", " ")
