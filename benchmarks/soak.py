"""Mixed requests with faults and disconnects. Fails on a wrong or crossed reply, a leak or a traceback.

Usage: python -m benchmarks.soak [REQUESTS]
"""

import asyncio
import random
import re
import sys
import tempfile
from collections import Counter

import aiohttp

from benchmarks.rig import callmend, mock_engine, request

ACTS = {"prose": 40, "call": 35, "invented": 4, "refuse": 4, "reset": 4, "garbage": 4, "stall": 0.2, "leave": 8.8}
PATHS = ("/v1/chat/completions", "/api/chat", "/v1/responses", "/v1/messages")
CLIENTS = 32
STAGES = 10
TIMEOUT_SECONDS = 3
GROWTH_MB = 5
INSPECTOR_BYTES = 2**20  # full from the start, so that growth is a leak
RAN = re.compile(r'"name": ?"write_file", ?"(?:arguments|input)"|"partial_json"')


def shaped(path, body):
    functions = [tool["function"] for tool in body["tools"]]
    if path == "/v1/responses":
        return {"model": body["model"], "stream": body["stream"], "input": body["messages"], "tools": functions}
    if path == "/v1/messages":
        return body | {"tools": [{"name": f["name"], "input_schema": f["parameters"]} for f in functions]}
    return body


async def one(session, url, number):
    """Send one random request. Return its act, and what went wrong if anything did."""
    dice = random.Random(number)
    tag = f"tag{number}x"
    (act,) = dice.choices(list(ACTS), list(ACTS.values()))
    path = dice.choice(PATHS)
    order = request(
        "stall" if act == "leave" else act, tag, dice.randint(1, 3), kilobytes=0, stream=dice.random() < 0.7
    )
    body = shaped(path, order | {"model": f"model-{number % 1000}"})
    try:
        async with asyncio.timeout(dice.uniform(0, 0.3) if act == "leave" else 60):
            async with session.post(url + path, json=body) as response:
                text = await response.text()
    except TimeoutError:
        return act, None if act == "leave" else "no answer"
    tags = set(re.findall(r"tag\d+x", text))
    has_failed = response.status != 200 or re.search(r'"error": ?[{"]', text) is not None
    if tags - {tag}:
        return act, "crossed"
    if act in ("prose", "call") and not tags:
        return act, "lost"
    has_call = RAN.search(text) is not None
    should_fail = act not in ("prose", "call", "invented")
    is_right = has_call == (act == "call") and has_failed == should_fail
    return act, None if is_right else "wrong"


async def soak(proxy, total):
    acts = Counter()
    faults = Counter()
    memory = []

    async def client(session, numbers):
        for number in numbers:
            act, fault = await one(session, proxy.url, number)
            acts[act] += 1
            if fault:
                faults[f"{act}: {fault}"] += 1

    for stage in range(STAGES):
        numbers = iter(range(stage * total // STAGES, (stage + 1) * total // STAGES))
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(client(session, numbers) for _ in range(CLIENTS)))
        memory.append(proxy.megabytes)
    await asyncio.sleep(10)  # the pool closes idle connections
    return acts, faults, memory


def main(total="50000"):
    with tempfile.TemporaryFile() as log, mock_engine() as engine:
        with callmend(engine, "--timeout", TIMEOUT_SECONDS, "--max-inspector-bytes", INSPECTOR_BYTES, log=log) as proxy:
            acts, faults, memory = asyncio.run(soak(proxy, int(total)))
            left_open = [link for link in proxy.process.net_connections() if link.status != "LISTEN"]
        log.seek(0)
        tracebacks = log.read().count(b"Traceback")
    print(f"{acts.total():,} requests: {dict(acts.most_common())}")
    print(f"Wrong, lost or crossed: {dict(faults) or 0}. Left open: {len(left_open)}. Tracebacks: {tracebacks}.")
    print("Memory after each tenth, MB:", " ".join(f"{size:.1f}" for size in memory))
    return bool(faults or left_open or tracebacks or memory[-1] - memory[1] > GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
