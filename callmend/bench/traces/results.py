"""Finds the results of calls that a harness read from a reply's text and ran itself, as ReAct agents do."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from callmend.adapters.wire.jsontext import Json, objects
from callmend.bench.traces.reply import Item, TraceReply
from callmend.parsers import is_result, text_of

# Such a harness gives the result as a message of the user's, under a short label of its own.
_RESULT_LABEL = re.compile(
    r"""
    \W{0,4} (?:[`'"]?[\w.-]{1,60}[`'"\]]?\ ){0,3}           # API, or The tool `get_weather`
    (?:output|result|response|observation|returned)s?
    (?:\ (?:of|from|for)\ [^\n:]{1,80})?                    # of get_weather
    [*\]]{0,2} (?::|\]|>)
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_tool_output(message: Json) -> bool:
    """Say whether a message gives a tool's result, in whichever role."""
    if is_result(message):
        return True
    return message.get("role") != "assistant" and bool(_RESULT_LABEL.match(text_of(message.get("content"))))


def shows_text_calls(messages: Json) -> bool:
    """Say whether a result follows any message of the assistant's that has no parsed calls."""
    return any(_is_text(said) and is_tool_output(answer) for said, answer in pairwise(objects(messages)))


def with_results(items: Iterable[Item]) -> Iterator[Item]:
    """Mark the replies of a log that got a result, which shows only in the request of the next reply."""
    waiting: TraceReply | None = None
    for item in items:
        if not isinstance(item, TraceReply):
            yield item
            continue
        if waiting:
            waiting.got_result = waiting.got_result or _brings_result(item, waiting)
            yield waiting
        waiting = item
    if waiting:
        yield waiting


def _brings_result(later: TraceReply, reply: TraceReply) -> bool:
    position = len(reply.body.get("messages", ()))
    added = later.body.get("messages", ())[position : position + 2]
    if len(added) < 2 or not _is_text(added[0]):
        return False
    kept = text_of(added[0].get("content")).strip()  # a harness may strip the reasoning, or what follows the call
    return bool(kept) and kept in reply.raw.content and is_tool_output(added[1])


def _is_text(message: Json) -> bool:
    return message.get("role") == "assistant" and not message.get("tool_calls")
