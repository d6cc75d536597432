"""When an engine refuses a request, the next simpler one. Its words may skip a step, but are never needed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from callmend.adapters.engine_apis import Failure
from callmend.adapters.response.reply import EngineReply
from callmend.adapters.rewrite.workarounds import LARGER_CONTEXT, SMALLER_CONTEXT, Attempt, Workaround
from callmend.adapters.window import Window

MOST_REQUESTS = 4

_STEPS = (
    (Workaround.PLAIN_ROLES, Workaround.PLAIN_SCHEMAS, Workaround.SHORT_IDS, Workaround.NO_NAMED_CHOICE),
    (Workaround.NO_EXTRAS,),
    (Workaround.NO_SCHEMA,),
    (Workaround.NO_EFFORT, Workaround.NO_LIMIT),
    (Workaround.NO_TOOLS,),
    (Workaround.NO_SYSTEM,),
)
_HINTS = {
    Workaround.NO_TOOLS: r"does not support tools|--enable-auto-tool-choice|requires --(?:tool-call-parser|jinja)",
    Workaround.PLAIN_ROLES: r"\broles?\b|system (?:message|prompt)",
    Workaround.NO_EXTRAS: r"chat_template|unexpected fields",
    Workaround.NO_EFFORT: r"does not support thinking|(?:reasoning|think) value|reasoning_effort",
}
# The key, the route, the size or the rate is at fault, or the engine is not ready: no rewrite can help.
_BEYOND_HELP = (401, 402, 403, 405, 408, 413, 429, 502, 503, 504)
_NO_SUCH_MODEL = re.compile(r"(?:invalid|unknown|no such) model|\bmodel\b.{0,200}(?:not found|not exist)", re.I)
_NOT_FOUND = re.compile(r"\bmodel|not found|no such|exist", re.I)  # mlx-lm gives 404 for a template's error too
_NO_MEMORY = re.compile(r"memory|alloc|\boom\b|resource|runner|\bload", re.I)
_LIMIT = re.compile(r"max_\w*tokens|completion|output tokens", re.I)


def is_refusal(reply: EngineReply) -> bool:
    """Whether the engine gave an error of its own before any output, and one that a simpler request might avoid."""
    failure = reply.failure
    if not failure or not failure.raw or reply.has_output or reply.status in _BEYOND_HELP:
        return False
    return not (_NOT_FOUND if reply.status == 404 else _NO_SUCH_MODEL).search(failure.message)


def refuses_tools(failure: Failure) -> bool:
    return Workaround.NO_TOOLS in _hinted(failure)


def step_down(
    attempt: Attempt, reply: EngineReply, window: Window | None, changes: Callable[[Attempt], bool], is_last: bool
) -> Attempt | None:
    """`changes` tells whether an attempt differs from the refused one. The last request takes every step at once."""
    assert reply.failure
    if resized := _resized(attempt, reply.failure, window):
        return resized
    for step in _steps(reply, is_last):
        if needed := [each for each in step if not attempt.has(each) and changes(attempt.adding(each))]:
            return replace(attempt.adding(*needed), reason="+".join(needed))
    return None


def _steps(reply: EngineReply, is_last: bool) -> Iterator[list[Workaround]]:
    assert reply.failure
    failure, is_native = reply.failure, reply.request.policy.tools == "native"
    if failure.is_overflow:
        yield [Workaround.NO_LIMIT] if _LIMIT.search(failure.message) else []
    elif not (is_native and refuses_tools(failure)):
        every = [each for step in _STEPS for each in step]
        for step in [every] if is_last else [_hinted(failure), *_STEPS]:
            yield [each for each in step if not (is_native and each == Workaround.NO_TOOLS)]


def _hinted(failure: Failure) -> list[Workaround]:
    return [each for each, words in _HINTS.items() if re.search(words, failure.message, re.IGNORECASE)]


def _resized(attempt: Attempt, failure: Failure, window: Window | None) -> Attempt | None:
    if not (window and attempt.context):
        return None
    if failure.is_overflow and attempt.reason != SMALLER_CONTEXT:
        resized = replace(attempt, context=window.holding(attempt.context + 1), reason=LARGER_CONTEXT)
    elif _NO_MEMORY.search(failure.message) and not failure.is_overflow:
        resized = replace(attempt, context=window.below(attempt.context), reason=SMALLER_CONTEXT)
    else:
        return None
    return resized if resized.context != attempt.context else None
