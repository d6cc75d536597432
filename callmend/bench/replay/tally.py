"""Running counts over replies."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from callmend.adapters.wire.jsontext import Json
from callmend.bench.replay.diagnosis import Diagnosis
from callmend.bench.replay.kinds import Bucket, Flag
from callmend.bench.replay.labels import CALL_FAULTS, FALSE_CALL
from callmend.bench.stats import median, wilson

_MOST_GROUPS = 200
T = TypeVar("T")


class Groups(dict[str, T], Generic[T]):
    """A tally for each name, up to a limit, since a trace may give every reply a name of its own."""

    def __init__(self, start: Callable[[], T]) -> None:
        self._start = start

    def __missing__(self, name: str) -> T:
        name = name if len(self) < _MOST_GROUPS else "(all others)"
        return self[name] if name in self else self.setdefault(name, self._start())


@dataclass
class Tally:
    """Replies by their diagnosis, of which there are few, and by their seconds to three digits."""

    kinds: Counter[Diagnosis] = field(default_factory=Counter)
    seconds: Counter[float] = field(default_factory=Counter)

    def count(self, quality: str) -> int:
        """Count the replies whose diagnosis has this attribute set."""
        return sum(count for kind, count in self.kinds.items() if getattr(kind, quality))

    @property
    def lost_share(self) -> float | None:
        """Return the share of lost calls among the replies that tried one, or None if none did."""
        tried = self.count("tried")
        return self.count("lost") / tried if tried else None

    def by(self, attribute: str, among: str = "") -> Counter[Any]:
        """Count replies by an attribute of their diagnosis, among those that have another one set."""
        counts: Counter[Any] = Counter()
        for kind, count in self.kinds.items():
            if not among or getattr(kind, among):
                counts.update(dict.fromkeys(kind.flags if attribute == "flags" else [getattr(kind, attribute)], count))
        return counts

    def figures(self) -> dict[str, Json]:
        buckets = self.by("bucket")
        flags = self.by("flags")
        return {
            "replies": self.kinds.total(),
            **{quality: self.count(quality) for quality in ("missed", "tried", "lost", "salvageable", "still_lost")},
            "lost_share": self.lost_share,
            "reasons": dict(self.by("reason", "lost").most_common()),
            "buckets": {bucket: buckets[bucket] for bucket in Bucket},
            "flags": {flag: flags[flag] for flag in Flag},
            "median_seconds": median(self.seconds),
        }


@dataclass
class Score:
    """Labelled replies. A reply passes when its calls and its text are both right."""

    cases: int = 0
    with_calls: int = 0
    recovered: int = 0
    faults: Counter[str] = field(default_factory=Counter)

    def add(self, wants_calls: bool, fault: str) -> None:
        self.cases += 1
        self.with_calls += wants_calls
        self.recovered += wants_calls and fault not in CALL_FAULTS
        if fault:
            self.faults[fault] += 1

    def shares(self) -> dict[str, tuple[int, int]]:
        return {
            "passed": (self.cases - self.faults.total(), self.cases),
            "recovered": (self.recovered, self.with_calls),
            "false_calls": (self.faults[FALSE_CALL], self.cases - self.with_calls),
        }

    def figures(self) -> dict[str, Json]:
        shares = {name: {"count": n, "of": of, "interval": wilson(n, of)} for name, (n, of) in self.shares().items()}
        return shares | {"faults": dict(self.faults)}
