import json
import logging

import pytest

from callmend.turn.retry.faults import Fault
from callmend.turn.retry.policy import why_again
from tests.support.chat import WAYS, WEATHER, bare, tagged

WHOLE = WAYS[0]


@pytest.mark.parametrize(
    ("reply", "fields", "why"),
    [
        (bare(WEATHER), {"tools": []}, "no tools were offered"),
        (bare(WEATHER), {"tool_choice": "none"}, "the client set tool_choice to none"),
        ("It is sunny.", {}, "the model only talked"),
        ("I have get_weather, which needs a city.", {}, "the model only talked"),
        ({"text": "It is", "finish": "length"}, {}, "the model only talked, until it was cut off at the token limit"),
        ({"reasoning": "Hm."}, {}, "the model only thought, and gave no answer"),
        ({"tokens": 1}, {}, "the reply was empty"),
        ({"tokens": 40}, {}, "the engine held the reply back, and with it any call"),
        ("§§ get_weather §§ city => Lisbon §§", {}, "the model seems to call a tool, but the syntax is unknown"),
        ({"text": tagged(WEATHER)[:-18], "finish": "length"}, {}, "the call was cut off"),
        (f"> {tagged(WEATHER)}", {}, "what looks like a call stayed text, because it is quoted"),
        (tagged(("launch", {})), {}, "a call did not run, because it names no offered tool"),
        (bare(WEATHER), {}, "the model wrote a call as text, and callmend read it"),
        ({"calls": [WEATHER]}, {}, "the engine parsed the call itself"),
        ({"calls": [("launch", {})]}, {}, "the engine parsed a call, but it names no offered tool"),
        ({"calls": [("Get_Weather", WEATHER[1])]}, {}, "the engine parsed a call, which had to be repaired"),
        (lambda exchange: exchange.refuse(401, "Who?"), {}, "the engine answered with an error"),
        (
            lambda exchange: exchange.refuse(400, "context length exceeded"),
            {},
            "the prompt does not fit the model's context",
        ),
        (lambda exchange: exchange.send(b"<html>"), {}, "no whole reply came from the engine"),
    ],
)
def test_a_turn_says_why_under_its_id(engine, serve, caplog, tmp_path, reply, fields, why):
    caplog.set_level(logging.INFO, "callmend")
    engine.says(reply)
    turn_id = WHOLE.post(serve(record=tmp_path / "turns", second_chances=0), **fields).headers["x-callmend-turn"]
    (line,) = (line for line in caplog.messages if line.startswith(f"turn={turn_id} "))
    recorded = json.loads((tmp_path / "turns").read_text())
    assert line.endswith(f' why="{why}"')
    assert (recorded["id"], recorded["result"]["why"]) == (turn_id, why)


def test_an_engine_that_is_down_is_named_as_the_cause(engine, proxy, caplog):
    caplog.set_level(logging.INFO, "callmend")
    engine.stop()
    turn_id = WHOLE.post(proxy).headers["x-callmend-turn"]
    (line,) = (line for line in caplog.messages if line.startswith(f"turn={turn_id} "))
    assert line.endswith('why="the engine could not be reached"')


def test_each_fault_has_words_of_its_own():
    assert len({why_again(reason) for reason in Fault}) == len(Fault)


def test_a_turn_that_a_second_chance_saved_says_so(engine, proxy, caplog):
    caplog.set_level(logging.INFO, "callmend")
    engine.says({"calls": [("get_weather", {})]}, {"calls": [WEATHER]})
    assert WHOLE.post(proxy).headers["x-callmend-outcome"] == "retried"
    assert 'why="a second chance brought the call, after the model tried a call that cannot run"' in caplog.text
