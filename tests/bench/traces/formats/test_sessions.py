"""In each session the model makes one real call, gets its result, and then writes bare JSON."""

import json
import sqlite3
from contextlib import closing

import pytest

from callmend.parsers import Conversation
from tests.bench.kit import ASK, BARE, NATIVE, SCHEMA, figures, read, saved

OSLO = {"city": "Oslo"}
TALK = [
    ASK,
    {"role": "assistant", "content": "Looking.", "reasoning": "Hm.", "tool_calls": [NATIVE]},
    {"role": "tool", "tool_call_id": "c1", "content": "Rain."},
    {"role": "assistant", "content": BARE},
]
LOOKING, THINKING = {"type": "text", "text": "Looking."}, {"type": "thinking", "thinking": "Hm."}
OPENCODE_CALL = {"type": "tool", "tool": "get_weather", "callID": "c1", "state": {"input": OSLO, "output": "Rain."}}
OPENCODE = [
    {"info": {"role": "user"}, "parts": [{"type": "text", "text": ASK["content"]}]},
    {
        "info": {"role": "assistant", "modelID": "m"},
        "parts": [{"type": "step-start"}, {"type": "reasoning", "text": "Hm."}, LOOKING, OPENCODE_CALL],
    },
    {"info": {"role": "assistant", "modelID": "m"}, "parts": [{"type": "text", "text": BARE}]},
]


def codex(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def qwen(kind, role, *parts):
    return {"uuid": "u", "sessionId": "s", "type": kind, "model": "m", "message": {"role": role, "parts": parts}}


def pi(role, *content, **more):
    return {"type": "message", "id": "i", "parentId": None, "message": {"role": role, "content": content} | more}


def cline(role, *content):
    return {"role": role, "content": content, "modelInfo": {"id": "m"}}


def claude(uuid, role, *content, **more):
    message = {"role": role, "content": content} | ({"model": "m"} if role == "assistant" else {}) | more
    return {"type": role, "sessionId": "s", "uuid": uuid, "timestamp": "2026-01-01T00:00:00Z", "message": message}


def use(number):
    return {"type": "tool_use", "id": f"c{number}", "name": "get_weather", "input": OSLO}


def result(number):
    return {"type": "tool_result", "tool_use_id": f"c{number}", "content": "Rain."}


def item(role, content, **more):
    return {"message": {"role": role, "content": content}, "contextItems": []} | more


SESSIONS = {
    "Claude Code": [
        {"type": "summary", "summary": "Weather", "leafUuid": "6"},
        {"type": "queue-operation", "sessionId": "s", "content": ASK["content"]},
        claude("1", "user", {"type": "text", "text": ASK["content"]}),
        claude("2", "assistant", THINKING, id="a"),
        claude("3", "assistant", LOOKING, id="a"),
        {"type": "system", "sessionId": "s", "uuid": "x", "content": "A hook ran."},
        claude("4", "assistant", use(1), id="a"),
        claude("5", "user", result(1)),
        {"type": "progress", "sessionId": "s", "data": {"message": claude("y", "assistant", LOOKING, id="c")}},
        claude("6", "assistant", {"type": "text", "text": BARE}, id="b"),
        claude("7", "assistant", LOOKING, id="d", model="<synthetic>"),
    ],
    "Continue": [
        {
            "sessionId": "s",
            "chatModelTitle": "m",
            "history": [
                item("user", ASK["content"]),
                item("assistant", ""),
                item("thinking", "Hm."),
                item(
                    "assistant",
                    "Looking.",
                    toolCallStates=[{"toolCallId": "c1", "toolCall": NATIVE, "output": [{"content": "Rain."}]}],
                ),
                item("assistant", BARE, promptLogs=[{"modelTitle": "m", "completion": BARE}]),
            ],
        }
    ],
    "Hermes": [{"id": "s", "source": "cli", "started_at": 1.0, "model": "m", "messages": TALK}],
    "OpenCode": [{"info": {"id": "s"}, "messages": OPENCODE}],
    "Codex": [
        codex("session_meta", id="s"),
        codex("turn_context", model="m"),
        codex("response_item", type="message", role="user", content=[{"type": "input_text", "text": ASK["content"]}]),
        codex("response_item", type="reasoning", summary=[{"type": "summary_text", "text": "Hm."}], content=None),
        codex("response_item", type="message", role="assistant", content=[LOOKING | {"type": "output_text"}]),
        codex("response_item", type="function_call", id="fc", call_id="c1", **NATIVE["function"]),
        codex("response_item", type="function_call_output", call_id="c1", output="Rain."),
        codex("event_msg", type="agent_message", message=BARE),
        codex("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": BARE}]),
    ],
    "Qwen Code": [
        qwen("user", "user", {"text": ASK["content"]}),
        qwen(
            "assistant",
            "model",
            {"text": "Hm.", "thought": True},
            {"text": "Looking."},
            {"functionCall": {"id": "c1", "name": "get_weather", "args": OSLO}},
        ),
        qwen("tool_result", "user", {"functionResponse": {"id": "c1", "response": {"output": "Rain."}}}),
        {"uuid": "u", "sessionId": "s", "type": "system", "systemPayload": {"uiEvent": {"response_text": BARE}}},
        qwen("assistant", "model", {"text": BARE}),
    ],
    "Pi": [
        {"type": "session", "id": "s"},
        {"type": "model_change", "id": "i", "parentId": None, "modelId": "m"},
        pi("system", toolsAdded=[{"name": "get_weather", "parameters": SCHEMA}]),
        pi("user", ASK["content"]),
        pi(
            "assistant",
            THINKING,
            LOOKING,
            {"type": "toolCall", "id": "c1", "name": "get_weather", "arguments": OSLO},
            model="m",
        ),
        pi("toolResult", {"type": "text", "text": "Rain."}, toolCallId="c1"),
        pi("assistant", {"type": "text", "text": BARE}, model="m"),
    ],
    "Cline": [
        {
            "sessionId": "s",
            "messages": [
                ASK,
                cline(
                    "assistant",
                    THINKING,
                    LOOKING,
                    {"type": "tool_use", "id": "c1", "name": "get_weather", "input": OSLO},
                ),
                cline("user", {"type": "tool_result", "tool_use_id": "c1", "content": "Rain."}),
                cline("assistant", {"type": "text", "text": BARE}),
            ],
        }
    ],
}


def check(path, agent):
    (first, second), reading = read(path)
    assert (reading.formats, reading.skipped) == ({f"{agent} sessions": 2}, 0)
    assert (first.raw.content, first.raw.reasoning, len(first.raw.tool_calls)) == ("Looking.", "Hm.", 1)
    assert [(e.name, e.arguments, e.result) for e in Conversation(second.request["messages"]).answered_calls] == [
        ("get_weather", OSLO, "Rain.")
    ]
    found = figures(path)
    assert (found["salvageable"], found["buckets"]["native-call"], list(found["by_model"])) == (1, 1, ["m"])
    assert found["estimate"] is (agent != "Pi")


@pytest.mark.parametrize("agent", SESSIONS)
def test_a_saved_session_is_read_and_its_call_salvaged(tmp_path, agent):
    check(saved(tmp_path, *SESSIONS[agent]), agent)


@pytest.mark.parametrize("agent", ["Claude Code", "Continue", "Hermes", "OpenCode", "Cline", "Qwen Code"])
def test_a_session_that_is_stored_twice_counts_once(tmp_path, agent):
    for name in ("session.jsonl", "resumed.jsonl"):
        saved(tmp_path, *SESSIONS[agent], name=name)
    found = figures(tmp_path)
    assert (found["replies"], found["read"]["copies"]) == (2, 2)


def test_claude_codes_reply_goes_on_after_a_result_and_has_its_requests_tools(tmp_path):
    shape = {"tools": [{"name": "get_weather", "input_schema": SCHEMA}]}
    failure = claude("6", "assistant", {"type": "text", "text": "API Error: 500"}, model="<synthetic>")
    lines = [
        {"type": "api-request-shape", "sessionId": "s", "shape": shape},
        *(claude("1", "assistant", use(1), id="a"), claude("2", "user", result(1))),
        *(claude("3", "assistant", use(2), id="a"), claude("4", "user", result(2))),
        failure | {"isApiErrorMessage": True},
    ]
    (first, second), _ = read(saved(tmp_path, *lines))
    assert (len(first.raw.tool_calls), first.request["tools"][0]["function"]["parameters"]) == (2, SCHEMA)
    assert (first.time, second.error, second.raw.content) == (1767225600, "API Error: 500", "")
    assert len(Conversation(second.request["messages"]).answered_calls) == 2


def test_hermes_database_is_read_with_its_write_ahead_log(tmp_path):
    path = tmp_path / "state #1?.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE sessions (id, source, model, started_at);"
            "CREATE TABLE messages (id, session_id, role, content, reasoning, tool_call_id, tool_calls);"
            "INSERT INTO sessions VALUES ('s', 'cli', 'm', 1)"
        )
        for number, m in enumerate(TALK):
            row = m["role"], m["content"], m.get("reasoning"), m.get("tool_call_id"), json.dumps(m.get("tool_calls"))
            database.execute("INSERT INTO messages VALUES (?, 's', ?, ?, ?, ?, ?)", (number, *row))
        check(path, "Hermes")


def test_opencode_database_is_read_and_its_folder_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE session (id, time_created); INSERT INTO session VALUES ('s', 1);"
            "CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)"
        )
        for number, message in enumerate(OPENCODE):
            database.execute("INSERT INTO message VALUES (?, 's', 1, ?)", (number, json.dumps(message["info"])))
            parts = [(i, number, json.dumps(part)) for i, part in enumerate(message["parts"])]
            database.executemany("INSERT INTO part VALUES (?, ?, ?)", parts)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    check(tmp_path, "OpenCode")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
