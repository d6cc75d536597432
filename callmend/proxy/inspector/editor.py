"""Puts a reply of a kept turn through the gate again, as it was or with a text that the user has edited."""

from typing import NamedTuple

from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json
from callmend.proxy.inspector.reply import reply_view
from callmend.proxy.inspector.turn import TurnView
from callmend.proxy.telemetry.case import labelled_case
from callmend.proxy.telemetry.keys import blanked
from callmend.proxy.telemetry.redaction import without_secrets
from callmend.settings import Settings
from callmend.turn.gate import decide
from callmend.turn.values import Decision, Output, Request


class _Reread(NamedTuple):
    request: Request
    output: Output
    decision: Decision


def parsed(turn: TurnView, asked: Json, settings: Settings) -> Json:
    """Give the view of a reply. `asked` names its `attempt` and `choice`, and may give another `text`."""
    _, output, decision = _reread(turn, asked, settings)
    return blanked(reply_view(output, decision), turn.kept.keys)


def as_case(turn: TurnView, asked: Json, settings: Settings) -> Json:
    """Make a labelled case of a reply. It is made to be shared, so its secrets are replaced."""
    request, output, decision = _reread(turn, asked, settings)
    case = labelled_case(request.body, output, decision, request.habit)
    return {"id": turn.kept.id} | without_secrets(blanked(case, turn.kept.keys))


def _reread(turn: TurnView, asked: Json, settings: Settings) -> _Reread:
    position = asked.get("attempt", 0)
    try:
        attempt = turn.facts["attempts"][position]
        output, _ = turn.replies[position][asked.get("choice", 0)]
    except (IndexError, TypeError):
        raise Failure(400, "The turn has no such reply. Count `attempt` and `choice` from 0.") from None
    if turn.request_body is None:
        raise Failure(404, "This turn's request was too large to keep. Raise max_inspector_bytes.")
    if isinstance(asked.get("text"), str):
        output = Output(asked["text"])  # a whole reply, however the original ended and whatever the engine parsed
    request = Request(turn.request_body, settings.policy(turn.facts["model"]), frozenset(attempt["habit"]))
    return _Reread(request, output, decide(request, output, attempt["second_chance"]))
