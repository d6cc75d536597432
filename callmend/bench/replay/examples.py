"""Replies to show, of a bounded number and length."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence

from callmend.adapters.jsontext import objects
from callmend.bench.replay.outcome import Outcome
from callmend.bench.report import Example
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, text_of

_FIRST = 500
_PER_KIND = 10
_MOST = 1000
_TEXT = 4000
_PROMPT = 200


class Examples:
    """The first replies, and after them a few of each kind, so that a rare fault late in a trace is seen."""

    def __init__(self) -> None:
        self.kept: list[Example] = []
        self._kinds: Counter[Hashable] = Counter()

    def enough(self) -> frozenset[Hashable]:
        """The kinds that will never be kept again, so that nobody need make an example of them."""
        is_past_first = len(self.kept) >= _FIRST
        return frozenset(kind for kind, count in self._kinds.items() if is_past_first and count >= _PER_KIND)

    def add(self, kind: Hashable, example: Example | None) -> None:
        if example and (len(self.kept) < _FIRST or (len(self.kept) < _MOST and self._kinds[kind] < _PER_KIND)):
            self._kinds[kind] += 1
            self.kept.append(example)


def example_of(reply: TraceReply, bucket: str, flags: Sequence[str], outcomes: dict[str, Outcome]) -> Example:
    """`outcomes` are by side, where there are two."""
    verdicts = [verdict for outcome in outcomes.values() for verdict in outcome.verdicts]
    asked = [message for message in objects(reply.request.get("messages")) if message.get("role") == "user"]
    text = reply.raw.content if reply.raw.content.strip() else reply.raw.reasoning
    lines = [(side and f"{side}: ") + line for side in outcomes for line in _results(reply, outcomes[side])[:20]]
    return Example(
        where=reply.where,
        model=reply.model,
        bucket=bucket,
        rules=list(dict.fromkeys(verdict.rule for verdict in verdicts)),
        flags=flags,
        prompt=_short(text_of(asked[-1].get("content")), _PROMPT) if asked else "",
        text=_pieces(text, sorted(verdict.span for verdict in verdicts if verdict.rule != ENGINE)),
        results=[_short(line, _TEXT) for line in lines],
    )


def _results(reply: TraceReply, outcome: Outcome) -> list[str]:
    repaired = outcome.repaired
    lines = [f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}" for call in outcome.calls]
    lines += [f"repaired {call.name}: {', '.join(call.repairs)}" for call in repaired.calls if call.repairs]
    lines += [f"refused {r.name} ({r.reason})" + (r.detail and f": {r.detail}") for r in repaired.refusals]
    lines += [f"error: {reply.error}"] if reply.error else []
    return (lines or ["no call"]) + ([f"against its label: {outcome.fault}"] if outcome.fault else [])


def _pieces(text: str, spans: list[tuple[int, int]]) -> list[str]:
    """The text, cut at the spans. A long one is shown from shortly before the first span."""
    first = max(0, spans[0][0] - _TEXT // 4) if spans and len(text) > _TEXT else 0
    last, at = min(len(text), first + _TEXT), first
    pieces = []
    for start, end in spans:
        start, end = max(start, at), min(end, last)
        if start < end:
            pieces += [text[at:start], text[start:end]]
            at = end
    pieces.append(text[at:last] + "…" * (last < len(text)))
    return ["…" * (first > 0) + pieces[0], *pieces[1:]]


def _short(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"
