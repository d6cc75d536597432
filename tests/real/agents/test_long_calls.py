"""A long call streams to the agent before callmend knows how it ends. Only a whole one may run."""

from dataclasses import replace

import pytest

from tests.real.agents.agents import own_set_up
from tests.real.agents.engine import Call

TEXT = "".join(f'line_{number} = "é"\n' for number in range(400))


def write(agent, path):
    if agent == "codex":
        added = "".join(f"+{line}\n" for line in TEXT.splitlines())
        return Call("apply_patch", {"input": f"*** Begin Patch\n*** Add File: {path.name}\n{added}*** End Patch"})
    if agent == "claude":
        return Call("Write", {"file_path": str(path), "content": TEXT})
    return Call("write", {"path": str(path), "content": TEXT})


@pytest.mark.parametrize("is_cut_off", [False, True])
@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_a_long_write_runs_only_if_it_is_whole(run, project, agent, is_cut_off):
    launch = own_set_up(agent)
    if agent == "claude":
        launch = replace(launch, command="claude --permission-mode=acceptEdits -p")
    path = project / "long.py"
    outcome = run(agent, replace(write(agent, path), is_cut_off=is_cut_off), launch=launch)
    assert outcome.requests
    written = path.read_text(encoding="utf-8") if path.exists() else None
    assert written == (None if is_cut_off else TEXT)
