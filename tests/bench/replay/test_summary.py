import pytest

from callmend.bench.replay.reasons import LOSSES
from callmend.bench.replay.summary import describe
from callmend.bench.samples import SAMPLES
from callmend.parsers import Reason
from tests.bench.kit import ASK, BARE, CALL, TAGGED, TOOLS, case, figures, parsed, replayed, saved
from tests.bench.replay.test_run import recording
from tests.support.chat import HTTP

CUT = case(TAGGED[:-25], finish_reason="length")
ODD = case("RUN get_weather | city -> Cork ;;")


def tables(report):
    return {table.title: [dict(zip(table.columns, row, strict=True)) for row in table.rows] for table in report.tables}


def test_the_first_table_says_which_model_loses_calls_and_why(tmp_path):
    leaky = [case(BARE), case(TAGGED), CUT, ODD, case("Hello.")]
    healthy = [parsed("get_weather", city="Oslo")] * 2 + [parsed("launch")]
    rows = [row | {"model": model} for model, own in (("leaky", leaky), ("healthy", healthy)) for row in own]
    report = describe(replayed(saved(tmp_path, *rows)))
    assert report.answer == (
        "4 of 8 replies held a call that the engine missed; 2 are salvageable. In 1 more, a call failed in another way."
    )
    assert report.tables[0].rows == [
        ["leaky", 5, 4, 4, "100%", 2, 2, "written as text (2), cut off (1)"],
        ["healthy", 3, 3, 1, "33%", 0, 1, "no such tool (1)"],
        ["All models", 8, 7, 5, "71%", 2, 3, "written as text (2), cut off (1)"],
    ]
    assert [row["Reason"] for row in tables(report)["Why calls stay lost"]] == [
        "cut off",
        "unknown syntax",
        "no such tool",
    ]


def test_the_model_that_loses_the_largest_share_comes_first(tmp_path):
    busy = [case(BARE)] * 3 + [parsed("get_weather", city="Oslo")] * 9
    rows = [row | {"model": "busy"} for row in busy] + [case(BARE, model="rare")] * 2
    report = describe(replayed(saved(tmp_path, *rows)))
    shares = [(row["Model"], row["Share lost"]) for row in tables(report)["Calls by model"]]
    assert shares == [("rare", "100%"), ("busy", "25%"), ("All models", "36%")]
    assert report.notes[0] == "rare (2 of 2) loses the largest share of the calls tried: 100%."


def test_a_call_written_while_calls_were_off_is_named_and_not_lost(tmp_path):
    summary = replayed(saved(tmp_path, case(BARE, tool_choice="none")))
    assert (summary.figures()["outcomes"], summary.figures()["lost"]) == ({"text": 1}, 0)
    assert "the agent had set tool_choice to none" in " ".join(describe(summary).notes)


def test_a_second_chance_after_an_error_of_the_engine_is_not_taken_for_the_first_reply(tmp_path):
    turn = recording([None, TAGGED], [CALL | {"rule": "tool-call-tag"}])
    turn["attempts"][1] |= {"second_chance": True, "reason": "bad-call"}
    turn["result"] |= {"outcome": "retried", "second_chance": "bad-call"}
    assert figures(saved(tmp_path, turn))["outcomes"] == {"retried": 1}


def test_a_second_chance_that_the_engine_parsed_is_reported(tmp_path):
    turn = recording([TAGGED.replace("get_weather", "launch"), "Here."], [CALL | {"rule": "engine"}])
    turn["attempts"][1] |= {"second_chance": True, "reason": "bad-call"}
    turn["result"]["outcome"] = "native"
    summary = replayed(saved(tmp_path, turn))
    assert (summary.figures()["outcomes"], summary.figures()["salvageable"]) == ({"retried": 1}, 1)
    assert describe(summary).notes[0].startswith("In 1 turn, a second chance put the call right.")


@pytest.mark.parametrize("path", SAMPLES.values(), ids=SAMPLES)
def test_the_tables_add_up(path):
    summary = replayed(path)
    found, shown = summary.figures(), tables(describe(summary))
    total = shown["Calls by model"][-1]
    assert total["Lost"] == total["Salvageable"] + total["Still lost"] == found["lost"] > 0
    for column in ("Replies", "Lost", "Salvageable", "Still lost"):
        assert sum(row[column] for row in shown["Buckets"]) == total[column]
    assert sum(row["Still lost"] for row in shown["Why calls stay lost"]) == total["Still lost"]


def test_every_reason_of_the_parser_has_advice():
    assert set(Reason) <= set(LOSSES)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([case(BARE), case(BARE), CUT], "2 of the 3 lost: the model writes its calls as text"),
        ([case(BARE), CUT, CUT], "2 of the 3 lost: cut off. Raise"),
        ([case(BARE), CUT, ODD], None),
        ([case(BARE), case(""), case("")], None),
    ],
)
def test_a_likely_cause_explains_most_of_the_lost_calls(tmp_path, rows, cause):
    causes = [note for note in describe(replayed(saved(tmp_path, *rows))).notes if note.startswith("Likely cause")]
    assert [cause in note for note in causes] == [True] * bool(cause)


def test_a_call_that_the_proxy_asked_for_as_text_was_not_missed(tmp_path, engine, serve):
    engine.says(TAGGED, TAGGED.replace("get_weather", "launch"))
    proxy = serve(record=tmp_path / "turns.jsonl", tools="prompt", second_chances=0)
    for _ in range(2):
        HTTP.post(f"{proxy}/v1/chat/completions", json={"model": "m", "messages": [ASK], "tools": TOOLS})
    found = figures(tmp_path / "turns.jsonl")
    assert [found[key] for key in ("tried", "missed", "salvageable", "still_lost")] == [2, 0, 0, 1]
    assert found["flags"]["asked-as-text"] == 2


def test_a_lost_call_that_a_second_chance_made_is_not_still_lost(tmp_path, engine, serve):
    engine.says(TAGGED.replace("get_weather", "launch"), TAGGED)
    proxy = serve(record=tmp_path / "turns.jsonl", tools="native")
    HTTP.post(f"{proxy}/v1/chat/completions", json={"model": "m", "messages": [ASK], "tools": TOOLS})
    found = figures(tmp_path / "turns.jsonl")
    assert [example["outcome"] for example in found["examples"]] == ["retried", "other-attempt"]
    assert (found["missed"], found["salvageable"], found["still_lost"], found["calls"]["failed"]) == (1, 1, 0, 0)


@pytest.mark.parametrize("reply", ["", "§§ get_weather §§ city => Lisbon §§"], ids=["swallowed", "unknown-syntax"])
def test_a_call_that_no_rule_saw_fails_in_replay_as_it_did_in_the_proxy(tmp_path, engine, serve, reply):
    engine.says(reply)
    proxy = serve(record=tmp_path / "turns.jsonl", tools="native")
    HTTP.post(f"{proxy}/v1/chat/completions", json={"model": "m", "messages": [ASK], "tools": TOOLS})
    found, totals = figures(tmp_path / "turns.jsonl"), HTTP.get(f"{proxy}/callmend/status").json()["totals"]
    assert (found["still_lost"], found["calls"]["failed"], totals["failed"]) == (1, 1, 1)


def test_calls_are_counted_in_the_inspectors_words(tmp_path):
    sloppy = "<tool_call>{'name': 'get_weather', 'arguments': {'city': 'Oslo',}}</tool_call>"
    found = figures(saved(tmp_path, case(sloppy), case(BARE, CALL), parsed("launch"), parsed("get_weather", city=7)))
    assert found["calls"] == {"recovered": 2, "repaired": 2, "failed": 1}
