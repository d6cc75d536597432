"""Arguments by line or by separator, as a rule file describes them."""

import json

import pytest

from callmend import RuleError, Rules
from tests.parsers.kit import TOOLS, calls, scan, tool

PLAN = tool("plan", "steps", steps={"type": "array"}, limits="object")
OSLO = ("get_weather", {"city": "Oslo", "days": 3})


def rules(sample, **keys):
    table = {"name": "mine", "grammar": "pairs", "sample": sample} | keys
    return Rules.builtin().with_file("[[rule]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items()), "f")


LINES = rules("Action: get_weather\ncity: Paris", open="Action: {name}", argument="{key}: {value}")
BARS = rules("@get_weather|city=Paris;;", open="@{name}", argument="{key}={value}", separator="|", close=";;")
FLAGS = rules("!get_weather --city Paris", open="!{name}", argument="--{key} {value}", separator=" ")
ORDER = rules("CALL get_weather, Paris", open="CALL {name}", argument="{value}", separator=",")
BULLETS = rules("## get_weather\n- city = Paris\nEND", open="## {name}", argument="- {key} = {value}", close="END")


@pytest.mark.parametrize(
    ("syntax", "text", "expected"),
    [
        (LINES, "Action: get_weather\ncity: Oslo\ndays: 3", [OSLO]),
        (LINES, "Action: get_weather \r\nCity:Oslo \r\ndays: 3\r\n\r\nOne moment.", [OSLO]),
        (LINES, 'Action: get_weather\n  city: "Oslo"\n  days: 3\nObservation: rain', [OSLO]),
        (LINES, "Action: list_jobs\nAction: get_weather\ncity: Oslo\ndays: 3\n", [("list_jobs", {}), OSLO]),
        (LINES, 'Action: get_weather\nAction Input: {"city": "Oslo", "days": 3}', [OSLO]),
        (LINES, "Action: run_shell\ncommand: echo a: b #c", [("run_shell", {"command": "echo a: b #c"})]),
        (LINES, 'Action: run_shell\ncommand: "a" && "b"', [("run_shell", {"command": '"a" && "b"'})]),
        (
            LINES,
            "Action: write_file\ncontent: |\n  if a:\n\n    path: b\npath: a",
            [("write_file", {"content": "if a:\n\n  path: b\n", "path": "a"})],
        ),
        (
            LINES,
            "Action: plan\nsteps:\n- a: 1\n  b: [2]\n- c\nlimits:\n  days: 3",
            [("plan", {"steps": [{"a": 1, "b": [2]}, "c"], "limits": {"days": 3}})],
        ),
        (BARS, "@get_weather | city=Oslo | days=3 ;; Done.", [OSLO]),
        (BARS, "@run_shell|command=ls | wc|timeout=2;;", [("run_shell", {"command": "ls | wc", "timeout": 2})]),
        (BARS, '@run_shell|command="a|timeout=2;;";;', [("run_shell", {"command": "a|timeout=2;;"})]),
        (FLAGS, "!get_weather --city New York --days 3\nSoon.", [("get_weather", {"city": "New York", "days": 3})]),
        (ORDER, "CALL get_weather, Oslo, 3", [OSLO]),
        (BULLETS, "## get_weather\n- city = Oslo\n\n- days=3\nEND", [OSLO]),
        (BULLETS, "## run_shell\n- command = echo BACKEND END\nEND", [("run_shell", {"command": "echo BACKEND END"})]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_arguments_are_read(syntax, text, expected):
    result = scan(f"Fine.\n{text}", tools=[*TOOLS, PLAN], rules=syntax, size=3)
    assert (calls(result), result.content) == (expected, "Fine.")


@pytest.mark.parametrize(
    ("syntax", "text", "finish"),
    [
        (LINES, "Action: write_file\npath: a\ncontent: one\ntwo", "stop"),
        (LINES, "Action: write_file\npath: a\ncontent: name: x\nversion: 2", "stop"),
        (LINES, "Action: read\npath: a\npath: b", "stop"),
        (LINES, "Action: run_shell\ncommand: rm -r /tm", "length"),
        (BULLETS, "## write_file\n- path = a\n- content = one\n\ntwo\nEND", "stop"),
        (BARS, "@run_shell|command=a|b=c;;", "stop"),
        (BARS, "@run_shell|command=one\ntwo;;", "stop"),
        (ORDER, "CALL read, a, 1, 2", "stop"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_value_is_never_shortened(syntax, text, finish):
    result = scan(text, rules=syntax, finish=finish)
    assert (calls(result), len(result.refusals)) == ([], 1)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({}, "`argument` is missing"),
        ({"argument": "{value} as {key}"}, "`argument` must end with"),
        ({"argument": "{key}{value}"}, "nothing would end the key"),
        ({"argument": "{key}: {value}", "separator": ""}, "`separator` must be text"),
        ({"grammar": "header", "separator": ","}, "only for the pairs grammar"),
        ({"grammar": []}, "`grammar` must be text"),
    ],
)
def test_a_broken_description_is_named(keys, complaint):
    with pytest.raises(RuleError, match=complaint):
        rules("Do: get_weather\ncity: Paris", open="Do: {name}", **keys)
