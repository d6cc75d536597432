"""A reply on its way from the engine."""

import asyncio

import httpx

from callmend.adapters.engine_apis import Failure, Frame
from callmend.adapters.engine_apis.framing import WholeBody
from callmend.adapters.response.reply import EngineReply, Garbage
from callmend.proxy.upstream.connection import Headers, Upstream, decoded_headers, raw_chunks
from callmend.proxy.writer import ResponseWriter

_BURST = 8192
_LONG_REPLY = 50_000  # characters that take long enough to parse that other streams would notice


async def read_reply(
    engine: Upstream, target: bytes, headers: Headers, request: bytes, reply: EngineReply, writer: ResponseWriter | None
) -> None:
    """Send a request, and read its answer into `reply`. With a writer, prose goes to the client as it comes."""
    try:
        async with engine.open("POST", target, headers, request) as response:
            reply.status, reply.headers = response.status_code, decoded_headers(response)
            if response.status_code != 200:
                raise reply.api.failure(response.status_code, (await engine.read(response)).raw)
            if writer:
                writer.show(reply)
            await _read(response, reply, writer, engine.max_frame_bytes)
        if not reply.is_finished:
            raise Failure(502, f"The engine at {engine.url} ended its stream before the reply was complete.")
    except Garbage as garbage:
        start = engine.without_key(garbage.args[0])[:80]
        reply.failure = Failure(
            502, f"The engine at {engine.url} sent {start!r}, which is no chat reply. Check --upstream."
        )
    except Failure as failure:
        if failure.raw is not None:
            reply.failure = Failure.of_engine(failure.status, engine.without_key(failure.raw))
        elif not reply.is_finished:  # a connection that breaks after the finish has cost nothing
            reply.failure = failure
    if reply.size > _LONG_REPLY:
        await asyncio.to_thread(reply.conclude)
    else:
        reply.conclude()


async def _read(response: httpx.Response, reply: EngineReply, writer: ResponseWriter | None, limit: int) -> None:
    framing = reply.api.framing(response.headers.get("content-type", ""), limit) if reply.stream else WholeBody(limit)
    is_whole = type(framing) is WholeBody

    chunks = response.aiter_bytes() if "content-encoding" in response.headers else raw_chunks(response)
    while not reply.is_over:
        data = await anext(chunks, None)
        frames: list[Frame] = []
        try:
            for on_wire in framing.end() if data is None else framing.feed(data):
                for payload in reply.api.payloads(on_wire):
                    if frame := reply.take(payload, is_whole):
                        frames.append(frame)
        finally:  # what came before a bad frame still goes out
            if frames and writer:
                await writer.send(frames)
        if data is None or reply.stop_if_looping():
            return
        if len(data) > _BURST:  # more is waiting, and would be read without giving other streams a turn
            await asyncio.sleep(0)
