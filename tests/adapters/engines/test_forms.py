import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.engines.forms import FORMS
from callmend.parsers import Context, Scanner
from tests.support.chat import TOOLS, WEATHER, tool

NAMES = ["get_weather", "mcp__files__read-file", "v2.search"]
KEYS = ["city", "from", "content-type", "a b", "größe"]
MARKUP = ["</tool_call>", "</function_call>", "\n```\n", "[TOOL_CALLS]", "<｜tool▁call▁end｜>", "'", '"', "\\", "}]"]
CONTROL_TOKEN = re.compile(r"<[|｜][^<>]+>|\[[A-Z_]+\]")
# These write strings with no escapes, so they cannot carry every text and key.
RAW_FORMS = [form for form in FORMS if form.name in ("qwen-xml", "gemma4")]
OPEN_TOOLS = [{"name": name, "parameters": {"properties": {key: {} for key in KEYS}}} for name in NAMES]

texts = st.lists(st.text(max_size=5) | st.sampled_from(MARKUP), max_size=4).map("".join)
scalars = texts | st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e20, 1e20)
values = scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.sampled_from(KEYS), scalars, max_size=2)
calls = st.tuples(st.sampled_from(NAMES), st.dictionaries(st.sampled_from(KEYS), values, max_size=3))
all_forms = pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)


def read(text, form, tools):
    scanner = Scanner(Context(tools, habit=form.habit))
    scanner.feed(text)
    return scanner.finish()


@pytest.mark.parametrize("form", [form for form in FORMS if form not in RAW_FORMS], ids=lambda form: form.name)
@given(st.lists(calls, min_size=1, max_size=2, unique_by=lambda call: call[0]))
def test_whatever_a_form_writes_the_parser_reads_back(form, written):
    result = read(form.write_calls(written), form, OPEN_TOOLS)
    assert [(call.name, call.arguments) for call in result.calls] == written
    assert not result.content
    assert {call.rule for call in result.calls} <= form.habit


@pytest.mark.parametrize("form", RAW_FORMS, ids=lambda form: form.name)
def test_a_form_with_raw_strings_is_read_back_with_the_types_of_the_schema(form):
    arguments = {"text": 'a "b",\n  <c> & \\d', "code": "007", "size": 2.5, "on": True, "rows": [{"id": 1}, "x"]}
    types = {"text": "string", "code": "string", "size": "number", "on": "boolean", "rows": "array"}
    tools = [{"name": "save", "parameters": {"properties": {key: {"type": kind} for key, kind in types.items()}}}]
    written = [("save", arguments), ("save", {})]
    result = read(form.write_calls(written), form, tools)
    assert ([(call.name, call.arguments) for call in result.calls], result.content) == (written, "")


@all_forms
def test_a_form_names_the_rule_that_reads_it(form):
    assert [call.rule for call in read(form.write_calls([WEATHER]), form, TOOLS).calls] == [form.rule]


@pytest.mark.parametrize("form", [form for form in FORMS if form.stripped_rule], ids=lambda form: form.name)
def test_a_call_whose_markers_the_engine_left_out_is_still_the_models_habit(form):
    stripped = CONTROL_TOKEN.sub("", form.write_calls([WEATHER]))
    (call,) = read(stripped, form, TOOLS).calls
    assert ((call.name, call.arguments), call.rule) == (WEATHER, form.stripped_rule)


@all_forms
def test_a_model_that_copies_the_instructions_calls_nothing(form):
    tools = [tool("function_name", {}), *TOOLS]
    assert not read(form.write_instructions(tools), form, tools).calls
