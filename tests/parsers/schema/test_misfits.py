"""What a call that does not fit tells the model, and what it leaves for the agent."""

import json

import pytest

from callmend.parsers import Context, fit_call
from callmend.parsers.schema.fitting import fit_argument
from tests.parsers.kit import TOOLS, calls, scan

SCHEMAS = Context(TOOLS).tools.schemas
TAKES = "read takes {path: string, offset?: integer}."


@pytest.mark.parametrize(
    ("text", "advice", "arguments"),
    [
        ("<function=Read><parameter=offset>3</parameter></function>", TAKES, {"offset": 3}),
        ('<tool_call>read(path="a", offset="x")', "That argument takes integer.", {"path": "a", "offset": "x"}),
        ('<tool_call>open(path="a")', "The tools are: get_weather, read,", {"path": "a"}),
        ('<tool_call>read("a", 1, 2)', TAKES, None),
        ("<tool_call>read(path=name(1))", TAKES, None),
        ('<tool_call>{"name": "read", "arguments": {"path" "a"; 3}}</tool_call>', TAKES, None),
        ('<tool_call>{"name": "read", "arguments": {"path": "a', TAKES, None),
    ],
)
def test_a_misfit_in_text_says_what_would_fit(text, advice, arguments):
    [refusal] = scan(text).refusals
    assert advice in refusal.detail
    assert (refusal.arguments, refusal.marked) == (arguments, True)


@pytest.mark.parametrize(("given", "arguments"), [('{"file": "a"}', {"file": "a"}), ('{"path": "C:\\"}', None)])
def test_an_engines_misfit_says_what_would_fit(given, arguments):
    refusal = fit_call("read", given, Context(TOOLS))
    assert TAKES in refusal.detail
    assert (refusal.arguments, refusal.marked, refusal.attempt) == (arguments, True, True)


def test_a_call_in_text_gets_the_same_fitting_as_the_engines():
    by_engine = fit_call("send_mail", '{"to": "ada", "body": "Hi"}', Context(TOOLS))
    assert calls(scan('send_mail(to="ada", body="Hi")')) == [("send_mail", by_engine.arguments)]
    assert by_engine.arguments == {"to": ["ada"], "body": "Hi"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("get_weather", {"City": 1010, "days": "3", "unit": "Metric"}),
        ("send_mail", {"to": '["ada"]', "body": "Hi", "urgent": None}),
        ("read", {"path": "a", "other": [1]}),
    ],
)
def test_arguments_fitted_one_by_one_equal_those_of_the_whole_call(name, arguments):
    one_by_one = {}
    for key, value in arguments.items():
        one_by_one |= fit_argument(SCHEMAS[name], key, value)
    assert one_by_one == fit_call(name, json.dumps(arguments), Context(TOOLS)).arguments


def test_an_argument_that_cannot_be_fitted_stays_as_it_is():
    assert fit_argument(SCHEMAS["read"], "offset", ["x"]) == {"offset": ["x"]}
