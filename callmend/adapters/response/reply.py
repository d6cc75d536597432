"""One reply of the engine, read as it arrives: frames in, frames that may go to the client out.

Prose goes on at once. Calls, and the frames that end the reply, wait until the turn is decided.
"""

import logging

from callmend.adapters.calls import Assembly
from callmend.adapters.engine_apis import EngineApi, Failure, Frame, Usage
from callmend.adapters.engine_apis.base import Part, reasoning_in
from callmend.adapters.jsontext import Json, loads
from callmend.adapters.request import ChatRequest
from callmend.adapters.response.repair import RawChoice, RepairedChoice, Repairer

log = logging.getLogger("callmend")

LOST_ERROR = "the engine failed in mid-stream and gave no reason"


class Garbage(Exception):
    """Bytes that are no part of a chat reply."""


class Choice:
    """What has come of one choice, and how much of its text the client has."""

    def __init__(self, request: ChatRequest) -> None:
        self.repairer = Repairer(request)
        self.finish_reason: str | None = None
        self.sent = 0
        self.size = 0
        self._hold = request.policy.max_held if request.holds_reply else 0
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._prose: list[str] = []
        self._calls = Assembly()

    def add(self, part: Part) -> None:
        text = part.message.get("content")
        if text and type(text) is str:
            self._text.append(text)
            self._prose.append(self.repairer.feed(text))
            self.size += len(text)
        if not text or len(part.message) > 1:
            if reasoning := reasoning_in(part.message):
                self._reasoning.append(reasoning)
            self._calls.add(part.message.get("tool_calls"))
        self.finish_reason = part.finish_reason or self.finish_reason

    def release(self) -> str:
        """The prose that the client may have now."""
        if self.size < self._hold:
            return ""
        prose = "".join(self._prose)
        self._prose.clear()
        self.sent += len(prose)
        return prose

    def raw(self) -> RawChoice:
        return RawChoice(
            "".join(self._text), "".join(self._reasoning), self._calls.calls(), self.finish_reason or "stop"
        )


class EngineReply:
    """With `passive`, frames go on exactly as they came, and mending only shows in `mended`."""

    def __init__(self, api: EngineApi, request: ChatRequest, passive: bool = False) -> None:
        self.api = api
        self.request = request
        self.stream = api.streams(request.body)
        self.passive = passive or not request.wants_calls
        self.status: int | None = None
        self.head: Json = {"model": request.model}
        self.choices: dict[int, Choice] = {}
        self.closing: list[Frame] = []
        self.usage: Usage | None = None
        self.failure: Failure | None = None
        self.is_over = False
        self.raw: dict[int, RawChoice] = {}
        self.repaired: dict[int, RepairedChoice] = {}
        self._is_damaged = False

    def take(self, payload: bytes, whole: bool) -> Frame | None:
        """Read a frame, and return it if it goes on now. Raises `Garbage`, or the `Failure` that it reports."""
        if payload == b"[DONE]":
            self.is_over = True
            return None
        frame = self._decoded(payload)
        if whole and self.stream:
            frame = Frame(self.api.as_chunk(frame.body))
        if usage := self.api.usage(frame.body):
            self.usage = usage
        parts = self.api.parts(frame.body)
        if whole and not parts:
            raise Garbage(payload)
        is_closing = whole or (usage and not parts)
        for part in parts:
            if part.choice not in self.choices:
                self.choices[part.choice] = Choice(self.request)
                self.head = frame.body
            self.choices[part.choice].add(part)
            is_closing = is_closing or bool(part.finish_reason)
        self.is_over = whole or frame.body.get("done") is True
        if is_closing:
            self.closing.append(frame)
            return None
        return frame if self.passive else self._with_prose_only(frame, parts)

    def _decoded(self, payload: bytes) -> Frame:
        try:
            body = loads(payload)
        except UnicodeDecodeError:
            log.warning("the engine sent invalid UTF-8, so no call is taken from the text of this reply")
            self._is_damaged = True
            return self._decoded(payload.decode(errors="replace").encode())
        except ValueError:
            body = None
        if type(body) is not dict:
            raise Garbage(payload)
        if body.get("error"):
            raise Failure.of_engine(502, payload)
        if body.get("model") == "" and self.request.model and body.get("system_fingerprint") == "fp_ollama":
            raise Failure(502, LOST_ERROR)  # all that Ollama's /v1 leaves of an error
        return Frame(body, payload)

    def _with_prose_only(self, frame: Frame, parts: list[Part]) -> Frame:
        for part in parts:
            prose, text = self.choices[part.choice].release(), part.message.get("content") or ""
            if prose != text and type(text) is str:
                part.message["content"] = prose
                frame = Frame(frame.body)
            if part.message.get("tool_calls"):
                del part.message["tool_calls"]
                frame = Frame(frame.body)
        return frame

    @property
    def size(self) -> int:
        return sum(choice.size for choice in self.choices.values())

    @property
    def is_finished(self) -> bool:
        finishes = [choice.finish_reason for choice in self.choices.values()]
        return self.is_over or (bool(finishes) and all(finishes))

    def conclude(self) -> None:
        """Decide on each choice, with all of it in view. A reply that failed yields its text, and no call."""
        if not self.choices:
            self.choices[0] = Choice(self.request)
        for index, choice in self.choices.items():
            raw = self.raw[index] = choice.raw()
            trusts_text = not self._is_damaged
            self.repaired[index] = (
                RepairedChoice(raw.content) if self.failure else choice.repairer.finish(raw, trusts_text)
            )

    def judged(self) -> tuple[RawChoice, RepairedChoice, int] | None:
        """The only choice, our verdict on it and the length of its text that is sent; None if we cannot judge it."""
        (index, choice), *others = self.choices.items()
        if others or self._is_damaged or not choice.repairer.is_working:
            return None
        return self.raw[index], self.repaired[index], choice.sent
