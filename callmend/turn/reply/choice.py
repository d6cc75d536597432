"""One choice of a reply, as it arrives."""

import logging

from callmend.adapters.wire.base import Part
from callmend.adapters.wire.calls import Assembly
from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import REASONING_FIELDS, reasoning_in
from callmend.parsers import Scanner, answer_in
from callmend.turn.gate.engine_calls import is_valid_as_it_is, runaway_at_entry
from callmend.turn.gate.text_calls import text_batch
from callmend.turn.reply.envelope import Envelope
from callmend.turn.reply.long_calls import LongCalls
from callmend.turn.request import guided
from callmend.turn.values import Output, Request

log = logging.getLogger("callmend")

_SHORT = 2000  # characters that the gate reads in no time
_LOOP_WINDOW = 2400  # characters of thinking that are looked at for a loop
_LONGEST_SENTENCE = 400
_UNREAD_FIELDS = ("refusal", "audio", "function_call")


class Choice:
    """What has come of one choice, and how much of it the client has. It only holds things back: the gate decides.

    `holds_prose` keeps all text until the turn is decided, since a further request might withdraw it.
    `is_enveloped` says that the reply is guided, so that an answer comes inside a call.
    """

    def __init__(self, request: Request, holds_prose: bool = False, is_enveloped: bool = False) -> None:
        self.calls = Assembly()
        self.long_calls = LongCalls(request, self.calls)
        self.finish_reason: str | None = None
        self.reasoning_field: str | None = None
        self.is_opaque = False  # it holds something that we do not read: a refusal, audio, or content in parts
        self.sent_chars = 0
        self.size = 0
        self._request = request
        self._scanner = Scanner(request.context) if request.wants_calls else None
        self._envelope = Envelope(guided.answer_name(request)) if is_enveloped else None
        self._holds_prose = holds_prose
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._scanned_pieces = 0
        self._prose_chars = 0  # how much of the text the scanner has found to be prose
        self._size_with_reasoning = 0
        self._next_look_at_thought = _LOOP_WINDOW
        self._next_look_at_calls = 1

    def add(self, part: Part) -> None:
        """Take this choice's share of an event."""
        message = part.message
        text = message.get("content")
        if text and type(text) is str:
            self.add_text(text)
        elif text or any(map(message.get, _UNREAD_FIELDS)):
            self.is_opaque = True
        if reasoning := reasoning_in(message):
            self._reasoning.append(reasoning)
            self._size_with_reasoning += len(reasoning)
            self.reasoning_field = self.reasoning_field or next(filter(message.get, REASONING_FIELDS))
        self.calls.add(message.get("tool_calls"))
        self.finish_reason = part.finish_reason or self.finish_reason

    def add_text(self, text: str) -> None:
        if self._envelope:
            text = self._envelope.feed(text)
        self._text.append(text)
        self.size += len(text)
        self._size_with_reasoning += len(text)

    def release(self) -> str:
        """Return the prose that the client may have now."""
        prose = self._scan()
        start = self._prose_chars
        self._prose_chars += len(prose)
        if self._holds_prose and self.size < self._request.policy.max_held:
            return ""
        if self.sent_chars != start:  # some was held, or went out early beside a call
            prose = "".join(self._text)[self.sent_chars : self._prose_chars] if prose else ""
        self.sent_chars += len(prose)
        return prose

    def release_before_calls(self) -> str:
        """Return the held end of the text, if it is plain prose. Once the engine's calls begin, it opens none."""
        if self._holds_prose or self.sent_chars == self.size:
            return ""
        prose = self._prose_beside_calls()
        if prose != "".join(self._text):
            return ""
        rest = prose[self.sent_chars :]
        self.sent_chars = self.size
        return rest

    def _scan(self) -> str:
        text = "".join(self._text[self._scanned_pieces :])
        self._scanned_pieces = len(self._text)
        if self._envelope and self._envelope.is_answer:
            return text
        try:
            return self._scanner.feed(text) if self._scanner else ""
        except Exception:
            log.exception("scanning failed, so the rest of the reply waits for its end")
            self._scanner = None
            return ""

    def is_text_settled(self) -> bool:
        """Say whether the text so far holds no call."""
        return self.sent_chars == self.size or self._prose_beside_calls() is not None

    def _prose_beside_calls(self) -> str | None:
        """Return the text as the gate would leave it beside the engine's calls, or None if it holds a call."""
        try:
            batch = text_batch(self._request, Output("".join(self._text), tool_calls=[self.calls.call(0)]))
        except Exception:
            log.exception("scanning failed, so the rest of the reply waits for its end")
            return None
        return None if batch.calls else batch.content

    @property
    def is_holding(self) -> bool:
        """Say whether so much text waits that it is a call, and not just what might open one."""
        return self.size - self.sent_chars > _LONGEST_SENTENCE

    @property
    def has_output(self) -> bool:
        return bool(self.size or self._reasoning or self.calls or self.is_opaque)

    @property
    def is_short_and_sound(self) -> bool:
        """Say whether it is a little prose that has all gone out, or short calls that need no repair, or both."""
        size = self.size + self.calls.size
        if not 0 < size < _SHORT or self.sent_chars < self.size:
            return False
        return all(is_valid_as_it_is(self._request, entry) for entry in self.calls.calls())

    def is_settled(self) -> bool:
        """Say whether more of it could change nothing: it loops, or it has invented a call's result.

        Each look waits until the reply has grown by a share of its length, so that the cost stays linear.
        """
        if self._size_with_reasoning >= self._next_look_at_thought and self._request.policy.second_chances:
            self._next_look_at_thought = self._size_with_reasoning * 5 // 4
            if self._thought_loops():
                self.finish_reason = "length"
                return True
        if len(self.calls) >= self._next_look_at_calls:
            self._next_look_at_calls = len(self.calls) * 5 // 4 + 1
            if runaway_at_entry(self.calls.calls()) is not None:
                self.finish_reason = "repetition"  # the last call may be cut
                return True
        return self._scanner is not None and not self.calls and self._scanner.is_settled

    def _thought_loops(self) -> bool:
        text = "".join(self._text)
        if self.calls or answer_in(text[:_LONGEST_SENTENCE]):
            return False
        return _repeats_a_sentence("".join(self._reasoning) + text) and not answer_in(text)

    def output(self, sent_calls: list[Json]) -> Output:
        """Return what has come so far. `sent_calls` are the calls that the client has."""
        output = Output(
            content="".join(self._text),
            reasoning="".join(self._reasoning),
            tool_calls=self.calls.calls(),
            finish_reason=self.finish_reason or "stop",
            sent_chars=self.sent_chars,
            sent_calls=sent_calls,
        )
        return self._envelope.opened(output) if self._envelope else output

    @property
    def envelope_text(self) -> str:
        """Return a guided reply as it was written."""
        return self._envelope.written if self._envelope else ""


def _repeats_a_sentence(thinking: str) -> bool:
    tail = thinking[-_LOOP_WINDOW:]
    period = tail.find(tail[:_LONGEST_SENTENCE], 1)
    is_periodic = len(tail) == _LOOP_WINDOW and 0 < period <= _LONGEST_SENTENCE and tail[period:] == tail[:-period]
    return is_periodic and sum(map(str.isalpha, tail[:period])) > 3  # a table of zeros is no sentence
