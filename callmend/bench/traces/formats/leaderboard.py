"""The Berkeley Function Calling Leaderboard: a run's results, and its scores, which list the wrong answers."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.conversation import history_in
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.messages import chat_call
from callmend.bench.traces.reply import UNSTATED, Item, Note, Record, TraceReply
from callmend.files import tools_in
from callmend.parsers import text_of
from callmend.turn.values import Output

_ID = re.compile(r"([a-z]\w*?)_\d+(?:[-:].*)?")
_RESULT_KEYS = {"id", "idx", "result", "latency", "traceback", "inference_log", "reasoning_content"}
_FAILED = "Error during inference"
_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_TYPES |= {name: name for name in ("object", "array", "string", "integer", "number", "boolean")}


def is_result(value: Json) -> bool:
    if "result" not in value:
        return False
    return "input_token_count" in value or (value.keys() <= _RESULT_KEYS and bool(_ID.fullmatch(str(value.get("id")))))


def is_score(value: dict[str, Json]) -> bool:
    return {"accuracy", "correct_count", "total_count"} <= value.keys() or {"valid", "test_category"} <= value.keys()


def read_result(record: Record) -> Iterator[Item]:
    return _replies(record, record.value["result"], {})


def read_score(record: Record) -> Iterator[Item]:
    """Read a line of scores. `error` is the judge's verdict here, and no failure of the engine."""
    entry = record.value
    if not (keys := [key for key in ("model_result_raw", "model_result") if key in entry]):
        yield Note("left out the summary" if "accuracy" in entry else "left out verdicts that quote no reply")
        return
    question = dig(entry, "prompt", "question")
    functions = dig(entry, "prompt", "function")
    request: dict[str, Json] = {"messages": history_in(question[0] if _is_nested(question) else question)}
    if functions is not None:
        listed = objects(functions if isinstance(functions, list) else [functions])
        request["tools"] = list(tools_in([tool | {"parameters": _schema(tool.get("parameters"))} for tool in listed]))
    yield from _replies(record, entry[keys[0]], request)


def _replies(record: Record, result: Json, request: dict[str, Json]) -> Iterator[TraceReply]:
    entry = record.value
    name = Fields(record.value).id()
    run, folder = _place(record.path)
    numbered = _ID.fullmatch(name)
    known = {"model": folder, "category": entry.get("test_category") or (numbered and numbered[1])}
    facts = Fields({"model": entry.get("model_name")}, known).facts()

    def reply(step: str, said: Json, at: tuple[int, ...], history: list[Json], decoded: Json) -> TraceReply:
        raw = _raw(said, text_of(_at(entry.get("reasoning_content"), at)))
        names = (
            [call.partition("(")[0] for call in decoded if isinstance(call, str)] if isinstance(decoded, list) else []
        )
        found = TraceReply(f"{record.where} {name}{step}", request | {"messages": history}, raw, **facts)
        found.id = name + step
        found.identity = name and f"{run} {name}{step}"
        found.seconds = Fields({"latency": _at(entry.get("latency"), at)}).seconds()
        found.decoded = bool(decoded) and not raw.tool_calls
        found.offered = names
        if raw.content.startswith(_FAILED):
            found.raw = Output()
            found.error = raw.content
        return found

    if not _is_nested(result):
        only = reply("", result, (), request.get("messages", []), _decoded(entry))
        only.expected_tools = [name for call in objects(entry.get("possible_answer")) for name in call]
        yield only
        return
    logs = [log for log in objects(entry.get("inference_log")) if "begin_of_turn_query" in log]
    history: list[Json] = []
    for turn, steps in enumerate(result):
        history += history_in(
            dig(_at(logs, (turn,)), "begin_of_turn_query") or _at(dig(entry, "prompt", "question"), (turn,))
        )
        for step, said in enumerate(steps):
            log = objects(dig(_at(logs, (turn,)), f"step_{step}"))
            results = [line for line in log if line.get("role") == "tool"]
            calls = next((line["model_response_decoded"] for line in log if "model_response_decoded" in line), None)
            has_run = bool(results) or step + 1 < len(steps)  # a turn goes on only after a call
            last = reply(f"/{turn}/{step}", said, (turn, step), history[:], has_run and (calls or True))
            yield last
            history += [{"role": "assistant", "content": last.raw.content, "tool_calls": last.raw.tool_calls}]
            history += history_in(results)


def _place(path: PurePath) -> tuple[str, str]:
    """Name the run that its results and scores share, and the model, from `result/MODEL/[GROUP/]FILE`."""
    folders = path.parent.parts
    for position in reversed(range(len(folders) - 1)[-4:]):
        folder, model = folders[position : position + 2]
        if kind := re.match("result|score", folder):
            return str((folders[:position], folder[kind.end() :], model)), model
    return str(path), UNSTATED


def _decoded(entry: Json) -> bool:
    """Say whether the harness found calls in the reply. Where it found something else, it stores that as text."""
    calls = entry.get("model_result_decoded") or entry.get("decoded_result")
    return any(objects(calls)) or str(entry.get("error_type")).startswith("executable_checker")


def _raw(said: Json, reasoning: str) -> Output:
    """Read text, or the engine's calls, each as `{name: arguments}` or with those two as keys."""
    parts = said if isinstance(said, list) else [said]
    texts = [part if isinstance(part, str) else text_of(dig(part, "content")) for part in parts if part]
    calls = [
        tool_call("", *next(iter(call.items()))) if len(call) == 1 else chat_call(call)
        for call in objects(parts)
        if call and "role" not in call
    ]
    return Output("".join(texts), reasoning, calls)


def _schema(schema: Json) -> Json:
    """Put JSON Schema's types for the leaderboard's own. One that has no match allows anything."""
    if not isinstance(schema, dict):
        return {}
    fitted = {key: value for key, value in schema.items() if key != "type"}
    if kind := _TYPES.get(str(schema.get("type")).lower()):
        fitted["type"] = kind
    if "items" in schema:
        fitted["items"] = _schema(schema["items"])
    if isinstance(schema.get("properties"), dict):
        fitted["properties"] = {name: _schema(inner) for name, inner in schema["properties"].items()}
    return fitted


def _is_nested(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, list) for item in value)


def _at(value: Json, positions: tuple[int, ...]) -> Json:
    for position in positions:
        value = value[position] if isinstance(value, list) and position < len(value) else None
    return value
