"""A reply on its way from the engine."""

import asyncio

import httpx

from callmend.adapters.wire import Failure
from callmend.adapters.wire.framing import WholeBody
from callmend.proxy.upstream.connection import Headers, Upstream, decoded_headers, raw_chunks
from callmend.proxy.writer import ResponseWriter
from callmend.turn.reply.decoder import Garbage
from callmend.turn.reply.reply import Reply

_BURST = 8192


async def read_reply(
    engine: Upstream, target: bytes, headers: Headers, reply: Reply, writer: ResponseWriter | None = None
) -> None:
    """Send a reply's request, and read the engine's answer into it. A writer gets what may go out as it comes."""
    try:
        async with engine.open("POST", target, headers, reply.sent) as response:
            reply.status = response.status_code
            reply.headers = decoded_headers(response)
            if response.status_code != 200:
                raise reply.api.failure(response.status_code, (await engine.read(response)).raw)
            if writer:
                writer.show(reply)
            await _read(response, reply, writer, engine.max_frame_bytes)
        if not reply.is_finished:
            raise Failure(502, f"The engine at {engine.url} ended its stream before the reply was complete.")
    except Garbage as garbage:
        start = engine.without_key(garbage.args[0])[:80]
        message = f"The engine at {engine.url} sent {start!r}, which is no chat reply. Check --upstream."
        reply.failure = Failure(502, message)
    except Failure as failure:
        if failure.raw is not None:
            reply.failure = Failure.of_engine(failure.status, engine.without_key(failure.raw))
        elif not reply.is_finished:  # a connection that breaks after the finish has cost nothing
            reply.failure = failure
    reply.end()
    await _forward(reply, writer)


async def _read(response: httpx.Response, reply: Reply, writer: ResponseWriter | None, limit: int) -> None:
    content_type = response.headers.get("content-type", "")
    framing = reply.api.framing(content_type, limit) if reply.is_streamed else WholeBody(limit)
    is_whole = type(framing) is WholeBody
    chunks = response.aiter_bytes() if "content-encoding" in response.headers else raw_chunks(response)
    while not reply.is_over:
        data = await anext(chunks, None)
        try:
            frames = framing.end() if data is None else framing.feed(data)
            reply.take(reply.api.payloads(frames), is_whole)
        finally:  # what came before a bad event still goes out
            await _forward(reply, writer)
        if data is None:
            return
        reply.stop_if_settled()
        if len(data) > _BURST:  # more is waiting, and would be read without giving other streams a turn
            await asyncio.sleep(0)


async def _forward(reply: Reply, writer: ResponseWriter | None) -> None:
    events = reply.ready
    reply.ready = []
    if events and writer:
        await writer.send(events)
