import pytest

from callmend.cli.run.models import models_for, named_in
from callmend.cli.run.setup import OfferedModel
from callmend.settings import Settings


@pytest.mark.parametrize(
    ("line", "model"),
    [
        ("claude --model=a -p hi", "a"),
        ("opencode run -m callmend/a/b", "a/b"),
        ('codex -c model="a"', "a"),
        ("codex -c model_provider=a", None),
    ],
)
def test_the_agents_own_flag_names_the_model(line, model):
    assert named_in(line.split()) == model


def be_ollama(engine, trained, default, parameters=""):
    def show(exchange):
        capability = "embedding" if exchange.asked["model"] == "embed" else "completion"
        info = {"general.architecture": "x", "x.context_length": trained}
        exchange.json({"capabilities": [capability], "model_info": info, "parameters": parameters})

    engine.answers("/api/version", {"version": "0.24.0"})
    engine.answers("/v1/models", {"data": [{"id": "embed"}, {"id": "chat"}]})
    engine.answers("/api/generate", {"done": True})
    engine.answers("/api/ps", {"models": [{"name": "chat", "context_length": default}]})
    engine.routes["/api/show"] = show


@pytest.mark.parametrize(
    ("trained", "default", "parameters", "settings", "context", "loads"),
    [
        (131072, 4096, "", {}, 32768, True),
        (131072, 65536, "", {}, 65536, True),
        (8192, 4096, "", {}, 8192, False),
        (131072, 4096, "num_ctx 50000", {}, 50000, False),
        (131072, 4096, "", {"models": {"ch*": {"max_context": 0}}}, 4096, True),
        (131072, 4096, "", {"observe": True}, 4096, True),
    ],
)
def test_ollamas_context_is_the_most_that_a_request_can_get(
    engine, trained, default, parameters, settings, context, loads
):
    be_ollama(engine, trained, default, parameters)
    assert models_for(Settings(upstream=engine.url, **settings), None, None) == [OfferedModel("chat", context)]
    assert any(seen.path == "/api/generate" for seen in engine.seen) == loads


def test_a_model_gets_the_context_of_its_own_engine(engine, other_engine):
    be_ollama(engine, 8192, 4096)
    other_engine.answers("/v1/models", {"data": [{"id": "served"}]})
    other_engine.answers("/props", {"chat_template": "x", "default_generation_settings": {"n_ctx": 12288}})
    settings = Settings(upstream=engine.url, engines=[other_engine.url])
    assert models_for(settings, "served", None) == [OfferedModel("served", 12288), OfferedModel("chat", 8192)]


def test_the_context_is_unknown_unless_the_engine_or_the_user_tells(engine):
    settings = Settings(upstream=engine.url)
    assert [models_for(settings, "m", given) for given in (None, 9000)] == [
        [OfferedModel("m")],
        [OfferedModel("m", 9000)],
    ]


def test_an_engine_that_wants_a_key_says_so(engine, capsys):
    engine.answers("/v1/models", {"error": "who?"}, 401)
    assert models_for(Settings(upstream=engine.url), None, None) == []
    assert "--upstream-key" in capsys.readouterr().err
