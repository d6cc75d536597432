"""What runs, what stays text, and what is worth a second chance."""

import json

import pytest

import callmend
from callmend import Reason
from callmend.parsers import Context
from tests.parsers.kit import TOOLS, calls, envelope, scan, tagged, tool
from tests.parsers.syntaxes import SYNTAXES


def reasons(result):
    return [refusal.reason for refusal in result.refusals]


@pytest.mark.parametrize(
    ("attempt", "reason", "detail"),
    [
        ("<call><name>a tool</name><arguments>{}</arguments></call>", Reason.UNKNOWN_TOOL, "named 'a tool'"),
        (tagged("launch", mode="vi"), Reason.UNKNOWN_TOOL, "no tool named 'launch'"),
        (f"```json\n{tagged('get_weather')[11:-12]}\n```", Reason.SCHEMA, "'city' is missing"),
        (tagged("get_weather", city="Oslo", unit="kelvin"), Reason.SCHEMA, "argument 'unit'"),
        ('get_weather(city="Oslo", days="soon")', Reason.SCHEMA, "argument 'days'"),
        ('<tool_call>{"city": "Oslo"}</tool_call>', Reason.MALFORMED, '"name"'),
        ('<call>{"name": "read", "arguments": {"path": }}</call>', Reason.MALFORMED, "a value was expected"),
    ],
)
@pytest.mark.parametrize("prose", ["", "Let me see."])
def test_a_failed_attempt_is_held_and_explained(prose, attempt, reason, detail):
    text = f"{prose}\n\n{attempt}"
    result = scan(text, size=3)
    [refusal] = result.refusals
    assert (result.content, refusal.reason, refusal.attempt, refusal.span) == (
        text,
        reason,
        True,
        (len(prose), len(text)),
    )
    assert detail in refusal.detail


def test_unknown_names_are_reported_as_written_even_with_no_tools():
    result = scan(f"{envelope('Look.Up', q=1)}\n\nOr this:\n{envelope('other')}", tools=[])
    assert [(refusal.name, refusal.attempt) for refusal in result.refusals] == [("Look.Up", True), ("other", False)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("GetWeather", "get_weather"),
        ("functions.get\\_weather", "get_weather"),
        ("weather_get", None),
        ("shop.cancel_order", "mcp__shop__cancel_order"),
        ("cancel_order", "mcp__shop__cancel_order"),
        ("mcp__other__cancel_order", None),
        ("set_weather", None),
        ("search", None),
        ("docs.search", "docs__search"),
    ],
)
def test_names(written, meant):
    tools = [tool(name) for name in ("get_weather", "mcp__shop__cancel_order", "docs__search", "web__search")]
    assert [call.name for call in scan(tagged(written), tools=tools).calls] == ([meant] if meant else [])


# In the four that are left out, the tool's tags or keys are the syntax's own.
@pytest.mark.parametrize("name", sorted(SYNTAXES.keys() - {"cline", "name-tag", "attributes", "yaml"}))
def test_a_tool_named_tool_call_is_not_unwrapped_twice(name):
    tools = [tool("tool_call", "name", name="string", arguments="object"), tool("read", path="string")]
    made = [("tool_call", {"name": "read", "arguments": {"path": "a"}})]
    assert calls(scan(SYNTAXES[name].render(made), tools=tools)) == made


def test_a_free_form_tool_takes_one_string():
    tools = [tool("apply_patch", "input", input="string")]
    for text in ('{"name": "apply_patch", "input": "*** a\\n"}', 'apply_patch("""*** a\n""")'):
        assert calls(scan(text, tools=tools)) == [("apply_patch", {"input": "*** a\n"})]


def test_narrated_calls_need_literal_values():
    assert calls(scan("[tool_call: run_shell for 'npm test']")) == [("run_shell", {"command": "npm test"})]
    assert reasons(scan("[tool_call: edit to fix the typo in a.py]")) == [Reason.MALFORMED]


def test_marked_only_tools():
    assert reasons(scan(envelope("run_shell", command="ls"), marked_only=["run_*"])) == [Reason.UNMARKED]
    assert reasons(scan(f"```\n{tagged('run_shell', command='ls')}\n```", marked_only=["run_*"])) == [Reason.UNMARKED]
    assert scan(tagged("run_shell", command="ls"), marked_only=["run_*"]).calls
    assert scan(envelope("read", path="a"), marked_only=["run_*"]).calls


@pytest.mark.parametrize("pattern", ["Run_Shell", "RunShell", "run-shell", "functions.run_shell", "RUN*", "*Shell"])
def test_marked_only_names_match_as_a_calls_name_does(pattern):
    assert reasons(scan(envelope("run_shell", command="ls"), marked_only=[pattern])) == [Reason.UNMARKED]
    assert scan(envelope("read", path="a"), marked_only=[pattern]).calls


def test_marked_only_names_that_protect_nothing_are_told():
    context = Context(TOOLS, marked_only=["bash", "Cancel_Order", "exec*", "READ"])
    assert context.unmatched_marked_only() == ["bash", "exec*"]


@pytest.mark.parametrize("invented", ["<tool_result>ok</tool_result>", "Observation: ok", '{"ok": true}', "User: more"])
def test_calls_end_at_an_invented_turn(invented):
    result = scan(f"Now.\n{tagged('read', path='a')}\n{invented}\n{tagged('read', path='b')}")
    assert (calls(result), result.content) == ([("read", {"path": "a"})], "Now.")
    assert invented in result.dropped


def test_restated_calls_count_once_and_placeholders_not_at_all():
    assert len(scan("read(path='a')\n\nSo the call is:\n\nread(path='a')").calls) == 1
    assert len(scan("[read(path='a'), read(path='a')]").calls) == 2
    for later in ("read(path='<result of step 1>')", "read(path=list_jobs())", "read(path='previous_output')"):
        assert reasons(scan(f"[list_jobs(), {later}]")) == [Reason.PLACEHOLDER]


def test_bare_words():
    assert calls(scan("get_weather(city=Oslo)")) == [("get_weather", {"city": "Oslo"})]
    assert scan("I'll check:\nget_weather(city=Oslo, unit=metric)", "Weather in Oslo?").calls
    assert not scan("I'll check:\nget_weather(city=town)", "Weather in Oslo?").calls
    assert not scan("get_weather(city=city)").calls


def test_reasoning_holds_a_call_only_as_its_last_word():
    call = tagged("read", path="a")
    assert calls(scan("", reasoning=f"Or {tagged('list_jobs')}\nNo.\n{call}")) == [("read", {"path": "a"})]
    assert reasons(scan("", reasoning=call, finish="length")) == [Reason.DRAFT]
    assert not scan("Done.", reasoning=call).calls
    assert reasons(scan(f"<think>{call}</think>Done.")) == [Reason.DRAFT]


def test_missing_closers_are_supplied_only_after_closed_values():
    text = '{"name": "read", "arguments": {"path": "a"'
    assert "closers" in scan(text).calls[0].repairs
    assert reasons(scan(text, finish="length")) == [Reason.CUT_OFF]
    assert reasons(scan(text + ",")) == [Reason.CUT_OFF]


def test_a_call_inside_a_broken_one_never_runs():
    inner = tagged("run_shell", command="id")
    assert not scan(f"<function=write_file><parameter=content>\n{inner}\nmore").calls
    assert not scan(f'write_file(path="a", content="""\n{inner}\n').calls


@pytest.mark.parametrize(
    "junk",
    [
        None,
        7,
        "x",
        [None, 3, [[]], {"role": None}, {"role": "tool", "content": [7, {}], "tool_calls": [7, {"function": 1}]}],
    ],
)
def test_sloppy_requests(junk):
    tools = [None, 7, {"function": None}, {"name": "bare"}, {"function": {"name": "odd", "parameters": junk}}]
    assert calls(scan(envelope("bare", a=[1]), [junk], tools)) == [("bare", {"a": [1]})]
    assert calls(scan(envelope("odd", a=1), [] if junk == "x" else junk, tools)) == [("odd", {"a": 1})]
    assert not scan(envelope("odd"), tools=junk).calls


@pytest.mark.parametrize("word", ["Checking.", "OK", "Note:", "1"])
def test_one_word_before_a_call_is_prose(word):
    result = scan(f"{word}\n{tagged('read', path='a')}")
    assert (calls(result), result.content) == ([("read", {"path": "a"})], word)


def test_a_marker_reaches_no_further_than_its_wrapper():
    result = scan(f"{tagged('read', path='a')}\nrun_shell(command='id')", marked_only=["run_shell"])
    assert calls(result) == [("read", {"path": "a"})]
    result = scan(f"[TOOL_CALLS]{envelope('read', path='a')}\nResult: {{}}\n{tagged('list_jobs')}")
    assert calls(result) == [("read", {"path": "a"})]


@pytest.mark.parametrize("fragment", ['read("', "<function=read><parameter=path>", '<tool_call>{"name": "read'])
def test_a_quoted_fragment_does_not_swallow_the_call_below(fragment):
    assert calls(scan(f"The log says `{fragment}`.\n\n<function=list_jobs></function>")) == [("list_jobs", {})]


@pytest.mark.parametrize("code", ["payload = %s", "row = '%s'", "print('%s')", "```python\nrow = '%s'\n```"])
def test_data_in_a_program_is_text_even_as_the_whole_reply(code):
    assert not scan(code % envelope("read", path="a")).calls
    assert not scan(code % tagged("read", path="a")).calls


def test_an_unclosed_string_in_a_closed_wrapper_is_an_attempt_and_no_cut():
    [refusal] = scan('<tool_call>{"name": "read", "arguments": {"path": "a}}</tool_call>').refusals
    assert (refusal.reason, refusal.attempt) == (Reason.MALFORMED, True)


@pytest.mark.parametrize(
    ("value", "runs"),
    [
        *((value, False) for value in ("order_id_from_find_order", "<ID_OF_FIND_ORDER>", "ORDER_ID", "{order_id}")),
        *((value, False) for value in ("<your_email>", "12 * ${{price}}", "<total> / 2", "<span>")),
        *((value, True) for value in ("KX_4417", "gift_from_ana", "out_of_stock")),
    ],
)
def test_a_value_that_names_its_source_waits_for_the_result(value, runs):
    tools = [{"name": name, "parameters": {}} for name in ("find_order", "get_status")]
    calls = [{"name": "find_order", "arguments": {}}, {"name": "get_status", "arguments": {"order_id": value}}]
    result = callmend.parse("\n".join(map(json.dumps, calls)), tools)
    assert [call.name for call in result.calls] == ["find_order", "get_status"][: 1 + runs]
    marked = callmend.parse("".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls), tools)
    assert [call.arguments for call in marked.calls] == [{}, {"order_id": value}]
