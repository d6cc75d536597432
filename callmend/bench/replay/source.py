"""Calls a function for each reply of some traces, with its tools and its model's policies, on several cores."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

from callmend.adapters.wire.jsontext import Json
from callmend.bench.jobs import Workers, cores
from callmend.bench.replay.fallback_tools import Assumed, Names, NameSearch
from callmend.bench.report import counted, some
from callmend.bench.traces import FilePart, FileReading, Reading, TraceReply, Traces, fingerprint
from callmend.bench.traces.selection import Selection
from callmend.files import UserError
from callmend.settings import Settings
from callmend.turn.values.policy import Policy

T = TypeVar("T")
Advance = Callable[[float], None]
Examine = Callable[[TraceReply, list[Policy]], T]  # may run in another process, so it and its result must pickle
_LARGE = 2**21  # bytes, below which starting workers costs more than it gains
_MODELS_NAMED = 20


class _Worker:
    def __init__(self, settings: Sequence[Settings], tools: list[Json] | None) -> None:
        self._settings = settings
        self.tools = tools
        self.policies = lru_cache(256)(lambda model: [each.policy(model) for each in settings])

    def __reduce__(self) -> tuple[Any, ...]:
        """Have a worker load its own rules, since rules do not pickle."""
        return _Worker, ([Settings(**each.model_dump(exclude_unset=True)) for each in self._settings], self.tools)

    @cached_property
    def search(self) -> NameSearch:
        return NameSearch(self.policies(""))


class _Examined(NamedTuple):
    """One reply. It has either an `objection` of the selection's, or a `finding`."""

    format: str
    fingerprint: int | None
    model: str
    objection: str
    tools_from: str = ""
    finding: Any = None


@dataclass(frozen=True)
class _Examination:
    part: FilePart
    examine: Examine[Any]
    selection: Selection
    assumed: Assumed | None

    def __call__(self, worker: _Worker) -> tuple[FileReading, list[_Examined]] | None:
        """Examine each reply of the part, or return None if tools have to be assumed first."""
        account, replies = self.part.read()
        if not (worker.tools or self.assumed or all("tools" in reply.body for reply in replies)):
            return None
        return account, [self._examined(reply, worker) for reply in replies]

    def _examined(self, reply: TraceReply, worker: _Worker) -> _Examined:
        known = reply.format, fingerprint(reply), reply.model
        if objection := self.selection.objection(reply):
            return _Examined(*known, objection)
        if "tools" in reply.body:
            tools_from = "trace"
        elif self.assumed:
            tools_from = "assumed"
            reply.body = reply.body | {"tools": self.assumed.tools_for(reply)}
        else:
            tools_from = "file"
            reply.body = reply.body | {"tools": worker.tools}
        return _Examined(*known, "", tools_from, self.examine(reply, worker.policies(reply.model)))


@dataclass(frozen=True)
class _Search:
    part: FilePart

    def __call__(self, worker: _Worker) -> Names:
        _, replies = self.part.read()
        return worker.search.names_in(reply for reply in replies if "tools" not in reply.body)


class TraceSource:
    """`tools` serve the replies whose trace has none. With no number of `jobs`, a large input gets every core."""

    def __init__(
        self,
        traces: Traces,
        tools: list[Json] | None,
        settings: Sequence[Settings],
        jobs: int | None = 1,
        selection: Selection | None = None,
    ) -> None:
        self._traces = traces
        self._worker = _Worker(settings, tools)
        self._jobs = jobs or (cores() if traces.unpacked_size > _LARGE else 1)
        self._selection = selection or Selection()
        self._models_left_out: set[str] = set()
        self.settings = settings
        self.reading = Reading()
        self.reading.unopened = traces.unopened
        self.origins: Counter[str] = Counter()  # replies, by where their tools came from
        self.left_out: Counter[str] = Counter()  # replies, by the selection's objection
        self.assumed: Assumed | None = None

    def findings(self, examiner: Callable[[], Examine[T]], advance: Advance = lambda _: None) -> Iterator[T]:
        """Yield a finding for each chosen reply, in order. `advance` is told of the work done, out of `traces.size`."""
        with Workers(self._jobs, self._worker) as workers:
            tasks = (_Examination(part, examiner(), self._selection, self.assumed) for part in self._traces.parts())
            for task, result in workers.results(tasks):
                if result is None:
                    self.assumed = self.assumed or Assumed.of(self._names(workers, advance))
                    ((_, result),) = workers.results([replace(task, assumed=self.assumed)])
                yield from self._counted(*result)
                advance(task.part.size / (2 if self.assumed else 1))
        self.reading.finish()
        if not self.origins:
            models = some(sorted(self._models_left_out), _MODELS_NAMED)
            raise UserError(f"No reply is left. {self.what_was_left_out()} Their models are: {models}.")

    def _counted(self, account: FileReading, examined: list[_Examined]) -> Iterator[Any]:
        self.reading.add(account)
        for reply in examined:
            if not self.reading.counts(account.name, reply.format, reply.fingerprint):
                continue
            if reply.objection:
                self.left_out[reply.objection] += 1
                self._models_left_out.add(reply.model)
            else:
                self.origins[reply.tools_from] += 1
                yield reply.finding

    def _names(self, workers: Workers[_Worker], advance: Advance) -> Iterator[Names]:
        """Search all the traces for names of tools, in a pass of its own, since one may show only in a later reply."""
        for task, names in workers.results(map(_Search, self._traces.parts())):
            advance(task.part.size / 2)
            yield names

    @property
    def is_estimate(self) -> bool:
        return "assumed" in self.origins

    def what_was_left_out(self) -> str:
        return " ".join(f"Left out {counted(count, 'reply')} {why}." for why, count in self.left_out.items())

    def figures(self) -> dict[str, Json]:
        tools = {"replies_by_source": dict(self.origins), "assumed": list(self.assumed.names if self.assumed else ())}
        read = self.reading.figures() | {"left_out": self.left_out.total()}
        return {"estimate": self.is_estimate, "tools": tools, "read": read}
