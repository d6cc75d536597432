"""Every place that reports a turn gives it the same outcome and the same counts."""

import json
import logging
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from callmend.proxy.telemetry.sinks import Totals
from tests.support.chat import HTTP, QUESTION, READ, TOOLS, WAYS, WEATHER, bare, events, tagged
from tests.support.process import run

WHOLE, STREAM = WAYS[:2]
MISFIT = ("get_weather", {})
INVENTED = "\n<tool_response>Sunny.</tool_response>\n"
CALLS = st.sampled_from([WEATHER, READ, MISFIT, ("launch", {"what": "it"}), ("Get_Weather", WEATHER[1])])
PIECES = st.one_of(
    CALLS.map(tagged),
    CALLS.map(bare),
    st.sampled_from(
        ["It is sunny.", INVENTED, f"> {tagged(READ)}", tagged(READ)[:-18], "§ get_weather § city => Rome"]
    ),
)
REPLIES = st.one_of(
    st.fixed_dictionaries(
        {},
        optional={
            "text": st.lists(PIECES, min_size=1, max_size=3).map("\n".join),
            "calls": st.lists(CALLS, min_size=1, max_size=2),
            "reasoning": st.just("Hm."),
            "finish": st.just("length"),
            "tokens": st.sampled_from([1, 500]),
        },
    ),
    CALLS.map(lambda call: {"calls": [call]}),
    st.sampled_from([tagged(MISFIT), lambda exchange: exchange.refuse(401, "Who?")]),
)
FIELDS = st.sampled_from([{}, {}, {"parallel_tool_calls": False}, {"tool_choice": "required"}, {"tools": []}])


def inspected(proxy):
    return HTTP.get(proxy.inspector.replace("/?", "/turns?")).json()


def counted(proxy, metric, label):
    counts = Counter()
    for family in text_string_to_metric_families(HTTP.get(f"{proxy}/callmend/metrics").text):
        for sample in family.samples:
            if sample.name == metric:
                counts[sample.labels[label]] += int(sample.value)
    return counts


def test_the_log_the_response_the_inspector_the_metrics_and_replay_agree(engine, serve, caplog, tmp_path):
    caplog.set_level(logging.INFO, "callmend")
    recording = tmp_path / "turns.jsonl"
    proxy = serve(record=recording)
    announced = {}

    @settings(max_examples=80, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(WAYS), FIELDS, st.lists(REPLIES, min_size=1, max_size=3))
    @example(WHOLE, {}, [f"> {tagged(READ)}"])
    @example(WHOLE, {}, [{"calls": [("Get_Weather", WEATHER[1])]}])
    @example(WHOLE, {}, [{"calls": [READ], "tokens": 500}, tagged(READ) + tagged(WEATHER)])
    def play(way, fields, replies):
        engine.says(*replies)
        response = way.post(proxy, model=f"m{len(announced)}", **fields)
        in_stream = events(response.text)[-1].get("callmend_outcome")
        announced[response.headers["x-callmend-turn"]] = response.headers.get("x-callmend-outcome", in_stream)

    play()
    logged = dict(re.findall(r"^turn=(\w+) .* outcome=(\w+)", "\n".join(caplog.messages), re.MULTILINE))
    logged = {turn: logged[turn] for turn in announced}
    assert len(set(logged.values())) == 8  # all but abandoned
    for turn, outcome in logged.items():
        assert announced[turn] == outcome or (announced[turn], outcome) in ((None, "native"), (None, "text"))

    news = inspected(proxy)
    entries = [json.loads(line) for line in recording.read_text().splitlines()]
    assert {turn["id"]: turn["outcome"] for turn in news["turns"]} == logged
    assert {entry["id"]: entry["result"]["outcome"] for entry in entries} == logged
    assert counted(proxy, "callmend_turns_total", "outcome") == Counter(logged.values())

    replayed = json.loads(run("replay", recording, "--json", "--jobs", "1").stdout)
    for outcome in ("failed", "retried"):
        cases = run("extract", recording, "--outcome", outcome, "--jobs", "1").stdout.splitlines()
        assert {json.loads(case)["id"] for case in cases} == {turn for turn in logged if logged[turn] == outcome}
    assert +Counter(replayed["outcomes"]) == Counter(logged.values())
    calls = counted(proxy, "callmend_calls_total", "result")
    assert replayed["calls"] == calls == {word: news["totals"][word] for word in calls}


@pytest.mark.parametrize(
    ("replies", "fields", "because"),
    [
        ([tagged(READ) + tagged(WEATHER)], {"parallel_tool_calls": False}, "the client allows one call in a turn"),
        ([{"calls": [READ, WEATHER]}], {"parallel_tool_calls": False}, "the client allows one call in a turn"),
        ([tagged(READ) + INVENTED + tagged(WEATHER)], {}, "it follows an invented result or turn"),
        ([tagged(MISFIT), tagged(READ)], {}, "its arguments do not fit the tool's schema"),
    ],
)
def test_a_call_that_did_not_run_beside_one_that_did_is_counted_with_its_reason(
    engine, proxy, replies, fields, because
):
    engine.says(*replies)
    assert WHOLE.ask(proxy, **fields).calls == [READ]
    news = inspected(proxy)
    (turn,) = news["turns"]
    assert (turn["outcome"], news["totals"]["failed"]) == ("failed", 1)
    assert [(call["name"], call["because"]) for call in turn["failed_calls"]] == [("get_weather", because)]


def test_replay_knows_what_the_clients_api_could_not_carry(engine, serve, tmp_path):
    proxy = serve(record=tmp_path / "turns.jsonl", second_chances=0)
    engine.says({"calls": [("get_weather", "city?"), READ]})
    tools = [{"name": each["function"]["name"], "input_schema": each["function"]["parameters"]} for each in TOOLS]
    HTTP.post(f"{proxy}/v1/messages", json={"model": "m", "max_tokens": 99, "messages": QUESTION, "tools": tools})
    replayed = json.loads(run("replay", tmp_path / "turns.jsonl", "--json").stdout)
    assert replayed["calls"]["failed"] == inspected(proxy)["totals"]["failed"] == 2


def test_a_stream_names_its_outcome_only_if_it_is_not_healthy(engine, proxy):
    engine.says("It is sunny.", {"text": "I will look.", "calls": [WEATHER]}, f"I will look.\n{tagged(WEATHER)}")
    streams = [STREAM.post(proxy, model=model).text for model in "abc"]
    assert ["callmend" in stream for stream in streams] == [False, False, True]
    assert events(streams[2])[-1]["callmend_outcome"] == "recovered"
    assert streams[2].endswith("data: [DONE]\n\n")


def test_an_observed_turn_names_no_outcome_to_its_client(engine, serve):
    engine.says(tagged(WEATHER))
    assert "x-callmend-outcome" not in WHOLE.post(serve(observe=True)).headers


def test_the_totals_read_as_a_sentence():
    assert str(Totals()) == "no turns"
    assert str(Totals(turns=1)) == "1 turn: nothing was mended"
    assert str(Totals(turns=1200, recovered=2, second_chances=1)) == "1,200 turns: 2 calls recovered, 1 second chance"
