import pytest

from callmend.parsers import Conversation
from callmend.turn.edits.nearest import nearest_lines_by_result
from tests.turn.edits.test_mend import NOT_FOUND, conversation, edit, numbered, read, schema_of, tool

GREET = 'def greet(name):\n    text = "hi " + name\n\n    return text\n'
FILE = f"import os\n\n\ndef part(name):\n    return name\n\n\n{GREET}\n\ndef main():\n    print(greet(os.name))\n"
WRONG = edit('def greet(name):\n  text = "hello " + name\n  return text', "")
MISS = "change", WRONG, NOT_FOUND


def notes(*past):
    return nearest_lines_by_result([tool(schema_of(WRONG))], Conversation(list(conversation(past))))


@pytest.mark.parametrize("result", [FILE, numbered("{:6}\t{}", text=FILE)])
def test_the_nearest_lines_are_shown_as_the_file_has_them(result):
    expected = f"`old_string` is not in a.py. The nearest lines there are:\n\n````\n\n{GREET}\n````\n"
    assert notes(read(result), MISS, MISS) == {5: expected}


@pytest.mark.parametrize(
    "past",
    [
        pytest.param([read(FILE)], id="the first try"),
        pytest.param([MISS], id="never read"),
        pytest.param([read(FILE), ("change", edit("def greet()", ""), NOT_FOUND)], id="another text failed"),
        pytest.param([MISS, read(FILE + WRONG["old_string"])], id="the file has it now"),
        pytest.param([read("import os\n\nprint(os.name)\n"), MISS], id="nothing like it was read"),
    ],
)
def test_an_edit_gets_no_note_unless_it_failed_before_and_the_file_has_similar_lines(past):
    assert notes(*past, MISS) == {}
