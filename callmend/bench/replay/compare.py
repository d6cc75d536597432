"""Runs two settings on the same replies, and measures what each rule contributes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace

from callmend.adapters.jsontext import Json
from callmend.adapters.policy import Policy
from callmend.bench.replay.examples import Examples
from callmend.bench.replay.labels import is_same
from callmend.bench.replay.listing import Listing, entry_of
from callmend.bench.replay.outcome import Outcome, outcome_of
from callmend.bench.replay.run import Source
from callmend.bench.replay.summary import score_table, source_notes
from callmend.bench.replay.tally import Score
from callmend.bench.report import Report, Table, counted
from callmend.bench.stats import paired_test
from callmend.bench.traces import TraceReply
from callmend.parsers import Rules

CHANGES = ("gained", "lost", "changed")
_VERDICTS = ("better", "worse")


def _difference(reply: TraceReply, before: Outcome, after: Outcome) -> tuple[str, str]:
    """How the calls changed, and whether for the better: by the label if there is one, else more calls are better."""
    more = len(after.calls) - len(before.calls)
    is_changed = not is_same(after.calls, before.calls) or after.fault != before.fault
    change = "gained" if more > 0 else "lost" if more < 0 else "changed" if is_changed else ""
    gain = bool(before.fault) - bool(after.fault) if reply.label else more
    return change, "better" if gain > 0 else "worse" if gain < 0 else ""


@dataclass
class Comparison:
    """B against A. `sides` are their names."""

    source: Source
    sides: tuple[str, str]
    replies: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    with_calls: Counter[str] = field(default_factory=Counter)
    scores: dict[str, Score] = field(default_factory=lambda: {"A": Score(), "B": Score()})
    examples: Examples = field(default_factory=Examples)
    listing: Listing = field(default_factory=Listing)

    def add(self, reply: TraceReply, a: Policy, b: Policy) -> None:
        outcomes = {"A": outcome_of(reply, a), "B": outcome_of(reply, b)}
        self.replies += 1
        for side, outcome in outcomes.items():
            self.with_calls[side] += bool(outcome.calls)
            if reply.label:
                self.scores[side].add(reply.label, outcome)
        change, verdict = _difference(reply, *outcomes.values())
        self.counts.update((change, verdict))
        if change:
            self.listing.add(entry_of(reply, change, [verdict] if verdict else [], outcomes))
        if change and self.examples.wants((change, verdict)):
            self.examples.add(reply, change, [verdict] if verdict else [], {f"{k}: ": v for k, v in outcomes.items()})

    @property
    def p_value(self) -> float:
        return paired_test(self.counts["better"], self.counts["worse"])

    def figures(self) -> dict[str, Json]:
        sides = {
            side.lower(): {"name": name, "replies_with_calls": self.with_calls[side]}
            | {"labels": score.figures() if score.cases else None}
            for (side, score), name in zip(self.scores.items(), self.sides, strict=True)
        }
        counts = {name: self.counts[name] for name in (*CHANGES, *_VERDICTS)}
        examples = [asdict(example) for example in self.examples.kept]
        return {"replies": self.replies, **counts, "p_value": self.p_value, **sides, "examples": examples}

    def report(self) -> Report:
        rows = [(side, name, self.with_calls[side]) for side, name in zip("AB", self.sides, strict=True)]
        tables = [Table("Sides", ("Side", "Rules or settings", "Replies with calls"), rows)]
        tables += [score_table(self.scores)] if self.scores["A"].cases else []
        answer, *notes = self._sentences()
        return Report("callmend ab", answer, notes, tables, {}, self.examples.kept, self.listing.blocks())

    def _sentences(self) -> Iterator[str]:
        gained, lost, changed, better, worse = (self.counts[name] for name in (*CHANGES, *_VERDICTS))
        replies = counted(self.replies, "reply")
        if not gained + lost + changed:
            yield f"A and B give the same calls on {replies}."
        else:
            yield f"Of {replies}, B is better than A on {better:,} and worse on {worse:,}."
            p_value = f"p = {self.p_value:.2g}" if self.p_value >= 1e-6 else "p < 0.000001"
            chance = "unlikely to be chance" if self.p_value < 0.05 else "too little to tell from chance"
            yield (
                f"B gained calls in {counted(gained, 'reply')}, lost calls in {lost:,} and changed them in "
                f"{changed:,}. The difference is {chance} (exact paired test, {p_value})."
            )
            if self.scores["A"].cases < self.replies:
                yield "Where a reply has no label, more calls count as better. Read the examples for false calls."
        yield from source_notes(self.source)


class Ablation:
    """What would happen without each rule. A reply is run again only for the rules that took part in it."""

    def __init__(self) -> None:
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._lesser: dict[tuple[tuple[str, ...], str], Rules] = {}
        self._names: set[tuple[str, ...]] = set()

    def add(self, reply: TraceReply, policy: Policy) -> None:
        full, names = outcome_of(reply, policy), policy.rules.names
        self._names.add(names)
        for rule in {verdict.rule for verdict in full.verdicts}.intersection(names):
            if (names, rule) not in self._lesser:
                self._lesser[names, rule] = policy.rules.select(",".join((*names, f"-{rule}")))
            lesser = outcome_of(reply, replace(policy, rules=self._lesser[names, rule]))
            self._counts[rule].update(("used", *_difference(reply, lesser, full)))

    def figures(self) -> dict[str, dict[str, int]]:
        rules = sorted(
            set().union(*self._names), key=lambda r: (-self._counts[r]["better"], -self._counts[r]["used"], r)
        )
        return {rule: {name: self._counts[rule][name] for name in ("used", *CHANGES, *_VERDICTS)} for rule in rules}

    def answer(self) -> str:
        needed = [(rule, counts["better"]) for rule, counts in self.figures().items() if counts["better"]]
        if not needed:
            return "No single rule is needed on these replies."
        return (
            f"{counted(len(needed), 'rule')} of {len(self.figures())} made a difference. "
            f"Without {needed[0][0]}, {counted(needed[0][1], 'reply')} would be worse."
        )

    def table(self) -> Table:
        figures = self.figures()
        rows: list[list[str | int]] = [[rule, *row.values()] for rule, row in figures.items() if row["used"]]
        note = "Replies, with the rule against without it. Another rule may take over from one that is left out."
        note += f" {counted(len(figures) - len(rows), 'rule')} met nothing to read." * (len(rows) < len(figures))
        columns = ("Rule", *(name.capitalize() for name in ("used", *CHANGES, *_VERDICTS)))
        return Table("What each rule contributes", columns, rows, note)
