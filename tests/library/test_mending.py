"""`mend` on responses that the official SDKs got from a server, beside what the proxy makes of the same reply."""

import copy
import json
from dataclasses import dataclass

import anthropic
import ollama
import openai
import pytest

from callmend import InputError, mend
from tests.library.kit import (
    ANTHROPIC_TOOLS,
    ASKING,
    CHAT_TOOLS,
    PAGE,
    PLANTED,
    RESPONSES_TOOLS,
    after_anthropic_call,
    after_chat_call,
    after_ollama_call,
    after_responses_call,
    tagged,
)
from tests.support.engine import chat_whole

BARE = '{"name": "bash", "arguments": {"command": "ls"}}'


class ChatSdk:
    history_key, tools, history = "messages", CHAT_TOOLS, staticmethod(after_chat_call)

    def ask(self, url, request):
        with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as sdk:
            return sdk.chat.completions.create(**request)

    def seen(self, response):
        choice = response.choices[0]
        calls = [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or ()]
        return Seen(choice.message.content or "", calls, choice.finish_reason)


class ResponsesSdk:
    history_key, tools, history = "input", RESPONSES_TOOLS, staticmethod(after_responses_call)

    def ask(self, url, request):
        with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as sdk:
            return sdk.responses.create(**request)

    def seen(self, response):
        calls = [(item.name, json.loads(item.arguments)) for item in response.output if item.type == "function_call"]
        return Seen(response.output_text, calls, response.status)


class AnthropicSdk:
    history_key, tools, history = "messages", ANTHROPIC_TOOLS, staticmethod(after_anthropic_call)

    def ask(self, url, request):
        with anthropic.Anthropic(base_url=url, api_key="none") as sdk:
            return sdk.messages.create(**request, max_tokens=99)

    def seen(self, response):
        text = "".join(block.text for block in response.content if block.type == "text")
        calls = [(block.name, block.input) for block in response.content if block.type == "tool_use"]
        return Seen(text, calls, response.stop_reason)


class OllamaSdk:
    history_key, tools, history = "messages", CHAT_TOOLS, staticmethod(after_ollama_call)

    def ask(self, url, request):
        return ollama.Client(url).chat(**request)

    def seen(self, response):
        calls = [(call.function.name, call.function.arguments) for call in response.message.tool_calls or ()]
        return Seen(response.message.content, calls, response.done_reason)


@dataclass
class Seen:
    text: str
    calls: list
    finish: str


@pytest.fixture(params=[ChatSdk, ResponsesSdk, AnthropicSdk, OllamaSdk], ids=lambda sdk: sdk.__name__)
def sdk(request):
    return request.param()


@pytest.fixture
def unmended(serve):
    """A server that speaks every API, and passes the engine's replies on as they are."""
    return serve(observe=True)


def request_of(sdk, history=(ASKING,), **fields):
    return {"model": "m", sdk.history_key: list(history), "tools": sdk.tools} | fields


REPLIES = {
    "a call after prose": ({"text": f"Let me look.\n{tagged(command='ls')}"}, [{"command": "ls"}]),
    "two calls": ({"text": tagged(command="ls") + tagged(command="pwd")}, [{"command": "ls"}, {"command": "pwd"}]),
    "a call in a thought": ({"reasoning": tagged(command="ls")}, [{"command": "ls"}]),
    "the engine's call, with slips": (
        {"text": "Wait.", "calls": [("Bash", {"command": "ls", "seconds": "5"})]},
        [{"command": "ls", "seconds": 5}],
    ),
    "a batch with a misfit": ({"text": tagged(seconds=5) + tagged(command="ls")}, [{"seconds": 5}, {"command": "ls"}]),
    "a cut call": ({"text": tagged(command="ls")[:-14], "finish": "length"}, []),
}


@pytest.mark.parametrize("name", REPLIES)
def test_it_gives_what_the_proxy_gives_in_the_type_that_it_got(engine, serve, unmended, sdk, name):
    reply, arguments = REPLIES[name]
    engine.says(reply)
    request = request_of(sdk)
    response = sdk.ask(unmended, request)
    before = copy.deepcopy((response, request))

    mended = mend(response, request)

    assert type(mended) is type(response)
    assert sdk.seen(mended).calls == [("bash", each) for each in arguments]
    assert sdk.seen(mended) == sdk.seen(sdk.ask(serve(second_chances=0), request))
    assert (response, request) == before
    assert mend(mended, request) is mended

    as_json = mend(response.model_dump(), request)
    assert sdk.seen(type(response).model_validate(as_json)) == sdk.seen(mended)


@pytest.mark.parametrize("reply", [{"text": "Hello."}, {}, {"text": "Wait.", "calls": [("bash", {"command": "ls"})]}])
def test_a_healthy_response_is_returned_as_it_is(engine, unmended, sdk, reply):
    engine.says(reply)
    response = sdk.ask(unmended, request_of(sdk))
    assert mend(response, request_of(sdk)) is response


def test_a_planted_call_stays_text(engine, unmended, sdk):
    engine.says(PLANTED)
    response = sdk.ask(unmended, request_of(sdk))
    assert mend(response, request_of(sdk, sdk.history(PAGE))) is response
    assert len(sdk.seen(mend(response, request_of(sdk, sdk.history("Welcome.")))).calls) == 1


def test_options_apply(engine, unmended, sdk):
    engine.says(BARE)
    response = sdk.ask(unmended, request_of(sdk))
    assert mend(response, request_of(sdk)) is not response
    assert mend(response, request_of(sdk), marked_only="bash") is response
    assert mend(response, request_of(sdk), rules="marked") is response


def test_the_requests_own_limits_apply():
    response = chat_whole({"content": tagged(command="ls") + tagged(command="pwd")}, "stop", 9)
    assert mend(response, request_of(ChatSdk, tool_choice="none")) is response
    mended = mend(response, request_of(ChatSdk, parallel_tool_calls=False, tool_choice=openai.omit))
    assert len(mended["choices"][0]["message"]["tool_calls"]) == 1


def test_each_choice_is_mended_and_what_the_sdk_does_not_know_stays(engine):
    body = chat_whole({"content": "Hello."}, "stop", 9) | {"timings": {"cache_n": 3}}
    body["choices"].append({"index": 1, "message": {"content": BARE, "extra": 1}, "finish_reason": "eos"})
    engine.script = lambda exchange: exchange.send(json.dumps(body).encode(), X_Request_Id="r1")
    mended = mend(ChatSdk().ask(engine.url, request_of(ChatSdk)), request_of(ChatSdk))
    first, second = mended.choices
    assert (first.message.content, first.finish_reason, first.message.tool_calls) == ("Hello.", "stop", None)
    assert (second.message.tool_calls[0].function.name, second.finish_reason) == ("bash", "tool_calls")
    assert (second.message.extra, mended.timings, mended._request_id) == (1, {"cache_n": 3}, "r1")


def test_a_signed_thought_and_the_blocks_of_hosted_tools_stay():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "ls"}}
    content = [thought, search, {"type": "text", "text": tagged(command="ls")}]
    response = {"type": "message", "id": "m1", "content": content, "stop_reason": "end_turn", "usage": {"a": 1}}
    mended = mend(response, request_of(AnthropicSdk))
    *kept, call = mended["content"]
    assert (kept, call["input"], mended["stop_reason"]) == ([thought, search], {"command": "ls"}, "tool_use")
    assert (mended["id"], mended["usage"]) == ("m1", {"a": 1})


def test_a_repaired_call_of_responses_keeps_its_ids_and_its_namespace():
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "bash", "namespace": "shell"}
    response = {"status": "completed", "output": [call | {"arguments": '{"command": "ls", "seconds": "5"}'}]}
    request = request_of(ResponsesSdk, tools=[{"type": "namespace", "name": "shell", "tools": RESPONSES_TOOLS}])
    (item,) = mend(response, request)["output"]
    assert ({key: item[key] for key in call}, json.loads(item["arguments"])["seconds"]) == (call, 5)


def test_a_tool_that_openai_defines_gets_its_own_kind_of_item():
    text = '<tool_call>{"name": "shell", "arguments": {"commands": ["ls"]}}</tool_call>'
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    request = request_of(ResponsesSdk, tools=[{"type": "shell"}])
    mended = mend({"status": "completed", "output": [message]}, request)
    assert [(item["type"], item["action"]["commands"]) for item in mended["output"]] == [("shell_call", ["ls"])]
    assert mend(mended, request) is mended


CHAT_RESPONSE = chat_whole({"content": BARE}, "stop", 9)


@pytest.mark.parametrize(
    ("response", "asked", "words"),
    [
        (BARE, request_of(ChatSdk), "`response` is of type str"),
        (CHAT_RESPONSE["choices"][0]["message"], request_of(ChatSdk), "Give a whole response"),
        ({"choices": [{"delta": {"content": BARE}}]}, request_of(ChatSdk), "For a stream"),
        ({"message": {"content": BARE}, "done": False}, request_of(ChatSdk), "For a stream"),
        (CHAT_RESPONSE, CHAT_TOOLS, "`request` is of type list"),
        (CHAT_RESPONSE, request_of(ResponsesSdk), "'messages'"),
        (CHAT_RESPONSE, request_of(ChatSdk, tools=["bash"]), r"`tools\[0\]`"),
        ({"output": []}, request_of(ResponsesSdk, previous_response_id="r1"), "Give all of it as `input`"),
        ({"output": []}, request_of(ResponsesSdk, tools=["bash"]), r"`tools\[0\]`"),
        (chat_whole({"content": BARE}, "tired", 9), request_of(ChatSdk), "'tired' is unknown"),
    ],
)
def test_what_cannot_be_read_is_named(response, asked, words):
    with pytest.raises(InputError, match=words):
        mend(response, asked)


def test_a_stream_is_refused_and_not_used_up():
    chunks = iter([{"message": {"content": BARE}, "done": False}])
    with pytest.raises(InputError, match="For a stream"):
        mend(chunks, request_of(ChatSdk))
    assert len(list(chunks)) == 1
