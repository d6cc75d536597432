"""The tiny model parrots a faulty reply, so that the real engine fails in its own way."""

import pytest

from tests.real.engines.asking import CALL, OLLAMA, OPENAI, OPENAI_STREAM, PARIS, TOOLS, ask, drill, question, user
from tests.real.engines.rig import TEMPLATES, THREADS, granite_file
from tests.support.chat import tool

BROKEN_CALL = "<tool_call>{'name': 'get_weather', 'arguments': {'city': 'CITY'}}</tool_call>"


def two_minded(condition, answer, otherwise):
    """A Modelfile for a model that changes its answer with the request, as a capable one would."""

    def turns(text):
        return "".join(f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in [*drill(text), question()])

    request, *opening = (TEMPLATES / "tags.gotmpl").read_text(encoding="utf-8").rpartition("<|im_start|>")
    examples = f"{{{{ if {condition} }}}}{turns(answer)}{{{{ else }}}}{turns(otherwise)}{{{{ end }}}}"
    return f'FROM tiny\nTEMPLATE """{request}{examples}{"".join(opening)}"""\n'


def reasons(attempts):
    return [attempt["reason"] for attempt in attempts]


def test_a_call_that_ollama_swallowed_is_asked_for_again(ollama, proxy_for, last_attempts, way):
    messages = [*drill(BROKEN_CALL), question()]
    direct = ask(way, ollama.url, "tiny-tags", messages)
    assert (direct.status, direct.content, direct.calls) == (200, "", [])

    assert ask(way, proxy_for(ollama.url), "tiny-tags", messages).calls == [PARIS]
    assert reasons(last_attempts()) == [None, "raw-text"]


def test_a_call_that_ollamas_parser_failed_on_is_asked_for_again(ollama, proxy_for, last_attempts, way):
    ollama.create("tiny-strict", two_minded(".Tools", BROKEN_CALL, CALL) + "PARSER qwen3")
    assert ask(OLLAMA, ollama.url, "tiny-strict").error.startswith("failed to parse JSON")

    mended = ask(way, proxy_for(ollama.url), "tiny-strict")
    assert (mended.status, mended.error, mended.calls) == (200, None, [PARIS])
    assert (len(last_attempts()), reasons(last_attempts())[-1]) == (3, "no-tools")


@pytest.mark.parametrize("way", [OPENAI, OLLAMA], ids=str)
def test_a_turn_spent_on_thinking_is_asked_again_without_it(ollama, proxy_for, last_attempts, way):
    ollama.create("tiny-brooding", two_minded(".Think", "<think>I wonder about CITY.</think>", CALL))
    direct = ask(way, ollama.url, "tiny-brooding")
    assert (direct.content, direct.calls) == ("", [])

    assert ask(way, proxy_for(ollama.url), "tiny-brooding").calls == [PARIS]
    assert reasons(last_attempts()) == [None, "thinking-only"]


def test_ollama_is_made_to_honour_a_required_call(ollama, proxy_for, last_attempts, way):
    messages = [*drill("It is sunny in CITY."), question()]
    direct = ask(way, ollama.url, "tiny-tags", messages, tool_choice="required")
    assert (direct.content, direct.calls) == ("It is sunny in Paris.", [])

    mended = ask(way, proxy_for(ollama.url), "tiny-tags", messages, tool_choice="required")
    assert ([name for name, _ in mended.calls], mended.content) == (["get_weather"], "")
    assert reasons(last_attempts()) == [None, "required-call"]


def test_llama_server_is_made_to_honour_a_named_tool(llama_tags, proxy_for, last_attempts):
    messages = [*drill("It is sunny in CITY."), question()]
    fields = {
        "tools": [*TOOLS, tool("set_alarm", {"hour": "integer"})],
        "tool_choice": {"type": "function", "function": {"name": "set_alarm"}},
    }
    assert ask(OPENAI, llama_tags, "tiny", messages, **fields).calls == []

    ((name, arguments),) = ask(OPENAI, proxy_for(llama_tags), "tiny", messages, **fields).calls
    assert (name, type(arguments["hour"])) == ("set_alarm", int)
    assert reasons(last_attempts()) == [None, "required-call"]


def test_prose_is_never_asked_again(ollama, proxy_for, last_attempts):
    messages = [user("Say hello.")]
    direct = ask(OPENAI, ollama.url, "tiny-tags", messages, tokens=8)
    assert ask(OPENAI, proxy_for(ollama.url), "tiny-tags", messages, tokens=8) == direct
    assert reasons(last_attempts()) == [None]


@pytest.fixture(params=["ollama", "llama_granite"])
def granite(request):
    """The address of each real engine, and the name of its model that was trained for tools."""
    engine = request.getfixturevalue(request.param)
    if request.param != "ollama":
        return engine, "granite"
    template = (TEMPLATES / "granite-open.gotmpl").read_text(encoding="utf-8").strip()
    settings = f"PARAMETER repeat_penalty 1\nPARAMETER num_thread {THREADS}"
    engine.create("granite-open", f'FROM {granite_file()}\nTEMPLATE """{template}"""\n{settings}')
    return engine.url, "granite-open"


@pytest.mark.parametrize("way", [OPENAI, OPENAI_STREAM], ids=str)
def test_a_call_with_a_value_that_its_tool_lacks_is_corrected(granite, proxy_for, last_attempts, way):
    url, model = granite
    weather = tool("get_weather", {"city": "string", "unit": "string"})
    weather["function"]["parameters"]["properties"]["unit"]["enum"] = ["metric", "imperial"]
    messages = [user('Call get_weather with city "Paris" and unit "degC".')]

    ((name, arguments),) = ask(way, proxy_for(url, tools="prompt"), model, messages, tools=[weather]).calls
    assert (name, arguments["city"], arguments["unit"] in ("metric", "imperial")) == ("get_weather", "Paris", True)
    assert reasons(last_attempts()) == [None, "bad-call"]


@pytest.mark.parametrize("way", [OPENAI, OPENAI_STREAM], ids=str)
def test_a_model_that_stops_at_a_colon_goes_on_from_there(granite, proxy_for, last_attempts, way):
    url, model = granite
    lead_in = "Now I'll check the weather:"
    messages = []
    for number, city in enumerate(["Rome", "Oslo", "Lima", "Paris"]):
        messages += [question(city), *way.exchange(("find_city", {"city": city}), city, f"call{number:05}")]
        messages.append({"role": "assistant", "content": f"{lead_in}\n\n{CALL.replace('CITY', city)}"})
    messages.pop()

    got = ask(way, proxy_for(url), model, messages, stop=["\n\n"])
    assert (got.content, got.calls) == (lead_in, [PARIS])
    assert reasons(last_attempts()) == [None, "stopped-at-colon"]
