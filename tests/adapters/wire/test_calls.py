import pytest

from callmend.adapters.wire.calls import Assembly


def part(name=None, arguments="", **fields):
    return {"function": {"name": name, "arguments": arguments}} | fields


@pytest.mark.parametrize(
    "fragments",
    [
        [
            part("a", index=0, id="1"),
            part("b", "{", index=1, id="2"),
            part(None, "{}", index=0),
            part("", "}", index=1),
        ],
        [part("a", "{}", index=0, id="1"), part("b", "{", index=0, id="2"), part(None, "}", index=0)],
        [part("a", "{", index=0, id="1"), part("a", "}", index=0, id="1"), part("b", "{}", index=1, id="2")],
        [part("a", "{", id="1"), part(None, "}"), part("b", "{}", id="2")],
    ],
    ids=["interleaved", "one index for all", "name repeated", "no index"],
)
def test_fragments_join_however_the_engine_numbers_them(fragments):
    assembly = Assembly()
    for fragment in fragments:
        assembly.add([fragment])
    assert [(c["id"], *c["function"].values()) for c in assembly.calls()] == [("1", "a", "{}"), ("2", "b", "{}")]


def test_unknown_fields_are_kept():
    assembly = Assembly()
    assembly.add([part("a", index=0), part(None, "{}", index=0, signature="s")])
    assert assembly.calls()[0]["signature"] == "s"


def test_the_calls_of_one_frame_are_distinct_whatever_their_numbers():
    assembly = Assembly()
    assembly.add([part(name, "{}", index=0, id="1") for name in "ab"])
    assert [call["function"]["name"] for call in assembly.calls()] == ["a", "b"]
