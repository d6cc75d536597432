"""Every command that a report suggests runs as printed: in a shell, and from another folder."""

import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bench.kit import BARE, TOOLS, case, run, saved
from tests.bench.replay.test_run import edit_session
from tests.cli.bench.test_ab import rule
from tests.cli.bench.test_eval import SUITE, only_if_guided

ODD = "RUN get_weather | city -> Cork ;;"


def suggested(text):
    found = re.findall(r"`(callmend[^`]*)`|^ +(callmend .*)$", text, re.MULTILINE)
    return {inline or alone for inline, alone in found}


@pytest.fixture
def callmend(monkeypatch, capsys, tmp_path):
    """Runs a command in a folder whose name needs quoting, on a narrow terminal, and gives all that it printed."""
    (folder := tmp_path / "Ann's $HOME `work`").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COLUMNS", "40")
    return lambda *words: "".join(run(monkeypatch, capsys, *words)[1:])


@pytest.fixture
def shell(engine, tmp_path):
    """Runs a line, and gives what it printed. A proxy is stopped once it has greeted."""
    engine.answers("/v1/models", {"data": [{"id": "m"}]})
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run_line(line, folder=tmp_path):
        variables = os.environ | {"PATH": path, "CALLMEND_UPSTREAM": engine.url, "CALLMEND_PORT": "0"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(["sh", "-c", f"exec {line}"], cwd=folder, env=variables, **pipes) as process:
            if line.startswith("callmend serve"):
                assert any("clients:" in greeting for greeting in process.stdout), line
                process.terminate()
                return ""
            printed = process.communicate(timeout=60)[0]
        assert process.returncode == 0, (line, printed)
        return printed

    return run_line


def test_the_commands_of_replay(callmend, shell):
    traces = {
        "leak": [case(BARE), edit_session()],
        "talk": [case("It is mild in May.")] * 3 + [case(""), case("", reasoning="Hm.")],
        "shell": [case("```bash\nls\n```"), {"answer": "", "error": "m does not support tools"}],
    }
    printed = "".join(callmend("replay", saved(Path(), *rows, name=name)) for name, rows in traces.items())
    assert suggested(printed) == {"callmend serve", "callmend serve --mend-edits", "callmend doctor"}
    for line in suggested(printed):
        shell(line)


def test_the_commands_that_lead_from_an_unknown_syntax_to_a_rule(callmend, shell):
    saved(Path(), {"said": ODD}, name="-my trace.jsonl")
    saved(Path(), TOOLS, name="tools.json")
    options = ["--tools", "tools.json", "--map", "answer=said", "--html", "page.html"]
    (save,) = suggested(callmend("replay", *options, "--", "-my trace.jsonl"))
    on_page = re.findall(r'<pre class="command">(.*?)</pre>', Path("page.html").read_text(encoding="utf-8"))
    assert list(map(html.unescape, on_page)) == [save]
    (compare,) = suggested(shell(save))
    assert "B is better than A on 1 and worse on 0" in shell(compare)


def test_a_command_keeps_the_users_own_options(callmend, shell):
    Path("mine.toml").write_text(rule("mine", "@@MINE"))
    texts = [ODD, "@@MINE get_weather\ncity := Cork", BARE]
    saved(Path(), *(case(text, model="m") for text in texts), case(ODD, model="other"))
    save, serve = sorted(
        suggested(callmend("replay", "trace.jsonl", "--rule-files", "mine.toml", "--rules", "marked", "--model", "m"))
    )
    assert "--rules=marked" in serve
    shell(serve)
    (compare,) = suggested(shell(save)) - {serve}
    figures = json.loads(shell(f"{compare} --json"))
    assert [figures["replies"], *(figures[side]["replies_with_calls"] for side in "ab")] == [3, 1, 2]


def test_the_command_of_extract(callmend, shell):
    (label,) = suggested(callmend("extract", saved(Path(), case(BARE, id="a")), "--out", "my cases.jsonl"))
    assert shell(label).startswith("a: false call")


def test_the_commands_of_eval(callmend, shell, engine):
    engine.script = only_if_guided
    Path("trip.toml").write_text(SUITE)
    Path("my settings.toml").touch()
    words = ["--suite", "trip.toml", "--trials", 1, "--arm", "guided", "--arm", "auto", "--config", "my settings.toml"]
    save, replay = sorted(suggested(callmend("eval", "m", "--upstream", engine.url, *words)))
    assert "Calls by model" in shell(replay)
    (serve,) = suggested(shell(save, Path.cwd())) - {
        replay
    }  # it repeats the user's own words, so it needs their folder
    shell(serve)
    assert "guided" in Path("my settings.toml").read_text()


def test_the_commands_of_doctor(callmend, shell, engine):
    def script(exchange):
        if exchange.asked["model"] != "m":
            return exchange.refuse(404, "model not found")
        is_guided = "response_format" in exchange.asked
        return (
            exchange.say(BARE.replace("Zürich", "Paris"))
            if is_guided
            else exchange.say("Hm." * ("tools" not in exchange.asked), "Hm.")
        )

    engine.script = script
    lines = suggested(callmend("doctor", "m", "misspelt", "--upstream", engine.url))
    assert sorted(line.split(" --")[0] for line in lines) == ["callmend doctor", "callmend doctor m", "callmend eval m"]
    for line in lines:
        shell(line)
