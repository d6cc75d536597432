"""What is wrong with a reply, where asking again could help. An ordinary answer has no fault."""

import re
from dataclasses import dataclass
from enum import StrEnum

from callmend.adapters.engines.window import most_tokens_in
from callmend.adapters.wire.calls import as_text
from callmend.adapters.wire.jsontext import dig
from callmend.adapters.wire.messages import SYSTEM_ROLES, name_of
from callmend.parsers import (
    ENGINE,
    Reason,
    Refusal,
    answer_in,
    asks_or_offers,
    commits_to_step,
    ends_before_step,
    is_only_markup,
    text_of,
)
from callmend.parsers.scan.content import is_stray_marker
from callmend.turn.gate import Batch
from callmend.turn.reply.decoder import LOST_ERROR
from callmend.turn.values import Attempt, Decision, Request

_END_OF_TURN_TOKENS = 2  # an engine counts these even when the model says nothing
_FRAME_TOKENS = 20  # more than any family spends on the tags around its thinking and its answer
_DISPATCHERS = ("tool_call", "tool_search")
_CLAIM = re.compile(
    r"""
      \b(?:I(?:'ll|\ will|'m\ going\ to|\ am\ going\ to|'ve|\ have)?|let\ me)(?:\ now|\ just|\ first)?\ # I have just
      (?:call|run|ran|use|execute|invoke|check|read|writ|wrote|search|send|sent|creat|sav|updat|delet)  # saved it
    | ^\W*(?:calling|running|executing|executed|called|ran)\b                                           # Running it
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


class Fault(StrEnum):
    REJECTED = "rejected"  # the engine refused the request
    PARSER_ERROR = "parser-error"  # the engine failed on what the model wrote
    SWALLOWED = "swallowed-call"  # the engine delivered less than the model wrote
    THINKING = "thinking-only"
    SILENCE = "empty-reply"
    BAD_CALL = "bad-call"
    DOUBT = "doubted-call"  # the reply ends in what may be a call or an example
    NO_CALL = "required-call"
    STALLED = "stopped-at-colon"  # it stops just where its call should have come
    ANNOUNCED = "announced-step"
    CLAIM = "claimed-call"


@dataclass(frozen=True)
class Finding:
    """`kept` is the text that stays if a second chance succeeds."""

    fault: Fault
    kept: str = ""


def find_fault(attempt: Attempt, batch: Batch, decision: Decision) -> Finding | None:
    """Say what is wrong with an attempt, given the batch and the decision of its first choice."""
    output = attempt.output
    failure = attempt.failure
    if failure and failure.raw and not (attempt.has_output or output.hidden):
        return Finding(Fault.REJECTED)
    if not attempt.is_readable or output.finish_reason == "content_filter":
        return None
    if failure and not decision.delivered:
        is_the_parsers = (failure.raw or failure.message == LOST_ERROR) and not failure.is_overflow
        return Finding(Fault.PARSER_ERROR, output.sent_text) if is_the_parsers and not output.sent_calls else None
    if any(call.misfit and _is_worth_correcting(attempt.request, call.misfit) for call in batch.calls):
        return Finding(Fault.BAD_CALL, batch.prose)
    if output.tool_calls:
        is_swallowed = decision.calls and _counts_unseen_tokens(attempt)
        return Finding(Fault.SWALLOWED, batch.prose) if is_swallowed else None
    if decision.delivered:
        return None
    return _doubt(attempt, batch) or _no_answer(attempt) or _no_call(attempt)


def _is_worth_correcting(request: Request, misfit: Refusal) -> bool:
    return _has_its_marker(request, misfit) and not _is_unlisted(request, misfit)


def _has_its_marker(request: Request, refusal: Refusal) -> bool:
    """Say whether `marked_only` lets this candidate run. One that it keeps as text gets no help."""
    return refusal.rule == ENGINE or refusal.marked or not request.context.needs_marker(refusal.name)


def _is_unlisted(request: Request, refusal: Refusal) -> bool:
    """Say whether the agent names the tool only in its prompt. One with a dispatcher runs such calls too."""
    if refusal.rule != ENGINE or refusal.reason != Reason.UNKNOWN_TOOL or not request.allows(refusal.name):
        return False
    if not any(name_of(tool) in _DISPATCHERS for tool in request.tools):
        return False
    prompts = [message for message in request.messages if message.get("role") in (*SYSTEM_ROLES, "user")]
    return any(refusal.name in re.findall(r"[\w.-]*\w", text_of(prompt.get("content"))) for prompt in prompts)


def _doubt(attempt: Attempt, batch: Batch) -> Finding | None:
    output = attempt.output
    if attempt.request.must_call:
        return None
    for refusal in batch.refusals:
        if refusal.attempt and refusal.reason == Reason.QUOTED and _has_its_marker(attempt.request, refusal):
            kept = output.content if output.hidden else output.content[: max(refusal.span[0], output.sent_chars)]
            return None if asks_or_offers(answer_in(kept)) else Finding(Fault.DOUBT, kept)
    return None


def _no_answer(attempt: Attempt) -> Finding | None:
    """Find why a reply with no call has no words either, or fewer than the engine counted."""
    output = attempt.output
    answer = answer_in(output.content)
    if output.finish_reason == "tool_calls":
        return Finding(Fault.SWALLOWED, output.content)
    if "<|" in answer and is_only_markup(answer):  # nothing but the special tokens that frame a message
        return Finding(Fault.SWALLOWED, output.sent_text)
    if not answer and (output.reasoning.strip() or output.content.strip()):
        return Finding(Fault.THINKING, output.content)
    if attempt.request.must_call or output.finish_reason != "stop":
        return None
    if is_stray_marker(answer) and not output.sent_text.strip():
        return Finding(Fault.SILENCE, output.sent_text)
    if not answer and attempt.usage and attempt.usage.completion_tokens <= _END_OF_TURN_TOKENS:
        return Finding(Fault.SILENCE) if _follows_a_result(attempt.request) else None
    if not answer or (_counts_unseen_tokens(attempt) and not _is_final(attempt.request, output.content)):
        return Finding(Fault.SWALLOWED, output.content)
    return None


def _no_call(attempt: Attempt) -> Finding | None:
    """Find why an answer should have been a call."""
    request = attempt.request
    output = attempt.output
    if request.must_call:
        return Finding(Fault.NO_CALL, output.sent_text)
    if output.finish_reason != "stop" or request.is_typed_answer(output.content):
        return None
    answer = answer_in(output.content)
    if ends_before_step(answer, request.conversation):
        return Finding(Fault.STALLED, output.content)
    if request.policy.retry_claims and _claims_a_call(request, answer):
        return Finding(Fault.CLAIM, output.sent_text)
    return Finding(Fault.ANNOUNCED, output.content) if commits_to_step(answer, request.conversation) else None


def _is_final(request: Request, content: str) -> bool:
    return request.is_typed_answer(content) or asks_or_offers(answer_in(content))


def _counts_unseen_tokens(attempt: Attempt) -> bool:
    """Say whether the engine counted more tokens than the text that it delivered can hold."""
    body = attempt.request.body
    output = attempt.output
    hides_reasoning = body.get("include_reasoning") is False or dig(body, "reasoning", "exclude")
    if not attempt.usage or hides_reasoning or output.is_prose or attempt.has_raw_text:
        return False
    thought = max(attempt.usage.reasoning_tokens, most_tokens_in(output.reasoning))
    # A syntax may put tags around each argument, as well as around the call.
    calls = sum(most_tokens_in(call) + _FRAME_TOKENS * call.count('":') for call in map(as_text, output.tool_calls))
    return attempt.usage.completion_tokens > thought + most_tokens_in(output.content) + calls + _FRAME_TOKENS


def _follows_a_result(request: Request) -> bool:
    roles = (message.get("role") for message in reversed(request.messages))
    return next((role for role in roles if role not in SYSTEM_ROLES), None) == "tool"


def _claims_a_call(request: Request, answer: str) -> bool:
    """Say whether the answer speaks of a call. After a result, only a tool that has not run can be falsely claimed."""
    if not _CLAIM.search(answer) or asks_or_offers(answer):
        return False
    ran = {past.name for past in request.conversation.answered_calls}
    unused = {name_of(tool) for tool in request.tools} - ran
    words = set(re.findall(r"\w+", answer))
    return not ran or any(name.rpartition("__")[2] in words for name in unused)
