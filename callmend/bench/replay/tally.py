"""Running counts over replies."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from callmend.adapters.jsontext import Json
from callmend.bench.replay.diagnosis import Bucket, Diagnosis, Flag
from callmend.bench.replay.labels import CALL_FAULTS, FALSE_CALL
from callmend.bench.stats import Median, wilson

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
    replies: int = 0
    missed: int = 0
    salvageable: int = 0
    buckets: Counter[Bucket] = field(default_factory=Counter)
    salvageable_in: Counter[Bucket] = field(default_factory=Counter)
    flags: Counter[Flag] = field(default_factory=Counter)
    seconds: Median = field(default_factory=Median)

    def add(self, diagnosis: Diagnosis, seconds: float | None) -> None:
        self.replies += 1
        self.missed += diagnosis.missed
        self.salvageable += diagnosis.salvageable
        self.buckets[diagnosis.bucket] += 1
        self.salvageable_in[diagnosis.bucket] += diagnosis.salvageable
        for flag in diagnosis.flags:
            self.flags[flag] += 1
        if seconds is not None:
            self.seconds.add(seconds)

    def figures(self) -> dict[str, Json]:
        return {
            "replies": self.replies,
            "missed": self.missed,
            "salvageable": self.salvageable,
            "buckets": {bucket: self.buckets[bucket] for bucket in Bucket},
            "flags": {flag: self.flags[flag] for flag in Flag},
            "median_seconds": self.seconds.value,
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
