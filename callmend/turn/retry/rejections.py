"""The changes that may cure a request that the engine rejected. Each gives the next plan, or None.

Engines word their errors freely, so the words are needed only before something is changed that the client chose.
"""

import re
from dataclasses import replace

from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import objects, without
from callmend.turn.plan import context_window
from callmend.turn.request import pictures
from callmend.turn.values import Attempt, Fix, ModelFacts, Plan

_PAUSE_SECONDS = 0.25
# The key, the route, the size or the rate is at fault, or the engine is not ready: no rewrite can help.
_BEYOND_REWRITING = (401, 402, 403, 405, 408, 413, 429, 502, 503, 504)
_NO_SUCH_MODEL = re.compile(r"(?:invalid|unknown|no such) model|\bmodel\b.{0,200}(?:not found|not exist)", re.I)
_NOT_FOUND = re.compile(r"\bmodel|not found|no such|exist", re.I)  # mlx-lm gives 404 for a template's error too
_NO_TOOLS = re.compile(r"does not support tools|--enable-auto-tool-choice|requires --(?:tool-call-parser|jinja)", re.I)
_NO_PICTURES = re.compile(r"image|picture|vision|multi-?modal|mmproj", re.I)
_NO_MEMORY = re.compile(r"memory|alloc|\boom\b|resource|runner|\bload", re.I)
_LIMIT = re.compile(r"max_\w*tokens|num_predict|completion\b|output tokens", re.I)
_CONTEXT = re.compile(r"(?:context|model[ _]len)\D{0,30}(\d{3,9})", re.I)
# Without these it would be another request, so an error that names one goes to the client.
_NEVER_DROPPED = {
    *("model", "messages", "tools", "tool_choice", "stream", "n", "stop", "user", "options"),
    *("response_format", "format", "max_tokens", "max_completion_tokens"),
}
_OTHER_NAMES = {
    "reasoning_effort": "think|reasoning|effort",
    "think": "think",
    "chat_template_kwargs": "chat_template",
}


def rejects_tools(failure: Failure) -> bool:
    return bool(_NO_TOOLS.search(failure.message))


def is_about_the_request(attempt: Attempt) -> bool:
    """Say whether a simpler request might avoid the error."""
    status = attempt.status
    failure = _failure(attempt)
    if status in _BEYOND_REWRITING or failure.is_overflow:
        return False
    if rejects_tools(failure) and attempt.request.policy.tools == "native":
        return False
    return not (_NOT_FOUND if status == 404 else _NO_SUCH_MODEL).search(failure.message)


def after_a_pause(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """After a 5xx, wait briefly and resend the request, unless this attempt already followed a pause."""
    failure = _failure(attempt)
    is_passing = failure.status >= 500 and not (failure.is_overflow or rejects_tools(failure))
    return replace(plan, pause=_PAUSE_SECONDS) if is_passing and not attempt.plan.pause else None


def with_larger_context(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    lengths = context_window(attempt.request, facts)
    if lengths and plan.context and _failure(attempt).is_overflow and attempt.plan.reason != "smaller-context":
        return replace(plan, context=lengths.holding(plan.context + 1))
    return None


def with_smaller_context(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    lengths = context_window(attempt.request, facts)
    failure = _failure(attempt)
    if lengths and plan.context and _NO_MEMORY.search(failure.message) and not failure.is_overflow:
        return replace(plan, context=lengths.below(plan.context))
    return None


def with_lower_limit(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """Lower a limit on the reply's tokens that the error names. It is never lifted."""
    request = attempt.request
    failure = _failure(attempt)
    limit = request.api.limit(plan.body)
    if not (limit and _LIMIT.search(failure.message)) or attempt.status in _BEYOND_REWRITING:
        return None
    if context := _CONTEXT.search(failure.message):
        lower = min(limit // 2, int(context[1]) - request.tokens_needed)
    else:
        named = [number for number in map(int, re.findall(r"\b\d{3,9}\b", failure.message)) if number < limit]
        lower = max(named, default=limit // 2 if failure.is_overflow else 0)
    return replace(plan, body=request.api.with_limit(plan.body, lower)) if lower > 0 else None


def without_named_field(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """Drop the field that the error names first. What follows it may be a quotation of the whole request."""
    patterns = {key: _OTHER_NAMES.get(key) or rf"\b{re.escape(key)}\b" for key in plan.body}
    places = {
        key: found.start() for key, words in patterns.items() if (found := re.search(words, _failure(attempt).message))
    }
    ours = {"chat_template_kwargs"} & (plan.body.keys() - attempt.request.body.keys())  # so it need not be named
    named = min(places.keys() - {"model"}, key=places.__getitem__, default=next(iter(ours), "model"))
    return None if named in _NEVER_DROPPED else replace(plan, body=without(plan.body, named))


def with_plain_prefill(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """Drop an empty prefill, or else turn thinking off. Engines cannot both continue a message and think first."""
    *earlier, last = objects(plan.body.get("messages")) or [{}]
    if last.get("role") != "assistant" or last.get("tool_calls"):
        return None
    if not last.get("content"):
        return replace(plan, body=plan.body | {"messages": earlier})
    return without_thinking(plan, attempt, facts)


def without_thinking(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    """Set every switch against thinking in the body itself, so that one which the engine refuses can be dropped."""
    return replace(plan, body=attempt.request.api.without_thinking(plan.body) | (facts.engine.thinking_off or {}))


def with_named_fix(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """Take the step that the error's words point to, and so skip the steps before it."""
    if rejects_tools(_failure(attempt)):
        keeps_template = facts.engine.parser_off and not plan.has(Fix.PARSER_OFF)
        return plan.adding(Fix.PARSER_OFF if keeps_template else Fix.TOOLS_IN_PROMPT)
    return with_fewer_pictures(plan, attempt, facts) if _NO_PICTURES.search(_failure(attempt).message) else None


def with_fewer_pictures(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """Keep as many of the newest pictures as the error allows, or else one. That one goes only if it is refused too."""
    messages = objects(plan.body.get("messages"))
    count = pictures.count_pictures(messages)
    if count == 0 or (count == 1 and pictures.is_question_about_a_picture(messages)):
        return None
    named = [int(number) for number in re.findall(r"\b\d{1,3}\b", _failure(attempt).message)]
    kept = next((number for number in named if 0 < number < count), min(count - 1, 1))
    return replace(plan, body=plan.body | {"messages": pictures.with_newest_pictures(messages, kept)})


def with_tools_in_prompt(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """Take the tools away from the engine's template and parser, unless `tools = "native"` forbids that."""
    return None if attempt.request.policy.tools == "native" else plan.adding(Fix.TOOLS_IN_PROMPT)


def at_its_plainest(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    """Do without the system's role, and with fewer pictures."""
    return (with_fewer_pictures(plan, attempt, facts) or plan).adding(Fix.NO_SYSTEM)


def _failure(attempt: Attempt) -> Failure:
    assert attempt.failure
    return attempt.failure
