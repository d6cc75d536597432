"""A scripted engine on a real socket. It speaks Chat Completions and Ollama's chat."""

import json
import select
import socket
import struct
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHAT, OLLAMA = "/v1/chat/completions", "/api/chat"
PATIENCE = 60  # seconds that a test waits for an event. Only a test that fails waits that long.


@dataclass
class Seen:
    method: str
    path: str
    headers: object
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


class Engine(ThreadingHTTPServer):
    """`script(exchange)` answers chats, `count` the probes for a count of tokens, and `routes[path]` anything else."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script = lambda exchange: exchange.say("Hello.")
        self.count = lambda exchange: exchange.say("I", finish="length", tokens=1)
        self.routes = {}
        self.seen = []
        self.connections = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def chats(self):
        """The requests that its script answered."""
        return [s for s in self.seen if s.path.partition("?")[0] in (CHAT, OLLAMA) and not _counts_tokens(s.raw)]

    def says(self, *replies):
        """Each reply in turn, and the last for ever. A reply is a text, the keywords of `say`, or a script."""
        waiting = list(replies)

        def script(exchange):
            reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            if callable(reply):
                return reply(exchange)
            return exchange.say(reply) if isinstance(reply, str) else exchange.say(**reply)

        self.script = script

    def answers(self, path, body, status=200):
        self.routes[path] = lambda exchange: exchange.json(body, status)

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            if connection.fileno() != -1:
                try:
                    connection.shutdown(socket.SHUT_RDWR)
                except OSError:
                    continue

    def handle_error(self, request, client_address):
        """The proxy may hang up at any time."""


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)
        self.served = 0

    def log_message(self, *_):
        pass

    def serve(self):
        self.raw = self.read_body()
        self.served += 1
        self.target = self.requestline.split()[1]
        self.server.seen.append(Seen(self.command, self.target, self.headers, self.raw))
        route = self.target.partition("?")[0]
        self.is_ollama = route == OLLAMA
        if route in self.server.routes:
            self.server.routes[route](self)
        elif route == CHAT and _counts_tokens(self.raw):
            self.server.count(self)
        elif route in (CHAT, OLLAMA) and self.command == "POST":
            self.server.script(self)
        else:
            self.json({"error": "no such route"}, 404)

    do_GET = do_POST = do_HEAD = do_DELETE = do_OPTIONS = serve

    def read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while True:
            size = int(self.rfile.readline(), 16)
            pieces.append(self.rfile.read(size))
            self.rfile.readline()
            if not size:
                return b"".join(pieces)

    @property
    def asked(self):
        return json.loads(self.raw)

    @property
    def streams(self):
        return self.asked.get("stream", self.is_ollama)

    def send(self, body, status=200, content_type="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def json(self, body, status=200):
        self.send(json.dumps(body).encode(), status)

    def refuse(self, status, message):
        self.json({"error": message if self.is_ollama else {"message": message}}, status)

    def open_stream(self):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Content-Type", self.stream_type)
        self.send_header("Connection", "close")
        self.end_headers()

    @property
    def stream_type(self):
        return "application/x-ndjson" if self.is_ollama else "text/event-stream"

    def framed(self, body):
        return (("{}\n" if self.is_ollama else "data: {}\n\n").format(json.dumps(body))).encode()

    def chunk(self, index=0, finish=None, **message):
        if self.is_ollama:
            return self.framed({"model": "m", "message": {"role": "assistant", "content": ""} | message, "done": False})
        choice = {"index": index, "delta": message, "finish_reason": finish}
        return self.framed(
            {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
        )

    def write(self, text):
        self.wfile.write(self.chunk(content=text))

    def ending(self, finish="stop", tokens=20):
        if self.is_ollama:
            return self.framed(ollama_whole({}, finish, tokens))
        usage = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": []}
        return self.chunk(finish=finish) + self.framed(usage | {"usage": chat_usage(tokens)}) + b"data: [DONE]\n\n"

    def say(self, text="", reasoning="", calls=(), finish=None, tokens=20):
        """`calls` are pairs of a name and arguments; as text, those are sent as they are."""
        finish = finish or ("tool_calls" if calls and not self.is_ollama else "stop")
        message = {"content": text, "thinking" if self.is_ollama else "reasoning_content": reasoning}
        tool_calls = [self.tool_call(i, *call) for i, call in enumerate(calls)]
        if not self.streams:
            message = {"content": ""} | {k: v for k, v in (message | {"tool_calls": tool_calls}).items() if v}
            return self.json((ollama_whole if self.is_ollama else chat_whole)(message, finish, tokens))
        frames = [self.chunk(**{key: piece}) for key, value in reversed(message.items()) for piece in pieces(value)]
        frames += [self.chunk(tool_calls=[part]) for call in tool_calls for part in self.fragments(call)]
        return self.send(b"".join(frames) + self.ending(finish, tokens), content_type=self.stream_type)

    def tool_call(self, index, name, arguments):
        if self.is_ollama:
            return {"id": f"call_{index}", "function": {"index": index, "name": name, "arguments": arguments}}
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        return {"index": index, "id": f"call_{index}", "type": "function", "function": function}

    def fragments(self, call):
        if self.is_ollama:
            return [call]
        rest = [{"index": call["index"], "function": {"arguments": p}} for p in pieces(call["function"]["arguments"])]
        return [call | {"function": call["function"] | {"arguments": ""}}, *rest]

    def reset(self):
        self.close_connection = True
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def is_hung_up_on(self, seconds=PATIENCE):
        self.close_connection = True
        return bool(select.select([self.connection], [], [], seconds)[0])


def _counts_tokens(raw):
    return raw.endswith(b'"max_tokens":1}') and b"Look it up." in raw


def pieces(text, size=5):
    return [text[at : at + size] for at in range(0, len(text), size)]


def chat_usage(tokens):
    return {"prompt_tokens": 100, "completion_tokens": tokens, "total_tokens": 100 + tokens}


def chat_whole(message, finish, tokens):
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
    head = {"id": "c1", "object": "chat.completion", "created": 1, "model": "m"}
    return head | {"choices": [choice], "usage": chat_usage(tokens)}


def ollama_whole(message, finish, tokens):
    end = {"done": True, "done_reason": finish, "prompt_eval_count": 100, "eval_count": tokens}
    return {"model": "m", "message": {"role": "assistant", "content": ""} | message} | end
