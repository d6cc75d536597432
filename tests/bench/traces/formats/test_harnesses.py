"""The files in `saved` were written by the real programs, against a scripted engine.

There the model makes one real call, and then writes bare JSON: Inspect 0.3.298, mini-swe-agent 2.4.6 and mitmproxy 11.
"""

import base64
import gzip
import json
from pathlib import Path

import pytest

from callmend.adapters.wire.messages import arguments_of, name_of
from callmend.parsers import Conversation
from tests.bench.kit import ASK, BARE, NATIVE, SCHEMA, TOOLS, figures, read, saved

SAVED = Path(__file__).with_name("saved")


def loaded(name):
    return json.loads(gzip.decompress((SAVED / name).read_bytes()))


def counts(found):
    buckets = {name: count for name, count in found["buckets"].items() if count}
    return buckets, found["missed"], found["salvageable"], found["estimate"]


@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json.gz"])
def test_an_inspect_log_has_each_reply_once_and_none_of_the_scorers(name):
    (first, second), reading = read(SAVED / name)
    assert (first.raw.content, first.raw.reasoning, list(map(name_of, first.raw.tool_calls))) == (
        "Looking.",
        "Hm.",
        ["get_weather"],
    )
    assert second.request["messages"][0]["content"].startswith("What is the weather in Oslo?")  # an attachment
    assert [(e.arguments, e.result) for e in Conversation(second.request["messages"]).answered_calls] == [
        ({"city": "Oslo"}, "Rain.")
    ]
    assert (second.category, reading.by_file[0].notes) == ("weather", {"left out a scorer's requests": 1})
    assert counts(figures(SAVED / name)) == ({"native-call": 1, "text-call": 1}, 1, 1, False)


def test_an_inspect_log_without_events_gives_its_messages(tmp_path):
    log = loaded("inspect.json.gz")
    log["samples"][0]["events"] = []
    assert counts(figures(saved(tmp_path, log))) == ({"native-call": 1, "text-call": 1}, 1, 1, True)


def test_mini_swe_agent_keeps_a_refused_reply_in_its_complaint():
    assert counts(figures(SAVED / "mini-tools.json.gz")) == ({"native-call": 2, "text-call": 1}, 1, 1, False)


def test_a_command_that_mini_swe_agent_read_from_the_text_was_not_missed(tmp_path):
    assert counts(figures(SAVED / "mini-text.json.gz")) == ({"native-call": 2, "prose": 1}, 0, 0, False)
    said = [{"role": "assistant", "content": "```bash\nls\n```\n" * blocks} for blocks in (1, 2)]
    first_version = {"info": {}, "messages": [ASK, said[0], ASK, said[1]], "trajectory_format": "mini-swe-agent-1"}
    assert [reply.decoded for reply in read(saved(tmp_path, first_version))[0]] == [True, False]


@pytest.mark.parametrize("encodes", [False, True])
def test_a_capture_reads_alike_in_four_apis_whole_and_streamed(tmp_path, encodes):
    capture = loaded("capture.har.gz")
    for entry in capture["log"]["entries"] if encodes else ():
        content = entry["response"]["content"]
        content |= {
            "text": base64.b64encode(content["text"].replace("data: ", "data:").encode()).decode(),
            "encoding": "base64",
        }
    replies, reading = read(saved(tmp_path, capture))
    said = [(r.raw.content, r.raw.reasoning, len(r.raw.tool_calls), r.model) for r in replies]
    assert said == [("Looking.", "Hm.", 1, "m")] * 8 + [(BARE.replace("Zürich", "Oslo"), "", 0, "m")] * 8
    assert [arguments_of(reply.raw.tool_calls[0]) for reply in replies[:8]] == [{"city": "Oslo"}] * 8
    assert all(reply.request["tools"][0]["function"]["parameters"] == SCHEMA and reply.time for reply in replies)
    assert (reading.skipped, reading.by_file[0].notes) == (0, {"left out requests that are not chats": 1})


def exchange(status, text):
    request = {"url": "/v1/chat/completions", "postData": {"text": json.dumps({"messages": [ASK], "tools": TOOLS})}}
    return {"request": request, "response": {"status": status, "content": {"text": text}}}


def test_a_capture_without_a_body_is_no_empty_reply(tmp_path):
    entries = [exchange(200, None), exchange(200, "<html>"), exchange(502, "Bad Gateway"), exchange(0, "")]
    replies, reading = read(saved(tmp_path, {"log": {"entries": entries}}))
    assert [reply.error for reply in replies] == ["Bad Gateway", "no response"]
    assert [cause for _, cause in reading.problems] == [
        "the capture lacks the response's body",
        "the response is in no known API",
    ]


ATIF = {
    "schema_version": "ATIF-v1.6",
    "session_id": "s",
    "agent": {"name": "a", "version": "1", "model_name": "m", "tool_definitions": TOOLS},
    "steps": [
        {"step_id": 1, "source": "agent", "message": "From before.", "is_copied_context": True},
        {"step_id": 2, "source": "user", "message": ASK["content"]},
        {
            "step_id": 3,
            "source": "agent",
            "message": "Looking.",
            "tool_calls": [{"tool_call_id": "c1", "function_name": "get_weather", "arguments": {"city": "Oslo"}}],
            "observation": {"results": [{"source_call_id": "c1", "content": "Rain."}]},
        },
        {"step_id": 4, "source": "agent", "model_name": "other", "message": [{"type": "text", "text": BARE}]},
    ],
}


def test_an_atif_trajectory_has_a_reply_for_each_new_step_of_its_agent(tmp_path):
    (first, second), _ = read(path := saved(tmp_path, ATIF))
    assert (first.model, second.model, [e.result for e in Conversation(second.request["messages"]).answered_calls]) == (
        "m",
        "other",
        ["Rain."],
    )
    assert counts(figures(path)) == ({"native-call": 1, "text-call": 1}, 1, 1, False)


def step(said, *more):
    return [{"role": "assistant", "content": said}, *more]


RESULTS = [
    {"id": "simple_0", "result": BARE, "input_token_count": 1, "latency": 2},
    {"id": "simple_1", "result": [{"get_weather": '{"city": "Oslo"}'}], "input_token_count": 1},
    {"id": "live_simple_2-1-0", "result": "Error during inference: timed out", "traceback": "…"},
]
RAN = (
    {"role": "handler_log", "model_response_decoded": ["get_weather(city='Zürich')"]},
    {"role": "tool", "content": "Rain."},
)
TURNS = {"id": "multi_turn_base_0", "result": [[BARE, "It rains."], [BARE]], "latency": [[1, 2], [3]]}
LOG = [
    [{"role": "state_info", "content": {}}],
    {"begin_of_turn_query": [ASK], "step_0": step(BARE, *RAN), "step_1": step("It rains.")},
    {"begin_of_turn_query": [ASK], "step_0": step(BARE, {"role": "handler_log", "error": "invalid syntax"})},
]
FUNCTION = {"name": "get_weather", "parameters": SCHEMA | {"type": "dict"}}
WRONG = {"id": "simple_0", "model_name": "m", "test_category": "simple", "valid": False, "error": ["Wrong."]}
WRONG |= {"prompt": {"question": [[ASK]], "function": [FUNCTION]}, "model_result_raw": BARE}
SCORES = [
    {"accuracy": 0.5, "correct_count": 2, "total_count": 4},
    WRONG,
    WRONG | {"id": "simple_3", "model_result_decoded": [{"get_weather": {"city": "Zürich"}}]},
]
LAB = {"trial": 0, "task": "tool-01", "sec": 1.5, "result": {}, "error": None, "trace": [], "answer": BARE}
WRITTEN = "<function=get_weather>\n<parameter=city>Oslo</parameter>\n</function>"
AS_WRITTEN = {"model": "m", "choices": [{"message": {"role": "assistant", "content": WRITTEN}}]}
AS_READ = {"model": "m", "choices": [{"message": {"role": "assistant", "content": "", "tool_calls": [NATIVE]}}]}
OPENHANDS = [
    {"messages": [ASK], "tools": [{"name": "get_weather"}], "response": AS_READ, "raw_response": AS_WRITTEN},
    {"messages": [ASK], "kwargs": {}, "response": AS_WRITTEN, "fncall_response": AS_READ},
]
SWE_AGENT = {
    "trajectory": [{"response": "Looking.", "action": "get_weather Oslo", "observation": "Rain."}],
    "replay_config": json.dumps({"agent": {"model": {"name": "m"}}}),
    "history": [
        {"role": "assistant", "content": "A demonstration.", "action": "ls", "is_demo": True},
        ASK,
        {"role": "assistant", "content": "Looking.", "action": "get_weather Oslo", "tool_calls": [NATIVE]},
        {"role": "tool", "content": "Rain.", "tool_call_ids": ["c1"]},
        {"role": "assistant", "content": "```bash\nls\n```", "action": "ls"},
        {"role": "user", "content": "Observation: notes.txt"},
        {"role": "assistant", "content": BARE, "action": ""},
    ],
}
HARNESSES = [
    [*OPENHANDS, SWE_AGENT],
    [ATIF],
    [*RESULTS, TURNS | {"inference_log": LOG}, *SCORES, LAB],
    [{"log": {"entries": [exchange(502, "Bad Gateway")]}}],
]


def test_the_leaderboards_results_are_text_calls_or_errors(tmp_path):
    found = figures(saved(tmp_path, *RESULTS))
    assert counts(found) == ({"native-call": 1, "engine-error": 1, "text-call": 1}, 1, 1, True)
    assert (list(found["by_category"]), found["median_seconds"]) == (["simple", "live_simple"], 2)


@pytest.mark.parametrize("log", [LOG, None])
def test_a_step_that_the_leaderboard_ran_was_not_missed(tmp_path, log):
    replies, _ = read(path := saved(tmp_path, TURNS | {"inference_log": log}))
    assert [(reply.decoded, reply.seconds) for reply in replies] == [(True, 1), (False, 2), (False, 3)]
    assert counts(figures(path)) == ({"native-call": 1, "text-call": 1, "prose": 1}, 1, 1, True)


def test_the_leaderboards_verdict_is_no_error_of_the_engine(tmp_path):
    found = figures(saved(tmp_path, *SCORES))
    assert counts(found) == ({"native-call": 1, "text-call": 1}, 1, 1, False)
    assert (found["read"]["skipped"], list(found["by_model"])) == (0, ["m"])


def test_a_reply_in_a_runs_results_and_in_its_scores_counts_once(tmp_path):
    for folder, records in (("result", RESULTS), ("score", SCORES)):
        (tmp_path / folder / "m" / "non_live").mkdir(parents=True)
        saved(tmp_path / folder / "m" / "non_live", *records)
    found = figures(tmp_path)
    assert (found["by_model"]["m"]["replies"], found["read"]["copies"]) == (4, 1)


def test_localagentbench_tells_the_model_in_the_files_name(tmp_path):
    (reply,), _ = read(saved(tmp_path, LAB, name="20260101-coder-2.5-7b-0a1b2c.log.jsonl"))
    assert (reply.model, reply.category, reply.id, reply.seconds) == ("coder-2.5-7b", "tool", "tool-01", 1.5)
    assert reply.request["messages"] == []


@pytest.mark.parametrize("log", OPENHANDS, ids=["sdk", "version-0"])
def test_openhands_text_mode_gives_what_the_model_wrote(tmp_path, log):
    unread = {key: AS_WRITTEN if value is AS_READ else value for key, value in log.items()}
    path = saved(tmp_path, log, unread)
    assert [(r.raw.content, r.model, r.decoded) for r in read(path)[0]] == [(WRITTEN, "m", True), (WRITTEN, "m", False)]
    assert counts(figures(path)) == ({"native-call": 1, "text-call": 1}, 1, 1, True)


def test_a_swe_agent_trajectory_is_found_in_a_folder_and_has_each_reply_once(tmp_path):
    saved(tmp_path, SWE_AGENT, name="task.traj")
    found = figures(tmp_path)
    assert counts(found) == ({"native-call": 2, "text-call": 1}, 1, 1, True)
    assert (list(found["by_model"]), found["read"]["formats"]) == (["m"], {"SWE-agent trajectories": 3})
