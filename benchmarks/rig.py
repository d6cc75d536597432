"""Servers as processes on loopback, and the requests that the benchmarks send them."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

import psutil

TEXT = {"type": "string"}
SCHEMA = {"type": "object", "properties": {"path": TEXT, "content": TEXT}, "required": ["path", "content"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Works on a file. " * 6, "parameters": SCHEMA}}
    for name in ("write_file", *(f"tool_{number}" for number in range(9)))
]
HISTORY_KB = ("for row in rows:\n    print(row, 'is one of many')\n" * 21)[:1000]


@dataclass
class Server:
    url: str
    process: psutil.Process

    @property
    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    @property
    def megabytes(self):
        return self.process.memory_info().rss / 2**20


@contextmanager
def running(*command, env=None, log=subprocess.DEVNULL):
    """Run a server until the block ends. `{port}` in the command stands for a free port."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    words = [str(word).replace("{port}", str(port)) for word in command]
    env = os.environ | {"CALLMEND_CONFIG": os.devnull} | (env or {})
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log, env=env) as process:
        try:
            while not _listens(port):
                if process.poll() is not None:
                    sys.exit(f"This did not start: {' '.join(words)}")
                time.sleep(0.05)
            yield Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def mock_engine():
    return running(sys.executable, "-m", "benchmarks.engine", "{port}")


def callmend(engine, *flags, **options):
    return running(
        sys.executable, "-m", "callmend", "serve", "--upstream", engine.url, "--port", "{port}", *flags, **options
    )


def request(act, tag, n, gap_ms=0, kilobytes=2, stream=True):
    history = [{"role": ("user", "assistant")[turn % 2], "content": HISTORY_KB} for turn in range(kilobytes)]
    order = {"role": "user", "content": f"ORDER act={act} tag={tag} n={n} gap={gap_ms}"}
    return {"model": "mock", "stream": stream, "messages": [*history, order], "tools": TOOLS}
