"""Replays traces through the proxy's own code, and counts what it finds."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, objects
from callmend.bench.replay.diagnosis import DIFFERS, HEURISTICS, Diagnosis, diagnose
from callmend.bench.replay.examples import Examples, Shown, Wanted
from callmend.bench.replay.outcome import Outcome, outcome_of
from callmend.bench.replay.reasons import AS_TEXT
from callmend.bench.replay.source import Advance, Source
from callmend.bench.replay.syntaxes import Sighting, Syntaxes
from callmend.bench.replay.tally import Groups, Score, Tally
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE
from callmend.proxy.telemetry.outcomes import CallCounts, count_calls, has_failed
from callmend.turn.edits.mend import REPAIR, mend_edit
from callmend.turn.values.policy import Policy


class Finding(NamedTuple):
    """What the summary needs of one reply. It is much less to send between processes than the reply."""

    groups: tuple[str, str, str]  # its model, category and run
    seconds: float | None
    error: str
    diagnosis: Diagnosis
    unknown: Sighting | None
    counts: list[tuple[str, str]]  # a table and a name in it, for each thing to count
    label: tuple[str, bool, str] | None  # its file, whether it wants calls, and the fault
    shown: Shown | None


def _examine(wanted: Wanted, reply: TraceReply, policies: list[Policy]) -> Finding:
    outcome = outcome_of(reply, policies[0])
    (diagnosis, unknown), edits = diagnose(reply, outcome), _mendable_edits(reply, outcome)
    counts = [("other", "edits")] * edits + [("other", "recorded")] * (reply.sent is not None)
    decision, reason = outcome.repaired, diagnosis.reason
    for call in decision.calls:
        counts += [("rules", call.rule), ("rows", call.row)] if call.rule != ENGINE else []
        counts += [("repairs", repair) for repair in call.repairs]
        counts += [("other", "mended")] if call.repairs and call.rule == ENGINE else []
    for refusal in decision.refusals:
        counts += [("refusals", refusal.reason), ("rows", refusal.row or refusal.reason)]
        if (
            not (diagnosis.still_lost or reply.was_retried)
            and reason in ("", AS_TEXT)
            and has_failed(refusal, decision)
        ):
            reason = refusal.reason  # one call failed beside others that run
    if diagnosis.tried or decision.refusals:
        calls = count_calls(decision)
        calls = calls._replace(failed=0 if reply.was_retried else calls.failed or diagnosis.still_lost)
        counts += [("calls", word) for word, n in calls._asdict().items() for _ in range(n)]
    kind = diagnosis.outcome, diagnosis.bucket, diagnosis.flags + ("mendable-edit",) * bool(edits), reason
    seconds = reply.seconds and float(f"{reply.seconds:.3g}")  # rounded, so that the tally stays small
    label = (reply.file, bool(reply.label["calls"]), outcome.fault) if reply.label else None
    groups, shown = (reply.model, reply.category, reply.run), wanted.shown(reply, {"": outcome}, kind)
    return Finding(groups, seconds, reply.error[:200], diagnosis, unknown, counts, label, shown)


def _mendable_edits(reply: TraceReply, outcome: Outcome) -> int:
    if not outcome.repaired.calls or len(messages := objects(reply.request.get("messages"))) < 3:
        return 0  # an edit is mended only after an earlier one has failed
    tools = reply.request["tools"]
    return sum(REPAIR in call.repairs or bool(mend_edit(call, tools, messages)) for call in outcome.repaired.calls)


class Summary:
    """Replays a source. With `is_listed`, its `examples` keep every reply for a page."""

    def __init__(self, source: Source, is_listed: bool = False, advance: Advance = lambda _: None) -> None:
        self.source, self.examples, self.syntaxes = source, Examples(is_listed), Syntaxes()
        self.total, self.groups = Tally(), {name: Groups(Tally) for name in ("model", "category", "run")}
        self.score, self.scores = Score(), Groups(Score)
        self.errors: Counter[str] = Counter()
        self._counts: Counter[tuple[str, str]] = Counter()
        for found in source.findings(lambda: partial(_examine, self.examples.wanted()), advance):
            self._add(found)
        for tally in self.groups["model"].values():
            self.total.kinds += tally.kinds
            self.total.seconds += tally.seconds

    def _add(self, found: Finding) -> None:
        for group, name in zip(self.groups.values(), found.groups, strict=True):
            group[name].kinds[found.diagnosis] += 1
            if found.seconds is not None:
                group[name].seconds[found.seconds] += 1
        for pair in found.counts:
            self._counts[pair] += 1
        if found.label:
            self.score.add(*found.label[1:])
            self.scores[found.label[0]].add(*found.label[1:])
        if found.error and (found.error in self.errors or len(self.errors) < 100):
            self.errors[found.error] += 1
        if found.unknown:
            self.syntaxes.add(found.unknown)
        if found.shown:
            self.examples.add(found.shown)

    def counts(self, table: str) -> Counter[str]:
        return Counter({name: count for (own, name), count in self._counts.most_common() if own == table})

    def figures(self) -> dict[str, Json]:
        by_file, other = {file: score.figures() for file, score in self.scores.items()}, self.counts("other")
        return {
            **self.total.figures(),
            "heuristics": HEURISTICS,
            **{f"by_{by}": {name: t.figures() for name, t in group.items()} for by, group in self.groups.items()},
            **{table: self.counts(table) for table in ("rules", "repairs", "refusals", "rows")},
            "calls": {word: self.counts("calls")[word] for word in CallCounts._fields},
            "unknown_syntaxes": [asdict(draft) for draft in self.syntaxes.drafts],
            "engine_calls_mended": other["mended"],
            "mendable_edits": other["edits"],
            "labels": self.score.figures() | {"by_file": by_file} if by_file else None,
            "recorded": {"replies": other["recorded"], "differing": self.total.by("flags")[DIFFERS]},
            **self.source.figures(),
            "examples": self.examples.kept,
        }
