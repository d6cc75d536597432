import json

import pytest

from callmend.adapters.clients import Responses
from callmend.adapters.wire import Failure
from tests.support.chat import HTTP, bare, events

PATCH = {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: patch"}}
GOALS = {"type": "namespace", "name": "goals", "tools": [{"type": "function", "name": "get_goal"}]}
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
CHAT_IMAGE = {"type": "image_url", "image_url": {"url": IMAGE["image_url"]}}


def chat(**body):
    return Responses(body).body


def test_a_history_becomes_turns_that_templates_accept():
    items = [
        {"role": "developer", "content": [{"type": "input_text", "text": "B"}]},
        {"role": "user", "content": [{"type": "input_text", "text": "Look"}, IMAGE]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "function_call", "call_id": "1", "namespace": "goals", "name": "get_goal", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "2", "name": "apply_patch", "input": "*** x"},
        {"type": "function_call_output", "call_id": "1", "output": [IMAGE]},
        {"type": "custom_tool_call_output", "call_id": "2", "output": "ok"},
        {"type": "web_search_call", "id": "3"},
        {"role": "developer", "content": "C"},
    ]
    system, user, assistant, *rest = chat(instructions="A", input=items)["messages"]
    assert system == {"role": "system", "content": "A\n\nB"}
    assert user["content"] == [{"type": "text", "text": "Look"}, CHAT_IMAGE]
    assert assistant["reasoning_content"] == "Hm."
    assert [call["function"] for call in assistant["tool_calls"]] == [
        {"name": "goals__get_goal", "arguments": "{}"},
        {"name": "apply_patch", "arguments": '{"input":"*** x"}'},
    ]
    assert [(m["role"], m["content"]) for m in rest] == [
        ("tool", ""),
        ("tool", "ok"),
        ("user", [CHAT_IMAGE]),
        ("assistant", '{"type":"web_search_call","id":"3"}'),
        ("system", "C"),
    ]


def test_options_are_renamed_and_unknown_fields_kept():
    text = {"format": {"type": "json_schema", "name": "x", "schema": {"type": "object"}}}
    body = chat(input="Hi", max_output_tokens=9, reasoning={"effort": "minimal"}, text=text, store=False, top_k=3)
    assert body.keys() == {"messages", "max_tokens", "reasoning_effort", "response_format", "top_k"}
    assert (body["max_tokens"], body["reasoning_effort"]) == (9, "low")
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"previous_response_id": "r"}, "previous_response_id"),
        ({"input": [{"type": "item_reference", "id": "x"}]}, "store: false"),
        ({"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]}, "input_file"),
        ({"input": [{"type": "function_call"}]}, "call_id"),
        ({"input": 7}, "shape"),
    ],
)
def test_what_cannot_be_carried_gets_400(body, cause):
    with pytest.raises(Failure) as caught:
        chat(**body)
    assert (caught.value.status, cause in caught.value.message) == (400, True)


def items_done(proxy, **fields):
    response = HTTP.post(proxy + "/v1/responses", json={"model": "m", "input": "Go", "stream": True} | fields)
    return [event["item"] for event in events(response.text) if event["type"] == "response.output_item.done"]


@pytest.mark.parametrize("written", ["goals__get_goal", "goals.get_goal", "get_goal"])
def test_a_namespaced_call_goes_back_in_two_fields(engine, proxy, written):
    engine.says(bare((written, {})))
    (item,) = items_done(proxy, tools=[GOALS])
    assert (item["type"], item["namespace"], item["name"]) == ("function_call", "goals", "get_goal")


def test_a_free_form_tool_from_an_additional_tools_item_gets_raw_input(engine, proxy):
    engine.says(bare(("apply_patch", {"input": '*** "x"\n'})))
    (item,) = items_done(
        proxy, input=[{"type": "additional_tools", "tools": [PATCH]}, {"role": "user", "content": "Go"}]
    )
    assert (item["type"], item["input"]) == ("custom_tool_call", '*** "x"\n')
    assert "start: patch" in json.dumps(engine.chats[0].body["tools"])


def test_hosted_tools_are_left_out_and_logged_once(engine, proxy, caplog):
    for _ in range(2):
        items_done(proxy, tools=[{"type": "web_search"}])
    assert "tools" not in engine.chats[0].body
    assert caplog.text.count("'web_search'") == 1


def test_an_effort_that_the_model_refuses_is_dropped(engine, proxy):
    engine.script = lambda e: (
        e.refuse(400, '"m" does not support thinking') if "reasoning_effort" in e.asked else e.say("Hi.")
    )
    (item,) = items_done(proxy, reasoning={"effort": "high"})
    assert item["content"][0]["text"] == "Hi."


def test_a_reply_cut_by_the_limit_is_incomplete(engine, proxy):
    engine.says({"text": "And so", "finish": "length"})
    response = HTTP.post(proxy + "/v1/responses", json={"model": "m", "input": "Go"}).json()
    assert (response["status"], response["incomplete_details"]) == ("incomplete", {"reason": "max_output_tokens"})
