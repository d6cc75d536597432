import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.chat import HTTP, QUESTION, READ, WAYS, WEATHER, bare, read, tagged
from tests.support.engine import chat_whole
from tests.support.process import run

WHOLE = WAYS[0]


def turn(proxy, headers=None, **fields):
    """Sends one, and returns its link."""
    return f"{proxy.inspector}#{WHOLE.post(proxy, headers, **fields).headers['x-callmend-turn']}"


def without_token(link):
    return re.sub(r"\?token=\w+", "", link)


def copied(page, label):
    page.get_by_role("button", name=label).click()
    return page.evaluate("navigator.clipboard.readText()")


def test_turns_arrive_by_themselves_and_can_be_filtered(engine, proxy, page):
    page.goto(proxy.inspector)
    expect(page.get_by_text(f"export OPENAI_BASE_URL={proxy}/v1")).to_be_visible()
    engine.says(tagged(("get_weather", {})), bare(WEATHER), f"> {tagged(WEATHER)}", "Pack an umbrella.")
    for model in ("small", "small", "large"):
        turn(proxy, {"User-Agent": "agent/1.0"}, model=model)
    rows = page.locator(".row")
    expect(rows).to_have_count(3)
    expect(page.locator("#totals a")).to_contain_text(["3 turns", "1 call recovered", "1 second chance"])

    page.get_by_label("Model", exact=True).select_option("small")
    expect(rows).to_contain_text(["It is quoted", "asked again"])
    page.get_by_label("Outcome").select_option("retried")
    rows.click()
    expect(page.locator(".candidate strong")).to_have_text(["Failed", "Is a call"])
    expect(page.locator("mark")).to_have_text([tagged(("get_weather", {})), bare(WEATHER)])
    expect(page.locator('.diff [data-mark="+"]')).to_contain_text(["'city' is missing"])

    for name in ("Model", "Outcome"):
        page.get_by_label(name, exact=True).select_option("")
    page.get_by_label("Search").fill("UMBRELLA pack")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("large")
    page.get_by_role("button", name="Models").click()
    expect(page.locator(".card")).to_contain_text([engine.url, "1 text", "1 retried"])


def test_a_turn_becomes_a_link_a_command_and_a_case(engine, proxy, page, tmp_path):
    engine.says(f"> {tagged(WEATHER)}")
    messages = [{"role": "user", "content": "Lisbon's weather?\nREQUEST\n$(false) `false` \\ \u202e"}]
    link = turn(proxy, messages=messages, seed=2**70)
    turn(proxy)
    page.goto(link)
    expect(page.locator(".candidate")).to_contain_text("Stays text, because it is quoted.")
    subprocess.run(
        ["sh", "-c", copied(page, "Copy as curl")], check=True, capture_output=True, env={"PATH": os.defpath}
    )
    assert engine.chats[-1].body == engine.chats[0].body
    assert copied(page, "Copy link") == without_token(link)

    page.get_by_role("button", name="Edit the text").click()
    page.get_by_label("The model's text").fill(tagged(WEATHER))
    expect(page.locator(".candidate strong")).to_have_text("Is a call")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as a case").click()
    download.value.save_as(tmp_path / "case.jsonl")
    labels = json.loads(run("replay", tmp_path / "case.jsonl", "--json").stdout)["labels"]
    assert (labels["passed"]["count"], labels["recovered"]["count"]) == (1, 1)
    page.get_by_role("button", name="Back to the original").click()
    expect(page.locator(".candidate strong")).to_have_text("Stays text")


def test_text_stays_text_and_a_long_reply_is_folded(engine, proxy, page):
    odd = '"><img src=x></pre></script>\x1b\u202e\ud800'
    engine.says(f"{odd}{'word ' * 100_000}the middle {'word ' * 100_000}\n{tagged(('get_weather', {'city': '<img>'}))}")
    page.goto(turn(proxy, {"User-Agent": "<img>"}, model=odd, messages=[{"role": "user", "content": odd}]))
    reply = page.locator(".reply pre")
    expect(reply).to_contain_text(odd[:-3] + r"\u001b\u202e\ud800")
    expect(page.locator("mark")).to_be_visible()
    assert "the middle" not in reply.text_content()
    reply.get_by_role("button").click()
    assert "the middle" in reply.text_content()
    assert page.locator("img").count() == 0


def test_the_keyboard_reaches_any_turn_in_a_narrow_window(engine, proxy, page):
    links = [turn(proxy, model=f"model-{number}") for number in range(40)]
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(proxy.inspector)
    expect(page.locator("output")).to_have_text("40 conversations")
    assert page.locator(".row").count() < 20
    for key in ("End", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".head")).to_contain_text("model-1")
    expect(page.get_by_role("listbox")).to_be_hidden()
    assert page.url == without_token(links[1]).replace("#", "#from-")
    assert page.evaluate("[...document.querySelectorAll('html, .detail')].every((e) => e.scrollWidth <= 360)")
    for key in ("Escape", "/", *"model-27"):
        page.keyboard.press(key)
    expect(page.locator("output")).to_have_text("1 of 40 turns")


def test_the_token_is_asked_for_once(serve, page):
    proxy = serve(api_key="open-sesame")
    link = turn(proxy, {"x-api-key": "open-sesame"})
    page.goto(without_token(link))
    for typed, shown in (("open-sesame", "The token is wrong"), (link, "The client got")):
        page.get_by_label("Link or token").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    page.reload()
    command = copied(page, "Copy as curl")
    assert ("$CALLMEND_API_KEY" in command, "open-sesame" in command, "token" in page.url) == (True, False, False)


def test_another_local_page_reads_our_errors_but_no_turn(engine, proxy, page):
    engine.routes["/"] = lambda exchange: exchange.send(b"A chat app", content_type="text/html")
    page.goto(engine.url)
    engine.stop()
    fetch = "([url, options]) => fetch(url, options).then((response) => response.status, () => 'blocked')"
    post = {"method": "POST", "headers": {"content-type": "application/json"}, "body": json.dumps(WHOLE.request())}
    assert page.evaluate(fetch, [proxy + WHOLE.path, post]) == 502
    assert page.evaluate(fetch, [proxy + "/callmend/turns", {}]) == "blocked"


def test_the_address_holds_the_search_the_filters_and_the_open_turn(engine, proxy, page):
    engine.says("Rain & wind?", "Sun.", "Rain & wind?")
    for model in ("small", "small", "large"):
        turn(proxy, model=model)
    page.goto(proxy.inspector)
    page.get_by_label("Model", exact=True).select_option("small")
    page.get_by_label("Search").press_sequentially("& wind?")
    count = page.locator("output")
    expect(count).to_have_text("1 of 3 turns")
    page.locator(".row").click()
    page.reload()
    expect(count).to_have_text("1 of 3 turns")
    expect(page.get_by_label("Search")).to_have_value("& wind?")
    expect(page.locator(".reply pre")).to_have_text("Rain & wind?")
    for _ in range(2):
        page.go_back()
    expect(count).to_have_text("2 of 3 turns")
    expect(page.get_by_label("Search")).to_have_value("")


def test_right_to_left_text_starts_at_the_right(engine, proxy, page):
    engine.says("מה שלומך?\nHow are you?")
    page.goto(turn(proxy))
    left_of = """(pre, at) => {
        const range = new Range();
        range.setStart(pre.firstChild, at), range.setEnd(pre.firstChild, at + 1);
        return range.getBoundingClientRect().left;
    }"""
    first, mark, english = (page.locator(".reply pre").evaluate(left_of, at) for at in (0, 8, 10))
    assert english < mark < first


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def window(page, request):
    page.set_viewport_size({"width": request.param, "height": 800})
    yield page
    assert page.evaluate("[...document.querySelectorAll('html, .detail')].every((e) => e.scrollWidth <= innerWidth)")


def test_a_turn_in_flight_shows_each_state_and_its_text(engine, proxy, window):
    steps = {
        "waiting for the model's first token": {"reasoning_content": "Which city?"},
        "the model is thinking": {"content": "I will look. "},
        "the model is writing": {"content": tagged(("get_weather", {}))},
        "which callmend holds": None,
    }
    seen = threading.Semaphore(0)

    def slowly(exchange):
        exchange.open_stream()
        for message in steps.values():
            seen.acquire()
            exchange.wfile.write(exchange.chunk(**message) if message else exchange.ending())

    engine.says(slowly, lambda exchange: seen.acquire() and exchange.say(bare(WEATHER)))
    window.goto(proxy.inspector)
    with ThreadPoolExecutor() as pool, ExitStack() as at_the_end:
        at_the_end.callback(seen.release, len(steps) + 1)  # or a failure would leave the engine waiting
        reply = pool.submit(lambda: read(HTTP.post(proxy + WHOLE.path, json=WHOLE.request(stream=True), timeout=None)))
        window.locator(".row").click()
        for words in (*steps, "callmend is asking again"):
            expect(window.locator(".turn .status")).to_contain_text(words, ignore_case=True)
            if "holds" in words:
                expect(window.locator(".turn")).to_contain_text("I will look.")
            seen.release()
        assert reply.result().calls == [WEATHER]
    expect(window.locator(".turn .retried")).to_contain_text("100 prompt")


def test_a_conversation_shows_what_each_turn_added_its_cost_and_where_it_stalled(engine, proxy, window):
    engine.says({"calls": [WEATHER]}, {"calls": [READ]}, "Hello.", {"calls": [("launch", {})]})
    first, second = WHOLE.exchange(WEATHER, "Mild. " * 100), WHOLE.exchange(READ, "No notes.")
    for clock, later in [("09:00", []), ("09:00", first), ("other", None), ("09:01", first + second)]:
        asked = [{"role": "user", "content": "Hi"}] if later is None else QUESTION + later
        turn(proxy, messages=[{"role": "system", "content": f"It is {clock}."}, *asked], stream=True)
    window.goto(proxy.inspector)
    expect(window.locator("output")).to_have_text("2 conversations")
    window.locator(".row", has_text="Lisbon").click()
    expect(window.locator(".head h2")).to_contain_text("Stopped at turn 3: the engine parsed a call, but it names no")
    cards = window.locator(".turn")
    expect(cards).to_contain_text(["Lisbon", "Mild.", "No notes."])
    expect(cards.first.locator(".cost")).to_contain_text(re.compile("First token after .*100 prompt .* 20 written"))
    expect(cards.locator(".loss")).to_contain_text(["The agent changed message 1 of 4, a system message"])
    window.get_by_text("Show the place").click()
    expect(cards.locator(".diff b")).to_have_text(["0.", "1."])


def test_one_filter_finds_every_call_that_did_not_run(engine, serve, page):
    proxy = serve(second_chances=0)
    engine.says({"calls": [("launch", {})]}, '[read_file(path="a.txt"), get_weather(city=result)]', tagged(WEATHER))
    for model in "abc":  # each with a habit of its own
        turn(proxy, model=model)
    page.goto(proxy.inspector)
    page.get_by_role("link", name="2 calls failed").click()
    expect(page.locator("output")).to_have_text("2 of 3 turns")
    page.get_by_label("Search").fill("not a value")
    expect(page.locator("output")).to_have_text("1 of 3 turns")
    page.locator(".row").click()
    expect(page.locator(".candidate strong")).to_have_text(["Is a call", "Failed"])
    page.get_by_role("link", name="Its conversation").click()
    expect(page.locator(".head h2")).to_contain_text("Turn 1 gave the agent a call")
    expect(page.locator(".turn .unrun")).to_contain_text("get_weather did not run, because")


def test_a_blanked_key_is_said_beside_the_button(proxy, page):
    page.goto(turn(proxy, extra_body={"api_key": "sk-secret"}))
    expect(page.locator(".head")).to_contain_text("A key in the body is replaced")
    assert "sk-secret" not in copied(page, "Copy as curl")


def test_a_turn_from_before_a_restart_is_gone(serve, page):
    before, after = serve(), serve()
    link = turn(before)
    page.goto(link)
    expect(page.get_by_text("The client got")).to_be_visible()
    # The open tab now reaches another start of callmend at its address.
    page.route("**/turns?*", lambda route: route.fulfill(response=route.fetch(url=f"{after}/callmend/turns")))
    expect(page.get_by_text("Turns from before a restart are gone")).to_be_visible()
    expect(page.get_by_text("The client got")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
    page.goto(f"{after.inspector}#{link.partition('#')[2]}")
    expect(page.get_by_text("This turn is gone.")).to_be_visible()


def user(text):
    return {"role": "user", "content": text}


def test_the_view_shows_only_what_the_list_holds(engine, proxy, page):
    engine.says("Rain.", tagged(WEATHER), "Sun.")
    links = [turn(proxy, model=model) for model in ("first", "second", "third")]
    page.goto(links[0])
    head = page.locator(".head")
    expect(head).to_contain_text("first")
    page.get_by_label("Search").fill("sun.")
    expect(head).to_contain_text("third")
    page.get_by_role("link", name="1 call recovered").click()
    expect(head).to_contain_text("second")
    page.get_by_label("Model", exact=True).select_option("first")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    expect(head).to_have_count(0)


def test_the_open_row_is_in_sight_after_a_reload(engine, proxy, page):
    engine.says(*["Rain.", "Sun."] * 25)
    links = [turn(proxy) for _ in range(50)]
    page.goto(f"{links[10]}?q=rain")
    expect(page.locator("output")).to_have_text("25 of 50 turns")
    expect(page.locator('.row[aria-selected="true"]')).to_be_in_viewport()


def test_two_agents_keep_their_tasks_and_the_view_stays_put(engine, proxy, page):
    engine.says({"calls": [READ]})
    tasks = [user(f"<task>{task}</task>\n<environment_details>\nLinux\n</environment_details>") for task in "AB"]
    turn(proxy, messages=tasks[:1])
    page.goto(proxy.inspector)
    cards = page.locator(".turn")
    expect(cards).to_have_count(1)
    turn(proxy, messages=tasks[1:])
    for task, result in zip(tasks, ("Notes of A", "Notes of B"), strict=True):
        turn(proxy, messages=[task, *WHOLE.exchange(READ, result, "call_0")])
    expect(page.locator("#totals")).to_contain_text("4 turns")
    expect(page.locator(".row p:first-child .title")).to_have_text(["B", "A"])
    expect(cards).to_contain_text(["A", "Notes of A"])


def test_a_compaction_is_no_end_and_a_request_for_a_title_hides_no_stall(engine, serve, page):
    proxy = serve(second_chances=0)
    summary = "The user asked for the weather in Lisbon, and the notes were read."
    engine.says({"calls": [READ]}, summary, tagged(("launch", {}))[:-20], "Weather in Lisbon")
    after = [user(f"So far:\n{summary}")]
    turn(proxy)
    turn(proxy, messages=[*QUESTION, *WHOLE.exchange(READ, "No notes."), user("Sum this up.")])
    stalled = WHOLE.ask(proxy, messages=after).content
    turn(proxy, messages=[*after, {"role": "assistant", "content": stalled}, user("Give this a title.")], tools=[])
    page.goto(proxy.inspector)
    expect(page.locator("output")).to_have_text("1 conversation")
    expect(page.locator(".head h2")).to_contain_text("Stopped at turn 3")
    expect(page.locator(".findings")).to_contain_text("The agent compacted its history in turn 3")
    expect(page.locator(".turn .bar a")).to_have_text(["Turn 1", "Turn 2", "Turn 3", "Side request"])


def test_the_editor_opens_a_call_that_the_engine_parsed(engine, serve, page):
    engine.says({"calls": [("launch", WEATHER[1])]})
    page.goto(turn(serve(second_chances=0)))
    page.get_by_role("button", name="Edit the text").click()
    editor = page.get_by_label("The model's text")
    editor.fill(editor.input_value().replace("launch", "get_weather"))
    expect(page.locator(".candidate strong")).to_have_text(["Is a call"])


def test_a_translation_shows_what_it_dropped_and_the_body_that_the_engine_got(engine, proxy, page):
    request = {"model": "m", "max_tokens": 9, "messages": QUESTION, "service_tier": "auto"}
    response = HTTP.post(proxy + "/v1/messages", json=request)
    page.goto(f"{proxy.inspector}#{response.headers['x-callmend-turn']}")
    step = page.locator(".step", has_text="callmend changed")
    expect(step.locator('[data-mark="-"]')).to_have_text(['service_tier: "auto"'])
    step.get_by_text("The body that the engine got").click()
    assert json.loads(step.locator("details pre").text_content()) == engine.chats[0].body


def test_a_lost_cache_links_to_the_conversation_that_took_it(engine, proxy, page):
    def counted(prompt_tokens, cached):
        usage = {"prompt_tokens": prompt_tokens, "prompt_tokens_details": {"cached_tokens": cached}}
        reply = chat_whole({"content": "Yes."}, "stop", 1) | {"usage": usage, "timings": {"prompt_ms": 10_000}}
        return lambda exchange: exchange.json(reply)

    engine.says(counted(900, 0), counted(20, 5), counted(1000, 0))
    first = [user("Is it long? " * 300)]
    for messages in (first, [user("Is it short?")], [*first, {"role": "assistant", "content": "Yes."}, user("Why?")]):
        link = turn(proxy, messages=messages, tools=[])
    page.goto(link)
    expect(page.locator(".loss")).to_contain_text(
        re.compile("Another conversation .*900 tokens again, which cost 9.0 s")
    )
    page.locator(".loss").get_by_role("link").click()
    expect(page.locator(".head")).to_contain_text("Is it short?")
