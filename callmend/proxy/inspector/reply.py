"""What a model wrote, with a verdict on each candidate. static/reply.js draws it."""

import json

from callmend.adapters.wire.calls import argument_text
from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import name_of
from callmend.parsers import ENGINE, Call, Refusal, explain
from callmend.turn.outcome import because, has_failed
from callmend.turn.values import Decision, Output

_DROPPED = "dropped"
# A text with its mark: the position of the candidate that it is, "dropped", or None for plain text.
_Piece = tuple[str, int | str | None]


def reply_view(output: Output, decision: Decision) -> Json:
    """Cut each text of a reply into marked pieces, and list its candidates in the order in which they stand."""
    verdicts: list[Call | Refusal] = [*decision.calls, *decision.refusals]
    verdicts.sort(key=lambda verdict: (verdict.rule == ENGINE, verdict.span))
    texts = {"hidden": output.hidden, "content": output.content, "reasoning": output.reasoning}
    scanned = next((name for name, text in texts.items() if text.strip()), None)
    drops = bool(decision.dropped)
    return {
        **{name: _pieces(text, verdicts if name == scanned else [], drops) for name, text in texts.items()},
        "engine_calls": calls_view(output.tool_calls),
        "candidates": [_candidate(verdict, decision) for verdict in verdicts],
        "is_cut": output.is_cut,
    }


def calls_view(tool_calls: list[Json]) -> list[Json]:
    return [{"name": name_of(call), "arguments": argument_text(call)} for call in tool_calls]


def _candidate(verdict: Call | Refusal, decision: Decision) -> Json:
    facts = {"name": verdict.name, "rule": verdict.rule, "row": verdict.row}
    if isinstance(verdict, Call):
        return facts | {
            "runs": True,
            "verdict": "Is a call",
            "says": explain(verdict.row),
            "arguments": json.dumps(verdict.arguments, ensure_ascii=False),
            "repairs": verdict.repairs,
        }
    says = because(verdict)
    return facts | {
        "runs": False,
        "failed": has_failed(verdict, decision),
        "verdict": _fate(verdict, decision),
        "says": says,
        "arguments": json.dumps(verdict.arguments, ensure_ascii=False, default=str) if verdict.arguments else "",
        "detail": "" if says in verdict.detail.lower() else verdict.detail,
    }


def _fate(refusal: Refusal, decision: Decision) -> str:
    if has_failed(refusal, decision):
        return "Failed"
    follows_a_call = any(call.rule != ENGINE and call.span < refusal.span for call in decision.calls)
    return "Dropped" if follows_a_call else "Stays text"


def _pieces(text: str, verdicts: list[Call | Refusal], drops_after_a_call: bool) -> list[_Piece]:
    pieces: list[_Piece] = []
    position = 0
    between: str | None = None  # the mark of the text between candidates
    for index, verdict in enumerate(verdicts):
        start, end = _without_space(text, max(verdict.span[0], position), verdict.span[1])
        if verdict.rule == ENGINE or start >= end:
            continue
        pieces += [(text[position:start], between), (text[start:end], index)]
        position = end
        if drops_after_a_call and isinstance(verdict, Call):
            between = _DROPPED
    pieces.append((text[position:], between))
    return [piece for piece in pieces if piece[0]]


def _without_space(text: str, start: int, end: int) -> tuple[int, int]:
    """Narrow a span to leave out the white space at its ends."""
    inside = text[start:end]
    return end - len(inside.lstrip()), start + len(inside.rstrip())
