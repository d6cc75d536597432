import pytest

from tests.real.agents.engine import Call

BEFORE = 'def greet(name):\n    text = "Hello, " + name\n\n    return text\n'
AFTER = BEFORE.replace("greet", "welcome")


def faulty(text):
    return text.replace("\n\n", "\n").replace('"', '\\"')


@pytest.mark.parametrize(("flags", "expected"), [(("--mend-edits",), AFTER), ((), BEFORE)], ids=["on", "off"])
def test_pi_makes_a_repeated_edit_only_with_the_mend(run, project, flags, expected):
    (project / "app.py").write_text(BEFORE)
    edit = Call("edit", {"path": "app.py", "edits": [{"oldText": faulty(BEFORE), "newText": faulty(AFTER)}]})
    outcome = run("pi", Call("read", {"path": "app.py"}), edit, edit, proxy=flags)
    assert "Could not find" in outcome.results
    assert (project / "app.py").read_text() == expected
