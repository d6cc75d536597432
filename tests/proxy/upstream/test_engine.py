"""What is known of an engine, and what its refusals change in a request."""

import json
import re
import threading

import pytest

from tests.support.chat import HTTP, QUESTION, WAYS, WEATHER, bare
from tests.support.engine import CHAT, OLLAMA


@pytest.mark.parametrize("version", [None, "0.11.4"])
def test_an_engine_that_cannot_render_is_sent_no_extra_chat(engine, proxy, version):
    engine.answers("/api/version", {"version": version})
    WAYS[0].ask(proxy)
    assert len(engine.chats) == 1


@pytest.mark.parametrize(
    "refusal", ["library/m does not support tools", '"auto" tool choice requires --enable-auto-tool-choice']
)
def test_a_rejection_of_tools_costs_one_more_request(engine, proxy, way, refusal):
    def script(exchange):
        if "tools" in exchange.asked:
            return exchange.refuse(400, refusal)
        shown = json.dumps([m["content"] for m in exchange.asked["messages"] if m["role"] != "tool"])
        return exchange.say(bare(WEATHER) if re.search("Does get_weather.*Porto.*RESULT", shown) else "Blind.")

    engine.script = script
    messages = QUESTION + way.exchange(("get_weather", {"city": "Porto"}), "RESULT")
    assert [way.ask(proxy, messages=messages, model=model).calls for model in "aab"] == [[WEATHER]] * 3
    assert [seen.body["model"] for seen in engine.chats if "tools" in seen.body] == ["a", "a", "b"]
    assert len(engine.chats) == 6


def test_native_mode_passes_a_refusal_of_tools_on(engine, serve, way):
    engine.says(lambda exchange: exchange.refuse(400, "m does not support tools"))
    assert (way.ask(serve(tools="native")).status, len(engine.chats)) == (400, 1)


def test_ids_are_shortened_once_a_mistral_template_refuses_them(engine, proxy, way):
    def script(exchange):
        _, made, result = exchange.asked["messages"]
        if not re.fullmatch("[A-Za-z0-9]{9}", result["tool_call_id"]):
            return exchange.refuse(500, "Tool call IDs should be alphanumeric strings with length 9!")
        return exchange.say(str(made["tool_calls"][0]["id"] == result["tool_call_id"]))

    engine.script = script
    messages = QUESTION + way.exchange(WEATHER, "mild", "call_a_very_long_id")
    assert [way.ask(proxy, messages=messages).content for _ in range(2)] == ["True"] * 2
    assert engine.chats[2].raw == engine.chats[5].raw


@pytest.mark.parametrize(("written", "sent"), [("", {}), ('{"city": "Li', {}), ("{'city': 'Lisbon'}", WEATHER[1])])
def test_broken_arguments_in_the_history_are_mended(engine, proxy, way, written, sent):
    history = way.exchange(WEATHER, "mild")
    history[0]["tool_calls"][0]["function"]["arguments"] = written
    way.ask(proxy, messages=QUESTION + history)
    arguments = engine.chats[0].body["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert (arguments if way.is_ollama else json.loads(arguments)) == sent


def test_a_named_choice_that_lm_studio_refuses_becomes_required(engine, proxy):
    refusal = "Invalid tool_choice type: 'object'. Supported string values: none, auto, required"
    engine.says(lambda exchange: exchange.json({"error": refusal}, 400), {"calls": [WEATHER]})
    assert WAYS[0].ask(proxy, tool_choice={"type": "function", "function": {"name": "get_weather"}}).calls == [WEATHER]
    assert (engine.chats[1].body["tool_choice"], len(engine.chats[1].body["tools"])) == ("required", 1)


@pytest.mark.parametrize(
    ("status", "error"),
    [(400, "invalid reasoning value"), (500, "Failed to parse input at pos 0: does not support tools")],
)
def test_one_failed_request_does_not_change_the_next(engine, proxy, status, error):
    engine.says(lambda exchange: exchange.refuse(status, error), "Hi.")
    for effort in ("minimal", "high"):
        WAYS[0].ask(proxy, reasoning_effort=effort)
    assert engine.chats[-1].body == WAYS[0].request(reasoning_effort="high")


def test_a_healthy_turn_does_not_wait_for_the_list_of_models(engine, proxy, monkeypatch):
    monkeypatch.setattr("callmend.proxy.upstream.model._IDENTITY_SECONDS", 0)
    engine.answers("/v1/models", {"data": [{"id": "m", "root": "a"}]})
    WAYS[0].ask(proxy)
    is_asked, turn_is_over = threading.Event(), threading.Event()
    engine.routes["/v1/models"] = lambda exchange: (is_asked.set(), turn_is_over.wait(), exchange.json({}))
    try:
        assert WAYS[0].ask(proxy).content == "Hello."
        assert is_asked.wait(20)
    finally:
        turn_is_over.set()


def test_llama_cpp_python_is_asked_nothing_while_it_answers(engine, proxy, monkeypatch):
    """That would end the stream, so it is not recognised anew in the background."""
    monkeypatch.setattr("callmend.proxy.upstream.engine._PROFILE_SECONDS", 0)
    engine.answers("/v1/models", {"data": [{"id": "m", "owned_by": "me"}]})
    for _ in range(2):
        WAYS[0].ask(proxy, tools=None)
    paths = [seen.path for seen in engine.seen]
    assert paths == 2 * ["/v1/models", "/api/version", "/props", CHAT]


def test_one_clients_wrong_key_teaches_nothing_about_the_engine(engine, proxy):
    def models(exchange):
        if exchange.headers["Authorization"] != "Bearer right":
            return exchange.refuse(401, "bad key")
        return exchange.json({"data": [{"id": "m", "owned_by": "vllm"}]})

    engine.routes["/v1/models"] = models
    for key in ("wrong", "right"):
        WAYS[0].ask(proxy, {"Authorization": f"Bearer {key}"})
    assert ["return_token_ids" in seen.body for seen in engine.chats] == [False, True]


def test_the_router_is_asked_about_one_model_without_loading_it(engine, proxy):
    engine.answers("/props", {"role": "router"})
    WAYS[0].ask(proxy, model="org/m:Q4")
    assert "/props?model=org%2Fm%3AQ4&autoload=false" in [seen.path for seen in engine.seen]


def test_llama_cpp_python_gets_a_schema_in_its_own_field(engine, proxy):
    engine.answers("/v1/models", {"data": [{"id": "m", "owned_by": "me"}]})
    shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "array"}}}
    WAYS[0].ask(proxy, tools=None, response_format=shape)
    assert engine.chats[0].body["response_format"] == {"type": "json_object", "schema": {"type": "array"}}


def test_lm_studio_never_gets_a_schema_beside_tools(engine, proxy):
    engine.answers("/api/v0/models", {"data": []})
    engine.says("Done.", bare(WEATHER))
    assert WAYS[0].ask(proxy, tool_choice="required").calls == [WEATHER]
    assert engine.chats[1].body.keys() & {"tools", "response_format"} == {"response_format"}


def test_a_translated_request_samples_as_the_modelfile_says(engine, proxy):
    engine.answers("/api/version", {"version": "0.24.0"})
    engine.answers("/api/show", {"parameters": "temperature    0.2"})
    for own in ({}, {"temperature": 0.5}):
        HTTP.post(f"{proxy}/v1/responses", json={"model": "m", "input": "Hi"} | own)
    assert [(seen.body["temperature"], seen.body["top_p"]) for seen in engine.chats] == [(0.2, 0.9), (0.5, 0.9)]


@pytest.mark.parametrize(("capabilities", "effort"), [(["completion"], None), (["completion", "thinking"], "high")])
def test_a_translated_effort_reaches_only_a_model_that_can_think(engine, proxy, capabilities, effort):
    engine.answers("/api/version", {"version": "0.24.0"})
    engine.answers("/api/show", {"capabilities": capabilities})
    HTTP.post(f"{proxy}/v1/responses", json={"model": "m", "input": "Hi", "reasoning": {"effort": "high"}})
    assert [seen.body.get("reasoning_effort") for seen in engine.chats] == [effort]


@pytest.mark.parametrize(
    ("version", "path", "switch"), [("0.12.3", OLLAMA, "think"), ("0.24.0", CHAT, "reasoning_effort")]
)
def test_ollama_stops_thinking_in_the_way_of_its_version(engine, serve, version, path, switch):
    engine.answers("/api/version", {"version": version})
    engine.says({"reasoning": "Hm.", "finish": "length"}, "Mild.")
    assert WAYS[0].ask(serve(tools="native")).content == "Mild."
    assert (engine.chats[1].path, engine.chats[1].body[switch]) == (path, False if switch == "think" else "none")
