"""No value is made from what remains of a call's own punctuation."""

import random

import pytest

from callmend import Reason, Rules
from callmend.parsers import Call, Context, fit_call
from tests.parsers.kit import TOOLS, calls, scan

# No quote is among these, since signs between two quotes are a string like any other.
SIGNS = ":;,=]})[{( <>|\\&!?*#-"
QUOTED_VALUES = ('"Paris"', "'Paris'", '<|"|>Paris<|"|>')
RULES_THAT_QUOTE = [rule for rule in Rules.builtin().known if any(value in rule.sample for value in QUOTED_VALUES)]


def debris(dice):
    return "".join(dice.choices(SIGNS, k=dice.randint(1, 5)))


def test_a_call_that_falls_apart_is_sent_back():
    result = scan('<tool_call>{"name":"get_weather" "arguments" ::: ]]</tool_call>')
    [refusal] = result.refusals
    assert (result.calls, refusal.reason, refusal.attempt, refusal.arguments) == ((), Reason.MALFORMED, True, None)
    assert "get_weather takes {city: string" in refusal.detail


@pytest.mark.parametrize("rule", RULES_THAT_QUOTE, ids=lambda rule: rule.name)
def test_debris_in_the_place_of_a_value_gives_no_call(rule):
    dice = random.Random(rule.name)
    value = next(value for value in QUOTED_VALUES if value in rule.sample)
    before, _, after = rule.sample.partition(value)
    for _ in range(150):
        text = before[: len(before) - dice.randint(0, 1)] + debris(dice) + after[dice.randint(0, 2) :]
        assert calls(scan(text)) == [], text


def test_debris_in_an_engines_call_gives_no_call():
    dice = random.Random(0)
    for _ in range(300):
        arguments = dice.choice(['{"city": %s}', '{"city"%s', "%s", "(city=%s)"]) % debris(dice)
        assert not isinstance(fit_call("get_weather", arguments, Context(TOOLS)), Call), arguments


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "get_weather", "arguments": {"city"}}</tool_call>',
        '<tool_call>{"name": "get_weather", "arguments": {"city": = Paris}}</tool_call>',
        '<|tool_call>call:get_weather{city:<=|>Paris<|"|>}',
        "<function=get_weather><parameter=city>Paris</paramter></function>",
        "<function=get_weather>\n<parameter=city>\n{{>\n</function>",
        "<get_weather><city>Paris</cty></get_weather>",
        'Action: get_weather\nAction Input: }city": "Paris"}',
    ],
)
def test_debris_beside_a_value_does_not_become_part_of_it(text):
    result = scan(text)
    assert (calls(result), result.refusals[0].attempt) == ([], True)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("read path=.", "."),
        ("<|tool_call>call:read{path:../}", "../"),
        ('<tool_call>{"name": "read", "arguments": {"path": "::"}}', "::"),
        ("<function=read><parameter=path>::</parameter></function>", "::"),
        ("<function=read><parameter=path><b>a</b></function>", "<b>a</b>"),
    ],
)
def test_a_real_value_may_be_all_signs(text, path):
    assert calls(scan(text)) == [("read", {"path": path})]


@pytest.mark.parametrize("ending", ["\n</tool_call>", ">\n</function>\n</tool_call>"])
def test_a_value_with_no_text_and_no_closer_is_not_taken_for_an_empty_one(ending):
    result = scan(f"<tool_call>\n<function=write_file>\n<parameter=path>\na\n</parameter>\n<parameter=content{ending}")
    assert (result.calls, [refusal.row for refusal in result.refusals]) == ((), ["malformed"])


def test_a_closed_value_may_begin_with_the_closer_of_a_call():
    value = "</tool_call>more"
    arguments = f"<parameter=path>\na\n</parameter>\n<parameter=content>\n{value}\n</parameter>"
    result = scan(f"<tool_call>\n<function=write_file>\n{arguments}\n</function>\n</tool_call>")
    assert calls(result) == [("write_file", {"path": "a", "content": value})]
