"""Templates that refuse tools, hide them or reject a history."""

import pytest

from tests.real.engines import rig
from tests.real.engines.asking import CALL, HTTP, OLLAMA, OPENAI, PARIS, ask, drill, post, question

RESULT = "17 degrees and fog"


def after_a_call(way):
    return [question(), *way.exchange(PARIS, RESULT)]


def after_other_cities(way):
    """The tiny model only copies what it has been shown."""
    turns = []
    for city in ("Rome", "Oslo", "Lima"):
        turns += [question(city), *way.exchange(("get_weather", {"city": city}), RESULT)]
        turns.append({"role": "assistant", "content": "It is foggy."})
    return [*turns, question()]


def test_a_model_that_ollama_refuses_gets_its_tools(ollama, proxy_for, way):
    direct = ask(way, ollama.url, "tiny")
    assert direct.status == 400
    assert "does not support tools" in direct.error

    proxy = proxy_for(ollama.url)
    answered = ask(way, proxy, "tiny", tokens=4)
    assert (answered.status, answered.error) == (200, None)
    assert ask(way, proxy, "tiny", after_other_cities(way)).calls == [PARIS]


def test_clients_are_told_that_a_refused_model_has_tools(ollama, proxy_for):
    def capabilities(url):
        return HTTP.post(f"{url}/api/show", json={"model": "tiny"}).json()["capabilities"]

    assert "tools" not in capabilities(ollama.url)
    assert "tools" in capabilities(proxy_for(ollama.url))


@pytest.mark.parametrize("way", [OPENAI, OLLAMA], ids=str)
def test_a_blind_template_gets_the_tool_the_call_and_the_result(ollama, proxy_for, way):
    def prompt(url, model):
        reply = post(way, url, model, after_a_call(way), _debug_render_only=True)
        return reply.json()["_debug_info"]["rendered_template"]

    proxy = proxy_for(ollama.url)
    direct, mended = prompt(ollama.url, "tiny-blind"), prompt(proxy, "tiny-blind")
    for part in ("Does get_weather.", '{"city": "Paris"}', RESULT):
        assert part not in direct
        assert part in mended
    assert prompt(proxy, "tiny-native") == prompt(ollama.url, "tiny-native")


@pytest.mark.parametrize("way", [OPENAI, OLLAMA], ids=str)
def test_a_forgetful_template_keeps_its_own_syntax_and_its_prompt_only_grows(ollama, proxy_for, last_attempts, way):
    def prompt(url, messages):
        reply = post(way, url, "tiny-forgetful", messages, _debug_render_only=True)
        return reply.json()["_debug_info"]["rendered_template"]

    ollama.create("tiny-forgetful", "FROM tiny\n" + rig.template("forgetful.gotmpl"))
    proxy = proxy_for(ollama.url)
    call, result = way.exchange(PARIS, RESULT)
    step = [call | {"content": "Let me look."}, result]
    direct = prompt(ollama.url, [question(), *step])
    second, third = (prompt(proxy, [question(), *step * count]) for count in (1, 2))
    for part in (
        "Does get_weather.",
        'Let me look.\n<act>{"name": "get_weather", "arguments": {"city": "Paris"}}</act>',
    ):
        assert part not in direct
        assert part in second
    assert third.startswith(second)
    assert sorted(last_attempts()[0]["quirks"]) == ["some-calls-as-text", "tools-repeated"]
    assert prompt(proxy, [question()]) == prompt(ollama.url, [question()])


@pytest.mark.parametrize("parser", ["qwen3", "qwen3-coder", "qwen3.5", "deepseek3", "ministral", "gemma4", "olmo3"])
def test_no_parser_of_ollamas_consumes_our_delimiters(ollama, proxy_for, last_attempts, parser):
    ollama.create("tiny-parsed", f"FROM tiny\nPARSER {parser}")
    proxy, written = proxy_for(ollama.url, tools="prompt"), f"<function_call>\n{CALL}\n</function_call>"
    assert ask(OLLAMA, proxy, "tiny-parsed", [*drill(written), question()], think=False).calls == [PARIS]
    (attempt,) = last_attempts()
    assert attempt["choices"][0]["content"].split() == written.replace("CITY", "Paris").split()

    prompt = post(OLLAMA, proxy, "tiny-parsed", _debug_render_only=True).json()["_debug_info"]["rendered_template"]
    assert "<function_call>" in prompt


def test_llama_server_drops_tools_silently_and_callmend_notices(llama_plain, proxy_for, last_attempts):
    def prompt_tokens(url, **fields):
        return ask(OPENAI, url, "tiny", tokens=1, **fields).tokens[0]

    proxy = proxy_for(llama_plain)
    assert prompt_tokens(llama_plain) == prompt_tokens(llama_plain, tools=[])
    assert prompt_tokens(proxy) > prompt_tokens(llama_plain) + 50
    assert [attempt["quirks"] for attempt in last_attempts()] == [["no-tools"]]
    assert ask(OPENAI, proxy, "tiny", after_other_cities(OPENAI)).calls == [PARIS]


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_late_system_message_is_merged_before_the_template_can_refuse_it(llama_tags, proxy_for, last_attempts, role):
    messages = [{"role": "system", "content": "Be brief."}, question(), {"role": role, "content": "Be kind."}]
    direct = ask(OPENAI, llama_tags, "tiny", messages, tokens=4)
    assert "System message must be at the beginning" in direct.error

    proxy = proxy_for(llama_tags)
    for _ in range(2):
        assert ask(OPENAI, proxy, "tiny", messages, tokens=4).content
        assert [attempt["status"] for attempt in last_attempts()] == [200]


@pytest.mark.parametrize("arguments", ["", '{"city": "Par'])
def test_broken_arguments_in_the_history_no_longer_end_the_conversation(ollama, llama_tags, proxy_for, arguments):
    messages = after_a_call(OPENAI)
    messages[1]["tool_calls"][0] |= {"type": "function", "function": {"name": "get_weather", "arguments": arguments}}
    assert ask(OPENAI, ollama.url, "tiny-tags", messages, tokens=4).status == 400
    for engine in (ollama.url, llama_tags):
        assert ask(OPENAI, proxy_for(engine), "tiny-tags", messages, tokens=4).status == 200
