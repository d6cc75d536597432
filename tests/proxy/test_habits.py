"""What the proxy takes a model's habit to be, as its recording shows."""

import json

import pytest

from tests.support.chat import QUESTION, READ, WAYS, WEATHER, bare

WHOLE = WAYS[0]
OTHER = [{"role": "user", "content": "And in Porto?"}]


@pytest.fixture
def recording(tmp_path):
    return tmp_path / "turns.jsonl"


@pytest.fixture
def habit(engine, recording):
    def of_next_turn(proxy, messages, headers=None):
        engine.says("Fine.")
        WHOLE.ask(proxy, headers, messages=messages)
        return json.loads(recording.read_text().splitlines()[-1])["attempts"][0]["habit"]

    return of_next_turn


def test_our_ids_carry_a_habit_to_another_replica(engine, serve, recording, habit):
    engine.says(bare(WEATHER))
    (call,) = WHOLE.ask(serve()).tool_calls
    replica = serve(record=recording)
    assert habit(replica, QUESTION + WHOLE.exchange(WEATHER, "mild", call["id"])) == ["json"]
    assert habit(replica, QUESTION + WHOLE.exchange(WEATHER, "mild")) == []
    drifted = WHOLE.exchange(WEATHER, "mild", call["id"]) + WHOLE.exchange(READ, "notes") * 20
    assert habit(replica, QUESTION + drifted) == ["engine"]


def test_a_habit_of_text_stays_in_its_conversation_even_without_ids(engine, serve, recording, habit):
    proxy = serve(record=recording)
    engine.says(bare(WEATHER))
    WHOLE.ask(proxy)
    assert habit(proxy, QUESTION + WHOLE.exchange(WEATHER, "mild", None)) == ["json"]
    assert habit(proxy, OTHER + WHOLE.exchange(WEATHER, "mild", None)) == ["elsewhere:json"]
    assert habit(proxy, OTHER) == ["elsewhere:json"]


def test_what_the_proxy_saw_outranks_ids_that_the_client_renumbered(engine, serve, recording, habit):
    proxy = serve(record=recording)
    messages = list(QUESTION)
    for number, call in enumerate((WEATHER, READ)):
        engine.says(bare(call))
        WHOLE.ask(proxy, messages=messages)
        messages += WHOLE.exchange(call, "Done.", f"call_{number}")
    assert habit(proxy, messages) == ["json"]
    assert habit(serve(record=recording), messages) == ["engine"]


def test_calls_from_the_engine_are_remembered_for_that_client_until_the_model_writes_one(
    engine, serve, recording, habit
):
    proxy = serve(record=recording)
    engine.says({"calls": [WEATHER]})
    WHOLE.ask(proxy)
    assert (habit(proxy, OTHER), habit(proxy, OTHER, {"Authorization": "Bearer another"})) == (["engine"], [])
    engine.says(bare(WEATHER))
    WHOLE.ask(proxy)
    assert habit(proxy, OTHER) == ["elsewhere:json"]


@pytest.mark.parametrize(("answer", "calls"), [({"calls": [READ]}, [READ]), ("It was an example.", [])])
def test_a_call_in_an_unusual_form_is_asked_about_with_no_pressure_to_call(engine, proxy, way, answer, calls):
    written = f"Let me read it.\n{bare(READ)}"
    engine.says({"calls": [WEATHER]}, written, answer)
    way.ask(proxy)
    got = way.ask(proxy, messages=QUESTION + way.exchange(WEATHER, "mild"))
    assert (got.content.strip(), got.calls) == ("Let me read it." if calls else written, calls)
    assert not engine.chats[2].body.keys() & {"format", "response_format"}


def test_a_model_that_drifts_to_another_form_is_asked_once(engine, proxy):
    messages, asked = list(QUESTION), []
    for text in (bare(WEATHER), 'read_file(path="a.txt")', 'read_file(path="b.txt")'):
        engine.says(text)
        got = WHOLE.ask(proxy, messages=messages)
        messages += WHOLE.exchange(got.calls[0], "Done.", got.tool_calls[0]["id"])
        asked.append(len(engine.chats))
    assert asked == [1, 3, 4]
