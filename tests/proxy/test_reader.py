"""Engines that fail, and values that JSON libraries get wrong."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.chat import HTTP, TOOLS, WAYS, WEATHER, Way, bare, events, read, tagged
from tests.support.engine import CHAT, PATIENCE, Engine, chat_whole

STREAMS = [way for way in WAYS if way.stream]


def test_an_engine_that_is_down_gives_502_and_may_come_back(engine, proxy, way):
    assert way.ask(proxy).content == "Hello."
    engine.stop()
    got = way.ask(proxy)
    assert (got.status, f"{engine.url} failed: nothing listens" in got.error) == (502, True)
    restarted = Engine(engine.server_port)
    try:
        assert way.ask(proxy).content == "Hello."
    finally:
        restarted.stop()


def test_an_engine_that_stalls_gives_504(engine, serve, way):
    engine.says(lambda exchange: exchange.is_hung_up_on())
    got = way.ask(serve(timeout=0.2))
    assert (got.status, engine.url in got.error) == (504, True)


def test_an_engine_error_keeps_its_status_text_and_headers(engine, proxy, way):
    engine.says(lambda exchange: exchange.send(b"slow down", 429, "text/plain", Retry_After="7"))
    response = way.post(proxy)
    assert (response.status_code, response.text, response.headers["retry-after"]) == (429, "slow down", "7")
    assert response.headers["content-type"] == "text/plain"


@pytest.mark.parametrize("way", STREAMS, ids=str)
@pytest.mark.parametrize("death", ["close", "reset", "garbage", "error", "stall"])
def test_a_stream_that_dies_gives_its_held_text_and_an_error_but_no_call(engine, serve, way, death):
    text, arrived = f"Let me look.\n{bare(WEATHER)}", threading.Event()

    def script(exchange):
        exchange.open_stream()
        exchange.write(text)
        if death == "garbage":
            exchange.wfile.write(b"data: \x00\x01 {{\n\n" + exchange.ending())
        elif death == "error":
            exchange.wfile.write(exchange.framed({"error": "out of memory"}))
        elif death == "stall":
            exchange.is_hung_up_on()
        elif death == "reset":
            arrived.wait(PATIENCE)  # a reset discards what has not been read
            exchange.reset()

    engine.script = script
    url = serve(timeout=3 if death == "stall" else 60)
    with HTTP.stream("POST", url + way.path, json=way.request()) as response:
        pieces = []
        for piece in response.iter_bytes():
            pieces.append(piece)
            if b"Let me look" in piece:
                arrived.set()
    got = read(httpx.Response(response.status_code, headers=response.headers, content=b"".join(pieces)))
    assert (got.content, got.calls, got.finish, len(engine.chats)) == (text, [], None, 1 + (death == "error"))
    assert "out of memory" in got.error if death == "error" else "engine" in got.error


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>",
        b'HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{"a":1}',
        b"SSH-2.0\r\n\r\n",
    ],
)
def test_garbage_is_an_error_that_names_the_upstream(engine, proxy, way, answer):
    engine.says(lambda exchange: exchange.wfile.write(answer))
    assert engine.url in way.ask(proxy).error


def test_a_pooled_connection_that_the_engine_closes_costs_nothing(engine, proxy, way):
    engine.says(lambda exchange: exchange.reset() if exchange.served > 1 else exchange.say("Fresh."))
    assert [way.ask(proxy).content for _ in range(3)] == ["Fresh."] * 3
    assert len(engine.chats) > 3


def test_a_request_that_resets_its_connection_is_sent_twice_at_most(engine, proxy):
    together = threading.Barrier(5)
    engine.says(lambda exchange: (together.wait(PATIENCE), exchange.say("Hi.")))
    with ThreadPoolExecutor(5) as pool:  # which leaves five connections in the proxy's pool
        list(pool.map(WAYS[0].ask, [proxy] * 5))
    engine.says(lambda exchange: exchange.reset())
    assert WAYS[0].ask(proxy).status == 502
    assert len(engine.chats) - 5 <= 2


def test_a_frame_past_the_limit_is_an_error_that_names_the_setting(engine, serve, way):
    def script(exchange):
        exchange.open_stream()
        exchange.write("x" * 5000)

    engine.script = script
    assert "max_frame_bytes" in way.ask(serve(max_frame_bytes=1000)).error


@pytest.mark.parametrize("ending", ["finish", "done"])
def test_a_stream_needs_only_one_of_its_two_endings(engine, proxy, ending):
    def script(exchange):
        exchange.open_stream()
        exchange.write(bare(WEATHER))
        exchange.wfile.write(exchange.chunk(finish="stop") if ending == "finish" else b"data: [DONE]")

    engine.script = script
    response = Way(CHAT, stream=True).post(proxy)
    assert (read(response).calls, read(response).finish) == ([WEATHER], "tool_calls")
    assert response.text.endswith("data: [DONE]\n\n")


def test_text_in_the_closing_frame_counts(engine, proxy):
    def script(exchange):
        exchange.open_stream()
        exchange.write(bare(WEATHER)[:-2])
        exchange.wfile.write(exchange.chunk(finish="stop", content="}}", novel=1))

    engine.script = script
    response = Way(CHAT, stream=True).post(proxy)
    assert (read(response).content, read(response).calls) == ("", [WEATHER])
    assert '"novel":1' in response.text


def test_a_compressed_reply_is_read(engine, proxy):
    body = gzip.compress(json.dumps(chat_whole({"content": bare(WEATHER)}, "stop", 5)).encode())
    engine.says(lambda exchange: exchange.send(body, Content_Encoding="gzip"))
    assert WAYS[0].ask(proxy).calls == [WEATHER]


@pytest.mark.parametrize(
    "arguments", [{"city": "a\ud83db"}, {"city": "x", "days": 2**70 + 1}, {"city": "a\u2028b\x85"}]
)
@pytest.mark.parametrize("parsed", [False, True])
def test_unusual_values_arrive_exactly(engine, proxy, way, arguments, parsed):
    call = ("get_weather", arguments)
    engine.says({"calls": [call]} if parsed else bare(call))
    assert way.ask(proxy).calls == [call]


def test_unusual_values_survive_a_rewritten_request(engine, serve, way):
    way.ask(serve(tools="prompt"), seed=2**70 + 1, user="\udc00", scale=float("inf"))
    asked = engine.chats[0].body
    assert "tools" not in asked
    assert (asked["seed"], asked["user"], asked["scale"]) == (2**70 + 1, "\udc00", float("inf"))


def test_invalid_utf8_makes_no_call_and_is_logged(engine, proxy, caplog):
    body = json.dumps(chat_whole({"content": bare(WEATHER)}, "stop", 5)).encode().replace(b"Lis", b"L\xffs")
    engine.says(lambda exchange: exchange.send(body))
    got = WAYS[0].ask(proxy)
    assert (got.content, got.calls) == (bare(WEATHER).replace("Lis", "L\ufffds"), [])
    assert "invalid UTF-8" in caplog.text


@pytest.mark.parametrize(
    "fields",
    [{"messages": None}, {"messages": [1, {"role": 2, "tool_calls": "x"}]}, {"tools": [*TOOLS, 7, {"function": 1}]}],
)
def test_a_sloppy_request_is_for_the_engine_to_judge(engine, proxy, way, fields):
    request = json.dumps(way.request(**fields)).encode()
    assert read(HTTP.post(proxy + way.path, content=request)) == way.ask(engine.url)
    assert engine.chats[0].raw == request


def test_the_error_line_of_an_older_llama_server_is_an_error_with_its_fields(engine, proxy):
    def script(exchange):
        exchange.open_stream()
        exchange.write(bare(WEATHER))
        exchange.wfile.write(b'error: {"code":400,"message":"context full"}\n\ndata: [DONE]\n\n')

    engine.script = script
    response = Way(CHAT, stream=True).post(proxy)
    assert (read(response).error, read(response).calls) == ("context full", [])
    assert '"code":400' in response.text


@pytest.mark.parametrize("finish", ["length", "abort", "error", "content_filter"])
def test_a_reply_that_something_else_ended_is_never_completed(engine, proxy, way, finish):
    engine.says({"text": f"<tool_call>{bare(WEATHER)[:-2]}", "finish": finish})
    got = way.ask(proxy)
    assert (got.calls, got.finish) == ([], finish)


def test_a_stream_with_no_finish_reason_was_cut_off(engine, proxy):
    def script(exchange):
        exchange.open_stream()
        exchange.write(tagged(WEATHER).partition("}")[0])
        exchange.wfile.write(b"data: [DONE]\n\n")

    engine.script = script
    got = Way(CHAT, stream=True).ask(proxy)
    assert (got.calls, got.finish) == ([], "length")


def test_the_engines_own_arguments_have_a_limit(engine, serve):
    engine.says({"calls": [("read_file", {"path": "x" * 500})]})
    got = Way(CHAT, stream=True).ask(serve(max_held_chars=100))
    assert (got.calls, "max_held_chars" in got.error) == ([], True)


@pytest.mark.parametrize(
    "message",
    [
        {"content": None, "refusal": "I cannot."},
        {"content": [{"type": "text", "text": "Hello."}]},
        {"tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "patch", "input": "+x"}}]},
    ],
)
def test_a_reply_in_a_rarer_shape_passes_as_it_is(engine, proxy, message):
    whole = chat_whole(message, "stop", 9)
    engine.says(lambda exchange: exchange.json(whole))
    assert (WAYS[0].post(proxy).json(), len(engine.chats)) == (whole, 1)


def test_a_streamed_custom_call_arrives_whole(engine, proxy):
    opening = {"index": 0, "id": "a", "type": "custom", "custom": {"name": "patch", "input": "+x"}}

    def script(exchange):
        exchange.open_stream()
        for fragment in (opening, {"index": 0, "custom": {"input": "+y"}}):
            exchange.wfile.write(exchange.chunk(tool_calls=[fragment]))
        exchange.wfile.write(exchange.ending("tool_calls"))

    engine.script = script
    frames = events(Way(CHAT, stream=True).post(proxy).text)
    calls = [call for frame in frames for c in frame["choices"] for call in c["delta"].get("tool_calls", ())]
    assert calls == [opening | {"custom": {"name": "patch", "input": "+x+y"}}]
