"""A mock engine that does as the last message orders, such as `ORDER act=prose tag=t1 n=100 gap=20`.

Usage: python -m benchmarks.engine PORT
"""

import asyncio
import re
import sys

import orjson
import uvloop
from aiohttp import web

ORDER = re.compile(rb"ORDER act=(\w+) tag=(\w+) n=(\d+) gap=(\d+)")
HEAD = {"id": "c", "created": 1, "model": "mock"}
USAGE = {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18}
counts = {"requests": 0}


def content_of(tag, lines):
    return f'print("{tag}", [1], {{2}})\n' * lines


def tokens_of(act, tag, n):
    if act == "prose":
        return [f"{tag}_{count} " for count in range(n)]  # LiteLLM aborts a stream that repeats itself
    name = "no_such_tool" if act == "invented" else "write_file"
    text = orjson.dumps({"name": name, "arguments": {"path": tag, "content": content_of(tag, n)}}).decode()
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def frame(is_ollama, streams, text, is_last):
    message = {"role": "assistant", "content": text}
    if is_ollama:
        return orjson.dumps({"model": "mock", "message": message, "done": is_last}) + b"\n"
    choice = {"index": 0, "delta" if streams else "message": message, "finish_reason": "stop" if is_last else None}
    body = HEAD | {"object": "chat.completion.chunk" if streams else "chat.completion", "choices": [choice]}
    data = orjson.dumps(body | {"usage": USAGE} if is_last else body)
    if not streams:
        return data
    ending = b"data: [DONE]\n\n" if is_last else b""
    return b"data: " + data + b"\n\n" + ending


async def chat(request):
    counts["requests"] += 1
    raw = await request.read()
    act, tag, n, gap = (group.decode() for group in ORDER.match(raw, raw.rfind(b"ORDER act=")).groups())
    is_ollama = request.path == "/api/chat"
    streams = re.search(rb'"stream": ?true', raw) is not None
    tokens = tokens_of(act, tag, int(n))
    gap = int(gap) / 1000
    if act == "refuse":
        return web.json_response({"error": f"busy with {tag}"}, status=503)
    is_faulty = act in ("reset", "garbage", "stall")
    if not streams and not is_faulty:
        await asyncio.sleep(gap * len(tokens))
        return web.Response(body=frame(is_ollama, False, "".join(tokens), True), content_type="application/json")

    response = web.StreamResponse(
        headers={"content-type": "application/x-ndjson" if is_ollama else "text/event-stream"}
    )
    await response.prepare(request)
    for count, token in enumerate(tokens, 1):
        await response.write(frame(is_ollama, True, token, False))
        if gap or not count % 100:
            await asyncio.sleep(gap)
    if act == "reset":
        request.transport.abort()
    elif act == "stall":
        await asyncio.sleep(3600)
    else:
        await response.write(b"data: \xff{{\n\n" if act == "garbage" else frame(is_ollama, True, "", True))
    return response


async def about(request):
    if request.path == "/counts":
        return web.json_response(counts)
    if request.path == "/api/version":
        return web.json_response({"version": "0.9.0"})
    return web.json_response({"data": [{"id": "mock"}], "default_generation_settings": {"n_ctx": 2**18}})


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", chat), web.post("/api/chat", chat), web.get("/{path:.*}", about)])
    options = {"access_log": None, "handler_cancellation": True, "backlog": 2048, "shutdown_timeout": 1}
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, loop=uvloop.new_event_loop(), **options)
