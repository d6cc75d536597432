"""The ASGI middleware inside vLLM's own server, started with the option that docs/python.md shows."""

import re
import shlex
from pathlib import Path

import anthropic
import openai
import pytest

from tests.real.engines import rig
from tests.real.engines.asking import CALL, HTTP, OPENAI, OPENAI_STREAM, PARIS, TOOLS, ask, post, question
from tests.real.engines.conftest import plain_errors
from tests.support.chat import read

PAGE = Path(__file__).parents[3] / "docs" / "python.md"
KEY = "the-servers-key"
BARE = CALL.replace("CITY", "Paris")
GOOD = f"<tool_call>\n{BARE}\n</tool_call>"


def flags_in_the_manual():
    command = re.search(r"^vllm serve \S+ (.*)", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    return shlex.split(command[1])


@pytest.fixture(scope="module")
def mending_vllm():
    with plain_errors(), rig.scripted_vllm(rig.granite_folder(), *flags_in_the_manual()) as url:
        yield url


@pytest.fixture(scope="module")
def locked_blind_vllm():
    """It asks for a key, and its template shows no tools."""
    with plain_errors(), rig.scripted_vllm(rig.tiny_folder(), *flags_in_the_manual(), "--api-key", KEY) as url:
        yield url


@pytest.fixture(params=[OPENAI, OPENAI_STREAM], ids=str)
def way(request):
    return request.param


def recite(url, *replies):
    HTTP.put(f"{url}/script", json=replies).raise_for_status()


def usage_for(way):
    return {"stream_options": {"include_usage": True}} if way.stream else {}


def prompts(url):
    return HTTP.get(f"{url}/script").json()


@pytest.mark.parametrize("text", [BARE, GOOD.replace('"', "'")], ids=["bare", "faulty"])
def test_a_call_that_vllm_loses_arrives_from_one_generation(vllm, mending_vllm, way, text):
    for url in (vllm, mending_vllm):
        recite(url, text)
    assert ask(way, vllm, "m").calls == []
    assert ask(way, mending_vllm, "m").calls == [PARIS]
    assert prompts(mending_vllm) == prompts(vllm)


@pytest.mark.parametrize("text", ["It is 17 °C in 東京.", GOOD], ids=["prose", "call"])
def test_a_healthy_turn_arrives_as_it_would(vllm, mending_vllm, way, text):
    for url in (vllm, mending_vllm):
        recite(url, text)
    direct, mended = ask(OPENAI, vllm, "m"), ask(way, mending_vllm, "m", **usage_for(way))
    assert direct.content or direct.calls
    assert (mended.content.strip(), mended.calls, mended.finish) == (direct.content, direct.calls, direct.finish)
    assert mended.tokens == direct.tokens


def test_a_misfit_gets_a_second_chance(mending_vllm, way):
    recite(mending_vllm, GOOD.replace("city", "town"), GOOD)
    assert ask(way, mending_vllm, "m").calls == [PARIS]
    assert len(prompts(mending_vllm)) == 2


def test_vllms_errors_are_its_own(vllm, mending_vllm, way):
    for fields in ({"model": "absent"}, {"model": "m", "messages": [question("Paris " * 9000)]}):
        direct, mended = (post(way, url, **fields) for url in (vllm, mending_vllm))
        assert direct.is_client_error
        assert (mended.status_code, read(mended).error) == (direct.status_code, read(direct).error)


def test_clients_of_responses_and_messages_get_the_call(mending_vllm):
    recite(mending_vllm, BARE)
    function = TOOLS[0]["function"]
    with openai.OpenAI(base_url=f"{mending_vllm}/v1", api_key="none") as sdk:
        response = sdk.responses.create(model="m", input=[question()], tools=[{"type": "function", **function}])
        assert response.output[-1].name == "get_weather"
    with anthropic.Anthropic(base_url=mending_vllm, api_key="none") as sdk:
        tools = [{"name": function["name"], "input_schema": function["parameters"]}]
        assert (
            sdk.messages.create(model="m", messages=[question()], tools=tools, max_tokens=99).content[-1].input
            == PARIS[1]
        )


def test_vllms_key_holds_and_a_blind_template_gets_the_tools(locked_blind_vllm, way):
    recite(locked_blind_vllm, GOOD)
    assert way.post(locked_blind_vllm, tools=TOOLS).status_code == 401
    assert prompts(locked_blind_vllm) == []

    response = way.post(locked_blind_vllm, {"Authorization": f"Bearer {KEY}"}, tools=TOOLS, messages=[question()])
    assert read(response).calls == [PARIS]
    assert "Does get_weather." in prompts(locked_blind_vllm)[-1]
