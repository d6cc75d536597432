"""Every program in docs/python.md, as it stands, with a model that writes its call as text."""

import re
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from tests.support.chat import QUESTION, TOOLS, WEATHER, bare, read, tool
from tests.support.engine import CHAT, chat_whole

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
PROGRAMS = re.findall(r"^```python\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)
*PRINTING, SUBCLASS, SERVER = sorted(PROGRAMS, key=lambda program: "Middleware" in program)


def run(program):
    names = {"__name__": "example"}
    exec(program, names)
    return names


@pytest.mark.parametrize("program", PRINTING, ids=["transport", "wrapped transport", "mend", "parse"])
def test_the_program_prints_the_call(engine, capsys, program):
    engine.says(bare(WEATHER))
    run(program.replace("http://127.0.0.1:11434", engine.url))
    printed = capsys.readouterr().out
    assert "get_weather" in printed and "Lisbon" in printed


def test_the_servers_text_becomes_a_call():
    with TestClient(run(SERVER)["app"]) as client:
        assert read(client.post(CHAT, json={"model": "m", "messages": QUESTION, "tools": TOOLS})).calls == [WEATHER]


def test_the_subclass_brings_its_settings():
    texts = iter([bare(WEATHER), *[bare(("bash", {"command": "ls"}))] * 2])
    app = FastAPI()
    app.post(CHAT)(lambda: chat_whole({"content": next(texts)}, "stop", 9))
    app.add_middleware(run(SUBCLASS)["Mending"])
    asked = {"model": "m", "messages": QUESTION, "tools": [*TOOLS, tool("bash", {"command": "string"})]}
    with TestClient(app) as client:
        assert [read(client.post(CHAT, json=asked)).calls for _ in range(2)] == [[WEATHER], []]
