import json

import pytest

from callmend.adapters.clients import Messages
from callmend.adapters.wire import Event, Failure
from callmend.adapters.wire.chat_over_ollama import ChatOverOllama
from tests.support.chat import HTTP, QUESTION, bare

TOOLS = [{"name": "read", "input_schema": {"type": "object"}}, {"type": "web_search_20250305", "name": "web_search"}]
PLACEHOLDER = {"name": "DeferredToolPlaceholder", "input_schema": {"type": "object"}, "defer_loading": True}
PDF = {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0xLjQK"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


def chat(**body):
    return Messages({"messages": []} | body).body


def test_blocks_become_messages():
    call = {"type": "tool_use", "id": "t1", "name": "read", "input": {"path": "a"}}
    result = {
        "type": "tool_result",
        "tool_use_id": "t1",
        "is_error": True,
        "content": [{"type": "text", "text": "gone"}],
    }
    messages = [
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": ""}, call]},
        {"role": "user", "content": [result, {"type": "text", "text": "And?"}, IMAGE]},
    ]
    system, made, answer, user = chat(system=[{"type": "text", "text": "S"}], messages=messages)["messages"]
    assert (system["content"], made["reasoning_content"]) == ("S", "Hm.")
    assert made["tool_calls"][0]["function"] == {"name": "read", "arguments": '{"path":"a"}'}
    assert answer == {"role": "tool", "tool_call_id": "t1", "content": "Error:\ngone"}
    assert user["content"][1] == {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"type": "any", "disable_parallel_tool_use": True}, {"tool_choice": "required", "parallel_tool_calls": False}),
        ({"type": "none"}, {"tool_choice": "none"}),
        ({"type": "tool", "name": "read"}, {"tool_choice": {"type": "function", "function": {"name": "read"}}}),
    ],
)
def test_tool_choice(choice, expected):
    body = chat(tools=TOOLS, tool_choice=choice)
    assert [tool["function"]["name"] for tool in body.pop("tools")] == ["read"]
    assert body == {"messages": []} | expected


def test_thinking_can_be_switched_off():
    body = chat(thinking={"type": "disabled"})
    assert (body["reasoning_effort"], body["chat_template_kwargs"]["enable_thinking"]) == ("none", False)


@pytest.mark.parametrize(("effort", "sent"), [("low", "low"), ("high", "high"), ("max", "high")])
def test_the_effort_of_thinking_reaches_the_engine(effort, sent):
    assert chat(output_config={"effort": effort})["reasoning_effort"] == sent
    assert chat(output_config={"effort": effort}, thinking={"type": "disabled"})["reasoning_effort"] == "none"


@pytest.mark.parametrize(
    ("status", "complaint"),
    [(400, '"m" does not support thinking'), (500, "Unexpected reasoning effort high."), (400, "Unknown effort: high")],
)
def test_an_effort_that_the_engine_refuses_is_dropped(engine, proxy, status, complaint):
    engine.script = lambda e: e.refuse(status, complaint) if "reasoning_effort" in e.asked else e.say("Hi.")
    request = {"model": "m", "max_tokens": 9, "messages": QUESTION, "output_config": {"effort": "high"}}
    assert HTTP.post(f"{proxy}/v1/messages", json=request).json()["content"] == [{"type": "text", "text": "Hi."}]


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "document", "source": PDF}, "A file (application/pdf)"),
        ({"type": "document", "source": {"type": "url", "url": "https://a.test/b"}}, "A file (https://a.test/b)"),
        ({"type": "document", "source": {"type": "file", "file_id": "f1"}}, "A file (f1)"),
        ({"type": "image", "source": {"type": "file", "file_id": "f2"}}, "An image (f2)"),
    ],
)
def test_what_no_engine_can_read_gets_a_note_in_its_place(block, shown):
    result = {"type": "tool_result", "tool_use_id": "a", "content": [block]}
    messages = chat(messages=[{"role": "user", "content": [result, block]}])["messages"]
    note = f"[{shown} stood here. This model cannot read it.]"
    assert [message["content"] for message in messages] == [note, note]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "search_result", "source": "kb", "title": "t", "content": [{"type": "text", "text": "FACT"}]},
        {"type": "document", "title": "FACT", "source": {"type": "text", "data": "x"}},
        {"type": "document", "source": {"type": "content", "content": "FACT"}},
        {"type": "of_tomorrow", "says": "FACT"},
    ],
)
def test_a_block_with_no_counterpart_is_carried_as_text(block):
    result = {"type": "tool_result", "tool_use_id": "a", "content": [block]}
    assert [
        "FACT" in m["content"] for m in chat(messages=[{"role": "user", "content": [result, block]}])["messages"]
    ] == [True] * 2


def test_a_hosted_tools_result_keeps_what_a_model_can_read():
    found = {"title": "Tides", "encrypted_content": "CIPHER", "document": {"source": PDF}}
    block = {"type": "web_search_tool_result", "content": [found]}
    text = chat(messages=[{"role": "assistant", "content": [block]}])["messages"][0]["content"]
    assert ("Tides" in text, "CIPHER" in text, PDF["data"] in text) == (True, False, False)
    assert text.count("cannot read it") == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": TOOLS[1:]},
        {"tools": [TOOLS[1], PLACEHOLDER]},
        {"tools": TOOLS, "tool_choice": {"type": "tool", "name": "web_search"}},
    ],
)
def test_a_web_search_is_not_answered_from_the_models_memory(fields):
    with pytest.raises(Failure, match="hosted tool web_search_20250305") as caught:
        chat(**fields)
    assert caught.value.status == 400


def test_what_claude_code_sends_for_anthropics_servers_stays_out():
    body = chat(tools=[TOOLS[0], PLACEHOLDER], safeguards=[{"home_dir": "/home/me"}])
    assert body.keys() == {"messages", "tools"}
    assert [tool["function"]["name"] for tool in body["tools"]] == ["read"]


@pytest.mark.parametrize(
    ("kind", "name", "written", "typed"),
    [
        ("bash_20250124", "bash", {"restart": "true"}, {"restart": True}),
        ("text_editor_20250124", "str_replace_editor", {"command": "undo_edit", "path": "a"}, {}),
        (
            "text_editor_20250728",
            "str_replace_based_edit_tool",
            {"command": "insert", "path": "a", "insert_line": "3", "insert_text": "x"},
            {"insert_line": 3},
        ),
        ("memory_20250818", "memory", {"command": "rename", "old_path": "a", "new_path": "b"}, {}),
    ],
)
def test_a_tool_that_the_client_runs_is_offered_with_its_schema(engine, proxy, kind, name, written, typed):
    engine.says(bare((name, written)))
    request = {"model": "m", "max_tokens": 99, "messages": QUESTION, "tools": [{"type": kind, "name": name}]}
    (block,) = HTTP.post(f"{proxy}/v1/messages", json=request).json()["content"]
    assert (block["name"], block["input"], len(engine.chats)) == (name, written | typed, 1)


def test_a_tool_that_drives_a_screen_is_refused_by_name():
    with pytest.raises(Failure, match="computer_20250124"):
        chat(tools=[TOOLS[0], {"type": "computer_20250124", "name": "computer"}])


def test_cached_tokens_are_counted_once():
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 80}}
    reply = json.loads(Messages({"messages": []}).whole(Event({"choices": [], "usage": usage})))
    assert (reply["usage"]["input_tokens"], reply["usage"]["cache_read_input_tokens"]) == (20, 80)


def test_ollamas_count_of_cached_tokens_reaches_the_client():
    line = {"message": {"content": "Hi."}, "done": True, "done_reason": "stop", "eval_count": 5}
    line |= {"prompt_eval_count": 100, "prompt_eval_cached_count": 80}
    (payload,) = ChatOverOllama({}).payloads([json.dumps(line).encode()])
    reply = json.loads(Messages({"messages": []}).whole(Event(json.loads(payload))))
    assert (reply["usage"]["input_tokens"], reply["usage"]["cache_read_input_tokens"]) == (20, 80)


def test_the_billing_line_is_left_out():
    system = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: cch=1;", "Be brief.")]
    assert chat(system=system)["messages"] == [{"role": "system", "content": "Be brief."}]


def test_a_tool_reference_is_said_in_words():
    result = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "tool_reference", "tool_name": "read"}]}
    assert (
        chat(messages=[{"role": "user", "content": [result]}])["messages"][0]["content"]
        == "The tool read is available."
    )
