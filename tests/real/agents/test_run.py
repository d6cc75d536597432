"""`callmend run` with the agents that need more than a base URL."""

import secrets
from dataclasses import replace

import pytest

from tests.real.agents.agents import AGENTS

KNOWN = ["claude", "codex", "opencode", "qwen"]
ELSEWHERE = "http://127.0.0.1:1/v1"  # nothing listens there


def own_set_up(agent):
    return AGENTS[agent].launch(ELSEWHERE, "hosted")


@pytest.fixture
def reads(run, project):
    """Has the agent read a file, by a call written as text. Returns the models that it asked for."""

    def reads(agent, launch, *flags):
        (file := project / "notes.txt").write_text(secret := secrets.token_hex(8))
        outcome = run(agent, AGENTS[agent].read(str(file)).bare_json(), launch=launch, proxy=flags)
        assert (outcome.exit_code, secret in outcome.results) == (0, True)
        return {request["model"] for request in outcome.requests}

    return reads


@pytest.mark.parametrize("agent", KNOWN)
def test_an_agent_that_was_never_set_up_gets_the_engines_model(reads, capfd, agent):
    assert reads(agent, replace(own_set_up(agent), files={})) == {"scripted"}
    assert "1 call recovered" in capfd.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("agent", KNOWN)
def test_the_users_own_set_up_is_overridden_and_left_as_it_was(reads, tmp_path, agent):
    launch = own_set_up(agent)
    assert reads(agent, launch, "--model", "chosen", "--api-key", "the-proxys-key") == {"chosen"}
    for name in launch.files:
        assert "chosen" not in (tmp_path / "home" / name).read_text()


@pytest.mark.parametrize(
    ("agent", "flags"),
    [
        ("claude", "--model chosen"),
        ("codex", "-m chosen"),
        ("codex", "-c model=chosen"),
        ("opencode", "-m callmend/chosen"),
    ],
)
def test_the_agents_own_flags_still_count(reads, agent, flags):
    launch = own_set_up(agent)
    assert reads(agent, replace(launch, command=f"{launch.command} {flags}")) == {"chosen"}
