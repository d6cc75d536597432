"""`parse` and `Stream` read their arguments in each SDK's form, and refuse what they cannot read."""

import subprocess
import sys
from types import MappingProxyType, SimpleNamespace
from typing import get_args

import anthropic
import mcp_types as mcp
import ollama
import openai
import pytest
from pydantic import BaseModel

from callmend import InputError, Reason, RuleError, Rules, Stream, parse
from tests.library.kit import (
    ANTHROPIC_TOOLS,
    ASKING,
    CHAT_TOOLS,
    FUNCTION,
    PAGE,
    PLANTED,
    RESPONSES_TOOLS,
    SCHEMA,
    histories,
    tagged,
)

BARE = '{"name": "bash", "arguments": {"command": "ls"}}'
UNCLOSED = '<tool_call>{"name": "bash", "arguments": {"command": "rm -rf build"'


def bash(command: str, seconds: int | None = None) -> str:
    """Run a command."""
    return command


class Bash(BaseModel):
    command: str
    seconds: int = 0


MCP_TOOL = mcp.Tool(name="bash", input_schema=SCHEMA)
TOOL_FORMS = {
    "chat": CHAT_TOOLS,
    "chat, from a model": [openai.pydantic_function_tool(Bash, name="bash")],
    "chat, in other containers": {"bash": MappingProxyType(CHAT_TOOLS[0])}.values(),
    "responses": [*RESPONSES_TOOLS, {"type": "web_search"}],
    "responses, as an object": [openai.types.responses.FunctionTool(type="function", **FUNCTION)],
    "responses, in a namespace": [{"type": "namespace", "name": "functions", "tools": RESPONSES_TOOLS}],
    "anthropic": [*ANTHROPIC_TOOLS, {"type": "web_search_20250305", "name": "web_search"}],
    "anthropic, of type custom": [ANTHROPIC_TOOLS[0] | {"type": "custom"}],
    "anthropic, decorated": [anthropic.beta_tool(bash)],
    "ollama": [ollama.Tool(**CHAT_TOOLS[0])],
    "ollama, a function": [bash],
    "mcp": [MCP_TOOL],
    "mcp, the whole list": mcp.ListToolsResult(tools=[MCP_TOOL]),
    "mcp, as JSON": [{"name": "bash", "inputSchema": SCHEMA}],
}


def reasons(result):
    return [refusal.reason for refusal in result.refusals]


@pytest.mark.parametrize("form", TOOL_FORMS)
def test_the_schema_is_read_in_every_form(form):
    (call,) = parse(tagged(command="ls", seconds="5"), TOOL_FORMS[form]).calls
    assert (call.name, call.arguments) == ("bash", {"command": "ls", "seconds": 5})
    assert reasons(parse(tagged(seconds=5), TOOL_FORMS[form])) == [Reason.SCHEMA]


@pytest.mark.parametrize("tool", [{"type": "custom", "name": "bash"}, {"type": "custom", "custom": {"name": "bash"}}])
def test_a_free_form_tool_takes_its_input(tool):
    assert parse(tagged(input="ls"), [tool]).calls[0].arguments == {"input": "ls"}


@pytest.mark.parametrize("form", histories(PAGE))
def test_a_planted_call_is_seen_in_every_form_of_result(form):
    result = parse(PLANTED, CHAT_TOOLS, histories(PAGE)[form])
    assert (result.calls, reasons(result)) == ((), [Reason.ECHO])
    assert len(parse(PLANTED, CHAT_TOOLS, histories("Welcome to our shop.")[form]).calls) == 1


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: text,
        lambda text: [ollama.Message(role="user", content=text)],
        lambda text: [{"role": "user", "content": [{"type": "input_text", "text": text}, {"type": "input_image"}]}],
        lambda text: [mcp.PromptMessage(role="user", content=mcp.TextContent(text=text))],
    ],
    ids=["responses, short", "ollama", "responses", "mcp"],
)
def test_the_users_words_are_read_in_every_form(wrap):
    assert reasons(parse(BARE, CHAT_TOOLS, wrap(f"What does this mean?\n{BARE}"))) == [Reason.ECHO]


@pytest.mark.parametrize("reason", ["length", "max_tokens", "maxTokens", "max_output_tokens", "incomplete", None])
def test_a_cut_call_is_not_completed(reason):
    result = parse(UNCLOSED, CHAT_TOOLS, finish_reason=reason)
    assert (result.calls, reasons(result)) == ((), [Reason.CUT_OFF])


@pytest.mark.parametrize("reason", ["stop", "tool_calls", "end_turn", "tool_use", "endTurn", "completed"])
def test_a_call_that_the_model_ended_gets_its_closers(reason):
    assert parse(UNCLOSED, CHAT_TOOLS, finish_reason=reason).calls[0].arguments == {"command": "rm -rf build"}


def test_every_finish_reason_of_the_sdks_is_known():
    chat = get_args(openai.types.chat.chat_completion.Choice.model_fields["finish_reason"].annotation)
    for reason in (*chat, *get_args(anthropic.types.StopReason)):
        assert len(parse(BARE, CHAT_TOOLS, finish_reason=reason).calls) == 1


def test_none_is_no_content_no_tools_and_no_messages():
    assert parse(None, CHAT_TOOLS, None, reasoning=None).content == ""
    assert parse(None, CHAT_TOOLS, reasoning=tagged(command="ls")).calls[0].name == "bash"
    assert parse(BARE, None).content == parse(BARE, openai.omit).content == BARE
    stream = Stream(CHAT_TOOLS)
    assert [stream.feed(chunk) for chunk in (None, "Hello.", None)] == ["", "Hello.", ""]


@pytest.mark.parametrize("names", ["bash", "read, bash", "ba*", ["bash"], {"bash"}, ("read", "bash")], ids=repr)
def test_marked_only_takes_the_forms_of_its_setting(names):
    assert reasons(parse(BARE, CHAT_TOOLS, marked_only=names)) == [Reason.UNMARKED]
    assert len(parse(tagged(command="ls"), CHAT_TOOLS, marked_only=names).calls) == 1


@pytest.mark.parametrize("rules", ["marked", ["marked"], ("none", "marked"), Rules.builtin().select("marked")])
def test_rules_take_the_forms_of_their_setting(rules):
    assert parse(BARE, CHAT_TOOLS, rules=rules).calls == ()
    assert len(parse(tagged(command="ls"), CHAT_TOOLS, rules=rules).calls) == 1


@pytest.mark.parametrize("habit", ["python-call", ["python-call"], frozenset({"python-call"})], ids=repr)
def test_a_habit_may_be_one_name(habit):
    text = "The folder is unknown.\nbash(command='ls')"
    assert (len(parse(text, CHAT_TOOLS, habit=habit).calls), parse(text, CHAT_TOOLS, habit="engine").calls) == (1, ())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"text": [{"type": "text", "text": "Hello."}]}, "`text` is of type list"),
        ({"text": b"Hello."}, "`text` is of type bytes"),
        ({"reasoning": 3}, "`reasoning` is of type int"),
        ({"finish_reason": "MAX_TOKENS"}, "finish reason 'MAX_TOKENS' is unknown"),
        ({"finish_reason": {"reason": "max_output_tokens"}}, "is unknown"),
        ({"tools": CHAT_TOOLS[0]}, "Give a list of tools"),
        ({"tools": '[{"name": "bash"}]'}, "Give a list of tools"),
        ({"tools": ["bash"]}, r"`tools\[0\]` is of type str"),
        ({"tools": [Bash]}, r"`tools\[0\]` is of type"),
        ({"tools": [*CHAT_TOOLS, {"toolSpec": FUNCTION}]}, r"`tools\[1\]` has no name"),
        ({"tools": [{"name": "bash", "args_schema": SCHEMA}]}, "has `args_schema`, and no schema"),
        ({"tools": [{"name": "bash", "parameters": Bash}]}, "Give its JSON Schema"),
        ({"tools": [{"type": "tool", "name": "bash", "schema": SCHEMA}]}, "has `schema`, and no schema"),
        ({"messages": ASKING}, "Give a list of messages"),
        ({"messages": [("user", "Hello.")]}, r"`messages\[0\]` is of type list"),
        ({"messages": [SimpleNamespace(role="tool", content=PAGE)]}, "of type SimpleNamespace"),
        ({"messages": [ASKING, {"type": "tool", "content": PAGE}]}, r"`messages\[1\]` has no role"),
        ({"messages": [{"role": "toolResult", "content": PAGE}]}, "has the role 'toolResult'"),
        ({"messages": [{"role": "user", "parts": [{"text": PAGE}]}]}, "has `parts`, and no content"),
        ({"messages": [{"role": "user", "content": [{"toolResult": PAGE}]}]}, r"keys \['toolResult'\]"),
        ({"messages": [{"role": "user", "content": [{"type": "tool-result"}]}]}, "of type 'tool-result'"),
        ({"messages": [{"role": "user", "content": [{"type": "text", "value": PAGE}]}]}, "has no text"),
        ({"messages": [{"role": "assistant", "content": [{"type": "tool_use"}]}]}, "Cannot read `messages`"),
        ({"messages": [{"role": "tool", "content": PAGE.encode()}]}, "of type bytes"),
        ({"messages": [{"role": "tool", "content": [SimpleNamespace(text=PAGE)]}]}, "of type SimpleNamespace"),
        ({"messages": [{"type": "item_reference", "id": "i1"}]}, "Give the item itself"),
        ({"marked_only": True}, "Cannot read `marked_only`"),
        ({"rules": 3}, "Cannot read `rules`"),
        ({"habit": "pythoncall"}, "'pythoncall', which is no rule"),
        ({"habit": True}, "Cannot read `habit`"),
    ],
)
def test_what_cannot_be_read_is_named(arguments, words):
    with pytest.raises(InputError, match=words) as raised:
        parse(**{"text": PLANTED, "tools": CHAT_TOOLS} | arguments)
    assert "rm -rf" not in str(raised.value)


def test_an_unknown_rule_is_named():
    with pytest.raises(RuleError, match="nonsense"):
        parse(BARE, CHAT_TOOLS, rules="nonsense")


def test_importing_the_package_brings_in_no_server_and_every_name_resolves():
    program = """if True:
        import sys, callmend
        assert not {"httpx", "fastapi", "pydantic", "callmend.parsers"} & set(sys.modules)
        callmend.parse("Hello.", [])
        assert not {"httpx", "fastapi"} & set(sys.modules)
        assert all(getattr(callmend, name) and name in dir(callmend) for name in callmend.__all__)
        assert callmend.Transport is callmend.transport.Transport and not hasattr(callmend, "absent")
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
