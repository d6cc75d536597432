import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.engine_apis.framing import Events, FrameTooLarge, Lines, WholeBody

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
