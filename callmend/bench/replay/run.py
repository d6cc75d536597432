"""Replays traces through the proxy's own code, and counts what it finds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import repeat
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json
from callmend.bench.drafts.rules import Shapes
from callmend.bench.drafts.sightings import Sighting
from callmend.bench.replay.diagnosis import Diagnosis, diagnose
from callmend.bench.replay.examples import ExampleKind, Examples, Shown, Wanted
from callmend.bench.replay.kinds import DIFFERS, HEURISTICS, Bucket, Flag
from callmend.bench.replay.replayed import Replayed, replay_reply, turn_outcome
from callmend.bench.replay.source import Advance, TraceSource
from callmend.bench.replay.tally import Groups, Score, Tally
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, Conversation
from callmend.proxy.telemetry.grouping import Footprint, Grouper, footprint_of
from callmend.turn.edits.failures import edits_in, found_no_text
from callmend.turn.edits.mend import REPAIR, mend_edit
from callmend.turn.outcome import CallCounts, OutcomeName
from callmend.turn.values.policy import Policy

_MOST_ERRORS = 100
_ERROR_CHARS = 200
# An edit is mended from the history of its file. Reading all of a session for each edit would cost quadratic time.
_RECENT_CALLS = 20  # among which the edit must have failed
_EDIT_HISTORY = 400  # messages


class _Examined(NamedTuple):
    """What the summary needs of one reply. It is much less to send between processes than the reply."""

    groups: tuple[str, str, str]  # its model, category and run
    seconds: float | None
    error: str
    diagnosis: Diagnosis
    unknown: Sighting | None
    counts: list[tuple[str, str]]  # a table and a name in it, for each thing to count
    label: tuple[str, bool, str] | None  # its file, whether it wants calls, and the fault
    footprint: Footprint | None
    shown: Shown | None


def _examine(wanted: Wanted, reply: TraceReply, policies: list[Policy]) -> _Examined:
    replayed = replay_reply(reply, policies[0])
    diagnosis, unknown, rules_off = diagnose(reply, replayed)
    edits = [("other", "edits") for _ in range(_mendable_edits(replayed))]
    flags = (*diagnosis.flags, "mendable-edit") if edits else diagnosis.flags
    shape = unknown.shape if unknown else ""
    kind = ExampleKind(
        diagnosis.outcome or Flag.OTHER_ATTEMPT, diagnosis.bucket, flags, diagnosis.reason, rules_off, shape
    )
    return _Examined(
        groups=(reply.model, reply.category, reply.run),
        seconds=reply.seconds and float(f"{reply.seconds:.3g}"),  # rounded, so that the tally stays small
        error=reply.error[:_ERROR_CHARS],
        diagnosis=diagnosis,
        unknown=unknown,
        counts=[*_counts(reply, replayed, diagnosis), *edits, *(("rules_off", rule) for rule in rules_off)],
        label=(reply.file, bool(reply.label["calls"]), replayed.fault) if reply.label else None,
        footprint=_footprint(reply, replayed),
        shown=wanted.shown(reply, {"": replayed}, kind),
    )


def _counts(reply: TraceReply, replayed: Replayed, diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    for call in replayed.decision.calls:
        if call.rule != ENGINE:
            yield "rules", call.rule
            yield "rows", call.row
        elif call.repairs:
            yield "other", "mended"
        for repair in call.repairs:
            yield "repairs", repair
    for refusal in replayed.decision.refusals:
        yield "refusals", refusal.reason
        yield "rows", refusal.row or refusal.reason
    if diagnosis.bucket == Bucket.TEXT_CALL and replayed.request.body.get("tool_choice") == "none":
        yield "other", "calls_were_off"
    if reply.recorded and reply.recorded.decision:
        yield "other", "recorded"

    is_further_choice = reply.recorded and reply.recorded.position
    if Flag.DECODED in diagnosis.flags:
        yield "outcomes", OutcomeName.NATIVE
    elif not (is_further_choice or reply.is_other_attempt):
        outcome = turn_outcome(reply, replayed)
        yield "outcomes", outcome.name
        for word, count in zip(CallCounts._fields, outcome.counts, strict=True):
            yield from repeat(("calls", word), count)


def _mendable_edits(replayed: Replayed) -> int:
    request = replayed.request
    recent_calls = request.conversation.answered_calls[-_RECENT_CALLS:]
    if not recent_calls:
        return 0
    edits = [call for call in replayed.decision.calls if any(edits_in(call.arguments))]
    names = {call.name for call in edits}
    if not any(past.name in names and found_no_text(past.result) for past in recent_calls):
        return 0
    history = Conversation(request.messages[-_EDIT_HISTORY:])
    return sum(REPAIR in call.repairs or bool(mend_edit(call, request.tools, history)) for call in edits)


def _footprint(reply: TraceReply, replayed: Replayed) -> Footprint | None:
    """Return what groups a recorded turn into its conversation, as the inspector does."""
    if not (reply.recorded and reply.id) or reply.recorded.position:
        return None
    sent = reply.recorded.decision or replayed.decision
    answer = {"content": sent.content, "tool_calls": sent.tool_calls}
    request = replayed.request
    return footprint_of(reply.id, request.conversation, request.tools, answer)


class Summary:
    """Replays a source. With `is_listed`, its `examples` keep every reply for a page."""

    def __init__(self, source: TraceSource, is_listed: bool = False, advance: Advance = lambda _: None) -> None:
        self.source = source
        self.examples = Examples(is_listed)
        self.total = Tally()
        self.groups = {name: Groups(Tally) for name in ("model", "category", "run")}
        self.score = Score()
        self.scores = Groups(Score)  # by file
        self.errors: Counter[str] = Counter()
        self.conversations: set[str] = set()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._shapes = Shapes()
        self._grouper = Grouper()
        for found in source.findings(lambda: partial(_examine, self.examples.wanted()), advance):
            self._add(found)
        for tally in self.groups["model"].values():
            self.total.kinds += tally.kinds
            self.total.seconds += tally.seconds
        self.drafts = self._shapes.drafts(taken_names=source.settings[0].known_rules.names)

    def _add(self, found: _Examined) -> None:
        for group, name in zip(self.groups.values(), found.groups, strict=True):
            group[name].kinds[found.diagnosis] += 1
            if found.seconds is not None:
                group[name].seconds[found.seconds] += 1
        for pair in found.counts:  # `update` costs more for so few
            self._counts[pair] += 1
        if found.label:
            file, wants_calls, fault = found.label
            self.score.add(wants_calls, fault)
            self.scores[file].add(wants_calls, fault)
        if found.error and (found.error in self.errors or len(self.errors) < _MOST_ERRORS):
            self.errors[found.error] += 1
        if found.unknown:
            self._shapes.add(found.unknown)
        if found.footprint:
            conversation = self._grouper.add(found.footprint).conversation
            self.conversations.add(conversation)
            if found.shown:
                found.shown.row["conversation"] = conversation
        if found.shown:
            self.examples.add(found.shown)

    def counts(self, table: str) -> Counter[str]:
        return Counter({name: count for (own, name), count in self._counts.most_common() if own == table})

    def figures(self) -> dict[str, Json]:
        by_file = {file: score.figures() for file, score in self.scores.items()}
        other = self.counts("other")
        outcomes = self.counts("outcomes")
        return {
            **self.total.figures(),
            "heuristics": HEURISTICS,
            **{f"by_{by}": {name: t.figures() for name, t in group.items()} for by, group in self.groups.items()},
            **{table: self.counts(table) for table in ("rules", "repairs", "refusals", "rows")},
            "outcomes": {name: outcomes[name] for name in OutcomeName if outcomes[name]},
            "calls": {word: self.counts("calls")[word] for word in CallCounts._fields},
            "conversations": len(self.conversations),
            "unknown_syntaxes": [asdict(draft) for draft in self.drafts],
            "engine_calls_mended": other["mended"],
            "mendable_edits": other["edits"],
            "labels": self.score.figures() | {"by_file": by_file} if by_file else None,
            "recorded": {"replies": other["recorded"], "differing": self.total.by("flags")[DIFFERS]},
            **self.source.figures(),
            "examples": self.examples.kept,
        }
