"""One conversation in each of the four client APIs, and what a client reads of the response."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.chat import HTTP, events

PATHS = {
    "openai": "/v1/chat/completions",
    "ollama": "/api/chat",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
}


@dataclass
class Received:
    """`calls` are pairs of a name and the arguments: an object, or their text if that is no JSON."""

    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    prompt_tokens: int | None = None


def request_in(api, messages, tools, stream):
    """Write a conversation in the form of Chat Completions as a request of the given API."""
    functions = [tool["function"] for tool in tools]
    head = {"model": "m", "stream": stream}
    if api == "openai":
        return head | {"messages": messages, "tools": tools, "stream_options": {"include_usage": True}}
    if api == "ollama":
        return head | {"messages": list(map(_ollama_message, messages)), "tools": tools}
    if api == "responses":
        items = [item for message in messages for item in _responses_items(message)]
        return head | {"input": items, "store": False, "tools": [{"type": "function"} | f for f in functions]}
    tools = [{"name": f["name"], "input_schema": f["parameters"]} for f in functions]
    return head | {"messages": list(map(_anthropic_message, messages)), "max_tokens": 4096, "tools": tools}


def _calls_of(message):
    return [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls", ())]


def _ollama_message(message):
    calls = [{"id": i, "function": {"name": n, "arguments": json.loads(a)}} for i, n, a in _calls_of(message)]
    return message | {"tool_calls": calls} if calls else message


def _responses_items(message):
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    calls = [{"type": "function_call", "call_id": i, "name": n, "arguments": a} for i, n, a in _calls_of(message)]
    return calls or [message]


def _anthropic_message(message):
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [result]}
    calls = [{"type": "tool_use", "id": i, "name": n, "input": json.loads(a)} for i, n, a in _calls_of(message)]
    return {"role": "assistant", "content": calls} if calls else message


def ask_in(api, url, messages, tools, stream, **fields):
    response = HTTP.post(url + PATHS[api], json=request_in(api, messages, tools, stream) | fields)
    assert response.status_code == 200, response.text
    return received(api, response.text)


def received(api, text):
    got = Received()
    for event in events(text):
        _READERS[api](event, got)
    for position, (name, arguments) in enumerate(got.calls):
        with suppress(TypeError, ValueError):
            arguments = json.loads(arguments)
        got.calls[position] = (name, arguments)
    return got


def _read_openai(event, got):
    got.prompt_tokens = (event.get("usage") or {}).get("prompt_tokens", got.prompt_tokens)
    for choice in event.get("choices", ()):
        message = choice.get("delta") or choice.get("message") or {}
        got.text += message.get("content") or ""
        got.finish = choice.get("finish_reason") or got.finish
        for call in message.get("tool_calls") or ():
            if "name" in call["function"]:
                got.calls.append([call["function"]["name"], ""])
            got.calls[call.get("index", -1)][1] += call["function"]["arguments"]


def _read_ollama(event, got):
    message = event["message"]
    got.text += message["content"]
    got.calls += [(call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls", ())]
    got.finish = event.get("done_reason")
    got.prompt_tokens = event.get("prompt_eval_count")


def _read_responses(event, got):
    response = event.get("response", event)
    if response.get("usage"):
        items = response["output"]
        got.text = "".join(part["text"] for item in items if item["type"] == "message" for part in item["content"])
        got.calls = [(item["name"], item["arguments"]) for item in items if item["type"] == "function_call"]
        got.finish = response["status"]
        got.prompt_tokens = response["usage"]["input_tokens"]


def _read_anthropic(event, got):
    delta = event.get("delta", {})
    for block in event.get("content", ()):
        got.text += block.get("text", "")
        if block["type"] == "tool_use":
            got.calls.append((block["name"], block["input"]))
    if event.get("content_block", {}).get("type") == "tool_use":
        got.calls.append([event["content_block"]["name"], ""])
    if "partial_json" in delta:
        got.calls[-1][1] += delta["partial_json"]
    got.text += delta.get("text", "")
    got.finish = event.get("stop_reason") or delta.get("stop_reason") or got.finish
    got.prompt_tokens = event.get("usage", {}).get("input_tokens", got.prompt_tokens)


_READERS = {"openai": _read_openai, "ollama": _read_ollama, "responses": _read_responses, "anthropic": _read_anthropic}
