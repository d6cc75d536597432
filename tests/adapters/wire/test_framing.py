import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.wire.framing import Events, FrameTooLarge, Lines, WholeBody, as_one

STREAM = ': ping\r\n\r\nevent: x\r\ndata: {"a":\r\ndata: "\u2028"}\r\n\r\ndata:[DONE]'.encode()


@given(st.lists(st.integers(0, len(STREAM))).map(sorted))
def test_events_do_not_depend_on_how_bytes_arrive(cuts):
    framing = Events(100)
    frames = [f for a, b in zip([0, *cuts], [*cuts, None], strict=True) for f in framing.feed(STREAM[a:b])]
    assert frames + framing.end() == ['{"a":"\u2028"}'.encode(), b"[DONE]"]


@pytest.mark.parametrize(("framing", "piece"), [(WholeBody, b"ab\n"), (Lines, b"abc"), (Events, b"data: abc\n")])
def test_a_frame_cannot_grow_past_the_limit(framing, piece):
    reader = framing(20)
    with pytest.raises(FrameTooLarge):
        for _ in range(10):
            reader.feed(piece)


BURST = b'data: {"n":1}|data: {"n":2}|data: {"n":3}|: ping|data: {"n":4}|data: {"n":5}|data: [DONE]|'
BURST = BURST.replace(b"|", b"\n\n")


@given(st.lists(st.integers(0, len(BURST)), max_size=3).map(sorted))
def test_a_burst_gives_the_same_events_wherever_it_is_cut(cuts):
    framing = Events(1000)
    frames = [f for a, b in zip([0, *cuts], [*cuts, None], strict=True) for f in framing.feed(BURST[a:b])]
    assert frames + framing.end() == [b'{"n":%d}' % n for n in range(1, 6)] + [b"[DONE]"]


@given(st.lists(st.text(), min_size=1), st.booleans())
def test_frames_that_differ_only_in_their_text_join(texts, is_ascii):
    frames = [json.dumps({"id": 1, "content": text, "n": 2}, ensure_ascii=is_ascii).encode() for text in texts]
    assert json.loads(as_one(frames)) == {"id": 1, "content": "".join(texts), "n": 2}
    assert as_one([*frames, b'{"id": 1, "reasoning": "x", "n": 2}', *frames]) is None
