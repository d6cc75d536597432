"""Random calls, rendered in every syntax, are read back exactly."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from callmend import Rules
from callmend.parsers.scan.content import leaves
from tests.parsers.kit import STRINGS, calls, scan, tool
from tests.parsers.syntaxes import SYNTAXES

SPOT = {"type": "object", "properties": {"x": {"type": "number"}, "label": {"type": "string"}}}
NAMES = ["save_note", "notes.append", "mcp__files__put-text"]
TOOLS = [tool(name, "text", text="string", count="integer", done="boolean", tags=STRINGS, spot=SPOT) for name in NAMES]
PIECES = [
    *"ab \t\n\\\"'{}[](),:=<>/&`#%é東😀",
    "&amp;",
    "```\n",
    "007",
    "3.10",
    "null",
    "\\n",
    "\u2028",
    "</tool_call>",
]
PIECES += ["<b>", "</b>", "</think>", 'save_note(text="x")', '{"name": "save_note", "arguments": {"text": "x"}}']
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
OPTIONAL = {
    "count": st.integers(),
    "done": st.booleans(),
    "tags": st.lists(TEXT, max_size=2),
    "spot": st.fixed_dictionaries({"x": st.floats(allow_nan=False, allow_infinity=False), "label": TEXT}),
}
CALL = st.tuples(st.sampled_from(NAMES), st.fixed_dictionaries({"text": TEXT}, optional=OPTIONAL))
PROSE = st.sampled_from(["", "I'll save that.\n\n", "<think>Easy.</think>"])


@settings(max_examples=40, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.lists(CALL, min_size=1, max_size=3, unique_by=repr), PROSE, st.integers(1, 40))
def test_calls_are_read_back(made, prose, size):
    strings = "".join(value for _, value in leaves([arguments for _, arguments in made]) if isinstance(value, str))
    for name, syntax in SYNTAXES.items():
        if not any(lacking in strings for lacking in syntax.lacks):
            result = scan(prose + syntax.render(made), tools=TOOLS, size=size)
            assert (calls(result), result.content) == (made, prose.rstrip()), name


@pytest.mark.parametrize("name", SYNTAXES)
def test_a_cut_call_is_whole_or_absent(name):
    made = [("save_note", {"text": "rm -r a/b, c", "count": 1250, "tags": ["x", "y"]})]
    text = SYNTAXES[name].render(made)
    for end in range(len(text) // 4, len(text)):
        assert calls(scan(text[:end], tools=TOOLS, finish="length")) in ([], made), text[:end]
        # An engine may not own up to the cut. Only key=value has no closer that would show it.
        for _, arguments in calls(scan(text[:end], tools=TOOLS)) if name != "key-value" else ():
            assert all(made[0][1][key] == value for key, value in arguments.items()), text[:end]


def test_every_rule_is_rendered():
    texts = [syntax.render([("save_note", {"text": "x"})]) for syntax in SYNTAXES.values()]
    rendered = {call.rule for text in texts for call in scan(text, tools=TOOLS).calls}
    assert rendered == set(Rules.builtin().names), "each built-in rule needs an entry in tests/parsers/syntaxes.py"
