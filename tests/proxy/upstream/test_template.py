"""Probes of a template, through the proxy: when they are sent, and what the model then sees."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chat import QUESTION, READ, WAYS, WEATHER, bare, tool
from tests.support.templates import Refusal, Template, as_llama_server, as_ollama

WHOLE = WAYS[0]
BLIND = Template(tools="never")


def generations(engine):
    return [seen for seen in engine.chats if "_debug_render_only" not in seen.body]


@pytest.mark.parametrize(
    ("template", "keeps_tools"),
    [
        (BLIND, False),
        (Template(tools="beside the last message", system="beside the last message"), True),
        (Template(calls="never"), True),
        (Template(calls="without text"), True),
        (Template(shows_results=False), True),
        (Template(refuses=".s|uu|tu", refuses_long_ids=True), True),
    ],
)
def test_the_model_sees_its_whole_task_from_one_request(engine, proxy, way, template, keeps_tools):
    as_ollama(engine, template)
    made, result = way.exchange(READ, "RESULT", "call_with_a_long_id")
    rules, note = ({"role": "system", "content": word} for word in ("RULES", "NOTE"))
    way.ask(proxy, messages=[rules, *QUESTION, made | {"content": "PROSE"}, result, note])
    (sent,) = generations(engine)
    prompt = template(sent.body)
    parts = ["Does get_weather", "RULES", "Lisbon", "PROSE", "notes.txt", "RESULT", "NOTE"]
    assert [part for part in parts if part not in prompt] == []
    assert ("tools" in sent.body) == keeps_tools


@pytest.mark.parametrize("template", [Template(), Template(tools="beside the last message", calls="without text")])
def test_a_request_that_the_template_shows_whole_keeps_its_bytes(engine, proxy, template):
    as_llama_server(engine, template)
    WHOLE.ask(proxy)
    assert engine.chats[0].raw == json.dumps(WHOLE.request()).encode()


def test_only_the_first_turn_of_a_shape_is_probed_and_a_plain_chat_never(engine, proxy):
    rendered = as_llama_server(engine, Template(calls="never"))

    def is_probed(messages, **fields):
        rendered.clear()
        WHOLE.ask(proxy, messages=messages, **fields)
        return bool(rendered)

    assert not is_probed(QUESTION, tools=None)
    assert is_probed(QUESTION)
    assert not is_probed(QUESTION + WHOLE.exchange(READ, "notes"))
    assert is_probed(QUESTION * 2)
    assert not is_probed(QUESTION * 2)


def test_a_correction_is_shown_whole_though_the_request_had_no_text_beside_a_call(engine, proxy):
    template = Template(calls="without text")
    as_llama_server(engine, template)
    engine.says({"text": "Let me look.", "calls": [("open_it", {"path": "a"})]}, {"calls": [READ]})
    assert WHOLE.ask(proxy).calls == [READ]
    assert 'Let me look.\n<do>open_it {"path": "a"}</do>' in template(engine.chats[1].body)


def test_the_thought_behind_a_corrected_call_reaches_the_client_and_so_the_next_prompt(engine, proxy, way):
    engine.says({"reasoning": "Hm.", "calls": [("open_it", {"path": "a"})]}, {"reasoning": "I see.", "calls": [READ]})
    got = way.ask(proxy)
    assert (got.reasoning, got.calls) == ("Hm.\n\nI see.", [READ])


def test_beside_native_tools_past_calls_have_the_tags_that_ollamas_parser_reads(engine, proxy):
    as_ollama(engine, Template(calls="never"))
    engine.answers("/api/show", {"modelfile": "FROM x\nPARSER qwen3"})
    WHOLE.ask(proxy, model="qwen3", messages=QUESTION + WHOLE.exchange(READ, "notes"))
    assert engine.chats[-1].body["messages"][1]["content"].startswith("<tool_call>")


@pytest.mark.parametrize("prints_schema", [False, True])
def test_a_correction_gets_no_schema_that_would_cost_the_prompt_cache(engine, proxy, prints_schema):
    def template(request):
        return (json.dumps(request.get("response_format")) if prints_schema else "") + Template()(request)

    as_llama_server(engine, template)
    engine.says({"calls": [("open_it", {"path": "a"})]}, {"calls": [READ]})
    assert WHOLE.ask(proxy).calls == [READ]
    assert ("response_format" in engine.chats[1].body) is not prints_schema


def test_a_refusal_of_roles_leaves_the_schemas_as_they_are(engine, proxy):
    as_llama_server(engine, Template(refuses=".s"))
    strict = tool("get_weather", {"city": "string"})
    strict["function"]["parameters"]["properties"]["city"]["pattern"] = "^[A-Z]"
    WHOLE.ask(proxy, tools=[strict], messages=[*QUESTION, {"role": "system", "content": "NOTE"}])
    (sent,) = engine.chats
    assert (sent.body["tools"], [message["role"] for message in sent.body["messages"]]) == ([strict], ["user"])


@pytest.mark.parametrize(("system", "role"), [("in place", "system"), ("only the first", "user")])
def test_a_chat_without_tools_keeps_a_late_system_message(engine, proxy, system, role):
    as_llama_server(engine, Template(system=system))
    WHOLE.ask(proxy, tools=None, messages=[*QUESTION, {"role": "system", "content": "NOTE"}])
    last = engine.chats[0].body["messages"][-1]
    assert (last["role"], last["content"].endswith("NOTE")) == (role, True)


def test_ollamas_template_is_shown_the_developers_role_as_it_would_get_it(engine, proxy):
    as_ollama(engine, Template())
    WHOLE.ask(proxy, messages=[{"role": "developer", "content": "RULES"}, *QUESTION])
    assert engine.chats[-1].body["messages"] == [{"role": "system", "content": "RULES"}, *QUESTION]


def test_a_templates_long_preamble_counts_towards_ollamas_context(engine, proxy):
    as_ollama(engine, lambda request: "Be good. " * 2000 + Template()(request))
    engine.answers("/api/show", {"parameters": ""})
    WHOLE.ask(proxy)
    assert engine.chats[-1].body["options"]["num_ctx"] == 16384


def test_an_engine_that_fails_every_probe_gets_the_request_as_it_came(engine, proxy):
    as_ollama(engine, Template(refuses="."))
    WHOLE.ask(proxy)
    assert "tools" in generations(engine)[0].body


def test_one_failed_probe_is_not_taken_for_the_templates_refusal(engine, proxy):
    crashes = [Refusal("the runner crashed")]

    def template(request):
        if "call_sample" in json.dumps(request) and crashes:
            raise crashes.pop()
        return Template()(request)

    as_llama_server(engine, template)
    messages = QUESTION + WHOLE.exchange(READ, "notes", "call_with_a_long_id")
    WHOLE.ask(proxy, messages=messages)
    assert (crashes, engine.chats[0].body["messages"]) == ([], messages)


def test_an_outage_in_the_midst_of_the_probes_leaves_no_verdict(engine, proxy, monkeypatch):
    monkeypatch.setattr("callmend.proxy.upstream.cache.DOUBT_SECONDS", 0)
    rendered = as_llama_server(engine, lambda request: Template(refuses="." if len(rendered) > 1 else None)(request))
    WHOLE.ask(proxy)
    as_llama_server(engine, Template())
    WHOLE.ask(proxy)
    assert [seen.body for seen in engine.chats] == [WHOLE.request()] * 2


def test_an_engine_that_is_loading_leaves_no_verdict(engine, proxy):
    as_llama_server(engine, BLIND)
    engine.answers("/apply-template", {"error": "Loading model"}, 503)
    WHOLE.ask(proxy)
    as_llama_server(engine, BLIND)
    WHOLE.ask(proxy)
    assert ["tools" in seen.body for seen in engine.chats] == [True, False]


def test_concurrent_requests_share_one_examination(engine, serve):
    rendered = as_llama_server(engine, BLIND)
    WHOLE.ask(serve())
    for_one_request = len(rendered)
    proxy = serve()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(WHOLE.ask, [proxy] * 6))
    assert len(rendered) == 2 * for_one_request
    assert not any("tools" in seen.body for seen in engine.chats)


def test_a_turn_does_not_wait_for_a_stalled_probe(engine, proxy, monkeypatch):
    """The probe is answered only after the turn, so a turn that waited for it would never end."""
    turn_is_over = threading.Event()
    as_ollama(engine, lambda request: turn_is_over.wait() and "blind")
    WHOLE.ask(proxy, tools=None)
    monkeypatch.setattr("callmend.proxy.upstream.cache.PATIENCE_SECONDS", 0.05)
    engine.says({"calls": [WEATHER]})
    try:
        assert WHOLE.ask(proxy).calls == [WEATHER]
    finally:
        turn_is_over.set()


def test_the_probe_loads_the_model_with_the_requests_options(engine, proxy):
    rendered = as_ollama(engine, Template())
    WAYS[2].ask(proxy, options={"num_ctx": 9000})
    assert {json.dumps(request["options"]) for request in rendered} == {'{"num_ctx": 9000, "num_predict": 1}'}


@pytest.mark.parametrize(("mode", "template"), [("native", BLIND), ("prompt", Template())])
def test_the_setting_overrides_the_probe(engine, serve, mode, template):
    rendered = as_ollama(engine, template)
    WHOLE.ask(serve(models={"m": {"tools": mode}}))
    assert ("tools" in engine.chats[-1].body, rendered) == (mode == "native", [])


def test_a_blind_model_is_left_free_to_call_or_not(engine, proxy, way):
    as_ollama(engine, BLIND)
    engine.says(bare(WEATHER))
    tools = [tool(name, {"city": "string"}) for name in ("get_weather", "read", "bash")]
    assert way.ask(proxy, tools=tools).calls == [WEATHER]
    assert not engine.chats[-1].body.keys() & {"tools", "format", "response_format"}


def test_a_verdict_goes_when_another_model_takes_the_name(engine, proxy, monkeypatch):
    monkeypatch.setattr("callmend.proxy.upstream.model._IDENTITY_SECONDS", 60)
    for path, template in (("blind.gguf", BLIND), ("able.gguf", Template())):
        as_llama_server(engine, template, path)
        WHOLE.ask(proxy)
    assert ["tools" in seen.body for seen in engine.chats] == [False, True]
