import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callmend.parsers import Call, Conversation
from callmend.turn.edits.mend import mend_edit

FILE = 'import os\n\n\ndef greet(name):\n    text = "hi " + name\n\n    return text\n'
OLD = 'def greet(name):\n    text = \\"hi \\" + name\n    return text'
NEW = OLD.replace("greet", "welcome")
EXACT_OLD = 'def greet(name):\n    text = "hi " + name\n\n    return text'
EXACT_NEW = EXACT_OLD.replace("greet", "welcome")
NOT_FOUND = "Error: old_string was not found in a.py"


def edit(old=OLD, new=NEW, path="a.py"):
    return {"path": path, "old_string": old, "new_string": new}


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: schema_of(item) for key, item in value.items()}}
    return {"type": "array", "items": schema_of(value[0])} if isinstance(value, list) else {}


def tool(parameters):
    return {"type": "function", "function": {"name": "change", "parameters": parameters}}


def conversation(past):
    for number, (name, arguments, result) in enumerate(past):
        call = {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": f"c{number}", "content": result}


def mended(arguments, *past, tools=None):
    tools = [tool(schema_of(arguments))] if tools is None else tools
    call = mend_edit(Call("change", arguments, "engine"), tools, Conversation(list(conversation(past))))
    return call and call.arguments


def read(result=FILE, path="a.py"):
    return "read", {"path": path}, result


def numbered(form, first=1, text=FILE):
    return "\n".join(form.format(number, line) for number, line in enumerate(text.splitlines(), first))


MISS = "change", edit(), NOT_FOUND
MENDED = edit(EXACT_OLD, EXACT_NEW)


def test_the_repair_is_recorded_and_the_inputs_are_left_as_they_were():
    call = Call("change", edit(), "bare-json", ("types",), (3, 9))
    inputs = call, [tool(schema_of(edit()))], list(conversation([read(), MISS]))
    before = deepcopy(inputs)
    assert mend_edit(*inputs[:2], Conversation(inputs[2])) == Call(
        "change", MENDED, "bare-json", ("types", "edit-text"), (3, 9)
    )
    assert inputs == before


def test_ollama_messages_have_no_ids_and_their_arguments_are_objects():
    messages = []
    for name, arguments, result in (read(), MISS):
        messages.append({"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]})
        messages.append({"role": "tool", "tool_name": name, "content": result})
    assert (
        mend_edit(Call("change", edit(), "engine"), [tool(schema_of(edit()))], Conversation(messages)).arguments
        == MENDED
    )


@pytest.mark.parametrize(
    "shape",
    [
        lambda old, new: {"filePath": "a.py", "oldString": old, "newString": new, "replaceAll": False},
        lambda old, new: {"mode": "replace", "path": "a.py", "old_string": old, "new_string": new},
        lambda old, new: {"command": "str_replace", "path": "a.py", "old_str": old, "new_str": new},
        lambda old, new: {"file": "a.py", "search": old, "replace": new},
        lambda old, new: {"filename": "a.py", "old": old, "new": new},
        lambda old, new: {
            "path": "a.py",
            "edits": [{"oldText": "os", "newText": "re"}, {"oldText": old, "newText": new}],
        },
        lambda old, new: {"edits": [{"file_path": "a.py", "old_text": old, "new_text": new}]},
    ],
)
def test_edit_tools_are_known_by_their_parameters(shape):
    assert mended(shape(OLD, NEW), read(), ("change", shape(OLD, NEW), NOT_FOUND)) == shape(EXACT_OLD, EXACT_NEW)


@pytest.mark.parametrize("parameters", [{"$ref": "#/$defs/e", "$defs": {"e": schema_of(edit())}}, {}, None])
def test_a_schema_may_be_indirect_or_unknown(parameters):
    assert mended(edit(), read(), MISS, tools=[tool(parameters)]) == MENDED


@pytest.mark.parametrize("tools", [[], [tool(schema_of({"path": "", "content": ""}))]])
def test_parameters_that_no_tool_declares_make_no_edit(tools):
    assert mended(edit(), read(), MISS, tools=tools) is None


@pytest.mark.parametrize(
    "arguments", [{"path": "a.py", "old_name": OLD, "new_name": NEW}, {"old": OLD, "new": NEW}, edit(new=None)]
)
def test_other_calls_are_no_edits(arguments):
    assert mended(arguments, read(), ("change", arguments, NOT_FOUND)) is None


@pytest.mark.parametrize(
    "result",
    [
        pytest.param([{"type": "text", "text": FILE}], id="Qwen Code"),
        pytest.param(f"<file>\n{numbered('{:6}|{}')}\n</file>\n", id="Crush"),
        pytest.param(f"<path>a.py</path>\n<content>\n{numbered('{}: {}')}\n\n(7 lines)\n</content>", id="OpenCode"),
        pytest.param(json.dumps({"content": numbered("{}|{}"), "total_lines": 7}), id="Hermes"),
        pytest.param(json.dumps({"content": numbered("{}|{}")}) + "\n\n[A warning]", id="Hermes with advice"),
        pytest.param(json.dumps([{"query": "a.py", "result": numbered("{:2} | {}", 6), "success": True}]), id="Cline"),
        pytest.param(numbered("{:6}\t{}", 98), id="cat -n"),
        pytest.param(numbered("{:6}→{}"), id="arrows"),
        pytest.param(numbered("{:05}| {}"), id="zeros"),
        pytest.param(numbered("{}: {}").replace(" \n", "\n"), id="stripped lines"),
        pytest.param(f"1: one\n2: two\n{FILE}", id="a file that opens with numbers"),
        pytest.param(f"Error: not found\n{FILE}", id="a file that opens like an error"),
    ],
)
def test_reads_come_in_many_forms(result):
    assert mended(edit(), read(result), MISS) == MENDED


@pytest.mark.parametrize("form", ["{}|{}", "{}: {}", "{} | {}", "{}\t{}"])
def test_a_page_of_indented_lines_keeps_its_indentation(form):
    faulty = edit("    a\n    b", "    a\n    c")
    page = read(numbered(form, 40, "    a\n\n    b"))
    assert mended(faulty, page, ("change", faulty, NOT_FOUND)) == edit("    a\n\n    b", "    a\n\n    c")


def test_a_json_file_is_not_a_wrapper():
    faulty = edit('\\"port\\": 1', '\\"port\\": 2')
    assert mended(faulty, read('{"port": 1}'), ("change", faulty, NOT_FOUND)) == edit('"port": 1', '"port": 2')


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("load", {"file": "./a.py", "limit": 50}),
        ("read_file", {"filePath": "/project/a.py", "encoding": "utf-8"}),
        ("read", {"path": "C:\\project\\a.py"}),
        ("change", {"command": "view", "path": "a.py"}),
        ("bash", {"command": "cat a.py", "description": "Show it"}),
        ("shell", {"commands": ["sed -n '1,80p' 'a.py'"]}),
    ],
)
def test_reads_are_made_in_many_ways(name, arguments):
    assert mended(edit(), (name, arguments, FILE), MISS) == MENDED


@pytest.mark.parametrize(("texts", "expected"), [(("other", FILE), MENDED), ((FILE, "other"), None)])
def test_of_several_files_read_at_once_only_the_edited_one_counts(texts, expected):
    both = "read_files", {"files": [{"path": "b.py"}, {"path": "a.py"}]}, json.dumps([{"result": t} for t in texts])
    assert mended(edit(), both, MISS) == expected


@pytest.mark.parametrize(
    "result",
    [
        "Could not find the exact text in a.py.",
        "Could not find edits[1] in a.py.",
        "Could not find oldString in the file.",
        "old_string not found in file.",
        "Failed to edit, 0 occurrences found for old_string in a.py.",
        "No replacement was performed, old_str did not appear verbatim in a.py.",
        "<tool_use_error>\nString to replace not found in file.\n</tool_use_error>",
        "Error:\nno match",
        '{"result": "", "error": "No replacement performed: text not found in a.py.", "success": false}',
        '{"success": false, "error": "Could not find a match for old_string"}\n\n[A warning]',
        '{"success": false, "error": "Escape-drift detected: a quote got prefixed with a spurious backslash."}',
        '{\n "status": "error",\n "error": "Could not find the exact text in a.py.\\nimport os"\n}',
    ],
)
def test_agents_say_not_found_in_many_ways(result):
    assert mended(edit(), read(), ("change", edit(), result)) == MENDED


@pytest.mark.parametrize(
    "result",
    [
        "Error: permission denied",
        "Error: file not found",
        "Error: found 2 matches",
        "The user declined.",
        "Updated a.py:\nraise KeyError('not found')",
        '{"success": true, "diff": "+not found"}',
        '{"result": "Edited a.py\\n+1: not found", "success": true}',
        "",
    ],
)
def test_no_other_result_leads_to_a_mend(result):
    assert mended(edit(), read(), ("change", edit(), result)) is None


OTHER_EDIT = "change", edit("import os", "import re"), "Done."


@pytest.mark.parametrize(
    "past",
    [
        pytest.param([MISS, read()], id="read after the failure"),
        pytest.param([read("older"), read(), MISS, MISS], id="read twice, failed twice"),
        pytest.param([read(), ("change", edit(new="other"), NOT_FOUND)], id="other new text"),
        pytest.param([read(), MISS, read("other", "b.py")], id="another file read"),
        pytest.param([read(), MISS, read('{"message": "File unchanged since last read."}')], id="a read cut short"),
        pytest.param([read(), MISS, ("grep", {"path": "a.py", "pattern": "def"}, "4:def")], id="a search"),
        pytest.param([read(), MISS, ("bash", {"command": "python a.py"}, "")], id="a run"),
        pytest.param([read(), OTHER_EDIT, MISS], id="an edit elsewhere"),
        pytest.param([read(), ("change", edit("name", "x"), "Error: found 2 matches"), MISS], id="a refused edit"),
        pytest.param([read(FILE.replace("hi", "ho")), ("change", edit("ho", "hi"), "Done."), MISS], id="its own text"),
    ],
)
def test_what_happened_in_between_need_not_matter(past):
    assert mended(edit(), *past) == MENDED


@pytest.mark.parametrize(
    "past",
    [
        pytest.param([read()], id="the first try"),
        pytest.param([MISS], id="never read"),
        pytest.param([read(path="b.py"), MISS], id="another file was read"),
        pytest.param([read(path="lib/a.py"), MISS], id="a namesake was read"),
        pytest.param([read(), ("change", edit(path="b.py"), NOT_FOUND)], id="it failed in another file"),
        pytest.param([read(), ("change", edit(old="import re"), NOT_FOUND)], id="another edit failed"),
        pytest.param([read(FILE + FILE), MISS], id="two places"),
        pytest.param([read(), MISS, read("import os\n")], id="the last read lacks it"),
        pytest.param([read(), MISS, ("write", {"path": "a.py", "content": "new"}, "Done.")], id="written over"),
        pytest.param([read(), MISS, ("change", edit("return text", "pass"), "Done.")], id="edited away"),
        pytest.param([read(), MISS, ("change", edit("import  os", ""), "Done.")], id="changed who knows how"),
        pytest.param([read(), MISS, ("change", edit(EXACT_OLD, EXACT_OLD + "\n#"), "Done.")], id="made already"),
        pytest.param([read(), MISS, ("change", MENDED, NOT_FOUND)], id="the mend failed too"),
    ],
)
def test_without_the_evidence_nothing_changes(past):
    assert mended(edit(), *past) is None


def test_a_model_that_corrects_itself_is_left_alone():
    assert mended(edit(EXACT_OLD, NEW), read(), MISS) is None


keys = st.sampled_from(["path", "old", "new", "edits", "content", "error", "result", "properties", "command"])
values = st.recursive(
    st.sampled_from([None, 1, True, "", "a.py", "cat a.py", "1|", OLD, FILE, NOT_FOUND]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.tuples(st.just("read"), values | st.just({"path": "a.py"}), values | values.map(json.dumps))), values
)
def test_whatever_else_the_conversation_holds_the_answer_is_the_mend_or_nothing(past, parameters):
    assert mended(edit(), read(), MISS, *past, tools=[tool(parameters)]) in (MENDED, None)
