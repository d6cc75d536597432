"""A reply on its way from the engine."""

import asyncio
import time

import httpx

from callmend.adapters.wire import Failure
from callmend.adapters.wire.framing import WholeBody
from callmend.proxy.upstream.connection import Headers, Upstream, decoded_headers, raw_chunks
from callmend.proxy.writer import ResponseWriter
from callmend.turn.reply.reply import Garbage
from callmend.turn.retry.attempts import Attempt

_BURST = 8192


async def read_reply(
    engine: Upstream, target: bytes, headers: Headers, attempt: Attempt, writer: ResponseWriter | None = None
) -> None:
    """Send an attempt's request, and read its reply. With a writer, prose goes to the client as it comes."""
    reply = attempt.reply
    try:
        async with engine.open("POST", target, headers, attempt.sent) as response:
            reply.status, reply.headers = response.status_code, decoded_headers(response)
            if response.status_code != 200:
                raise reply.api.failure(response.status_code, (await engine.read(response)).raw)
            if writer:
                writer.show(reply)
            await _read(response, attempt, writer, engine.max_frame_bytes)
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
    finally:
        attempt.seconds = time.perf_counter() - attempt.began


async def _read(response: httpx.Response, attempt: Attempt, writer: ResponseWriter | None, limit: int) -> None:
    reply = attempt.reply
    framing = reply.api.framing(response.headers.get("content-type", ""), limit) if reply.stream else WholeBody(limit)
    is_whole = type(framing) is WholeBody
    chunks = response.aiter_bytes() if "content-encoding" in response.headers else raw_chunks(response)
    while not reply.is_over:
        data = await anext(chunks, None)
        try:
            reply.take(reply.api.payloads(framing.end() if data is None else framing.feed(data)), is_whole)
        finally:  # what came before a bad event still goes out
            events, reply.ready = reply.ready, []
            if events and writer:
                await writer.send(events)
        if attempt.first_token_seconds is None and reply.has_output:
            attempt.first_token_seconds = time.perf_counter() - attempt.began
        if data is None:
            return
        reply.stop_if_looping()
        if len(data) > _BURST:  # more is waiting, and would be read without giving other streams a turn
            await asyncio.sleep(0)
