"""Sorts a reply into its bucket, and finds its flags. These describe the reply; its outcome is decided elsewhere."""

import re

from callmend.adapters.wire.messages import looks_failed, name_of
from callmend.bench.replay.fallback_tools import ENVELOPE, stem
from callmend.bench.replay.kinds import Bucket, Flag
from callmend.bench.replay.replayed import Replayed
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, PastCall, Reason

_HERMES_EMPTY = "(empty)"
_RECENT_CALLS = 10
_OPENING = 400  # characters
_STAYS_TEXT = (Reason.QUOTED, Reason.ECHO, Reason.DRAFT)
_OPENS_WITH_JSON = re.compile(r"""(?:\[\s*)?\{\s*["']""")
_OPENS_WITH_CALL = re.compile(r"(?:```\w*\s*|`)?\[?([A-Za-z_][\w.-]*)\(")
_OPENS_WITH_DATA = re.compile(r"[{<]|```|\[\s*(?:[\[{\"'\d]|\]$)")
_SHELL = re.compile(
    r"""
      (?:^|\n) ```(?:bash|sh|shell|zsh|console) \s                  # ```bash
    | ^[`$\ ]* (?:curl|wget|cat|ls|grep|echo|rm|python3?) [ ]       # $ curl wttr.in
    """,
    re.VERBOSE,
)
_USER_TURN = re.compile(
    r"""
      \n[#*\ ]* (?:User|Human|USER|user) \**:       # **User**:
    | \nuser\n | <\|im_start\|>user                 # ChatML, without and with its special token
    | \[INST\] | <[|｜][Uu]ser[|｜]>                # Mistral's and DeepSeek's turns
    """,
    re.VERBOSE,
)
# These two search the text as `_plain` gives it.
_REFUSAL = re.compile(
    r"""
    [ ](?:
        i(?:'m|\ am)\ (?:sorry|afraid|unable|not\ able) | i\ apologi[sz]e       # I'm sorry
      | i\ (?:can't|cannot|can\ not|won't|don't\ have|do\ not\ have)            # I don't have live data
      | none\ of\ the | no\ (?:suitable\ |such\ )?(?:tool|function)             # There is no such tool
      | please\ (?:provide|specify|clarify) | unfortunately                     # Please specify a city
    )
    """,
    re.VERBOSE,
)
_CLAIM = re.compile(
    r"""
    [ ](?:
        (?:i(?:'ve|\ have)? | has\ been | have\ been | successfully)\ (?:just\ |now\ |successfully\ )?
        (?:sent|created|saved|deleted|updated|scheduled|executed|ran|called|searched|checked|fetched|retrieved)\b
                                                                    # The e-mail has been sent
      | (?:tool|function|call|search)\ (?:returned|result)          # The search returned
      | <tool_response> | (?:result|output|observation):            # Result: 20 degrees
    )
    """,
    re.VERBOSE,
)


def tools_written(replayed: Replayed, answer: str) -> dict[str, bool]:
    """Return the names that the text tries to call, each with whether it is a real tool."""
    refusals = [refusal for refusal in replayed.decision.refusals if refusal.rule != ENGINE]
    attempts = [refusal for refusal in refusals if refusal.attempt or refusal.reason == Reason.CUT_OFF]
    named = {refusal.name: refusal.reason != Reason.UNKNOWN_TOOL for refusal in attempts}
    named |= {call.name: True for call in replayed.salvaged}
    if named or any(refusal.reason in _STAYS_TEXT for refusal in refusals):
        return named
    call_shaped = ENVELOPE.search(answer) or _OPENS_WITH_CALL.match(answer)  # though no rule took it up
    if not call_shaped:
        return {}
    offered = {stem(name_of(tool)) for tool in replayed.request.tools}
    return {call_shaped[1]: stem(call_shaped[1]) in offered}


def bucket_of(reply: TraceReply, answer: str, named: dict[str, bool], is_unknown_syntax: bool) -> Bucket:
    """Sort a reply in which neither the engine nor a harness read a call. `named` is from `tools_written`."""
    raw = reply.raw
    has_thought = bool(raw.reasoning.strip())
    if raw.content.strip() in ("", _HERMES_EMPTY) and not has_thought and not reply.error:
        return Bucket.EMPTY
    leaks_thinking = answer != raw.content.strip()
    if leaks_thinking or (has_thought and not answer):
        return Bucket.REASONING
    if reply.error:
        return Bucket.ENGINE_ERROR
    if is_unknown_syntax:
        return Bucket.UNKNOWN_SYNTAX
    if any(named.values()):
        return Bucket.TEXT_CALL
    if named or _SHELL.search(answer[:_OPENING]):
        return Bucket.UNKNOWN_TOOL
    if answer.endswith(("?", "？", "؟")) or _REFUSAL.search(_plain(answer[:_OPENING])):
        return Bucket.REFUSAL
    has_words = any(map(str.isalpha, answer))
    return Bucket.PROSE if has_words and not _OPENS_WITH_DATA.match(answer) else Bucket.OTHER


def flags_of(reply: TraceReply, replayed: Replayed, answer: str, named: dict[str, bool]) -> list[str]:
    decision = replayed.decision
    words = decision.dropped if replayed.salvaged else answer  # a call's arguments are no claim
    answered = replayed.request.conversation.answered_calls
    has_run = reply.ran or reply.decoded or reply.raw.tool_calls
    is_expected = named and not set(map(stem, named)).isdisjoint(map(stem, reply.expected_tools))
    is_cut = any(refusal.reason == Reason.CUT_OFF for refusal in decision.refusals)
    flags = {
        Flag.RIGHT_TOOL: is_expected,
        Flag.BARE_JSON: _OPENS_WITH_JSON.match(answer),
        Flag.USER_TURN: words and _USER_TURN.search("\n" + words),
        Flag.CLAIM: words and not (has_run or answered) and _CLAIM.search(_plain(words)),
        Flag.CUT_OFF: is_cut or reply.raw.finish_reason == "length",
        Flag.REPEAT: answered and (reply.ran or replayed.calls) and _repeats_a_failure(reply, replayed, answered),
    }
    return [flag for flag, is_raised in flags.items() if is_raised]


def _repeats_a_failure(reply: TraceReply, replayed: Replayed, answered: list[PastCall]) -> bool:
    """Say whether a call equals one that has just failed. A harness row has its own calls in its history."""
    past = answered if reply.ran else answered[-_RECENT_CALLS:]
    calls = [{"name": call.name, "arguments": call.arguments} for call in past] + replayed.calls
    for position, call in enumerate(past):
        later = calls[position + 1 :] if reply.ran else replayed.calls
        if calls[position] in later and looks_failed(call.result):
            return True
    return False


def _plain(text: str) -> str:
    """Put text in lower case with a space before every word, since a pattern that opens with a literal is faster."""
    return " " + text.lower().replace("’", "'").replace("\n", " ")
