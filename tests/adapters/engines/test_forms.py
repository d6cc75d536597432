import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.engines.forms import FORMS
from callmend.parsers import Context, Scanner
from tests.support.chat import TOOLS, WEATHER, tool

NAMES = ["get_weather", "mcp__files__read-file", "v2.search"]
KEYS = ["city", "from", "content-type", "a b", "größe"]
MARKUP = ["</tool_call>", "</function_call>", "\n```\n", "[TOOL_CALLS]", "<｜tool▁call▁end｜>", "'", '"', "\\", "}]"]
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


@all_forms
@given(st.lists(calls, min_size=1, max_size=2, unique_by=lambda call: call[0]))
def test_whatever_a_form_writes_the_parser_reads_back(form, written):
    result = read(form.write_calls(written), form, OPEN_TOOLS)
    assert [(call.name, call.arguments) for call in result.calls] == written
    assert not result.content
    assert {call.rule for call in result.calls} <= form.habit


@all_forms
def test_a_form_names_the_rule_that_reads_it(form):
    assert [call.rule for call in read(form.write_calls([WEATHER]), form, TOOLS).calls] == [form.rule]


@pytest.mark.parametrize("form", [form for form in FORMS if form.is_strippable], ids=lambda form: form.name)
def test_a_call_whose_marker_the_engine_left_out_is_still_the_models_habit(form):
    written = form.write_calls([WEATHER])
    (call,) = read(written[written.index("[{") : written.rindex("}]") + 2], form, TOOLS).calls
    assert call.rule in form.habit


@all_forms
def test_a_model_that_copies_the_instructions_calls_nothing(form):
    tools = [tool("function_name", {}), *TOOLS]
    assert not read(form.write_instructions(tools), form, tools).calls
