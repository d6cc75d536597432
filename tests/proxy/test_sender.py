"""The ladder: requests that an engine refuses, in words that tell nothing."""

import json

import pytest

from tests.support.chat import HTTP, QUESTION, TOOLS, WAYS, WEATHER, bare, events

SYSTEM = {"role": "system", "content": "RULE"}
NOTE = {"role": "user", "content": "NOTE"}
RAN = WAYS[0].exchange(("get_weather", {"city": "Porto"}), "RESULT", "a_long_call_id")
OVERFLOW = "request (40000 tokens) exceeds the available context size (32768 tokens)"


def roles(asked):
    return " ".join(message["role"] for message in asked["messages"])


def with_schema(schema):
    return [*TOOLS, {"type": "function", "function": {"name": "x", "parameters": {"properties": {"a": schema}}}}]


def refusing(engine, is_refused, status=500, words="Nope."):
    engine.script = lambda e: e.refuse(status, words) if is_refused(e.asked) else e.say(bare(WEATHER))


REFUSED = {
    "two users": (lambda asked: "user user" in roles(asked), {"messages": [NOTE, *QUESTION]}),
    "user after result": (lambda asked: "tool user" in roles(asked), {"messages": [*QUESTION, *RAN, NOTE]}),
    "no user": (lambda asked: "user" not in roles(asked), {"messages": [SYSTEM, *RAN]}),
    "late system": (lambda asked: " system" in roles(asked), {"messages": [*QUESTION, SYSTEM]}),
    "any system": (lambda asked: "system" in roles(asked), {"messages": [SYSTEM, *QUESTION, *RAN]}),
    "any result": (lambda asked: "tool" in roles(asked), {"messages": [*QUESTION, *RAN]}),
    "long ids": (lambda asked: "a_long" in json.dumps(asked), {"messages": [*QUESTION, *RAN]}),
    "pattern": (lambda asked: "pattern" in str(asked.get("tools")), {"tools": with_schema({"pattern": "a+"})}),
    "union": (lambda asked: "anyOf" in str(asked.get("tools")), {"tools": with_schema({"anyOf": [{"type": "null"}]})}),
    "tools": (lambda asked: "tools" in asked, {}),
}


@pytest.mark.parametrize("status", [400, 404, 500])
@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_is_cured_and_remembered_and_no_message_is_lost(engine, proxy, case, status):
    is_refused, fields = REFUSED[case]
    refusing(engine, is_refused, status)
    assert WAYS[status == 400].ask(proxy, **fields).calls == [WEATHER]
    assert all(m["content"] in json.dumps(engine.chats[-1].body) for m in fields.get("messages", QUESTION))
    spent = len(engine.chats)
    assert (WAYS[0].ask(proxy, **fields).calls, len(engine.chats)) == ([WEATHER], spent + 1)


def test_an_error_as_a_streams_first_event_is_a_refusal_too(engine, proxy):
    def script(exchange):
        if "tools" not in exchange.asked:
            return exchange.say(bare(WEATHER))
        exchange.open_stream()
        return exchange.wfile.write(exchange.chunk(role="assistant") + exchange.framed({"error": "Nope."}))

    engine.script = script
    got = WAYS[1].ask(proxy)
    assert (got.calls, got.error) == ([WEATHER], None)


@pytest.mark.parametrize(
    ("status", "words", "requests"),
    [
        (400, "Nope.", 4),
        (401, "Nope.", 1),
        (429, "Nope.", 1),
        (503, "Nope.", 1),
        (404, "The model `m` does not exist.", 1),
        (400, OVERFLOW, 1),
    ],
)
def test_what_nothing_cures_gives_the_first_error_and_leaves_no_trace(engine, proxy, way, status, words, requests):
    fields = {"messages": [SYSTEM, NOTE, *QUESTION], "novel": 1, "max_tokens": 50}
    engine.says(lambda exchange: exchange.refuse(status, words), lambda exchange: exchange.refuse(500, "Later."))
    got = way.ask(proxy, **fields)
    assert (got.status, got.error, len(engine.chats)) == (status, words, requests)
    engine.says("Hi.")
    way.ask(proxy, **fields)
    assert engine.chats[-1].raw == engine.chats[0].raw


def test_no_second_chances_means_no_ladder(engine, serve):
    refusing(engine, lambda asked: "tools" in asked)
    assert (WAYS[0].ask(serve(second_chances=0)).status, len(engine.chats)) == (500, 1)


def test_a_limit_that_overflows_is_dropped_for_that_request_alone(engine, proxy):
    words = "That exceeds the maximum context length: 900 from the input and 32000 for the completion."
    refusing(engine, lambda asked: asked.get("max_tokens", 0) > 30000, 400, words)
    assert [WAYS[0].ask(proxy, max_tokens=limit).calls for limit in (32000, 50)] == [[WEATHER]] * 2
    assert [seen.body.get("max_tokens") for seen in engine.chats] == [32000, None, 50]


@pytest.mark.parametrize(
    "words",
    [
        OVERFLOW,
        "This model's maximum context length is 4096 tokens.",
        "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).",
        "Trying to keep the first 9000 tokens when context the overflows.",
        "The prompt has 9000 tokens, but the model takes 4096.",
    ],
)
def test_an_overflow_reaches_each_client_in_the_form_that_makes_it_compact(engine, proxy, words):
    engine.says(lambda exchange: exchange.refuse(400, words))
    chat = WAYS[0].post(proxy).json()["error"]
    assert (chat["code"], chat["message"]) == ("context_length_exceeded", words)
    codex = events(HTTP.post(f"{proxy}/v1/responses", json={"model": "m", "input": "Hi", "stream": True}).text)[-1]
    assert (codex["type"], codex["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")
    claude = HTTP.post(f"{proxy}/v1/messages", json={"model": "m", "messages": QUESTION})
    assert (claude.status_code, claude.json()["error"]["message"]) == (400, f"prompt is too long: {words}")


@pytest.mark.parametrize("path", ["/chat/completions", "/api/v0/chat/completions"])
def test_other_chat_routes_are_mended_and_keep_their_path(engine, proxy, path):
    engine.routes[path] = lambda exchange: exchange.say(bare(WEATHER))
    message = HTTP.post(proxy + path, json=WAYS[0].request()).json()["choices"][0]["message"]
    assert message["tool_calls"][0]["function"]["name"] == "get_weather"
