"""Codex has two kinds of tool that Chat Completions lacks."""

import pytest

from tests.real.agents.engine import Call

FORMS = [Call.bare_json, Call.pseudo_code, Call.qwen_xml, Call.native]
TEXT = 'print("one\\ttwo")'
PATCH = f"*** Begin Patch\n*** Add File: new.py\n+{TEXT}\n*** End Patch"


@pytest.mark.parametrize("name", ["goals__get_goal", "goals.get_goal", "get_goal"])
@pytest.mark.parametrize("form", [Call.bare_json, Call.native])
def test_a_namespaced_tool_runs_by_any_of_its_names(run, form, name):
    outcome = run("codex", form(Call(name, {})))
    assert '"goal":' in outcome.results


@pytest.mark.parametrize("form", FORMS)
def test_a_free_form_patch_is_applied(run, project, form):
    run("codex", form(Call("apply_patch", {"input": PATCH})), model="gpt-5.5")  # offered only to models that it knows
    assert (project / "new.py").read_text() == f"{TEXT}\n"
