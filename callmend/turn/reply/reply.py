"""One reply of the engine, read as it arrives: events in, and out come those that may go to the client.

Prose goes on at once. Calls, and the events that end the reply, wait until the turn is decided.
"""

import logging
from dataclasses import replace

from callmend.adapters.engines.levers import text_after, tokens_in
from callmend.adapters.engines.profiles import UNKNOWN, EngineProfile
from callmend.adapters.wire import EngineApi, Event, Failure, Usage
from callmend.adapters.wire.base import Part
from callmend.adapters.wire.calls import new_id
from callmend.adapters.wire.framing import as_one
from callmend.adapters.wire.jsontext import Json, dig, dumps, loads, object_in, objects
from callmend.parsers import text_of
from callmend.turn.gate import with_raw_text
from callmend.turn.plan import levers
from callmend.turn.reply.choice import Choice
from callmend.turn.request.fields import changed
from callmend.turn.values import Fix, Output, Plan, Request

log = logging.getLogger("callmend")

LOST_ERROR = "the engine failed in mid-stream and gave no reason"
_SHORT = 2000
_TOO_LONG = "The engine sent arguments of over {} characters. Raise max_held_chars if that is expected."


class Garbage(Exception):
    """Bytes that are no part of a chat reply."""


class Reply:
    """With `passive`, events go on exactly as they came. `unasked` are the keys that only our levers brought."""

    def __init__(
        self, api: EngineApi, request: Request, plan: Plan, engine: EngineProfile = UNKNOWN, passive: bool = False
    ) -> None:
        self.api = api
        self.request = request
        self.stream = request.api.streams(request.body)
        self.passive = passive or not request.wants_calls
        self.holds_calls = request.policy.hold_calls or not self.stream or plan.is_second_chance
        self.status: int | None = None
        self.headers: list[tuple[bytes, bytes]] = []
        self.head: Json = {"id": f"chatcmpl-{new_id()}", "model": request.model}  # until the engine sends its own
        self.choices: dict[int, Choice] = {}
        self.ready: list[Event] = []
        self.closing: list[Event] = []
        self.usage: Usage | None = None
        self.failure: Failure | None = None
        self.is_over = False
        self.is_damaged = False
        self.tokens: list[Json] = []
        self.raw_text = ""
        pulled = [(lever.shows, lever.fields(request.api, plan.body)) for lever in levers(request, engine, plan)]
        self._shown = [key for keys, fields in pulled if fields for key in keys]
        self.unasked = [key for keys, fields in pulled if changed(plan.body, **fields) is not plan.body for key in keys]
        self._prefill = request.prefill if engine.repeats_prefill else ""
        self._is_enveloped = plan.has(Fix.ENVELOPE)
        # Prose waits for the end of the reply where a further request might withdraw it.
        may_withdraw = request.must_call or request.policy.retry_claims or plan.has(Fix.FORMAT_DEFERRED)
        self._holds_prose = may_withdraw and request.policy.second_chances > 0

    def take(self, payloads: list[bytes], is_whole: bool = False) -> None:
        """Read what came in one read, and add to `ready`. Raises `Garbage`, or the `Failure` that an event reports."""
        if len(payloads) > 2 and (first := self.choices.get(0)) and first.is_holding and not self.passive:
            joined = as_one(payloads)
            payloads = [joined] if joined and self.api.text_only(object_in(joined) or {}) else payloads
        run: list[Event] = []
        texts: list[str] = []
        try:
            for payload in payloads:
                event = self._decoded(payload)
                if event and 0 in self.choices and (message := self.api.text_only(event.body)):
                    run.append(event)
                    texts.append(message["content"])
                    continue
                if run:
                    self._take_text(run, "".join(texts))
                    run, texts = [], []
                if event:
                    self._take_event(event, is_whole)
        finally:  # what came before a bad event still counts
            if run:
                self._take_text(run, "".join(texts))

    def _take_text(self, run: list[Event], text: str) -> None:
        """Events of nothing but text are scanned together. They go on as they are, as one, or not yet."""
        choice = self.choices[0]
        choice.read(text)
        if self.passive or (prose := choice.release()) == text:
            self.ready += run
        elif prose:
            self.api.text_only(run[0].body)["content"] = prose
            self.ready.append(Event(run[0].body))

    def _take_event(self, event: Event, is_whole: bool) -> None:
        if is_whole and self.stream:
            event = Event(self.api.as_chunk(event.body))
        usage, parts = self.api.usage(event.body), self.api.parts(event.body)
        if is_whole and not parts:
            raise Garbage(event.encoded())
        self.usage, is_first = usage or self.usage, False
        for part in parts:
            if part.choice not in self.choices:
                self.choices[part.choice] = Choice(self.request, self._holds_prose, self._is_enveloped)
                self.head, is_first = event.body, True
            self.choices[part.choice].add(part)
            if self.choices[part.choice].calls.size > self.request.policy.max_held:
                raise Failure(502, _TOO_LONG.format(self.request.policy.max_held))
        self.is_over = is_whole or event.body.get("done") is True
        if is_whole or (usage and not parts) or any(part.finish_reason for part in parts):
            self.closing.append(event)
        elif self.passive or not self._held_back(parts):
            self.ready.append(event)
        elif is_first or self.request.body.get("logprobs") or any(map(_says_something, parts)):
            self.ready.append(Event(event.body))

    def _held_back(self, parts: list[Part]) -> bool:
        """Leave only prose in the parts, and say whether that changed them."""
        is_changed = False
        for index, message, _ in parts:
            prose, text = self.choices[index].release(), message.get("content") or ""
            if prose != text and type(text) is str:
                message["content"], is_changed = prose, True
            if message.get("tool_calls") and self.holds_calls:
                del message["tool_calls"]
                is_changed = True
        return is_changed

    def _decoded(self, payload: bytes) -> Event | None:
        if payload == b"[DONE]":
            self.is_over = True
            for choice in self.choices.values():
                choice.finish_reason = choice.finish_reason or "length"  # nothing says that the model was done
            return None
        try:
            body = loads(payload)
        except UnicodeDecodeError:
            log.warning("the engine sent invalid UTF-8, so no call is taken from the text of this reply")
            self.is_damaged = True
            return self._decoded(payload.decode(errors="replace").encode())
        except ValueError:
            body = None
        if type(body) is not dict:
            raise Garbage(payload)
        if body.get("error"):
            raise Failure.of_engine(502, payload)
        if body.get("model") == "" and self.request.model and body.get("system_fingerprint") == "fp_ollama":
            raise Failure(502, LOST_ERROR)  # all that Ollama's /v1 leaves of an error
        if self._prefill and (parts := self.api.parts(body)) and (text := text_of(parts[0].message.get("content"))):
            parts[0].message["content"], self._prefill = text.removeprefix(self._prefill), ""
            payload = dumps(body)
        return self._without_levers(Event(body, payload)) if self._shown else Event(body, payload)

    def _without_levers(self, event: Event) -> Event | None:
        """Read what the levers brought, and leave only the event that the engine would have sent without them."""
        places = [event.body, *objects(event.body.get("choices"))]
        if not (shown := {key: place[key] for place in places for key in self._shown if key in place}):
            return event
        self.usage = self.api.usage(event.body) or self.usage
        self.tokens += tokens_in(shown)
        removed = [place.pop(key) for place in places for key in self.unasked if key in place]
        says_more = any(part.finish_reason or _says_something(part) for part in self.api.parts(event.body))
        if any(removed) and self.choices and not (says_more or self.api.usage(event.body)):
            return None
        return Event(event.body) if removed else event

    @property
    def has_output(self) -> bool:
        return any(choice.has_output for choice in self.choices.values())

    @property
    def bill(self) -> Usage | None:
        """The usage, or else the counts that llama-server gives unasked. Its `prompt_n` leaves cached tokens out."""
        if self.usage or not (timings := self.closing and self.closing[-1].body.get("timings")):
            return self.usage
        new, written, cached, _ = Usage.of(*(dig(timings, key) for key in ("prompt_n", "predicted_n", "cache_n")))
        return Usage(new + cached, written, cached)

    @property
    def is_short_prose(self) -> bool:
        """Whether it is a little text that has all gone to the client, so that the gate has next to nothing to read."""
        is_all_sent = all(0 < it.sent == it.size < _SHORT and not it.calls for it in self.choices.values())
        return is_all_sent and not (self.tokens or self.failure)

    @property
    def is_finished(self) -> bool:
        return self.is_over or (bool(self.choices) and all(choice.finish_reason for choice in self.choices.values()))

    def stop_if_looping(self) -> None:
        """Leaving the connection of a reply that is over stops the model."""
        if len(self.choices) == 1 and not (self.passive or self.closing or self.is_over):
            (choice,) = self.choices.values()
            self.is_over = (self.holds_calls or not choice.calls) and choice.stop_if_looping()

    def streamed_calls(self, index: int) -> bool:
        """Whether the client already has the engine's own calls."""
        return not self.holds_calls and bool(self.choices[index].calls)

    def outputs(self) -> dict[int, Output]:
        """A reply that failed gives its prose, and no call unless its tokens or the error show what the model wrote."""
        outputs = {}
        self.choices = self.choices or {0: Choice(self.request)}
        for index, choice in self.choices.items():
            output = choice.output()
            self.raw_text, prose = text_after(output.reasoning, self.tokens), output.content[: choice.sent]
            if self.failure and (self.raw_text or self.failure.model_output):
                hidden = self.raw_text or prose + self.failure.model_output
                output = Output(prose, output.reasoning, finish_reason="error", hidden=hidden, is_prose=True)
            elif self.raw_text and not (self._is_enveloped or self.is_damaged):
                output = with_raw_text(self.request, output, self.raw_text)
            outputs[index] = replace(output, is_prose=True) if self.is_damaged else output
        return outputs


def _says_something(part: Part) -> bool:
    return any(value for key, value in part.message.items() if key != "role")
