"""Replays traces through the proxy's own code, and counts what it finds."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from callmend.adapters.edits.mend import REPAIR, mend_edit
from callmend.adapters.jsontext import Json, objects
from callmend.adapters.policy import Policy
from callmend.bench.replay.diagnosis import HEURISTICS, Diagnosis, diagnose
from callmend.bench.replay.examples import Examples, example_of
from callmend.bench.replay.labels import is_same
from callmend.bench.replay.listing import Entry, Listing, entry_of
from callmend.bench.replay.outcome import Outcome, outcome_of
from callmend.bench.replay.source import Advance, Source
from callmend.bench.replay.syntaxes import Syntaxes
from callmend.bench.replay.tally import Groups, Score, Tally
from callmend.bench.report import Example
from callmend.bench.traces import TraceReply, Traces
from callmend.parsers import ENGINE
from callmend.settings import Settings

NOT_SALVAGEABLE, AGAINST_LABEL, LOST = "not-salvageable", "against-label", "lost-since-recording"
_DIFFERS = "differs-from-recording"
MARKS = (NOT_SALVAGEABLE, AGAINST_LABEL, _DIFFERS, LOST)
_GROUPS = ("model", "category", "run")


class Finding(NamedTuple):
    """What the summary needs of one reply, which is far less to send between processes."""

    groups: tuple[str, str, str]
    file: str
    seconds: float | None
    error: str
    diagnosis: Diagnosis
    flags: list[str]
    calls: list[tuple[str, tuple[str, ...], str]]  # the rule, the repairs and the row of each
    refusals: list[tuple[str, str]]  # the reason and the row
    label: tuple[bool, str] | None  # whether it wants calls, and the fault
    edits: int
    is_recorded: bool
    kind: Hashable
    example: Example | None
    entry: Entry | None


def examine(enough: frozenset[Hashable], is_listed: bool, reply: TraceReply, policies: list[Policy]) -> Finding:
    outcome = outcome_of(reply, policies[0])
    diagnosis, edits = diagnose(reply, outcome), _mendable_edits(reply, outcome)
    flags = flags_of(reply, outcome, diagnosis) + ["mendable-edit"] * bool(edits)
    kind = (diagnosis.bucket, *(call.rule for call in outcome.salvaged[:1]), *flags)
    return Finding(
        (reply.model, reply.category, reply.run),
        reply.file,
        reply.seconds,
        reply.error[:200],
        diagnosis,
        flags,
        [(call.rule, call.repairs, call.row) for call in outcome.repaired.calls],
        [(refusal.reason, refusal.row) for refusal in outcome.repaired.refusals],
        (bool(reply.label["calls"]), outcome.fault) if reply.label else None,
        edits,
        reply.sent is not None,
        kind,
        None if kind in enough else example_of(reply, diagnosis.bucket, flags, {"": outcome}),
        entry_of(reply, diagnosis.bucket, flags, {"": outcome}) if is_listed else None,
    )


def flags_of(reply: TraceReply, outcome: Outcome, diagnosis: Diagnosis) -> list[str]:
    flags: list[str] = [*diagnosis.flags]
    flags += [NOT_SALVAGEABLE] * (diagnosis.missed and not diagnosis.salvageable) + [AGAINST_LABEL] * bool(
        outcome.fault
    )
    if reply.sent is not None:
        now = [[call.name, call.arguments] for call in outcome.repaired.calls]
        flags += [_DIFFERS] * (not is_same(now, [[call.get("name"), call.get("arguments")] for call in reply.sent]))
        flags += [LOST] * (len(now) < len(reply.sent))
    return flags


def _mendable_edits(reply: TraceReply, outcome: Outcome) -> int:
    if not outcome.repaired.calls or len(messages := objects(reply.request.get("messages"))) < 3:
        return 0  # a call and its failure come first
    tools = reply.request["tools"]
    return sum(REPAIR in call.repairs or bool(mend_edit(call, tools, messages)) for call in outcome.repaired.calls)


class Summary:
    def __init__(self, source: Source, listing: Listing | None = None) -> None:
        self.source, self.listing = source, listing
        self.total = Tally()
        self.groups = {name: Groups(Tally) for name in _GROUPS}
        self.score, self.scores = Score(), Groups(Score)
        self.rules: Counter[str] = Counter()
        self.repairs: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()
        self.rows: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.engine_calls_mended = self.edits = self.recorded = self.differing = self.lost = 0
        self.examples, self.syntaxes = Examples(), Syntaxes()

    def add(self, found: Finding) -> None:
        self.total.add(found.diagnosis, found.seconds)
        for group, name in zip(self.groups.values(), found.groups, strict=True):
            group[name].add(found.diagnosis, found.seconds)
        if found.label:
            self.score.add(*found.label)
            self.scores[found.file].add(*found.label)
        if found.error and (found.error in self.errors or len(self.errors) < 100):
            self.errors[found.error] += 1
        if found.is_recorded:
            self.recorded += 1
            self.differing += _DIFFERS in found.flags
            self.lost += LOST in found.flags
        if found.diagnosis.unknown:
            self.syntaxes.add(found.diagnosis.unknown)
        if self.listing and found.entry:
            self.listing.add(found.entry)
        self._add_calls(found)
        self.examples.add(found.kind, found.example)

    def _add_calls(self, found: Finding) -> None:
        self.edits += found.edits
        for rule, repairs, row in found.calls:
            if rule == ENGINE:
                self.engine_calls_mended += bool(repairs)
            else:
                self.rules[rule] += 1
                self.rows[row] += 1
            for repair in repairs:
                self.repairs[repair] += 1
        for reason, row in found.refusals:
            self.refusals[reason] += 1
            self.rows[row or reason] += 1

    def figures(self) -> dict[str, Json]:
        by_file = {file: score.figures() for file, score in self.scores.items()}
        return {
            **self.total.figures(),
            "heuristics": HEURISTICS,
            **{f"by_{by}": {name: t.figures() for name, t in group.items()} for by, group in self.groups.items()},
            "rules": dict(self.rules.most_common()),
            "repairs": dict(self.repairs.most_common()),
            "refusals": dict(self.refusals.most_common()),
            "rows": dict(self.rows.most_common()),
            "unknown_syntaxes": [asdict(draft) for draft in self.syntaxes.drafts],
            "engine_calls_mended": self.engine_calls_mended,
            "mendable_edits": self.edits,
            "labels": self.score.figures() | {"by_file": by_file} if by_file else None,
            "recorded": {"replies": self.recorded, "differing": self.differing},
            **self.source.figures(),
            "examples": [vars(example) for example in self.examples.kept],
        }


def replay(
    traces: Traces,
    settings: Settings,
    tools: list[Json] | None = None,
    advance: Advance = lambda _: None,
    listing: Listing | None = None,
    jobs: int | None = 1,
) -> Summary:
    """`tools`, `advance` and `jobs` are as for a `Source`. `listing` gets every reply."""
    summary = Summary(Source(traces, tools, [settings], jobs), listing)
    for found in summary.source.findings(lambda: partial(examine, summary.examples.enough(), bool(listing)), advance):
        summary.add(found)
    return summary
