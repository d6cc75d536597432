"""A plain client for the two wires, and the tools and calls that the tests share."""

import json
from dataclasses import dataclass, field

import httpx

from tests.support.engine import CHAT, OLLAMA, PATIENCE


def tool(name, required, **optional):
    properties = {key: {"type": kind} for key, kind in (required | optional).items()}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"type": "function", "function": {"name": name, "description": f"Does {name}.", "parameters": schema}}


TOOLS = [tool("get_weather", {"city": "string"}, days="integer"), tool("read_file", {"path": "string"})]
QUESTION = [{"role": "user", "content": "What is the weather in Lisbon?"}]
WEATHER = ("get_weather", {"city": "Lisbon"})
READ = ("read_file", {"path": "notes.txt"})
HTTP = httpx.Client(trust_env=False, timeout=2 * PATIENCE, limits=httpx.Limits(max_keepalive_connections=0))


def bare(call):
    return json.dumps({"name": call[0], "arguments": call[1]})


def tagged(call):
    return f"<tool_call>{bare(call)}</tool_call>"


def events(text):
    lines = (line.removeprefix("data: ") for line in text.split("\n"))
    return [json.loads(line) for line in lines if line.startswith("{")]


@dataclass
class Got:
    """What a client makes of a response."""

    status: int
    content: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)
    tool_calls: list = field(default_factory=list)
    finish: str | None = None
    tokens: tuple | None = None
    error: str | None = None


@dataclass
class Way:
    """A wire, streamed or whole."""

    path: str
    stream: bool

    @property
    def is_ollama(self):
        return self.path == OLLAMA

    def __str__(self):
        return f"{'ollama' if self.is_ollama else 'openai'}-{'stream' if self.stream else 'whole'}"

    def request(self, **fields):
        return {"model": "m", "messages": QUESTION, "tools": TOOLS, "stream": self.stream} | fields

    def post(self, url, headers=None, **fields):
        return HTTP.post(url + self.path, content=json.dumps(self.request(**fields)), headers=headers)

    def ask(self, url, headers=None, **fields):
        return read(self.post(url, headers, **fields))

    def exchange(self, call, result, call_id="abc123def"):
        """A past call and its result, in this wire's shape."""
        function = {"name": call[0], "arguments": call[1] if self.is_ollama else json.dumps(call[1])}
        entry = {"id": call_id, "function": function} | ({} if self.is_ollama else {"type": "function"})
        made = {"role": "assistant", "content": "", "tool_calls": [entry]}
        return [made, {"role": "tool", "tool_call_id": call_id, "content": result}]


WAYS = [Way(path, stream) for path in (CHAT, OLLAMA) for stream in (False, True)]


def read(response, choice=0):
    got = Got(response.status_code)
    for frame in events(response.text):
        if "error" in frame:
            got.error = frame["error"] if isinstance(frame["error"], str) else frame["error"]["message"]
        if usage := frame.get("usage"):
            got.tokens = (usage["prompt_tokens"], usage["completion_tokens"])
        if frame.get("done"):
            got.finish, got.tokens = frame["done_reason"], (frame.get("prompt_eval_count"), frame["eval_count"])
        chosen = [c for c in frame.get("choices", [frame]) if c.get("index", 0) == choice]
        for part in chosen:
            message = part.get("delta") or part.get("message") or {}
            got.content += message.get("content") or ""
            got.reasoning += message.get("reasoning_content") or message.get("thinking") or ""
            got.tool_calls += message.get("tool_calls") or []
            got.finish = part.get("finish_reason") or got.finish
    for function in (call["function"] for call in got.tool_calls):
        arguments = function["arguments"]
        got.calls.append((function["name"], json.loads(arguments) if isinstance(arguments, str) else arguments))
    return got
