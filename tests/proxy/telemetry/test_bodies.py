from hypothesis import given
from hypothesis import strategies as st

from callmend.proxy.telemetry.bodies import Bodies

BODIES = st.lists(st.sampled_from([b"a", b"b", b"a" * 4096, b"b" * 5000]), max_size=6).map(b"".join)


@given(st.lists(BODIES, max_size=8))
def test_bodies_come_back_whole_and_their_size_is_that_of_their_pieces(given_bodies):
    bodies, kept = Bodies(), []
    for body in given_bodies:
        kept.append(bodies.keep(body, reversed(kept)))
    assert [b"".join(pieces) for pieces in kept] == given_bodies
    while kept:
        assert bodies.size == sum({id(piece): len(piece) for pieces in kept for piece in pieces}.values())
        bodies.drop(kept.pop(0))
    assert bodies.size == 0


def test_a_growing_conversation_is_kept_about_once():
    bodies, kept = Bodies(), []
    for turns in range(1, 51):
        body = b"".join(b"%4d" % turn * 500 for turn in range(turns)) + b"tools" * 10_000
        kept.append(bodies.keep(body, kept[-1:]))
    assert bodies.size < 2 * len(body)
