"""The official clients, each through a two-turn tool loop whose call the model wrote as text."""

import json

import anthropic
import ollama
import openai
import pytest

from tests.support.chat import QUESTION, TOOLS, WEATHER, bare

FUNCTIONS = [tool["function"] for tool in TOOLS]
ANSWER = "It is 19 degrees."


@pytest.fixture(autouse=True)
def model(engine):
    def script(exchange):
        *_, made, last = [{}, *exchange.asked["messages"]]
        if last["role"] != "tool":
            return exchange.say(f"Let me check.\n{bare(WEATHER)}", reasoning="The tool fits.")
        is_paired = exchange.is_ollama or made["tool_calls"][0]["id"] == last["tool_call_id"]
        return exchange.say(f"It is {last['content']} degrees." if is_paired else "Whose result is this?")

    engine.script = script


def test_openai_chat_completions(proxy):
    def ask(messages):
        with client.chat.completions.stream(model="m", messages=messages, tools=TOOLS) as stream:
            return stream.get_final_completion().choices[0]

    with openai.OpenAI(base_url=f"{proxy}/v1", api_key="none") as client:
        first = ask(QUESTION)
        (call,) = first.message.tool_calls
        assert (first.finish_reason, call.function.name, json.loads(call.function.arguments)) == (
            "tool_calls",
            *WEATHER,
        )
        second = ask([*QUESTION, first.message, {"role": "tool", "tool_call_id": call.id, "content": "19"}])
    assert (second.finish_reason, second.message.content) == ("stop", ANSWER)


@pytest.mark.parametrize("stream", [True, False])
def test_openai_responses(proxy, stream):
    def ask(items):
        request = {"model": "m", "input": items, "tools": [{"type": "function"} | f for f in FUNCTIONS]}
        if not stream:
            return client.responses.create(**request)
        with client.responses.stream(**request) as events:
            seen = list(events)
            assert [event.sequence_number for event in seen] == list(range(len(seen)))
            response = events.get_final_response()
        assert "".join(e.delta for e in seen if e.type == "response.output_text.delta") == response.output_text
        return response

    with openai.OpenAI(base_url=f"{proxy}/v1", api_key="none") as client:
        first = ask(QUESTION[0]["content"])
        thought, _, call = first.output
        assert (thought.content[0].text, first.output_text.strip()) == ("The tool fits.", "Let me check.")
        assert (call.name, json.loads(call.arguments), first.usage.total_tokens) == (*WEATHER, 120)
        second = ask(
            [*QUESTION, *first.output, {"type": "function_call_output", "call_id": call.call_id, "output": "19"}]
        )
    assert (second.status, second.output_text) == ("completed", ANSWER)


@pytest.mark.parametrize("stream", [True, False])
def test_anthropic_messages(engine, proxy, stream):
    def ask(messages):
        tools = [{"name": f["name"], "input_schema": f["parameters"]} for f in FUNCTIONS]
        request = {"model": "m", "max_tokens": 99, "system": "Be brief.", "messages": messages, "tools": tools}
        if not stream:
            return client.messages.create(**request)
        with client.messages.stream(**request) as events:
            return events.get_final_message()

    with anthropic.Anthropic(base_url=proxy, api_key="engine-key") as client:
        first = ask(QUESTION)
        thought, text, call = first.content
        assert (thought.thinking, text.text.strip()) == ("The tool fits.", "Let me check.")
        assert (first.stop_reason, call.name, call.input, first.usage.output_tokens) == ("tool_use", *WEATHER, 20)
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "19"}]}
        second = ask([*QUESTION, {"role": "assistant", "content": first.content}, result])
    assert (second.stop_reason, second.content[0].text) == ("end_turn", ANSWER)
    assert engine.chats[0].headers["Authorization"] == "Bearer engine-key"


def test_anthropic_token_count_is_the_engines_or_an_estimate(engine, proxy):
    with anthropic.Anthropic(base_url=proxy, api_key="none") as client:
        messages = [{"role": "user", "content": "word " * 400}]
        assert 400 < client.messages.count_tokens(model="m", messages=messages).input_tokens < 600
        engine.answers("/v1/messages/count_tokens", {"input_tokens": 7})
        assert client.messages.count_tokens(model="m", messages=messages).input_tokens == 7


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("engine_path", ["/api/chat", "/v1/chat/completions"])
def test_ollama(engine, proxy, engine_path, stream):
    engine.answers("/v1/models", {"data": [{"id": "m"}]})
    if engine_path == "/api/chat":
        engine.answers("/api/version", {"version": "0.9.0"})

    def ask(messages):
        answer = ollama.Client(proxy).chat("m", messages, tools=TOOLS, stream=stream)
        parts = list(answer) if stream else [answer]
        assert (parts[-1].done_reason, parts[-1].eval_count) == ("stop", 20)
        calls = [call for part in parts for call in part.message.tool_calls or ()]
        return {"role": "assistant", "content": "".join(part.message.content for part in parts), "tool_calls": calls}

    first = ask(QUESTION)
    assert [(call.function.name, call.function.arguments) for call in first["tool_calls"]] == [WEATHER]
    assert ask([*QUESTION, first, {"role": "tool", "tool_name": "get_weather", "content": "19"}])["content"] == ANSWER
    assert {seen.path for seen in engine.chats} == {engine_path}


def test_ollama_lists_and_shows_the_models_of_an_openai_engine(engine, proxy):
    engine.answers("/v1/models", {"data": [{"id": "a", "max_model_len": 8192}, {"id": "b"}]})
    client = ollama.Client(proxy)
    assert [model.model for model in client.list().models] == ["a", "b"]
    shown = client.show("a")
    assert ("tools" in shown.capabilities, shown.modelinfo["callmend.context_length"]) == (True, 8192)
    with pytest.raises(ollama.ResponseError, match="not found"):
        client.show("c")


@pytest.mark.parametrize("midstream", [False, True])
def test_each_client_hears_an_engine_error_in_its_own_dialect(engine, proxy, midstream):
    def script(exchange):
        if not midstream:
            return exchange.refuse(404, "no such model")
        exchange.open_stream()
        exchange.write("Well, ")
        return exchange.wfile.write(exchange.framed({"error": {"message": "no such model"}}))

    engine.script = script
    engine.answers("/v1/models", {"data": []})
    with (
        anthropic.Anthropic(base_url=proxy, api_key="none") as client,
        pytest.raises(anthropic.APIError, match="no such"),
    ):
        list(client.messages.create(model="m", max_tokens=9, messages=QUESTION, stream=True))
    with pytest.raises(ollama.ResponseError, match="no such model"):
        list(ollama.Client(proxy).chat("m", QUESTION, stream=True))
    with openai.OpenAI(base_url=f"{proxy}/v1", api_key="none") as client:
        if midstream:
            *_, last = client.responses.create(model="m", input="Hi", stream=True)
            assert (last.type, last.response.error.message) == ("response.failed", "no such model")
        else:
            with pytest.raises(openai.NotFoundError, match="no such model"):
                client.responses.create(model="m", input="Hi")
