"""Requests that an engine rejects, mostly in words that tell nothing."""

import json
import re

import pytest

from tests.support.chat import HTTP, QUESTION, TOOLS, WAYS, WEATHER, events

SYSTEM = {"role": "system", "content": "RULE"}
NOTE = {"role": "user", "content": "NOTE"}
RAN = WAYS[0].exchange(("get_weather", {"city": "Porto"}), "RESULT", "a_long_call_id")
OVERFLOW = "request (40000 tokens) exceeds the available context size (32768 tokens)"


def roles(asked):
    return " ".join(message["role"] for message in asked["messages"])


def with_schema(schema):
    return [*TOOLS, {"type": "function", "function": {"name": "x", "parameters": {"properties": {"a": schema}}}}]


def refusing(engine, is_refused, status=500, words="Nope."):
    engine.script = lambda e: e.refuse(status, words) if is_refused(e.asked) else e.say(calls=[WEATHER])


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
    "empty parameters": (
        lambda asked: any(not tool["function"]["parameters"] for tool in asked.get("tools", ())),
        {"tools": [*TOOLS, {"type": "function", "function": {"name": "x", "parameters": {}}}]},
    ),
    "prefill": (
        lambda asked: roles(asked).endswith("assistant") and "chat_template_kwargs" not in asked,
        {"messages": [*QUESTION, {"role": "assistant", "content": "Well"}]},
    ),
    "empty prefill": (
        lambda asked: roles(asked).endswith("assistant"),
        {"messages": [*QUESTION, {"role": "assistant", "content": ""}]},
    ),
    "tools": (lambda asked: "tools" in asked, {}),
}


@pytest.mark.parametrize("status", [400, 404, 500])
@pytest.mark.parametrize("case", REFUSED)
def test_a_rejection_is_cured_for_that_request_and_no_message_is_lost(engine, proxy, case, status):
    is_refused, fields = REFUSED[case]
    refusing(engine, is_refused, status)
    assert WAYS[status == 400].ask(proxy, **fields).calls == [WEATHER]
    assert all(m["content"] in json.dumps(engine.chats[-1].body) for m in fields.get("messages", QUESTION))
    engine.says("Hi.")
    WAYS[status == 400].ask(proxy, **fields)
    assert engine.chats[-1].raw == engine.chats[0].raw


def test_an_error_as_a_streams_first_event_is_a_rejection_too(engine, proxy):
    def script(exchange):
        if "tools" not in exchange.asked:
            return exchange.say(calls=[WEATHER])
        exchange.open_stream()
        return exchange.wfile.write(exchange.chunk(role="assistant") + exchange.framed({"error": "Nope."}))

    engine.script = script
    got = WAYS[1].ask(proxy)
    assert (got.calls, got.error) == ([WEATHER], None)


@pytest.mark.parametrize(
    ("status", "words", "requests"),
    [
        (400, "Nope.", 4),
        (500, "Nope.", 5),
        (401, "Nope.", 1),
        (429, "Nope.", 1),
        (503, "Nope.", 2),
        (404, "The model `m` does not exist.", 1),
        (400, OVERFLOW, 1),
    ],
)
def test_what_nothing_cures_gives_the_first_error_and_leaves_no_trace(engine, proxy, way, status, words, requests):
    fields = {"messages": [SYSTEM, NOTE, *QUESTION], "novel": 1, "max_tokens": 50}
    engine.says(lambda exchange: exchange.refuse(status, words), lambda exchange: exchange.refuse(status, "Later."))
    got = way.ask(proxy, **fields)
    assert (got.status, got.error, len(engine.chats)) == (status, words, requests)
    engine.says("Hi.")
    way.ask(proxy, **fields)
    assert engine.chats[-1].raw == engine.chats[0].raw


def test_no_second_chances_means_one_request(engine, serve):
    refusing(engine, lambda asked: "tools" in asked)
    assert (WAYS[0].ask(serve(second_chances=0)).status, len(engine.chats)) == (500, 1)


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize(
    ("words", "lowered"),
    [
        ("That exceeds the maximum context length of 32768: 900 from the input and 32000 for the completion.", 16000),
        ("max_tokens must be at most 4096", 4096),
    ],
)
def test_a_limit_that_the_error_names_is_lowered_and_never_lifted(engine, proxy, field, words, lowered):
    refusing(engine, lambda asked: asked[field] > 30000, 400, words)
    assert [WAYS[0].ask(proxy, **{field: limit}).calls for limit in (32000, 50)] == [[WEATHER]] * 2
    assert [seen.body[field] for seen in engine.chats] == [32000, lowered, 50]


def test_a_passing_error_gets_the_same_bytes_again(engine, proxy, way):
    engine.says(lambda exchange: exchange.refuse(500, "internal error"), "Hi.")
    assert way.ask(proxy, max_tokens=5, cache_salt="a").content == "Hi."
    assert engine.chats[0].raw == engine.chats[1].raw


@pytest.mark.parametrize(
    ("words", "dropped"),
    [("Unknown field top_k, in {'seed': 1, 'top_k': 5}", {"top_k"}), ("Nope.", set()), ("Bad response_format", set())],
)
def test_a_field_goes_only_if_the_error_names_it_and_then_alone(engine, proxy, words, dropped):
    shape = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "integer", "minimum": 1}}}
    fields = {"seed": 1, "top_k": 5, "guided_choice": ["a"], "response_format": shape, "max_tokens": 9}
    refusing(engine, lambda asked: "top_k" in asked, 400, words)
    assert WAYS[0].ask(proxy, tools=None, **fields).status == (200 if dropped else 400)
    assert {key for seen in engine.chats for key in fields if seen.body.get(key) != fields[key]} == dropped


def test_json_mode_becomes_a_schema_that_says_the_same(engine, proxy):
    refusing(engine, lambda asked: asked["response_format"]["type"] == "json_object", 400)
    assert WAYS[0].ask(proxy, tools=None, response_format={"type": "json_object"}).status == 200
    assert engine.chats[-1].body["response_format"]["json_schema"]["schema"] == {"type": "object"}


def with_picture(message, data="AA"):
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return message | {"content": [{"type": "text", "text": "SEEN"}, picture]}


def test_a_text_model_is_told_of_a_picture_in_a_result(engine, proxy):
    refusing(engine, lambda asked: "image_url" in str(asked), 400, "image input is not supported")
    assert WAYS[0].ask(proxy, messages=[*QUESTION, RAN[0], with_picture(RAN[1])]).status == 200
    assert engine.chats[-1].body["messages"][-1]["content"].startswith("SEEN\n[An image")


def test_the_picture_that_the_user_asks_about_is_never_left_out(engine, proxy):
    refusing(engine, lambda asked: "image_url" in str(asked), 400, "image input is not supported")
    assert WAYS[0].ask(proxy, messages=[with_picture(QUESTION[0])]).status == 400
    assert all(b"base64,AA" in chat.raw for chat in engine.chats)


@pytest.mark.parametrize(
    ("limit", "words", "kept"),
    [(2, "At most 2 image(s) may be provided", ["P2", "P3"]), (2, "too many images", ["P3"]), (0, "no vision", [])],
)
def test_pictures_beyond_a_limit_go_oldest_first(engine, proxy, limit, words, kept):
    refusing(engine, lambda asked: str(asked).count("base64") > limit, 400, words)
    shots = [message for number in range(4) for message in (RAN[0], with_picture(RAN[1], f"P{number}"))]
    assert WAYS[0].ask(proxy, messages=QUESTION + shots).status == 200
    sent = engine.chats[-1].raw.decode()
    assert (re.findall(r"base64,(P\d)", sent), sent.count("[An image")) == (kept, 4 - len(kept))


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
    engine.routes[path] = lambda exchange: exchange.say(calls=[WEATHER])
    message = HTTP.post(proxy + path, json=WAYS[0].request()).json()["choices"][0]["message"]
    assert message["tool_calls"][0]["function"]["name"] == "get_weather"
