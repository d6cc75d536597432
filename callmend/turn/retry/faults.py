"""What is wrong with a reply, where asking again could help. An ordinary answer has no fault."""

import re
from dataclasses import dataclass
from enum import StrEnum

from callmend.adapters.engines.window import most_tokens_in
from callmend.adapters.wire.calls import as_text
from callmend.adapters.wire.jsontext import dig
from callmend.adapters.wire.messages import SYSTEM_ROLES, name_of
from callmend.parsers import ENGINE, Reason, Refusal, announces_step, answer_in, is_only_markup, text_of
from callmend.parsers.scan.content import is_stray_marker
from callmend.turn.edits.advice import edit_advice
from callmend.turn.gate import runs_away
from callmend.turn.reply.reply import LOST_ERROR, Reply
from callmend.turn.retry import loops
from callmend.turn.values import Decision, Output, Request

_END_OF_TURN_TOKENS = 2  # an engine counts these even when the model says nothing
_FRAME_TOKENS = 20  # more than any family spends on the tags around its thinking and its answer
_DISPATCHERS = ("tool_call", "tool_search")
_CLAIM = re.compile(
    r"\b(?:I(?:'ll| will|'m going to| am going to|'ve| have)?|let me)(?: now| just| first)? "
    r"(?:call|run|ran|use|execute|invoke|check|read|writ|wrote|search|send|sent|creat|sav|updat|delet)"
    r"|^\W*(?:calling|running|executing|executed|called|ran)\b",
    re.IGNORECASE | re.MULTILINE,
)


class Fault(StrEnum):
    REJECTED = "rejected"
    PARSER_ERROR = "parser-error"
    THINKING = "thinking-only"
    SWALLOWED = "swallowed-call"
    SILENCE = "empty-reply"
    BAD_CALL = "bad-call"
    DOUBT = "doubted-call"
    NO_CALL = "required-call"
    ANNOUNCED = "announced-step"
    CLAIM = "claimed-call"
    LOOP = "repeated-call"
    RUNAWAY = "runaway-calls"
    FAILED_EDIT = "failed-edit"


@dataclass(frozen=True)
class Finding:
    """`kept` is the text that stays if a second chance succeeds, and `detail` what the model is told."""

    fault: Fault
    kept: str = ""
    detail: str = ""


def find_fault(reply: Reply, output: Output, decision: Decision) -> Finding | None:
    (index, choice), *others = reply.choices.items()
    request, sent, failure = reply.request, output.content[: choice.sent], reply.failure
    if failure and failure.raw and not (reply.has_output or output.hidden):
        return Finding(Fault.REJECTED)
    is_unread = others or reply.passive or reply.is_damaged or choice.is_opaque or reply.streamed_calls(index)
    if is_unread or output.finish_reason == "content_filter":
        return None
    if decision.calls and output.tool_calls and _counts_unseen_tokens(reply, output):
        return Finding(Fault.SWALLOWED, decision.content)
    if decision.calls:
        return _repetition(request, output, decision) if request.policy.retry_repeats else None
    if failure:
        is_the_engines = (failure.raw or failure.message == LOST_ERROR) and not failure.is_overflow
        return Finding(Fault.PARSER_ERROR, sent) if is_the_engines else None
    if refusal := _failed_call(request, decision):
        is_in_content = refusal.rule != ENGINE and not output.hidden
        kept = output.content[: max(refusal.span[0], choice.sent)] if is_in_content else output.content
        return Finding(Fault.DOUBT if refusal.reason == Reason.QUOTED else Fault.BAD_CALL, kept, refusal.detail)
    return None if output.tool_calls else _missing_call(reply, output, sent)


def _repetition(request: Request, output: Output, decision: Decision) -> Finding | None:
    if runs_away(output.tool_calls):
        return Finding(Fault.RUNAWAY, decision.content)
    if not request.must_call and loops.goes_round(request.messages, decision.calls):
        return Finding(Fault.LOOP, decision.content)
    # A second chance replaces all the calls, so an edit beside others is left to fail.
    advice = len(decision.tool_calls) == 1 and edit_advice(decision.calls[0], request.tools, request.messages)
    return Finding(Fault.FAILED_EDIT, decision.content, advice) if advice else None


def _failed_call(request: Request, decision: Decision) -> Refusal | None:
    """A call that the model meant, and may put right. One that `marked_only` would keep as text gets no such help."""
    for refusal in decision.refusals:
        is_marked = refusal.rule == ENGINE or not request.context.needs_marker(refusal.name)
        is_marked = is_marked or refusal.rule in request.policy.rules.select("marked").names
        if refusal.attempt and refusal.reason != Reason.CUT_OFF and is_marked and not _is_unlisted(request, refusal):
            return refusal
    return None


def _is_unlisted(request: Request, refusal: Refusal) -> bool:
    """Agents with a dispatcher list further tools in their prompt alone, and run direct calls to them too."""
    if refusal.rule != ENGINE or refusal.reason != Reason.UNKNOWN_TOOL or not request.allows(refusal.name):
        return False
    if not any(name_of(tool) in _DISPATCHERS for tool in request.tools):
        return False
    prompts = (text_of(m.get("content")) for m in request.messages if m.get("role") in (*SYSTEM_ROLES, "user"))
    return any(refusal.name in re.findall(r"[\w.-]*\w", prompt) for prompt in prompts)


def _missing_call(reply: Reply, output: Output, sent: str) -> Finding | None:
    request, answer, has_ended = reply.request, answer_in(output.content), output.finish_reason == "stop"
    if output.finish_reason == "tool_calls":
        return Finding(Fault.SWALLOWED, output.content)
    if "<|" in answer and is_only_markup(answer):  # nothing but the special tokens that frame a message
        return Finding(Fault.SWALLOWED, sent)
    if not answer and (output.reasoning.strip() or output.content.strip()):
        return Finding(Fault.THINKING, output.content)
    if request.must_call:
        return Finding(Fault.NO_CALL, sent)
    if not has_ended or request.is_typed_answer(output.content):
        return None
    if not answer and reply.usage and reply.usage.completion_tokens <= _END_OF_TURN_TOKENS:
        return Finding(Fault.SILENCE) if _follows_a_result(request) else None
    if not answer or _counts_unseen_tokens(reply, output):
        return Finding(Fault.SWALLOWED, output.content)
    if is_stray_marker(answer) and not sent.strip():
        return Finding(Fault.BAD_CALL, sent, "It held a tag, but no name and no arguments.")
    if request.policy.retry_claims and _claims_a_call(request, answer):
        return Finding(Fault.CLAIM, sent)
    is_stalled = announces_step(answer, request.conversation.last_user_text[-600:])
    return Finding(Fault.ANNOUNCED, output.content) if is_stalled else None


def _counts_unseen_tokens(reply: Reply, output: Output) -> bool:
    """Whether the engine counted more tokens than the text that it delivered can hold."""
    body, usage = reply.request.body, reply.usage
    hides_reasoning = body.get("include_reasoning") is False or dig(body, "reasoning", "exclude")
    if not usage or hides_reasoning or output.is_prose or reply.raw_text:
        return False
    thought = max(usage.reasoning_tokens, most_tokens_in(output.reasoning))
    # A syntax may put tags around each argument, as well as around the call.
    calls = sum(most_tokens_in(call) + _FRAME_TOKENS * call.count('":') for call in map(as_text, output.tool_calls))
    return usage.completion_tokens > thought + most_tokens_in(output.content) + calls + _FRAME_TOKENS


def _follows_a_result(request: Request) -> bool:
    roles = [message.get("role") for message in request.messages if message.get("role") not in SYSTEM_ROLES]
    return roles[-1:] == ["tool"]


def _claims_a_call(request: Request, answer: str) -> bool:
    """After a result, only a tool that has not run can be falsely claimed."""
    if answer.endswith("?") or not _CLAIM.search(answer):
        return False
    ran = {past.name for past in request.conversation.answered_calls}
    words = set(re.findall(r"\w+", answer))
    return not ran or any(name.rpartition("__")[2] in words for name in set(map(name_of, request.tools)) - ran)
