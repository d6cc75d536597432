"""Fitting Ollama's context."""

import json
from types import SimpleNamespace

import openai
import pytest

from tests.support.chat import QUESTION, TOOLS, WAYS, WEATHER
from tests.support.engine import CHAT, OLLAMA

OVERFLOW = "the input length exceeds the context length"


def saying(words):
    return [{"role": "user", "content": "word " * words}]


@pytest.fixture
def ollama(engine):
    """An Ollama whose tokens are words. It cuts in silence unless it is told not to."""

    def start(default=4096, trained=131072, memory=10**6, tokens_per_word=1, reply=None):
        def script(exchange):
            asked = exchange.asked
            context = asked.get("options", {}).get("num_ctx", default) if exchange.is_ollama else default
            if asked.get("_debug_render_only"):
                return exchange.json({"_debug_info": {"rendered_template": json.dumps(asked)}})
            if context > memory:
                return exchange.refuse(500, "model requires more system memory than is available")
            if json.dumps(asked).count("word") * tokens_per_word <= context:
                return exchange.say(**reply or {"text": f"Read in {context}."})
            return exchange.refuse(400, OVERFLOW) if asked.get("truncate") is False else exchange.say("Cut.")

        engine.script = script
        engine.answers("/api/version", {"version": "0.24.0"})
        engine.answers("/api/show", {"model_info": {"general.architecture": "x", "x.context_length": trained}})
        engine.answers("/api/ps", {"models": [{"name": "m:latest", "context_length": default}]})

    return start


@pytest.mark.parametrize(
    ("engine_has", "settings", "words", "context"),
    [
        ({}, {}, 5000, 16384),
        ({}, {}, 20000, 32768),
        ({"trained": 8192}, {}, 5000, 8192),
        ({}, {"max_context": 6000}, 5000, 6000),
        ({"default": 65536}, {}, 40000, 65536),
        ({"memory": 9000}, {}, 5000, 8192),
        ({"tokens_per_word": 4}, {}, 5000, 32768),
    ],
)
def test_a_long_conversation_is_read_whole(ollama, serve, way, engine_has, settings, words, context):
    ollama(**engine_has)
    assert way.ask(serve(**settings), messages=saying(words)).content == f"Read in {context}."


def test_a_short_request_keeps_its_bytes_until_the_context_has_been_raised(engine, ollama, proxy):
    ollama()
    got = [WAYS[0].ask(proxy, tools=None, messages=saying(words)).content for words in (10, 5000, 10)]
    assert got == ["Read in 4096.", "Read in 16384.", "Read in 16384."]
    assert [seen.path for seen in engine.chats] == [CHAT, OLLAMA, OLLAMA]
    assert engine.chats[0].body == WAYS[0].request(tools=None, messages=saying(10))


@pytest.mark.parametrize(("engine_has", "words"), [({}, 40000), ({"memory": 4096}, 5000)])
def test_what_does_not_fit_is_an_overflow_error(ollama, proxy, way, engine_has, words):
    ollama(**engine_has)
    response = way.post(proxy, messages=saying(words))
    assert (response.status_code, OVERFLOW in response.text) == (400, True)
    assert way.is_ollama or response.json()["error"]["code"] == "context_length_exceeded"


@pytest.fixture
def loading(engine, ollama, monkeypatch):
    """An Ollama that loads the model anew for each change of length. `loads` lists those lengths."""
    monkeypatch.setattr("callmend.proxy.upstream.context._FRESH_SECONDS", 0)
    state = SimpleNamespace(default=4096, loaded=None, loads=[])

    def load(exchange):
        context = exchange.asked.get("options", {}).get("num_ctx", state.default)
        if context != state.loaded:
            state.loaded = context
            state.loads.append(context)
        return engine.script(exchange) if exchange.is_ollama else exchange.json({"done": True})

    def running(exchange):
        exchange.json({"models": [{"name": "m:latest", "context_length": state.loaded}] if state.loaded else []})

    ollama(default=10**6)
    engine.routes |= {OLLAMA: load, "/api/generate": load, "/api/ps": running}
    return state


def test_a_new_proxy_uses_the_model_as_an_earlier_one_loaded_it(loading, serve):
    for _ in range(2):
        WAYS[2].ask(serve(), messages=saying(5000))
    assert loading.loads == [4096, 16384]


def test_a_model_that_ollama_has_unloaded_is_loaded_only_once(loading, proxy):
    for _ in range(2):
        loading.loaded = None
        loading.loads.clear()
        WAYS[2].ask(proxy, messages=saying(5000))
    assert loading.loads == [16384]


@pytest.mark.parametrize(
    ("before", "after", "words", "loaded"), [(4096, 131072, 50000, 131072), (65536, 4096, 5000, 16384)]
)
def test_a_restart_of_ollama_with_another_default_is_noticed(loading, proxy, before, after, words, loaded):
    loading.default = before
    WAYS[2].ask(proxy, messages=saying(5000))
    loading.default = after
    loading.loaded = None
    assert (WAYS[2].ask(proxy, messages=saying(words)).status, loading.loaded) == (200, loaded)


def test_a_lack_of_memory_lowers_the_context_for_that_request_alone(engine, ollama, proxy):
    for memory, context in ((9000, 8192), (10**6, 16384)):
        ollama(memory=memory)
        assert WAYS[0].ask(proxy, messages=saying(5000)).content == f"Read in {context}."


def test_a_plain_chat_that_outgrows_the_context_goes_on_as_it_would_directly(ollama, proxy, way):
    ollama()
    assert way.ask(proxy, tools=None, messages=saying(40000)).content == "Cut."


def test_the_clients_own_length_wins(ollama, proxy, way):
    ollama()
    assert way.ask(proxy, messages=saying(5000), options={"num_ctx": 9000}).content == "Read in 9000."
    assert way.ask(proxy, messages=saying(5000), options={"num_ctx": 3000}).content == "Cut."


@pytest.mark.parametrize(("settings", "fields"), [({"max_context": 0}, {}), ({}, {"truncate": True})])
def test_fitting_can_be_switched_off(ollama, serve, settings, fields):
    ollama()
    assert WAYS[2].ask(serve(**settings), messages=saying(5000), **fields).content == "Cut."


def test_the_official_client_cannot_tell_that_its_request_went_another_way(engine, ollama, proxy):
    ollama(reply={"text": "On it.", "reasoning": "Hm.", "calls": [WEATHER, ("read_file", {"path": "a"})]})
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [*saying(5000), *WAYS[0].exchange(WEATHER, "mild"), {"role": "user", "content": [image]}, *QUESTION]
    asked = {"model": "m", "messages": messages, "tools": TOOLS, "max_tokens": 7, "stop": "X", "seed": 3}
    chat = openai.OpenAI(base_url=f"{proxy}/v1", api_key="none").chat.completions
    whole = chat.create(**asked)
    chunks = list(chat.create(**asked, stream=True, stream_options={"include_usage": True}))

    choice = whole.choices[0]
    assert (choice.message.content, choice.message.reasoning, choice.finish_reason) == ("On it.", "Hm.", "tool_calls")
    assert json.loads(choice.message.tool_calls[0].function.arguments) == WEATHER[1]
    calls = [call for chunk in chunks for c in chunk.choices for call in c.delta.tool_calls or ()]
    assert [(call.index, call.function.name) for call in calls] == [(0, "get_weather"), (1, "read_file")]
    assert whole.usage.total_tokens == chunks[-1].usage.total_tokens == 120

    sent = engine.chats[-1].body
    options = {"temperature": 1, "top_p": 1, "seed": 3, "stop": ["X"], "num_predict": 7, "num_ctx": 16384}
    assert (sent["options"], sent["tools"], sent["messages"][3]["images"]) == (options, TOOLS, ["AAAA"])
    assert sent["messages"][1]["tool_calls"][0]["function"]["arguments"] == WEATHER[1]
    assert sent["messages"][2]["tool_name"] == "get_weather"
