"""Probes, and what is learned from refusals."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from callmend.adapters.rewrite.prompt import written_call
from callmend.proxy.upstream.capabilities import SharedCache
from tests.support.chat import HTTP, QUESTION, READ, WAYS, WEATHER, bare
from tests.support.engine import ollama_whole


def ollama(engine, render):
    """An Ollama whose template is `render(request)`. Returns the list of its probes."""
    probes = []

    def script(exchange):
        if not exchange.asked.get("_debug_render_only"):
            return exchange.say(bare(WEATHER))
        probes.append(exchange.asked)
        if (prompt := render(exchange.asked)) is None:
            return exchange.refuse(500, "the runner crashed")
        return exchange.json({"_debug_info": {"rendered_template": prompt}})

    engine.answers("/api/version", {"version": "0.24.0"})
    engine.script = script
    return probes


def dropping(*parts):
    def render(request):
        messages = [m for m in request["messages"] if m["role"] not in parts and not m.keys() & set(parts)]
        return json.dumps([messages, None if "tools" in parts else request["tools"]])

    return render


@pytest.mark.parametrize(("lost", "native"), [("", True), ("tools", False), ("tool_calls", False), ("tool", False)])
def test_a_template_that_drops_anything_gets_tools_in_the_prompt(engine, proxy, way, lost, native):
    probes = ollama(engine, dropping(lost))
    assert [way.ask(proxy).calls for _ in range(2)] == [[WEATHER]] * 2
    assert ("tools" in engine.chats[-1].body, len(probes), len(engine.chats)) == (native, 1, 3)


def test_a_probe_that_fails_means_native(engine, proxy):
    ollama(engine, lambda _: None)
    assert WAYS[0].ask(proxy).calls == [WEATHER]
    assert "tools" in engine.chats[-1].body


@pytest.mark.parametrize("version", [None, "0.11.4"])
def test_an_engine_that_cannot_render_is_sent_no_extra_chat(engine, proxy, version):
    engine.answers("/api/version", {"version": version})
    WAYS[0].ask(proxy)
    assert len(engine.chats) == 1


def test_concurrent_requests_share_one_probe(engine, proxy):
    go = threading.Event()
    probes = ollama(engine, lambda _: go.wait(10) and "blind")
    with ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(WAYS[0].ask, proxy) for _ in range(6)]
        time.sleep(0.2)
        go.set()
    assert [got.result().calls for got in asked] == [[WEATHER]] * 6
    assert len(probes) == 1


def test_the_probe_loads_the_model_with_the_requests_options(engine, proxy):
    probes = ollama(engine, dropping())
    WAYS[2].ask(proxy, options={"num_ctx": 9000})
    assert probes[0]["options"] == {"num_ctx": 9000, "num_predict": 1}


@pytest.mark.parametrize("raises_at_results", [False, True])
def test_llama_server_is_probed_through_apply_template(engine, proxy, raises_at_results):
    def apply(exchange):
        if raises_at_results and len(exchange.asked["messages"]) > 1:
            return exchange.refuse(500, "Conversation roles must alternate")
        return exchange.json({"prompt": "no tools here"})

    engine.answers("/props", {"chat_template": "..."})
    engine.routes["/apply-template"] = apply
    WAYS[0].ask(proxy)
    assert ["tools" in seen.body for seen in engine.chats] == [False]


@pytest.mark.parametrize(("mode", "native"), [("native", True), ("prompt", False)])
def test_the_setting_overrides_the_probe(engine, serve, mode, native):
    probes = ollama(engine, dropping("tools") if native else dropping())
    WAYS[0].ask(serve(models={"m": {"tools": mode}}))
    assert ("tools" in engine.chats[-1].body, probes) == (native, [])


@pytest.mark.parametrize(
    "refusal", ["library/m does not support tools", '"auto" tool choice requires --enable-auto-tool-choice']
)
def test_a_refusal_of_tools_is_remembered_for_the_model(engine, proxy, way, refusal):
    def script(exchange):
        if "tools" in exchange.asked:
            return exchange.refuse(400, refusal)
        shown = json.dumps([m["content"] for m in exchange.asked["messages"] if m["role"] != "tool"])
        return exchange.say(bare(WEATHER) if re.search("Does get_weather.*Porto.*RESULT", shown) else "Blind.")

    engine.script = script
    messages = QUESTION + way.exchange(("get_weather", {"city": "Porto"}), "RESULT")
    assert [way.ask(proxy, messages=messages, model=model).calls for model in "aab"] == [[WEATHER]] * 3
    assert [seen.body["model"] for seen in engine.chats if "tools" in seen.body] == ["a", "b"]


@pytest.mark.parametrize(
    ("parameters", "own", "kept"),
    [
        ('stop    "<|end|>"\nstop    "\\nUser:"\ntop_k    9', None, ["<|end|>", "\nUser:"]),
        ('stop    "<|end|>"', ["END"], ["END"]),
        (None, None, []),
        ("stop    unreadable", None, None),
    ],
)
def test_our_stops_replace_no_other(engine, serve, way, parameters, own, kept):
    engine.answers("/api/version", {"version": "0.9.0"})
    engine.answers("/api/show", {"parameters": parameters})
    way.ask(serve(tools="prompt"), **({"options": {"stop": own}} if way.is_ollama else {"stop": own}))
    sent = engine.chats[0].body.get("options", engine.chats[0].body)["stop"]
    ours = ["<function_call>\n" * 4, "</function_call>\n<function_call>", "</function_call>\n\n<function_call>"]
    assert sent == (None if kept is None else [*kept, *ours])


@pytest.mark.parametrize(
    ("text", "fields", "calls"),
    [
        (written_call(*READ) + "\n" + written_call(*WEATHER), {}, [READ]),
        (written_call(*READ) + "\n\n" + written_call(*WEATHER), {}, [READ]),
        (written_call(*READ) + "\n" + written_call(*WEATHER), {"parallel_tool_calls": True}, [READ, WEATHER]),
        (written_call(*READ) + "\nThen:\n" + "<function_call>\n" * 9 + bare(WEATHER), {}, [READ]),
    ],
)
def test_the_prompt_gets_one_call_a_turn_unless_more_are_asked_for(engine, serve, way, text, fields, calls):
    def script(exchange):
        stops = exchange.asked.get("options", exchange.asked)["stop"]
        exchange.say(min((text.partition(stop)[0] for stop in stops), key=len))

    engine.answers("/api/version", {"version": "0.9.0"})
    engine.answers("/api/show", {"parameters": ""})
    engine.script = script
    assert way.ask(serve(tools="prompt"), **fields).calls == calls


def test_native_mode_passes_a_refusal_of_tools_on(engine, serve, way):
    engine.says(lambda exchange: exchange.refuse(400, "m does not support tools"))
    assert (way.ask(serve(tools="native")).status, len(engine.chats)) == (400, 1)


def test_late_system_messages_are_merged_once_the_template_refuses_them(engine, proxy, way):
    def script(exchange):
        if any(m["role"] != "user" for m in exchange.asked["messages"][1:]):
            return exchange.refuse(500, "Jinja Exception: System message must be at the beginning.")
        return exchange.say(exchange.asked["messages"][0]["content"])

    engine.script = script
    messages = [{"role": "system", "content": "A"}, *QUESTION, {"role": "developer", "content": "B"}]
    assert [way.ask(proxy, messages=messages).content for _ in range(2)] == ["A\n\nB"] * 2
    assert len(engine.chats) == 3


def test_ids_are_shortened_once_a_mistral_template_refuses_them(engine, proxy, way):
    def script(exchange):
        _, made, result = exchange.asked["messages"]
        if not re.fullmatch("[A-Za-z0-9]{9}", result["tool_call_id"]):
            return exchange.refuse(500, "Tool call IDs should be alphanumeric strings with length 9!")
        return exchange.say(str(made["tool_calls"][0]["id"] == result["tool_call_id"]))

    engine.script = script
    messages = QUESTION + way.exchange(WEATHER, "mild", "call_a_very_long_id")
    assert [way.ask(proxy, messages=messages).content for _ in range(2)] == ["True"] * 2
    assert engine.chats[1].raw == engine.chats[2].raw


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


def test_a_refusal_that_we_cannot_help_is_passed_on_at_once(engine, proxy, way):
    engine.says(lambda exchange: exchange.refuse(400, "System message must be at the beginning."))
    assert (way.ask(proxy).status, len(engine.chats)) == (400, 1)


@pytest.mark.parametrize(
    ("tokens", "text", "warned"), [(4096, "Hi", True), (900, "Hi " * 20_000, True), (900, "Hi", False)]
)
def test_a_prompt_that_ollama_cut_is_reported(engine, proxy, caplog, tokens, text, warned):
    engine.answers("/api/version", {"version": "0.9.0"})
    other = {"name": "other:latest", "context_length": 512, "expires_at": "2026-01-01T10:00:00Z"}
    sharing = {"name": "same-weights:latest", "context_length": 4096, "expires_at": "2026-01-01T10:05:00Z"}
    engine.answers("/api/ps", {"models": [other, sharing]})
    engine.says(
        lambda exchange: exchange.json(ollama_whole({"content": "Hm."}, "stop", 5) | {"prompt_eval_count": tokens})
    )
    WAYS[2].ask(proxy, messages=[{"role": "user", "content": text}])
    for _ in range(500):
        if engine.seen[-1].path == "/api/ps" and (caplog.text or not warned):
            break
        time.sleep(0.01)
    HTTP.get(f"{proxy}/callmend/health")
    assert ("OLLAMA_CONTEXT_LENGTH" in caplog.text) == warned


async def test_verdicts_expire_and_are_bounded():
    verdicts, searches = SharedCache(), []

    async def get(name, seconds):
        async def search():
            searches.append(name)
            return name, seconds

        return await verdicts.get(name, search)

    for name, seconds in [("kept", 99), ("kept", 99), ("gone", 0), ("gone", 0)]:
        assert await get(name, seconds) == name
    assert searches == ["kept", "gone", "gone"]
    for number in range(1000):
        await get(str(number), 99)
    await get("kept", 99)
    assert searches[-1] == "kept"
