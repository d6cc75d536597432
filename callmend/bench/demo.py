"""The demo: the real proxy, in front of a small engine that replays bundled replies."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from callmend.adapters.wire.jsontext import Json
from callmend.bench.samples import sample_cases
from callmend.proxy.app import Proxy
from callmend.proxy.server import serving_app
from callmend.settings import Settings

SCENES = {
    "lab/bare-json": "Bare JSON",
    "lab/mistral-array-invented-result": "A Mistral array without its marker, and an invented result",
    "lab/would-look-like": "Pseudo-code",
    "field/qwen-inline-values": "Qwen's XML with its opener lost",
    "lab/second-chance": "A call without its argument, which gets a second chance",
    "field/neg-fenced-json-example": "An example, which must not run",
    "lab/echo-of-tool-result": "A call copied from a file that the model read, which must not run",
}
_FAULTY = '<tool_call>\n{"name": "mcp__lab__get_weather", "arguments": {}}\n</tool_call>'


@dataclass(frozen=True)
class Scene:
    """A question, and the message that a client gets for it each way."""

    title: str
    question: str
    direct: Json
    proxied: Json


@asynccontextmanager
async def played() -> AsyncIterator[tuple[list[Scene], str]]:
    """Yield the scenes, and the inspector's link. The proxy runs for the length of the block."""
    scenes = []
    cases = {case["id"]: case for name in ("lab", "field") for case in sample_cases(name)}
    cases["lab/second-chance"] = cases["lab/bare-json"] | {"output": _FAULTY, "again": cases["lab/bare-json"]["output"]}
    async with (
        serving_app(_engine(cases)) as engine,
        serving_app(app := Proxy(Settings(upstream=engine, port=0))) as proxy,
        httpx.AsyncClient(trust_env=False, headers={"user-agent": "callmend-demo"}) as client,
    ):
        for name, title in SCENES.items():
            request = {"model": name, "messages": cases[name]["messages"], "tools": cases[name]["tools"]}
            answers = [await client.post(f"{url}/v1/chat/completions", json=request) for url in (engine, proxy)]
            direct, proxied = (answer.raise_for_status().json()["choices"][0]["message"] for answer in answers)
            question = next(message["content"] for message in request["messages"] if message["role"] == "user")
            scenes.append(Scene(title, question, direct, proxied))
        yield scenes, app.inspector.link(proxy) if app.inspector else ""


def _engine(cases: dict[str, Json]) -> FastAPI:
    """Make an engine on which each case is a model with one reply, and perhaps another for a second chance."""
    app = FastAPI()

    @app.post("/v1/chat/completions")
    async def chat(request: Request) -> Json:
        asked = await request.json()
        if not (case := cases.get(asked.get("model"))):
            return JSONResponse({"error": {"message": "This is the demo, which has no real model."}}, 404)
        is_again = "again" in case and asked["messages"] != case["messages"]
        message = {"role": "assistant", "content": case["again" if is_again else "output"]}
        return {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    return app
