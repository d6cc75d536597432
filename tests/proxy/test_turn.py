"""A turn, through real sockets, on both wires, streamed and whole."""

import json
import logging
import re
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest

from callmend.parsers import Scanner
from callmend.proxy import client
from callmend.turn.gate import engine_calls
from tests.support.chat import HTTP, QUESTION, READ, WAYS, WEATHER, Way, bare, events, read, tagged
from tests.support.engine import CHAT, OLLAMA, chat_whole

STREAMS = [way for way in WAYS if way.stream]


def test_a_call_written_as_text_becomes_a_call(engine, proxy, way):
    engine.says(f"I will look it up.\n{tagged(WEATHER)}\nIt is sunny.")
    got = way.ask(proxy)
    assert (got.content.strip(), got.calls) == ("I will look it up.", [WEATHER])
    assert got.finish == ("stop" if way.is_ollama else "tool_calls")
    assert got.tokens == (100, 20)


def test_recovered_calls_have_the_strict_shape(engine, proxy, way):
    engine.says(f"{tagged(WEATHER)}\n{tagged(READ)}")
    calls = way.ask(proxy).tool_calls + way.ask(proxy).tool_calls
    assert len({call["id"] for call in calls}) == 4
    assert all(re.fullmatch("[A-Za-z0-9]{9}", call["id"]) for call in calls)
    if way.is_ollama:
        assert calls[1]["function"] == {"index": 1, "name": "read_file", "arguments": READ[1]}
    else:
        function = {"name": "read_file", "arguments": '{"path":"notes.txt"}'}
        assert calls[1] == {"index": 1, "id": calls[1]["id"], "type": "function", "function": function}


@pytest.mark.parametrize("reply", [{"text": "Mild,", "reasoning": "Hm."}, {"text": "Sets are {1, 2}; a < b."}])
def test_a_healthy_turn_is_sent_once_and_comes_back_the_same(engine, proxy, way, reply):
    engine.says(reply)
    body = json.dumps(way.request(seed=2**70, novel=[1.0]), indent=3).encode()
    through = HTTP.post(proxy + way.path + "?a=%2F", content=body, headers={"Authorization": "Bearer k", "X-A": "b"})
    (seen,) = engine.chats
    assert (seen.raw, seen.path) == (body, way.path + "?a=%2F")
    assert (seen.headers["Authorization"], seen.headers["X-A"]) == ("Bearer k", "b")
    assert read(through) == way.ask(engine.url)
    assert way.stream or through.content == way.post(engine.url).content


def test_the_engines_own_valid_call_passes_as_it_is(engine, proxy, way):
    engine.says({"calls": [WEATHER, READ]})
    whole = Way(way.path, stream=False).ask(engine.url)
    assert way.ask(proxy) == whole


def test_the_engines_damaged_call_is_mended(engine, proxy, way):
    engine.says({"calls": [("get_weather", {"city": "Lisbon", "days": "3"})]})
    got = way.ask(proxy)
    assert got.calls == [("get_weather", {"city": "Lisbon", "days": 3})]
    assert got.tool_calls[0]["id"] == "call_0"


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_that_the_engine_cut_off_is_not_passed_on(engine, proxy, stream):
    engine.says({"calls": [("read_file", '{"path": "/ho')], "finish": "length"})
    got = Way(CHAT, stream).ask(proxy)
    assert (got.calls, got.finish, len(engine.chats)) == ([], "length", 1)


def test_beside_the_engines_call_only_marked_text_counts(engine, proxy, way):
    talk = "I will call:\n\nget_weather(city='Lisbon, PT')"
    engine.says({"text": talk, "calls": [WEATHER]}, {"text": tagged(READ) + tagged(WEATHER), "calls": [WEATHER]})
    first, second = way.ask(proxy), way.ask(proxy)
    assert (first.content, first.calls) == (talk, [WEATHER])
    assert (second.content, second.calls) == ("", [READ, WEATHER])


def test_a_call_stuck_in_reasoning_is_recovered(engine, proxy, way):
    engine.says({"reasoning": f"The tool fits.\n{tagged(WEATHER)}"})
    assert way.ask(proxy).calls == [WEATHER]
    assert len(engine.chats) == 1


@pytest.mark.parametrize("fields", [{"tools": []}, {"tool_choice": "none"}])
def test_nothing_is_scanned_where_no_call_is_wanted(engine, proxy, way, fields):
    engine.says(bare(WEATHER))
    assert way.post(proxy, **fields).content == way.post(engine.url, **fields).content


def test_one_call_is_kept_where_parallel_calls_are_off(engine, proxy, way):
    engine.says(f"{bare(WEATHER)}\n{bare(READ)}")
    assert way.ask(proxy, parallel_tool_calls=False).calls == [WEATHER]


def test_a_named_tool_choice_admits_no_other_tool(engine, proxy, way):
    choice = {"type": "function", "function": {"name": "read_file"}}
    engine.says(f"{tagged(WEATHER)}\n{tagged(READ)}", bare(WEATHER))
    assert way.ask(proxy, tool_choice=choice).calls == [READ]
    got = way.ask(proxy, tool_choice=choice)
    assert (got.content, got.calls) == (bare(WEATHER), [])


@pytest.mark.parametrize("stream", [False, True])
def test_each_choice_is_scanned_on_its_own(engine, proxy, stream):
    texts = ["Probably mild, but I cannot be sure.".ljust(80), bare(WEATHER).ljust(80)]

    def script(exchange):
        if not stream:
            choices = [chat_whole({"content": t}, "stop", 1)["choices"][0] | {"index": i} for i, t in enumerate(texts)]
            return exchange.json({"choices": choices})
        frames = [exchange.chunk(i, content=t[at : at + 4]) for at in range(0, 80, 4) for i, t in enumerate(texts)]
        frames += [exchange.chunk(i, "stop") for i in (1, 0)]
        return exchange.send(b"".join(frames) + b"data: [DONE]\n\n", content_type=exchange.stream_type)

    engine.script = script
    response = Way(CHAT, stream).post(proxy, n=2)
    prose, call = read(response, 0), read(response, 1)
    assert (prose.content, prose.calls, prose.finish) == (texts[0], [], "stop")
    assert (call.content, call.calls, call.finish) == ("", [WEATHER], "tool_calls")


@pytest.mark.parametrize("way", STREAMS, ids=str)
def test_prose_arrives_while_the_engine_still_writes(engine, proxy, way):
    arrived, in_time = threading.Event(), []

    def script(exchange):
        exchange.open_stream()
        exchange.write("It will be mild, and then it will rain. ")
        in_time.append(arrived.wait(10))
        exchange.wfile.write(exchange.ending())

    engine.script = script
    with HTTP.stream("POST", proxy + way.path, json=way.request()) as response:
        for line in response.iter_lines():
            if "mild" in line:
                arrived.set()
    assert in_time == [True]


def test_ollamas_chat_streams_by_default(engine, proxy):
    response = HTTP.post(proxy + OLLAMA, json={"model": "m", "messages": QUESTION})
    assert response.headers["content-type"] == "application/x-ndjson"
    assert [line["done"] for line in events(response.text)] == [False, False, True]


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_client_that_leaves_stops_the_engine(engine, proxy, way):
    begun, stopped = threading.Event(), threading.Event()

    def script(exchange):
        begun.set()
        if exchange.is_hung_up_on():
            stopped.set()

    engine.script = script
    with closing(HTTPConnection(proxy.removeprefix("http://"))) as connection:
        connection.request("POST", way.path, json.dumps(way.request()))
        assert begun.wait(10)
    assert stopped.wait(10)


@pytest.mark.parametrize(
    ("path", "beat"),
    [(CHAT, '"content":""'), (OLLAMA, '"content":""'), ("/v1/responses", "in_progress"), ("/v1/messages", "ping")],
)
def test_a_silent_engine_is_covered_by_empty_chunks_and_never_by_comments(engine, proxy, monkeypatch, path, beat):
    monkeypatch.setattr(client, "BEAT_SECONDS", 0.02)
    enough = threading.Event()

    def script(exchange):
        exchange.open_stream()
        exchange.wfile.write(b"" if exchange.is_ollama else b": ping\n\n")
        enough.wait(10)
        exchange.write("Late.")
        exchange.wfile.write(exchange.ending())

    engine.script, text = script, ""
    with HTTP.stream("POST", proxy + path, json={"model": "m", "messages": QUESTION, "stream": True}) as response:
        for line in response.iter_lines():
            assert not line.startswith(":")
            text += line
            if text.count(beat) > 6:
                enough.set()
    assert text.partition("Late.")[0].count(beat) > 6


def test_a_whole_answer_to_a_request_for_a_stream_is_streamed(engine, proxy):
    engine.says(lambda exchange: exchange.json(chat_whole({"content": bare(WEATHER)}, "stop", 5)))
    response = Way(CHAT, stream=True).post(proxy)
    assert read(response).calls == [WEATHER]
    assert response.text.endswith("data: [DONE]\n\n")


@pytest.mark.parametrize(("owner", "name"), [(Scanner, "feed"), (Scanner, "finish"), (engine_calls, "fit_calls")])
def test_a_bug_in_mending_lets_the_engines_reply_through(engine, proxy, way, monkeypatch, caplog, owner, name):
    monkeypatch.setattr(owner, name, lambda *_, **__: 1 / 0)
    engine.says({"text": f"Looking.\n{tagged(READ)}", "calls": [WEATHER]})
    got = way.ask(proxy)
    assert (got.content, got.calls) == (f"Looking.\n{tagged(READ)}", [WEATHER])
    assert "ZeroDivisionError" in caplog.text


def test_held_text_past_the_limit_is_released_as_it_is(engine, serve, way):
    text = bare(("read_file", {"path": "x" * 500}))
    engine.says(text)
    got = way.ask(serve(max_held_chars=200))
    assert (got.content, got.calls) == (text, [])


def test_settings_by_model(engine, serve, way):
    proxy = serve(models={"careful*": {"marked_only": "get_*"}})
    engine.says(bare(WEATHER))
    assert way.ask(proxy).calls == [WEATHER]
    assert way.ask(proxy, model="Careful:7b").calls == []


def test_one_log_line_a_turn_without_the_prompt(engine, proxy, caplog):
    caplog.set_level(logging.INFO, "callmend")
    engine.says(bare(WEATHER))
    WAYS[0].ask(proxy, {"Authorization": "Bearer secret"}, model="m\n\x1b[2J")
    (line,) = caplog.messages
    assert re.fullmatch(r"turn=\w+ model='m\\n\\x1b\[2J' api=openai outcome=recovered rule=[\w-]+ .*", line)
