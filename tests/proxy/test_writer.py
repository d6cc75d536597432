"""What the client gets while a turn still runs."""

import threading
from itertools import dropwhile

import pytest

from callmend.proxy import client
from tests.support.chat import HTTP, QUESTION, TOOLS, WAYS, WEATHER, Way, events, read, tagged
from tests.support.engine import CHAT, PATIENCE
from tests.support.process import served

FUNCTIONS = [tool["function"] for tool in TOOLS]
REQUESTS = {
    "/v1/chat/completions": {"messages": QUESTION, "tools": TOOLS},
    "/v1/responses": {"input": QUESTION, "tools": FUNCTIONS},
    "/v1/messages": {"messages": QUESTION, "tools": [f | {"input_schema": f["parameters"]} for f in FUNCTIONS]},
}


def argument_pieces(event):
    for choice in event.get("choices", ()):
        yield from (call["function"]["arguments"] for call in choice["delta"].get("tool_calls", ()))
    if event.get("type") == "response.function_call_arguments.delta":
        yield event["delta"]
    if event.get("type") == "content_block_delta":
        yield event["delta"].get("partial_json", "")


@pytest.mark.parametrize("path", REQUESTS)
def test_without_hold_calls_the_engines_calls_stream_unrepaired(engine, serve, path):
    arrived, was_in_time, written = threading.Event(), [], '{"city": "Lisbon", "days": "2"}'

    def script(exchange):
        exchange.open_stream()
        *early, last = exchange.fragments(exchange.tool_call(0, "get_weather", written))
        exchange.wfile.write(b"".join(exchange.chunk(tool_calls=[fragment]) for fragment in early))
        was_in_time.append(arrived.wait(PATIENCE))
        exchange.wfile.write(exchange.chunk(tool_calls=[last]) + exchange.ending("tool_calls"))

    engine.script, arguments = script, ""
    with HTTP.stream("POST", serve(hold_calls=False) + path, json=REQUESTS[path] | {"stream": True}) as response:
        for line in response.iter_lines():
            arguments += "".join(piece for event in events(line) for piece in argument_pieces(event))
            if "Lisbon" in arguments:
                arrived.set()
    assert (arguments, was_in_time) == (written, [True])


def test_without_hold_calls_a_call_written_as_text_is_still_recovered(engine, serve, way):
    engine.says(tagged(WEATHER))
    assert way.ask(serve(hold_calls=False)).calls == [WEATHER]


def test_a_stream_that_sigterm_cuts_ends_with_an_error(engine):
    engine.says(lambda exchange: (exchange.open_stream(), exchange.write("So far. "), exchange.is_hung_up_on()))
    with (
        served("--upstream", engine.url, "--shutdown-grace", 0) as process,
        HTTP.stream("POST", process.url + WAYS[1].path, json=WAYS[1].request()) as response,
    ):
        lines = response.iter_lines()
        next(lines)
        process.terminate()
        assert "shutting down" in events("\n".join(lines))[-1]["error"]["message"]


def ids_from_the_first_one_on(text):
    ids = [event["id"] for event in events(text)]
    return set(dropwhile(lambda each: not each, ids))


@pytest.mark.parametrize("has_headers", [False, True])
def test_keep_alives_do_not_give_the_stream_another_id(engine, proxy, monkeypatch, has_headers):
    """OpenAI's Go client drops every chunk whose id is not the first one that it saw."""
    monkeypatch.setattr(client, "BEAT_SECONDS", 0.02)
    has_beaten, was_in_time, text = threading.Event(), [], ""

    def script(exchange):
        if has_headers:
            exchange.open_stream()
        was_in_time.append(has_beaten.wait(PATIENCE))
        if not has_headers:
            exchange.open_stream()
        exchange.write(tagged(WEATHER))
        exchange.wfile.write(exchange.ending())

    engine.script = script
    with HTTP.stream("POST", proxy + CHAT, json=Way(CHAT, stream=True).request()) as response:
        for piece in response.iter_text():
            text += piece
            if text.count("data: ") > 2:
                has_beaten.set()
    assert ("get_weather" in text, was_in_time) == (True, [True])
    assert ids_from_the_first_one_on(text) == {"c1"}


def test_a_stream_keeps_its_id_when_the_request_is_sent_again(engine, proxy):
    def fails_after_opening(exchange):
        exchange.open_stream()
        exchange.wfile.write(exchange.chunk(role="assistant").replace(b'"c1"', b'"c0"'))
        exchange.wfile.write(exchange.framed({"error": {"message": "out of memory"}}))

    engine.says(fails_after_opening, f"Looking.\n{tagged(WEATHER)}")
    response = Way(CHAT, stream=True).post(proxy)
    assert read(response).calls == [WEATHER]
    assert ids_from_the_first_one_on(response.text) == {"c0"}
