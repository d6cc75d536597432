import json

import pytest

from callmend.adapters.clients import Messages
from callmend.adapters.wire import Event, Failure

TOOLS = [{"name": "read", "input_schema": {"type": "object"}}, {"type": "web_search_20250305", "name": "web_search"}]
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


def test_a_pdf_is_refused_rather_than_dropped():
    with pytest.raises(Failure, match="document"):
        chat(messages=[{"role": "user", "content": [{"type": "document", "source": {"type": "base64", "data": ""}}]}])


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


def test_a_block_that_no_model_could_read_is_rejected_by_name():
    block = {"type": "web_search_tool_result", "content": [{"encrypted_content": "x"}]}
    with pytest.raises(Failure, match="web_search_tool_result"):
        chat(messages=[{"role": "assistant", "content": [block]}])


def test_unreadable_arguments_become_text_and_never_an_empty_input():
    call = {"id": "a", "function": {"name": "clean", "arguments": '{"dry_run": tru'}}
    reply = json.loads(Messages({"messages": []}).whole(Event({"choices": [{"message": {"tool_calls": [call]}}]})))
    assert reply["content"] == [{"type": "text", "text": '{"name": "clean", "arguments": {"dry_run": tru}'}]
    assert reply["stop_reason"] == "end_turn"


def test_the_billing_line_is_left_out():
    system = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: cch=1;", "Be brief.")]
    assert chat(system=system)["messages"] == [{"role": "system", "content": "Be brief."}]


def test_a_tool_reference_is_said_in_words():
    result = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "tool_reference", "tool_name": "read"}]}
    assert (
        chat(messages=[{"role": "user", "content": [result]}])["messages"][0]["content"]
        == "The tool read is available."
    )
