"""The ASGI middleware, around a small FastAPI server on a real socket. tests/real/engines has it inside vLLM."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

import anthropic
import httpx
import openai
import pytest
from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse, StreamingResponse

import callmend
from callmend.proxy.server import serving_app
from tests.support.chat import QUESTION, TOOLS, WEATHER, bare, read, tagged
from tests.support.engine import CHAT, chat_whole, pieces

ASKED = {"model": "m", "messages": QUESTION, "tools": TOOLS}
STREAMED = ASKED | {"stream": True}


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({'id': 'c1', 'object': 'chat.completion.chunk', 'model': 'm', 'choices': [choice]})}\n\n"


class Server(FastAPI):
    """It gives each of `replies` in turn, and the last for ever. A reply is a text, or a function of the request."""

    def __init__(self, *replies, **options):
        super().__init__(**options)
        self.replies = list(replies)
        self.chats = []
        self.post(CHAT)(self.chat)

    async def chat(self, request: Request):
        self.chats.append(request)
        asked = await request.json()
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if callable(reply):
            return await reply(request)
        if not asked.get("stream"):
            return chat_whole({"content": reply}, "stop", 9)
        chunks = [*(chunk(content=piece) for piece in pieces(reply)), chunk("stop"), "data: [DONE]\n\n"]
        return StreamingResponse(iter(chunks), media_type="text/event-stream")


def mended(server, **settings):
    server.add_middleware(callmend.Middleware, **settings)
    return server


@pytest.fixture
async def client_of():
    async with AsyncExitStack() as stack:

        async def start(app):
            url = await stack.enter_async_context(serving_app(app))
            return await stack.enter_async_context(httpx.AsyncClient(base_url=url, trust_env=False, timeout=60))

        yield start


@pytest.fixture(params=[ASKED, STREAMED], ids=["whole", "stream"])
def asked(request):
    return request.param


async def test_a_call_written_as_text_is_recovered_from_one_generation(client_of, asked):
    server = mended(Server(bare(WEATHER)))
    client = await client_of(server)
    assert read(await client.post(CHAT, json=asked)).calls == [WEATHER]
    assert len(server.chats) == 1


async def test_a_misfit_gets_a_second_chance(client_of, asked):
    client = await client_of(mended(Server(tagged(("get_weather", {"town": "Lisbon"})), tagged(WEATHER))))
    assert read(await client.post(CHAT, json=asked)).calls == [WEATHER]


async def test_settings_apply(client_of):
    client = await client_of(mended(Server(bare(WEATHER)), marked_only="get_weather", second_chances=0))
    assert read(await client.post(CHAT, json=ASKED)).content == bare(WEATHER)


async def test_clients_of_responses_and_messages_are_served(client_of):
    url = str((await client_of(mended(Server(bare(WEATHER))))).base_url)
    function = TOOLS[0]["function"]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none") as sdk:
        response = await sdk.responses.create(model="m", input=QUESTION, tools=[{"type": "function", **function}])
        assert json.loads(response.output[-1].arguments) == WEATHER[1]
        assert (await sdk.responses.retrieve(response.id)).output == response.output
    async with anthropic.AsyncAnthropic(base_url=url, api_key="none") as sdk:
        tools = [{"name": function["name"], "input_schema": function["parameters"]}]
        message = await sdk.messages.create(model="m", messages=QUESTION, tools=tools, max_tokens=99)
        assert message.content[-1].input == WEATHER[1]


async def test_prose_streams_and_leaving_stops_the_model(client_of):
    stopped = asyncio.Event()

    async def opening():
        try:
            yield chunk(content="Once upon a time. ")
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async def stall(_):
        return StreamingResponse(opening(), media_type="text/event-stream")

    client = await client_of(mended(Server(stall)))
    async with client.stream("POST", CHAT, json=STREAMED) as response:
        lines = response.aiter_lines()
        while "Once upon" not in await anext(lines):
            pass
        assert not stopped.is_set()
    await asyncio.wait_for(stopped.wait(), 60)


async def test_a_server_that_has_not_answered_learns_that_the_client_left(client_of):
    begun, heard = asyncio.Event(), asyncio.Queue()

    async def listen(request):
        begun.set()
        heard.put_nowait(await request.receive())

    client = await client_of(mended(Server(listen)))
    asking = asyncio.create_task(client.post(CHAT, json=ASKED))
    await asyncio.wait_for(begun.wait(), 60)
    asking.cancel()
    assert await asyncio.wait_for(heard.get(), 60) == {"type": "http.disconnect"}


@pytest.mark.parametrize("is_inside", [True, False], ids=["check inside", "check outside"])
async def test_the_servers_check_of_keys_holds_and_has_no_way_around(client_of, is_inside):
    async def check(request, call_next):
        if request.url.path.startswith("/v1") and request.headers.get("authorization") != "Bearer right":
            return JSONResponse({"error": "Unauthorized"}, 401)
        return await call_next(request)

    server = Server(bare(WEATHER))
    if is_inside:
        server.middleware("http")(check)
    mended(server)
    if not is_inside:
        server.middleware("http")(check)
    client = await client_of(server)
    assert read(await client.post(CHAT, json=ASKED, headers={"Authorization": "Bearer right"})).calls == [WEATHER]
    assert (await client.post(CHAT, json=ASKED, headers={"Authorization": "Bearer wrong"})).status_code == 401
    for path in ("/chat/completions", "/api/chat", "/responses", "/callmend/status", "/callmend/"):
        assert (await client.post(path, json=ASKED)).status_code == 404
    assert len(server.chats) == 1


async def test_the_server_decides_on_hosts_origins_and_compression(client_of, asked):
    server = Server(bare(WEATHER))
    server.add_middleware(GZipMiddleware, minimum_size=1)
    server.add_middleware(CORSMiddleware, allow_origins=["https://app.example"])
    server.add_middleware(TrustedHostMiddleware, allowed_hosts=["llm.example"])
    client = await client_of(mended(server))
    response = await client.post(CHAT, json=asked, headers={"Host": "llm.example", "Origin": "https://app.example"})
    assert read(response).calls == [WEATHER]
    assert response.headers["access-control-allow-origin"] == "https://app.example"
    assert (await client.post(CHAT, json=asked)).status_code == 400


async def test_the_lifespan_and_other_routes_are_the_servers(client_of):
    @asynccontextmanager
    async def lifespan(_):
        yield {"city": "Lisbon"}

    async def from_state(request):
        return chat_whole({"content": bare(("get_weather", {"city": request.state.city}))}, "stop", 9)

    server = Server(from_state, lifespan=lifespan)
    server.get("/v1/models")(lambda: {"data": []})
    client = await client_of(mended(server))
    assert read(await client.post(CHAT, json=ASKED)).calls == [WEATHER]
    assert (await client.get("/v1/models")).json() == {"data": []}


async def test_a_server_that_is_mounted_below_a_path_is_mended(client_of):
    site = FastAPI()
    site.mount("/llm", mended(Server(bare(WEATHER))))
    client = await client_of(site)
    assert read(await client.post(f"/llm{CHAT}", json=ASKED)).calls == [WEATHER]


async def test_an_exception_reaches_the_servers_own_handler(client_of, asked):
    async def crash(_):
        raise LookupError("no GPU")

    server = Server(crash)
    server.exception_handler(Exception)(lambda _, error: JSONResponse({"ours": str(error)}, 507))
    response = await (await client_of(mended(server))).post(CHAT, json=asked)
    assert (response.status_code, response.json()) == (507, {"ours": "no GPU"})


async def test_an_exception_within_a_stream_is_logged_and_its_text_is_not_sent(client_of, caplog):
    shown = asyncio.Event()

    async def opening():
        yield chunk(content="Once upon a time. ")
        await shown.wait()
        raise LookupError("a private path")

    async def crash(_):
        return StreamingResponse(opening(), media_type="text/event-stream")

    client = await client_of(mended(Server(crash)))
    async with client.stream("POST", CHAT, json=STREAMED) as response:
        shown.set()
        await response.aread()
    assert "LookupError" in read(response).error
    assert "a private path" not in response.text
    assert "a private path" in caplog.text


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"api_key": "secret"}, "Only the server takes api_key"),
        ({"models": {"m": {"upstream": "gpu:8080"}}}, "Remove upstream"),
        ({"second_chance": 1}, "second_chance"),
    ],
)
def test_a_bad_setting_is_refused_at_once(settings, words):
    with pytest.raises(ValueError, match=words):
        callmend.Middleware(Server("Hello."), **settings)
