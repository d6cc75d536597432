"""The habit that the ids of a conversation's calls show."""

import pytest

from callmend.parsers import NO_EVIDENCE, Conversation, Rules, habit_in, marked_id

IDS = {
    "e": lambda: "call_x7GhT2pQ",
    "j": lambda: marked_id("json"),
    "t": lambda: marked_id("tool-call-tag"),
    "-": lambda: None,
    "n": lambda: marked_id(NO_EVIDENCE),
    "p": lambda: "call_12_0",
}


def habit(turns):
    """Each word is a turn, and each of its letters a call with that kind of id."""
    messages = [{"role": "assistant", "tool_calls": [{"id": IDS[kind]()} for kind in turn]} for turn in turns.split()]
    return habit_in(Conversation(messages), Rules.builtin().names)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ("", set()),
        ("j", {"json"}),
        ("e", set()),
        ("e e", {"engine"}),
        ("e j", {"engine"}),
        ("e e e e j", {"engine"}),
        ("e e jjjjjjjjjjjjj", {"engine"}),
        ("j j j e", {"json"}),
        ("t t t j t", {"tool-call-tag"}),
        ("e e e j e j", {"engine", "json"}),
        ("e " * 30 + "j " * 10, {"json"}),
        ("- - n n p p", set()),
        ("j - - n n p p", {"json"}),
    ],
)
def test_the_latest_turns_count_together(turns, expected):
    assert habit(turns) == expected


def test_an_id_is_new_each_time_unless_it_has_a_seed():
    assert len({marked_id("json") for _ in range(50)}) == 50
    assert marked_id("json", "3.0") == marked_id("json", "3.0") != marked_id("json", "3.1")
