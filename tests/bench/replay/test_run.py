import json

import httpx
import pytest

from callmend.bench.replay import examples
from callmend.bench.replay.labels import fault_in
from callmend.bench.replay.summary import describe
from callmend.parsers import Conversation
from callmend.proxy.server import serving
from callmend.settings import Settings
from tests.bench.kit import ASK, BARE, CALL, NATIVE, TAGGED, TOOLS, case, figures, replayed, saved
from tests.support.chat import HTTP

FAILED = CALL | {"result": "Error: no such city"}


def raised(counts):
    return {name for name, count in counts.items() if count}


@pytest.mark.parametrize(
    ("row", "bucket", "flags", "missed", "salvageable"),
    [
        ({"answer": "It rains.", "trace": ["get_weather"], "error": "late"}, "native-call", "", 0, 0),
        ({"trace": [FAILED, FAILED]}, "native-call", "repeats-failed-call", 0, 0),
        ({"trace": [CALL | {"result": "Rain."}] * 2}, "native-call", "", 0, 0),
        ({"answer": " \n"}, "empty", "", 0, 0),
        ({"reasoning": "Let me see", "finish_reason": "length"}, "reasoning", "cut-off", 0, 0),
        ({"answer": "<think>Let me see"}, "reasoning", "", 0, 0),
        ({"answer": f"<think>Hm.</think>\n{BARE}"}, "reasoning", "starts-with-json", 1, 1),
        ({"answer": f"I need the weather.</think>{TAGGED}"}, "reasoning", "", 1, 1),
        ({"answer": "Models end their thinking with `</think>`."}, "prose", "", 0, 0),
        ({"error": "HTTP 500"}, "engine-error", "", 0, 0),
        (
            {"answer": BARE, "expected_tool": "mcp__x__get_weather"},
            "text-call",
            "starts-with-json right-tool-as-text",
            1,
            1,
        ),
        ({"answer": TAGGED, "expected_tool": "get_time"}, "text-call", "", 1, 1),
        (
            {"answer": f"{TAGGED}\nResult: 20 degrees\nUser: Thanks"},
            "text-call",
            "claims-a-result invented-user-turn",
            1,
            1,
        ),
        ({"answer": BARE[:-5]}, "text-call", "starts-with-json cut-off", 1, 0),
        ({"answer": BARE.replace("get_weather", "launch")}, "unknown-tool", "starts-with-json", 1, 0),
        ({"answer": "```bash\ncurl wttr.in\n```"}, "unknown-tool", "", 0, 0),
        ({"answer": "I’m sorry, I have no live data."}, "refusal", "", 0, 0),
        ({"answer": "どの都市ですか？"}, "refusal", "", 0, 0),
        ({"answer": "Zürich is mild in May."}, "prose", "", 0, 0),
        ({"answer": "The e-mail has been sent."}, "prose", "claims-a-result", 0, 0),
        ({"answer": f"Never run this:\n\n> {BARE}\n\nIt is only an example."}, "prose", "", 0, 0),
        ({"answer": '{"temperature": 20}'}, "other", "starts-with-json", 0, 0),
    ],
)
def test_a_reply_gets_one_bucket_and_its_flags(tmp_path, row, bucket, flags, missed, salvageable):
    found = figures(saved(tmp_path, {"answer": "", "trace": []} | row), TOOLS)
    assert (raised(found["buckets"]), raised(found["flags"])) == ({bucket}, set(flags.split()))
    assert (found["missed"], found["salvageable"]) == (missed, salvageable)


def test_names_are_assumed_where_no_call_ever_ran(tmp_path):
    answers = [
        BARE,
        "get_weather(city='Oslo')",
        '<tool_call>{"name": "get_time", "arguments": {}}</tool_call>',
        'I will look it up.\n```json\n{"name": "search", "arguments": {"query": "x"}}\n```',
        '{"name": "Ada", "age": 36}',
        'Never run this:\n\n> {"name": "wipe", "arguments": {}}',
        "send_email(to='a@example.org')",
        '{"tool": "ping", "host": "printer"}',
        "The bug is here:\n\n```python\nconnect(port=80)\n```",
    ]
    path = saved(tmp_path, *({"answer": answer, "trace": []} for answer in answers))
    summary = replayed(path)
    assert summary.figures()["tools"]["assumed"] == ["get_time", "get_weather", "ping", "search", "send_email"]
    report = describe(summary)
    assert report.answer.endswith("6 are salvageable (an estimate).")
    assert "get_time, get_weather, ping, search, send_email" in " ".join(report.opening)
    exact = figures(path, TOOLS)
    assert (exact["estimate"], exact["salvageable"]) == (False, 2)


def test_names_come_from_later_calls_and_from_expected_tools(tmp_path):
    rows = [
        {"answer": 'send_email to="a@example.org"'},
        {"answer": BARE, "expected_tool": "mcp__lab__get_weather"},
        {"answer": "Sent.", "trace": ["send_email"]},
    ]
    found = figures(saved(tmp_path, *rows))
    assert (found["tools"]["assumed"], found["salvageable"]) == (["mcp__lab__get_weather", "send_email"], 2)


def test_a_traces_own_tools_come_before_the_file(tmp_path):
    found = figures(saved(tmp_path, case(BARE, CALL), case(BARE, tools=[])), [{"function": {"name": "other"}}])
    assert (found["salvageable"], found["tools"]["replies_by_source"]) == (1, {"trace": 2})


def test_groups_have_their_own_counts_and_median(tmp_path):
    rows = [("a", BARE, 1), ("a", "Hello.", 2), ("a", BARE, 9), ("b", "", None)]
    found = figures(saved(tmp_path, *({"model": m, "answer": a, "latency": s, "category": "c"} for m, a, s in rows)))
    assert {m: (t["salvageable"], t["median_seconds"]) for m, t in found["by_model"].items()} == {
        "a": (2, 2),
        "b": (0, None),
    }
    assert found["by_category"]["c"]["replies"] == 4


def test_settings_for_a_model_apply_to_its_replies(tmp_path):
    path = saved(tmp_path, case(BARE, model="careful:1b"), case(BARE, model="other"))
    found = figures(path, models={"careful*": {"rules": "marked"}})
    assert {model: tally["salvageable"] for model, tally in found["by_model"].items()} == {"careful:1b": 0, "other": 1}


def test_labels_give_exact_rates(tmp_path):
    other = CALL | {"arguments": {"city": "Bern"}}
    labels = figures(saved(tmp_path, case(BARE, CALL), case(BARE, other), case("Hi.", CALL), case(BARE), case("Hi.")))[
        "labels"
    ]
    shares = [(labels[name]["count"], labels[name]["of"]) for name in ("passed", "recovered", "false_calls")]
    assert shares == [(2, 5), (1, 3), (1, 2)]
    assert labels["faults"] == {"wrong call": 1, "missed call": 1, "false call": 1}


def f(**arguments):
    return {"name": "f", "arguments": arguments}


def allowed(**options):
    return {"name": "f", "allowed": options}


@pytest.mark.parametrize(
    ("label", "calls", "fault"),
    [
        ({"calls": [f(a=3)]}, [f(a=3.0)], ""),
        ({"calls": [f(a=[1])]}, [f(a=[True])], "wrong call"),
        ({"calls": [f(a=1), f(a=2)]}, [f(a=2), f(a=1)], "wrong call"),
        ({"calls": [allowed(a=[1, 2]), allowed(a=[1])]}, [f(a=1), f(a=2)], ""),
        ({"calls": [allowed(a=[1]), allowed(a=[2])]}, [f(a=1), f(a=1)], "wrong call"),
        ({"calls": [allowed(a=["New York"], b=["", 1])]}, [f(a="new-york")], ""),
        ({"calls": [allowed(a=[1], b=[1])]}, [f(a=1)], "wrong call"),
        ({"calls": [allowed(a=[1])]}, [f(a=1, b=1)], "wrong call"),
        ({"calls": [], "unchanged": True}, [], "text changed"),
        ({"calls": [], "keeps": ["two"]}, [], "text lost"),
        ({"calls": [], "drops": ["one"]}, [], "text leaked"),
    ],
)
def test_the_judge(label, calls, fault):
    assert fault_in(label, "one two", "one", calls) == fault


def recording(contents, sent):
    attempts = [{"choices": [{"content": content}]} if content else {"error": "no tools"} for content in contents]
    request = {"messages": [ASK], "tools": TOOLS}
    return {"callmend_recording": 1, "request": request, "attempts": attempts, "result": {"choices": [{"calls": sent}]}}


@pytest.mark.parametrize(
    ("contents", "sent", "replies", "differing"),
    [
        ([BARE], [CALL], 1, 0),
        ([BARE], [], 1, 1),
        (["Hm.", BARE], [CALL], 2, 0),
        ([BARE, "Hm."], [], 1, 1),
        (["Hm.", "Hm.", "Hm."], [], 1, 0),
        ([None, "Hello.", None], [], 2, 0),
    ],
)
def test_a_recording_is_checked_against_what_the_proxy_sent(tmp_path, contents, sent, replies, differing):
    found = figures(saved(tmp_path, recording(contents, sent)))
    assert (found["replies"], found["recorded"]) == (replies, {"replies": 1, "differing": differing})
    assert sum(found["outcomes"].values()) == 1


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/api/chat"])
async def test_a_real_recording_replays_to_the_calls_that_the_client_got(tmp_path, engine, route):
    engine.says(BARE, "Hello.", BARE.replace("city", "town"), TAGGED)
    body, got = {"model": "m", "messages": [ASK], "tools": TOOLS, "stream": False}, []
    settings = Settings(upstream=engine.url, port=0, record=tmp_path / "turns.jsonl", tools="native")
    async with serving(settings) as url, httpx.AsyncClient(trust_env=False) as client:
        for _ in range(3):
            answer = (await client.post(url + route, json=body)).json()
            got += answer.get("choices", [answer])[0]["message"].get("tool_calls", [])
    found = figures(settings.record)
    assert (len(got), found["salvageable"], found["missed"], found["replies"]) == (2, 2, 2, 4)
    assert (found["tried"], found["still_lost"], found["calls"]["failed"]) == (2, 0, 0)
    assert found["recorded"] == {"replies": 3, "differing": 0}
    cause = describe(replayed(settings.record)).notes[0]
    assert ("makes them run" in cause, "no call ever ran" in cause) == (True, False)


def edit_session():
    def turn(name, result, **arguments):
        call = NATIVE | {"function": {"name": name, "arguments": json.dumps({"path": "a.py"} | arguments)}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": result}]

    edit = turn("edit", "Error: old_string not found", old_string="a = 1\nb = 2", new_string="a = 1\nb = 3")
    return {"messages": [ASK, *turn("read_file", "a = 1\n\nb = 2\n"), *edit, *edit]}


def test_edits_that_would_have_been_mended_are_counted(tmp_path):
    found = figures(saved(tmp_path, edit_session()))
    assert (found["mendable_edits"], found["flags"]["repeats-failed-call"]) == (1, 1)


def test_examples_are_capped_and_a_late_rare_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_FIRST_EXAMPLES", 20)
    late = "Let me see about that. " * 500 + "\n\n" + TAGGED
    kept = figures(saved(tmp_path, *[case("Hello.")] * 50, case(late, CALL)))["examples"]
    assert (len(kept), kept[-1]["text"][0], kept[-1]["text"].endswith(TAGGED)) == (21, "…", True)


@pytest.mark.parametrize(("ran", "missed"), [(CALL, 0), (CALL | {"arguments": {"city": "Oslo"}}, 1)])
def test_a_call_that_the_harness_ran_from_the_text_was_not_missed(tmp_path, ran, missed):
    found = figures(saved(tmp_path, {"answer": TAGGED, "trace": [ran]}), TOOLS)
    assert (found["missed"], found["salvageable"], found["flags"]["decoded-by-harness"]) == (missed, missed, 1 - missed)


def react(answer, said=f"Action:\n{BARE}"):
    return [ASK, {"role": "assistant", "content": said}, answer]


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize("is_log", [False, True], ids=["transcript", "log"])
@pytest.mark.parametrize(
    ("messages", "missed"),
    [
        (react(user("API output: Rain.")), 0),
        (react(user("Observation: Rain.")), 0),
        (react(user("Result of get_weather: Rain.")), 0),
        (react(user("The tool `get_weather` returned: Rain.")), 0),
        (react({"role": "tool", "content": "Rain."}), 0),
        (react(user("Output: Rain."), "RUN get_weather | city -> Cork ;;"), 0),
        (react(user("You only printed it. Where is the result?")), 1),
        (react(user("Error: you did not use a tool.")), 1),
    ],
)
def test_a_call_that_got_its_result_was_not_missed(tmp_path, messages, missed, is_log):
    records = [{"messages": messages}]
    if is_log:
        records = [{"messages": [ASK], "response": messages[1]}, {"messages": messages, "response": "It rains."}]
    found = figures(saved(tmp_path, *records), TOOLS)
    assert (found["missed"], found["lost"], found["tried"], found["calls"]["failed"]) == (missed, missed, 1, 0)


def test_the_action_by_which_tau_bench_speaks_is_no_lost_call(tmp_path):
    said = 'Action:\n{"name": "respond", "arguments": {"content": "Which city?"}}'
    assert figures(saved(tmp_path, {"task_id": 0, "traj": react(user("Cork."), said)}), TOOLS)["lost"] == 0


def test_a_batch_with_a_dropped_call_has_failed(tmp_path):
    found = figures(saved(tmp_path, case('[get_weather(city="Oslo"), get_weather(city=result)]')))
    assert (found["outcomes"], found["still_lost"], found["salvageable"]) == ({"failed": 1}, 1, 0)


@pytest.mark.parametrize("text", ['get_weather(city="Oslo")', 'get_weather("Oslo")'])
def test_a_rule_that_is_switched_off_is_no_unknown_syntax(tmp_path, text):
    summary = replayed(saved(tmp_path, case(text)), rules="all,-python-call")
    found = summary.figures()
    assert (found["reasons"], found["unknown_syntaxes"]) == ({"rule-off": 1}, [])
    assert (raised(found["buckets"]), found["missed"], found["still_lost"]) == ({"text-call"}, 1, 1)
    assert "python-call" in found["examples"][0]["advice"]


def test_a_session_is_read_once_however_many_replies_it_has(tmp_path, monkeypatch):
    added = []
    extend = Conversation.extend
    monkeypatch.setattr(Conversation, "extend", lambda self, more: added.append(len(more)) or extend(self, more))
    step = [{"role": "assistant", "tool_calls": [NATIVE]}, {"role": "tool", "tool_call_id": "c1", "content": "Rain."}]
    assert figures(saved(tmp_path, ASK, *step * 300), TOOLS)["replies"] == 300
    assert sum(added) == 599


def test_recorded_turns_are_grouped_into_conversations(tmp_path, engine, serve):
    engine.says(TAGGED, TAGGED, "Rain.")
    url = f"{serve(record=tmp_path / 'turns.jsonl', tools='native')}/v1/chat/completions"

    def ask(*messages):
        return HTTP.post(url, json={"model": "m", "messages": messages, "tools": TOOLS}).json()["choices"][0]["message"]

    first = ask(ASK)
    ask(user("And in Oslo?"))
    ask(ASK, first, {"role": "tool", "tool_call_id": first["tool_calls"][0]["id"], "content": "Rain."})
    found = figures(tmp_path / "turns.jsonl")
    assert (found["replies"], found["conversations"]) == (3, 2)


def test_a_benchmark_may_have_a_tool_for_each_reply(tmp_path):
    found = figures(saved(tmp_path, *({"answer": BARE.replace("get_", f"area{n}.get_{n}")} for n in range(600))))
    assert (found["salvageable"], len(found["tools"]["assumed"])) == (600, 600)
