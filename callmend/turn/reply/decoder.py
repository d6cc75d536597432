"""The engine's payloads as events, less whatever only our own additions to the request brought."""

import logging

from callmend.adapters.engines.extra_fields import tokens_in
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.wire import EngineApi, Event, Failure, Usage
from callmend.adapters.wire.jsontext import Json, dumps, loads, objects
from callmend.parsers import text_of
from callmend.turn.plan import extra_fields
from callmend.turn.request.fields import changed
from callmend.turn.values import Plan, Request

log = logging.getLogger("callmend")

LOST_ERROR = "the engine failed in mid-stream and gave no reason"


class Garbage(Exception):
    """Bytes that are no part of a chat reply."""


class Decoder:
    """`unasked` are the keys that we requested and the client did not. They are read, and then taken out.

    `tokens` and `usage` hold what those keys showed. `is_damaged` says that some bytes were no UTF-8.
    """

    def __init__(self, api: EngineApi, request: Request, plan: Plan, engine: EngineProfile) -> None:
        self.tokens: list[Json] = []
        self.usage: Usage | None = None
        self.is_damaged = False
        self.unasked: list[str] = []
        self._api = api
        self._model = request.model
        self._repeated_prefill = request.prefill_in(plan.body) if engine.repeats_prefill else ""
        self._has_begun = False
        self._requested: list[str] = []
        for extra in extra_fields(request, engine, plan):
            fields = extra.fields(request.api, plan.body)
            if fields:
                self._requested += extra.shows
            if changed(plan.body, **fields) is not plan.body:
                self.unasked += extra.shows

    def event(self, payload: bytes) -> Event | None:
        """Decode one payload. Raises `Garbage`, or the `Failure` that it reports."""
        try:
            body = loads(payload)
        except UnicodeDecodeError:
            log.warning("the engine sent invalid UTF-8, so no call is taken from the text of this reply")
            self.is_damaged = True
            return self.event(payload.decode(errors="replace").encode())
        except ValueError:
            body = None
        if type(body) is not dict:
            raise Garbage(payload)
        if body.get("error"):
            raise Failure.of_engine(502, payload)
        if body.get("model") == "" and self._model and body.get("system_fingerprint") == "fp_ollama":
            raise Failure(502, LOST_ERROR)  # all that Ollama's /v1 leaves of an error
        if self._repeated_prefill and self._remove_prefill(body):
            payload = dumps(body)
        return self._without_unasked(Event(body, payload)) if self._requested else Event(body, payload)

    def _remove_prefill(self, body: Json) -> bool:
        """Take the prefill out of the reply's first text, and say whether this event held that text."""
        parts = self._api.parts(body)
        text = text_of(parts[0].message.get("content")) if parts else ""
        if text:
            parts[0].message["content"] = text.removeprefix(self._repeated_prefill)
            self._repeated_prefill = ""
        return bool(text)

    def _without_unasked(self, event: Event) -> Event | None:
        """Leave only the event that the engine would have sent for the client's own request."""
        has_begun = self._has_begun
        self._has_begun = True
        places = [event.body, *objects(event.body.get("choices"))]
        shown = {key: place[key] for place in places for key in self._requested if key in place}
        if not shown:
            return event
        self.usage = self._api.usage(event.body) or self.usage
        self.tokens += tokens_in(shown)
        removed = [place.pop(key) for place in places for key in self.unasked if key in place]
        says_more = any(part.finish_reason or part.says_something for part in self._api.parts(event.body))
        if any(removed) and has_begun and not (says_more or self._api.usage(event.body)):
            return None
        return Event(event.body) if removed else event
