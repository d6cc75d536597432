import asyncio
import json
import threading

import pytest

from callmend.cli.bench import doctor as command
from callmend.proxy.server import serving
from callmend.settings import Settings
from tests.bench import kit
from tests.support.chat import bare
from tests.support.process import run

CALL = ("get_weather", {"city": "Paris"})


def doctor(engine, *arguments):
    return run("doctor", "--upstream", engine.url, *arguments)


def test_it_prints_what_came_back_and_the_fix_with_model_text_made_harmless(engine):
    engine.answers("/v1/models", {"data": [{"id": "leaky"}, {"id": "[bold]odd\x1b[2J"}]})
    engine.script = lambda e: e.say(bare(CALL) if e.asked["model"] == "leaky" else "[red]Sunny\x1b[2J")
    done = doctor(engine)
    words = " ".join(done.stdout.split())
    assert (done.returncode, done.stderr) == (0, "")
    assert f"Directly text: {bare(CALL)}" in words
    assert 'Through callmend call: get_weather {"city": "Paris"} Verdict lost-call.' in words
    assert "Fix Point your agent at callmend." in words
    assert r"[bold]odd\x1b[2J" in words
    assert r"text: [red]Sunny\x1b[2J" in words


def test_json_is_all_that_it_prints_and_an_unknown_model_fails_the_command(engine):
    engine.script = lambda e: e.say(calls=[CALL]) if e.asked["model"] == "good" else e.refuse(404, "model not found")
    done = doctor(engine, "--json", "good", "missing", "good")
    good, missing = json.loads(done.stdout)["models"]
    assert (done.returncode, json.loads(done.stdout)["upstream_is_callmend"]) == (1, False)
    assert (good["verdict"], good["direct"]["right"], good["template"]) == ("native", True, None)
    assert good["callmend"]["calls"] == [{"name": "get_weather", "arguments": {"city": "Paris"}}]
    assert (missing["verdict"], missing["direct"]["error"]) == ("error", "model not found")
    assert "Check the model's name" in missing["fixes"][0]


async def test_an_upstream_that_is_itself_a_callmend_is_not_taken_for_the_engine(engine):
    engine.says(bare(CALL))
    async with serving(Settings(upstream=engine.url, port=0)) as url:
        done = await asyncio.to_thread(run, "doctor", "--upstream", url, "m")
    words = " ".join(done.stdout.split())
    assert words.startswith(f"{url} is itself a callmend")
    assert "The callmend in front of the engine returns this model's calls." in words


@pytest.mark.parametrize(
    ("prepare", "complaint"),
    [
        (lambda engine: engine.stop(), "Check that it is running"),
        (lambda engine: engine.answers("/v1/models", {"data": None}), "has no chat model"),
        (lambda engine: engine.answers("/v1/models", {"error": "who?"}, 401), "--upstream-key"),
    ],
)
def test_an_engine_that_cannot_be_examined_gets_a_plain_error(engine, prepare, complaint):
    prepare(engine)
    done = doctor(engine)
    assert (done.returncode, done.stdout) == (2, "")
    assert engine.url in done.stderr
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr


def test_every_trial_keeps_to_the_token_limit(engine):
    engine.says({"reasoning": "Let me think", "finish": "length"})
    assert "--max-tokens 4096" in doctor(engine, "m", "--max-tokens", 64).stdout
    assert len(engine.chats) > 2
    assert max(seen.body["max_tokens"] for seen in engine.chats) == 64


def test_a_slow_trial_is_named_while_it_runs(engine, monkeypatch, capsys):
    told, lines = threading.Event(), []
    monkeypatch.setattr(command, "_LOG_SECONDS", 0.01)
    monkeypatch.setattr(command.errors, "print", lambda line, **_: (lines.append(line), told.set()))
    engine.script = lambda exchange: told.wait(60) and exchange.say(calls=[CALL])
    assert kit.run(monkeypatch, capsys, "doctor", "m", "--upstream", engine.url)[0] == 0
    assert lines[0].startswith("Trying m (1 of 1) directly: ")


def test_each_model_is_examined_on_its_own_engine(engine, other_engine, users_settings, monkeypatch, capsys):
    for each, names in ((engine, ["a", "both"]), (other_engine, ["both", "b"])):
        each.answers("/v1/models", {"data": [{"id": name} for name in names]})
        each.says({"calls": [CALL]})
    users_settings.write_text(f'upstream = "{engine.url}"\nengines = ["{other_engine.url}"]')
    code, out, _ = kit.run(monkeypatch, capsys, "doctor")
    assert (code, f"The name both goes to {engine.url}, though {other_engine.url} serves it too" in out) == (0, True)
    assert [{seen.body["model"] for seen in each.chats} for each in (engine, other_engine)] == [{"a", "both"}, {"b"}]
    engine.stop()
    assert kit.run(monkeypatch, capsys, "doctor", "b")[0] == 0
    code, out, _ = kit.run(monkeypatch, capsys, "doctor", "--json")
    (fault,), models = json.loads(out)["faults"], json.loads(out)["models"]
    assert (code, engine.url in fault, {model["upstream"] for model in models}) == (1, True, {other_engine.url})
