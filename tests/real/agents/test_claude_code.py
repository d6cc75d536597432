"""What Claude Code sends in a long session that Chat Completions has no place for."""

import json
from dataclasses import replace

from tests.real.agents.agents import own_set_up
from tests.real.agents.engine import Call

PDF = b"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 72 72]>> endobj
trailer <</Root 1 0 R>>
%%EOF
"""


def with_flags(flags):
    return replace(own_set_up("claude"), command=f"claude {flags} -p")


def test_the_session_goes_on_after_a_pdf(run, project):
    (project / "spec.pdf").write_bytes(PDF)
    (project / "notes.txt").write_text("The code is 4711.")
    reads = [Call("Read", {"file_path": str(project / name)}) for name in ("spec.pdf", "notes.txt")]
    outcome = run("claude", *reads, launch=own_set_up("claude"))
    assert (outcome.exit_code, "4711" in outcome.results) == (0, True)
    assert "(application/pdf) stood here" in json.dumps(outcome.requests[-1])


def test_the_model_hears_that_a_web_search_cannot_run(run):
    load, search = Call("ToolSearch", {"query": "select:WebSearch"}), Call("WebSearch", {"query": "tides"})
    outcome = run("claude", load, search, launch=with_flags("--allowedTools=WebSearch"))
    assert (outcome.exit_code, "a local engine cannot run" in outcome.results) == (0, True)


def test_nothing_for_anthropics_servers_reaches_the_engine(run):
    (request,) = run("claude", launch=with_flags("--permission-mode=auto")).requests
    assert "safeguards" not in request
    assert "DeferredToolPlaceholder" not in json.dumps(request["tools"])


def test_a_shell_command_still_needs_approval(run, project):
    outcome = run("claude", Call("Bash", {"command": "touch made.txt"}), launch=own_set_up("claude"))
    assert ("approval" in outcome.results, (project / "made.txt").exists()) == (True, False)


def test_a_mode_in_the_users_settings_counts(run, project):
    launch = replace(
        own_set_up("claude"), files={".claude/settings.json": {"permissions": {"defaultMode": "acceptEdits"}}}
    )
    run("claude", Call("Write", {"file_path": str(project / "made.txt"), "content": "done"}), launch=launch)
    assert (project / "made.txt").read_text() == "done"
