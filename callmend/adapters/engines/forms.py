"""How tools, past calls and results are written for each family of models. To add a family, add a `Form` to `FORMS`."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json
from callmend.parsers import Habit

# This says "function" throughout, since the word "tool" makes some models write <tool_call> in any form.
_INSTRUCTIONS = """\
You are a helpful assistant. You can call the functions below, and no others.
{tools}

If one of the functions does what the user asks, call it in this format:
{call}
If the request is about something else, do not call a function. Reply in plain words."""
_FOR_TOOL_TAGS = """\
You can use these tools. Each line between the <tools></tools> tags describes one:
{tools}

To call a tool, write its name and its arguments as one JSON object between <tool_call></tool_call> tags:
<tool_call>
{{"name": <function-name>, "arguments": <args-json-object>}}
</tool_call>
Call a tool whenever one does what the user needs, and never make up its result. If none fits, answer in plain words."""


def as_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_keywords(arguments: Json) -> str:
    if not all(key.isascii() and key.isidentifier() for key in arguments):
        return as_json(arguments)
    return ", ".join(f"{key}={value!r}" for key, value in arguments.items())


def _as_elements(arguments: Json) -> str:
    """Write each argument as a <parameter> element. A string stands as it is, and any other value as JSON."""
    elements = []
    for key, value in arguments.items():
        text = value if isinstance(value, str) else as_json(value)
        elements.append(f"<parameter={key}>\n{text}\n</parameter>\n")
    return "".join(elements)


def _in_gemma_braces(value: Json) -> str:
    """Write a value as Gemma 4 does: like JSON, but with bare keys, and with strings between two <|"|> tokens."""
    if isinstance(value, str):
        return f'<|"|>{value}<|"|>'
    if isinstance(value, list):
        return "[" + ",".join(map(_in_gemma_braces, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_in_gemma_braces(item)}" for key, item in value.items()) + "}"
    return as_json(value)


class Layout(NamedTuple):
    """The text before, between and after the items of a list."""

    opening: str
    separator: str
    closing: str

    @classmethod
    def each_between(cls, opening: str, closing: str) -> "Layout":
        return cls(f"{opening}\n", f"\n{closing}\n{opening}\n", f"\n{closing}")

    def write(self, items: Iterable[str]) -> str:
        return self.opening + self.separator.join(items) + self.closing


_TOOL_LINES = Layout("<tools>\n", "\n", "\n</tools>")


@dataclass(frozen=True)
class Form:
    """How one family of models writes tools, calls and results.

    `rule`: the parser's rule that reads its calls.
    `stripped_rule`: the rule that reads what is left where the markers are control tokens and the engine drops them.
    `family`: a pattern for the names of the models that were trained on it.
    `tokens`: tokens that all of those models have. A tokenizer that lacks one of them rules the form out.
    `replaces`: the name of the form that earlier models of the family use.
    `placeholder`: what stands for the arguments in the instructions.
    """

    name: str
    rule: str
    calls: Layout
    stripped_rule: str = ""
    family: str = ""
    tokens: tuple[str, ...] = ()
    replaces: str = ""
    tools: Layout = _TOOL_LINES
    call: str = '{{"name": "{name}", "arguments": {arguments}}}'
    arguments: Callable[[Json], str] = as_json
    placeholder: str = "<arguments>"
    result: tuple[str, str] = ("<tool_response>\n", "\n</tool_response>")
    instructions: str = _INSTRUCTIONS

    @property
    def habit(self) -> Habit:
        """The rules by which its calls arrive."""
        return frozenset({self.rule, self.stripped_rule or self.rule})

    def write_instructions(self, tools: list[Json]) -> str:
        call = self.calls.write([self.call.format(name="<function-name>", arguments=self.placeholder)])
        return self.instructions.format(tools=self.tools.write(map(as_json, tools)), call=call)

    def write_calls(self, calls: list[tuple[str, Json]]) -> str:
        written = [self.call.format(name=name, arguments=self.arguments(arguments)) for name, arguments in calls]
        return self.calls.write(written) if written else ""


GENERAL = Form(
    "general",
    "tool-call-tag",
    Layout.each_between("<function_call>", "</function_call>"),  # no engine's parser consumes this tag
    tools=Layout("<functions>\n", "\n", "\n</functions>"),
    result=("<function_result>\n", "\n</function_result>"),
)

# No model gets this one unless the user asks for it. ANSWER stands for the function through which it answers.
GUIDED = Form(
    "guided",
    "json",
    Layout("", "\n", ""),
    tools=Layout("", "\n", ""),
    instructions="""\
You can call these functions:
{tools}

Every reply is one JSON object: {{"name": ..., "arguments": {{...}}}}. \
Call a function only if it does what the user asks. Otherwise, or once you have its result, use ANSWER.""",
)

_MISTRAL_TOKENS = ("[TOOL_CALLS]", "[INST]", "[/INST]", "</s>")

# A fine-tune comes before its base, since a name such as Hermes-3-Llama-3.1 holds both.
FORMS = (
    Form(
        "deepseek",
        "marked-header",
        Layout("<｜tool▁calls▁begin｜>", "\n", "<｜tool▁calls▁end｜>"),
        stripped_rule="name-json",
        family=r"deepseek(?!.*(?:distill|qwen|llama))",  # a distill keeps the call tokens of its base
        tokens=("<｜tool▁calls▁begin｜>", "<｜tool▁sep｜>"),
        call="<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{arguments}\n```<｜tool▁call▁end｜>",
        result=("<｜tool▁output▁begin｜>", "<｜tool▁output▁end｜>"),
    ),
    Form(
        "hermes",
        "tool-call-tag",
        Layout.each_between("<tool_call>", "</tool_call>"),
        family=r"hermes|qwen|qwq|granite(?!\W?3)|smollm(?!\W?2)",
        tokens=("<tool_call>",),
        instructions=_FOR_TOOL_TAGS,
    ),
    Form(
        "qwen-xml",
        "function-tag",
        Layout.each_between("<tool_call>", "</tool_call>"),
        family=r"qwen3\.?[5-9](?!b)|qwen3\W?coder|nemotron\W?3",
        tokens=("<tool_call>",),
        replaces="hermes",
        call="<function={name}>\n{arguments}</function>",
        arguments=_as_elements,
        placeholder=_as_elements({"parameter_name": "value"}),
    ),
    Form(
        "smollm2",
        "tool-call-tag",
        Layout("<tool_call>[", ", ", "]</tool_call>"),
        family=r"smollm(?!\W?3)",
        tokens=("<|im_start|>", "<repo_name>"),
        tools=Layout("<tools>[", ", ", "]</tools>"),
    ),
    Form(
        "granite3",
        "tool-call-tag",
        Layout("<|tool_call|>[", ", ", "]"),
        family=r"granite(?!\W?4)",
        tokens=("<|tool_call|>", "<|start_of_role|>"),
        tools=Layout("[", ", ", "]"),
        stripped_rule="json",
    ),
    Form(
        "phi",
        "tool-call-tag",
        Layout("<|tool_call|>[", ", ", "]<|/tool_call|>"),
        family=r"\bphi\W?\d",
        tokens=("<|tool|>", "<|/tool_call|>"),
        tools=Layout("<|tool|>[", ", ", "]<|/tool|>"),
        stripped_rule="json",
    ),
    Form(
        "mistral",
        "bracket-marker",
        Layout("[TOOL_CALLS][", ", ", "]"),
        family="stral|mixtral",
        tokens=_MISTRAL_TOKENS,
        tools=Layout("[AVAILABLE_TOOLS][", ", ", "][/AVAILABLE_TOOLS]"),
        result=("[TOOL_RESULTS]", "[/TOOL_RESULTS]"),
        stripped_rule="json",
    ),
    Form(
        "mistral-args",
        "marked-header",
        Layout("", "", ""),
        stripped_rule="name-json",
        family=r"ministral\W?3(?!b)|mistral\W?small\W?3\.2|devstral(?:\W?small)?\W?2(?!\d)",
        tokens=(*_MISTRAL_TOKENS, "[ARGS]"),
        replaces="mistral",
        tools=Layout("[AVAILABLE_TOOLS][", ", ", "][/AVAILABLE_TOOLS]"),
        call="[TOOL_CALLS]{name}[ARGS]{arguments}",
        result=("[TOOL_RESULTS]", "[/TOOL_RESULTS]"),
    ),
    Form(
        "gemma",
        "marked-python",
        Layout.each_between("```tool_code", "```"),
        family="gemma",
        tokens=("<start_of_turn>",),
        call="{name}({arguments})",
        arguments=_as_keywords,
        result=("```tool_output\n", "\n```"),
    ),
    Form(
        "gemma4",
        "gemma-braces",
        Layout("", "", ""),
        family=r"gemma\W?4(?!b)",
        tokens=("<|tool_call>", '<|"|>', "<|turn>", "<turn|>"),
        replaces="gemma",
        call="<|tool_call>call:{name}{arguments}<tool_call|>",
        arguments=_in_gemma_braces,
        placeholder=_in_gemma_braces({"parameter_name": "value"}),
        result=("<|tool_response>", "<tool_response|>"),
    ),
    Form(
        "llama",
        "json",
        Layout("", "\n", ""),
        family=r"\bllama\W?[34](?!\d)",
        tokens=("<|start_header_id|>",),
        tools=Layout("\n", "\n\n", ""),
        call='{{"name": "{name}", "parameters": {arguments}}}',
    ),
    GENERAL,
)
