"""Never worse than no proxy, as two properties over generated turns, through real sockets and the official clients."""

import json
from dataclasses import dataclass

import anthropic
import ollama
import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from callmend.turn.retry import rejections
from tests.support.chat import tool
from tests.support.engine import chat_whole

TOOLS = [tool("bash", {"command": "string"}, timeout="integer"), tool("write", {"path": "string", "text": "string"})]
FUNCTIONS = [each["function"] for each in TOOLS]
# Each has something that could open a call, and is none.
SENTENCES = [
    *("It works. ", "Use {1, 2} or [3]. ", "a < b, and <b>bold</b>. ", "`bash` is a shell. ", "晴れです。", "😀\u2028"),
    *('The key is "name". ', "\n\n```python\nprint(write)\n```\n\n", "Is that right? ", "C:\\new\\table. "),
]
PROSE = st.lists(st.sampled_from(SENTENCES), max_size=4).map("".join)
VALUES = st.text(max_size=12) | st.sampled_from(["undefined", "007", "null", "<![CDATA[a]]>", r"\bword\b", '{"a": 1}'])
CALLS = st.tuples(st.just("bash"), st.fixed_dictionaries({"command": VALUES}, optional={"timeout": st.integers(0, 99)}))
CALLS |= st.tuples(st.just("write"), st.fixed_dictionaries({"path": VALUES, "text": VALUES}))
# A result may hold the very call that the model makes next, and the model may repeat itself.
RESULTS = st.sampled_from(["ok", "Error: no such file", '{"name": "bash", "arguments": {"command": "007"}}'])
STEPS = st.lists(st.tuples(CALLS, RESULTS), max_size=2).flatmap(lambda steps: st.sampled_from([steps, steps * 2]))
PROPERTY = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])


@dataclass
class Said:
    text: str
    reasoning: str
    calls: list
    finish: str
    tokens: tuple = (100, 20)


@st.composite
def healthy_replies(draw):
    calls = draw(st.lists(CALLS, max_size=3))
    finish = draw(st.sampled_from(["tool_calls" if calls else "stop", "length", "content_filter"]))
    return Said(draw(PROSE) + ("" if calls else "Done."), draw(PROSE), calls, finish)


def chat_history(steps, arguments=json.dumps):
    messages = [{"role": "user", "content": "Do it."}]
    for number, ((name, values), result) in enumerate(steps):
        call = {"id": f"past{number}", "type": "function", "function": {"name": name, "arguments": arguments(values)}}
        messages += [{"role": "assistant", "content": "", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": call["id"], "content": result}]
    return messages


def through_chat(client, steps, stream):
    got = client.chat.completions.create(model="m", messages=chat_history(steps), tools=TOOLS, stream=stream)
    chunks = list(got) if stream else [got]
    choices = [choice for chunk in chunks for choice in chunk.choices]
    parts = [choice.delta if stream else choice.message for choice in choices]
    return Said(
        "".join((part.content or "") + (part.refusal or "") for part in parts),
        "".join(getattr(part, "reasoning_content", "") for part in parts),
        [(c.function.name, json.loads(c.function.arguments)) for part in parts for c in part.tool_calls or ()],
        choices[-1].finish_reason,
        (chunks[-1].usage.prompt_tokens, chunks[-1].usage.completion_tokens),
    )


def through_ollama(client, steps, stream):
    got = client.chat("m", chat_history(steps, dict), tools=TOOLS, stream=stream)
    lines = list(got) if stream else [got]
    return Said(
        "".join(line.message.content for line in lines),
        "".join(line.message.thinking or "" for line in lines),
        [(c.function.name, c.function.arguments) for line in lines for c in line.message.tool_calls or ()],
        lines[-1].done_reason,
        (lines[-1].prompt_eval_count, lines[-1].eval_count),
    )


def through_responses(client, steps, stream):
    items = [{"role": "user", "content": "Do it."}]
    for number, ((name, values), result) in enumerate(steps):
        items += [{"type": "function_call", "call_id": f"past{number}", "name": name, "arguments": json.dumps(values)}]
        items += [{"type": "function_call_output", "call_id": f"past{number}", "output": result}]
    tools = [{"type": "function"} | function for function in FUNCTIONS]
    got = client.responses.create(model="m", input=items, tools=tools, stream=stream)
    got = list(got)[-1].response if stream else got
    return Said(
        got.output_text,
        "".join(item.content[0].text for item in got.output if item.type == "reasoning"),
        [(item.name, json.loads(item.arguments)) for item in got.output if item.type == "function_call"],
        got.incomplete_details.reason if got.incomplete_details else got.status,
        (got.usage.input_tokens, got.usage.output_tokens),
    )


def through_messages(client, steps, stream):
    messages = [{"role": "user", "content": "Do it."}]
    for number, ((name, values), result) in enumerate(steps):
        use = {"type": "tool_use", "id": f"past{number}", "name": name, "input": values}
        back = {"type": "tool_result", "tool_use_id": f"past{number}", "content": result}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [back]}]
    tools = [{"name": function["name"], "input_schema": function["parameters"]} for function in FUNCTIONS]
    request = {"model": "m", "max_tokens": 99, "messages": messages, "tools": tools}
    if stream:
        with client.messages.stream(**request) as events:
            got = events.get_final_message()
    else:
        got = client.messages.create(**request)
    return Said(
        "".join(block.text for block in got.content if block.type == "text"),
        "".join(block.thinking for block in got.content if block.type == "thinking"),
        [(block.name, block.input) for block in got.content if block.type == "tool_use"],
        got.stop_reason,
        (got.usage.input_tokens, got.usage.output_tokens),
    )


def openai_client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)


def ollama_finish(said):
    return "stop" if said.finish == "tool_calls" else said.finish


def responses_finish(said):
    return {"length": "max_output_tokens", "content_filter": "content_filter"}.get(said.finish, "completed")


def messages_finish(said):
    return {"length": "max_tokens", "content_filter": "refusal"}.get(
        said.finish, "tool_use" if said.calls else "end_turn"
    )


APIS = {
    "chat": (openai_client, through_chat, lambda said: said.finish),
    "ollama": (ollama.Client, through_ollama, ollama_finish),
    "ollama-over-chat": (ollama.Client, through_ollama, ollama_finish),
    "responses": (openai_client, through_responses, responses_finish),
    "messages": (lambda url: anthropic.Anthropic(base_url=url, api_key="none"), through_messages, messages_finish),
}


@pytest.fixture(params=APIS)
def api(request, engine, proxy):
    """A function that asks through the proxy, and one that words a finish reason as this API does."""
    if request.param == "ollama-over-chat":
        engine.answers("/v1/models", {"data": [{"id": "m"}]})
    new_client, ask, finish = APIS[request.param]
    client = new_client(proxy)
    return lambda steps, stream: ask(client, steps, stream), finish


@PROPERTY
@given(steps=STEPS, said=healthy_replies())
def test_a_healthy_turn_arrives_as_it_was_from_one_generation(engine, api, steps, said):
    ask, finish = api
    cut = None if said.finish == "tool_calls" else said.finish  # each engine has its own word for that
    engine.says({"text": said.text, "reasoning": said.reasoning, "calls": said.calls, "finish": cut})
    for stream in (False, True):
        engine.seen.clear()
        assert ask(steps, stream) == Said(said.text, said.reasoning, said.calls, finish(said))
        assert len(engine.chats) == 1


@pytest.mark.parametrize("api", [name for name in APIS if name != "ollama"], indirect=True)
@pytest.mark.parametrize("stream", [False, True])
def test_a_models_refusal_arrives(engine, api, stream):
    def script(exchange):
        if not exchange.streams:
            return exchange.json(chat_whole({"content": None, "refusal": "I cannot help."}, "stop", 20))
        return exchange.send(
            exchange.chunk(refusal="I cannot help.") + exchange.ending(), content_type="text/event-stream"
        )

    engine.script = script
    assert (api[0]([], stream).text, len(engine.chats)) == ("I cannot help.", 1)


def dying(exchange):
    exchange.open_stream()
    exchange.write("So <tool_call>{")


ERRORS = ["Nope.", "does not support tools", "roles must alternate", "bad cache_salt", "max_tokens is over 100"]
ERRORS += ["out of memory", "exceeds the context length", "failed to parse grammar", "image input is not supported"]
FAULTS = st.tuples(st.sampled_from([400, 404, 429, 500, 503]), st.sampled_from(ERRORS)).map(
    lambda error: lambda exchange: exchange.refuse(*error)
) | st.sampled_from([dying, lambda exchange: exchange.send(b"<html>"), "", {"calls": [("nope", {})]}])


@PROPERTY
@given(faults=st.lists(FAULTS, min_size=1, max_size=5), steps=STEPS)
def test_after_any_faults_the_next_request_reaches_the_engine_unchanged(engine, proxy, way, monkeypatch, faults, steps):
    monkeypatch.setattr(rejections, "_PAUSE_SECONDS", 1e-6)
    messages = [{"role": "system", "content": "Be brief."}, *chat_history(steps, dict if way.is_ollama else json.dumps)]
    fields = {"messages": messages, "tools": TOOLS, "max_tokens": 500, "cache_salt": "a", "think": True}
    engine.says(*faults, "Fine.")
    way.post(proxy, **fields)
    engine.says("Fine.")
    engine.seen.clear()
    assert way.ask(proxy, **fields).content == "Fine."
    assert [seen.raw for seen in engine.chats] == [json.dumps(way.request(**fields)).encode()]
