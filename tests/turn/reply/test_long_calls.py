"""Long calls of the engine's, through real sockets."""

import json
import threading

import pytest

from tests.support.apis import PATHS, ask_in, received, request_in
from tests.support.chat import HTTP, QUESTION, READ, TOOLS, WAYS, events, tagged, tool
from tests.support.engine import PATIENCE, pieces

SAVE = tool("save", {"path": "string", "text": "string"}, retries="integer")
OFFERED = [*TOOLS, SAVE]
FILE = "".join(f'line {number} = "é"\n' for number in range(200))
LONG = ("save", {"path": "a.py", "text": FILE})
WITH_DELTAS = ["openai", "responses", "anthropic"]


def fragments(exchange, calls, size):
    for index, (name, arguments) in enumerate(calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        first, *rest = pieces(text, size)
        yield exchange.chunk(tool_calls=[exchange.tool_call(index, name, first)])
        yield from (exchange.chunk(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in rest)


def writing(*calls, size=50, finish="tool_calls"):
    def script(exchange):
        exchange.open_stream()
        exchange.wfile.write(b"".join(fragments(exchange, calls, size)) + exchange.ending(finish))

    return script


def ask_until(engine, proxy, api, sign, calls, held_frames, prose=""):
    """Have the engine keep its last frames until the client has seen the `sign`."""
    is_seen = threading.Event()
    was_in_time = []

    def script(exchange):
        frames = list(fragments(exchange, calls, 50))
        exchange.open_stream()
        exchange.write(prose)
        exchange.wfile.write(b"".join(frames[:-held_frames]))
        was_in_time.append(is_seen.wait(PATIENCE))
        exchange.wfile.write(b"".join(frames[-held_frames:]) + exchange.ending("tool_calls"))

    engine.script = script
    text = ""
    with HTTP.stream("POST", proxy + PATHS[api], json=request_in(api, QUESTION, OFFERED, True)) as response:
        for piece in response.iter_text():
            text += piece
            if sign in text:
                is_seen.set()
    assert was_in_time == [True]
    return received(api, text)


@pytest.mark.parametrize("api", WITH_DELTAS)
def test_a_long_call_arrives_while_it_is_written_repaired_and_after_the_calls_before_it(engine, proxy, api):
    written = ("Save", {"retries": "2"} | LONG[1])
    got = ask_until(engine, proxy, api, "150", [READ, written], held_frames=3)
    assert got.calls == [READ, ("save", {"retries": 2} | LONG[1])]


@pytest.mark.parametrize(
    ("api", "sign"), [("openai", "save"), ("responses", "output_item.done"), ("anthropic", "content_block_stop")]
)
def test_the_sentence_before_a_held_call_arrives_whole_at_once(engine, proxy, api, sign):
    call = ("read_file", {"path": "x" * 200})
    got = ask_until(engine, proxy, api, sign, [call], held_frames=1, prose="I read it before I save")
    assert (got.text, got.calls) == ("I read it before I save", [call])


@pytest.mark.parametrize("size", [1, 7, 999, 1001, 10_000])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([("save", LONG[1] | {"retries": "2"}), READ, LONG], [("save", LONG[1] | {"retries": 2}), READ, LONG]),
        ([("save", LONG[1] | {"retries": "many"})], [("save", LONG[1] | {"retries": "many"})]),
        ([("save", json.dumps(LONG[1]) + '{"path": "b", "text": "c"}')], [LONG, ("save", {"path": "b", "text": "c"})]),
        ([("save", json.dumps(LONG[1]) + ' = 1"}')], [("save", json.dumps(LONG[1]) + ' = 1"}')]),
    ],
    ids=["batch", "late-misfit", "run-together", "broken-quote"],
)
def test_any_cutting_of_the_stream_gives_the_same_calls(engine, proxy, size, written, expected):
    engine.script = writing(*written, size=size)
    assert (ask_in("openai", proxy, QUESTION, OFFERED, True).calls, len(engine.chats)) == (expected, 1)


@pytest.mark.parametrize(
    ("api", "finish"), [("openai", "length"), ("responses", "incomplete"), ("anthropic", "max_tokens")]
)
def test_a_long_call_that_is_cut_off_is_never_closed(engine, proxy, api, finish):
    cut = json.dumps(LONG[1])[:-2]
    engine.script = writing(("save", cut), finish="length")
    got = ask_in(api, proxy, QUESTION, OFFERED, True)
    assert (got.calls, got.finish) == ([("save", cut)], finish)


def test_a_long_call_whose_stream_dies_is_not_ended(engine, proxy):
    def script(exchange):
        exchange.open_stream()
        exchange.wfile.write(b"".join(list(fragments(exchange, [LONG], 50))[:-1]))

    engine.script = script
    response = HTTP.post(proxy + PATHS["anthropic"], json=request_in("anthropic", QUESTION, OFFERED, True))
    kinds = [event["type"] for event in events(response.text)]
    assert (kinds[-2:], len(engine.chats)) == (["content_block_delta", "error"], 1)


@pytest.mark.parametrize(
    ("written", "corrected", "expected"),
    [
        ([("save", {"path": "a.py", "body": FILE})], [LONG], [LONG]),
        ([("read_file", {"file": "notes.txt"}), LONG], [READ], [READ, LONG]),
        ([LONG, ("read_file", {"file": "notes.txt"})], [LONG, READ], [LONG, READ]),
    ],
    ids=["its-own-key", "before-it", "after-it"],
)
def test_a_misfit_in_or_beside_a_long_call_is_still_corrected(engine, proxy, written, corrected, expected):
    engine.says(writing(*written), {"calls": corrected})
    assert ask_in("openai", proxy, QUESTION, OFFERED, True).calls == expected


def test_a_long_call_that_may_be_an_echo_is_not_repaired_on_its_way(engine, proxy):
    engine.script = writing(("Save", LONG[1]))
    messages = QUESTION + WAYS[0].exchange(READ, tagged(LONG))
    assert ask_in("openai", proxy, messages, OFFERED, True).calls == [("Save", LONG[1])]


def test_only_the_first_call_streams_where_the_client_allows_one(engine, proxy):
    engine.script = writing(LONG, ("save", LONG[1] | {"path": "b.py"}))
    assert ask_in("openai", proxy, QUESTION, OFFERED, True, parallel_tool_calls=False).calls == [LONG]


def test_a_choice_that_the_engine_finishes_after_each_call_finishes_once(engine, proxy):
    def script(exchange):
        exchange.open_stream()
        for index in range(3):
            exchange.wfile.write(exchange.chunk(finish="tool_calls", tool_calls=[exchange.tool_call(index, *READ)]))
        exchange.wfile.write(b"data: [DONE]\n\n")

    engine.script = script
    text = WAYS[1].post(proxy).text
    finishes = [event["choices"][0]["finish_reason"] for event in events(text)]
    assert (received("openai", text).calls, finishes[-1], any(finishes[:-1])) == ([READ] * 3, "tool_calls", False)
