"""Calls a function for each reply of some traces, with its tools and its model's policies, on several cores."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from callmend.adapters.wire.jsontext import Json
from callmend.bench.jobs import Workers, cores
from callmend.bench.replay.fallback_tools import Assumed, Names, NameSearch
from callmend.bench.traces import FileReading, Part, Reading, TraceReply, Traces, fingerprint
from callmend.settings import Settings
from callmend.turn.values.policy import Policy

T = TypeVar("T")
Advance = Callable[[float], None]
Examine = Callable[[TraceReply, list[Policy]], T]  # may run in another process, so it and its result must pickle
_LARGE = 2**21  # bytes, below which starting workers costs more than it gains


class _Worker:
    def __init__(self, settings: Sequence[Settings], tools: list[Json] | None) -> None:
        self._settings, self.tools = settings, tools
        self.policies = lru_cache(256)(lambda model: [each.policy(model) for each in settings])

    def __reduce__(self) -> tuple[Any, ...]:
        """Rules do not pickle, so a worker loads its own."""
        return _Worker, ([Settings(**each.model_dump(exclude_unset=True)) for each in self._settings], self.tools)

    @cached_property
    def search(self) -> NameSearch:
        return NameSearch(self.policies(""))


@dataclass(frozen=True)
class _Examination:
    part: Part
    examine: Examine[Any]
    assumed: Assumed | None

    def __call__(self, worker: _Worker) -> tuple[FileReading, list[tuple[str, int | None, str, Any]]] | None:
        """For each reply: its format, its fingerprint, where its tools came from, and the finding.

        None if tools have to be assumed first.
        """
        account, replies = self.part.read()
        if not (worker.tools or self.assumed or all("tools" in reply.request for reply in replies)):
            return None
        found = []
        for reply in replies:
            origin = "trace" if "tools" in reply.request else "file" if worker.tools else "assumed"
            if origin != "trace":
                tools = self.assumed.tools_for(reply) if self.assumed else worker.tools
                reply.request = reply.request | {"tools": tools}
            found.append((reply.format, fingerprint(reply), origin, self.examine(reply, worker.policies(reply.model))))
        return account, found


@dataclass(frozen=True)
class _Search:
    part: Part

    def __call__(self, worker: _Worker) -> Names:
        return worker.search.names_in(reply for reply in self.part.read()[1] if "tools" not in reply.request)


class Source:
    """`tools` serve the replies whose trace has none. With no number of `jobs`, a large input gets every core."""

    def __init__(
        self, traces: Traces, tools: list[Json] | None, settings: Sequence[Settings], jobs: int | None = 1
    ) -> None:
        self._traces, self._worker = traces, _Worker(settings, tools)
        self._jobs = jobs or (cores() if traces.unpacked_size > _LARGE else 1)
        self.reading = Reading()
        self.origins: Counter[str] = Counter()
        self.assumed: Assumed | None = None

    def findings(self, examiner: Callable[[], Examine[T]], advance: Advance = lambda _: None) -> Iterator[T]:
        """In the order of the traces. `advance` is told of the work done, out of `traces.size`."""
        with Workers(self._jobs, self._worker) as workers:
            tasks = (_Examination(part, examiner(), self.assumed) for part in self._traces.parts())
            for task, result in workers.results(tasks):
                if result is None:
                    self.assumed = self.assumed or Assumed.of(self._names(workers, advance))
                    ((_, result),) = workers.results([replace(task, assumed=self.assumed)])
                account, found = result
                self.reading.add(account)
                for known, mark, origin, finding in found:
                    if self.reading.counts(account.name, known, mark):
                        self.origins[origin] += 1
                        yield finding
                advance(task.part.size / (2 if self.assumed else 1))
        self.reading.finish()

    def _names(self, workers: Workers[_Worker], advance: Advance) -> Iterator[Names]:
        """A separate pass over all the traces, since a tool's name may show only in a later reply."""
        for task, names in workers.results(map(_Search, self._traces.parts())):
            advance(task.part.size / 2)
            yield names

    @property
    def is_estimate(self) -> bool:
        return "assumed" in self.origins

    def figures(self) -> dict[str, Json]:
        tools = {"replies_by_source": dict(self.origins), "assumed": list(self.assumed.names if self.assumed else ())}
        return {"estimate": self.is_estimate, "tools": tools, "read": self.reading.figures()}
