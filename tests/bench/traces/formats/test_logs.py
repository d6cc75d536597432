import json

import pytest

from callmend.adapters.wire.messages import arguments_of, name_of
from callmend.parsers import Conversation
from tests.bench.kit import ASK, BARE, NATIVE, TOOLS, lines, read, saved

REQUEST = {"model": "m", "messages": [ASK], "tools": TOOLS}
SAID = {"role": "assistant", "content": BARE}
OPENAI = {"model": "m", "choices": [{"index": 0, "message": SAID, "finish_reason": "stop"}]}
OLLAMA = {"model": "m", "message": SAID, "done": True}
DELTAS = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in (BARE[:9], BARE[9:])]
DELTAS += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}, {"choices": [], "usage": {}}]
PIECES = [
    {"message": {"role": "assistant", "content": piece}, "done": piece == ""} for piece in (BARE[:9], BARE[9:], "")
]
EVENTS = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in DELTAS) + "data: [DONE]\n\n"
LOGS = {
    "openai": [{"request": REQUEST, "response": OPENAI}],
    "ollama": [{"request": REQUEST, "response": OLLAMA}],
    "flat": [REQUEST | {"response": OPENAI}],
    "merged": [REQUEST | OPENAI],
    "bodies": [{"request": {"url": "/", "body": REQUEST}, "response": {"status": 200, "body": OPENAI}}],
    "raw-body": [{"turns": [{"request": {"body": REQUEST}, "response": {"status": 200, "body_raw": EVENTS}}]}],
    "any-key": [{"request": REQUEST, "response": {"status": 200, "payload": json.dumps(OPENAI)}}],
    "as-text": [{"requestBody": json.dumps(REQUEST), "responseBody": json.dumps(OPENAI)}],
    "plain-text": [REQUEST | {"response": BARE}],
    "message": [REQUEST | {"response": SAID}],
    "two-lines": [REQUEST, OPENAI],
    "typed-lines": [{"type": "request", "body": REQUEST}, {"type": "response", "body": OLLAMA}],
    "chunk-list": [{"request": REQUEST, "response": DELTAS}],
    "events": [{"request": REQUEST, "response": EVENTS}],
    "ollama-stream": [{"request": REQUEST, "response": lines(*PIECES)}],
    "chunk-lines": [REQUEST, *DELTAS],
    "ollama-chunk-lines": [REQUEST, *PIECES],
    "transcript": [REQUEST | {"messages": [ASK, SAID]}],
    "sharegpt": [
        {"model": "m", "tools": TOOLS}
        | {"conversations": [{"from": "human", "value": ASK["content"]}, {"from": "gpt", "value": BARE}]}
    ],
}


@pytest.mark.parametrize("records", LOGS.values(), ids=LOGS)
def test_every_shape_of_log_gives_the_same_replies(tmp_path, records):
    replies, reading = read(saved(tmp_path, *records, *records))
    seen = [(r.model, r.raw.content, r.request["messages"], name_of(r.request["tools"][0])) for r in replies]
    assert seen == [("m", BARE, [ASK], "get_weather")] * 2
    assert reading.skipped == 0


def test_the_history_of_a_logged_request_is_not_replayed_again(tmp_path):
    request = REQUEST | {"messages": [ASK, SAID, ASK]}
    replies, _ = read(saved(tmp_path, request, OPENAI, {"request": request, "response": OLLAMA}, {"request": request}))
    assert [len(reply.request["messages"]) for reply in replies] == [3, 3]


@pytest.mark.parametrize(
    "records",
    [
        [{"request": REQUEST, "response": {"error": {"message": "no tools"}}}],
        [{"request": REQUEST, "response": None, "error": "no tools"}],
        [REQUEST | {"response": {"error": "no tools"}}],
        [REQUEST | {"error": "no tools"}],
        [{"request": REQUEST, "response": {"status": 400, "body": "no tools"}}],
        [{"request": REQUEST, "response": {"status": 400, "body_raw": '{"error": {"message": "no tools"}}'}}],
        [{"request": REQUEST, "response": {"status": 502, "raw_body": "no tools"}}],
        [REQUEST, {"error": {"message": "no tools"}}],
    ],
)
def test_an_error_is_a_reply(tmp_path, records):
    (reply,), _ = read(saved(tmp_path, *records))
    assert (reply.error, reply.raw.content, reply.model) == ("no tools", "", "m")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"request": REQUEST, "response": {"status": 200, "blob": "H4sI"}}, "its response is in no known form"),
        (REQUEST | {"messages": [ASK, SAID, ASK], "response": {"blob": "H4sI"}}, "its response is in no known form"),
        ({"request": REQUEST}, "it holds no reply"),
        ({"task_id": 1, "traj": []}, "it holds no reply"),
    ],
)
def test_a_record_that_gives_no_reply_is_counted_and_named(tmp_path, record, cause):
    replies, reading = read(path := saved(tmp_path, *LOGS["openai"], record))
    (problem,) = reading.problems
    assert (len(replies), reading.skipped, problem.where, cause in problem.cause) == (1, 1, f"{path}:2", True)


def test_every_file_of_a_folder_that_gives_no_reply_is_named(tmp_path):
    saved(tmp_path, *LOGS["openai"])
    silent = [saved(tmp_path, REQUEST, name="asked.json"), saved(tmp_path, {"a": 1}, name="other.json")]
    silent.append(saved(tmp_path, *LOGS["openai"], name="unopened.txt"))
    assert list(read(tmp_path)[1].without_replies) == list(map(str, silent))


def test_choices_calls_reasoning_and_timings_are_kept(tmp_path):
    native = {"message": {"content": None, "reasoning_content": "Hm.", "tool_calls": [NATIVE]}}
    cut = OLLAMA | {"done_reason": "length", "total_duration": 2_500_000_000}
    replies, _ = read(saved(tmp_path, {"choices": [native, {"message": SAID}]}, cut))
    assert [(r.raw.reasoning, r.raw.tool_calls, r.raw.finish_reason, r.seconds) for r in replies] == [
        ("Hm.", [NATIVE], "stop", None),
        ("", [], "stop", None),
        ("", [], "length", 2.5),
    ]


def test_each_turn_of_a_transcript_has_the_history_before_it(tmp_path):
    result = {"role": "tool", "tool_call_id": "c1", "content": "Rain."}
    talk = [ASK, {"role": "assistant", "content": None, "tool_calls": [NATIVE]}, result, SAID, SAID]
    for records in (talk, [talk], [{"messages": talk}], [{"log": talk}]):
        replies, _ = read(saved(tmp_path, *records))
        assert [len(reply.request["messages"]) for reply in replies] == [1, 3, 4]
    replies, _ = read(saved(tmp_path, talk, talk))
    assert [len(reply.request["messages"]) for reply in replies] == [1, 3, 4] * 2


def test_a_log_of_requests_alone_has_each_reply_once(tmp_path):
    replies, reading = read(saved(tmp_path, *({"messages": [ASK, SAID] * turns + [ASK]} for turns in range(4))))
    assert [len(reply.request["messages"]) for reply in replies] == [1, 3, 5]
    assert reading.figures()["copies"] == 3


@pytest.mark.parametrize(
    "trace",
    [
        ["get_weather"],
        ["get_weather(city='Oslo', days=2)"],
        "get_weather",
        '["get_weather"]',
        [NATIVE],
        [{"tool": "get_weather", "args": {"city": "Oslo"}, "result": {"sky": "clear"}}],
        [{"type": "thought", "text": "Hm."}, {"toolName": "get_weather", "input": {}}],
        [["get_weather", {"city": "Oslo"}]],
        {"function": "get_weather"},
        [{"role": "assistant", "tool_calls": [NATIVE]}],
    ],
)
def test_a_harness_may_list_its_calls_in_any_way(tmp_path, trace):
    (reply,), _ = read(saved(tmp_path, {"answer": "Sunny.", "trace": trace}))
    assert list(map(name_of, reply.ran)) == ["get_weather"]


@pytest.mark.parametrize(
    "row",
    [
        {"answer": BARE, "trace": [], "error": None, "model": "m", "category": "c", "run": 2}
        | {"expected_tool": "get_weather", "latency": 1.5},
        {"Final Answer": BARE, "toolCalls": "", "modelName": "m", "suite": "c", "run_id": "2"}
        | {"expectedTools": ["get_weather"], "latency_ms": "1500"},
        {"response": BARE, "tool_calls": [], "model": "m", "category": "c", "trial": 2}
        | {"expected": {"tool": "get_weather"}, "elapsed_s": 1.5},
        {"model": "m", "run": 2, "elapsed": 99}
        | {"results": [{"answer": BARE, "category": "c", "expect": "get_weather", "seconds": 1.5}]},
    ],
)
def test_a_harness_may_spell_its_fields_in_any_way(tmp_path, row):
    (r,), reading = read(saved(tmp_path, row))
    assert (r.raw.content, r.model, r.category, r.run, r.seconds) == (BARE, "m", "c", "2", 1.5)
    assert (r.expected_tools, r.ran, r.error) == (["get_weather"], [], "")
    assert reading.formats == {"harness rows": 1}


def test_a_rows_calls_and_results_are_the_history_of_its_answer(tmp_path):
    step = {"name": "get_weather", "arguments": {"city": "Oslo"}, "output": "Rain."}
    (reply,), _ = read(saved(tmp_path, {"prompt": "Weather?", "trace": [step], "answer": "It rains."}))
    assert reply.request["messages"][0] == {"role": "user", "content": "Weather?"}
    assert [(e.arguments, e.result) for e in Conversation(reply.request["messages"]).answered_calls] == [
        ({"city": "Oslo"}, "Rain.")
    ]
    assert arguments_of(reply.ran[0]) == {"city": "Oslo"}


def test_a_row_that_failed_needs_no_answer(tmp_path):
    replies, _ = read(saved(tmp_path, {"trace": [], "error": "timed out"}, {"model": "m", "error": "timed out"}))
    assert [reply.error for reply in replies] == ["timed out"] * 2
