"""Runs two settings on the same replies, and measures what each rule contributes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json
from callmend.bench.replay.examples import ExampleKind, Examples, Shown, Wanted
from callmend.bench.replay.labels import is_same
from callmend.bench.replay.replayed import Replayed, replay_reply
from callmend.bench.replay.source import Advance, TraceSource
from callmend.bench.replay.summary import score_table, what_was_read
from callmend.bench.replay.tally import Score
from callmend.bench.report import Report, Table, counted
from callmend.bench.stats import paired_test
from callmend.bench.traces import TraceReply
from callmend.parsers import Rules
from callmend.turn.outcome import OutcomeName
from callmend.turn.values.policy import Policy

CHANGES = ("gained", "lost", "changed")
UNCHANGED = "unchanged"  # such a reply is listed only if it fails its label
_MEASURES = (*CHANGES, "better", "worse")
_BOTH = ""  # in place of a side's name, for what is counted of the pair


class _Compared(NamedTuple):
    counts: list[tuple[str, str]]  # a side or a rule, and a word to count for it
    labels: list[tuple[bool, str]]  # for each side: whether the reply's label wants calls, and what it finds wrong
    shown: Shown | None


def _change(before: Replayed, after: Replayed) -> str:
    """Say how the calls that can run have changed, or nothing if they have not."""
    if len(after.decision.calls) > len(before.decision.calls):
        return "gained"
    if len(after.decision.calls) < len(before.decision.calls):
        return "lost"
    is_same_result = is_same(after.calls, before.calls) and after.fault == before.fault
    return "" if is_same_result else "changed"


def _verdict(reply: TraceReply, before: Replayed, after: Replayed) -> str:
    """Say whether the change is for the better: by the label if there is one, and else more calls are better."""
    if reply.label:
        gain = bool(before.fault) - bool(after.fault)
    else:
        gain = len(after.decision.calls) - len(before.decision.calls)
    if not gain:
        return ""
    return "better" if gain > 0 else "worse"


def _badge(reply: TraceReply, change: str, verdict: str) -> str:
    """Say what changed between the sides. Only a label can say that it changed for the better or the worse."""
    if not change:
        return UNCHANGED
    return f"{change}, {verdict or 'still wrong'}" if reply.label else change


def _examine(wanted: Wanted, names: list[str], ablates: bool, reply: TraceReply, policies: list[Policy]) -> _Compared:
    readings = [replay_reply(reply, policy) for policy in policies]
    counts = list(_contributions(reply, policies[-1], readings[-1])) if ablates else []
    if len(readings) == 1:
        return _Compared(counts, [], None)

    before, after = readings
    change = _change(before, after)
    verdict = _verdict(reply, before, after)
    sides = dict(zip(names, readings, strict=True))
    counts += [(_BOTH, "replies"), (_BOTH, change), (_BOTH, verdict)]
    counts += [(name, side.outcome.name) for name, side in sides.items() if not reply.is_other_attempt]
    counts += [(name, "calls") for name, side in sides.items() if side.decision.calls]
    labels = [(bool(reply.label["calls"]), side.fault) for side in readings if reply.label]
    if not (change or after.fault):
        return _Compared(counts, labels, None)
    both_pass = reply.label and not (before.fault or after.fault)
    badge = change if both_pass else _badge(reply, change, verdict)
    kind = ExampleKind(badge, change or UNCHANGED, (verdict,) if verdict else ())
    return _Compared(counts, labels, wanted.shown(reply, sides, kind))


def _contributions(reply: TraceReply, policy: Policy, full: Replayed) -> Iterator[tuple[str, str]]:
    """Read the reply again without each rule that took part in it."""
    for rule in {verdict.rule for verdict in full.verdicts}.intersection(policy.rules.names):
        lesser = replay_reply(reply, replace(policy, rules=_without(policy.rules, rule)))
        yield from ((rule, word) for word in ("used", _change(lesser, full), _verdict(reply, lesser, full)))


@lru_cache(maxsize=256)
def _without(rules: Rules, rule: str) -> Rules:
    return rules.select(",".join((*rules.names, f"-{rule}")))


class Comparison:
    """Runs B against A, where the source has two settings. With `ablates`, it also leaves out each rule in turn."""

    def __init__(
        self, source: TraceSource, sides: tuple[str, str], ablates: bool, is_listed: bool, advance: Advance
    ) -> None:
        self.source = source
        self.sides = sides
        self.examples = Examples(is_listed)
        self.scores = {f"A ({sides[0]})": Score(), f"B ({sides[1]})": Score()}
        self.counts: Counter[tuple[str, str]] = Counter()
        found = source.findings(lambda: partial(_examine, self.examples.wanted(), [*self.scores], ablates), advance)
        for counts, labels, shown in found:
            self.counts.update(counts)
            for score, label in zip(self.scores.values(), labels, strict=False):
                score.add(*label)
            if shown:
                self.examples.add(shown)
        self.p_value = paired_test(self.count("better"), self.count("worse"))

    def count(self, word: str) -> int:
        """Count the replies that are `better` or `worse` on side B, or that have one of the CHANGES."""
        return self.counts[_BOTH, word]

    def figures(self) -> dict[str, Json]:
        found: dict[str, Json] = {word: self.count(word) for word in ("replies", *_MEASURES)}
        for key, side, (name, score) in zip("ab", self.sides, self.scores.items(), strict=True):
            found[key] = {
                "name": side,
                "replies_with_calls": self.counts[name, "calls"],
                "outcomes": {outcome: count for outcome in OutcomeName if (count := self.counts[name, outcome])},
                "labels": score.figures() if score.cases else None,
            }
        return found | {"p_value": self.p_value, "examples": self.examples.kept}

    def report(self) -> Report:
        wins = zip(self.scores, ("worse", "better"), strict=True)
        rows = [(name, self.counts[name, "calls"], self.count(won)) for name, won in wins]
        tables = [Table("Sides", ("Side", "Replies with calls", "Better on"), rows)]
        if any(score.cases for score in self.scores.values()):
            tables.append(score_table(self.scores))
        answer, *notes = self._sentences()
        return Report("callmend ab", answer, notes, tables, what_was_read(self.source))

    def ablation(self, rules: Iterable[str]) -> dict[str, dict[str, int]]:
        """Count what each of these rules, and any other that was used, contributes. The most needed comes first."""
        known = {*rules, *(rule for rule, word in self.counts if word == "used")}
        ranked = sorted(known, key=lambda rule: (-self.counts[rule, "better"], -self.counts[rule, "used"], rule))
        return {rule: {word: self.counts[rule, word] for word in ("used", *_MEASURES)} for rule in ranked}

    def _sentences(self) -> Iterator[str]:
        gained, lost, changed, better, worse = map(self.count, _MEASURES)
        replies = counted(self.count("replies"), "reply")
        a, b = self.scores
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
        if self.scores[a].cases < self.count("replies"):
            yield "Where a reply has no label, more calls count as better. Read the examples for false calls."


def describe_ablation(rules: dict[str, dict[str, int]]) -> tuple[str, Table]:
    rows: list[list[str | int]] = [[rule, *counts.values()] for rule, counts in rules.items() if counts["used"]]
    note = "Replies, with the rule against without it. Another rule may take over from one that is left out."
    if unused := len(rules) - len(rows):
        note += f" {counted(unused, 'rule')} met nothing to read."
    table = Table("What each rule contributes", ("Rule", "Used", *map(str.capitalize, _MEASURES)), rows, note)
    needed = [rule for rule, counts in rules.items() if counts["better"]]
    if not needed:
        return "No single rule is needed on these replies.", table
    loss = f"Without {needed[0]}, {counted(rules[needed[0]]['better'], 'reply')} would be worse."
    return f"{counted(len(needed), 'rule')} of {len(rules)} made a difference. {loss}", table
