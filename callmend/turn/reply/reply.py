"""One reply of the engine, read as it arrives: events in, and out come those that may go to the client.

Prose goes on at once, and so does a long call. Other calls, and the events that end the reply, wait until the turn is
decided. When the stream has ended, `Reply.attempt` gives all that came of it as a value.
"""

import time
from dataclasses import replace

from callmend.adapters.engines.extra_fields import text_after
from callmend.adapters.engines.profiles import UNKNOWN, EngineProfile
from callmend.adapters.wire import TEXT_ENDS, EngineApi, Event, Failure, Usage
from callmend.adapters.wire.base import Part
from callmend.adapters.wire.calls import new_id
from callmend.adapters.wire.framing import as_one
from callmend.adapters.wire.jsontext import Json, object_in
from callmend.turn.gate.raw_text import with_raw_text
from callmend.turn.reply.choice import Choice
from callmend.turn.reply.decoder import Decoder, Garbage
from callmend.turn.values import NO_FINISH, Attempt, Fix, Output, Plan, Request

_TOO_LONG = "The engine sent arguments of over {} characters. Raise max_held_chars if that is expected."


class Reply:
    """The engine's answer to the bytes that were `sent` for a plan. With `is_passive`, events go on unchanged.

    `ready` collects the events for the client, and `closing` those that end the reply.
    """

    def __init__(
        self,
        api: EngineApi,
        request: Request,
        plan: Plan,
        sent: bytes,
        engine: EngineProfile = UNKNOWN,
        is_passive: bool = False,
    ) -> None:
        self.api = api
        self.request = request
        self.plan = plan
        self.sent = sent
        self.is_streamed = request.api.streams(request.body)
        self.is_passive = is_passive or not request.wants_calls
        self.decoder = Decoder(api, request, plan, engine)
        self.status: int | None = None
        self.headers: list[tuple[bytes, bytes]] = []
        self.head: Json = {"id": f"chatcmpl-{new_id()}", "model": request.model}  # until the engine sends its own
        self.choices: dict[int, Choice] = {}
        self.ready: list[Event] = []
        self.closing: list[Event] = []
        self.usage: Usage | None = None
        self.failure: Failure | None = None
        self.is_over = False
        self.was_stopped = False
        self._began = time.perf_counter()
        self._first_token_seconds: float | None = None
        self._seconds: float | None = None
        self._is_text_ended = False

        reaches_client = self.is_streamed and not plan.is_second_chance
        self.forwards_calls = reaches_client and (self.is_passive or not request.policy.hold_calls)
        # An engine that sends each call whole has kept the client waiting already, so its calls can still be corrected.
        has_deltas = request.takes_call_deltas and not engine.sends_calls_whole
        self._streams_long_calls = reaches_client and has_deltas and not self.forwards_calls
        # Prose waits for the end of the reply where a further request might withdraw it.
        may_withdraw = request.must_call or request.policy.retry_claims or plan.has(Fix.FORMAT_DEFERRED)
        self._holds_prose = may_withdraw and request.policy.second_chances > 0

    def take(self, payloads: list[bytes], is_whole: bool = False) -> None:
        """Read what came in one read, and add to `ready`. Raises `Garbage`, or the `Failure` that an event reports."""
        text_events: list[Event] = []
        texts: list[str] = []
        try:
            for payload in self._joined_if_held(payloads):
                event = None if payload == b"[DONE]" else self.decoder.event(payload)
                if event and 0 in self.choices and (message := self.api.text_only(event.body)):
                    text_events.append(event)
                    texts.append(message["content"])
                    continue
                self._take_text(text_events, texts)
                if event:
                    self._take_event(event, is_whole)
                elif payload == b"[DONE]":
                    self._take_end()
        finally:  # what came before a bad event still counts
            self._take_text(text_events, texts)
        if self._first_token_seconds is None and self.has_output:
            self._first_token_seconds = time.perf_counter() - self._began

    def _joined_if_held(self, payloads: list[bytes]) -> list[bytes]:
        """Join a burst of text that will be held anyway, which saves decoding each event."""
        if len(payloads) <= 2 or self.is_passive or 0 not in self.choices or not self.choices[0].is_holding:
            return payloads
        joined = as_one(payloads)
        return [joined] if joined and self.api.text_only(object_in(joined) or {}) else payloads

    def _take_text(self, events: list[Event], texts: list[str]) -> None:
        """Scan events of nothing but text together, and empty both lists. They go on as they are, as one, or later."""
        if not events:
            return
        choice = self.choices[0]
        text = "".join(texts)
        choice.add_text(text)
        if self.is_passive or (prose := choice.release()) == text:
            self.ready += events
        elif prose:
            self.api.text_only(events[0].body)["content"] = prose
            self.ready.append(Event(events[0].body))
        elif choice.is_holding:
            self._end_text(choice)
        events.clear()
        texts.clear()

    def _take_event(self, event: Event, is_whole: bool) -> None:
        if is_whole and self.is_streamed:
            event = Event(self.api.as_chunk(event.body))
        usage = self.api.usage(event.body)
        parts = self.api.parts(event.body)
        if is_whole and not parts:
            raise Garbage(event.encoded())
        self.usage = usage or self.usage
        is_first = any(part.choice not in self.choices for part in parts)
        if is_first:
            self.head = event.body
        for part in parts:
            self._take_part(part)
        has_calls = any(part.message.get("tool_calls") for part in parts)

        self.is_over = is_whole or event.body.get("done") is True
        is_closing = is_whole or (usage and not parts) or any(part.finish_reason for part in parts)
        if is_closing:
            self.closing.append(event)
        elif self.is_passive or not self._leave_only_prose(parts):
            self.ready.append(event)
        elif is_first or self.request.body.get("logprobs") or any(part.says_something for part in parts):
            self.ready.append(Event(event.body))
        if has_calls and self._streams_long_calls and list(self.choices) == [0]:
            self._release_calls(self.choices[0])

    def _take_part(self, part: Part) -> None:
        if part.choice not in self.choices:
            self.choices[part.choice] = Choice(self.request, self._holds_prose, self.plan.has(Fix.ENVELOPE))
        choice = self.choices[part.choice]
        choice.add(part)
        if choice.calls.size > self.request.policy.max_held:
            raise Failure(502, _TOO_LONG.format(self.request.policy.max_held))

    def _take_end(self) -> None:
        self.is_over = True
        for choice in self.choices.values():
            choice.finish_reason = choice.finish_reason or NO_FINISH

    def _leave_only_prose(self, parts: list[Part]) -> bool:
        """Take what must wait out of the parts, and say whether that changed them."""
        is_changed = False
        for index, message, _ in parts:
            prose = self.choices[index].release()
            text = message.get("content") or ""
            if prose != text and type(text) is str:
                message["content"] = prose
                is_changed = True
            if message.get("tool_calls") and not self.forwards_calls:
                del message["tool_calls"]
                is_changed = True
        return is_changed

    def _release_calls(self, choice: Choice) -> None:
        """Give the client the sentence before the engine's calls, and as much of a long call as there is."""
        if not self._is_text_ended:
            self._send_delta({"content": choice.release_before_calls()})
            self._end_text(choice)
        for fragment in choice.long_calls.release(choice.is_text_settled):
            self._send_delta({"tool_calls": [fragment]})

    def _end_text(self, choice: Choice) -> None:
        """Mark the end of the prose, once, since some clients show none of it until then."""
        if choice.sent_chars and not self._is_text_ended:
            self.ready.append(TEXT_ENDS)
        self._is_text_ended = True

    def _send_delta(self, message: Json) -> None:
        if any(message.values()):
            self.ready.append(Event(self.api.chunk(self.head, 0, message)))

    def stop_if_settled(self) -> None:
        """End a reply of which more would change nothing. Leaving its connection then stops the model."""
        if len(self.choices) != 1 or self.is_passive or self.closing or self.is_over:
            return
        (choice,) = self.choices.values()
        if not (self.forwards_calls and choice.calls) and choice.is_settled():
            self.is_over = self.was_stopped = True

    def end(self) -> None:
        """Note that nothing more will come. The rest of a streamed call is added to `ready`."""
        self._seconds = time.perf_counter() - self._began
        for choice in self.choices.values() if not self.failure else ():
            for fragment in choice.long_calls.end():
                self._send_delta({"tool_calls": [fragment]})

    @property
    def has_output(self) -> bool:
        return any(choice.has_output for choice in self.choices.values())

    @property
    def is_finished(self) -> bool:
        return self.is_over or (bool(self.choices) and all(choice.finish_reason for choice in self.choices.values()))

    @property
    def is_quick_to_judge(self) -> bool:
        """Say whether the gate will not read the conversation: the reply is short, and needs no help."""
        if self.decoder.tokens or self.failure:
            return False
        return all(choice.is_short_and_sound for choice in self.choices.values())

    def attempt(self) -> Attempt:
        """Return all that has come of the request so far, as a value."""
        choices = self.choices or {0: Choice(self.request)}
        outputs = {index: self._output(choice) for index, choice in sorted(choices.items())}
        first = next(iter(choices.values()))
        last_body = self.closing[-1].body if self.closing else {}
        return Attempt(
            plan=self.plan,
            request=self.request,
            sent=self.sent,
            route=self.api.path,
            outputs=outputs,
            status=self.status,
            failure=self.failure,
            usage=self.api.with_timings(self.decoder.usage or self.usage, last_body),
            seconds=self._seconds or time.perf_counter() - self._began,
            first_token_seconds=self._first_token_seconds,
            reasoning_field=first.reasoning_field,
            envelopes=[choice.envelope_text for choice in choices.values() if choice.envelope_text],
            has_output=self.has_output,
            has_raw_text=bool(text_after(next(iter(outputs.values())).reasoning, self.decoder.tokens)),
            has_added_fields=bool(self.decoder.unasked),
            is_readable=len(choices) == 1 and not (self.is_passive or self.decoder.is_damaged or first.is_opaque),
            was_stopped=self.was_stopped,
        )

    def _output(self, choice: Choice) -> Output:
        """Finish a choice. One that failed keeps its prose, and a call only if its tokens or the error show one."""
        output = choice.output(choice.calls.calls() if self.forwards_calls else choice.long_calls.sent)
        raw_text = text_after(output.reasoning, self.decoder.tokens) if self.decoder.tokens else ""
        if self.failure and not output.sent_calls and (raw_text or self.failure.model_output):
            prose = output.sent_text
            hidden = raw_text or prose + self.failure.model_output
            return Output(prose, output.reasoning, [], "error", hidden, is_prose=True, sent_chars=len(prose))
        if self.decoder.is_damaged:
            return replace(output, is_prose=True)
        if raw_text and not self.plan.has(Fix.ENVELOPE):
            return with_raw_text(self.request, output, raw_text)
        return output
