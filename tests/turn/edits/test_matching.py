import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from callmend.turn.edits.matching import with_exact_text

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.mark.parametrize(
    ("file", "old", "new", "exact_old", "exact_new"),
    [
        pytest.param(
            "a = 1\n\nb = 2\n", "a = 1\nb = 2", "a = 1\nb = 3", "a = 1\n\nb = 2", "a = 1\n\nb = 3", id="blank"
        ),
        pytest.param("a\nb\n", "a\n\nb", "a\n\nc", "a\nb", "a\nc", id="added blank"),
        pytest.param("a\n  \n\t\nb\n", "a\n\nb", "a\n\nc", "a\n  \n\t\nb", "a\n  \n\t\nc", id="space in blanks"),
        pytest.param("a  \nb\n", "a\nb", "a\nc", "a  \nb", "a  \nc", id="dropped space"),
        pytest.param("a\nb\n", "a \nb", "a \nc", "a\nb", "a\nc", id="added space"),
        pytest.param("a = 1\nb\n", "a = 1  ", "a = 2  ", "a = 1", "a = 2  ", id="space at the end"),
        pytest.param("a\r\n\r\nb\r\n", "a\nb", "a\nc", "a\r\n\r\nb", "a\r\n\r\nc", id="CRLF"),
        pytest.param('f("hi")', r"f(\"hi\")", r"f(\"ho\")", 'f("hi")', 'f("ho")', id="double quotes"),
        pytest.param("f('hi')", r"f(\'hi\')", r"g(\'hi\', 1)", "f('hi')", "g('hi', 1)", id="single quotes"),
        pytest.param("f(`hi`)", r"f(\`hi\`)", r"g(\`hi\`)", "f(`hi`)", "g(`hi`)", id="backticks"),
        pytest.param(r'"a\"b"', r"\"a\\\"b\"", r"\"a\\\"c\"", r'"a\"b"', r'"a\"c"', id="a real escape stays"),
        pytest.param('f("a", "b")', r"f(\"a\", \"b\")", r"g(\"a\", \"c\", 1)", 'f("a", "b")', 'g("a", "c", 1)'),
        pytest.param("p = x\n\nx += 1", "p = x\nx += 1", "p = y\ny += 1", "p = x\n\nx += 1", "p = y\n\ny += 1"),
        pytest.param("a\n\nb", "a\nb\n", "a\nb\nc\n", "a\n\nb", "a\n\nb\nc\n", id="no final newline"),
        pytest.param("a\n\nb\n", "\na\nb", "z\na\nb", "a\n\nb", "z\na\n\nb", id="at the start"),
        pytest.param("z\n\n\na\n\nb\n\n\nc", "\na\nb\n", "", "\na\n\nb\n", "", id="blanks around it stay"),
        pytest.param("é = '猫'\n\nb", "é = '猫'\nb", "é = '犬'\nb", "é = '猫'\n\nb", "é = '犬'\n\nb", id="not ASCII"),
    ],
)
def test_the_edit_takes_the_spelling_of_the_file(file, old, new, exact_old, exact_new):
    assert with_exact_text(old, new, file) == (exact_old, exact_new)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        pytest.param('x = \\"a\\"\ny\nlog("\\"")  \n\n\nz', 'x = "a"\n\ny\nlog("\\"")  \n\n\nz', id="added lines"),
        pytest.param('log(\\"b\\")\nx = \\"a\\"\ny', 'log(\\"b\\")\nx = "a"\n\ny', id="even with the same fault"),
        pytest.param('x = \\"a\\"\n\n\ny', 'x = "a"\n\n\ny', id="blank lines of its own"),
        pytest.param('x = "say \\"b\\""\ny', 'x = "say \\"b\\""\n\ny', id="escapes that are meant"),
        pytest.param('p(\\"q\\")\nr', 'p(\\"q\\")\nr', id="a rewrite"),
        pytest.param("", "", id="a deletion"),
    ],
)
def test_what_is_new_stays_as_written(new, expected):
    assert with_exact_text('x = \\"a\\"\ny', new, 'x = "a"\n\ny\n') == ('x = "a"\n\ny', expected)


@pytest.mark.parametrize(
    ("file", "old"),
    [
        pytest.param("a\n\nb\n", "a\n\nb", id="exact already"),
        pytest.param("a\n\nb\na\nb\n", "a\nb", id="exact in another place"),
        pytest.param("a\n\nb\na \nb\n", "a\nb", id="two places"),
        pytest.param("a\n\na\n\na\n", "a\na", id="two places that overlap"),
        pytest.param("a\n\n  b\n", "a\nb", id="indentation"),
        pytest.param("a\n\n\tb\n", "a\n    b", id="tabs"),
        pytest.param("a = 1\n\nb", "a=1\nb", id="inner space"),
        pytest.param("a b\n", "a\nb", id="a line break for a space"),
        pytest.param("ab\n", "a ", id="a space that is not trailing"),
        pytest.param("a\n\n  b\n", "a\n    ", id="the next line's indentation"),
        pytest.param("ab a", "a\n", id="two places without its last break"),
        pytest.param("a\n\nB\n", "a\nb", id="case"),
        pytest.param("f('a')", 'f(\\"a\\")', id="other quotes"),
        pytest.param('f("\\"a")', 'f(""a")', id="a missing backslash"),
        pytest.param("a.b", "a\\.b", id="a backslash before no quote"),
        pytest.param("a\n# note\nb", "a\nb", id="a dropped line"),
        pytest.param("a\nb", "\n\n", id="only space"),
        pytest.param("", "a", id="nothing read"),
        pytest.param("a" * 30_000 + "\n\nb", "a" * 30_000 + "\nb", id="too long"),
    ],
)
def test_anything_else_changes_nothing(file, old):
    assert with_exact_text(old, "new", file) is None


def loosely(text):
    """The same leniency, written another way."""
    lines = (line.rstrip(" \t\r") for line in re.sub(r"""\\+(?=["'`])""", "", text).split("\n"))
    return "\n".join(filter(None, lines))


scraps = st.lists(st.sampled_from(["a", "b", " ", "\t", "\n", "\n", "\r\n", '"', "\\", '\\"']), max_size=14).map(
    "".join
)
lines = st.lists(st.sampled_from(["x", "f(", ")", " = ", '"', "'", "猫"]), max_size=5).map("".join)
breaks = st.sampled_from(["\n", "\n\n", "  \n", "\n \n\n", "\r\n"])


@st.composite
def faulty_copies(draw):
    """The lines of a passage as the file has them, and as a model copied them."""
    passage = [f"{'  ' * draw(st.integers(0, 2))}line{n}_{draw(lines)};" for n in range(draw(st.integers(2, 6)))]
    escape = draw(st.sampled_from(["", "\\", "\\\\"]))
    exact = [line + draw(breaks) for line in passage] + ["end"]
    copied = [re.sub("[\"']", lambda quote: escape + quote[0], line) + draw(breaks) for line in passage] + ["end"]
    assume(exact != copied)
    return exact, copied


@seeded
@given(faulty_copies(), scraps, scraps)
def test_a_faulty_copy_is_found_and_an_empty_edit_stays_empty(passage, before, after):
    exact, copied = map("".join, passage)
    assert with_exact_text(copied, copied, f"{before}\n{exact}{after}") == (exact, exact)


@seeded
@given(faulty_copies(), st.data())
def test_added_lines_are_never_altered(passage, data):
    exact, copied = passage
    at = data.draw(st.integers(0, len(exact) - 1))
    added = f"added {data.draw(scraps)};{data.draw(breaks)}"
    old, new = "".join(copied), "".join([*copied[:at], added, *copied[at:]])
    assert with_exact_text(old, new, "".join(exact))[1] == "".join([*exact[:at], added, *exact[at:]])


@seeded
@given(faulty_copies())
def test_a_rename_changes_only_the_name(passage):
    exact, copied = map("".join, passage)
    assert with_exact_text(copied, copied.replace("line1", "row"), exact) == (exact, exact.replace("line1", "row"))


@seeded
@given(faulty_copies())
def test_a_passage_that_stands_twice_is_left_alone(passage):
    exact, copied = map("".join, passage)
    assert with_exact_text(copied, "new", f"{exact}\n{exact}") is None


@settings(seeded, max_examples=400)
@given(scraps, st.data(), scraps)
def test_whatever_the_text_a_mend_is_in_the_file_and_differs_only_by_the_faults(file, data, new):
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(file))] * 2)))
    old = re.sub(
        r'\n|"|^|$', lambda piece: data.draw(st.sampled_from(["", "\\", " ", "\n"])) + piece[0], file[start:end]
    )
    new = data.draw(st.sampled_from([new, old + new, new + old]))
    if mended := with_exact_text(old, new, file):
        assert file.count(mended[0]) == 1
        assert loosely(mended[0]) == loosely(old)
        assert loosely(mended[1]) == loosely(new)
