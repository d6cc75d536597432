"""Each file holds a fresh secret, which can reach the engine only if the agent really reads it."""

import secrets

import pytest

from callmend.proxy.client import BEAT_SECONDS
from tests.real.agents.agents import AGENTS
from tests.real.agents.engine import Call

AS_TEXT = [Call.bare_json, Call.pseudo_code, Call.qwen_xml]


def forms_that_ran(run, project, agent, forms, **options):
    secret = {form: secrets.token_hex(8) for form in forms}
    replies = []
    for form in forms:
        file = project / f"{form.__name__}.txt"
        file.write_text(f"{secret[form]}\n")
        replies.append(form(AGENTS[agent].read(str(file))))
    outcome = run(agent, *replies, **options)
    assert outcome.exit_code == 0
    return [form for form in forms if secret[form] in outcome.results]


@pytest.mark.parametrize("agent", AGENTS)
def test_every_call_runs_through_callmend(run, project, agent):
    forms = [*AS_TEXT, Call.native]
    assert forms_that_ran(run, project, agent, forms) == forms


@pytest.mark.parametrize("form", AS_TEXT)
@pytest.mark.parametrize("agent", sorted(AGENTS.keys() - {"claude"}))  # the engine does not speak Messages
def test_only_the_native_call_runs_without_callmend(run, project, agent, form):
    assert forms_that_ran(run, project, agent, [Call.native, form], proxy=None) == [Call.native]


@pytest.mark.parametrize("agent", ["codex", "claude"])
def test_it_works_when_the_engine_refuses_a_late_system_message(run, project, agent):
    forms = [Call.bare_json, Call.native]
    assert forms_that_ran(run, project, agent, forms, refuses_late_system=True) == forms


@pytest.mark.parametrize("agent", ["codex", "claude", "crush"])  # one for each API; an SSE comment would crash Crush
def test_heartbeats_during_a_held_call_do_no_harm(run, project, agent):
    assert forms_that_ran(run, project, agent, [Call.bare_json], stall=2 * BEAT_SECONDS + 1) == [Call.bare_json]


def test_qwen_runs_a_call_in_the_style_of_its_own_prompt(run, project):
    assert forms_that_ran(run, project, "qwen", [Call.narrated]) == [Call.narrated]
