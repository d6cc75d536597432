"""Several engines behind one address. `engine` is an Ollama, and `llama` has only OpenAI's API."""

import gzip
import threading

import pytest

from callmend.proxy import routes
from callmend.proxy.upstream import routing
from tests.support.chat import HTTP, WEATHER, bare
from tests.support.engine import Engine

CHAT = "/v1/chat/completions"


def lists(engine, *names):
    engine.answers("/v1/models", {"data": [{"id": name} for name in names]})


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    """A list neither grows old nor times out, however slow the machine is."""
    monkeypatch.setattr(routing, "_FRESH_SECONDS", 600)
    monkeypatch.setattr(routing, "LISTING_SECONDS", 600)
    monkeypatch.setattr(routes, "LISTING_SECONDS", 600)


@pytest.fixture
def llama(other_engine):
    lists(other_engine, "m", "both", "org/x")
    return other_engine


@pytest.fixture
def both(serve, engine, llama):
    engine.answers("/api/version", {"version": "0.9.0"})
    engine.answers("/api/tags", {"models": [{"name": "one:latest"}, {"name": "both"}]})
    lists(engine, "one:latest", "both")
    return lambda **settings: serve(**{"engines": [llama.url]} | settings)


def ask(proxy, model, path=CHAT, **options):
    return HTTP.post(proxy + path, json={"model": model, "messages": [{"role": "user", "content": "Hi"}]}, **options)


def test_a_tool_call_comes_from_the_engine_of_its_model(both, engine, llama, way):
    llama.says(bare(WEATHER))
    assert (way.ask(both()).calls, engine.chats) == ([WEATHER], [])


@pytest.mark.parametrize(("model", "counts"), [("ONE", (1, 0)), ("both", (1, 0)), ("m:latest", (0, 1))])
def test_a_name_goes_to_the_first_engine_that_has_it(both, engine, llama, model, counts):
    assert (ask(both(), model).status_code, (len(engine.chats), len(llama.chats))) == (200, counts)


def test_an_exact_name_beats_a_loose_one(both, engine, llama):
    lists(llama, "one")
    assert (ask(both(), "one").status_code, engine.chats) == (200, [])


@pytest.mark.parametrize("model", ["both", "unlisted"])
def test_a_models_table_wins_and_may_bring_its_own_engine(both, engine, llama, model):
    proxy = both(engines=[], models={"bo*": {"upstream": llama.url}, "un*": {"upstream": llama.url}})
    assert (ask(proxy, model).status_code, engine.chats, len(llama.chats)) == (200, [], 1)


def test_an_unknown_name_reaches_no_model_until_an_engine_lists_it(both, engine, llama):
    answer = ask(proxy := both(), "new")
    assert (answer.status_code, "'new' was not found" in answer.text, engine.chats + llama.chats) == (404, True, [])
    lists(llama, "new")
    assert ask(proxy, "new").status_code == 200


def test_an_engine_with_no_list_gets_the_names_that_no_other_has(both, engine, llama):
    del llama.routes["/v1/models"]
    assert (ask(both(), "any").status_code, engine.chats) == (200, [])


@pytest.mark.parametrize("was_seen", [True, False])
def test_an_engine_with_no_list_stays_reachable_when_another_stops(both, engine, llama, was_seen):
    del llama.routes["/v1/models"]
    if not was_seen:
        engine.stop()
    proxy = both()
    HTTP.get(f"{proxy}/callmend/status")  # it reads every list
    engine.stop()
    assert (ask(proxy, "one").status_code, llama.chats) == (502, [])
    # An engine that never answered may serve any name.
    assert ask(proxy, "any").status_code == (200 if was_seen else 502)


def names_at(proxy):
    listed, tags = (HTTP.get(proxy + path).json() for path in ("/v1/models", "/api/tags"))
    names = [entry["name"] for entry in tags["models"]]
    assert [entry["id"] for entry in listed["data"]] == names
    return names


def test_the_lists_hold_each_model_once(both):
    assert names_at(both()) == ["one:latest", "both", "m", "org/x"]


@pytest.mark.parametrize(
    ("method", "target", "body"),
    [
        *(("POST", path, {"json": {"model": "m"}}) for path in ("/v1/embeddings", "/api/generate", "/api/show")),
        ("POST", "/v1/messages/count_tokens", {"json": {"model": "m", "messages": []}}),
        ("POST", "/api/copy", {"json": {"source": "m", "destination": "n"}}),
        ("DELETE", "/api/delete", {"json": {"name": "m"}}),
        ("POST", "/api/embed", {"content": iter([b'{"model"', b': "m"}'])}),
        (
            "POST",
            "/v1/completions",
            {"content": gzip.compress(b'{"model": "m"}'), "headers": {"content-encoding": "gzip"}},
        ),
        ("POST", "/v1/audio/transcriptions", {"data": {"model": "m"}, "files": {"file": b"\xff sound"}}),
        ("GET", "/v1/models/org/x", {}),
        ("GET", "/props?model=org%2Fx", {}),
    ],
)
def test_every_route_that_names_a_model_goes_to_its_engine(both, engine, llama, method, target, body):
    llama.answers(target.partition("?")[0], {"input_tokens": 7})
    request = HTTP.build_request(method, both() + target, **body)
    sent = request.read()
    assert HTTP.send(request).json() == {"input_tokens": 7}
    assert (
        [seen.raw for seen in llama.seen if seen.path == target],
        target in [seen.path for seen in engine.seen],
    ) == (
        [sent],
        False,
    )


def test_ollamas_own_work_goes_to_ollama_though_it_is_not_first(both, engine, llama):
    proxy = both(upstream=llama.url, engines=[engine.url], max_request_bytes=100)
    for path, body in {"/api/pull": b'{"model": "new"}', "/api/blobs/sha256:1": b"x" * 1000}.items():
        engine.answers(path, {"status": "success"})
        assert HTTP.post(proxy + path, content=body).json() == {"status": "success"}
    assert HTTP.get(proxy + "/api/version").json() == {"version": "0.9.0"}


@pytest.mark.parametrize("was_seen", [True, False])
def test_an_engine_that_is_down_costs_only_its_own_models(both, engine, llama, was_seen):
    if not was_seen:
        engine.stop()
    proxy = both()
    assert HTTP.get(f"{proxy}/callmend/health").is_success  # it has started
    engine.stop()
    for answer in (ask(proxy, model) for model in ["one", *["both"] * was_seen]):
        assert (answer.status_code, engine.url in answer.text, llama.chats) == (502, True, [])
    assert (ask(proxy, "m").status_code, ask(proxy, "m", "/api/chat").status_code) == (200, 200)
    assert (HTTP.head(proxy).status_code, HTTP.get(proxy + "/api/version").status_code) == (200, 200)
    assert set(names_at(proxy)) == {"m", "org/x"} | (set() if was_seen else {"both"})
    llama.stop()
    assert [each.url in HTTP.get(proxy + "/v1/models").text for each in (engine, llama)] == [True, True]


def test_an_engine_that_comes_up_later_is_used(both, llama):
    llama.stop()
    assert ask(proxy := both(), "m").status_code == 502
    lists(again := Engine(llama.server_port), "m")
    assert ask(proxy, "m").status_code == 200
    again.stop()


def test_an_engine_that_hangs_holds_up_no_other(both, engine, monkeypatch):
    monkeypatch.setattr(routing, "_FRESH_SECONDS", 0)
    names_at(proxy := both())
    released = threading.Event()
    engine.routes["/v1/models"] = lambda _: released.wait(60)
    assert ask(proxy, "m").status_code == 200
    released.set()


@pytest.mark.parametrize("own_key", [None, "key-1"])
def test_each_engine_gets_its_own_key_and_no_other(both, engine, llama, own_key):
    proxy = both(upstream_key=own_key, engines=[{"upstream": llama.url, "upstream_key": "key-2"}])
    headers = {"authorization": "Bearer key-3", "x-api-key": "key-3"}
    for path in ("/v1/models", "/api/tags", "/api/version", "/other"):
        HTTP.get(proxy + path, headers=headers)
    for model in ("one", "m", "unknown"):
        for path in (CHAT, "/api/chat", "/v1/messages", "/api/show", "/v1/embeddings"):
            ask(proxy, model, path, headers=headers)
    for each, key in ((engine, own_key), (llama, "key-2")):
        keys = {(seen.headers["authorization"], seen.headers["x-api-key"]) for seen in each.seen}
        assert keys == {(key and f"Bearer {key}", None)}


def test_an_engine_that_wants_a_key_is_named(both, llama):
    llama.answers("/v1/models", {"error": "no key"}, 401)
    assert f"{llama.url} lists no models (HTTP 401). Give it its upstream_key" in ask(both(), "m").text


def test_a_single_engine_is_not_asked_for_its_models(serve, engine):
    proxy = serve(models={"m": {"upstream": engine.url}})
    ask(proxy, "any", "/v1/embeddings", headers={"authorization": "Bearer mine"})
    assert [(seen.path, seen.headers["authorization"]) for seen in engine.seen] == [("/v1/embeddings", "Bearer mine")]
