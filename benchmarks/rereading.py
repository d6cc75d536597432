"""How much of a task's prompts a real engine reads, direct and through callmend, if its template moves the tools.

usage: python -m benchmarks.rereading LLAMA_SERVER MODEL.gguf [ROUNDS]

The agent ends each request with a note of the time, as OpenClaw does. Its steps are scripted, so that both ways play
the same task, and the model writes two tokens for each. Each round starts a new proxy, so its probes are counted.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import httpx

from benchmarks.rig import HISTORY_KB, TOOLS, callmend, running

STEPS = 8
TEMPLATE = Path(__file__).with_name("moving_tools.jinja")


def play(url):
    """Play the task, and return the prompt tokens that the engine read and the seconds that it all took."""
    messages = [
        {"role": "system", "content": f"Task {time.monotonic_ns()}."},  # so that no earlier round is in the cache
        {"role": "user", "content": "Tidy up the project."},
    ]
    tokens = 0
    began = time.perf_counter()
    for step in range(STEPS):
        note = {"role": "user", "content": f"The time is 10:{step:02}."}
        request = {"model": "m", "messages": [*messages, note], "tools": TOOLS, "max_tokens": 2, "temperature": 0}
        reply = httpx.post(f"{url}/v1/chat/completions", json=request, timeout=600, trust_env=False)
        tokens += reply.raise_for_status().json()["timings"]["prompt_n"]
        function = {"name": "write_file", "arguments": json.dumps({"path": f"{step}.py", "content": "pass"})}
        call = {"id": f"call0000{step}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": HISTORY_KB[:300]})
    return tokens, time.perf_counter() - began


def wait_until_loaded(engine):
    while not httpx.get(f"{engine.url}/health", trust_env=False).is_success:
        time.sleep(0.1)


def main(llama_server, model_file, rounds="3"):
    flags = ["--threads", 1, "--ctx-size", 4096, "--parallel", 1, "--cache-ram", 0, "--port", "{port}"]
    results = {"Direct": [], "Through callmend": []}
    with running(llama_server, "--model", model_file, "--chat-template-file", TEMPLATE, *flags) as engine:
        wait_until_loaded(engine)

        def measure(way, url):
            cpu_before = engine.cpu_seconds
            tokens, seconds = play(url)
            results[way].append((tokens, seconds, engine.cpu_seconds - cpu_before))

        for _ in range(int(rounds)):
            measure("Direct", engine.url)
            with callmend(engine) as proxy:
                measure("Through callmend", proxy.url)

    print(f"| {STEPS} steps, median of {rounds} | Prompt tokens read | Seconds | CPU seconds |\n|---|---|---|---|")
    for way, figures in results.items():
        tokens, seconds, cpu_seconds = map(statistics.median, zip(*figures, strict=True))
        print(f"| {way} | {tokens:,.0f} | {seconds:.1f} | {cpu_seconds:.1f} |")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
