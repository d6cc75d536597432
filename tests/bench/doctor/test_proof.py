import json
import shlex

from tests.bench import kit
from tests.bench.doctor.kit import as_ollama
from tests.support.chat import HTTP


def printed(monkeypatch, capsys, engine, model="m", **flaws):
    as_ollama(engine, **flaws)
    code, out, _ = kit.run(monkeypatch, capsys, "doctor", model, "--upstream", engine.url)
    assert code == 0
    return [line.strip() for line in out.splitlines()]


def test_a_template_that_shows_everything_gets_no_report(monkeypatch, capsys, engine):
    lines = printed(monkeypatch, capsys, engine)
    assert "shows the whole task" in " ".join(lines)
    assert lines[-1].startswith("Fix")


def test_the_report_gives_the_defect_the_prompt_and_the_remedy(monkeypatch, capsys, engine):
    lines = printed(monkeypatch, capsys, engine, hides_call_beside_text=True)
    sentence = lines.index("At step 2, the template hides a past call. The prompt lacks sample-call-10.")
    assert "beside a call" in lines[sentence - 1]
    assert any(line.startswith("assistant") and "sample-call-10" in line for line in lines)
    assert "| <|assistant|>sample-text-10<|end_of_turn|>" in lines
    assert lines[-2].startswith("What callmend does: A past call")
    assert lines[-1] == "With that, the model sees the whole task."


def test_the_command_in_the_report_renders_the_same_prompt(monkeypatch, capsys, engine):
    lines = printed(monkeypatch, capsys, engine, "it's $m", hides_tools_after_result=True)
    (command,) = [line.partition("without callmend: ")[2] for line in lines if "curl" in line]
    _, url, *_, body = shlex.split(command)
    prompt = HTTP.post(url, content=body).json()["_debug_info"]["rendered_template"]
    assert json.loads(body)["model"] == "it's $m"
    assert prompt.splitlines() == [line.removeprefix("| ") for line in lines if line.startswith("| ")]


def test_a_long_prompt_is_cut_to_its_telling_lines_and_stays_text(monkeypatch, capsys, engine):
    preamble = "Be good.\n" * 30 + "[bold]\x1b[2J\r\n"
    lines = printed(monkeypatch, capsys, engine, preamble=preamble, dumps_tools=True)
    at = lines.index("(29 lines with no word of the sample)")
    assert lines[at + 1 : at + 4] == ["| Be good.", r"| [bold]\x1b[2J\r", "| {sample-tools-00 {object <nil>}}"]
    assert lines[-1] == "callmend sends this task as it is."


def test_a_refusal_is_quoted(monkeypatch, capsys, engine):
    lines = printed(monkeypatch, capsys, engine, refuses_two_users=True)
    assert "At step 1, the template refuses the conversation. The engine says: roles must alternate" in lines
    assert "Its prompt:" not in lines


def test_text_that_moves_is_shown_in_both_prompts(monkeypatch, capsys, engine):
    lines = printed(monkeypatch, capsys, engine, gathers_system_messages=True)
    second, third = [line for line in lines if line.startswith("step ")]
    assert ("sample-system-20" in second, "sample-system-20" in third) == (False, True)
