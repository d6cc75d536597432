"""One choice of a reply, as it arrives."""

import logging

from callmend.adapters.wire.base import Part
from callmend.adapters.wire.calls import Assembly
from callmend.adapters.wire.jsontext import dig, object_in
from callmend.adapters.wire.messages import REASONING_FIELDS, reasoning_in
from callmend.parsers import Scanner, answer_in
from callmend.turn.gate import runs_away
from callmend.turn.reply.envelope import Envelope
from callmend.turn.request import guided
from callmend.turn.values import Output, Request

log = logging.getLogger("callmend")

_LOOP_WINDOW = 2400  # characters of thinking that are looked at for a loop
_LONGEST_SENTENCE = 400


class Choice:
    """What has come of it, and how much of its text the client has. It only holds text back: the gate decides."""

    def __init__(self, request: Request, holds_prose: bool = False, is_enveloped: bool = False) -> None:
        self.calls = Assembly()
        self.finish_reason: str | None = None
        self.reasoning_field: str | None = None
        self.is_opaque = False  # it holds something that we do not read: a refusal, audio, or content in parts
        self.sent = 0
        self.size = 0
        self._request = request
        self._scanner = Scanner(request.context) if request.wants_calls else None
        self._envelope = Envelope(guided.answer_name(request)) if is_enveloped else None
        self._hold = request.policy.max_held if holds_prose else 0
        self._written: list[str] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._prose: list[str] = []
        self._unscanned = 0
        self._length = self._calls_looked = 0
        self._next_look = _LOOP_WINDOW

    def add(self, part: Part) -> None:
        message, text = part.message, part.message.get("content")
        if text and type(text) is str:
            self.read(text)
        elif text or any(map(message.get, ("refusal", "audio", "function_call"))):
            self.is_opaque = True
        if reasoning := reasoning_in(message):
            self._reasoning.append(reasoning)
            self._length += len(reasoning)
            self.reasoning_field = self.reasoning_field or next(filter(message.get, REASONING_FIELDS))
        self.calls.add(message.get("tool_calls"))
        self.finish_reason = part.finish_reason or self.finish_reason

    def read(self, text: str) -> None:
        if self._envelope:
            self._written.append(text)
            text = self._envelope.feed(text)
        self._text.append(text)
        self.size += len(text)
        self._length += len(text)

    def release(self) -> str:
        """The prose that the client may have now."""
        text, self._unscanned = "".join(self._text[self._unscanned :]), len(self._text)
        if not (self._envelope and self._envelope.is_answer):
            try:
                text = self._scanner.feed(text) if self._scanner else ""
            except Exception:
                log.exception("scanning failed, so the rest of the reply waits for its end")
                self._scanner, text = None, ""
        if self._hold:
            self._prose.append(text)
            if self.size < self._hold:
                return ""
            text, self._hold = "".join(self._prose), 0
        self.sent += len(text)
        return text

    @property
    def is_holding(self) -> bool:
        """Whether so much text waits that it is a call, and not just what might open one."""
        return self.size - self.sent > _LONGEST_SENTENCE

    @property
    def has_output(self) -> bool:
        return bool(self.size or self._reasoning or self.calls or self.is_opaque)

    def stop_if_looping(self) -> bool:
        """Whether it only repeats a call or a thought by now, so that more of it would change nothing."""
        # Each look waits until the reply has grown by a share of its length, so that the cost stays linear.
        if self._length >= self._next_look and self._request.policy.second_chances:
            self._next_look, text = self._length * 5 // 4, "".join(self._text)
            is_thinking = not (self.calls or answer_in(text[:_LONGEST_SENTENCE]))
            if is_thinking and _repeats_a_sentence("".join(self._reasoning) + text) and not answer_in(text):
                self.finish_reason = "length"
                return True
        if len(self.calls) >= 2 * self._calls_looked + 1:
            self._calls_looked = len(self.calls)
            if runs_away(self.calls.calls()):
                self.finish_reason = "repetition"  # the last call may be cut
                return True
        return self._scanner is not None and self._scanner.is_looping

    def output(self) -> Output:
        text, finish_reason, is_answer = "".join(self._text), self.finish_reason or "stop", False
        if envelope := self._envelope:
            finish_reason, is_answer = "stop" if envelope.is_closed else finish_reason, bool(envelope.is_answer)
            # An answer that follows thinking, or that ignored the schema's order, could not stream.
            answer = answer_in(text)
            late = object_in(answer.removeprefix("```json").strip("`"))
            if not is_answer and dig(late, "name") == guided.answer_name(self._request):
                thought = text[: text.rindex(answer)].rstrip()
                text, is_answer = thought + str(dig(late, "arguments", guided.MESSAGE) or ""), True
            elif not (is_answer or late) and finish_reason == "length" and text.lstrip().startswith("{"):
                text = ""  # the envelope is ours, so the client never sees a part of one
        return Output(text, "".join(self._reasoning), self.calls.calls(), finish_reason, is_prose=is_answer)

    def written(self) -> str:
        """A guided reply in its envelope."""
        return "".join(self._written)


def _repeats_a_sentence(thinking: str) -> bool:
    tail = thinking[-_LOOP_WINDOW:]
    period = tail.find(tail[:_LONGEST_SENTENCE], 1)
    is_periodic = len(tail) == _LOOP_WINDOW and 0 < period <= _LONGEST_SENTENCE and tail[period:] == tail[:-period]
    return is_periodic and sum(map(str.isalpha, tail[:period])) > 3  # a table of zeros is no sentence
