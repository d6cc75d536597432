import pytest

from callmend.cli import engines
from callmend.settings import Settings
from tests.support.engine import Engine


@pytest.fixture
def unset(engine, other_engine, monkeypatch):
    """Settings with no upstream. `engine` stands for Ollama, and three other mocks hold the default ports."""
    website, gone = Engine(), Engine()
    gone.stop()
    other_engine.answers("/props", {"chat_template": "x"})
    monkeypatch.setattr(engines, "DEFAULT_PORTS", [each.server_port for each in (gone, website, other_engine)])
    monkeypatch.setattr(engines, "_SEARCH_SECONDS", 60)
    settings = Settings(upstream_key="for-ollama")
    vars(settings)["upstream"] = engine.url  # as its default, so that it does not count as set
    yield settings
    website.stop()


async def test_an_engine_on_its_default_port_is_named_when_ollama_is_silent(unset, engine, other_engine):
    engine.stop()
    state, advice = await engines.engine_states(unset)
    assert "does not answer" in state
    assert advice.endswith(f"(llama-server). To use it, add --upstream {other_engine.url}")
    assert [seen.headers["Authorization"] for seen in other_engine.seen] == [None] * len(other_engine.seen)


def test_an_error_names_it_too(unset, engine, other_engine):
    engine.stop()
    assert str(engines.explained("It failed.", unset)).endswith(f"--upstream {other_engine.url}")


async def test_no_port_is_tried_while_ollama_answers_or_an_upstream_is_set(unset, engine, other_engine):
    assert await engines.engines_nearby(unset) == []
    engine.stop()
    assert await engines.engines_nearby(Settings(upstream=engine.url)) == []
    assert other_engine.seen == []


async def test_the_proxys_own_port_is_not_advised(unset, engine, other_engine):
    engine.stop()
    assert await engines.engines_nearby(unset.model_copy(update={"port": other_engine.server_port})) == []
