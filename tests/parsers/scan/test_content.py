"""The text of a message, the answer after leaked thinking, and text that is only markup."""

import pytest

from callmend.parsers import answer_in, is_only_markup, text_of


def test_text_of():
    parts = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {}}, {"n": 1}, {"text": "b"}]
    assert [text_of(content) for content in ("a", None, parts)] == ["a", "", "a\nb"]
    assert text_of(parts, with_data=True) == 'a\n{"n": 1}\nb'


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("<think>Hm.</think> Yes.", "Yes."),
        ("\n[THINK]Hm.[/THINK]Yes.", "Yes."),
        ("◁think▷Hm, and on and on", ""),
        ("Hm.\n</think>Yes.", "Yes."),
        ("Hm.</seed:think>\nYes.", "Yes."),
        ("A thought ends with </think> in Qwen.", "A thought ends with </think> in Qwen."),
    ],
)
def test_the_answer_after_thinking(content, answer):
    assert answer_in(content) == answer


def test_only_markup():
    assert all(map(is_only_markup, ["", " </tool_call>\n<|im_end|>", "[/THINK]"]))
    assert not any(map(is_only_markup, ["<b>Yes</b>", "[1]"]))
