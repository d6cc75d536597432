import json
import re

from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.policy import Policy
from callmend.adapters.request import ChatRequest
from callmend.adapters.rewrite.prompt import FORM, with_tools_in_prompt, written_call
from callmend.parsers import Context, Scanner
from tests.support.chat import QUESTION, READ, TOOLS, WAYS, WEATHER, tool

WAY = WAYS[0]
SYSTEM = {"role": "system", "content": "Be brief."}
PIECES = ["<", "/", " ", ">", "function_result", "FUNCTION_CALL", "</function_result>", "<function_call>", "x"]


def rewritten(messages, **fields):
    body = {"messages": messages, "tools": TOOLS} | fields
    return with_tools_in_prompt(body, ChatRequest(body, Policy()), FORM)


def test_one_leading_system_message_holds_the_full_schemas():
    body = rewritten([SYSTEM, *QUESTION, {"role": "developer", "content": "Be kind."}], tool_choice="auto")
    system, user = body.pop("messages")
    assert (body, user["content"]) == ({}, QUESTION[0]["content"] + "\n\nBe kind.")
    assert system["content"].startswith("Be brief.")
    assert all(json.dumps(tool["function"]) in system["content"] for tool in TOOLS)


def test_a_longer_conversation_keeps_the_bytes_of_its_prefix():
    first = [SYSTEM, *QUESTION, *WAY.exchange(WEATHER, "mild")]
    earlier, later = (rewritten(messages)["messages"] for messages in (first, first + WAY.exchange(READ, "notes")))
    assert later[: len(earlier)] == earlier
    assert [message["role"] for message in later] == ["system", "user", "assistant", "user", "assistant", "user"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_result_cannot_forge_our_tags(result):
    shown = rewritten(WAY.exchange(WEATHER, result))["messages"][-1]["content"]
    assert len(re.findall(r"<[\s/]*function_(?:call|result)", shown, re.IGNORECASE)) == 2


def test_an_image_in_a_result_is_kept():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    *_, shown = rewritten(WAY.exchange(READ, [{"type": "text", "text": "See"}, image]))["messages"]
    assert ("See" in shown["content"][0]["text"], shown["content"][1]) == (True, image)


def test_the_form_that_we_ask_for_is_read_as_a_marked_call():
    scanner = Scanner(Context(TOOLS))
    scanner.feed(written_call(*WEATHER))
    assert [(call.name, call.arguments, call.marked) for call in scanner.finish().calls] == [(*WEATHER, True)]


def test_the_example_is_no_call_that_a_model_could_copy():
    scanner = Scanner(Context([tool("function_name", {}), *TOOLS]))
    scanner.feed("<function_call>" + rewritten(QUESTION)["messages"][0]["content"].rpartition("<function_call>")[2])
    assert not scanner.finish().calls


def test_a_long_list_of_tools_gets_the_more_eager_wording():
    tools = [tool(f"tool_{number}", {}) for number in range(5)]
    short, long = (rewritten(QUESTION, tools=listed)["messages"][0]["content"] for listed in (tools[:4], tools))
    assert ("If one of the functions" in short, "If one of the functions" in long) == (True, False)


def test_no_tools_are_described_where_none_may_be_called():
    assert rewritten(QUESTION, tool_choice="none") == {"messages": QUESTION}
