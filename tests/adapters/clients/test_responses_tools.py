"""OpenAI's built-in tools that the client runs, through the official client's own types."""

import json

import openai
import pytest
from openai.types.responses import ResponseOutputItem
from pydantic import TypeAdapter

from callmend.adapters.clients import Responses
from tests.support.chat import bare

SEARCH = {"type": "tool_search", "execution": "client"}
FOUND = {"type": "function", "name": "book_room", "parameters": {"type": "object"}}
EXIT = {"stdout": "a.txt", "stderr": "no b", "outcome": {"type": "exit", "exit_code": 2}}
TIMEOUT = {"stdout": "", "stderr": "", "outcome": {"type": "timeout"}}


@pytest.fixture
def create(proxy):
    with openai.OpenAI(base_url=f"{proxy}/v1", api_key="none", max_retries=0) as client:

        def create(**request):
            with client.responses.stream(model="m", **request) as events:
                return events.get_final_response()

        yield create


@pytest.mark.parametrize(
    ("tool", "arguments", "field", "result", "shown"),
    [
        (
            {"type": "shell", "environment": {"type": "local"}},
            {"commands": ["ls a.txt b", "sleep 9"]},
            "action",
            {"type": "shell_call_output", "output": [EXIT, TIMEOUT]},
            "Exit code: 2\na.txt\nno b\nError: the command timed out.",
        ),
        (
            {"type": "local_shell"},
            {"command": ["ls"]},
            "action",
            {"type": "local_shell_call_output", "output": "a"},
            "a",
        ),
        (
            {"type": "apply_patch"},
            {"type": "create_file", "path": "a.txt", "diff": "+hi\n"},
            "operation",
            {"type": "apply_patch_call_output", "status": "completed"},
            "The patch was applied.",
        ),
        (
            {"type": "apply_patch"},
            {"type": "delete_file", "path": "a.txt"},
            "operation",
            {"type": "apply_patch_call_output", "status": "failed", "output": "It is locked."},
            "Error: the patch was not applied.\nIt is locked.",
        ),
        (
            SEARCH,
            {"query": "rooms"},
            "arguments",
            {"type": "tool_search_output", "execution": "client", "tools": [FOUND]},
            "These tools are available now: book_room.",
        ),
    ],
)
def test_a_builtin_tool_goes_through_a_whole_loop(engine, create, tool, arguments, field, result, shown):
    kind = tool["type"]
    engine.says(bare((kind, arguments)), "Done.")
    first = create(input="Go", tools=[tool])
    item = first.output[0].to_dict()
    TypeAdapter(ResponseOutputItem).validate_python(item)
    assert item["type"] == f"{kind}_call"
    assert item[field].items() >= arguments.items()

    create(input=[result | {"call_id": item["call_id"]}], tools=[tool], previous_response_id=first.id)
    _, made, answer = engine.chats[-1].body["messages"]
    (call,) = made["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == (kind, arguments)
    assert answer == {"role": "tool", "tool_call_id": call["id"], "content": shown}


def test_a_builtin_tool_can_be_demanded():
    chat = Responses({"input": "Go", "tools": [{"type": "shell"}], "tool_choice": {"type": "shell"}}).body
    assert chat["tool_choice"] == {"type": "function", "function": {"name": "shell"}}


def test_a_tool_that_a_search_found_is_offered(engine, create):
    searched = {"type": "tool_search_call", "call_id": "a", "execution": "client", "arguments": {"query": "rooms"}}
    create(input=[searched, {"type": "tool_search_output", "call_id": "a", "tools": [FOUND]}], tools=[SEARCH])
    assert [tool["function"]["name"] for tool in engine.chats[0].body["tools"]] == ["tool_search", "book_room"]


def test_arguments_that_make_no_valid_item_come_as_a_function_call(engine, create):
    arguments = {"type": "update_file", "path": "a.txt"}
    engine.says({"calls": [("apply_patch", arguments)]})
    (item,) = create(input="Go", tools=[{"type": "apply_patch"}]).output
    assert (item.type, item.name, json.loads(item.arguments)) == ("function_call", "apply_patch", arguments)


def test_a_shell_in_openais_container_is_not_given_to_the_client(engine, create):
    create(input="Go", tools=[{"type": "shell", "environment": {"type": "container_auto"}}])
    assert "tools" not in engine.chats[0].body


@pytest.mark.parametrize(
    ("kind", "choice"), [("computer", "auto"), ("web_search", "required"), ("file_search", {"type": "file_search"})]
)
def test_a_tool_that_is_needed_and_cannot_be_offered_is_refused_by_name(engine, create, kind, choice):
    with pytest.raises(openai.BadRequestError, match=f"tool {kind}"):
        create(input="Go", tools=[{"type": kind}], tool_choice=choice)
    assert engine.chats == []
