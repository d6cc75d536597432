"""callmend beside a direct connection, forge-guardrails and LiteLLM, in one run of shuffled rounds.

Usage: python -m benchmarks.speed [PEERS], where PEERS is a virtual environment that holds both peers.
"""

import asyncio
import random
import secrets
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

import aiohttp
import orjson

from benchmarks.rig import callmend, mock_engine, request, running


class Load(NamedTuple):
    tokens: int
    gap_ms: int
    kilobytes: int
    requests: int
    at_once: bool
    rounds: int


KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM will not start without one
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
LOADS = {
    "small": Load(1, 0, 2, 50, False, 3),
    "large": Load(1, 0, 200, 30, False, 3),
    "paced": Load(500, 2, 2, 1, False, 3),
    "crowd": Load(100, 20, 2, 256, True, 1),
}


class Round(NamedTuple):
    first_token: float
    cpu: float
    wall: float
    engine_requests: float


async def seconds_to_first_token(session, url, body, tokens):
    first = None
    text = b""
    began = time.perf_counter()
    async with session.post(f"{url}/v1/chat/completions", data=body) as response:
        async for data in response.content.iter_any():
            text += data
            if first is None and b"tok9" in text:
                first = time.perf_counter() - began
    if text.count(b"tok9") != tokens:
        sys.exit(f"{url} lost tokens: {text[:300]}")
    return first


async def one_round(session, engine, server, load):
    async def engine_requests():
        async with session.get(f"{engine.url}/counts") as response:
            return (await response.json())["requests"]

    body = orjson.dumps(request("prose", "tok9", load.tokens, load.gap_ms, load.kilobytes))
    sent_before = await engine_requests()
    cpu_before = server.cpu_seconds
    began = time.perf_counter()
    asks = [seconds_to_first_token(session, server.url, body, load.tokens) for _ in range(load.requests)]
    firsts = await asyncio.gather(*asks) if load.at_once else [await ask for ask in asks]
    wall = time.perf_counter() - began
    cpu = server.cpu_seconds - cpu_before
    sent = await engine_requests() - sent_before
    return Round(median(firsts), cpu / load.requests, wall, sent / load.requests)


async def measure(servers):
    rounds = defaultdict(list)
    dice = random.Random(0)
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(connector=connector, headers=HEADERS) as session:
        for title, load in LOADS.items():
            for _ in range(load.rounds):
                for name in dice.sample(list(servers), len(servers)):
                    rounds[name, title].append(await one_round(session, servers["direct"], servers[name], load))
    return {key: Round(*map(median, zip(*found, strict=True))) for key, found in rounds.items()}


def report(servers, results):
    def ms(field, *titles):
        return lambda name: " / ".join(f"{getattr(results[name, title], field) * 1000:,.1f}" for title in titles)

    def proxies_only(cell):
        return lambda name: "-" if name == "direct" else cell(name)

    rows = {
        "First token, ms, 2 KB / 200 KB request": ms("first_token", "small", "large"),
        "First token of a 1 s reply, ms": ms("first_token", "paced"),
        "CPU a request, ms, 2 KB / 200 KB": proxies_only(ms("cpu", "small", "large")),
        "CPU for 500 paced tokens, ms": proxies_only(ms("cpu", "paced")),
        "256 streams at once, s": lambda name: f"{results[name, 'crowd'].wall:.1f}",
        "Engine requests for a prose answer": lambda name: f"{results[name, 'small'].engine_requests:g}",
        "Memory afterwards, MB": proxies_only(lambda name: f"{servers[name].megabytes:.0f}"),
    }
    print("| |", " | ".join(servers), "|\n|---|" + "--:|" * len(servers))
    for title, cell in rows.items():
        print(f"| {title} |", " | ".join(map(cell, servers)), "|")


def peers(environment, engine):
    forge = running(environment / "bin/python", "-m", "forge.proxy", "--backend-url", engine.url, "--port", "{port}")
    litellm = running(
        *(environment / "bin/litellm", "--host", "127.0.0.1", "--port", "{port}"),
        *("--model", "openai/mock", "--alias", "mock", "--api_base", f"{engine.url}/v1"),
        env={"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": KEY, "OPENAI_API_KEY": "none"},
    )
    return {"forge": forge, "LiteLLM": litellm}


def main(environment=None):
    with ExitStack() as stack:
        engine = stack.enter_context(mock_engine())
        proxies = {"callmend": callmend(engine)} | (peers(Path(environment), engine) if environment else {})
        servers = {"direct": engine} | {name: stack.enter_context(proxy) for name, proxy in proxies.items()}
        report(servers, asyncio.run(measure(servers)))


if __name__ == "__main__":
    main(*sys.argv[1:])
