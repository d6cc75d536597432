"""Calls rendered as each family of models writes them. Nothing here is shared with the parser."""

import json
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Syntax:
    """`call` renders one call, and `calls` is the text around several. Strings cannot hold anything in `lacks`."""

    call: Callable
    calls: str = "%s"
    between: str = "\n"
    lacks: tuple[str, ...] = ()

    def render(self, calls):
        return self.calls % self.between.join(self.call(name, arguments) for name, arguments in calls)


def dump(value):
    return json.dumps(value, ensure_ascii=False)


def envelope(around="%s", name_key="name", arguments_key="arguments", write=dump):
    return lambda name, arguments: around % write({name_key: name, arguments_key: arguments})


def header(template):
    return lambda name, arguments: template.replace("NAME", name) % dump(arguments)


def tagged(template, argument, write=dump):
    def element(key, value):
        is_text = isinstance(value, str)
        tags = argument.replace("KEY", key).replace("IS_TEXT", dump(is_text))
        return tags.replace("TYPE", "string" if is_text else "json") % (value if is_text else write(value))

    return lambda name, arguments: (
        template.replace("NAME", name) % "".join(element(*pair) for pair in arguments.items())
    )


def code(template="NAME(%s)", write=repr, pair="%s=%s", between=", "):
    return lambda name, arguments: (
        template.replace("NAME", name) % between.join(pair % (key, write(value)) for key, value in arguments.items())
    )


def braces(template, quote):
    def write(value):
        if isinstance(value, dict):
            return "{" + ",".join(f"{key}:{write(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(write, value)) + "]"
        return quote + value + quote if isinstance(value, str) else dump(value)

    return lambda name, arguments: template.replace("NAME", name) % write(arguments)


QWEN = "<function=NAME>\n%s</function>"
INVOKE = '<invoke name="NAME">\n%s</invoke>'
PARAMETER = '<parameter name="KEY">%s</parameter>\n'
DEEPSEEK = "<｜tool▁calls▁begin｜>%s<｜tool▁calls▁end｜>"

SYNTAXES = {
    "hermes": Syntax(envelope("<tool_call>\n%s\n</tool_call>")),
    "hermes-python-quotes": Syntax(envelope("<tool_call>%s</tool_call>", write=repr)),
    "call-tag": Syntax(envelope("<call>%s</call>")),
    "longcat": Syntax(envelope("<longcat_tool_call>\n%s\n</longcat_tool_call>")),
    "minimax-m1": Syntax(envelope(), "<tool_calls>\n%s\n</tool_calls>"),
    "nemotron": Syntax(envelope(), "<TOOLCALL>[%s]</TOOLCALL>", ", "),
    "mistral": Syntax(envelope(), "[TOOL_CALLS] [%s]", ", "),
    "llama": Syntax(envelope(arguments_key="parameters"), "<|python_tag|>%s", "; "),
    "bare": Syntax(envelope(write=json.dumps)),
    "xlam": Syntax(envelope(), "```json\n[%s]\n```", ", "),
    "tool-fence": Syntax(envelope("```tool_call\n%s\n```")),
    "phi": Syntax(envelope(), "<|tool_call|>[%s]<|/tool_call|>", ", "),
    "functools": Syntax(envelope(), "functools[%s]", ", "),
    "granite": Syntax(envelope("<function_call> %s"), between=" "),
    "command-r": Syntax(envelope("%s", "tool_name", "parameters"), "Action: ```json\n[\n%s\n]\n```", ",\n"),
    "command-a": Syntax(envelope("%s", "tool_name", "parameters"), "<|START_ACTION|>[%s]<|END_ACTION|>", ",\n"),
    "internlm": Syntax(envelope("<|action_start|><|plugin|>\n%s<|action_end|>"), between=""),
    "apertus": Syntax(header('{"NAME": %s}'), "<|tools_prefix|>[%s]<|tools_suffix|>", ", "),
    "gigachat": Syntax(envelope("<|message_sep|>\n\nfunction call<|role_sep|>\n%s")),
    "inkling": Syntax(
        header('NAME<|content_invoke_tool_json|>{"name":"NAME","args":%s}<|end_message|>'), between="<|message_model|>"
    ),
    "mistral-v13": Syntax(header("[TOOL_CALLS]NAME[ARGS]%s"), between=""),
    "mistral-v11": Syntax(header("[TOOL_CALLS]NAME[CALL_ID]a1B2c3D4e[ARGS]%s"), between=""),
    "mistral-stripped": Syntax(header("NAME%s"), between=""),
    "mistral-v11-stripped": Syntax(header("NAMEa1B2c3D4e%s"), between=""),
    "llama-function": Syntax(header("<function=NAME>%s</function>"), between=""),
    "functionary": Syntax(header("NAME\n%s"), between=">>>"),
    "deepseek-v3": Syntax(
        header("<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\n%s\n```<｜tool▁call▁end｜>"), DEEPSEEK
    ),
    "deepseek-v3-stripped": Syntax(header("functionNAME\n```json\n%s\n```")),
    "deepseek-v31": Syntax(header("<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>%s<｜tool▁call▁end｜>"), DEEPSEEK, ""),
    "kimi-k2": Syntax(
        header("<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>%s<|tool_call_end|>"),
        "<|tool_calls_section_begin|>%s<|tool_calls_section_end|>",
    ),
    "kimi-k2-stripped": Syntax(header("functions.NAME:0%s"), between=""),
    "harmony": Syntax(header("<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>%s<|call|>")),
    "harmony-stripped": Syntax(header("commentary to=functions.NAME json%s")),
    "react": Syntax(header("Action: NAME\nAction Input: %s")),
    "labelled": Syntax(header("Tool: NAME\nArguments: %s")),
    "lost-brace": Syntax(header('<tool_call>"name": "NAME", "arguments": %s}</tool_call>')),
    "yaml": Syntax(code("<tool_call>\nname: NAME\narguments:\n%s</tool_call>", dump, "  %s: %s\n", "")),
    "name-lines": Syntax(code("<tool_call>NAME\n%s</tool_call>", dump, "%s: %s\n", "")),
    "json-attribute": Syntax(header("<function name=\"NAME\" arguments='%s'/>")),
    "pairs": Syntax(header('("NAME", %s)'), "[%s]", ", "),
    "name-tag": Syntax(header("<function><name>NAME</name><arguments>%s</arguments></function>")),
    "qwen-coder": Syntax(tagged(f"<tool_call>\n{QWEN}\n</tool_call>", "<parameter=KEY>\n%s\n</parameter>\n", repr)),
    "seed": Syntax(
        tagged(f"<seed:tool_call>\n{QWEN}\n</seed:tool_call>", "<parameter=KEY>%s</parameter>\n", repr), lacks=("\n",)
    ),
    "invoke": Syntax(tagged(INVOKE, PARAMETER), "<function_calls>\n%s\n</function_calls>"),
    "invoke-stripped": Syntax(
        tagged('invoke name="NAME">\n%sinvoke>', 'parameter name="KEY">%sparameter>\n'), lacks=("/",)
    ),
    "dsml": Syntax(
        tagged(
            '<｜DSML｜invoke name="NAME">\n%s</｜DSML｜invoke>',
            '<｜DSML｜parameter name="KEY" string="IS_TEXT">%s</｜DSML｜parameter>\n',
        ),
        "<｜DSML｜function_calls>\n%s\n</｜DSML｜function_calls>",
    ),
    "step3-stripped": Syntax(
        tagged(
            'function<steptml:invoke name="NAME">\n%s</steptml:invoke>',
            '<steptml:parameter name="KEY">%s</steptml:parameter>\n',
        )
    ),
    "muse-stripped": Syntax(
        tagged(
            ' to=NAME<atem:function_calls>\n<atem:invoke name="NAME">\n%s</atem:invoke>\n</atem:function_calls>',
            '<atem:parameter name="KEY">%s</atem:parameter>\n',
        )
    ),
    "minicpm": Syntax(tagged('<function name="NAME">%s</function>', '<param name="KEY"><![CDATA[%s]]></param>', repr)),
    "glm": Syntax(tagged("<tool_call>NAME\n%s</tool_call>", "<arg_key>KEY</arg_key>\n<arg_value>%s</arg_value>\n")),
    "longcat-keys": Syntax(
        tagged(
            "<longcat_tool_call>NAME\n%s</longcat_tool_call>",
            "<longcat_arg_key>KEY</longcat_arg_key><longcat_arg_value>%s</longcat_arg_value>",
        )
    ),
    "horizon": Syntax(
        tagged(
            "<ifm|tool_call>NAME\n%s</ifm|tool_call>",
            "<ifm|arg_key>KEY</ifm|arg_key>\n<ifm|arg_type>TYPE</ifm|arg_type>\n<ifm|arg_value>%s</ifm|arg_value>\n",
        )
    ),
    "kimi-k3": Syntax(
        tagged(
            '<|open|>call tool="NAME" index="1"<|sep|>%s<|close|>call<|sep|>',
            '<|open|>argument key="KEY" type="TYPE"<|sep|>%s<|close|>argument<|sep|>',
        ),
        "<|open|>tools<|sep|>%s<|close|>tools<|sep|>",
    ),
    "minimax-m3-stripped": Syntax(tagged(INVOKE, "<KEY>%s</KEY>"), "<tool_call>\n%s\n</tool_call>", lacks=("\n",)),
    "cline": Syntax(tagged("<NAME>\n%s</NAME>", "<KEY>\n%s\n</KEY>\n")),
    "attributes": Syntax(tagged("<NAME%s/>", " KEY='%s'"), lacks=("'",)),
    "llama4": Syntax(code(), "[%s]", ", "),
    "lfm2": Syntax(code(), "<|tool_call_start|>[%s]<|tool_call_end|>", ", "),
    "olmo": Syntax(code(write=dump), "<function_calls>%s</function_calls>"),
    "gemma3": Syntax(code("print(default_api.NAME(%s))"), "```tool_code\n%s\n```"),
    "llama-builtin": Syntax(code("NAME.call(%s)"), "<|python_tag|>%s"),
    "quoted-calls": Syntax(lambda name, arguments: dump(code(write=dump)(name, arguments)), "[%s]", ", "),
    "key-value": Syntax(code("NAME %s", dump, between=" ")),
    "narrated": Syntax(code("[tool_call: NAME for %s]", dump, "%s %s", " and ")),
    "function-gemma": Syntax(braces("<start_function_call>call:NAME%s<end_function_call>", "<escape>"), between=""),
    "gemma4": Syntax(braces("<|tool_call>call:NAME%s<tool_call|>", '<|"|>'), between=""),
}
