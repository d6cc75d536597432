"""Telling engines apart, finding a blind template, and what each engine's profile changes in a request."""

import asyncio
import json
from urllib.parse import unquote

import pytest

from callmend.bench.doctor.visit import visiting
from callmend.settings import Settings
from tests.support.chat import HTTP, QUESTION, TOOLS, WAYS, WEATHER, tool
from tests.support.engine import CHAT, OLLAMA, chat_whole

WHOLE = WAYS[0]


def lists(engine, *names, **fields):
    engine.answers("/v1/models", {"data": [{"id": name} | fields for name in names]})


def mlx(engine, *names):
    lists(engine, *names, object="model", created=1)


def counts(engine, tokens_in):
    """The engine counts a probe's prompt with `tokens_in(request)`. Returns the list of those probes."""
    probes = []

    def count(exchange):
        probes.append(exchange.asked)
        exchange.json(chat_whole({}, "length", 1) | {"usage": {"prompt_tokens": tokens_in(exchange.asked)}})

    engine.count = count
    return probes


def blind(request):
    return len(json.dumps(request["messages"])) // 4


@pytest.mark.parametrize(
    ("tokens_in", "is_native"),
    [
        (blind, False),
        (lambda request: len(json.dumps(request)) // 4, True),
        (lambda request: 0, True),
        (lambda request: None, True),
    ],
    ids=["blind", "sighted", "made-up counts", "no counts"],
)
def test_a_blind_template_is_found_by_counting_once(engine, proxy, tokens_in, is_native):
    lists(engine, "m")
    probes = counts(engine, tokens_in)
    WHOLE.ask(proxy)
    assert {(probe["model"], probe["max_tokens"]) for probe in probes} == {("m", 1)}
    probes.clear()
    for way in WAYS:
        way.ask(proxy)
    assert (["tools" in seen.body for seen in engine.chats], probes) == ([is_native] * 5, [])


def test_no_count_empties_the_cache_of_a_conversation_whose_calls_the_engine_parsed(engine, proxy):
    lists(engine, "m")
    probes = counts(engine, blind)
    WHOLE.ask(proxy, messages=QUESTION + 2 * WHOLE.exchange(WEATHER, "mild", "call_0"))
    assert (probes, "tools" in engine.chats[0].body) == ([], True)


def test_koboldcpp_is_not_taken_for_ollama(engine, proxy):
    lists(engine, "m", owned_by="koboldcpp")
    engine.answers("/api/version", {"version": "0.7.0"})
    assert WAYS[2].ask(proxy).content == "Hello."
    assert [seen.path for seen in engine.chats] == [CHAT]


def test_vllm_renders_its_template_with_no_generation(engine, proxy):
    lists(engine, "m", owned_by="vllm")
    probes = counts(engine, blind)
    engine.answers("/tokenize", {"tokens": [7, 8]})
    engine.routes["/detokenize"] = lambda exchange: exchange.json({"prompt": f"no tools in {exchange.asked['tokens']}"})
    WHOLE.ask(proxy)
    assert ("tools" in engine.chats[0].body, probes) == (False, [])


@pytest.mark.parametrize("named", [{}, {"model": "org/m", "adapters": "/lora", "draft_model": "org/small"}])
def test_a_probe_of_mlx_lm_names_the_same_model_as_the_request(engine, proxy, named):
    mlx(engine, "org/other", "org/m")
    probes = counts(engine, blind)
    HTTP.post(proxy + CHAT, json={"messages": QUESTION, "tools": TOOLS} | named)
    assert [probe.keys() - {"messages", "tools", "max_tokens"} for probe in probes] == [named.keys()] * 4
    assert all(probe[key] == value for probe in probes for key, value in named.items())


@pytest.mark.parametrize(("own", "sent"), [({}, 32768), ({"max_tokens": 9}, 9), ({"max_completion_tokens": 9}, None)])
def test_mlx_lm_gets_a_limit_where_the_client_sets_none(engine, proxy, own, sent):
    engine.answers("/health", {"status": "ok"})
    WHOLE.ask(proxy, **own)
    assert engine.chats[0].body.get("max_tokens") == sent


@pytest.mark.parametrize(
    ("listed", "served"),
    [(["a/b"], ["a/b"]), (["a/b", "/models/c"], ["/models/c"]), (["a/b", "a/c"], ["default_model"])],
)
def test_of_mlx_lms_downloads_the_one_that_it_serves_is_picked(engine, listed, served):
    async def models():
        async with visiting(Settings(upstream=engine.url)) as doctor:
            return await doctor.chat_models()

    mlx(engine, *listed)
    assert asyncio.run(models()) == served


def llama_swap(engine):
    """It runs "a", and has "org/b" too. Returns a function that lists the requests that would load a model."""
    lists(engine, "a", "org/b", owned_by="llama-swap")
    engine.answers("/api/version", {"version": "v170", "commit": "0", "build_date": "0"})
    engine.answers("/running", {"running": [{"model": "a", "state": "ready"}]})
    for model in ("a", "org%2Fb"):
        engine.answers(f"/upstream/{model}/props", {"default_generation_settings": {"n_ctx": 9000}})
        engine.answers(f"/upstream/{model}/apply-template", {"prompt": "no tools here"})
    return lambda: [unquote(seen.path) for seen in engine.seen if seen.path.startswith("/upstream/")]


def test_llama_swap_is_not_taken_for_ollama_and_its_template_is_probed(engine, proxy):
    loads = llama_swap(engine)
    assert WAYS[2].ask(proxy, model="org/b").content == "Hello."
    assert [(seen.path, "tools" in seen.body) for seen in engine.chats] == [(CHAT, False)]
    assert set(loads()) == {"/upstream/org/b/apply-template"}


def test_no_probe_makes_llama_swap_load_another_model(engine, proxy):
    loads = llama_swap(engine)
    WHOLE.ask(proxy, model="a/unlisted")
    shown = [HTTP.post(f"{proxy}/api/show", json={"model": model}).json()["model_info"] for model in ("a", "org/b")]
    assert [info.get("callmend.context_length") for info in shown] == [9000, None]
    assert loads() == ["/upstream/a/props"]


def test_ollama_gets_references_written_out_and_other_tools_as_they_are(engine, serve, way):
    place = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    schema = {"type": "object", "properties": {"to": {"$ref": "#/$defs/Place"}}, "$defs": {"Place": place}}
    engine.answers("/api/version", {"version": "0.24.0"})
    way.ask(
        serve(tools="native"), tools=[*TOOLS, {"type": "function", "function": {"name": "go", "parameters": schema}}]
    )
    *others, written_out = engine.chats[0].body["tools"]
    assert (others, written_out["function"]["parameters"]["properties"]) == (TOOLS, {"to": place})


def test_ollama_gets_a_limit_and_an_effort_in_words_that_it_knows(engine, serve):
    engine.answers("/api/version", {"version": "0.24.0"})
    proxy = serve(tools="native")
    WHOLE.ask(proxy, max_completion_tokens=3)
    WHOLE.ask(proxy, reasoning_effort="minimal", options={"num_ctx": 9000})
    limited, thinking = engine.chats
    assert (limited.body["max_tokens"], thinking.path, thinking.body["think"]) == (3, OLLAMA, "low")


def test_llama_server_gets_only_the_named_tool_and_must_call_it(engine, proxy):
    engine.answers("/props", {"chat_template": "..."})
    engine.says({"calls": [WEATHER]})
    WHOLE.ask(
        proxy, tools=[tool("other", {}), *TOOLS], tool_choice={"type": "function", "function": TOOLS[0]["function"]}
    )
    assert [(seen.body["tools"], seen.body["tool_choice"]) for seen in engine.chats] == [(TOOLS[:1], "required")]


PREFILLED = {"model": "m", "max_tokens": 9, "messages": [*QUESTION, {"role": "assistant", "content": "It is"}]}


@pytest.mark.parametrize(("path", "is_continued"), [("/v1/messages", True), (OLLAMA, True), (CHAT, False)])
def test_vllm_continues_a_prefill_where_the_clients_api_would(engine, proxy, path, is_continued):
    lists(engine, "m", owned_by="vllm")
    HTTP.post(proxy + path, json=PREFILLED)
    assert engine.chats[0].body.get("continue_final_message", False) == is_continued


@pytest.mark.parametrize("said", ["It is mild.", " mild."])
def test_llama_servers_repeat_of_a_prefill_is_removed_for_a_messages_client(engine, proxy, said):
    engine.answers("/props", {"chat_template": "..."})
    engine.says(said)
    assert HTTP.post(f"{proxy}/v1/messages", json=PREFILLED).json()["content"][0]["text"] == " mild."
    assert HTTP.post(proxy + CHAT, json=PREFILLED).json()["choices"][0]["message"]["content"] == said
