import json

import pytest

from callmend.bench.doctor.visit import visiting
from callmend.settings import Settings
from tests.bench.doctor.kit import CALL, ChatTemplate, as_ollama, examine, makes_the_call
from tests.support.chat import bare


def calls_if_told(exchange):
    is_told = "get_weather" in json.dumps(exchange.asked["messages"])
    exchange.say(bare(CALL) if is_told else "It is sunny.")


def refuses_tools(exchange):
    return exchange.refuse(400, "m does not support tools") if "tools" in exchange.asked else calls_if_told(exchange)


async def test_a_healthy_model_needs_nothing(engine):
    as_ollama(engine)
    checkup = await examine(engine)
    assert (checkup.verdict, checkup.context, checkup.template.dropped) == ("native", 32768, [])
    assert checkup.template.wrapper == "<tool_call>"
    assert [fix[:14] for fix in checkup.fixes()] == ["None is needed"]


@pytest.mark.parametrize(
    ("part", "name", "reply"),
    [("hides_tools", "tool definitions", calls_if_told), ("hides_results", "tool results", makes_the_call)],
)
async def test_each_part_that_a_template_drops_is_named(engine, part, name, reply):
    as_ollama(engine, reply, **{part: True})
    checkup = await examine(engine)
    assert (checkup.verdict, checkup.diagnosis) == ("hidden-tools", f"The template silently drops {name}.")
    assert (checkup.direct.is_right, checkup.mended.is_right) == (reply is makes_the_call, True)
    assert "callmend, which rewrites the requests" in checkup.fixes()[0]


async def test_a_refusal_is_understood_on_an_engine_that_shows_no_template(engine):
    engine.script = refuses_tools
    checkup = await examine(engine)
    assert (checkup.verdict, checkup.direct.status, checkup.mended.is_right) == ("hidden-tools", 400, True)


async def test_a_setting_that_stands_in_the_way_is_named(engine):
    engine.script = refuses_tools
    checkup = await examine(engine, models={"m": {"tools": "native"}})
    assert (checkup.verdict, checkup.mended.status) == ("hidden-tools", 400)
    assert checkup.fixes()[0].startswith('Remove tools = "native"')


async def test_llama_server_is_asked_in_its_own_way(engine):
    engine.answers("/props", {"chat_template": "...", "default_generation_settings": {"n_ctx": 2048}})
    engine.routes["/apply-template"] = lambda exchange: exchange.json({"prompt": ChatTemplate()(exchange.asked)})
    engine.says(bare(CALL))
    checkup = await examine(engine)
    assert (checkup.verdict, checkup.context, checkup.template.wrapper) == ("lost-call", 2048, "<tool_call>")
    assert "--ctx-size" in checkup.fixes()[1]


@pytest.mark.parametrize("reply", ["It is sunny.", {"calls": [("get_weather", {"city": "Rome"})]}])
async def test_a_model_that_misses_the_call_is_not_passed(engine, reply):
    engine.says(reply)
    checkup = await examine(engine)
    assert (checkup.verdict, checkup.template, checkup.context) == ("no-call", None, None)
    assert (list(checkup.modes), checkup.fixes()[0][:20]) == (["native", "guided", "prompt"], "No mode got the call")


async def test_the_other_modes_are_tried_before_the_model_is_blamed(engine):
    engine.script = lambda exchange: exchange.say(bare(CALL) if "response_format" in exchange.asked else "Sunny.")
    checkup = await examine(engine)
    assert {mode: trial.is_right for mode, trial in checkup.modes.items()} == {
        "native": False,
        "guided": True,
        "prompt": False,
    }
    assert checkup.diagnosis == "The model makes the right call only in another mode."
    assert checkup.fixes()[0].startswith('Set tools = "guided"')


async def test_no_mode_is_tried_on_an_engine_that_is_overloaded(engine):
    engine.says(lambda exchange: exchange.refuse(429, "busy"))
    checkup = await examine(engine)
    assert (checkup.verdict, checkup.modes, len(engine.chats)) == ("error", {}, 2)


async def test_a_refusal_that_callmend_cures_is_told_from_a_lost_call(engine):
    engine.script = lambda e: e.refuse(500, "template error") if "tools" in e.asked else calls_if_told(e)
    checkup = await examine(engine)
    assert (checkup.verdict, checkup.fixes()) == ("lost-call", ["Point your agent at callmend."])
    assert checkup.diagnosis.startswith("The engine rejects the request")


@pytest.mark.parametrize(
    ("trained", "settings", "most", "advice"),
    [
        (131072, {}, 32768, []),
        (131072, {"max_context": 8192}, 8192, ["Raise callmend's max_context, which is 8192."]),
        (131072, {"max_context": 0}, None, ["Raise callmend's max_context, which is 0."]),
        (8192, {}, 8192, ["This model was trained for 8192, so give them another."]),
    ],
)
async def test_ollamas_context_is_a_fault_only_where_callmend_cannot_raise_it(engine, trained, settings, most, advice):
    as_ollama(engine, context=4096)
    engine.answers("/api/show", {"model_info": {"general.architecture": "x", "x.context_length": trained}})
    checkup = await examine(engine, **settings)
    assert (checkup.most_context, [fix.partition(". ")[2] for fix in checkup.fixes()[1:]]) == (most, advice)


async def test_the_settings_of_a_running_proxy_neither_block_the_trial_nor_record_it(engine, tmp_path):
    engine.says(bare(CALL))
    record = tmp_path / "turns.jsonl"
    serving = {"port": engine.server_port, "api_key": "for-clients", "record": record, "observe": True}
    checkup = await examine(engine, upstream_key="for-the-engine", **serving)
    assert checkup.mended.is_right
    assert not record.exists()
    assert {seen.headers["Authorization"] for seen in engine.seen} == {"Bearer for-the-engine"}


async def test_embedding_models_are_left_out(engine):
    as_ollama(engine, calls_if_told)
    engine.answers("/v1/models", {"data": [{"id": "completion"}, {"id": "embedding"}]})
    engine.routes["/api/show"] = lambda exchange: exchange.json({"capabilities": [exchange.asked["model"]]})
    async with visiting(Settings(upstream=engine.url)) as doctor:
        assert await doctor.chat_models() == ["completion"]
