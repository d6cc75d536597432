import json

import pytest

from callmend.adapters.engines.template import WITH_HISTORY, Rendering
from callmend.adapters.wire.chat_over_ollama import to_ollama
from callmend.bench.doctor.checkup import Template

CHATML = ("<|im_start|>user\n{}<|im_end|>\n", "<|im_start|>assistant\n", "<|im_end|>\n")
MISTRAL = ("[INST] {}[/INST]", "", "</s>")
HARMONY = ("<|start|>user<|message|>{}<|end|>", "<|start|>assistant", "<|call|>")


def template_of(turns, call_syntax, generation="", definition=json.dumps):
    user, assistant, end = turns
    probe = to_ollama(WITH_HISTORY)
    prompt = definition(probe["tools"][0]["function"])
    for message in probe["messages"]:
        calls = [call["function"] for call in message.get("tool_calls", [])]
        text = "".join(
            call_syntax.replace("NAME", c["name"]).replace("ARGS", json.dumps(c["arguments"])) for c in calls
        )
        prompt += assistant + text + end if message["role"] == "assistant" else user.format(message["content"])
    return Template.of(Rendering(prompt + assistant + generation))


@pytest.mark.parametrize(
    ("turns", "call_syntax", "generation", "wrapper"),
    [
        (CHATML, '<tool_call>\n{"name": "NAME", "arguments": ARGS}', "", "<tool_call>"),
        (CHATML, '<tool_call>\n{"name": "NAME", "arguments": ARGS}', "<think>\n", "<tool_call>"),
        (CHATML, '<think>\n\n</think>\n<tool_call>{"name": "NAME", "arguments": ARGS}', "", "<tool_call>"),
        (CHATML, "<tool_call>\n<function=NAME>ARGS", "", "<tool_call> <function="),
        (CHATML, '{"name": "NAME", "parameters": ARGS}', "", ""),
        (CHATML, "", "", None),
        (MISTRAL, '[TOOL_CALLS] [{"name": "NAME", "arguments": ARGS}]', "", "[TOOL_CALLS]"),
        (HARMONY, "<|channel|>commentary to=functions.NAME<|message|>ARGS", "", "<|channel|>commentary to=functions."),
    ],
)
def test_the_wrapper_is_read_from_the_rendered_prompt(turns, call_syntax, generation, wrapper):
    assert template_of(turns, call_syntax, generation).wrapper == wrapper


def test_a_go_struct_in_place_of_a_schema_is_noticed():
    dumped = template_of(CHATML, "NAME ARGS", definition=lambda tool: f"{{{tool['description']} {{object <nil>}}}}")
    assert dumped.garbles_schemas
    assert not template_of(CHATML, "NAME ARGS").garbles_schemas
