"""The inspector's data, and who may read it. tests/browser has the page."""

import json
import re

import httpx
import pytest

from callmend.proxy.app import Proxy
from callmend.settings import Settings
from callmend.turn.request import guided
from callmend.turn.request.rewrites import REWRITES
from callmend.turn.values import Fix, Request
from callmend.turn.values.policy import Policy
from tests.support.chat import HTTP, QUESTION, READ, WAYS, WEATHER, bare, tagged
from tests.support.process import run

WHOLE = WAYS[0]


def token_of(proxy):
    return {"Authorization": f"Bearer {proxy.inspector.partition('token=')[2]}"}


def ask(proxy, route="turns", headers=None, **options):
    method = "POST" if "json" in options else "GET"
    return HTTP.request(method, f"{proxy}/callmend/{route}", headers=token_of(proxy) | (headers or {}), **options)


def route_of(response):
    return f"turns/{response.headers['x-callmend-turn']}"


def test_a_turn_shows_each_step(engine, proxy, way):
    faulty = tagged(("get_weather", {}))
    engine.says(f"I will look. 🙂\n{faulty}", f"{tagged(WEATHER)}\nIt is sunny.")
    turn = ask(proxy, route_of(way.post(proxy, {"User-Agent": "agent/1"}))).json()
    first, second = turn["attempts"]
    (row,) = ask(proxy).json()["turns"]
    assert (row["client"], row["outcome"], row["calls"][0]["name"]) == ("agent/1", "retried", "get_weather")
    assert json.loads(turn["request"]["body"]) == way.request()
    assert (first["diff"], first["choices"][0]["content"]) == ([], [["I will look. 🙂\n", None], [faulty, 0]])
    assert "'city' is missing" in first["choices"][0]["candidates"][0]["detail"]
    added = "\n".join(line for line in second["diff"] if line[0] == "+")
    assert re.search(r"assistant.*I will look.*get_weather.*tool.*'city' is missing", added, re.DOTALL)
    assert QUESTION[0]["content"] not in added
    assert second["choices"][0]["content"] == [[tagged(WEATHER), 0], ["\nIt is sunny.", "dropped"]]
    assert [json.loads(call["arguments"]) for call in turn["got"][0]["calls"]] == [WEATHER[1]]


def test_a_translated_request_is_kept_both_ways(engine, proxy):
    request = {"model": "m", "max_tokens": 9, "system": "Be brief.", "messages": QUESTION}
    turn = ask(proxy, route_of(HTTP.post(proxy + "/v1/messages", json=request))).json()
    assert json.loads(turn["request"]["body"]) == request
    assert [message["role"] for message in turn["request"]["messages"]] == ["system", "user"]
    assert turn["attempts"][0]["diff"] == []


def test_a_guided_answer_is_kept_in_its_envelope_too(engine, serve, tmp_path):
    written = bare((guided.answer_name(Request(WHOLE.request(), Policy())), {guided.MESSAGE: "It is sunny."}))
    engine.says(written)
    proxy = serve(tools="guided", record=tmp_path / "turns")
    turn = ask(proxy, route_of(WHOLE.post(proxy))).json()
    (shown,), (recorded,) = turn["attempts"], json.loads((tmp_path / "turns").read_text())["attempts"]
    assert (shown["written"], recorded["written"]) == ([written], [written])
    assert turn["got"][0]["content"] == recorded["choices"][0]["content"] == "It is sunny."


def test_an_observed_turn_shows_what_the_client_really_got(engine, serve):
    engine.says(bare(WEATHER))
    proxy = serve(observe=True)
    assert ask(proxy, route_of(WHOLE.post(proxy))).json()["got"] == [{"content": bare(WEATHER), "calls": []}]


def test_only_new_turns_are_sent_again(proxy):
    WHOLE.post(proxy)
    seen = {"seen": ask(proxy).json()["seen"]}
    WHOLE.post(proxy, model="later")
    news = ask(proxy, params=seen).json()
    assert (news["keep"], [turn["model"] for turn in news["turns"]]) == (1, ["later"])


@pytest.mark.parametrize(
    ("reply", "outcome", "counts"),
    [
        ({"calls": [("launch", {})]}, "failed", {"failed": 1}),
        ('[read_file(path="a.txt"), get_weather(city=result)]', "failed", {"recovered": 1, "failed": 1}),
        (tagged(WEATHER).replace('"', "'").replace("}}", "},}"), "recovered", {"recovered": 1, "repaired": 1}),
    ],
)
def test_the_outcome_the_totals_and_replay_count_alike(engine, proxy, tmp_path, reply, outcome, counts):
    engine.says(reply)
    route = route_of(WHOLE.post(proxy))
    news, case = ask(proxy).json(), tmp_path / "case.jsonl"
    case.write_text(ask(proxy, f"{route}/case", json={}).text)
    replayed = json.loads(run("replay", case, "--json").stdout)
    counts = {"recovered": 0, "repaired": 0, "failed": 0} | counts
    assert (news["turns"][0]["outcome"], {word: news["totals"][word] for word in counts}) == (outcome, counts)
    assert (replayed["calls"], replayed["labels"]["passed"]["count"]) == (counts, 1)


def test_a_stand_in_for_a_key_is_not_blanked(proxy):
    messages = [{"role": "user", "content": "Is lm-studio faster?"}]
    route = route_of(WHOLE.post(proxy, {"Authorization": "Bearer lm-studio"}, messages=messages))
    request = ask(proxy, route).json()["request"]
    assert (json.loads(request["body"])["messages"], request["is_blanked"]) == (messages, False)


def test_a_downloaded_case_hides_secrets_and_still_passes(engine, proxy, tmp_path):
    secret = "ghp_" + "a1B2" * 9
    engine.says(tagged(("read_file", {"path": f"{secret}.txt"})))
    route = route_of(WHOLE.post(proxy, messages=[{"role": "user", "content": f"GITHUB_TOKEN={secret}"}]))
    case = tmp_path / "case.jsonl"
    case.write_text(ask(proxy, f"{route}/case", json={}).text)
    assert secret not in case.read_text()
    assert json.loads(case.read_text())["expected"]["calls"][0]["arguments"] == {"path": "REDACTED1.txt"}
    assert json.loads(run("replay", case, "--json").stdout)["labels"]["passed"]["count"] == 1


def test_the_oldest_turns_make_room(engine, serve):
    proxy = serve(max_inspector_bytes=50_000)
    engine.says("word " * 2000)
    routes = [route_of(WHOLE.post(proxy)) for _ in range(8)]
    kept = [ask(proxy, route).status_code for route in routes]
    assert kept == sorted(kept, reverse=True)
    assert 2 <= kept.count(200) <= 4


def test_a_request_beyond_the_limit_pushes_no_turn_out(serve):
    proxy = serve(max_inspector_bytes=50_000)
    small = route_of(WHOLE.post(proxy))
    large = route_of(WHOLE.post(proxy, messages=[{"role": "user", "content": "word " * 20_000}]))
    assert ask(proxy, small).json()["request"]
    assert (ask(proxy, large).json()["request"], ask(proxy, large).json()["got"][0]["content"]) == (None, "Hello.")
    assert "max_inspector_bytes" in ask(proxy, f"{large}/case", json={}).text


def test_keys_never_show(engine, serve):
    mine, engines = 'sk-"mine"-1234', "sk-engine-1234"
    proxy, headers = serve(api_key=mine, upstream_key=engines, tools="prompt"), {"x-api-key": mine}
    said = f"{mine} and {engines}"
    engine.says(f"{said}\n{tagged(('get_weather', {'city': said}))}")
    messages = [{"role": "user", "content": said}]
    route = route_of(WHOLE.post(proxy, headers, model=said, messages=messages, api_key="sk-body"))
    answers = [ask(proxy, name) for name in ("turns", route)]
    answers += [ask(proxy, f"{route}/{name}", json={}) for name in ("parse", "case")]
    assert [("[key] and [key]" in answer.text, "sk-" in answer.text) for answer in answers] == [(True, False)] * 4
    assert ask(proxy, "search?q=sk-").json() == []


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "https://app.example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "example.test"}, 403),
        ({"Host": "llm.example.test"}, 200),
    ],
)
def test_only_its_own_page_reads_it(serve, headers, status):
    response = ask(serve(allow_origins="https://*.example.test", allow_hosts="llm.example.test"), headers=headers)
    assert (response.status_code, "access-control-allow-origin" in response.headers) == (status, False)


@pytest.mark.parametrize("settings", [{}, {"api_key": "open-sesame"}])
def test_only_the_token_of_this_start_opens_it(serve, settings):
    proxy, other = serve(**settings), serve(**settings)
    route = route_of(WHOLE.post(proxy, {"x-api-key": "open-sesame"}))
    for headers in ({}, {"x-api-key": "open-sesame"}, token_of(other), {"x-api-key": "é".encode()}):
        answers = [HTTP.get(f"{proxy}/callmend/{name}", headers=headers) for name in ("", "turns", "search", route)]
        assert [(answer.status_code, QUESTION[0]["content"] in answer.text) for answer in answers] == [(401, False)] * 4
    assert HTTP.get(f"{proxy}/callmend/turns?token=é").status_code == 401
    assert ask(proxy, route).status_code == 200
    assert HTTP.get(proxy.inspector.replace("/?", "?"), follow_redirects=True).status_code == 200


def test_the_token_is_no_key_to_the_engine(serve):
    proxy = serve(api_key="open-sesame")
    assert WHOLE.post(proxy, token_of(proxy)).status_code == 401


@pytest.mark.parametrize(
    ("settings", "is_on"),
    [({}, True), ({"inspector": False}, False), ({"host": "0.0.0.0"}, False), ({"host": "::", "api_key": "k"}, True)],
)
async def test_it_is_off_beyond_loopback_without_a_key(engine, settings, is_on):
    app = Proxy(Settings(upstream=engine.url, **settings))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        response = await client.get("http://localhost/callmend/turns")
    await app.close()
    assert (response.status_code, app.inspector is not None) == (401 if is_on else 404, is_on)


@pytest.mark.parametrize("body", [{"attempt": 5}, {"choice": "first"}, []])
def test_a_reply_that_is_not_there_is_a_400(proxy, body):
    assert ask(proxy, f"{route_of(WHOLE.post(proxy))}/parse", json=body).status_code == 400


def test_the_search_finds_the_pages_words_and_the_middle_of_any_result(engine, proxy):
    engine.says({"calls": [READ]}, "Done.")
    results = [{"role": "tool", "content": f"{'word ' * 2000}needle{number} {'word ' * 2000}"} for number in range(12)]
    question = {"role": "user", "content": "word " * 100}
    for clock, later in (("09:00", []), ("09:01", [WHOLE.exchange(READ, "")[0], *results])):
        response = WHOLE.post(proxy, messages=[{"role": "system", "content": clock}, question, *later])
    for words in ("needle0", "NEEDLE11", "cache lost", "the agent changed message 1"):
        assert ask(proxy, "search", params={"q": words}).json() == [response.headers["x-callmend-turn"]], words
    assert ask(proxy, "search", params={"q": "needle12"}).json() == []


def test_a_translation_lists_the_settings_that_it_dropped(engine, proxy):
    request = WAYS[2].request(options={"num_ctx": 8192, "temperature": 0}, keep_alive="5m", tools=[])
    engine.routes["/api/chat"] = lambda exchange: exchange.json({"error": "no such route"}, 404)
    engine.answers("/v1/models", {"data": [{"id": "m", "owned_by": "llamacpp"}]})
    attempt = ask(proxy, route_of(HTTP.post(proxy + "/api/chat", json=request))).json()["attempts"][-1]
    assert [line for line in attempt["settings"] if line[0] == "-"] == ["-options.num_ctx: 8192", '-keep_alive: "5m"']
    assert (attempt["diff"], json.loads(attempt["body"])) == ([], engine.chats[-1].body)


def parser_error(exchange):
    exchange.open_stream()
    exchange.write("I will look.")
    exchange.wfile.write(exchange.framed({"error": {"message": "error parsing tool call"}}))


@pytest.mark.parametrize(
    "reply",
    [
        parser_error,
        {"calls": [("launch", {})]},
        {"text": tagged(WEATHER)[:-18], "finish": "length"},
        {"reasoning": "Hm"},
    ],
)
def test_an_edited_text_is_read_and_labelled_as_a_whole_reply(engine, serve, reply):
    proxy = serve(second_chances=0)
    engine.says(reply)
    route = route_of(WAYS[1].post(proxy))
    assert ask(proxy, route).json()["attempts"][0]["choices"][0]["editable"]
    parsed, case = (ask(proxy, f"{route}/{name}", json={"text": tagged(WEATHER)}).json() for name in ("parse", "case"))
    assert [candidate["verdict"] for candidate in parsed["candidates"]] == ["Is a call"]
    assert case["expected"] == {"calls": [{"name": "get_weather", "arguments": WEATHER[1]}]}


def test_a_turn_names_its_rewrite_in_the_words_of_doctor(serve):
    proxy = serve(tools="prompt")
    (attempt,) = ask(proxy, route_of(WHOLE.post(proxy))).json()["attempts"]
    assert attempt["rewrites"] == [REWRITES[Fix.TOOLS_IN_PROMPT]]


def test_an_openai_request_that_went_to_ollamas_own_route_shows_only_real_changes(engine, proxy):
    engine.answers("/api/version", {"version": "0.24.0"})
    engine.answers("/api/ps", {"models": []})
    engine.answers("/api/show", {"capabilities": ["tools"], "model_info": {"llama.context_length": 65536}})
    messages = [{"content": "word " * 6000, "role": "user"}, *WHOLE.exchange(READ, "No notes.")]
    route = route_of(WHOLE.post(proxy, messages=messages, temperature=0, user="me"))
    attempt = ask(proxy, route).json()["attempts"][-1]
    assert (attempt["route"], attempt["diff"]) == ("/api/chat", [])
    changed = [line.partition(":")[0] for line in attempt["settings"]]
    assert changed[0] == "-user"
    assert "+options.num_ctx" in changed
    assert not {"+options.temperature", "+model", "+stream"} & set(changed)
