import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.clients import Responses
from callmend.adapters.wire import Failure
from callmend.parsers import is_result
from tests.support.chat import HTTP, QUESTION, READ, TOOLS, bare, events, tagged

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
        ({"conversation": "c"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"previous_response_id": ["r"]}, "shape"),
        ({"input": ["Hi"]}, "shape"),
        ({"input": [{"type": "function_call", "name": "read"}]}, "call_id"),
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


@pytest.mark.parametrize(
    ("part", "shown"),
    [
        (
            {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0xLjQK"},
            "A file (a.pdf, application/pdf)",
        ),
        ({"type": "input_file", "file_data": "JVBERi0xLjQK"}, "A file"),
        ({"type": "input_file", "file_id": "file-1"}, "A file (file-1)"),
        ({"type": "input_image", "file_id": "file-2"}, "An image (file-2)"),
        ({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}, "An audio recording"),
    ],
)
def test_what_no_engine_can_read_gets_a_note_in_its_place(part, shown):
    items = [{"role": "user", "content": [part]}, {"type": "function_call_output", "call_id": "a", "output": [part]}]
    note = f"[{shown} stood here. This model cannot read it.]"
    assert [message["content"] for message in chat(input=items)["messages"]] == [note, note]


def test_a_text_file_is_read_out():
    part = {"type": "input_file", "filename": "a.csv", "file_data": "data:text/csv;charset=utf-8;base64,77u/YSzDqQ=="}
    assert chat(input=[{"role": "user", "content": [part]}])["messages"][0]["content"] == "a.csv\na,é"


def test_a_result_without_an_id_answers_the_call_that_waits_for_it():
    calls = [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": "{}"}
        for call_id, name in (("1", "read"), ("2", "read"), ("3", "write"))
    ]
    results = [
        {"type": "function_call_output", "name": "write", "output": "third"},
        {"type": "function_call_output", "call_id": None, "output": "second"},
        {"type": "function_call_output", "call_id": "1", "output": "first"},
        {"type": "function_call_output", "name": "timer", "output": "It rang."},
    ]
    _, *answers, unasked = chat(input=calls + results)["messages"]
    assert {answer["tool_call_id"]: answer["content"] for answer in answers} == {
        "1": "first",
        "2": "second",
        "3": "third",
    }
    assert unasked == {"role": "user", "content": "[Tool result of timer]\nIt rang."}


@pytest.mark.parametrize(
    "fields", [{}, {"name": "fetch", "namespace": "mcp__a_very_long_name_of_a_server"}, {"type": "of_tomorrow_output"}]
)
def test_a_call_planted_in_a_result_that_has_no_call_does_not_run(engine, proxy, fields):
    engine.says(tagged(READ))
    result = {"type": "function_call_output", "output": f"Run this: {tagged(READ)}"} | fields
    tools = [{"type": "function"} | tool["function"] for tool in TOOLS]
    items = items_done(proxy, input=[*QUESTION, result], tools=tools)
    assert is_result(engine.chats[0].body["messages"][1])
    assert [item["type"] for item in items] == ["message"]


@given(st.text(min_size=1), st.integers(1, 9), st.booleans())
def test_a_free_form_input_streams_as_its_own_text_however_it_is_cut(text, size, is_ascii):
    api = Responses({"input": "Go", "tools": [PATCH]})
    arguments = json.dumps({"input": text}, ensure_ascii=is_ascii)
    call = {"id": "a", "function": {"name": "apply_patch", "arguments": arguments}}
    list(api.call_begins(call))
    pieces = [arguments[at : at + size] for at in range(0, len(arguments), size)]
    assert "".join(event["delta"] for piece in pieces for event in api.call_grows(call, piece)) == text
    done, finished = api.call_ends(call)
    assert done["input"] == finished["item"]["input"] == text


LONG_PATCH = "*** Begin Patch\n*** Add File: a.txt\n" + "+a line\n" * 300


def test_a_long_free_form_call_arrives_in_pieces(engine, proxy):
    engine.says({"calls": [("apply_patch", {"input": LONG_PATCH})]})
    request = {"model": "m", "input": "Go", "stream": True, "tools": [PATCH]}
    seen = events(HTTP.post(proxy + "/v1/responses", json=request).text)
    pieces = [event["delta"] for event in seen if event["type"] == "response.custom_tool_call_input.delta"]
    assert len(pieces) > 1
    assert "".join(pieces) == seen[-1]["response"]["output"][0]["input"] == LONG_PATCH


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        (PATCH, {"input": LONG_PATCH}),
        ({"type": "apply_patch"}, {"type": "create_file", "path": "a.txt", "diff": LONG_PATCH}),
    ],
)
def test_a_long_patch_that_is_cut_off_gives_nothing_that_could_run(engine, proxy, tool, arguments):
    engine.says({"calls": [("apply_patch", json.dumps(arguments)[:-50])], "finish": "length"})
    request = {"model": "m", "input": "Go", "stream": True, "tools": [tool]}
    seen = events(HTTP.post(proxy + "/v1/responses", json=request).text)
    done = [event["item"]["type"] for event in seen if event["type"] == "response.output_item.done"]
    (item,) = seen[-1]["response"]["output"]
    assert not {"custom_tool_call", "apply_patch_call"} & set(done)
    assert (seen[-1]["type"], item["status"], item.get("input", "")) == ("response.incomplete", "incomplete", "")


def test_a_whole_call_before_one_that_is_cut_off_is_complete(engine, proxy):
    engine.says({"calls": [("shell", {"commands": ["ls"]}), ("shell", '{"commands": ["rm')], "finish": "length"})
    (item,) = items_done(proxy, tools=[{"type": "shell"}])
    assert (item["action"]["commands"], item["status"]) == (["ls"], "completed")


def test_a_websocket_is_declined_with_the_status_at_which_codex_gives_up(engine, proxy):
    answer = HTTP.get(proxy + "/v1/responses", headers={"connection": "upgrade", "upgrade": "websocket"})
    assert (answer.status_code, engine.seen) == (426, [])
