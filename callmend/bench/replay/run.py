"""Replays traces through the proxy's own code, and counts what it finds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache

from callmend.adapters.edits.mend import REPAIR, mend_edit
from callmend.adapters.jsontext import Json, objects
from callmend.adapters.policy import Policy
from callmend.bench.replay.diagnosis import HEURISTICS, diagnose
from callmend.bench.replay.examples import Examples
from callmend.bench.replay.fallback_tools import FallbackTools
from callmend.bench.replay.labels import is_same
from callmend.bench.replay.listing import Listing, entry_of
from callmend.bench.replay.outcome import Outcome, outcome_of
from callmend.bench.replay.tally import Groups, Score, Tally
from callmend.bench.traces import Reading, TraceReply, Traces
from callmend.parsers import ENGINE
from callmend.settings import Settings

Advance = Callable[[float], None]
NOT_SALVAGEABLE = "not-salvageable"


class Source:
    """Replies with tools to call, each with its model's policy under each of `settings`."""

    def __init__(self, traces: Traces, tools: list[Json] | None, settings: Sequence[Settings]) -> None:
        self._traces = traces
        self._policies = lru_cache(maxsize=256)(lambda model: [each.policy(model) for each in settings])
        self.reading = Reading()
        self.toolbox = FallbackTools(traces, tools, self._policies(""))

    def replies(self, advance: Advance) -> Iterator[tuple[TraceReply, list[Policy]]]:
        for reply in self._traces.replies(self.reading, advance):
            self.toolbox.equip(reply)
            yield reply, self._policies(reply.model)

    def figures(self) -> dict[str, Json]:
        reading = vars(self.reading) | {"problems": [problem._asdict() for problem in self.reading.problems]}
        return {"estimate": "assumed" in self.toolbox.sources, "tools": self.toolbox.figures(), "read": reading}


class Summary:
    def __init__(self, source: Source, listing: Listing | None = None) -> None:
        self.listing = listing
        self.source = source
        self.total = Tally()
        self.groups = {name: Groups(Tally) for name in ("model", "category", "run")}
        self.score, self.scores = Score(), Groups(Score)
        self.rules: Counter[str] = Counter()
        self.repairs: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.engine_calls_mended = self.edits = self.recorded = self.differing = 0
        self.examples = Examples()

    def add(self, reply: TraceReply, policy: Policy) -> None:
        outcome = outcome_of(reply, policy)
        diagnosis, rules = diagnose(reply, outcome), [call.rule for call in outcome.salvaged]
        for tally in (self.total, *(group[getattr(reply, name)] for name, group in self.groups.items())):
            tally.add(reply, diagnosis, bool(rules))
        if reply.label:
            self.score.add(reply.label, outcome)
            self.scores[reply.file].add(reply.label, outcome)
        self._add_calls(outcome)
        if reply.error and (reply.error[:200] in self.errors or len(self.errors) < 100):
            self.errors[reply.error[:200]] += 1

        marks = {
            NOT_SALVAGEABLE: diagnosis.missed and not rules,
            "against-label": bool(outcome.fault),
            "mendable-edit": self._add_edits(reply, outcome),
            "differs-from-recording": self._add_recorded(reply, outcome),
        }
        flags = [*diagnosis.flags, *(mark for mark, is_set in marks.items() if is_set)]
        if self.listing:
            self.listing.add(entry_of(reply, diagnosis.bucket, flags, {"": outcome}))
        if self.examples.wants((diagnosis.bucket, *rules[:1], *flags)):
            self.examples.add(reply, diagnosis.bucket, flags, {"": outcome})

    def _add_calls(self, outcome: Outcome) -> None:
        for call in outcome.repaired.calls:
            if call.rule == ENGINE:
                self.engine_calls_mended += bool(call.repairs)
            else:
                self.rules[call.rule] += 1
            for repair in call.repairs:
                self.repairs[repair] += 1
        for refusal in outcome.repaired.refusals:
            self.refusals[refusal.reason] += 1

    def _add_edits(self, reply: TraceReply, outcome: Outcome) -> bool:
        tools, messages = reply.request["tools"], objects(reply.request.get("messages"))
        if len(messages) < 3:  # a call and its failure come first
            return False
        mended = sum(
            REPAIR in call.repairs or bool(mend_edit(call, tools, messages)) for call in outcome.repaired.calls
        )
        self.edits += mended
        return bool(mended)

    def _add_recorded(self, reply: TraceReply, outcome: Outcome) -> bool:
        if reply.sent is None:
            return False
        now = [[call.name, call.arguments] for call in outcome.repaired.calls]
        differs = not is_same(now, [[call.get("name"), call.get("arguments")] for call in reply.sent])
        self.recorded += 1
        self.differing += differs
        return differs

    def figures(self) -> dict[str, Json]:
        by_file = {file: score.figures() for file, score in self.scores.items()}
        return {
            **self.total.figures(),
            "heuristics": HEURISTICS,
            **{f"by_{by}": {name: t.figures() for name, t in group.items()} for by, group in self.groups.items()},
            "rules": dict(self.rules.most_common()),
            "repairs": dict(self.repairs.most_common()),
            "refusals": dict(self.refusals.most_common()),
            "engine_calls_mended": self.engine_calls_mended,
            "mendable_edits": self.edits,
            "labels": self.score.figures() | {"by_file": by_file} if by_file else None,
            "recorded": {"replies": self.recorded, "differing": self.differing},
            **self.source.figures(),
            "examples": [asdict(example) for example in self.examples.kept],
        }


def replay(
    traces: Traces,
    settings: Settings,
    tools: list[Json] | None = None,
    advance: Advance = lambda _: None,
    listing: Listing | None = None,
) -> Summary:
    """`tools` serve the replies whose trace has none. `advance` is told of the bytes read, out of `traces.size`."""
    summary = Summary(Source(traces, tools, [settings]), listing)
    for reply, (policy,) in summary.source.replies(advance):
        summary.add(reply, policy)
    return summary
