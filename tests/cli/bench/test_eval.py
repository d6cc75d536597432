"""`callmend eval` from the command line, through the real proxy, against a scripted engine on a socket."""

import json
import os
import re
import shlex
import signal
from collections import Counter
from functools import partial

import pytest

from callmend.adapters.wire.jsontext import without
from callmend.bench.eval.tasks.suites import BUILT_IN
from callmend.cli.loading import load_settings
from tests.bench.eval.kit import episodes_on
from tests.bench.kit import ASK, BARE, CALL, TOOLS, case, run, saved
from tests.support.chat import HTTP
from tests.support.engine import Engine

SUITE = """
[defaults]
tools = ["mcp__files__read_file", "mcp__weather__get_weather"]
files."trip.txt" = "Tromso"
expect = [{ tool = "mcp__weather__get_weather", arguments.city = "Tromso" }]

[[items]]
id = "first"
prompt = "Get the weather in the city in trip.txt."

[[items]]
id = "second"
prompt = "Read trip.txt and get the weather there."
"""


def next_call(exchange):
    if "Tromso" in json.dumps(exchange.asked["messages"]):
        return "mcp__weather__get_weather", {"city": "Tromso"}
    return "mcp__files__read_file", {"path": "trip.txt"}


def native(exchange):
    exchange.say(calls=[next_call(exchange)])


def leaking(exchange):
    exchange.say(json.dumps(dict(zip(("name", "arguments"), next_call(exchange), strict=True))))


def without_tools(exchange):
    return exchange.refuse(400, "m does not support tools") if exchange.asked.get("tools") else leaking(exchange)


@pytest.fixture
def callmend(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trip.toml").write_text(SUITE)
    return partial(run, monkeypatch, capsys)


@pytest.fixture
def evaluate(callmend, engine):
    engine.script = native
    return partial(callmend, "eval", "m", "--upstream", engine.url, "--trials", 1)


@pytest.fixture
def trip(evaluate):
    return partial(evaluate, "--suite", "trip.toml")


def by_arm(out, figure="passed"):
    return {arm: own[figure] for arm, own in json.loads(out)["models"]["m"]["arms"].items()}


@pytest.mark.parametrize(
    ("model", "passed"),
    [
        (leaking, {"direct": 0, "parse": 2, "native": 2, "prompt": 2, "guided": 2, "auto": 2}),
        (without_tools, {"direct": 0, "parse": 0, "native": 0, "prompt": 2, "guided": 2, "auto": 2}),
    ],
)
def test_each_arm_gains_what_it_should(trip, engine, model, passed):
    engine.script = model
    code, out, _ = trip("--json")
    assert (code, by_arm(out)) == (0, passed)
    assert sum(by_arm(out, "requests").values()) == len(engine.chats)


def test_a_healthy_model_gets_the_same_requests_with_and_without_the_proxy(trip, engine):
    _, out, _ = trip("--arm", "direct", "--arm", "auto", "--json")
    assert by_arm(out) == {"direct": 2, "auto": 2}
    assert (by_arm(out, "prompt_tokens")["auto"], by_arm(out, "completion_tokens")["direct"]) == (400, 80)
    assert [seen.raw for seen in engine.chats[:4]] == [seen.raw for seen in engine.chats[4:]]


def test_a_named_suite_gets_three_trials_at_temperature_0_from_seed_42(callmend, engine):
    callmend("eval", "m", "--upstream", engine.url, "--arm", "direct", "--suite", "tool", "--limit", 1)
    assert [(seen.body["temperature"], seen.body["seed"]) for seen in engine.chats] == [(0, 42), (0, 43), (0, 44)]


def test_the_default_run_is_quick_and_says_first_how_long_it_takes(callmend, engine):
    _, out, err = callmend("eval", "m", "--upstream", engine.url, "--limit", 5, "--json")
    ran = {(episode["arm"], episode["suite"], episode["trial"]) for episode in json.loads(out)["episodes"]}
    assert ran == {(arm, "everyday", 1) for arm in ("direct", "prompt", "guided", "auto")}
    assert err.startswith("8 more episodes will take ")


def test_the_full_run_has_every_suite(callmend, engine):
    _, out, _ = callmend("eval", "m", "--upstream", engine.url, "--full", "--arm", "direct", "--limit", 1, "--json")
    assert [episode["suite"] for episode in json.loads(out)["episodes"]] == [*BUILT_IN] * 3


def test_an_items_history_is_shown_as_the_models_own(evaluate, engine):
    evaluate("--arm", "direct", "--limit", 4)
    asked, called, result = next(seen.body["messages"] for seen in engine.chats if b"Cairo" in seen.raw)
    (call,) = called["tool_calls"]
    assert asked == {"role": "user", "content": "How warm is it in Cairo?"}
    assert call["function"] == {"name": "get_weather", "arguments": '{"city": "Cairo"}'}
    assert result == {"role": "tool", "tool_call_id": call["id"], "content": "34 C, clear sky"}


def only_if_guided(exchange):
    return leaking(exchange) if "response_format" in exchange.asked else exchange.say("No.")


def test_it_ends_with_the_best_mode_and_saves_it_on_request(trip, engine, tmp_path, monkeypatch):
    engine.script = only_if_guided
    compare = partial(trip, "--arm", "guided", "--arm", "auto")
    _, out, err = compare()
    assert " ".join(out.split()).endswith('"guided", with 2 of 2. The difference from auto (0) is within the noise.')
    assert err.endswith(" --save\n")
    engine.stop()
    assert compare("--save", "--config", "new.toml")[0] == 0
    assert (tmp_path / "new.toml").read_text() == '[models.m]\ntools = "guided"\n'
    monkeypatch.setenv("CALLMEND_CONFIG", "new.toml")
    code, out, _ = compare("--save", "--json")  # the saved mode does not change the arms
    assert (code, json.loads(out)["models"]["m"]["best"]["mode"]) == (0, "guided")


def test_the_printed_command_saves_from_any_folder(trip, callmend, engine, tmp_path, monkeypatch):
    engine.script = only_if_guided
    (tmp_path / "mine.toml").write_text("")
    _, _, err = trip("--arm", "guided", "--arm", "auto", "--config=mine.toml")
    engine.stop()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert callmend(*shlex.split(err.splitlines()[-1])[1:])[0] == 0
    assert (tmp_path / "mine.toml").read_text() == '[models.m]\ntools = "guided"\n'


def test_a_folder_of_an_earlier_version_gives_its_page_with_no_engine(trip, engine, tmp_path):
    engine.script = leaking
    page = partial(trip, "--arm", "direct", "--arm", "auto", "--html", "page.html")
    page()
    before = episodes_on((tmp_path / "page.html").read_text(encoding="utf-8"))
    engine.stop()
    for path in (tmp_path / "callmend-eval" / "turns").rglob("*.jsonl"):
        records = [without(json.loads(line), "last_messages") for line in path.read_text().splitlines()]
        path.write_text("".join(json.dumps(record) + "\r\n" for record in records))
    assert page()[0] == 0
    for episode in before:
        episode["steps"][-1]["results"] = []
    assert episodes_on((tmp_path / "page.html").read_text(encoding="utf-8")) == before


def test_a_damaged_recording_is_named_with_its_cure(trip, tmp_path):
    trip("--arm", "direct")
    damaged = tmp_path / "callmend-eval/turns/m/direct/trip/first.1.jsonl"
    damaged.write_bytes(damaged.read_bytes()[:-40])
    code, _, err = trip("--arm", "direct", "--html", "page.html")
    assert (code, "first.1.jsonl is damaged. Delete it" in err) == (2, True)
    damaged.unlink()
    assert trip("--arm", "direct", "--html", "page.html")[0] == 0


def test_nothing_is_saved_for_a_model_that_passes_nothing(trip, engine, tmp_path):
    engine.says("No.")
    _, _, err = trip("--arm", "guided", "--arm", "auto", "--save", "--config", "new.toml")
    assert "Nothing was saved" in err
    assert not (tmp_path / "new.toml").exists()


def test_a_save_that_cannot_work_is_refused_before_the_run(trip, engine):
    code, _, err = trip("--save", "--config", "a.toml", "--arm", "auto")
    assert (code, engine.seen) == (2, [])
    assert "two or more" in err


@pytest.mark.parametrize("name", ["m", "m:latest"])
def test_a_saved_mode_holds_with_and_without_the_latest_tag(callmend, engine, users_settings, name):
    users_settings.parent.rmdir()
    engine.script = only_if_guided
    engine.answers("/v1/models", {"data": [{"id": "m:latest"}]})
    words = ["--suite", "trip.toml", "--trials", "1", "--arm", "guided", "--arm", "auto", "--save"]
    assert callmend("eval", name, "--upstream", engine.url, *words)[0] == 0
    settings = load_settings(None, {})
    assert [settings.for_model(model).tools for model in ("m", "m:latest", "m:8b")] == ["guided", "guided", "auto"]


def test_models_are_ranked_by_what_they_pass_through_the_proxy(trip, engine):
    def script(exchange):
        model, is_first = exchange.asked["model"], "Get the weather" in json.dumps(exchange.asked)
        return (
            leaking(exchange)
            if model == "leaky"
            else native(exchange)
            if model == "half" and is_first
            else exchange.say("No.")
        )

    engine.script = script
    compare = partial(trip, "half", "leaky", "--arm", "direct", "--arm", "auto")
    ranking = json.loads(compare("--json")[1])["ranking"]
    assert [(row["model"], row["against_first"]["lost"]) for row in ranking] == [("leaky", 0), ("half", 1), ("m", 2)]
    words = " ".join(compare()[1].split())
    assert words.startswith("The best model is leaky, with 2 of 2 in auto. The difference from half (1 in auto) and")
    assert "1. leaky auto 100% (34-100) 0% (0-66)" in words


def test_a_model_is_tried_on_the_engine_that_its_table_names(trip, engine, tmp_path):
    other = Engine()
    try:
        other.script = native
        (tmp_path / "two.toml").write_text(f'[models.far]\nupstream = "{other.url}"\n')
        assert trip("far", "--arm", "auto", "--config", "two.toml")[0] == 0
        assert [{seen.body["model"] for seen in own.chats} for own in (engine, other)] == [{"m"}, {"far"}]
    finally:
        other.stop()


def test_a_limit_samples_every_kind_and_a_larger_one_adds_to_it(evaluate, engine):
    def items(limit):
        return [
            each["item"] for each in json.loads(evaluate("--arm", "direct", "--limit", limit, "--json")[1])["episodes"]
        ]

    few, more = items(4), items(8)
    assert Counter(name.partition("-")[0] for name in more) == {"call": 2, "talk": 2, "next": 2, "answer": 2}
    assert (set(few) < set(more), len(engine.chats)) == (True, 8)


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/api/chat"])
def test_a_recording_gives_the_cases(evaluate, engine, serve, tmp_path, route):
    proxy = serve(record=tmp_path / "turns.jsonl", second_chances=0)
    arguments = CALL["arguments"] if route == "/api/chat" else json.dumps(CALL["arguments"])
    past = {"role": "assistant", "content": "", "tool_calls": [{"function": CALL | {"arguments": arguments}}]}
    engine.says(BARE, "It rains.", BARE.replace("city", "town"), "A title")
    for messages, tools in (
        ([ASK], TOOLS),
        ([ASK, past, {"role": "tool", "content": "Rain."}], TOOLS),
        ([ASK], TOOLS),
        ([ASK], []),
    ):
        HTTP.post(proxy + route, json={"model": "old", "messages": messages, "tools": tools, "stream": False})

    engine.seen = []
    engine.script = lambda exchange: exchange.say(BARE.replace("Zürich", "Bern"))
    _, out, err = evaluate("--cases", "turns.jsonl", "--arm", "direct", "--arm", "native", "--json")
    assert err.startswith("2 of 4 replies offered tools and show a right next step.")
    faults = [each["fault"] for each in json.loads(out)["episodes"]]
    assert faults == [*["left a call as text"] * 2, None, "gave a call to get_weather in place of an answer"]
    _, called, result = engine.chats[1].body["messages"]
    (call,) = called["tool_calls"]
    assert (json.loads(call["function"]["arguments"]), result["tool_call_id"]) == (CALL["arguments"], call["id"])


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [({"city": "Zürich"}, None), ({"city": "Bern"}, "wrong call"), ({}, "made a call that does not fit the tools")],
)
def test_a_labelled_case_must_match_in_full(evaluate, engine, tmp_path, arguments, fault):
    engine.says({"calls": [("get_weather", arguments)]})
    _, out, _ = evaluate("--cases", saved(tmp_path, case("Hm.", CALL, id="../a")), "--arm", "direct", "--json")
    assert [(each["item"], each["fault"]) for each in json.loads(out)["episodes"]] == [("1-a", fault)]


def test_a_trace_without_tools_gives_no_cases(evaluate, tmp_path):
    code, _, err = evaluate("--cases", saved(tmp_path, {"answer": BARE}))
    assert (code, "no turn with tools" in err) == (2, True)


def test_the_model_is_not_sent_what_the_judge_looks_for(evaluate, engine):
    evaluate("--arm", "direct", "--suite", "edit", "--run-code")
    assert len(engine.chats) == 9 * 10
    assert not any(secret in seen.raw.decode() for seen in engine.chats for secret in ("Angstrom", "eleven"))


def test_replay_explains_the_failures_of_the_direct_arm(trip, callmend, engine):
    engine.script = leaking
    _, out, _ = trip("--arm", "direct")
    assert "m passed 0 of 2 in direct." in out
    _, out, _ = callmend("replay", "callmend-eval/turns", "--json")
    assert json.loads(out)["by_category"]["direct/trip"]["salvageable"] == 2


def test_a_fault_that_many_items_share_is_one_row(evaluate, engine):
    engine.script = without_tools
    _, out, _ = evaluate("--arm", "direct", "--suite", "tool", "--limit", 5)
    assert out.count("HTTP 400") == 1
    assert re.search(r"and\s+3\s.*more", out, re.DOTALL)


def test_text_from_the_model_stays_text(trip, engine, tmp_path):
    engine.says({"text": "<script>alert(1)</script>", "calls": [("\x1b[2J[bold]", {})]})
    _, out, _ = trip("--arm", "direct", "--suite", "no-tool", "--limit", 1, "--html", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "\x1b" not in out + page
    assert "[2J[bold]" in out
    assert "<script>alert(1)" not in page
    assert "<script>alert(1)</script>" in [each["steps"][0]["reply"]["text"] for each in episodes_on(page)]
    assert "m: items passed" in page


@pytest.mark.parametrize("arm", ["direct", "auto"])
def test_a_run_that_loses_its_engine_scores_nothing_for_that_and_resumes(trip, engine, arm):
    engine.says(native, native, native, lambda exchange: exchange.reset())
    code, _, err = trip("--arm", arm)
    assert code == 2
    assert "holds 1 of 2 episodes. Run the same command" in err
    engine.script, engine.seen = native, []
    _, out, _ = trip("--arm", arm, "--json")
    assert (by_arm(out), by_arm(out, "requests"), len(engine.chats)) == ({arm: 2}, {arm: 4}, 2)


def test_ctrl_c_keeps_what_is_finished(trip, engine):
    def interrupt(exchange):
        os.kill(os.getpid(), signal.SIGINT)
        exchange.is_hung_up_on()

    engine.says(native, native, interrupt)
    code, _, err = trip("--arm", "auto")
    assert (code, err) == (130, "Stopped. callmend-eval holds 1 of 2 episodes. Run the same command to go on.\n")


def test_a_line_cut_by_a_crash_costs_one_episode(trip, engine, tmp_path):
    trip("--arm", "direct")
    results = tmp_path / "callmend-eval" / "results.jsonl"
    results.write_bytes(results.read_bytes()[:-30])
    for _ in range(2):
        assert by_arm(trip("--arm", "direct", "--json")[1]) == {"direct": 2}
    assert len(engine.chats) == 6


def test_a_changed_item_runs_again_and_a_finished_run_needs_no_engine(trip, engine, tmp_path):
    trip("--arm", "direct")
    (tmp_path / "trip.toml").write_text(SUITE.replace("Read trip", "Open trip"))
    trip("--arm", "direct")
    assert [seen.body["messages"][1]["content"][:4] for seen in engine.chats[4:]] == ["Open", "Open"]
    engine.stop()
    assert by_arm(trip("--arm", "direct", "--json")[1]) == {"direct": 2}


@pytest.mark.parametrize("more", [(), ("--arm", "auto")])
def test_runs_with_other_settings_are_not_mixed(trip, more):
    trip("--arm", "direct")
    code, _, err = trip("--temperature", 0.7, *more)
    assert code == 2
    assert "temperature was 0.0, and is now 0.7. Give a new folder with --out" in err


def test_a_settings_file_reaches_the_proxy_but_does_not_undo_an_arm(trip, engine, tmp_path):
    (tmp_path / "settings.toml").write_text('api_key = "secret"\n[models.m]\nrules = "marked"\ntools = "prompt"')
    engine.script = leaking
    assert by_arm(trip("--arm", "parse", "--config", "settings.toml", "--json")[1]) == {"parse": 0}
    assert all("tools" in seen.body for seen in engine.chats)


def test_items_that_run_code_are_skipped_unless_allowed(evaluate, engine):
    engine.says("No.")
    figures = json.loads(evaluate("--arm", "direct", "--suite", "edit", "--json")[1])
    assert figures["skipped"] == ["edit/accents-replace", "edit/accents-rewrite", "edit/accents-symbol"]
    assert len(figures["episodes"]) == 6
    assert list(figures["models"]["m"]["arms"]["direct"]["toolsets"]) == ["replace", "rewrite", "symbol"]


def test_the_settings_that_the_engine_used_stand_beside_those_asked_for(trip, engine):
    engine.answers("/props", {"chat_template": "x", "default_generation_settings": {"n_ctx": 512}})
    engine.answers("/slots", [{"id": 0}, {"id_task": 3, "params": {"temperature": 0.8, "seed": 7, "max_tokens": 64}}])
    figures = json.loads(trip("--arm", "direct", "--json")[1])["models"]["m"]
    assert figures["asked"] == {"temperature": 0, "seed": 42, "max_tokens": 2048}
    assert figures["used"] == {"context": [512], "temperature": [0.8], "seed": [7], "max_tokens": [64]}


def test_an_engine_that_is_down_is_named_and_leaves_no_folder(trip, engine, tmp_path):
    engine.stop()
    code, _, err = trip()
    assert code == 2
    assert engine.url in err
    assert not (tmp_path / "callmend-eval").exists()


def test_an_unknown_model_is_refused_even_if_the_engine_would_answer(trip, engine):
    engine.answers("/v1/models", {"data": [{"id": "m:latest"}]})
    code, _, err = trip("other")
    assert (code, engine.chats) == (2, [])
    assert "has no model 'other'. It has: m:latest." in err


def test_a_refused_key_is_not_a_score(trip, engine):
    engine.says(lambda exchange: exchange.refuse(401, "Invalid API key"))
    code, _, err = trip()
    assert code == 2
    assert "HTTP 401: Invalid API key" in err


def test_a_model_is_found_on_a_further_engine(trip, engine, other_engine, monkeypatch):
    engine.answers("/v1/models", {"data": [{"id": "other"}]})
    other_engine.answers("/v1/models", {"data": [{"id": "m"}]})
    other_engine.script = leaking
    monkeypatch.setenv("CALLMEND_ENGINES", other_engine.url)
    _, out, _ = trip("--arm", "direct", "--arm", "auto", "--json")
    assert (by_arm(out), engine.chats) == ({"direct": 0, "auto": 2}, [])
