"""What a stream holds, and for how long."""

import pytest

from callmend import Stream
from callmend.parsers import Context, Conversation, Scanner
from tests.parsers.kit import TOOLS, calls, scan

CALL = '{"name": "read", "arguments": {"path": "notes/a.txt"}}'


@pytest.mark.parametrize(
    "text",
    [
        "Sets use {1, 2} and lists use [1, 2]; a < b holds, and read(x) is a call.",
        "It waits once it has seen <tool_call> with no closing tag.",
        '```json\n{"title": "Dune", "year": 1965, "tags": ["sand", "spice"]}\n```',
        '```python\nimport os\n\ndef load():\n    return read(path="a.txt")\n```',
        f"For example:\n\n{CALL}",
        "東京の天気は晴れです。明日も晴れるでしょう。",
    ],
)
def test_prose_streams(text):
    text += "\n\nAnd so the story goes on, and on, to its end. "
    stream, released = Stream(TOOLS), ""
    for end, char in enumerate(text, 1):
        released += stream.feed(char)
        assert end - len(released) <= 32
    assert released.startswith(text[:-6])


def test_ordinary_words_come_back_at_once_and_read_no_history():
    class Untouchable(dict):
        def get(self, *_):
            raise AssertionError("it was read")

    scanner = Scanner(Context(TOOLS, Conversation([Untouchable()])))
    chunks = ["Hello", " there", ",", " my", " fri", "end", ". ", "Nice ", "day", "!", " 42", " 東京"]
    assert [scanner.feed(chunk) for chunk in chunks] == chunks
    assert (scanner.feed(" get"), scanner.feed("ting"), scanner.finish().tail) == (" ", "getting", "")


@pytest.mark.parametrize("size", [None, 1, 7])
def test_text_past_the_limit_is_released_as_it_is(size):
    text = f"Let me see.\n{CALL}"
    assert calls(scan(text, size=size, max_held=len(CALL) + 1))
    result = scan(text, size=size, max_held=len(CALL))
    assert (result.calls, result.content, result.tail) == ((), text, "")


@pytest.mark.parametrize("unit", ["{", "[", "<tool_call>", "write_file(", '{"name": ', "```\n", "<function=", " "])
def test_a_loop_comes_out_unchanged(unit):
    text = "x " + unit * (5000 // len(unit))
    assert scan(text, size=50).content == text
