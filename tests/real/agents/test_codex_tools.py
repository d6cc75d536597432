"""Codex has two kinds of tool that Chat Completions lacks, and it may ask for a WebSocket."""

import shlex
from dataclasses import replace

import pytest

from tests.real.agents.agents import AGENTS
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


def test_a_model_that_is_not_offered_the_patch_tool_patches_through_the_shell(run, project):
    run("codex", Call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{PATCH}\nEOF"}).bare_json())
    assert (project / "new.py").read_text() == f"{TEXT}\n"


def test_a_tool_in_an_additional_tools_item_runs(run):
    outcome = run("codex", Call("exec", {"input": "text(1234 * 5678)"}).bare_json(), model="gpt-6-sol")
    assert str(1234 * 5678) in outcome.results


def test_codex_tries_a_websocket_once_and_goes_on_over_http(run, project, capfd):
    """Its built-in provider prefers a WebSocket, and a user may point that provider at the proxy."""
    launch = AGENTS["codex"].launch("http://127.0.0.1:1/v1", "scripted")
    script = f'exec {launch.command} -c model_provider=openai -c openai_base_url="$OPENAI_BASE_URL" "$0"'
    launch = replace(launch, command=shlex.join(["sh", "-c", script]), env={"CODEX_API_KEY": "none"})
    run("codex", Call("exec_command", {"cmd": "touch made.txt"}).bare_json(), launch=launch)
    assert (project / "made.txt").exists()
    assert "Reconnecting" not in capfd.readouterr().err
