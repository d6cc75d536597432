"""Values are exact, and types follow the schema only where nothing is lost."""

import json

import jsonschema_rs
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from callmend import Reason
from callmend.parsers import Call, Context, fit_call, fit_calls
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
        (r'"\n\ud83d\ude00"', "string", "\n😀"),
        (r'"\d+ \"a\" \x41"', "string", r'\d+ "a" \x41'),
        (r"'\x41\n'", "string", "A\n"),
        (r'"it\'s\n"', "string", "it's\n"),
        (r""" "echo 'it'\''s'" """.strip(), "string", r"echo 'it'\''s'"),
        (r'"\bfoo\b\s+"', "string", ...),
        (r'"src\main\test.py"', "string", ...),
        (r'"\\host\share"', "string", ...),
        ("03", "integer", 3),
        ("0755", "integer", ...),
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
        "<![CDATA[a & b]]>",
        "<![CDATA[a]]> and <![CDATA[b]]>",
        "<![CDATA[the start of a section",
        "&lt;b&gt; &amp; \\n",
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
    for sent in (arguments, json.dumps(arguments)):
        call = fitted("read", sent, cut=True)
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
        ('{"path": "a', False, Reason.MALFORMED),
        (r'{"path": "C:\"}', False, Reason.MALFORMED),
        ('{"path": "a', True, Reason.CUT_OFF),
        ('{"path": "a", "offset": 1', True, Reason.CUT_OFF),
        ('{"path": "a", "offset": 1', False, Reason.MALFORMED),
        ('{"path": "a"', True, Reason.CUT_OFF),
        ("", True, Reason.CUT_OFF),
        ("", False, Reason.SCHEMA),
        ('{"path": "a"} or b', False, Reason.MALFORMED),
        ("[" * 3000, False, Reason.MALFORMED),
    ],
    ids=range(10),
)
def test_an_engine_call_is_never_completed(arguments, cut, reason):
    refusal = fitted("read", arguments, cut)
    assert (refusal.reason, refusal.attempt) == (reason, reason != Reason.CUT_OFF)


LEVEL = {"type": "string", "enum": ["low", "very_high", "c"], "default": "any"}
ROWS = {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "integer"}}}}
FILTER = {"type": "object", "properties": {"level": LEVEL, "age": {"type": "integer"}}}
OFFERED = [
    tool("open", "file_path", file_path="string", line="integer", tags=STRINGS, level=LEVEL, rows=ROWS),
    tool("swap", "oldText", "newText", oldText="string", newText="string"),
    tool("run", "command", command="string"),
    tool("greet", "name", name="string"),
    tool("find_user", "user_id", user_id="string"),
    tool("query", "filter", filter=FILTER),
    tool("purge", prefix="string"),
]
PATH = {"file_path": "a"}


def both_ways(name, arguments):
    """The call as an engine parsed it, and as text. They must agree."""
    parsed = fit_call(name, json.dumps(arguments), Context(OFFERED))
    written = calls(scan(f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>", tools=OFFERED))
    assert written == ([(parsed.name, parsed.arguments)] if isinstance(parsed, Call) else [])
    return written[0][1] if written else None


@pytest.mark.parametrize(
    "arguments",
    [
        {"input": PATH},
        {"": PATH},
        {"open": PATH},
        {"request": PATH},
        {"raw_arguments": json.dumps(PATH)},
        {"kwargs": {"params": [PATH]}},
        {"name": "open", "arguments": json.dumps(PATH)},
        {"type": "function", "function": {"name": "open", "arguments": PATH}},
        {"type": "object", "properties": PATH},
        {"args": [], "kwargs": PATH},
        {"file_path": PATH},
        {"file_path": ["a"]},
        json.dumps(json.dumps(PATH)),
        [PATH],
        {"FILE-PATH": "a"},
        {" file_path ": "a"},
        {"filepath": "a"},
        {'"file_path"': "a"},
        {"file_path:": "a"},
        {"parameter=file_path": "a"},
        {'<parameter name="file_path">': "a"},
        {"file_path</arg_key>": "a"},
        {"open\n<arg_key>file_path": "a"},
        PATH | {"line": None, "level": None},
    ],
    ids=str,
)
def test_wrappers_keys_and_nulls_follow_the_schema(arguments):
    assert both_ways("open", arguments) == PATH


@pytest.mark.parametrize(
    ("key", "written", "value"),
    [
        ("level", "LOW", "low"),
        ("level", " 'Very High'", "very_high"),
        ("level", "veryHigh", "very_high"),
        ("level", ["low"], "low"),
        ("level", "any", "any"),
        ("level", "C++", None),
        ("level", "lowest", None),
        ("tags", {"item": "x"}, ["x"]),
        ("tags", {"tags": ["x"]}, ["x"]),
        ("tags", {"0": "x", "1": "y"}, ["x", "y"]),
        ("tags", "x", ["x"]),
        ("tags", json.dumps(json.dumps(["x"])), ["x"]),
        ("tags", '[\\"x\\"]', ["x"]),
        ("tags", "x, y", None),
        ("tags", {"exclude": ["x"]}, None),
        ("tags", "", None),
        ("level", "undefined", None),
        ("line", "null", None),
        ("line", {}, None),
        ("line", {"type": "integer", "value": 7}, 7),
        ("line", {"type": "percent", "value": 7}, None),
        ("rows", {"id": "1"}, [{"id": 1}]),
        ("rows", ['{"id": 1}'], [{"id": 1}]),
        ("rows", '{"rows": [{"id": 1}]}', [{"id": 1}]),
        ("line", '"7"', 7),
        ("line", [1, 2], None),
        ("line", "7\n</parameter>", 7),
        ("tags", [["x", "y"]], ["x", "y"]),
        ("tags", [{"item": "x"}], ["x"]),
        ("tags", "<item>x</item>", ["x"]),
    ],
    ids=str,
)
def test_a_value_follows_the_schema_where_nothing_is_lost(key, written, value):
    assert both_ways("open", PATH | {key: written}) == (value and PATH | {key: value})


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("swap", {"old_text": "a", "new-text": "b"}, {"oldText": "a", "newText": "b"}),
        ("swap", {"old_string": "a", "new_str": "b"}, None),
        ("run", {"cmd": "ls"}, None),
        ("query", {"level": "low", "age": 2}, None),
        ("open", {"path": "a"}, None),
        ("open", {"!file_path": "a"}, None),
        ("open", {"file_path>=": "a"}, None),
        ("open", {"exclude": PATH}, None),
        *((name, PATH, None) for name in ("open_0", "open2", "opens", "opener", "open_tool", "call_open", "open*")),
        *((name, PATH, None) for name in ("staging__open", "mcp__git__open", "api.open", "functions.open3")),
        ("user_find", {"user_id": "7"}, None),
        ("open:0", PATH, PATH),
        ("open_1_884201937", PATH, PATH),
        ("functions_open_2", PATH, PATH),
        ("open open", PATH, PATH),
        ("open\n</parameter", PATH, PATH),
        ("function=open", PATH, PATH),
        ("tool_call", {"name": "open", "arguments": PATH}, PATH),
        ("later", {"name": "open", "arguments": PATH}, None),
        ("assistant<|channel|>commentary to=functions.open", PATH, PATH),
        ("open_v2", PATH, None),
        ("open", {"name": "purge", "arguments": PATH}, None),
        ("open", {"path": "a", "file": "b"}, None),
        ("open", {"input": PATH, "force": True}, None),
        ("swap", {"text": "a", "newText": "b"}, None),
        ("find_user", {"user_name": "ada"}, None),
        ("find_user", {"email": "a@b.example"}, None),
    ],
    ids=str,
)
def test_names_and_keys_are_matched_and_never_guessed(name, arguments, expected):
    assert both_ways(name, arguments) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("run", '{"command": "a"}\n{"command": "b"}', [("run", "a"), ("run", "b")]),
        ("run", '{}{"command": "a"}', [("run", "a")]),
        ("runrun", '{"command": "a"}{"command": "b"}', [("run", "a"), ("run", "b")]),
        ("rungreet", '{"command": "a"},{"name": "b"}', [("run", "a"), ("greet", "b")]),
        ("run", '"command": "a"}', [("run", "a")]),
        ("run", 'command="a"', [("run", "a")]),
        ("run", "<parameter=command>\na\n</parameter>", [("run", "a")]),
        ('run{"command": "a"}', "", [("run", "a")]),
        ("run(command='a')", "{}", [("run", "a")]),
        ('run command="a"', {}, [("run", "a")]),
        ("purge<arg_key>prefix</arg_key><arg_value>a</arg_value>", "{}", [("purge", "a")]),
        ("purge<arg_key>prefix</arg_key><arg_value>a", "{}", []),
        ("run", '{"command": "a"}{"size": 1}', []),
        ("run", '{"command": "a"}{"command": "b', []),
    ],
)
def test_what_an_engine_joined_is_taken_apart(name, arguments, expected):
    found = fit_calls(name, arguments, Context(OFFERED))
    assert [
        (call.name, *call.arguments.values()) for call in found if isinstance(call, Call) and call.repairs
    ] == expected


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        ({"type": "string", "nullable": True}, {"value": None}),
        ({"enum": ["a"], "nullable": True}, {"value": None}),
        ({"anyOf": [{"type": "integer"}], "nullable": True}, {"value": None}),
        ({"type": "array", "nullable": True, "items": {"type": "string"}}, {"value": None}),
        ({"type": "array", "items": {"type": "object", "properties": {}, "nullable": True}}, {"value": [None]}),
        ({"type": "string"}, {"value": "a", "value:8080": "up", "<b>": 1, "Value": 2, "arguments": {"value": "b"}}),
    ],
)
def test_nullable_values_and_extra_keys_are_valid(schema, arguments):
    call = fit_call("put", json.dumps(arguments), Context([tool("put", "value", value=schema)]))
    assert (call.arguments, call.repairs) == (arguments, ())


def test_an_object_is_the_text_of_a_json_file_only():
    call = fitted("write_file", {"path": "a.json", "content": {"tabs": [1]}})
    assert (json.loads(call.arguments["content"]), call.repairs) == ({"tabs": [1]}, ("json-as-string",))
    assert fitted("write_file", {"path": "a.yaml", "content": {"tabs": [1]}}).reason == Reason.SCHEMA


def test_a_value_may_fit_several_branches_of_one_of():
    branches = [{"type": "object", "properties": {key: {"type": "string"}}} for key in "ab"]
    call = fit_call("put", '{"value": {"a": "x"}}', Context([tool("put", "value", value={"oneOf": branches})]))
    assert (call.arguments, call.repairs) == ({"value": {"a": "x"}}, ())


@pytest.mark.parametrize(("members", "arguments"), [(["low"], {}), (["low", "none"], {"level": "none"})])
def test_a_tagged_null_is_dropped_unless_the_enum_has_the_word(members, arguments):
    tools = [tool("put", level={"type": "string", "enum": members})]
    assert calls(scan("<function=put><parameter=level>None</parameter></function>", tools=tools)) == [
        ("put", arguments)
    ]


def test_a_written_call_with_no_known_key_does_not_run_as_if_it_had_none():
    result = scan('<tool_call>{"name": "purge", "arguments": {"folder": "thumbs"}}</tool_call>', tools=OFFERED)
    assert (result.calls, result.refusals[0].reason) == ((), Reason.SCHEMA)


KEYS = st.sampled_from(
    ["file_path", "path", "tags", "rows", "level", "arguments", "item", "value", "type", "name", "0"]
)
SCALARS = st.sampled_from([None, True, 0, 1.5, "", "a", "LOW", "7", "null", "open", "<item>a</item>", "{", "[1]"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner) | inner.map(json.dumps),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.dictionaries(KEYS, VALUES, max_size=3), st.booleans())
def test_fitting_gives_a_valid_call_and_leaves_a_valid_one_alone(arguments, has_path):
    arguments |= PATH if has_path else {}
    schema = OFFERED[0]["function"]["parameters"]
    verdict = fit_call("open", json.dumps(arguments), Context(OFFERED))
    if jsonschema_rs.is_valid(schema, arguments):
        assert (verdict.arguments, verdict.repairs) == (arguments, ())
    elif isinstance(verdict, Call):
        assert jsonschema_rs.is_valid(schema, verdict.arguments)
        assert verdict.repairs
    else:
        assert verdict.attempt
        assert " takes " in verdict.detail
