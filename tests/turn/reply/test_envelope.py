import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.turn.reply.envelope import Envelope

OPENING = '{"name": "respond", "arguments": {"message": "'
TEXTS = st.text(st.sampled_from('a "}\\\n\té😀u/'), max_size=20)


def unwrapped(text, size):
    envelope = Envelope("respond")
    return "".join(envelope.feed(text[at : at + size]) for at in range(0, len(text), size))


@given(TEXTS, st.integers(1, 9), st.booleans(), st.sampled_from([None, 2]))
def test_an_answer_comes_out_decoded_however_it_is_written_and_cut(text, size, is_ascii, indent):
    written = json.dumps({"name": "respond", "arguments": {"message": text}}, ensure_ascii=is_ascii, indent=indent)
    assert unwrapped(written + "  \n", size) == text
    assert all(text.startswith(unwrapped(written[:end], size)) for end in range(len(written)))


def test_an_answer_goes_on_while_it_is_written():
    assert unwrapped(OPENING + "So far\\n", 1) == "So far\n"


@pytest.mark.parametrize("text", ["Plain words.", '{"name": "respond_fast", "arguments": {}}', ' [{"name": "a"}]'])
def test_anything_else_passes_as_it_is(text):
    assert unwrapped(text, 1) == text


@pytest.mark.parametrize("size", [1, 99])
def test_what_json_forbids_stays_as_it_is_written(size):
    assert unwrapped(OPENING + 'Say "hi" to \\d+\n\\ud83d!"}}', size) == 'Say "hi" to \\d+\n?!'
