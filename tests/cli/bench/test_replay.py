import io
import json
import sys
from functools import partial
from html.parser import HTMLParser

import pytest

from callmend.bench.samples import SAMPLES, sample_cases
from tests.bench.kit import BARE, CALL, SCHEMA, TAGGED, case, lines, run, saved
from tests.bench.replay.test_run import recording

ROWS = [{"answer": BARE, "trace": []}, {"answer": BARE[:-5], "trace": []}, {"answer": "Hello.", "trace": []}]


@pytest.fixture
def replay(monkeypatch, capsys):
    return partial(run, monkeypatch, capsys, "replay")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append((self.tags[-1] if self.tags else "", text))


def test_the_report_opens_with_what_was_read_and_a_bad_line_is_named(replay, tmp_path):
    path = saved(tmp_path, *ROWS, "oops")
    tools = saved(tmp_path, {"result": {"tools": [{"name": "get_weather", "inputSchema": SCHEMA}]}}, name="tools.json")
    code, out, err = replay(path, "--tools", tools)
    opening, answer, *_ = out.split("\n\n")
    assert opening.startswith(f"Read {path}: harness rows, 3 replies; skipped 1 bad line, the first at {path}:4")
    assert (code, answer) == (0, "2 of 3 replies held a call that the engine missed; 1 is salvageable.")
    assert f"{path}:2" in out.partition("\nStill lost\n")[2]
    assert err == f"{path}:4: skipped: not a JSON object\n"


def test_the_samples_replay(replay):
    code, out, _ = replay("--sample", "--json")
    by_file = json.loads(out)["labels"]["by_file"]
    assert code == 0
    assert {name: by_file[name]["passed"]["of"] for name in by_file} == {
        name: len(sample_cases(name)) for name in SAMPLES
    }
    assert by_file["lab"]["faults"] == {}


def test_standard_input_can_be_read_twice(replay, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines(*ROWS).encode())))
    found = json.loads(replay("-", "--json")[1])
    assert (found["replies"], found["salvageable"], found["examples"][0]["where"]) == (3, 1, "stdin:1")


def test_trace_text_stays_text(replay, tmp_path):
    odd = '"><img src=x onerror=f()></pre></script>[bold]$title\x1b[2J\u202e\ud800'
    shown = odd[:-6] + r"\x1b[2J\u202e\ud800"
    row = {"answer": f"{odd}\n{TAGGED}", "prompt": odd, "model": odd, "category": odd, "error": odd}
    code, out, _ = replay(saved(tmp_path, row), "--html", tmp_path / "page.html")
    assert code == 0
    assert "[bold]$title\\x1b[2J" in out
    assert not {"\x1b", "\u202e"} & set(out)
    page = Page(tmp_path / "page.html")
    assert ("img" in page.tags, page.tags.count("script")) == (False, 2)
    assert not page.attributes & {"src", "onerror"}
    assert ("bdi", shown) in page.texts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "try --sample"),
        (["absent.jsonl"], "Cannot read absent.jsonl"),
        (["trace.jsonl", "--tools", "trace.jsonl"], "trace.jsonl"),
        (["trace.jsonl", "--rules", "nonesuch"], "nonesuch"),
        (["trace.jsonl", "--model", "nonesuch"], "Their models are: unstated"),
        (["trace.jsonl", "--since", "3/4/2026"], "such as 2026-03-01"),
        (["trace.jsonl", "--html", "trace.jsonl"], "would overwrite"),
        (["trace.jsonl", "--html", "absent/page.html"], "no folder absent"),
    ],
)
def test_a_mistake_is_named(replay, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(saved(tmp_path, *ROWS).parent)
    code, out, err = replay(*words)
    assert (code, out) == (2, "")
    assert message in err
    assert (tmp_path / "trace.jsonl").read_text(encoding="utf-8") == lines(*ROWS)


DATED = [
    {"model": "big:latest", "answer": BARE, "time": "2026-03-01T12:00:00Z"},
    {"model": "big:latest", "answer": BARE, "time": "2026-03-05T12:00:00Z"},
    {"model": "small:1b", "answer": BARE, "time": "2999-01-01T12:00:00Z"},
    {"model": "small:1b", "answer": BARE},
]


@pytest.mark.parametrize(
    ("words", "replies"),
    [
        ("--model big", {"big:latest": 2}),
        ("--model SMALL* --model big", {"big:latest": 2, "small:1b": 2}),
        ("--since 2026-03-03", {"big:latest": 1, "small:1b": 1}),
        ("--since 2026-03-05T13:00+01:00 --model big", {"big:latest": 1}),
        ("--since 1m", {"small:1b": 1}),
    ],
)
def test_replies_are_chosen_by_model_and_time(replay, tmp_path, words, replies):
    found = json.loads(replay(saved(tmp_path, *DATED), "--json", *words.split())[1])
    assert {model: tally["replies"] for model, tally in found["by_model"].items()} == replies
    assert found["read"]["left_out"] == len(DATED) - sum(replies.values())


def test_replies_without_a_time_are_not_left_out_in_silence(replay, tmp_path):
    assert "Left out 1 reply with no time" in replay(saved(tmp_path, *DATED), "--since", "2026-01-01")[1]


def test_a_second_round_of_drafts_adds_to_the_first(replay, tmp_path):
    for text in ("RUN get_weather | city -> Cork ;;", "/call get_weather --city Cork"):
        replay(saved(tmp_path, case(text)), "--drafts", tmp_path / "drafts.toml")
    both = saved(tmp_path, case("RUN get_weather | city -> Oslo ;;"), case("/call get_weather --city Oslo"))
    assert json.loads(replay(both, "--rule-files", tmp_path / "drafts.toml", "--json")[1])["salvageable"] == 2


def test_text_that_the_terminal_cannot_encode_is_escaped(replay, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii", write_through=True))
    assert replay(saved(tmp_path, case(TAGGED[:-16], finish_reason="length")))[0] == 0
    assert rb"Z\xfcrich" in printed.getvalue()


def test_rows_of_any_shape_can_be_mapped(replay, tmp_path):
    path = saved(
        tmp_path, {"runs": [{"out": {"said": BARE}, "answer": "42", "llm_name": "m"}, {"out": {"said": None}}]}
    )
    found = json.loads(replay(path, "--map", "answer=out.said", "--map", "model=llm_name", "--json")[1])
    assert (found["by_model"]["m"]["salvageable"], found["buckets"]["empty"]) == (1, 1)
    assert found["read"]["by_file"][str(path)]["notes"] == {"rows without the key `llm_name`": 1}
    assert "its keys are runs" in replay(path, "--map", "answer=out.siad")[2]


def test_a_job_fails_on_a_case_that_it_could_not_read(replay, tmp_path):
    assert replay(saved(tmp_path, case(BARE, CALL)), "--fail-on-wrong")[0] == 0
    code, _, err = replay(saved(tmp_path, case(BARE, CALL), "oops"), "--fail-on-wrong")
    assert (code, err.splitlines()[-1]) == (1, "Failed: 1 line could not be read.")


def test_a_job_fails_on_a_call_that_is_lost_since_its_recording(replay, tmp_path):
    path = saved(tmp_path, recording([BARE], [CALL]), recording([TAGGED], []))
    assert [replay(path, "--fail-on-regression", "--rules", rules)[0] for rules in ("all", "marked")] == [0, 1]
