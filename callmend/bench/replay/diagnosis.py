"""What kind of reply this is: one bucket, and any number of flags."""

import re
from enum import StrEnum
from typing import NamedTuple

from callmend.adapters.history import arguments_of, exchanges, looks_failed, name_of
from callmend.adapters.jsontext import objects
from callmend.adapters.response.unknown import unknown_call
from callmend.bench.replay.fallback_tools import ENVELOPE, stem
from callmend.bench.replay.outcome import Outcome
from callmend.bench.replay.syntaxes import Sighting, sighting
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, Reason, answer_in, leaks_thinking


class Bucket(StrEnum):
    """In order of priority."""

    NATIVE_CALL = "native-call"
    EMPTY = "empty"
    REASONING = "reasoning"
    ENGINE_ERROR = "engine-error"
    TEXT_CALL = "text-call"
    UNKNOWN_SYNTAX = "unknown-syntax"
    UNKNOWN_TOOL = "unknown-tool"
    REFUSAL = "refusal"
    PROSE = "prose"
    OTHER = "other"


class Flag(StrEnum):
    DECODED = "decoded-by-harness"
    RIGHT_TOOL = "right-tool-as-text"
    BARE_JSON = "starts-with-json"
    USER_TURN = "invented-user-turn"
    CLAIM = "claims-a-result"
    CUT_OFF = "cut-off"
    REPEAT = "repeats-failed-call"


MEANINGS: dict[Bucket | Flag, str] = {
    Bucket.NATIVE_CALL: "the engine or the harness read a call",
    Bucket.EMPTY: "no text, reasoning or error",
    Bucket.REASONING: "reasoning only, or a leaked <think>",
    Bucket.ENGINE_ERROR: "the request failed",
    Bucket.TEXT_CALL: "a call to a real tool, written as text",
    Bucket.UNKNOWN_SYNTAX: "a real tool and its parameters, in a form that no rule reads",
    Bucket.UNKNOWN_TOOL: "an unknown tool or a shell command",
    Bucket.REFUSAL: "a refusal or a question",
    Bucket.PROSE: "an answer in words",
    Bucket.OTHER: "data, code or no words",
    Flag.DECODED: "the harness itself read a call from the text",
    Flag.RIGHT_TOOL: "the text calls the tool that was expected",
    Flag.BARE_JSON: "the text opens with a JSON object",
    Flag.USER_TURN: "the model wrote the user's next message",
    Flag.CLAIM: "it reports an action or a result, and no tool ran",
    Flag.CUT_OFF: "it hit the token limit, or ends inside a call",
    Flag.REPEAT: "the same call has just failed",
}
HEURISTICS = (
    *(Bucket.UNKNOWN_SYNTAX, Bucket.UNKNOWN_TOOL, Bucket.REFUSAL, Bucket.PROSE, Bucket.OTHER),
    *(Flag.USER_TURN, Flag.CLAIM, Flag.REPEAT),
)

_HERMES_EMPTY = "(empty)"
_RECENT_MESSAGES = 20
_OPENING = 400
_STAYS_TEXT = (Reason.QUOTED, Reason.ECHO, Reason.DRAFT)
_RULED_OUT = (*_STAYS_TEXT, Reason.PLACEHOLDER, Reason.UNMARKED, Reason.SCHEMA)  # so some rule did read it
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
    """`missed` says that the text holds a call that nothing read, or a plain attempt at one, whatever the bucket."""

    bucket: Bucket
    flags: list[Flag]
    missed: bool
    salvageable: bool
    unknown: Sighting | None


def diagnose(reply: TraceReply, outcome: Outcome) -> Diagnosis:
    answer, refusals = answer_in(reply.raw.content), outcome.repaired.refusals
    named, decoded = _tools_written(reply, outcome, answer), reply.decoded or _has_run(reply, outcome)
    missed = not decoded and (any(named.values()) or any(r.attempt and r.rule != ENGINE for r in refusals))
    is_unread = not (missed or decoded or reply.raw.tool_calls or any(r.reason in _RULED_OUT for r in refusals))
    found = unknown_call(answer, objects(reply.request["tools"])) if is_unread else None
    bucket = _bucket(reply, answer, named, decoded, bool(found))
    flags = [Flag.DECODED] * decoded + _flags(reply, outcome, answer, named)
    unknown = sighting(found, reply) if found else None
    return Diagnosis(bucket, flags, missed or bool(found), missed and bool(outcome.salvaged), unknown)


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


def _flags(reply: TraceReply, outcome: Outcome, answer: str, named: dict[str, bool]) -> list[Flag]:
    messages, repaired = objects(reply.request.get("messages")), outcome.repaired
    has_run = bool(reply.ran or reply.decoded or reply.raw.tool_calls) or any(m.get("role") == "tool" for m in messages)
    words = repaired.dropped if outcome.salvaged else answer  # a call's own values claim nothing
    is_right_tool = named and not set(map(stem, named)).isdisjoint(map(stem, reply.expected_tools))
    flags = {
        Flag.RIGHT_TOOL: is_right_tool,
        Flag.BARE_JSON: _OPENS_WITH_JSON.match(answer),
        Flag.USER_TURN: _USER_TURN.search("\n" + words),
        Flag.CLAIM: not has_run and _CLAIM.search(_plain(words)),
        Flag.CUT_OFF: reply.raw.finish_reason == "length" or any(r.reason == Reason.CUT_OFF for r in repaired.refusals),
        Flag.REPEAT: has_run and _repeats_a_failure(reply, outcome),
    }
    return [flag for flag, is_raised in flags.items() if is_raised]


def _repeats_a_failure(reply: TraceReply, outcome: Outcome) -> bool:
    """A harness row holds all its calls in its history, where any other reply adds its own to it."""
    messages = objects(reply.request.get("messages"))
    past = exchanges(messages if reply.ran else messages[-_RECENT_MESSAGES:])
    calls = [{"name": exchange.name, "arguments": exchange.arguments} for exchange in past] + outcome.calls
    return any(
        looks_failed(exchange.result) and calls[position] in calls[position + 1 if reply.ran else len(past) :]
        for position, exchange in enumerate(past)
    )


def _plain(text: str) -> str:
    """With a space before each line's first word too: patterns that open with a literal are much faster."""
    return " " + text.lower().replace("’", "'").replace("\n", " ")
