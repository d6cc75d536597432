"""The `tagged` grammar of rule files reads each value exactly, or not at all."""

import pytest

from callmend import Rules
from tests.parsers.kit import calls, scan


def rules(argument="[{key}]{value}[/{key}]", opener="[call]{name}", close="[/call]"):
    sample = (opener + argument + close).format(name="get_weather", key="city", value="Paris")
    keys = {"name": "mine", "grammar": "tagged", "open": opener, "argument": argument, "close": close, "sample": sample}
    text = "\ufeff[[rule]]\r\n" + "".join(f"{key} = '{value}'\r\n" for key, value in keys.items())
    return Rules.builtin().with_file(text, "mine.toml")


@pytest.mark.parametrize("size", [None, 1])
def test_each_value_ends_with_its_own_key(size):
    text = "[call]get_weather[city]Oslo[/city]\n[unit]metric[/unit][days]3[/days][/call]\n[call]list_jobs[/call]"
    assert calls(scan(text, rules=rules(), size=size)) == [
        ("get_weather", {"city": "Oslo", "unit": "metric", "days": 3}),
        ("list_jobs", {}),
    ]


@pytest.mark.parametrize(
    "content", ["[b]bold[/b]", "a[0] [path]", "[content]a[/content]", "a [/content] b", "[/call]", " two\nlines\n", ""]
)
def test_a_value_may_hold_markers(content):
    text = f"[call]write_file[content]{content}[/content][path]a[/path][/call]"
    assert calls(scan(text, rules=rules())) == [("write_file", {"content": content, "path": "a"})]


@pytest.mark.parametrize(
    "text",
    [
        "[call]get_weather[city]Oslo[/town][/call]",
        "[call]get_weather[city]Oslo[days]3[/days][/call]",
        "[call]get_weather[city]Oslo[/call]\n[call]get_weather[city]Rome[/city][/call]",
        "[call]get_weather[city]Oslo[/city][city]Rome[/city][/call]",
    ],
)
def test_a_value_without_its_own_closer_is_refused(text):
    result = scan(text, rules=rules())
    assert (calls(result), result.refusals[0].name) == ([], "get_weather")


def test_a_rule_with_a_fixed_closer_never_puts_another_closer_in_a_value():
    text = "[call]read[path]a.py[/path][/call]"
    assert calls(scan(text, rules=rules("[{key}]{value}[/city]"))) == []


@pytest.mark.parametrize(
    ("opener", "close", "text"),
    [
        ("[call]{name}", "[end]", "[call]send_mail[to]a[/to][to]b[/to][body]Hi[/body][end]"),
        ("[do {name}]", "[/{name}]", "[do send_mail][to]a[/to][to]b[/to][body]Hi[/body][/send_mail]"),
    ],
)
def test_the_calls_closer_may_look_like_a_key_or_name_the_tool(opener, close, text):
    result = scan(text, rules=rules(opener=opener, close=close))
    assert (calls(result), result.dropped) == ([("send_mail", {"to": ["a", "b"], "body": "Hi"})], "")


def test_a_call_that_a_limit_cut_short_does_not_run():
    assert calls(scan("[call]get_weather[city]Oslo[/city]", rules=rules(), finish="length")) == []
