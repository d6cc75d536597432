"""The episodes of a run, for its page: what each was to do, what the agent got, and what the tools returned."""

import json
import zlib
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from callmend.adapters.wire.calls import argument_text, tool_call
from callmend.adapters.wire.jsontext import Json, dig, dumps, objects
from callmend.adapters.wire.messages import name_of, reasoning_in
from callmend.bench.eval.agent import Task
from callmend.bench.eval.folder import EpisodeKey, RunFolder
from callmend.bench.eval.tasks.recorded import RecordedTurn
from callmend.bench.eval.tasks.suites import Item
from callmend.bench.report import Listing, counted
from callmend.parsers import text_of

_HERE = Path(__file__)
EPISODES = Listing("Episodes", _HERE.with_suffix(".css"), _HERE.with_suffix(".js"))


def link_to(key: EpisodeKey) -> str:
    """Return the address of a failed episode within the page."""
    return f"#{quote(_id_of(key), safe='')}?outcome=failed"


def episode_block(tasks: Mapping[EpisodeKey, Task], folder: RunFolder) -> str:
    """Pack the episodes for episodes.js, as deflated JSON in base64. All episodes of an item share its description."""
    items: dict[str, Json] = {}
    episodes = []
    for key, task in tasks.items():
        result = folder.results[key]
        records = folder.records(key)
        item = f"{key.suite}/{key.item}"
        if item not in items:
            items[item] = _described(task, records[0]["request"])
        verdict = {"outcome": "passed" if result.passed else "failed", "fault": result.fault, "seconds": result.seconds}
        episodes.append(key._asdict() | verdict | {"id": _id_of(key), "item": item, "steps": _steps(records)})
    return b64encode(zlib.compress(dumps({"items": items, "episodes": episodes}))).decode()


def _id_of(key: EpisodeKey) -> str:
    return "/".join(map(str, key))


def _described(task: Task, first_request: Json) -> Json:
    return {
        "wanted": _wanted_of_turn(task) if isinstance(task, RecordedTurn) else _wanted_of_item(task),
        "tools": [name_of(tool) for tool in objects(first_request.get("tools"))],
        "opening": [_message(message) for message in objects(first_request.get("messages"))],
    }


def _wanted_of_item(item: Item) -> list[tuple[str, str]]:
    """List what the judge demands, each as some words and the value that they introduce."""
    wanted = []
    for position, call in enumerate(item.expect):
        wanted.append(("After that, a successful call" if position else "A successful call", str(call)))
        if call.result:
            wanted.append(("The result of that call holds", _choices(call.result)))
    wanted += [("No such call as", str(call)) for call in item.forbid]
    if item.max_calls == 0:
        wanted.append(("An answer, and no call", ""))
    elif item.max_calls:
        wanted.append((f"At most {counted(item.max_calls, 'call')}", ""))
    if item.answer != "":
        wanted.append(("An answer that holds", _choices(item.answer)))
    if item.forbid_answer:
        wanted.append(("No answer that matches", item.forbid_answer.pattern))
    wanted += [(f"In the end, {path} holds", text) for path, text in item.expect_files.items()]
    if item.hidden_test:
        wanted.append(("The files pass this test", item.hidden_test))
    return wanted


def _wanted_of_turn(turn: RecordedTurn) -> list[tuple[str, str]]:
    if not turn.calls:
        return [("An answer, and no call", "")]
    if not turn.is_labelled:
        return [("A call, with any arguments that fit, to", turn.calls[0]["name"])]
    wanted = []
    for call in turn.calls:
        words, key = (
            ("A call with one of these values each", "allowed") if "allowed" in call else ("A call", "arguments")
        )
        wanted.append((words, f"{call['name']} {json.dumps(call[key], ensure_ascii=False)}"))
    return wanted


def _choices(wanted: Json) -> str:
    return " or ".join(map(repr, wanted if isinstance(wanted, list) else [wanted]))


def _steps(records: list[Json]) -> list[Json]:
    """Describe each turn. The next turn's request shows exactly what the agent got, and which results the model saw."""
    steps = []
    for record, following in zip(records, [*records[1:], None], strict=True):
        if following:
            reply, *results = following["request"]["messages"][len(record["request"]["messages"]) :]
        else:
            reply, *results = record.get("last_messages") or [_recorded_reply(record)]
        steps.append(
            {
                "reply": _message(reply),
                "results": [text_of(result.get("content")) for result in results],
                "attempts": [_attempt(attempt) for attempt in record["attempts"]],
                "why": None if record.get("observe") else dig(record, "result", "why"),
            }
        )
    return steps


def _recorded_reply(record: Json) -> Json:
    """Work out the last reply of an episode in a folder from before `last_messages` were kept."""
    if record.get("observe"):
        return _first_choice(record["attempts"][-1])
    decided = _first_choice(record["result"])
    calls = [tool_call("", call["name"], call["arguments"]) for call in decided.get("calls", ())]
    return {"content": decided.get("content"), "tool_calls": calls}


def _attempt(attempt: Json) -> Json:
    written = _first_choice(attempt)
    return _message(written) | {
        "reasoning": reasoning_in(written),
        "is_cut": written.get("finish_reason") == "length",
        "reason": attempt.get("reason"),
        "error": attempt.get("error"),
    }


def _first_choice(holder: Json) -> Json:
    return next(iter(objects(holder.get("choices"))), {})


def _message(message: Json) -> Json:
    calls = [{"name": name_of(call), "arguments": argument_text(call)} for call in objects(message.get("tool_calls"))]
    return {"role": message.get("role", "assistant"), "text": text_of(message.get("content")), "calls": calls}
