"""What a large call costs, and what it does to a stream beside it. Usage: python -m benchmarks.large"""

import asyncio
import time
from itertools import pairwise

import aiohttp
import orjson

from benchmarks.engine import content_of
from benchmarks.rig import callmend, mock_engine, request

PATH = "/v1/chat/completions"


async def large_call(session, proxy, lines):
    async with session.post(proxy.url + PATH, json=request("call", "big", lines)) as response:
        return [piece async for piece in response.content.iter_any()]


def check(pieces, lines):
    """Check that the call came whole. Do so once the clock has stopped, or this work would count as a pause."""
    frames = b"".join(pieces).split(b"\n\n")
    (frame,) = (orjson.loads(frame[6:]) for frame in frames if b'"function"' in frame)
    arguments = orjson.loads(frame["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"])
    assert arguments["content"] == content_of("big", lines)


async def longest_pause(session, proxy, during):
    """Measure the longest pause in a stream that has a token every 10 ms, until `during` is done."""
    times = []
    async with session.post(proxy.url + PATH, json=request("prose", "word", 100_000, gap_ms=10)) as response:
        async for _ in response.content.iter_any():
            times.append(time.perf_counter())
            if during.done() and len(times) > 1:
                break
    return max(later - sooner for sooner, later in pairwise(times))


async def peak_megabytes(proxy, during):
    peak = proxy.megabytes
    while not during.done():
        await asyncio.sleep(0.005)
        peak = max(peak, proxy.megabytes)
    return peak


async def main(proxy):
    async with aiohttp.ClientSession() as session:
        await large_call(session, proxy, 40)
        before = proxy.megabytes
        async with session.post(proxy.url + PATH, json=request("prose", "word", 2_000_000)):
            await asyncio.sleep(5)
            print(f"A client that reads nothing of a 300 MB stream for 5 s: {proxy.megabytes - before:+.1f} MB\n")

        print("| Argument | CPU, s | Peak memory added, MB | Longest pause of another stream, ms |\n|---|--:|--:|--:|")
        for title, size in {"100 KB": 100_000, "1 MB": 1_000_000}.items():
            cpu = proxy.cpu_seconds
            memory = proxy.megabytes
            lines = size // len(content_of("big", 1))
            call = asyncio.ensure_future(large_call(session, proxy, lines))
            pause, peak = await asyncio.gather(longest_pause(session, proxy, call), peak_megabytes(proxy, call))
            check(call.result(), lines)
            print(f"| {title} | {proxy.cpu_seconds - cpu:.2f} | {peak - memory:.1f} | {pause * 1000:.0f} |")


if __name__ == "__main__":
    with mock_engine() as engine, callmend(engine) as proxy:
        asyncio.run(main(proxy))
