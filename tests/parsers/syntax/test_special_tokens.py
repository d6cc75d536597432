"""Calls whose special tokens the engine stripped, or that a model without those tokens spelled out."""

import pytest

from tests.parsers.kit import calls, scan

ARGUMENTS = ('{"path": "a.py"}', '{"path": "b.py"}')
BOTH = [("read", {"path": "a.py"}), ("read", {"path": "b.py"})]


@pytest.mark.parametrize("call", ["read%s", "functionread\n```json\n%s\n```\n"])
@pytest.mark.parametrize("size", [None, 1])
def test_a_call_without_its_special_tokens(call, size):
    text = "The files have it." + "".join(call % each for each in ARGUMENTS)
    result = scan(text, size=size, habit=frozenset({"marked-header", "name-json"}))
    assert (calls(result), result.content) == (BOTH, "The files have it.")


@pytest.mark.parametrize("body", ["function<｜tool▁sep｜>read\n```json\n%s\n```", "read<｜tool▁sep｜>%s"])
@pytest.mark.parametrize("joint", ["▁", "_", " ", "\\_"])
@pytest.mark.parametrize("bar", "｜|")
@pytest.mark.parametrize("size", [None, 1])
def test_special_tokens_that_are_spelled_out(body, joint, bar, size):
    written = "".join(f"<｜tool▁call▁begin｜>{body % each}<｜tool▁call▁end｜>" for each in ARGUMENTS)
    text = f"Fine.<｜tool▁calls▁begin｜>{written}<｜tool▁calls▁end｜>".replace("▁", joint).replace("｜", bar)
    result = scan(text, size=size)
    assert (calls(result), result.content, result.dropped) == (BOTH, "Fine.", "")
    assert all(call.marked for call in result.calls)


@pytest.mark.parametrize(
    "text", ['<tool\\_call>{"name": "read", "arguments": %s}</tool\\_call>', "[TOOL\\_CALLS]read[ARGS]%s"]
)
def test_a_marker_with_a_markdown_escape(text):
    result = scan(text % ARGUMENTS[0])
    assert (calls(result), result.content, result.dropped) == (BOTH[:1], "", "")


@pytest.mark.parametrize("size", [None, 1])
def test_a_sentence_inside_the_marker_goes_with_the_call(size):
    call = "<function=read><parameter=path>a.py</parameter></function>"
    result = scan(f"Fine.\n<tool_call>Opening it now.{call}</tool_call>", size=size)
    assert (calls(result), result.content) == (BOTH[:1], "Fine.")
