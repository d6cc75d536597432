import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.turn.reply.arguments import ArgumentStream

SCHEMA = {
    "type": "object",
    "properties": {
        "file_path": {"type": "string"},
        "content": {"type": "string"},
        "mode": {"type": "string", "enum": ["append", "replace"]},
        "retries": {"type": "integer"},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["file_path", "content"],
}
TEXT = st.text('a "\\{}[],:\né😀', max_size=12)
VALID = st.fixed_dictionaries(
    {"file_path": TEXT, "content": TEXT}, optional={"retries": st.integers(), "tags": st.lists(TEXT, max_size=2)}
)


def streamed(text, cuts=()):
    stream = ArgumentStream(SCHEMA)
    places = [0, *sorted(cut % (len(text) + 1) for cut in cuts), len(text)]
    pieces = [stream.feed(text[start:end]) for start, end in pairwise(places)]
    return "".join([*pieces, *stream.rest]) + ("" if stream.is_closed else stream.unfinished())


@given(VALID, st.sampled_from([None, 2]), st.booleans(), st.lists(st.integers(0)))
def test_valid_arguments_keep_their_characters_however_they_are_cut(arguments, indent, is_ascii, cuts):
    text = json.dumps(arguments, indent=indent, ensure_ascii=is_ascii)
    assert streamed(text, cuts) == text


@given(st.lists(st.sampled_from([*'{}[],:"\\ a1\n', '"content"', '"retries"', "null"])), st.lists(st.integers(0)))
def test_any_text_gives_the_same_however_it_is_cut(parts, cuts):
    text = "{" + "".join(parts)
    assert streamed(text, cuts) == streamed(text)


@given(VALID, st.data())
def test_arguments_that_are_cut_off_are_never_closed(arguments, data):
    text = json.dumps(arguments)
    cut = text[: data.draw(st.integers(1, len(text) - 1))]
    with pytest.raises(json.JSONDecodeError):
        json.loads(streamed(cut))


def test_keys_and_types_are_repaired_on_both_sides_of_a_string():
    written = {"retries": "3", "filePath": "a", "tags": None, "content": "12", "mode": "Append"}
    expected = {"retries": 3, "file_path": "a", "content": "12", "mode": "append"}
    assert json.loads(streamed(json.dumps(written), range(200))) == expected


def test_a_raw_line_break_and_a_python_constant_are_repaired_after_the_opening():
    written = '{"content": "a\n\tb\\n", "tags": None, "retries": 3}'
    assert json.loads(streamed(written)) == {"content": "a\n\tb\n", "retries": 3}
    assert streamed(written, range(60)) == streamed(written)


def test_a_wrapper_around_the_arguments_is_not_sound():
    stream = ArgumentStream(SCHEMA)
    stream.feed('{"tags": ["a"], "arguments": ')
    assert stream.is_sound
    stream.feed('{"content": "a')
    assert not stream.is_sound


def test_a_string_goes_out_as_it_comes_and_another_value_when_it_is_whole():
    stream = ArgumentStream(SCHEMA)
    pieces = ['{"content": "one', ' two", "retries": "', '3"', "}"]
    assert list(map(stream.feed, pieces)) == ['{"content": "one', ' two"', "", ',"retries":3}']


@pytest.mark.parametrize(
    "opening",
    ['{"text": "a', '{"retries": "many", "content": "a', '{"content": "a\nb', r'{"content": "C:\dir', '["a', 'x {"a'],
)
def test_an_opening_that_will_need_help_is_not_sound(opening):
    stream = ArgumentStream(SCHEMA)
    stream.feed(opening)
    assert not stream.is_sound
