import json
import subprocess
import sys

import pytest

from callmend import Rules
from tests.parsers.examples import block
from tests.parsers.kit import TOOLS, ran


@pytest.fixture
def callmend(tmp_path):
    request = {"tools": TOOLS, "messages": ran("read", {"path": "a"}, 'run_shell(command="id")')}
    (tmp_path / "request.json").write_text(json.dumps(request), encoding="utf-8-sig")

    def run(*arguments, stdin=b""):
        command = [sys.executable, "-c", "from callmend.cli import main; main()", *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=tmp_path, check=False)
        return done.returncode, (done.stdout + done.stderr).decode()

    return run


def test_calls_repairs_and_refusals_are_shown(callmend):
    reply = b'I\'ll look.\x1b[2J\nI\'ll do both:\n[GetWeather("Oslo"), run_shell(command="id")]'
    code, out = callmend("parse", "--tools", "request.json", stdin=reply)
    assert code == 0
    assert 'get_weather {"city": "Oslo"}' in out
    assert "rule: python-call; repairs: name, positional" in out
    assert "reason: echo" in out
    assert "row: announced; the sentence before it announces it" in out
    assert "row: echo-of-result" in out
    assert "\x1b" not in out


def test_a_file_keeps_its_values_exact(callmend, tmp_path):
    (tmp_path / "reply.txt").write_bytes('write_file(path="é", content="""a\r\nb""")\r\n'.encode("utf-16"))
    _, out = callmend("parse", "reply.txt", "--tools", "request.json", "--json")
    assert json.loads(out)["calls"][0]["arguments"] == {"path": "é", "content": "a\r\nb"}


def test_an_attempt_is_told_from_text(callmend):
    _, out = callmend("parse", "--tools", "request.json", stdin=b'{"get_weather": "Oslo"}')
    assert "get_weather takes {city: string" in out
    assert "second chance" in out
    assert "unchanged" not in out


def test_a_missing_file_is_named(callmend):
    code, out = callmend("parse", "nowhere.txt", "--tools", "request.json")
    assert (code, out.count("\n"), "nowhere.txt" in out) == (2, 1, True)


def test_rules_are_listed_with_those_from_files(callmend, tmp_path):
    (tmp_path / "rules.toml").write_text(block("rules.md", "# rules.toml"), encoding="utf-8")
    (tmp_path / "settings.toml").write_text('rule_files = ["rules.toml"]')
    code, out = callmend("rules", "--config", "settings.toml", "--rules", "-json")
    rows = {cells[1]: cells[2:] for line in out.splitlines() if len(cells := [c.strip() for c in line.split("│")]) > 3}
    assert code == 0
    assert rows.keys() >= {"acme", *Rules.builtin().names}
    assert (rows["json"][:2], rows["python-call"][2]) == (["no", "no"], 'get_weather(city="Paris")')


def test_a_rule_file_is_taken_as_a_flag(callmend, tmp_path):
    (tmp_path / "rules.toml").write_text(block("rules.md", "# rules.toml"), encoding="utf-8-sig", newline="\r\n")
    _, out = callmend("parse", "--tools", "request.json", "--rule-files", "rules.toml", stdin=b"Do: read\npath: b\n")
    assert 'read {"path": "b"}' in out


def test_a_name_cannot_forge_a_line(callmend):
    reply = json.dumps({"name": "x\ncall     read {}", "arguments": {}})
    _, out = callmend("parse", "--tools", "request.json", stdin=f"<tool_call>{reply}</tool_call>".encode())
    assert [line.split()[0] for line in out.splitlines()] == ["refused", "rule:", "row:", "no"]
