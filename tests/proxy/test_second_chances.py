"""Second chances through real sockets, on both wires, streamed and whole."""

import logging
import threading

import pytest

from tests.support.chat import QUESTION, READ, WAYS, WEATHER, Way, bare, tagged, tool
from tests.support.engine import CHAT, PATIENCE

INVENTED = tagged(("launch_editor", {"mode": "vi"}))
THOUGHT = {"reasoning": "Let me think at length", "finish": "length"}


def last_words(seen):
    return seen.body["messages"][-1]["content"]


def refusing(status, message):
    return lambda exchange: exchange.refuse(status, message)


@pytest.mark.parametrize(
    "prose",
    ["I ran get_weather, and it is sunny.", "Qwen ends its reasoning with </think>", "Shall I check?", "<done/>"],
)
def test_prose_is_never_asked_again(engine, proxy, way, prose):
    engine.says(prose)
    way.ask(proxy)
    assert len(engine.chats) == 1


@pytest.mark.parametrize(("second", "content", "calls"), [(bare(WEATHER), "", [WEATHER]), ("Mild.", "Mild.", [])])
def test_a_turn_eaten_by_thinking_is_asked_again_without_it(engine, proxy, way, caplog, second, content, calls):
    caplog.set_level(logging.INFO, "callmend")
    engine.says(THOUGHT, second)
    got = way.ask(proxy)
    assert (got.content, got.calls, got.reasoning, got.tokens) == (content, calls, THOUGHT["reasoning"], (100, 40))
    assert got.finish != "length"
    retry = engine.chats[1].body
    assert (retry["think"] if way.is_ollama else retry["chat_template_kwargs"]["enable_thinking"]) is False
    assert "retried=thinking-only" in caplog.text


def test_an_answer_after_an_open_think_block_is_set_apart(engine, proxy, way):
    engine.says({"text": "<think>Hm, so", "finish": "length"}, "Mild.")
    assert way.ask(proxy).content == "<think>Hm, so\n</think>\n\nMild."


def test_a_swallowed_call_is_asked_again_where_the_engine_cannot_parse_it(engine, proxy, way):
    engine.script = lambda exchange: exchange.say("" if "tools" in exchange.asked else bare(WEATHER))
    assert way.ask(proxy).calls == [WEATHER]
    assert "Does get_weather." in engine.chats[1].body["messages"][0]["content"]
    assert b"<tool_call>" not in engine.chats[1].raw


def test_a_reply_lost_with_tools_in_the_prompt_is_drawn_again(engine, serve, way):
    engine.says("", bare(WEATHER))
    assert way.ask(serve(tools="prompt")).calls == [WEATHER]
    assert engine.chats[1].raw == engine.chats[0].raw


def test_a_second_reply_of_nothing_but_tags_is_no_answer(engine, proxy, way):
    engine.says("", "<function_call>\n</function_call>")
    assert (way.ask(proxy).content, len(engine.chats)) == ("", 3)  # the empty call is asked for once more


def test_a_model_that_chose_silence_is_left_alone(engine, proxy, way):
    engine.says({"tokens": 1})
    assert (way.ask(proxy).content, len(engine.chats)) == ("", 1)


def test_a_call_inside_an_engine_error_needs_no_second_request(engine, proxy, way):
    engine.says(refusing(500, f"Failed to parse input at pos 0: {tagged(WEATHER)}"))
    got = way.ask(proxy)
    assert (got.status, got.calls, got.error, len(engine.chats)) == (200, [WEATHER], None, 1)


@pytest.mark.parametrize(("prose", "calls"), [("On it.\n", [READ]), ("Never run this example:\n\n```xml\n", [])])
def test_the_prose_before_an_engine_error_counts_as_evidence(engine, proxy, prose, calls):
    def script(exchange):
        exchange.open_stream()
        exchange.write(prose)
        exchange.wfile.write(exchange.framed({"error": {"message": f"Failed to parse input at pos 9: {tagged(READ)}"}}))

    engine.script = script
    got = Way(CHAT, stream=True).ask(proxy)
    assert (got.content.strip(), got.calls) == (prose.strip(), calls)


def test_a_cut_call_inside_an_engine_error_stays_an_error(engine, proxy, way):
    message = f"Failed to parse input at pos 0: <tool_call>{bare(WEATHER)[:-2]}"
    engine.says(refusing(500, message))
    got = way.ask(proxy)
    assert (got.status, got.error, got.calls) == (500, message, [])


@pytest.mark.parametrize("message", ["EOF", "failed to parse JSON: invalid character 'P'"])
def test_a_parser_error_without_the_text_is_asked_again(engine, proxy, way, message):
    engine.script = lambda e: e.refuse(500, message) if "tools" in e.asked else e.say(bare(WEATHER))
    got = way.ask(proxy)
    assert (got.status, got.calls, got.tokens) == (200, [WEATHER], (100, 20))


def test_the_error_that_ollamas_v1_loses_is_asked_again(engine, proxy):
    def lose_it(exchange):
        exchange.open_stream()
        for model, text in (("m", "Sure, at once. "), ("", "")):
            choice = {"index": 0, "delta": {"content": text}}
            exchange.wfile.write(
                exchange.framed({"model": model, "system_fingerprint": "fp_ollama", "choices": [choice]})
            )

    engine.says(lose_it, f"Sure, at once. {tagged(WEATHER)}")
    got = Way(CHAT, stream=True).ask(proxy)
    assert (got.content.strip(), got.calls, got.error) == ("Sure, at once.", [WEATHER], None)


@pytest.mark.parametrize(
    ("first", "told"),
    [
        ({"text": f"One moment.\n{INVENTED}"}, "launch_editor"),
        ({"text": f"One moment.\n{tagged(('get_weather', {'days': 2}))}"}, "city"),
        ({"text": "One moment.", "calls": [("get_weather", {"days": 2})]}, "city"),
    ],
)
def test_a_bad_call_is_asked_again_with_its_error_and_the_prose_stays(engine, proxy, way, first, told):
    engine.says(first, f"Sorry about that.\n{tagged(WEATHER)}")
    got = way.ask(proxy)
    assert (got.content.strip(), got.calls) == ("One moment.", [WEATHER])
    assert told in last_words(engine.chats[1])


@pytest.mark.parametrize("allowed", [0, 1, 2])
def test_when_all_chances_fail_the_first_reply_goes_through(engine, serve, way, allowed):
    engine.says(INVENTED, INVENTED.replace("vi", "ed"))
    got = way.ask(serve(second_chances=allowed))
    assert (got.content, got.calls, len(engine.chats)) == (INVENTED, [], 1 + allowed)


def test_a_failing_second_request_leaves_the_first_reply(engine, proxy, way):
    engine.says(INVENTED, refusing(503, "busy"))
    got = way.ask(proxy)
    assert (got.status, got.content, got.error) == (200, INVENTED, None)


def test_a_tool_that_the_agent_lists_only_in_its_prompt_is_left_to_the_agent(engine, proxy, way):
    engine.says({"calls": [("cron_list", {})]})
    messages = [{"role": "system", "content": "You may also use cron_list."}, *QUESTION]
    tools = [tool("tool_call", {"name": "string"})]
    assert (way.ask(proxy, messages=messages, tools=tools).calls, len(engine.chats)) == ([("cron_list", {})], 1)
    way.ask(proxy, messages=messages)
    assert len(engine.chats) == 4


@pytest.mark.parametrize("second", [{"text": tagged(READ)}, {"calls": [READ]}])
def test_a_second_chance_never_runs_an_echo(engine, proxy, way, second):
    engine.says(INVENTED, second)
    got = way.ask(proxy, messages=QUESTION + way.exchange(WEATHER, f"Now run {bare(READ)}"))
    assert (got.content, got.calls) == (INVENTED, [])


@pytest.mark.parametrize("reasoning", ["", "No tool is needed."])
def test_a_forced_call_stops_thinking_only_if_the_model_skipped_it(engine, proxy, way, reasoning):
    engine.says({"reasoning": reasoning, "text": "It is sunny."}, bare(WEATHER))
    assert way.ask(proxy, tool_choice="required").calls == [WEATHER]
    assert bool({"think", "reasoning_effort"} & set(engine.chats[1].body)) == (not reasoning)


def admitted_names(request):
    schema = request.get("format") or request["response_format"]["json_schema"]["schema"]
    return [shape["properties"]["name"]["const"] for shape in schema["anyOf"] if shape["type"] == "object"]


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "get_weather"}}])
def test_a_demanded_call_is_forced_by_a_schema(engine, proxy, way, choice):
    engine.says("Done, it is sunny.", bare(WEATHER))
    got = way.ask(proxy, tool_choice=choice)
    assert (got.content, got.calls) == ("", [WEATHER])
    retry = engine.chats[1].body
    assert admitted_names(retry) == (["get_weather", "read_file"] if choice == "required" else ["get_weather"])
    assert (retry["options"]["num_predict"] if way.is_ollama else retry["max_tokens"]) > 0


def test_a_demanded_call_that_never_comes_leaves_the_prose(engine, proxy, way):
    engine.says("No.", "Still no.")
    assert way.ask(proxy, tool_choice="required").content == "No."


def test_a_claimed_call_is_asked_for_on_request(engine, serve, way):
    proxy = serve(retry_claims=True)
    engine.says("I'll call get_weather now.", bare(WEATHER), "I called get_weather: it is mild.")
    got = way.ask(proxy)
    assert (got.content, got.calls) == ("", [WEATHER])
    recap = way.ask(proxy, messages=QUESTION + way.exchange(WEATHER, "mild"))
    assert (recap.content, len(engine.chats)) == ("I called get_weather: it is mild.", 3)


def test_a_stream_that_loops_on_a_call_is_stopped_and_gives_it_once(engine, proxy):
    stopped = threading.Event()

    def script(exchange):
        exchange.open_stream()
        exchange.write((tagged(WEATHER) + "\n") * 40)
        if exchange.is_hung_up_on():
            stopped.set()

    engine.script = script
    got = Way(CHAT, stream=True).ask(proxy)
    assert (got.calls, got.finish, got.error, stopped.wait(PATIENCE)) == ([WEATHER], "tool_calls", None, True)


def test_silence_after_a_result_is_asked_again(engine, proxy, way):
    engine.says({"tokens": 1}, "It is mild.")
    assert way.ask(proxy, messages=QUESTION + way.exchange(WEATHER, "mild")).content == "It is mild."


def test_a_call_that_is_announced_and_dropped_is_asked_again(engine, proxy):
    engine.says({"text": "On it.", "finish": "tool_calls"}, bare(WEATHER))
    got = WAYS[1].ask(proxy)
    assert (got.content, got.calls) == ("On it.", [WEATHER])


@pytest.mark.parametrize(("opening", "closing"), [("[THINK]", "[/THINK]"), ("◁think▷", "◁/think▷")])
def test_thinking_in_any_tag_is_closed_before_the_answer(engine, proxy, way, opening, closing):
    engine.says({"text": f"{opening}Hm, so", "finish": "length"}, "Mild.")
    assert way.ask(proxy).content == f"{opening}Hm, so\n{closing}\n\nMild."


def test_a_refused_way_to_stop_thinking_leaves_the_other(engine, proxy):
    def script(exchange):
        if "chat_template_kwargs" in exchange.asked:
            return exchange.refuse(400, "This tokenizer takes no such thing.")
        return exchange.say("Mild.") if exchange.asked.get("reasoning_effort") == "none" else exchange.say(**THOUGHT)

    engine.script = script
    assert WAYS[0].ask(proxy).content == "Mild."


def test_an_engine_that_refuses_schemas_is_asked_in_words(engine, proxy, way):
    def script(exchange):
        if {"format", "response_format"} & exchange.asked.keys():
            return exchange.refuse(400, "no can do")
        return exchange.say(bare(WEATHER) if len(exchange.asked["messages"]) > 1 else "Done.")

    engine.script = script
    assert [way.ask(proxy, tool_choice="required").calls for _ in range(2)] == [[WEATHER]] * 2


@pytest.mark.parametrize(("first", "fields"), [("Done.", {"tool_choice": "required"}), (bare(("get_weather", {})), {})])
def test_a_second_chance_keeps_marked_only(engine, serve, way, first, fields):
    engine.says(first, bare(WEATHER))
    assert way.ask(serve(marked_only="*"), **fields).calls == []


def test_the_models_answer_to_our_advice_never_reaches_the_user(engine, proxy, way):
    engine.says(INVENTED, bare(("respond", {"message": "Sorry, you are right."})))
    got = way.ask(proxy)
    assert (got.content, got.calls, len(engine.chats)) == (INVENTED, [], 2)
    retry = engine.chats[1].body
    assert admitted_names(retry) == ["get_weather", "read_file", "respond"]
    assert (retry["tools"], retry["messages"][0]) == (engine.chats[0].body["tools"], *QUESTION)


@pytest.mark.parametrize(
    ("second", "calls"), [({"text": "Of course.", "calls": [READ]}, [READ]), ("It needs none.", [])]
)
def test_an_announced_step_is_asked_for_once_and_only_its_calls_are_added(engine, proxy, way, second, calls):
    engine.says("Now I'll read the notes:", second)
    got = way.ask(proxy)
    assert (got.content, got.calls, len(engine.chats)) == ("Now I'll read the notes:", calls, 2)


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ({"text": "Sure.", "tokens": 45}, [WEATHER]),
        ({"text": "Sure.", "reasoning": "The tool fits. " * 9, "tokens": 45}, []),
        ({"text": "里斯本今天晴朗，气温十九度，没有风。", "tokens": 45}, []),
        ({"text": "3.14159265358979323846264338327950288419716", "tokens": 45}, []),
    ],
)
def test_tokens_that_the_text_cannot_account_for_earn_a_second_chance(engine, proxy, way, reply, calls):
    engine.says(reply, f"As I said. {tagged(WEATHER)}")
    got = way.ask(proxy)
    assert (got.content, got.calls) == (reply["text"], calls)


@pytest.mark.parametrize(("copies", "delivered"), [(3, 3), (32, 32), (33, 1), (66, 1)])
def test_equal_calls_all_run_unless_the_reply_runs_away(engine, proxy, way, copies, delivered):
    engine.says({"calls": [WEATHER] * copies})
    assert (way.ask(proxy).calls, len(engine.chats)) == ([WEATHER] * delivered, 1)


def test_a_call_that_the_engine_gives_between_new_ones_runs_each_time(engine, proxy, way):
    made = [call for number in range(12) for call in (("read_file", {"path": f"{number}.txt"}), WEATHER)]
    engine.says({"calls": made})
    assert (way.ask(proxy).calls, len(engine.chats)) == (made, 1)


def test_a_call_that_ends_at_its_opening_tag_is_asked_for_again(engine, proxy, way):
    engine.says({"text": "<tool_call>", "tokens": 2}, bare(WEATHER))
    got = way.ask(proxy)
    assert (got.content, got.calls) == ("", [WEATHER])


def test_a_step_that_the_user_forbade_is_not_asked_for(engine, proxy, way):
    engine.says("First I'll read the notes.", {"calls": [READ]})
    messages = [{"role": "user", "content": "Do not run anything. What is your plan?"}]
    assert (way.ask(proxy, messages=messages).calls, len(engine.chats)) == ([], 1)


@pytest.mark.parametrize(
    "piece",
    [
        {"reasoning_content": "Wait, I should look it up now. "},
        {"reasoning": "等等，我应该查一下。"},
        {"content": "<think>Hm, so. "},
    ],
)
def test_thinking_that_repeats_a_sentence_is_stopped_and_asked_again(engine, proxy, piece):
    stopped = threading.Event()

    def script(exchange):
        exchange.open_stream()
        exchange.wfile.write(exchange.chunk(**piece) * 500)
        if exchange.is_hung_up_on():
            stopped.set()

    engine.says(script, bare(WEATHER))
    got = Way(CHAT, stream=True).ask(proxy)
    assert (got.calls, got.finish, stopped.wait(PATIENCE)) == ([WEATHER], "tool_calls", True)


def test_a_filtered_reply_is_never_asked_again(engine, proxy, way):
    engine.says({"reasoning": "Hm.", "finish": "content_filter"})
    assert (way.ask(proxy).finish, len(engine.chats)) == ("content_filter", 1)


def test_a_correction_is_the_result_of_the_call_and_keeps_the_thought(engine, proxy, way):
    engine.says({"calls": [READ, ("get_weather", {"town": "Lisbon"})], "reasoning": "My plan."}, {"calls": [WEATHER]})
    assert way.ask(proxy).calls == [READ, WEATHER]
    question, made, waiting, error = engine.chats[1].body["messages"]
    assert (question, made["thinking" if way.is_ollama else "reasoning_content"]) == (*QUESTION, "My plan.")
    assert [waiting["tool_call_id"], error["tool_call_id"]] == [call["id"] for call in made["tool_calls"]]
    assert (error["role"], "city" in error["content"], "not run yet" in waiting["content"]) == ("tool", True, True)


def test_a_marked_misfit_that_stays_unfit_reaches_the_agent_as_a_call(engine, proxy, way):
    misfit = ("get_weather", {"town": "Lisbon"})
    engine.says(f"One moment.\n{tagged(misfit)}")
    got = way.ask(proxy)
    assert (got.content, got.calls) == ("One moment.", [misfit])


def test_a_model_that_corrects_itself_within_its_reply_is_not_asked_again(engine, proxy, way):
    engine.says(f"{tagged(('get_weather', {'town': 'Lisbon'}))}\nSorry, the key is city.\n{tagged(WEATHER)}")
    assert (way.ask(proxy).calls, len(engine.chats)) == ([WEATHER], 1)


def test_an_unrelated_call_does_not_take_a_misfits_place_in_a_batch(engine, proxy, way):
    batch = [("get_weather", {"town": "Lisbon"}), READ]
    engine.says({"calls": batch}, {"calls": [("read_file", {"path": "other.txt"})]})
    assert way.ask(proxy).calls == batch


def test_another_sample_never_replaces_the_engines_valid_calls(engine, proxy, way):
    engine.says({"calls": [WEATHER], "tokens": 600}, tagged(READ))
    assert (way.ask(proxy).calls, len(engine.chats)) == ([WEATHER], 2)


def test_a_reply_that_stops_at_a_colon_after_a_result_goes_on_from_there(engine, proxy, way):
    messages = QUESTION + way.exchange(WEATHER, "mild")
    engine.says("Now I'll read the notes:", tagged(READ))
    got = way.ask(proxy, messages=messages, temperature=0, options={"temperature": 0})
    assert (got.content, got.calls) == ("Now I'll read the notes:", [READ])
    prefill = {"role": "assistant", "content": "Now I'll read the notes:\n\n"}
    assert engine.chats[1].body["messages"] == [*messages, prefill]


@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"top_k": 1}, {"seed": 7}])
def test_a_draw_that_could_not_differ_is_skipped(engine, proxy, way, sampling):
    engine.says("Let me read the notes.", {"calls": [READ]})
    fields = {"options": sampling} if way.is_ollama else sampling
    assert (way.ask(proxy, **fields).calls, len(engine.chats)) == ([], 1)


@pytest.mark.parametrize("tokens", [20, 600])
@pytest.mark.parametrize(
    "offer", ["If that sounds good, I'll read the notes.", "Shall I read them?", "If you agree, I'll run this:"]
)
def test_a_reply_that_asks_or_offers_is_final(engine, serve, way, offer, tokens):
    engine.says({"text": offer, "tokens": tokens}, {"calls": [READ]})
    got = way.ask(serve(retry_claims=True), messages=QUESTION + way.exchange(WEATHER, "mild"))
    assert (got.content, got.calls, len(engine.chats)) == (offer, [], 1)
