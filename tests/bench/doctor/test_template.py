import json

import pytest

from tests.bench.doctor.kit import as_ollama, examine, makes_the_call
from tests.support.engine import chat_whole

JSON_CALL = '{"name": "NAME", "arguments": ARGS}'


def flaws(checkup):
    tasks = [task.as_json() for task in checkup.template.flawed_tasks]
    return [(task["agents"], defect["problem"], defect["step"]) for task in tasks for defect in task["defects"]]


@pytest.mark.parametrize(
    ("call", "generation", "wrapper"),
    [
        (f"<tool_call>\n{JSON_CALL}", "", "<tool_call>"),
        (f"<tool_call>\n{JSON_CALL}", "<think>\n", "<tool_call>"),
        (f"<think>\n\n</think>\n<tool_call>{JSON_CALL}", "", "<tool_call>"),
        ("<tool_call>\n<function=NAME>ARGS", "", "<tool_call> <function="),
        (JSON_CALL, "", ""),
        ("", "", None),
        (f"[TOOL_CALLS] [{JSON_CALL}]", "", "[TOOL_CALLS]"),
        ("<|channel|>commentary to=functions.NAME<|message|>ARGS", "", "<|channel|>commentary to=functions."),
    ],
)
async def test_the_wrapper_is_read_from_the_rendered_prompt(engine, call, generation, wrapper):
    as_ollama(engine, call=call, generation=generation)
    assert (await examine(engine)).template.wrapper == wrapper


@pytest.mark.parametrize(
    ("flaw", "agents", "problem", "step", "verdict"),
    [
        ("hides_tools_after_result", "every agent", "hides-tools", 2, "hidden-tools"),
        ("hides_call_beside_text", "beside a call", "hides-call", 2, "hidden-tools"),
        ("refuses_two_users", "Codex", "refuses", 1, "native"),
        ("gathers_system_messages", "Claude Code", "moves-text", 3, "native"),
        ("dumps_tools", "every agent", "dumps-tools", 1, "native"),
    ],
)
async def test_a_flaw_is_named_once_with_its_step_and_its_agents(engine, flaw, agents, problem, step, verdict):
    as_ollama(engine, **{flaw: True})
    checkup = await examine(engine)
    ((found_for, *found),) = flaws(checkup)
    assert (agents in found_for, found, checkup.verdict) == (True, [problem, step], verdict)


async def test_a_model_that_passes_the_trial_still_needs_callmend_if_an_agents_task_would_fail(engine):
    as_ollama(engine, refuses_two_users=True)
    checkup = await examine(engine)
    assert checkup.diagnosis.endswith("In some tasks, the template refuses the conversation.")
    assert checkup.fixes()[0].startswith("Point your agent at callmend, which rewrites")


async def test_a_rewrite_is_offered_even_if_the_model_misses_the_trial(engine):
    as_ollama(engine, lambda exchange: exchange.say("Sunny."), hides_tools_after_result=True)
    first, second = (await examine(engine)).fixes()
    assert (first[:20], second[:28]) == ("No mode got the call", "Point your agent at callmend")


@pytest.mark.parametrize("dumps_tools", [False, True])
async def test_a_go_struct_in_place_of_a_schema_gets_a_fix(engine, dumps_tools):
    as_ollama(engine, dumps_tools=dumps_tools)
    checkup = await examine(engine)
    assert checkup.template.as_json()["garbles_schemas"] == dumps_tools
    assert ("{{ json .Function }}" in checkup.fixes()[-1]) == dumps_tools


async def test_json_holds_each_defect_with_its_request_its_prompt_and_the_rewrite(engine):
    as_ollama(engine, hides_call_beside_text=True)
    template = (await examine(engine)).as_json("")["template"]
    assert [template[key] for key in ("definitions", "calls", "results", "refuses_tools")] == [True, False, True, False]
    (task,) = [task for task in template["tasks"] if task["defects"]]
    (defect,) = task["defects"]
    assert defect["detail"] in json.dumps(defect["request"])
    assert defect["detail"] not in defect["prompt"]
    assert (len(task["rewrites"]), task["remaining"]) == (1, [])


@pytest.mark.parametrize("counts_tools", [False, True])
async def test_counts_of_tokens_can_show_a_flaw_but_never_that_there_is_none(engine, counts_tools):
    def script(exchange):
        asked = exchange.asked
        if asked.get("max_tokens") != 1:
            return makes_the_call(exchange)
        shown = [asked["messages"], counts_tools and asked["tools"]]
        return exchange.json(
            chat_whole({"content": ""}, "length", 1) | {"usage": {"prompt_tokens": len(json.dumps(shown).split())}}
        )

    engine.answers("/v1/models", {"data": [{"id": "m"}]})
    engine.routes["/v1/chat/completions"] = script
    template = (await examine(engine)).as_json("")["template"]
    shown = template and [template[key] for key in ("definitions", "calls", "results")]
    assert shown == (None if counts_tools else [False, None, None])
