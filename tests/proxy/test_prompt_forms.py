"""The form in which a model gets its tools, from the engine's evidence to the prompt."""

import re

import pytest

from tests.support.chat import QUESTION, READ, WAYS, WEATHER, bare, tagged

WHOLE = WAYS[0]
HERMES, GENERAL, MISTRAL = "<tool_call>", "<function_call>", "[TOOL_CALLS]"


def marker(engine):
    """The one that the latest prompt asks for."""
    return re.search(r"[Cc]all.*:\n(<\w*call>|\[\w*CALLS\])", engine.chats[-1].body["messages"][0]["content"])[1]


def llama_server(engine):
    engine.answers("/props", {"chat_template": "{{ content }}", "model_path": "/qwen/mine.gguf"})
    engine.answers("/tokenize", {"tokens": [{"piece": piece} for piece in (MISTRAL, "[INST]", "[/INST]", "</s>")]})


def vllm(engine):
    engine.answers("/v1/models", {"data": [{"id": "m", "owned_by": "vllm", "root": "someone/tuned"}]})
    engine.answers("/tokenize", {"token_strs": ["<", HERMES]})


def ollama(engine, modelfile="FROM blob"):
    engine.answers("/api/version", {"version": "0.24.0"})
    engine.answers("/api/show", {"model_info": {"general.architecture": "qwen3"}, "modelfile": modelfile})


def ollama_with_a_parser(engine):
    ollama(engine, "FROM blob\nPARSER qwen3")


@pytest.mark.parametrize(
    ("set_up", "settings", "expected"),
    [
        (llama_server, {}, MISTRAL),
        (vllm, {}, HERMES),
        (ollama, {}, HERMES),
        (ollama, {"prompt_form": "mistral"}, MISTRAL),
        (ollama_with_a_parser, {}, GENERAL),
        (ollama_with_a_parser, {"raw_text": True}, HERMES),
        (lambda engine: None, {}, GENERAL),
    ],
)
def test_evidence_picks_the_form(engine, serve, set_up, settings, expected):
    set_up(engine)
    WHOLE.ask(serve(tools="prompt", **settings))
    assert marker(engine) == expected


def test_a_models_own_marker_picks_the_form_of_later_conversations_only(engine, serve):
    proxy = serve(tools="prompt")
    engine.says(f"{MISTRAL}[{bare(WEATHER)}]")
    WHOLE.ask(proxy)
    WHOLE.ask(proxy, messages=QUESTION + WHOLE.exchange(WEATHER, "mild"))
    assert marker(engine) == GENERAL
    WHOLE.ask(proxy, messages=[{"role": "user", "content": "And in Porto?"}])
    assert marker(engine) == MISTRAL


def test_only_a_call_that_the_client_demands_is_constrained(engine, serve, way):
    proxy = serve(tools="prompt")
    engine.says(tagged(WEATHER), bare(WEATHER))
    assert [way.ask(proxy, tool_choice=choice).calls for choice in ("auto", "required")] == [[WEATHER]] * 2
    free, demanded = (seen.body for seen in engine.chats)
    assert [bool(body.keys() & {"format", "response_format"}) for body in (free, demanded)] == [False, True]
    assert free["messages"] == demanded["messages"]


def test_a_second_chance_keeps_the_prompt_before_it(engine, serve, way):
    engine.says(tagged(("launch", {})), bare(READ))
    assert way.ask(serve(tools="prompt")).calls == [READ]
    first, second = (seen.body["messages"] for seen in engine.chats)
    assert second[: len(first)] == first


def test_a_model_that_loops_on_its_marker_is_stopped(engine, serve, way):
    def endless(exchange):
        exchange.open_stream()
        exchange.write(tagged(WEATHER))
        while not exchange.is_hung_up_on(0.001):
            exchange.write(f"\n{HERMES}")

    engine.says(endless)
    assert way.ask(serve(tools="prompt"), stream=True).calls == [WEATHER]


def test_a_model_that_our_prompt_led_to_a_tool_that_is_not_there_still_answers(engine, serve, way):
    engine.says(tagged(("calculate", {})), bare(("respond", {"message": "Sorry, I have none."})), "It is mild.")
    got = way.ask(serve(tools="prompt"))
    assert (got.content, got.calls, engine.chats[2].body["messages"]) == ("It is mild.", [], QUESTION)


def test_a_demanded_call_runs_whatever_the_user_said(engine, serve, way):
    engine.says(bare(WEATHER))
    messages = [{"role": "user", "content": "Do not call any tools."}]
    assert way.ask(serve(tools="prompt"), messages=messages, tool_choice="required").calls == [WEATHER]
