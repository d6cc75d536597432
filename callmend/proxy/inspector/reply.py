"""What a model wrote, with a verdict on each candidate. static/reply.js draws it."""

import json

from callmend.adapters.wire.calls import argument_text
from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import name_of
from callmend.parsers import ENGINE, Call, Refusal, explain
from callmend.proxy.telemetry.outcomes import has_failed
from callmend.turn.values import Decision, Output


def reply_view(output: Output, decision: Decision) -> Json:
    """Each text is in pieces: a text, and the position of its candidate, "dropped" or None."""
    verdicts: list[Call | Refusal] = [*decision.calls, *decision.refusals]
    verdicts.sort(key=lambda verdict: (verdict.rule == ENGINE, verdict.span))
    texts = {"hidden": output.hidden, "content": output.content, "reasoning": output.reasoning}
    scanned = next((name for name, text in texts.items() if text.strip()), None)
    return {
        name: _pieces(text, verdicts * (name == scanned), bool(decision.dropped)) for name, text in texts.items()
    } | {
        "engine_calls": calls_view(output.tool_calls),
        "candidates": [_candidate(verdict, decision) for verdict in verdicts],
        "is_cut": output.is_cut,
    }


def calls_view(tool_calls: list[Json]) -> list[Json]:
    return [{"name": name_of(call), "arguments": argument_text(call)} for call in tool_calls]


def _candidate(verdict: Call | Refusal, decision: Decision) -> Json:
    says = explain(verdict.row)
    facts = {"name": verdict.name, "rule": verdict.rule, "row": verdict.row, "says": says}
    if isinstance(verdict, Refusal):
        detail = "" if says and says in verdict.detail.lower() else verdict.detail
        return facts | {"runs": False, "failed": has_failed(verdict, decision), "detail": detail}
    arguments = json.dumps(verdict.arguments, ensure_ascii=False)
    return facts | {"runs": True, "arguments": arguments, "repairs": verdict.repairs}


def _pieces(text: str, verdicts: list[Call | Refusal], drops: bool) -> list[tuple[str, int | str | None]]:
    pieces: list[tuple[str, int | str | None]] = []
    at, between = 0, None
    for position, verdict in enumerate(verdicts):
        start, end = max(verdict.span[0], at), verdict.span[1]
        start, end = end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip())
        if verdict.rule != ENGINE and start < end:
            pieces += [(text[at:start], between), (text[start:end], position)]
            at, between = end, "dropped" if drops and isinstance(verdict, Call) else between
    return [piece for piece in (*pieces, (text[at:], between)) if piece[0]]
