"""The latest turns, in memory and bounded in bytes, for the inspector. Keeping one is cheap; reading it may not be."""

import pickle
import time
from collections import deque
from itertools import islice, takewhile
from typing import NamedTuple
from weakref import WeakValueDictionary

from callmend.adapters.wire.jsontext import dumps
from callmend.parsers import answer_in, text_of
from callmend.proxy.telemetry.bodies import Bodies, Pieces
from callmend.proxy.telemetry.ending import Ending
from callmend.proxy.telemetry.record import TurnRecord
from callmend.proxy.telemetry.recording import summary
from callmend.turn.values import Decision

_MOST_TURNS = 2000
_OVERHEAD = 500  # bytes of the objects that hold a turn
_LOOK_BACK = 4  # turns, since agents run side conversations
_EXCERPT = 2000  # characters of an incoming message, for the list and the search


class KeptTurn(NamedTuple):
    """`bodies` are the client's request, its translation and each attempt's; an empty one is the client's own."""

    id: str
    packed: bytes  # pickled, so that its size is known and the garbage collector need not walk it
    bodies: list[Pieces]  # none, if they were too large
    keys: list[str]  # to blank in whatever is shown

    @property
    def own_size(self) -> int:
        return _OVERHEAD + len(self.packed) + 8 * sum(map(len, self.bodies))


class RecentTurns:
    """The oldest go first, but a turn that cannot fit pushes none out."""

    def __init__(self, limit: int) -> None:
        self.running: WeakValueDictionary[str, TurnRecord] = WeakValueDictionary()
        self.turns: deque[KeptTurn] = deque()
        self.count = 0  # of all that were ever kept
        self._limit = limit
        self._bodies = Bodies()
        self._own_size = 0

    def in_flight(self) -> list[KeptTurn]:
        """The running turns as they stand now. They cost their streams nothing until this is asked."""
        return [_snapshot(record, Ending(_state(record), "")) for record in self.running.values()]

    def keep(self, record: TurnRecord, ending: Ending) -> None:
        self.running.pop(record.id, None)
        turn = _snapshot(record, ending)
        whole, room = [b"".join(body) for body in turn.bodies], self._limit * 0.9 - turn.own_size
        if room < 0:
            return
        earlier = [pieces for kept in islice(reversed(self.turns), _LOOK_BACK) for pieces in kept.bodies]
        turn.bodies.clear()
        for body in whole if sum(map(len, whole)) < room else ():
            turn.bodies.append(self._bodies.keep(body, filter(None, turn.bodies[::-1] + earlier)) if body else ())
        self.turns.append(turn)
        self.count += 1
        self._own_size += turn.own_size
        while self._own_size + self._bodies.size > self._limit or len(self.turns) > _MOST_TURNS:
            oldest = self.turns.popleft()
            self._own_size -= oldest.own_size
            self._bodies.drop(piece for pieces in oldest.bodies for piece in pieces)


def excerpt(text: str, most: int = _EXCERPT) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def _snapshot(record: TurnRecord, ending: Ending) -> KeptTurn:
    """The recording's summary, and what only the page needs."""
    request = record.request
    added = takewhile(lambda message: message.get("role") != "assistant", reversed(request.messages[-8:]))
    facts = summary(record, ending) | {
        "time": time.time() - record.seconds,
        "client": record.user_agent,
        "path": record.path,
        "is_streamed": request.api.streams(request.body),
        "prompt": excerpt(request.conversation.last_user_text),
        "added": [{"role": str(m.get("role")), "text": excerpt(text_of(m.get("content")))} for m in added][::-1],
        "error": record.failure and record.failure.message,
    }
    replies = [
        [(output, it.decisions[index]) for index, output in it.attempt.outputs.items()] for it in record.assessments
    ]
    for attempt in record.attempts[len(replies) :]:
        replies.append([(output, Decision.untouched(output)) for output in attempt.outputs.values()])
    packed = pickle.dumps((facts, replies, list(record.decisions.values())))
    sent = (b"" if attempt.sent is record.client_body else attempt.sent for attempt in record.attempts)
    bodies = [record.client_body, b"" if request.raw else dumps(request.body), *sent]
    return KeptTurn(record.id, packed, [(body,) if body else () for body in bodies], record.keys)


def _state(record: TurnRecord) -> str:
    if record.attempts and record.attempts[-1].plan.is_second_chance:
        return "retrying"
    if not record.attempts or not (reply := record.replies[-1]).has_output:
        return "retrying" if record.attempts[1:] else "waiting"
    choice = next(iter(reply.choices.values()))
    text = choice.output([]).content
    if not (choice.calls or answer_in(text)):
        return "thinking"
    return "holding" if not reply.is_passive and (choice.calls or text[choice.sent_chars :].strip()) else "writing"
