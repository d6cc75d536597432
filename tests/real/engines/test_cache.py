"""Two agents take turns on an engine with one slot, and the inspector says who took whose cache."""

import pytest

from tests.real.engines import rig
from tests.real.engines.asking import HTTP, OLLAMA_STREAM, OPENAI, OPENAI_STREAM, ask, user

SYSTEM = {"role": "system", "content": "You are a careful agent. " * 30}


@pytest.fixture(scope="module")
def llama_one_slot():
    """By default, llama-server also keeps earlier prompts in memory."""
    with rig.llama_server(rig.tiny_file(), "--cache-ram", "0") as url:
        yield url


def check_two_agents(proxy, way):
    tasks = {"A": "Count: " + "one two three " * 120, "B": "Spell: " + "alpha beta gamma " * 120}
    histories = {name: [SYSTEM, user(task)] for name, task in tasks.items()}
    for name in "AABAA":
        reply = ask(way, proxy, "tiny", histories[name], tools=[], tokens=3)
        histories[name] += [{"role": "assistant", "content": reply.content}, user("Go on.")]
    turns = HTTP.get(proxy.inspector.replace("/?", "/turns?")).json()["turns"]

    assert len({turn["conversation_id"] for turn in turns}) == 2
    blamed = [turn["cache_loss"]["other_turn"] if turn["cache_loss"] else "" for turn in turns]
    assert blamed == ["", "", "", turns[2]["id"], ""]
    loss, attempt = turns[3]["cache_loss"], turns[3]["attempts"][-1]
    seconds = attempt["usage"]["prompt_seconds"] or attempt["seconds"]  # Ollama's /v1 gives no time
    assert 180 < loss["tokens"] < 450
    assert seconds / 2 < loss["seconds"] < seconds


@pytest.mark.parametrize("way", [OPENAI, OLLAMA_STREAM], ids=str)
def test_on_ollama(ollama, serve, way):
    check_two_agents(serve(upstream=ollama.url), way)


def test_on_llama_server(llama_one_slot, serve):
    check_two_agents(serve(upstream=llama_one_slot), OPENAI_STREAM)
