"""An engine that plays a script: each request that offers tools gets the next reply."""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LATE_SYSTEM = {"error": {"code": 500, "message": "System message must be at the beginning.", "type": "server_error"}}


@dataclass(frozen=True)
class Call:
    """In a script, a call that the engine has parsed. Its methods write it as a model would."""

    name: str
    arguments: dict
    is_cut_off: bool = False  # the engine reaches its limit before the arguments end

    def native(self):
        return self

    def bare_json(self):
        return json.dumps({"name": self.name, "arguments": self.arguments})

    def pseudo_code(self):
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.arguments.items())})"

    def narrated(self):
        """The style of the examples in Qwen Code's prompt."""
        return f"[tool_call: {self.name} for {' and '.join(f'{k} {v!r}' for k, v in self.arguments.items())}]"

    def qwen_xml(self):
        parameters = "".join(
            f"<parameter={key}>\n{value if isinstance(value, str) else json.dumps(value)}\n</parameter>\n"
            for key, value in self.arguments.items()
        )
        return f"<tool_call>\n<function={self.name}>\n{parameters}</function>\n</tool_call>"


@dataclass
class Engine:
    script: list[Call | str]
    refuses_late_system: bool = False
    stall: float = 0  # seconds of silence halfway through the first reply
    context: int | None = None  # it then reports this length, as vLLM does, and rejects a longer prompt
    requests: list[dict] = field(default_factory=list)  # those that the script answered
    prompt_tokens: list[int] = field(default_factory=list)  # of every request

    def reply(self, request):
        if not request.get("tools") or request.get("max_tokens") == 1:  # a title, or the proxy's probe
            return "A title"
        if "<summary>" in json.dumps(request.get("messages", [])[-1:]):  # Claude Code offers its tools even then
            return "<summary>Some files were read.</summary>"
        if self._is_another_draw(request):
            return self.script[len(self.requests) - 1]
        self.requests.append(request)
        if len(self.requests) <= len(self.script):
            return self.script[len(self.requests) - 1]
        if any(tool.get("function", {}).get("name") == "submit_and_exit" for tool in request["tools"]):
            return Call("submit_and_exit", {"summary": "The work is finished.", "verified": True})  # or Cline goes on
        return "The work is finished."

    def _is_another_draw(self, request):
        """The proxy asks again when a script changes its form of calls, and a real model would then say the same."""
        if not 0 < len(self.requests) <= len(self.script) or not isinstance(self.script[len(self.requests) - 1], str):
            return False
        return "messages" in request and request["messages"] == self.requests[-1]["messages"]

    def refuses(self, request):
        late = request.get("messages", [])[1:]
        return self.refuses_late_system and any(message["role"] in ("system", "developer") for message in late)

    @contextmanager
    def serving(self):
        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            server.engine = self
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/v1"
            finally:
                server.shutdown()


def function_of(call):
    text = json.dumps(call.arguments)
    return {"name": call.name, "arguments": text[:-20] if call.is_cut_off else text}


def chat_stream(reply, tokens):
    if isinstance(reply, Call):
        call = {"index": 0, "id": uuid.uuid4().hex[:9], "type": "function", "function": function_of(reply)}
        deltas, finish = [{"tool_calls": [call]}], "length" if reply.is_cut_off else "tool_calls"
    else:
        deltas, finish = [{"content": reply[at : at + 5]} for at in range(0, len(reply), 5)], "stop"
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    for delta in [{"role": "assistant"}, *deltas, {}]:
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else finish}
        yield json.dumps({**head, "choices": [choice]})
    usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
    yield json.dumps({**head, "choices": [], "usage": usage})
    yield "[DONE]"


def responses_stream(reply, _):
    """Just enough of the Responses API to try Codex without the proxy."""
    if isinstance(reply, Call):
        item = {"type": "function_call", "call_id": uuid.uuid4().hex[:9], **function_of(reply)}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    yield json.dumps({"type": "response.output_item.done", "output_index": 0, "item": item})
    yield json.dumps({"type": "response.completed", "response": {"id": "resp_1"}})


STREAMS = {"/v1/chat/completions": chat_stream, "/v1/responses": responses_stream}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/v1/models":
            model = {"id": "scripted", "object": "model"}
            if context := self.server.engine.context:
                model |= {"owned_by": "vllm", "max_model_len": context}
            self.answer(200, json.dumps({"object": "list", "data": [model]}))
        else:
            self.answer(404, "{}")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        engine = self.server.engine
        if self.path not in STREAMS:
            self.answer(404, "{}")
            return
        engine.prompt_tokens.append(tokens := len(json.dumps(request)) // 4)
        if engine.context and tokens > engine.context:
            message = f"This model's maximum context length is {engine.context} tokens. The prompt has {tokens}."
            self.answer(400, json.dumps({"error": {"message": message, "type": "BadRequestError"}}))
        elif engine.refuses(request):
            self.answer(500, json.dumps(LATE_SYSTEM))
        else:
            events = [f"data: {event}\n\n" for event in STREAMS[self.path](engine.reply(request), tokens)]
            self.answer(200, "".join(events[: len(events) // 2]), "text/event-stream")
            time.sleep(engine.stall if engine.requests == [request] else 0)
            self.wfile.write("".join(events[len(events) // 2 :]).encode())

    def answer(self, status, body, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
