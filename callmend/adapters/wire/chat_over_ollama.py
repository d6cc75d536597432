"""Chat Completions, sent through Ollama's `/api/chat`, since its /v1 cannot set the context's length."""

import time

from callmend.adapters.wire.base import Usage
from callmend.adapters.wire.calls import new_id, with_function
from callmend.adapters.wire.chat import ChatEngineApi
from callmend.adapters.wire.failure import Failure
from callmend.adapters.wire.framing import Lines, WholeBody
from callmend.adapters.wire.jsontext import Json, dig, dumps, object_in, objects, present, without
from callmend.adapters.wire.messages import arguments_of, name_of, reasoning_in
from callmend.adapters.wire.ollama import OllamaEngineApi
from callmend.parsers import Conversation, text_of

_OLLAMA = OllamaEngineApi()
_SAME = ("model", "tools", "logprobs", "top_logprobs")
_SAMPLING = ("temperature", "top_p", "seed", "frequency_penalty", "presence_penalty")
_EFFORTS = {"none": False, "minimal": "low", "xhigh": "high", "ultra": "high"}  # those that /api/chat does not know
_V1_DEFAULTS = {"temperature": 1.0, "top_p": 1.0}


class ChatOverOllama(ChatEngineApi):
    """For one request. It maps both ways as Ollama's own /v1 does, so the rest of callmend sees Chat Completions."""

    path = _OLLAMA.path

    def __init__(self, request: Json) -> None:
        self._head = {"id": f"chatcmpl-{new_id()}", "created": int(time.time()), "system_fingerprint": "fp_ollama"}
        self._streams = self.streams(request)
        self._reports_usage = dig(request, "stream_options", "include_usage")
        self._calls = 0
        self._usage: Usage | None = None

    def on_wire(self, request: Json) -> Json:
        return to_ollama(request)

    def framing(self, content_type: str, limit: int) -> WholeBody:
        return Lines(limit)

    def failure(self, status: int, raw: bytes) -> Failure:
        return Failure.of_engine(status, dumps(self.error(Failure.of_engine(status, raw))))

    def with_timings(self, usage: Usage | None, last_event: Json) -> Usage | None:
        """Give Ollama's own figures, which say more than Chat Completions has room for."""
        return self._usage or usage

    def payloads(self, frames: list[bytes]) -> list[bytes]:
        return [payload for frame in frames for payload in self._as_chat(frame)]

    def _as_chat(self, payload: bytes) -> list[bytes]:
        line = object_in(payload)
        if line and line.get("error"):
            return [self.failure(502, payload).raw or payload]
        if not (line and (parts := _OLLAMA.parts(line))):
            return [payload]
        _, message, finish_reason = parts[0]
        self._usage = _OLLAMA.usage(line)
        choice = {"index": 0, "message": self._message(message)}
        choice["finish_reason"] = "tool_calls" if finish_reason == "stop" and self._calls else finish_reason
        choice |= {"logprobs": {"content": line["logprobs"]}} if line.get("logprobs") else {}
        whole: Json = self._head | {"object": "chat.completion", "model": line.get("model"), "choices": [choice]}
        frames = [self.as_chunk(whole) if self._streams else whole]
        if finish_reason and self._streams and self._reports_usage:
            frames.append(frames[0] | {"choices": []})
        if finish_reason and (self._reports_usage or not self._streams):
            usage = self._usage or Usage()
            self.set_usage(frames[-1], usage)
            if usage.cached_tokens:
                frames[-1]["usage"]["prompt_tokens_details"] = {"cached_tokens": usage.cached_tokens}
        return [*map(dumps, frames), *([b"[DONE]"] if finish_reason and self._streams else [])]

    def _message(self, message: Json) -> Json:
        calls = [
            self.call(call | {"function": without(call.get("function") or {}, "index")}, position, stream=True)
            for position, call in enumerate(objects(message.get("tool_calls")), self._calls)
        ]
        self._calls += len(calls)
        extras = {"reasoning": message.get("thinking") or None, "tool_calls": calls or None}
        return {"role": "assistant", "content": message.get("content") or ""} | present(extras)


def to_ollama(request: Json) -> Json:
    effort = dig(request, "reasoning", "effort") or request.get("reasoning_effort")
    stop = request.get("stop")
    options = {key: request.get(key) for key in _SAMPLING}
    options |= {"stop": [stop] if isinstance(stop, str) else stop, "num_predict": ChatEngineApi().limit(request)}
    shape = ChatEngineApi().format(request)
    return present(
        {key: request.get(key) for key in _SAME}
        | {
            "messages": _messages(Conversation(request.get("messages"))),
            "stream": bool(request.get("stream")),
            "options": _V1_DEFAULTS | present(options),
            "format": None if shape is None else shape or "json",
            "think": _EFFORTS.get(str(effort), effort),
        }
    )


def _messages(conversation: Conversation) -> list[Json]:
    messages = []
    for position, message in enumerate(conversation.messages):
        answered = conversation.call_answered_at(position)
        messages.append(_message(message, answered.entry if answered else None))
    return messages


def _message(message: Json, answered: Json) -> Json:
    urls = [dig(part, "image_url", "url") or part.get("image_url") for part in objects(message.get("content"))]
    calls = [with_function(call, arguments=arguments_of(call)) for call in objects(message.get("tool_calls"))]
    optional = {
        "images": [url.rpartition("base64,")[2] for url in urls if isinstance(url, str)],
        "thinking": reasoning_in(message),
        "tool_calls": calls,
        "tool_name": name_of(answered),
        "tool_call_id": message.get("tool_call_id"),
    }
    role = "system" if message.get("role") == "developer" else message.get("role")
    return {"role": role, "content": text_of(message.get("content"))} | {k: v for k, v in optional.items() if v}
