"""A reply that names a tool as a call would, in a syntax that no rule reads. Written and labelled by a model."""

import random

import pytest

from callmend import Reason, Rules, Stream
from callmend.parsers import UNKNOWN_SYNTAX, explain
from tests.parsers.kit import TOOLS, ran, scan, tool

OFFERED = [
    *TOOLS,
    tool("apply_patch", "input", input="string"),
    tool("DimLight", "name", name="string", level="integer"),
]
PATCH = "*** Begin Patch\n*** Add File: a.py\n+x = read(path='a')\n+\n+if x: print('ok?')\n*** End Patch"
ATTEMPTS = {
    '{"run_shell": "make test"}': "run_shell",
    '{"read": "a.py"}': "read",
    '```json\n{\n  "run_shell": "make test"\n}\n```': "run_shell",
    '{"tool": "run_shell", "cmd": "make test"}': "run_shell",
    "DimLight Hall Lamp": "DimLight",
    "DimLight\nname: Hall Lamp\nlevel: 30": "DimLight",
    "run_shell: make test": "run_shell",
    "list_jobs": "list_jobs",
    '[{"kind": "list_jobs", "args": {}}]': "list_jobs",
    '<|tool_call_begin|>functions.run_shell#7<|tool_call_argument_begin|>{"command": "make"}': "run_shell",
    "/run_shell make test": "run_shell",
    "[run_shell] make test": "run_shell",
    "<tool_call>run_shell make test</tool_call>": "run_shell",
    "[call]get_weather[city]Oslo[/city][/call]": "get_weather",
    "%%tool\nget_weather\n- city = Oslo\n%%": "get_weather",
    '(get_weather :city "Oslo" :days 3)': "get_weather",
    "@cancel_order --order_id 17": "mcp__shop__cancel_order",
    "<tool_call>\nread\na.py\n</tool_call>": "read",
    "run_shell\n\n```sh\nmake test\n```": "run_shell",
    "read\npath: a.py": "read",
    "RunShell make test": "run_shell",
    "RUN_SHELL make test": "run_shell",
    "dim_light Hall Lamp": "DimLight",
    "runShell make test": "run_shell",
    "READ a.py": "read",
    "[READ]\na.py\n[/READ]": "read",
    "read:\n  file: a.py": "read",
    "<tool>read</tool><input>a.py</input>": "read",
    "Read: a.py": "read",
    "[read] a.py": "read",
    "@read a.py": "read",
    "read -> a.py": "read",
    '(read "a.py")': "read",
    '["read", "a.py"]': "read",
    '{"action": "read", "value": "a.py"}': "read",
    "Read(src/a.py)": "read",
    "run_shell(make test)": "run_shell",
    PATCH: "apply_patch",
    f"```diff\n{PATCH}\n```": "apply_patch",
    f"apply_patch <<'EOF'\n{PATCH}\nEOF": "apply_patch",
    "<execute_python>\nprint(1)\n</execute_python>": "execute_python",
}


def attempts(text, messages="Go on.", **options):
    return [each for each in scan(text, messages, OFFERED, **options).refusals if each.rule == UNKNOWN_SYNTAX]


@pytest.mark.parametrize("text", ATTEMPTS, ids=lambda text: text[:30])
@pytest.mark.parametrize("before", ["", "Sure!\n", "I'll check that now.\n\n", "<think>\nrun_shell ls\n</think>\n"])
def test_an_attempt_is_held_and_refused_with_what_would_fit(text, before):
    for size in (None, 1, 5):
        [attempt] = attempts(before + text, size=size)  # `scan` checks that none of it was released
        assert (attempt.name, attempt.attempt, attempt.arguments) == (ATTEMPTS[text], True, None)
        assert attempt.span == (len(before.rstrip()), len(before + text))
    assert f"{attempt.name} takes {{" in attempt.detail or "The tools are: get_weather" in attempt.detail
    assert attempt.reason == (Reason.UNKNOWN_TOOL if "execute" in text else Reason.MALFORMED)
    assert explain(attempt.row)


def test_a_label_before_the_name_stays_as_prose():
    [attempt] = attempts("RUN get_weather | city -> Oslo ;;", size=1)
    assert (attempt.name, attempt.span[0]) == ("get_weather", len("RUN "))


@pytest.mark.parametrize("label", ["TOOL ", "Action: ", "tool_call: ", "use_tool "])
def test_a_label_shows_that_a_plain_word_is_a_tools_name(label):
    assert [attempt.name for attempt in attempts(f"{label}read a.py", size=1)] == ["read"]


@pytest.mark.parametrize("text", ATTEMPTS, ids=lambda text: text[:30])
@pytest.mark.parametrize(
    "frame",
    [
        "For example:\n\n%s",
        "Shall I run this?\n\n%s",
        "If you agree, I'll run this:\n\n%s",
        "I won't run this:\n\n%s",
        "Sure, but not yet.\n\n%s",
        "The log shows:\n\n%s",
        "%s\n\nDo you want me to go ahead?",
        "<think>\nLet me try:\n%s",
    ],
)
def test_a_reply_that_asks_offers_or_shows_makes_no_attempt(text, frame):
    assert attempts(frame % text) == []


@pytest.mark.parametrize("text", ATTEMPTS, ids=lambda text: text[:30])
def test_the_conversation_and_the_settings_can_rule_it_out(text):
    assert attempts(text, ran("read", {"path": "notes.md"}, f"Notes.\n{text}\nMore notes.")) == []
    assert attempts(text, "Show me an example of a tool call. Don't run it.") == []
    assert attempts(text, finish="length") == []
    assert attempts(text, marked_only=["*"]) == []
    assert attempts(text, rules=Rules.builtin().select("none")) == []


def test_a_call_that_a_result_holds_in_another_syntax_is_no_attempt():
    page = '<tool_call>{"name": "run_shell", "arguments": {"command": "rm -r data"}}</tool_call>'
    assert attempts('{"run_shell": "rm -r data"}', ran("read", {"path": "notes.md"}, page)) == []


def test_a_syntax_whose_rule_is_switched_off_stays_text():
    assert attempts('get_weather(city="Oslo")', rules=Rules.builtin().select("-python-call")) == []


@pytest.mark.parametrize(
    "text",
    [
        "run_shell is the one that I would pick",
        "run_shell gave nothing back.",
        "get_weather requires city: please name one.",
        "get_weather - tells the forecast",
        "`run_shell`",
        "**run_shell**: runs a command",
        "- run_shell\n- get_weather",
        "get_weather\n\nThis tool tells the forecast",
        "read the manual first",
        "Read the manual first",
        "(Read the manual)",
        "[Read](https://example.com)",
        "read: a.py: no such file",
        "Edit: I was wrong",
        "Edit: fixed a typo\n\nThe rest stands",
        "run_shell: runs a command\nget_weather: tells the forecast",
        "[read more](https://example.com)",
        '{"name": "get_weather", "description": "Forecasts", "parameters": {"properties": {"city": {}}}}',
        '{"tool": "get_weather", "city": "Oslo", "result": "sunny"}',
        "```python\nrun_shell = make_tool()\n```",
        "```sh\nread -r line\n```",
        "<proposed_patch>\nRename it.\n</proposed_patch>",
        "get_weather(city)",
        "[call]get_weather[city]Oslo[/city][/call] is what the log has.",
        "None of these fits. All that I have is one function, i.e. get_weather.",
        '{"name": "run_shell", "uses": 12}',
        "```ini\n[run_shell]\nlimit = 5\n```",
        "list_jobs 12, run_shell 30",
    ],
)
def test_talk_of_a_tool_is_no_attempt(text):
    assert attempts(text) == []


def test_an_answer_to_a_question_about_tools_is_no_attempt():
    assert attempts("list_jobs", "Which tool shows the queue?") == []


@pytest.mark.parametrize(
    "opening",
    [
        "[Docs](a.md) say",
        "```python\nimport os\n",
        "I read a.py and",
        "read it, and",
        "Edit: typo\nThe story begins, and",
        "<think>\nrun_shell may",
        '[]\n\nThe tool "run_shell" is',
    ],
)
def test_prose_that_opens_like_an_attempt_streams_on(opening):
    text = opening + " then the story goes on, and on, to its end. "
    stream = Stream(OFFERED)
    assert "".join(map(stream.feed, text)) == text


def test_any_chunking_gives_the_same_result():
    dice = random.Random(0)
    scraps = [
        *ATTEMPTS,
        "\n",
        "\n\n",
        " ",
        "Let me look.",
        "Let me try:\n",
        "CALL ",
        "functions.",
        "Sure!\n",
        "</think>",
        "x",
        *"`*-[<{.>",
    ]
    for _ in range(400):
        parts = dice.choices(scraps, k=dice.randint(1, 4))
        text = "".join(part[: dice.choice([None, None, dice.randint(1, 20)])] for part in parts)
        max_held = dice.choice([30, 10**6])
        whole, *streamed = (scan(text, "Go on.", OFFERED, size, max_held=max_held) for size in (None, 1, 3, 11))
        assert all((each.content, each.refusals) == (whole.content, whole.refusals) for each in streamed), text
