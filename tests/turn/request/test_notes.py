"""Notes on results, as the engine gets them."""

import pytest

from tests.support.chat import QUESTION, READ, TOOLS, WEATHER, tool

NOTE = "[Note from callmend: "
EDIT = tool("edit", {"path": "string", "old": "string", "new": "string"})
WRONG = ("edit", {"path": "notes.txt", "old": "buy the {milk} today", "new": "done"})


def history(way, past):
    return QUESTION + [message for call, result in past for message in way.exchange(call, result)]


def noted_results(chat):
    results = [message["content"] for message in chat.body["messages"] if message["role"] == "tool"]
    return [number for number, result in enumerate(results, 1) if NOTE in result]


@pytest.mark.parametrize(
    ("past", "noted"),
    [
        ([(WEATHER, "mild")] * 4, []),
        ([(WEATHER, "mild")] * 5, [5]),
        ([(WEATHER, "mild")] * 16, [5]),
        ([(WEATHER, f"{n} %") for n in range(9)], []),
        ([(WEATHER, f"Chunk ID: {n}\nWall time: 0.{n} seconds\nProcess exited with code 1") for n in range(5)], [5]),
        ([(WEATHER, "mild"), (READ, "notes")] * 4, []),
        ([(WEATHER, "mild"), (READ, "notes")] * 6, [10]),
        ([(WEATHER, "mild")] * 5 + [(READ, "notes")] * 5, [5, 10]),
    ],
)
def test_the_result_that_completes_a_loop_says_so_and_the_next_call_runs(engine, proxy, way, past, noted):
    engine.says({"calls": [WEATHER]})
    assert way.ask(proxy, messages=history(way, past)).calls == [WEATHER]
    (chat,) = engine.chats
    assert noted_results(chat) == noted


def test_a_note_is_the_same_on_every_later_turn(engine, proxy, way):
    loop = history(way, [(WEATHER, "mild")] * 5)
    way.ask(proxy, messages=loop)
    way.ask(proxy, messages=[*loop, {"role": "assistant", "content": "Mild."}, *history(way, [(READ, "notes")])])
    first, second = (chat.body["messages"] for chat in engine.chats)
    assert (NOTE in first[-1]["content"], second[: len(first)]) == (True, first)


def test_rounds_that_the_user_asked_for_one_by_one_are_no_loop(engine, proxy, way):
    way.ask(proxy, messages=history(way, [(WEATHER, "mild")]) * 6)
    assert noted_results(engine.chats[0]) == []


@pytest.mark.parametrize("settings", [{"retry_repeats": False}, {"second_chances": 0}])
def test_either_setting_turns_the_notes_off(engine, serve, way, settings):
    way.ask(serve(**settings), messages=history(way, [(WEATHER, "mild")] * 5))
    assert noted_results(engine.chats[0]) == []


def test_an_edit_that_has_failed_twice_is_shown_the_nearest_lines(engine, proxy, way):
    past = [(READ, "Buy the {milk} today\n"), (WRONG, "Text not found."), (WRONG, "Text not found.")]
    engine.says({"calls": [WRONG]})
    assert way.ask(proxy, messages=history(way, past), tools=[*TOOLS, EDIT]).calls == [WRONG]
    (chat,) = engine.chats
    assert noted_results(chat) == [3]
    assert "\nBuy the {milk} today\n" in chat.body["messages"][-1]["content"]
