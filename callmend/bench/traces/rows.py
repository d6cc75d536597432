"""Result rows of an evaluation harness: the final text, the calls that really ran, and the error."""

import json
import re
from collections.abc import Iterator

from callmend.adapters.calls import tool_call
from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, objects
from callmend.bench.traces.conversation import MESSAGES, history_in, request_for
from callmend.bench.traces.fields import MODEL, TOOLS, Fields
from callmend.bench.traces.messages import chat_call, chat_messages, results_within, role_of, said_in
from callmend.bench.traces.reply import Problem, Record, TraceReply

_ANSWER = ("answer", "finalanswer", "finaltext", "finalresponse", "finaloutput", "modeloutput", "modelresponse")
_MAYBE_ANSWER = ("final", "response", "responsetext", "output", "completion", "reply", "result", "text", "content")
_TRACE = ("trace", "tooltrace", "toolcalls", "calls", "toolscalled", "calledtools", "toolsused", "executedtools")
_EXPECTED = ("expectedtool", "expectedtools", "expecttool", "expecttools", "expectedcalls", "expectedfunction")
_MAYBE_EXPECTED = ("expected", "expect")  # just as often the expected answer
_PROMPT = ("prompt", "question", "query", "task", "instruction", "user", "input")
_NAME = re.compile(r"[A-Za-z_][\w.-]*")


def is_plainly_row(value: Json) -> bool:
    return Fields(value).has(*_ANSWER)


def may_be_row(value: Json) -> bool:
    """For a record that is nothing else, as these field names are common."""
    row = Fields(value)
    has_outcome = isinstance(row.get(*_MAYBE_ANSWER), str) or bool(row.error())
    if isinstance(row.get(*_TRACE), list):
        return has_outcome or row.has("error", *_EXPECTED, *MODEL)
    return has_outcome and row.has(*_EXPECTED, *MODEL, "category", "prompt")


def read_row(record: Record) -> Iterator[TraceReply | Problem]:
    row = Fields(record.value)
    answer = row.get(*_ANSWER) if row.has(*_ANSWER) else row.get(*_MAYBE_ANSWER)
    steps = _listed(row.get(*_TRACE))
    history = history_in(row.get(*MESSAGES) or row.get(*_PROMPT))
    done = [message for step in steps for message in _step(step)]
    ran = [call for message in done for call in message.get("tool_calls", ())]
    if isinstance(answer, int | float):
        answer = json.dumps(answer)
    if not isinstance(answer, str | None) and not role_of(answer):
        yield Problem(record.where, "the answer must be text")
    elif steps and not done and not objects(steps):
        yield Problem(record.where, "the trace must list calls, by name or as objects with a name")
    else:
        message = answer if role_of(answer) else {"content": answer, "reasoning": row.get("reasoning", "thinking")}
        raw = said_in(chat_messages(message | {"role": "assistant"})[0], row)
        expected = _names(row.get(*_EXPECTED)) or [n for n in _names(row.get(*_MAYBE_EXPECTED)) if n[0].islower()]
        request, offered = request_for(history + done, row), _names(row.get(*TOOLS))
        yield TraceReply(record.where, request, raw, ran=ran, offered=offered, expected_tools=expected, **row.facts())


def _listed(value: Json) -> list[Json]:
    """A list, which a spreadsheet may have turned into text."""
    if isinstance(value, str):
        try:
            return (
                _listed(json.loads(value)) if value.lstrip()[:1] in "[{" else re.split(r"\s*[,;|]\s*(?![^(]*\))", value)
            )
        except (ValueError, RecursionError):
            pass
    return value if isinstance(value, list) else [value] if value else []


def _step(step: Json) -> list[Json]:
    """The messages for a step of a trace: a name, `name(...)`, `[name, arguments, result]`, a call or a message."""
    if isinstance(step, list):
        step = dict(zip(("name", "arguments", "result"), step, strict=False))
    if isinstance(step, str):
        name = _NAME.match(step.strip())
        step = {"name": name[0] if name else ""}
    if role_of(step):
        return chat_messages(step)
    call = chat_call(step) if isinstance(step, dict) else tool_call("", "", {})
    return [{"role": "assistant", "content": "", "tool_calls": [call]}, *results_within(step)] if name_of(call) else []


def _names(value: Json) -> list[str]:
    names = (name_of(chat_call(item)) if isinstance(item, dict) else item for item in _listed(value))
    return [n for n in names if isinstance(n, str) and _NAME.fullmatch(n) and n.lower() not in ("none", "null", "any")]
