import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.engines.evidence import Evidence, Prompting
from callmend.adapters.engines.forms import FORMS
from callmend.turn.prompt_form import prompting_for
from callmend.turn.request.tools_in_prompt import with_tools_in_prompt
from tests.support.chat import QUESTION, READ, TOOLS, WAYS, WEATHER

WAY = WAYS[0]
SYSTEM = {"role": "system", "content": "Be brief."}
CHATML = Evidence(template="<|im_start|>{{ role }}\n<think>{{ content }}<|im_end|>")
all_forms = pytest.mark.parametrize("prompting", list(map(Prompting, FORMS)), ids=lambda each: each.form.name)


def rewritten(messages, prompting, **fields):
    return with_tools_in_prompt({"messages": messages, "tools": TOOLS} | fields, prompting)


def shown(result, prompting):
    return rewritten(QUESTION + WAY.exchange(READ, result), prompting)["messages"][-1]["content"]


@all_forms
def test_one_leading_system_message_holds_the_full_schemas_and_no_example_follows(prompting):
    body = rewritten([SYSTEM, *QUESTION, {"role": "developer", "content": "Be kind."}], prompting, tool_choice="auto")
    system, user = body.pop("messages")
    assert (body, user["content"]) == ({}, QUESTION[0]["content"] + "\n\n[System message]\n\nBe kind.")
    assert system["content"].startswith("Be brief.")
    assert all(json.dumps(tool["function"]) in system["content"] for tool in TOOLS)


@all_forms
@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize("opening", [[SYSTEM, *QUESTION], QUESTION, [{"role": "assistant", "content": "Welcome."}]])
def test_a_longer_conversation_keeps_the_bytes_of_its_prefix_and_takes_turns(prompting, opening, choice):
    first = [*opening, *WAY.exchange(WEATHER, "mild")]
    earlier = rewritten(first, prompting)["messages"]
    later = rewritten(first + WAY.exchange(READ, "notes"), prompting, tool_choice=choice)["messages"]
    assert later[: len(earlier)] == earlier
    assert re.fullmatch("su?(au)+", "".join(message["role"][0] for message in later))


@all_forms
def test_no_tools_are_described_where_none_may_be_called(prompting):
    assert rewritten(QUESTION, prompting, tool_choice="none") == {"messages": QUESTION}


@all_forms
def test_a_result_arrives_as_it_was(prompting):
    page = "<s>$20</s> &lt; vector<tool_result> <tool_call>{}</tool_call> <think> a <| b |> c\n```py\nx\n```\n"
    assert page in shown(page, prompting)


@pytest.mark.parametrize(
    ("evidence", "name", "enders", "harmless"),
    [
        (CHATML, "qwen3", ["<|im_end|>", "<|im_start|>", "</tool_response>"], ["</s>", "<|eot_id|>", "<think>"]),
        (
            Evidence(template="[INST] {{ x }} [/INST] </s>"),
            "mine",
            ["</s>", "[INST]"],
            ["<|im_end|>", "</tool_response>"],
        ),
        (Evidence(tokens=frozenset({"</s>"})), "mine", ["</s>", "<|eot_id|>"], ["[INST]"]),
        (Evidence(), "mistral", ["</s>", "[/INST]", "[/TOOL_RESULTS]"], ["<s>"]),
        (Evidence(), "mine", ["<|im_end|>", "<end_of_turn>", "<｜User｜>", "</function_result>"], ["</s>", "[INST]"]),
    ],
)
def test_only_what_would_end_the_result_or_the_turn_of_this_model_is_escaped(evidence, name, enders, harmless):
    prompting = prompting_for(evidence, name)
    assert [text for text in enders + harmless if f"a{text}b" in shown(f"a{text}b", prompting)] == harmless


@all_forms
@given(data=st.data())
def test_no_result_can_end_itself_or_its_turn(prompting, data):
    closing = prompting.form.result[1].strip()
    pieces = st.sampled_from([closing, closing[0], closing[1:], "<|im_end|>", "<|", "|>", "\n", "x"])
    written = shown("".join(data.draw(st.lists(pieces))), prompting)
    if closing == "```":
        closing = re.match("`+", written)[0]
        written = written.removeprefix(closing)
    assert (written.index(closing), "<|im_end|>" in written) == (len(written) - len(closing), False)


@all_forms
def test_an_image_in_a_result_is_kept(prompting):
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    text, kept = shown([{"type": "text", "text": "See"}, image], prompting)
    assert ("See" in text["text"], kept) == (True, image)
