import json
import re
from functools import partial

import httpx
import pytest

from tests.bench.kit import ASK, BARE, CALL, NATIVE, TAGGED, TOOLS, case, figures, run, saved
from tests.support.chat import HTTP
from tests.support.process import served

ODD = "RUN get_weather | city -> Cork ;;"
KEY = "sk-proj-Zx81aaBBccDDeeFF0011"


@pytest.fixture
def callmend(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    return partial(run, monkeypatch, capsys)


def cases_in(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_recorded_turn_becomes_a_failing_test_and_a_rule_file_makes_it_pass(callmend, engine, tmp_path):
    engine.says("Hello.", ODD)
    body = {
        "model": "m",
        "messages": [{"role": "user", "content": f"Weather in Cork? My key is {KEY}"}],
        "tools": TOOLS,
    }
    with served(
        "--upstream", engine.url, "--record", "turns.jsonl", "--tools", "native", "--second-chances", 0
    ) as proxy:
        *_, bad = (httpx.post(f"{proxy.url}/v1/chat/completions", json=body, trust_env=False) for _ in range(2))
    turn = bad.headers["x-callmend-turn"]

    assert callmend("extract", "turns.jsonl", "--id", turn, "--out", "cases.jsonl")[0] == 0
    assert KEY not in (tmp_path / "cases.jsonl").read_text()
    assert callmend("ab", "cases.jsonl", "--fail-on-wrong")[0] == 0
    code, out, _ = callmend("label", "cases.jsonl", turn, "--call", 'get_weather(city="Cork")')
    assert (code, out.splitlines()[0]) == (0, f"{turn}: missed call")
    for command in ("ab", "replay"):
        code, out, err = callmend(command, "cases.jsonl", "--fail-on-wrong")
        assert (code, err, ODD in out) == (1, "Failed: 1 of 1 labelled case did not pass.\n", True)

    assert callmend("replay", "turns.jsonl", "--drafts", "rules.toml")[0] == 0
    for way in ("--b", "--rule-files"):
        code, out, _ = callmend("ab", "cases.jsonl", way, "rules.toml", "--fail-on-wrong", "--fail-on-regression")
        assert (code, "better than A on 1 and worse on 0" in out) == (0, True)
    assert callmend("replay", "cases.jsonl", "--rule-files", "rules.toml", "--fail-on-wrong")[0] == 0
    assert callmend("ab", "cases.jsonl", "--a", "rules.toml", "--fail-on-regression")[0] == 1


def test_a_turn_that_a_second_chance_saved_is_chosen_by_the_outcome_in_the_log(callmend, engine, serve, tmp_path):
    unfit = TAGGED.replace("get_weather", "launch")
    engine.says(TAGGED, unfit, TAGGED)
    proxy = serve(record=tmp_path / "turns.jsonl", tools="native")
    for _ in range(2):
        HTTP.post(f"{proxy}/v1/chat/completions", json={"model": "m", "messages": [ASK], "tools": TOOLS})
    for outcome, output in (("retried", unfit), ("recovered", TAGGED)):
        (chosen,) = cases_in(callmend("extract", "turns.jsonl", "--outcome", outcome)[1])
        assert chosen["output"] == output


ROWS = [
    {"id": "a", "model": "big:7b", "answer": BARE},
    {"id": "b", "model": "small", "answer": ODD},
    {"id": "c", "model": "small", "answer": TAGGED[:-20], "finish_reason": "length"},
]


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("", "abc"),
        ("--id c --id a", "ac"),
        ("--model BIG*", "a"),
        ("--outcome recovered", "a"),
        ("--outcome unknown-syntax --outcome cut-off", "bc"),
        ("--outcome not-salvageable --model small --row 3", "c"),
    ],
)
def test_turns_are_chosen(callmend, tmp_path, words, ids):
    out = callmend("extract", saved(tmp_path, *(row | {"tools": TOOLS} for row in ROWS)), *words.split())[1]
    assert "".join(each["id"] for each in cases_in(out)) == ids


def test_turns_are_chosen_by_the_rows_that_replay_counts(callmend, tmp_path):
    path = saved(tmp_path, case(BARE, CALL), case(f"Never run this:\n\n> {BARE}"))
    found = [cases_in(callmend("extract", path, "--row", row)[1]) for row in figures(path)["rows"]]
    assert [[each["expected"]["calls"] for each in cases] for cases in found] == [[[CALL]], [[]]]


def test_a_file_of_cases_grows_and_keeps_its_labels(callmend, tmp_path):
    path = saved(tmp_path, *ROWS, {"id": "a", "answer": "Hi."})
    callmend("extract", path, "--row", 1, "-o", "cases.jsonl")
    callmend("label", "cases.jsonl", "--no-call")
    assert "Wrote 3 cases" in callmend("extract", path, "-o", "cases.jsonl")[2]
    cases = cases_in((tmp_path / "cases.jsonl").read_text(encoding="utf-8"))
    assert ([each["id"] for each in cases], cases[0]["expected"]["calls"]) == (["a", "b", "c", "a/2"], [])


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"use {KEY} please", KEY),
        ("Authorization: Bearer abc.DEF-123456", "abc.DEF-123456"),
        ("GITHUB=ghp_0123456789abcdefghijABCDEFGHIJ012345", "0123456789abcdefghij"),
        ("id AKIAIOSFODNN7EXAMPLE", "IOSFODNN7EXAMPLE"),
        ("postgres://ada:swordfish@db/main", "swordfish"),
        ('{"password": "open sesame"}', "open sesame"),
        ("My password is hunter22.", "hunter22"),
        ("DB_PASSWORD=swordfish\nDEBUG=1", "swordfish"),
        (
            "-----BEGIN RSA PRIVATE KEY-----\nMIIBOgIBAAJBAKj34\nGkxFhD90vcNLYL\n-----END RSA PRIVATE KEY-----",
            "GkxFhD90",
        ),
    ],
)
def test_a_secret_goes_from_everywhere_and_the_case_still_passes(callmend, tmp_path, text, secret):
    said = "<tool_call>" + json.dumps({"name": "get_weather", "arguments": {"city": text}}) + "</tool_call>"
    callmend("extract", saved(tmp_path, {"answer": said, "prompt": text, "tools": TOOLS}), "-o", "cases.jsonl")
    assert secret not in (tmp_path / "cases.jsonl").read_text()
    assert figures(tmp_path / "cases.jsonl")["labels"]["recovered"]["count"] == 1


@pytest.mark.parametrize(
    "said", [TAGGED, f"{BARE}\nZürich is cold.", ODD, 'get_weather(city="Zürich 8001")', "Cork is mild."]
)
def test_full_redaction_keeps_the_syntax_and_nothing_else(callmend, tmp_path, said):
    tools = [{"type": "function", "function": TOOLS[0]["function"] | {"description": "For Acme staff"}}]
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:Acme"}}], "name": "Ada"}
    history = [image, {"role": "assistant", "tool_calls": [NATIVE]}, {"role": "tool", "content": "Rain 4711"}, ASK]
    response = {"choices": [{"message": {"content": said, "reasoning": "Ada asks."}}]}
    path = saved(tmp_path, {"request": {"messages": history, "tools": tools, "user": "Ada"}, "response": response})
    _, _, err = callmend("extract", path, "--redact", "-o", "cases.jsonl")
    assert not re.search(
        "Zürich|Cork|Oslo|Acme|Ada|Rain|4711|8001|cold|mild", (tmp_path / "cases.jsonl").read_text("utf-8")
    )
    before, after = figures(path), figures(tmp_path / "cases.jsonl")
    assert [after[key] for key in ("buckets", "rules")] == [before[key] for key in ("buckets", "rules")]
    assert ([each["shape"] for each in after["unknown_syntaxes"]], after["labels"]["faults"]) == (
        [each["shape"] for each in before["unknown_syntaxes"]],
        {},
    )
    assert "has changed" not in err


def test_a_reading_that_redaction_changes_is_reported(callmend, tmp_path):
    path = saved(
        tmp_path,
        case(TAGGED, CALL, id="x"),
        case(f"Let me check that for you:\n\n{BARE}", CALL, id="y"),
    )
    _, out, err = callmend("extract", path, "--redact")
    faults = [figures(saved(tmp_path, each, name="one.jsonl"))["labels"]["faults"] for each in cases_in(out)]
    assert faults == [{}, {"missed call": 1}]
    assert [f"{name}: redaction has changed" in err for name in "xy"] == [False, True]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("extract trace.jsonl --id nonesuch", "None of the 2 replies"),
        ("extract trace.jsonl --outcome nonesuch", "failed, retried, recovered"),
        ("extract trace.jsonl -o trace.jsonl", "would overwrite"),
        ("extract trace.jsonl -o rows.jsonl", "is not a file of labelled cases"),
        ("label rows.jsonl --no-call", "rows.jsonl:1 is no labelled case"),
        ("label trace.jsonl --no-call", "It has: a, b"),
        ("label trace.jsonl a --no-call --accept", "only one"),
        ("label trace.jsonl a --call launch(x=1)", "get_weather"),
        ("label trace.jsonl a --call get_weather()", "city"),
        ("replay rows.jsonl --fail-on-wrong", "needs labelled cases"),
        ("replay rows.jsonl --fail-on-regression", "needs a recording"),
        ("replay rows.jsonl --map colour=red", "The fields are: answer"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(callmend, tmp_path, words, message):
    paths = saved(tmp_path, case(BARE, id="a"), case(BARE, id="b")), saved(tmp_path, *ROWS, name="rows.jsonl")
    before = [path.read_bytes() for path in paths]
    code, _, err = callmend(*words.split())
    assert (code, message in err) == (2, True), err
    assert [path.read_bytes() for path in paths] == before


@pytest.mark.parametrize(
    ("words", "label"),
    [
        (["--accept"], {"calls": [CALL]}),
        (["--no-call"], {"calls": [], "unchanged": True}),
        (
            ["--call", BARE, "--call", "get_weather city=Oslo"],
            {"calls": [CALL, CALL | {"arguments": {"city": "Oslo"}}]},
        ),
        (["--accept", "--drops", "{"], {"calls": [CALL], "drops": ["{"]}),
    ],
)
def test_a_label_is_set_even_over_a_mistyped_one(callmend, tmp_path, words, label):
    other = case("\ud800", note="kept")
    path = saved(tmp_path, other, case(BARE) | {"expected": {"calls": [], "keep": []}})
    assert callmend("label", path, 2, *words)[0] == 0
    assert cases_in(path.read_text(encoding="utf-8")) == [other, case(BARE) | {"expected": label}]


@pytest.mark.parametrize("redact", [(), ("--redact",)], ids=["whole", "redacted"])
def test_every_new_case_passes_its_own_label(callmend, tmp_path, redact):
    def turn(*calls, text="", finish="stop", tools=TOOLS):
        listed = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
        choice = {"message": {"content": text, "tool_calls": listed}, "finish_reason": finish}
        return {"request": {"messages": [ASK], "tools": tools}, "response": {"choices": [choice]}}

    good, cut = ("get_weather", '{"city": "Oslo"}'), ("get_weather", '{"city": "Os')
    turns = [
        turn(("launch", "{}")),
        turn(("launch", "{}"), good, text="Both."),
        turn(("get_weather", "{}"), text=TAGGED),
        turn(("get_weather", "not json")),
        turn(good, cut, finish="length"),
        turn(cut, finish="length"),
    ]
    assert callmend("extract", saved(tmp_path, *turns), "--out", "cases.jsonl", *redact)[0] == 0
    assert figures(tmp_path / "cases.jsonl")["labels"]["passed"]["count"] == len(turns)


def test_a_case_keeps_what_the_gate_was_told_and_hidden_text_is_redacted_too(callmend, tmp_path):
    choices = [{"content": "", "hidden": TAGGED.replace("Zürich", "Reykjavik")}, {"content": BARE, "is_prose": True}]
    turn = {"callmend_recording": 1, "request": {"tools": TOOLS}, "attempts": [{"choices": choices}]}
    callmend("extract", saved(tmp_path, turn), "--out", "cases.jsonl", "--redact")
    text = (tmp_path / "cases.jsonl").read_text()
    assert "Reykjavik" not in text
    assert [len(each["expected"]["calls"]) for each in cases_in(text)] == [1, 0]
    assert figures(tmp_path / "cases.jsonl")["labels"]["faults"] == {}
