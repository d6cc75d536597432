"""Values are exact, and types follow the schema only where nothing is lost."""

import json

import pytest

from callmend import Reason
from callmend.parsers import Context, fit_call
from tests.parsers.kit import STRINGS, TOOLS, calls, scan, tool


def read_as(written, schema):
    found = calls(scan(f"<tool_call>put(value={written})</tool_call>", tools=[tool("put", "value", value=schema)]))
    return found[0][1]["value"] if found else ...


@pytest.mark.parametrize(
    ("written", "schema", "value"),
    [
        ('"240"', "integer", 240),
        ('"2.5"', "integer", ...),
        ('"007"', "integer", ...),
        ("3.10", "string", "3.10"),
        ("00420", "string", "00420"),
        ("2 * (1 + 2**3)", "integer", 18),
        ("1/4", "number", 0.25),
        ("1/0", "number", ...),
        ("9**9**9**9", "number", ...),
        ("2024-11-12", "integer", ...),
        ("1e999", "number", ...),
        (str(2**80 + 1), "integer", 2**80 + 1),
        ("\"['a', 'b']\"", STRINGS, ["a", "b"]),
        ("('a',)", STRINGS, ["a"]),
        ('"[1, 2"', {"type": "array"}, ...),
        ('"5"', {"anyOf": [{"type": "string"}, {"type": "integer"}]}, "5"),
        ('"5"', {"type": "int"}, 5),
        ("5", {"type": "integer", "maximum": 4}, ...),
        ("5", {"$ref": "https://schemas.invalid/a.json"}, 5),
        (r'"\d+\n\ud83d\ude00"', "string", "\\d+\n😀"),
        (r'"C:\Users\new"', "string", "C:\\Users\\new"),
        (r"'a:\n\''", "string", "a:\n'"),
        (r'r"\n"', "string", "\\n"),
        (r'"\ud800"', {"type": "string", "minLength": 1}, "\ud800"),
        ("'it's late'", "string", "it's late"),
        ("'a' + name + 'b'", "string", ...),
        ('f"{name}.txt"', "string", ...),
        ("__import__('os').getcwd()", "string", ...),
        ("[" * 5000 + "]" * 5000, {}, ...),
    ],
    ids=lambda value: str(value)[:30].encode("ascii", "replace").decode(),
)
def test_values(written, schema, value):
    found = read_as(written, schema)
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    "content",
    [
        "a</parameter> b",
        "x\n</parameter>\n</function>\n</tool_call>\ny",
        "<function=read>\n<parameter=path>\na\n</parameter>\n<parameter=offset>\n1\n</parameter>\n</function>",
        "Qwen opens with <function=name> and <parameter=key>.",
        "\n\n  indented\n\n",
    ],
)
def test_a_tagged_value_may_hold_tags(content):
    text = f"<function=write_file>\n<parameter=content>\n{content}\n</parameter>\n<parameter=path>\na\n"
    text += "</parameter>\n</function>"
    assert calls(scan(text)) == [("write_file", {"content": content, "path": "a"})]


def test_json_repair_may_change_only_punctuation():
    [call] = scan('<call>{"name": "get_weather", "arguments": {"city" "Oslo",, "days": 2}}</call>').calls
    assert call.arguments == {"city": "Oslo", "days": 2}
    assert "json-repair" in call.repairs
    assert not scan('<call>{"name": "get_weather", "arguments": {"city" "Oslo", "days":}}</call>').calls


def fitted(name, arguments, cut=False):
    return fit_call(name, arguments, Context(TOOLS), cut)


@pytest.mark.parametrize(
    "arguments", [{"path": '["a"]'}, {"path": "a", "Offset": None}, {"path": "a", "offset": 2**70}]
)
def test_a_valid_engine_call_is_left_alone(arguments):
    for given in (arguments, json.dumps(arguments)):
        call = fitted("read", given, cut=True)
        assert (call.arguments, call.repairs, call.rule) == (arguments, (), "engine")


@pytest.mark.parametrize(
    "arguments",
    [
        "{'path': 'a'}",
        '{"path": "a",}',
        '{"path": "a"',
        '```json\n{"path": "a"}\n```',
        '{"path": "a"}{"path": "a"}',
        '{"<arg_key>path": "a"}',
        '{"path": "a", "offset": null}',
        json.dumps('{"path": "a"}'),
        '"a"',
    ],
)
def test_a_damaged_engine_call_is_mended(arguments):
    call = fitted("read", arguments)
    assert call.arguments == {"path": "a"}
    assert call.repairs


@pytest.mark.parametrize(
    ("arguments", "cut", "reason"),
    [
        ('{"path": "a', False, Reason.CUT_OFF),
        ('{"path": "a", "offset": 1', False, Reason.CUT_OFF),
        ('{"path": "a"', True, Reason.CUT_OFF),
        ("", True, Reason.CUT_OFF),
        ("", False, Reason.SCHEMA),
        ('{"path": "a"} or b', False, Reason.MALFORMED),
        ("[" * 3000, False, Reason.MALFORMED),
    ],
    ids=range(7),
)
def test_an_engine_call_is_never_completed(arguments, cut, reason):
    refusal = fitted("read", arguments, cut)
    assert (refusal.reason, refusal.attempt) == (reason, reason != Reason.CUT_OFF)
