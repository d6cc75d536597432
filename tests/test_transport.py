import asyncio
import contextvars
import gc
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import httpx2
import ollama
import openai
import pytest
import trustme

from callmend import RuleError, Transport
from tests.support.chat import QUESTION, TOOLS, WEATHER, bare, read, tagged
from tests.support.engine import CHAT, Engine, chat_whole

ASKED = {"model": "m", "messages": QUESTION, "tools": TOOLS}
STREAMED = ASKED | {"stream": True}


@pytest.fixture(params=[httpx, httpx2], ids=lambda library: library.__name__)
def library(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["own connection", "wrapped"])
def wraps(request):
    return request.param


@pytest.fixture
def client(library, wraps):
    with library.Client(transport=Transport(library.HTTPTransport() if wraps else None), timeout=60) as client:
        yield client


@pytest.fixture
def async_transport(library, wraps):
    return Transport(library.AsyncHTTPTransport() if wraps else None)


class Stall:
    """An engine that writes `opening`, and then nothing until it is hung up on."""

    def __init__(self, engine, opening="Once upon a time. "):
        self.opening, self.begun, self.stopped = opening, threading.Event(), threading.Event()
        engine.script = self

    def __call__(self, exchange):
        if self.opening:
            exchange.open_stream()
            exchange.write(self.opening)
        self.begun.set()
        if exchange.is_hung_up_on(600):
            self.stopped.set()


class Ramble(Stall):
    """An engine that writes until it is hung up on. A sync transport can only be closed between two reads."""

    def __call__(self, exchange):
        exchange.open_stream()
        try:
            while not exchange.is_hung_up_on(0.01):
                exchange.write(self.opening)
        finally:
            self.stopped.set()


def test_a_call_written_as_text_is_recovered_on_every_wire(engine, client, way):
    engine.says(bare(WEATHER))
    assert read(client.post(engine.url + way.path, json=way.request())).calls == [WEATHER]


def test_openais_client_takes_it(engine, client):
    engine.says(bare(WEATHER))
    sdk = openai.OpenAI(base_url=f"{engine.url}/v1", api_key="the-engines-key", http_client=client)
    assert sdk.chat.completions.create(**ASKED).choices[0].message.tool_calls[0].function.name == "get_weather"
    assert engine.chats[0].headers["authorization"] == "Bearer the-engines-key"


def test_openais_async_client_takes_it_on_one_event_loop_after_another(engine, library):
    engine.says(bare(WEATHER))
    client = library.AsyncClient(transport=Transport())
    sdk = openai.AsyncOpenAI(base_url=f"{engine.url}/v1", api_key="none", http_client=client)

    async def calls():
        chunks = [chunk async for chunk in await sdk.chat.completions.create(**STREAMED)]
        return [call.function.name for c in chunks for choice in c.choices for call in choice.delta.tool_calls or ()]

    assert asyncio.run(calls()) == asyncio.run(calls()) == ["get_weather"]
    asyncio.run(sdk.close())


def test_anthropics_and_ollamas_clients_take_it(engine):
    engine.says(bare(WEATHER))
    tools = [{"name": "get_weather", "input_schema": TOOLS[0]["function"]["parameters"]}]
    with anthropic.DefaultHttpxClient(transport=(transport := Transport())) as client:
        sdk = anthropic.Anthropic(base_url=engine.url, api_key="none", http_client=client)
        assert (
            sdk.messages.create(model="m", messages=QUESTION, tools=tools, max_tokens=9).content[0].input == WEATHER[1]
        )
        message = ollama.Client(engine.url, transport=transport).chat(**ASKED).message
        assert message.tool_calls[0].function.arguments == WEATHER[1]


@pytest.mark.parametrize("package", [openai, anthropic], ids=lambda package: package.__name__)
async def test_the_packages_own_async_clients_take_it_and_close_it(engine, package):
    engine.says(bare(WEATHER))
    before = set(threading.enumerate())
    async with package.DefaultAsyncHttpxClient(transport=Transport()) as client:
        assert read(await client.post(engine.url + CHAT, json=ASKED)).calls == [WEATHER]
    assert not [thread for thread in set(threading.enumerate()) - before if thread.name == "callmend"]


def test_prose_streams_and_leaving_stops_the_model(engine, client, wraps):
    stall = Ramble(engine) if wraps else Stall(engine)
    with client.stream("POST", engine.url + CHAT, json=STREAMED) as response:
        lines = response.iter_lines()
        assert any("Once upon" in line for line in lines)
        assert not stall.stopped.is_set()
    assert stall.stopped.wait(60)


@pytest.mark.parametrize("opening", ["", "Once upon a time. "], ids=["before the reply", "within it"])
async def test_a_cancelled_task_stops_the_model(engine, library, async_transport, opening):
    stall = Stall(engine, opening)
    async with library.AsyncClient(transport=async_transport) as client:
        asking = asyncio.create_task(client.post(engine.url + CHAT, json=STREAMED))
        assert await asyncio.to_thread(stall.begun.wait, 60)
        asking.cancel()
        assert await asyncio.to_thread(stall.stopped.wait, 60)


def test_the_clients_timeout_holds_and_stops_the_model(engine, library):
    stall = Stall(engine)
    with (
        library.Client(transport=Transport(), timeout=None) as client,
        client.stream("POST", engine.url + CHAT, json=STREAMED) as response,
    ):
        response.request.extensions["timeout"]["read"] = 0.05  # only now, so that a slow start cannot trip it
        with pytest.raises(library.ReadTimeout):
            response.read()
        assert stall.stopped.wait(60)


def test_closing_the_client_stops_the_model_and_the_thread(engine, library):
    stall, before = Stall(engine), set(threading.enumerate())
    with library.Client(transport=Transport()) as client:
        response = client.send(client.build_request("POST", engine.url + CHAT, json=STREAMED), stream=True)
        (thread,) = (thread for thread in set(threading.enumerate()) - before if thread.name == "callmend")
    assert stall.stopped.wait(60)
    assert not thread.is_alive()
    with pytest.raises(library.RemoteProtocolError):
        response.read()


def test_a_response_that_is_dropped_stops_the_model(engine, client, wraps):
    stall = Ramble(engine) if wraps else Stall(engine)
    client.send(client.build_request("POST", engine.url + CHAT, json=STREAMED), stream=True)
    gc.collect()
    assert stall.stopped.wait(60)


def test_other_routes_pass_through(engine, client):
    engine.answers("/v1/embeddings", {"data": []}, 201)
    response = client.post(f"{engine.url}/v1/embeddings?a=b", content=iter([b"one", b"two"]))
    assert (response.status_code, response.json()) == (201, {"data": []})
    assert (engine.seen[-1].path, engine.seen[-1].raw) == ("/v1/embeddings?a=b", b"onetwo")


@pytest.mark.parametrize("prefix", ["/engines", "/api"])
def test_an_engine_below_a_path_is_mended(engine, client, prefix):
    engine.routes[prefix + CHAT] = lambda exchange: exchange.say(bare(WEATHER))
    assert read(client.post(engine.url + prefix + CHAT, json=ASKED)).calls == [WEATHER]


def test_an_engine_that_is_down_is_named(engine, library):
    engine.stop()
    with library.Client(transport=Transport()) as client:
        answer = read(client.post(engine.url + CHAT, json=ASKED))
    assert (answer.status, engine.url in answer.error) == (502, True)


def test_the_error_of_a_wrapped_transport_reaches_the_caller(engine, library, way):
    engine.stop()
    with library.Client(transport=Transport(library.HTTPTransport())) as client, pytest.raises(library.ConnectError):
        client.post(engine.url + way.path, json=way.request())


async def test_an_async_transport_runs_on_the_callers_loop_and_is_closed(engine, library, way):
    engine.says(bare(WEATHER))
    loops, closed = set(), []

    class Noting(library.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            loops.add(asyncio.get_running_loop())
            return await super().handle_async_request(request)

        async def aclose(self):
            closed.append(self)
            await super().aclose()

    async with library.AsyncClient(transport=Transport(Noting())) as client:
        assert read(await client.post(engine.url + way.path, json=way.request())).calls == [WEATHER]
    assert (loops, len(closed)) == ({asyncio.get_running_loop()}, 1)


def test_the_wrapped_transports_certificates_apply(library):
    authority, serving, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trusting)
    engine = Engine(tls=serving)
    engine.says(bare(WEATHER))
    with library.Client(transport=Transport(library.HTTPTransport(verify=trusting))) as client:
        assert read(client.post(engine.url + CHAT, json=ASKED)).calls == [WEATHER]
    with library.Client(transport=Transport(library.HTTPTransport())) as client, pytest.raises(library.ConnectError):
        client.post(engine.url + CHAT, json=ASKED)
    engine.stop()


def double(library, *texts):
    """A strict test double, which gives these replies in turn and accepts nothing but chats."""
    waiting = list(texts)

    def handle(request):
        assert request.url.path == CHAT, "an unexpected request"
        assert waiting, "one chat too many"
        return library.Response(200, json=chat_whole({"content": waiting.pop(0)}, "stop", 9))

    return library.MockTransport(handle)


@pytest.mark.parametrize("doubles_library", [httpx, httpx2], ids=lambda library: f"double of {library.__name__}")
def test_a_test_double_gets_the_second_chance_and_its_assertion_shows(engine, library, doubles_library):
    misfit = tagged(("get_weather", {"town": "Lisbon"}))
    with library.Client(transport=Transport(double(doubles_library, misfit, tagged(WEATHER)))) as client:
        assert read(client.post(engine.url + CHAT, json=ASKED)).calls == [WEATHER]
        with pytest.raises(AssertionError, match="one chat too many"):
            client.post(engine.url + CHAT, json=ASKED)
    assert engine.seen == []


def test_a_test_double_serves_one_event_loop_after_another(engine, library):
    client = library.AsyncClient(transport=Transport(double(library, bare(WEATHER), bare(WEATHER))))
    for _ in range(2):
        assert read(asyncio.run(client.post(engine.url + CHAT, json=ASKED))).calls == [WEATHER]


def test_the_wrapped_transport_sees_the_callers_host_timeout_and_context(engine):
    trace, seen = contextvars.ContextVar("trace"), []

    def handle(request):
        seen.append((request.headers["host"], request.extensions["timeout"]["connect"], trace.get()))
        return httpx.Response(200, json=chat_whole({"content": "Hello."}, "stop", 9))

    trace.set("ours")
    with httpx.Client(transport=Transport(httpx.MockTransport(handle)), timeout=77) as client:
        client.post(engine.url + CHAT, json=ASKED, headers={"Host": "gpu.example"})
    assert set(seen) == {("gpu.example", 77, "ours")}


def test_many_requests_go_through_a_sync_transport_at_once(engine):
    together = threading.Barrier(40)
    engine.script = lambda exchange: (together.wait(60), exchange.say(bare(WEATHER)))
    with httpx.Client(transport=Transport(httpx.HTTPTransport()), timeout=60) as client, ThreadPoolExecutor(40) as pool:
        responses = list(pool.map(lambda _: client.post(engine.url + CHAT, json=ASKED), range(40)))
    assert [read(response).calls for response in responses] == [[WEATHER]] * 40


async def test_a_transport_of_the_wrong_kind_is_refused(engine):
    with pytest.raises(TypeError, match="not a Client"):
        Transport(httpx.Client())
    with pytest.raises(TypeError, match="the wrapped transport is async"):
        httpx.Client(transport=Transport(httpx.AsyncHTTPTransport())).get(engine.url)
    with pytest.raises(TypeError, match="the wrapped transport is sync"):
        await httpx.AsyncClient(transport=Transport(httpx.HTTPTransport())).get(engine.url)


def test_settings_apply(engine):
    engine.says(bare(WEATHER))
    with httpx.Client(transport=Transport(rules="marked", second_chances=0)) as client:
        assert read(client.post(engine.url + CHAT, json=ASKED)).content == bare(WEATHER)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"upstream": "gpu:8080"}, ValueError, "Only the server takes upstream"),
        ({"second_chance": 1}, ValueError, "second_chance"),
        ({"rules": "nonsense"}, RuleError, "nonsense"),
    ],
)
def test_a_bad_setting_is_refused_at_once(settings, error, words):
    with pytest.raises(error, match=words):
        Transport(**settings)


def test_a_program_may_fork_and_need_not_close(engine):
    program = f"""if True:
        import os, sys, callmend
        assert "httpx" not in sys.modules
        import httpx, callmend.transport
        client = httpx.Client(transport=callmend.transport.Transport())
        client.post({engine.url + CHAT!r}, json={ASKED!r}).raise_for_status()
        if os.fork():
            sys.exit(os.wait()[1])
        client.post({engine.url + CHAT!r}, json={ASKED!r}).raise_for_status()
        os._exit(0)
    """
    command = [
        sys.executable,
        "-W",
        "ignore::DeprecationWarning",
        "-c",
        program,
    ]  # Python frowns on a fork with threads
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr, len(engine.chats)) == (0, "", 2)
