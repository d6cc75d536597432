"""What the client gets while a turn still runs."""

import threading

import pytest

from tests.support.chat import HTTP, QUESTION, TOOLS, WAYS, WEATHER, events, tagged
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
        was_in_time.append(arrived.wait(10))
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
    engine.says(lambda exchange: (exchange.open_stream(), exchange.write("So far. "), exchange.is_hung_up_on(20)))
    with (
        served("--upstream", engine.url, "--shutdown-grace", 0) as process,
        HTTP.stream("POST", process.url + WAYS[1].path, json=WAYS[1].request()) as response,
    ):
        lines = response.iter_lines()
        next(lines)
        process.terminate()
        assert "shutting down" in events("\n".join(lines))[-1]["error"]["message"]
