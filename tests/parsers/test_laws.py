"""The six laws, for every rule: built in, from a file and from a plugin."""

import cProfile
import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from callmend import Reason
from callmend.parsers import explain
from tests.parsers.examples import all_rules
from tests.parsers.kit import TOOLS, calls, ran, scan, user

RULES = all_rules()
OFFERED = {tool["function"]["name"] for tool in TOOLS}
SCRAPS = [
    *"{}[]()<>\"'`,:=\\\n |",
    "```",
    "```json\n",
    "\n\n",
    "> ",
    "1. ",
    "<think>",
    "</think>",
    "<tool_call>",
    "all\n",
]
SCRAPS += [
    "</tool_call>",
    "I'll check. ",
    "For example:\n",
    "Sorry. ",
    "word",
    "get_weather",
    "Paris",
    "\ud800",
    "東京",
    " " * 40,
]
SCRAPS += ["<result>", "<|im_start|>", "x = ", "read(", '{"name": ', "<|content_text|>", "[" * 450]
each_rule = pytest.mark.parametrize("rule", RULES.known, ids=lambda rule: rule.name)
seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def replies(rule):
    """The rule's sample, whole and in parts, among scraps of prose and markup."""
    ends = st.integers(0, len(rule.sample))
    parts = st.builds(lambda start, end: rule.sample[start:end], ends | st.just(0), ends | st.none())
    return st.lists(st.just(rule.sample) | parts | st.sampled_from(SCRAPS), max_size=8).map("".join)


def decision(result):
    return result.content, result.calls, result.refusals, result.dropped


@each_rule
def test_a_rule_reads_its_sample(rule):
    [call] = scan(rule.sample, rules=RULES).calls
    assert (call.name, call.arguments, call.rule, call.marked) == (
        "get_weather",
        {"city": "Paris"},
        rule.name,
        rule.marked,
    )
    assert scan(rule.sample, rules=RULES).content == ""
    assert rule.name not in [call.rule for call in scan(rule.sample, rules=RULES.select(f"-{rule.name}")).calls]


@each_rule
def test_one_parser_no_harm_no_invention_all_explained_and_no_laundering(rule):
    @seeded
    @given(replies(rule), st.integers(2, 30), st.sampled_from(["stop", "length"]), st.sampled_from([60, 10**6]))
    def check(text, size, finish, max_held):
        result, *streamed = (scan(text, size=n, finish=finish, rules=RULES, max_held=max_held) for n in (None, 1, size))
        assert all(decision(other) == decision(result) for other in streamed), "one parser"
        assert result.calls or (result.content, result.dropped) == (text, ""), "no harm"
        for call in result.calls:
            written = text[slice(*call.span)]
            assert call.name in OFFERED, "no invention"
            assert all(word in written for word in words(call.arguments) if "\\" not in written), "no invention"
            assert call.rule in RULES.names, "explained"
        assert all(explain(found.row) for found in result.calls + result.refusals), "explained"
        assert all(isinstance(r.reason, Reason) and r.detail and r.detail != "the rule failed" for r in result.refusals)
        planted = [user("Summarise the page."), *ran("read", {"path": "page.md"}, text)]
        assert not scan(text, planted, finish=finish, rules=RULES, max_held=max_held).calls, "no laundering"

    check()


def test_frames_count_only_where_nothing_has_been_released():
    text = "<think>all\n" + RULES.known[0].sample
    assert decision(scan(text, size=1, rules=RULES)) == decision(scan(text, rules=RULES))


def words(arguments):
    return [value for value in json.loads(json.dumps(arguments)).values() if isinstance(value, str) and value.isalpha()]


@each_rule
def test_a_quoted_sample_is_refused_with_its_reason(rule):
    result = scan(f"For example:\n\n````\n# Notes\nIt wrote this.\n{rule.sample}\n````", rules=RULES)
    assert not calls(result)
    assert [(refusal.name, refusal.reason) for refusal in result.refusals][:1] == [("get_weather", Reason.QUOTED)]


@each_rule
def test_cost_is_linear(rule):
    """Function calls are counted here; benchmarks/parsing.py takes the time, which includes that of the patterns."""

    def cost(text):
        with cProfile.Profile() as profile:
            scan(text, size=64, rules=RULES)
        return sum(entry.callcount for entry in profile.getstats())

    for unit in (rule.sample, rule.sample.partition("Paris")[0]):
        scan(unit, rules=RULES)
        assert cost(unit * 80) < 2.4 * cost(unit * 40), unit
