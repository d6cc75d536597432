"""A call that a real model wrote as text reaches the client as a call."""

import ollama as ollama_client
import pytest

from tests.real.engines.asking import CALL, OPENAI, PARIS, TOOLS, ask, drill, question, written_call


def test_ollama_leaks_a_bare_call_and_callmend_recovers_it(ollama, proxy_for, way):
    city = "Madrid" if way.stream else "Paris"
    call = ("get_weather", {"city": city})
    direct = ask(way, ollama.url, "tiny-leak", [question(city)])
    assert (direct.calls, written_call(direct.content)) == ([], call)

    mended = ask(way, proxy_for(ollama.url), "tiny-leak", [question(city)])
    assert (mended.calls, mended.content.strip()) == ([call], "")
    assert mended.finish == ("stop" if way.is_ollama else "tool_calls")


def test_a_call_that_ollama_parsed_is_left_alone(ollama, proxy_for, last_attempts, way):
    direct = ask(way, ollama.url, "tiny-native")
    proxied = ask(way, proxy_for(ollama.url), "tiny-native")
    assert proxied.calls == direct.calls == [PARIS]
    assert proxied.tokens == direct.tokens
    assert proxied.tool_calls[0]["id"].startswith("call_")  # Ollama's own id
    assert [attempt["quirks"] for attempt in last_attempts()] == [[]]


def test_llama_server_leaks_a_bare_call_and_callmend_recovers_it(llama_tags, proxy_for, way):
    messages = [*drill(CALL), question()]
    direct = ask(OPENAI, llama_tags, "tiny", messages)
    assert (direct.calls, written_call(direct.content)) == ([], PARIS)
    assert ask(way, proxy_for(llama_tags), "tiny", messages).calls == [PARIS]


@pytest.mark.parametrize("answer", [CALL, f"<tool_call>{CALL}</tool_call>"], ids=["bare", "tagged"])
def test_the_ollama_client_runs_a_streamed_tool_loop_on_llama_server(llama_tags, proxy_for, answer):
    client = ollama_client.Client(proxy_for(llama_tags), trust_env=False)
    (model,) = [entry.model for entry in client.list().models]
    assert "tools" in client.show(model).capabilities

    def chat(messages):
        options = {"temperature": 0, "num_predict": 48}
        parts = [chunk.message for chunk in client.chat(model, messages, tools=TOOLS, stream=True, options=options)]
        return "".join(part.content or "" for part in parts), [call for p in parts for call in p.tool_calls or []]

    # The model learns both steps from these turns. The result is laid out as tags.jinja prints it.
    messages, examples = [], drill(answer)
    for at, degrees in zip((0, 2, 4), (25, 4, 19), strict=True):
        result = {"role": "user", "content": f"The function returned: {degrees} degrees"}
        messages += [*examples[at : at + 2], result, {"role": "assistant", "content": f"It is {degrees} degrees."}]
    messages.append(question())

    _, calls = chat(messages)
    assert [(call.function.name, call.function.arguments) for call in calls] == [PARIS]
    messages.append({"role": "assistant", "tool_calls": calls})
    messages.append({"role": "tool", "tool_name": "get_weather", "content": "37 degrees"})
    assert chat(messages) == ("It is 37 degrees.", [])
