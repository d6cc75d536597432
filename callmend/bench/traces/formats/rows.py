"""Result rows of an evaluation harness: the final text, the calls that really ran, and the error."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.adapters.wire.messages import name_of
from callmend.bench.traces.conversation import MESSAGES, history_in, offered_tools
from callmend.bench.traces.fields import CATEGORY, ERROR, LATENCY, MODEL, TOOLS, Fields, folded
from callmend.bench.traces.messages import chat_call, chat_messages, results_within, role_of, said_in
from callmend.bench.traces.reply import Item, Note, Problem, Record, TraceReply

# Beside the model's output, a plain `answer` is the expected one.
_ANSWER = ("modeloutput", "modelresponse", "answer", "finalanswer", "finaltext", "finalresponse", "finaloutput")
_MAYBE_ANSWER = ("final", "response", "responsetext", "output", "completion", "reply", "result", "text", "content")
_TRACE = ("trace", "tooltrace", "toolcalls", "calls", "toolscalled", "calledtools", "toolsused", "executedtools")
_EXPECTED = ("expectedtool", "expectedtools", "expecttool", "expecttools", "expectedcalls", "expectedfunction")
_MAYBE_EXPECTED = ("expected", "expect")  # just as often the expected answer
_PROMPT = ("prompt", "question", "query", "task", "instruction", "user", "input")
_NAME = re.compile(r"[A-Za-z_][\w.-]*")
_LIST_SEPARATOR = re.compile(r"\s*[,;|]\s*(?![^(]*\))")  # but none inside the brackets of a call
_TASK = re.compile(r"([a-z][\w-]*?)-\d+[a-z]?")
_RUN_FILE = re.compile(r"(\d{8}-(.+)-[0-9a-f]{6})\.log\b")

FIELDS = (
    *("answer", "reasoning", "finish_reason", "trace", "error", "prompt", "tools", "expected_tool"),
    *("model", "category", "run", "id", "time", "latency", "latency_ms"),
)
TEXT_COLUMNS = (*_ANSWER, *_MAYBE_ANSWER)
COLUMNS = frozenset((*TEXT_COLUMNS, *_TRACE, *_EXPECTED, *_PROMPT, *MODEL, *CATEGORY, *ERROR, *TOOLS))


def is_plainly_row(value: Json) -> bool:
    return Fields(value).has(*_ANSWER)


def may_be_row(value: Json) -> bool:
    """Say whether a record may be a row. These field names are common, so other formats are tried first."""
    row = Fields(value)
    has_outcome = isinstance(row.get(*_MAYBE_ANSWER), str) or bool(row.error())
    if isinstance(row.get(*_TRACE), list):
        return has_outcome or row.has("error", *_EXPECTED, *MODEL)
    return has_outcome and row.has(*_EXPECTED, *MODEL, "category", "prompt", "question")


def is_localagentbench(value: Json) -> bool:
    return {"trial", "task", "answer"} <= value.keys() and bool(_TASK.fullmatch(str(value["task"])))


def read_localagentbench(record: Record) -> Iterator[Item]:
    """Read a row of localagentbench. A task is only an id, which opens with its category; the file names the model."""
    task = record.value["task"]
    run = _RUN_FILE.match(record.path.name)
    known = {"id": task, "category": _TASK.sub(r"\1", task, count=1), "model": run and run[2]}
    return _read(record, Fields(record.value | {"task": None}, known))


def is_mapped(value: Json, keys: Mapping[str, str]) -> bool:
    if "answer" in keys:
        return _holds(value, keys["answer"])
    return is_plainly_row(value) or may_be_row(_picked(value, keys) | value)


def read_mapped(keys: Mapping[str, str], record: Record) -> Iterator[Item]:
    yield from (Note(f"rows without the key `{key}`") for key in keys.values() if not _holds(record.value, key))
    picked = _picked(record.value, keys)
    others = {key: value for key, value in record.value.items() if folded(key) not in map(folded, picked)}
    if "answer" in picked:  # or an empty one would give way to another key
        others = {key: value for key, value in others.items() if folded(key) not in TEXT_COLUMNS}
    yield from _read(record, Fields(picked | others))


def _holds(value: Json, key: str) -> bool:
    """Say whether the value has the key, which may be a path with dots."""
    *way, last = key.split(".")
    return key in value or (isinstance(holder := dig(value, *way), dict) and last in holder)


def _picked(value: Json, keys: Mapping[str, str]) -> dict[str, Json]:
    return {field: value[key] if key in value else dig(value, *key.split(".")) for field, key in keys.items()}


def read_row(record: Record) -> Iterator[Item]:
    """Read a row. Where several of its texts might be the model's, a note says which was taken."""
    row = Fields(record.value)
    texts = [key for key, value in record.value.items() if isinstance(value, str) and folded(key) in TEXT_COLUMNS]
    if len(texts) > 1 or (texts and not row.has(*_ANSWER)):
        taken = min(texts, key=lambda key: TEXT_COLUMNS.index(folded(key)))
        yield Note(f"took `{taken}` for the model's text, which --map can change")
    yield from _read(record, row)


def _read(record: Record, row: Fields) -> Iterator[Item]:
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
        request = {"messages": history + done} | offered_tools(row)
        offered = _names(row.get(*TOOLS))
        facts: Json = row.facts() | {"id": row.id(), "ran": ran, "offered": offered, "expected_tools": expected}
        if facts["seconds"] is None and row.get(*LATENCY):
            yield Note("left out latencies that are no plain number")
        yield TraceReply(record.where, request, raw, **facts)


def _listed(value: Json) -> list[Json]:
    """Read a list, which a spreadsheet may have turned into text."""
    if isinstance(value, str):
        if value.lstrip()[:1] not in "[{":
            return _LIST_SEPARATOR.split(value)
        with suppress(ValueError, RecursionError):
            return _listed(json.loads(value))
    if isinstance(value, list):
        return value
    return [value] if value else []


def _step(step: Json) -> list[Json]:
    """Turn a step into messages. It is a name, `name(...)`, `[name, arguments, result]`, a call or a message."""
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
