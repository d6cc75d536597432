"""Runs two settings on the same replies, and measures what each rule contributes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from callmend.adapters.wire.jsontext import Json
from callmend.bench.replay.examples import Examples, Shown, Wanted
from callmend.bench.replay.labels import is_same
from callmend.bench.replay.outcome import Outcome, outcome_of
from callmend.bench.replay.source import Advance, Source
from callmend.bench.replay.summary import score_table, what_was_read
from callmend.bench.replay.tally import Score
from callmend.bench.report import Report, Table, counted
from callmend.bench.stats import paired_test
from callmend.bench.traces import TraceReply
from callmend.parsers import Rules
from callmend.turn.values.policy import Policy

CHANGES = ("gained", "lost", "changed")
WRONG = "wrong"  # by its label, on both sides alike
_MEASURES = (*CHANGES, "better", "worse")
Counts = list[tuple[str, str]]  # a side or a rule, and a word to count for it


def _difference(reply: TraceReply, before: Outcome, after: Outcome) -> tuple[str, str]:
    """How the calls changed, and whether for the better: by the label if there is one, else more calls are better."""
    more = len(after.calls) - len(before.calls)
    is_changed = not is_same(after.calls, before.calls) or after.fault != before.fault
    change = "gained" if more > 0 else "lost" if more < 0 else "changed" if is_changed else ""
    gain = bool(before.fault) - bool(after.fault) if reply.label else more
    return change, "better" if gain > 0 else "worse" if gain < 0 else ""


def _examine(
    wanted: Wanted, names: list[str], ablates: bool, reply: TraceReply, policies: list[Policy]
) -> tuple[Counts, list[tuple[bool, str]], Shown | None]:
    """Also gives for each side whether the reply's label wants calls, and what it finds wrong."""
    outcomes = [outcome_of(reply, policy) for policy in policies]
    counts = list(_contributions(reply, policies[-1], outcomes[-1])) if ablates else []
    if len(outcomes) == 1:
        return counts, [], None
    change, verdict = _difference(reply, *outcomes)
    change, sides = change or WRONG * bool(outcomes[-1].fault), dict(zip(names, outcomes, strict=True))
    counts += [("", "replies"), ("", change), ("", verdict), *((name, "calls") for name in sides if sides[name].calls)]
    labels = [(bool(reply.label["calls"]), outcome.fault) for outcome in outcomes if reply.label]
    kind = verdict or change, change, (verdict,) * bool(verdict), ""
    return counts, labels, wanted.shown(reply, sides, kind) if change else None


def _contributions(reply: TraceReply, policy: Policy, full: Outcome) -> Iterator[tuple[str, str]]:
    """The reply is read again without each rule that took part in it."""
    for rule in {verdict.rule for verdict in full.verdicts}.intersection(policy.rules.names):
        lesser = outcome_of(reply, replace(policy, rules=_without(policy.rules, rule)))
        yield from ((rule, word) for word in ("used", *_difference(reply, lesser, full)))


@lru_cache(maxsize=256)
def _without(rules: Rules, rule: str) -> Rules:
    return rules.select(",".join((*rules.names, f"-{rule}")))


class Comparison:
    """Runs B against A, where the source has two settings. With `ablates`, it also leaves out each rule in turn."""

    def __init__(
        self, source: Source, sides: tuple[str, str], ablates: bool, is_listed: bool, advance: Advance
    ) -> None:
        self.source, self.sides, self.examples = source, sides, Examples(is_listed)
        self.scores = {f"A ({sides[0]})": Score(), f"B ({sides[1]})": Score()}
        self.counts: Counter[tuple[str, str]] = Counter()
        found = source.findings(lambda: partial(_examine, self.examples.wanted(), [*self.scores], ablates), advance)
        for counts, labels, shown in found:
            self.counts.update(counts)
            for score, label in zip(self.scores.values(), labels, strict=False):
                score.add(*label)
            if shown:
                self.examples.add(shown)
        self.p_value = paired_test(self.counts["", "better"], self.counts["", "worse"])

    def figures(self) -> dict[str, Json]:
        found: dict[str, Json] = {word: self.counts["", word] for word in ("replies", *_MEASURES)}
        for key, side, (name, score) in zip("ab", self.sides, self.scores.items(), strict=True):
            labels = score.figures() if score.cases else None
            found[key] = {"name": side, "replies_with_calls": self.counts[name, "calls"], "labels": labels}
        return found | {"p_value": self.p_value, "examples": self.examples.kept}

    def report(self) -> Report:
        wins = dict(zip(self.scores, ("worse", "better"), strict=True))
        rows = [(name, self.counts[name, "calls"], self.counts["", won]) for name, won in wins.items()]
        tables = [Table("Sides", ("Side", "Replies with calls", "Better on"), rows)]
        tables += [score_table(self.scores)] * any(score.cases for score in self.scores.values())
        answer, *notes = self._sentences()
        return Report("callmend ab", answer, notes, tables, what_was_read(self.source))

    def ablation(self, rules: Iterable[str]) -> dict[str, dict[str, int]]:
        """For these rules and any other that was used, the most needed first."""
        known = {*rules, *(rule for rule, word in self.counts if word == "used")}
        ranked = sorted(known, key=lambda rule: (-self.counts[rule, "better"], -self.counts[rule, "used"], rule))
        return {rule: {word: self.counts[rule, word] for word in ("used", *_MEASURES)} for rule in ranked}

    def _sentences(self) -> Iterator[str]:
        gained, lost, changed, better, worse = (self.counts["", word] for word in _MEASURES)
        replies, (a, b) = counted(self.counts["", "replies"], "reply"), self.scores
        if not gained + lost + changed:
            yield f"{a} and {b} give the same calls on {replies}."
            return
        verdict = f"{b} is better than {a}" if better > worse else f"{a} is better than {b}"
        verdict += "." if self.p_value < 0.05 else ", but by too little to tell from chance."
        yield f"Neither {a} nor {b} is better." if better == worse else verdict
        p_value = f"p = {self.p_value:.2g}" if self.p_value >= 1e-6 else "p < 0.000001"
        yield (
            f"Of {replies}, B is better than A on {better:,} and worse on {worse:,} (exact paired test, {p_value}). "
            f"B gained calls in {gained:,}, lost calls in {lost:,} and changed them in {changed:,}."
        )
        if self.scores[a].cases < self.counts["", "replies"]:
            yield "Where a reply has no label, more calls count as better. Read the examples for false calls."


def describe_ablation(rules: dict[str, dict[str, int]]) -> tuple[str, Table]:
    rows: list[list[str | int]] = [[rule, *row.values()] for rule, row in rules.items() if row["used"]]
    note = "Replies, with the rule against without it. Another rule may take over from one that is left out."
    note += f" {counted(len(rules) - len(rows), 'rule')} met nothing to read." * (len(rows) < len(rules))
    table = Table("What each rule contributes", ("Rule", "Used", *map(str.capitalize, _MEASURES)), rows, note)
    if not (needed := [rule for rule, row in rules.items() if row["better"]]):
        return "No single rule is needed on these replies.", table
    loss = f"Without {needed[0]}, {counted(rules[needed[0]]['better'], 'reply')} would be worse."
    return f"{counted(len(needed), 'rule')} of {len(rules)} made a difference. {loss}", table
