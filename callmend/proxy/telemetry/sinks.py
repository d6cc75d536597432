"""Where a turn's record goes: one log line, the metrics, and the recording and the inspector if they are on."""

import asyncio
import collections
import logging

from cachetools import LRUCache
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from callmend.parsers import ENGINE
from callmend.proxy.telemetry.keys import blanked, spellings
from callmend.proxy.telemetry.recent import RecentTurns
from callmend.proxy.telemetry.record import TurnRecord
from callmend.proxy.telemetry.recording import Recorder, entry
from callmend.settings import Settings
from callmend.turn.outcome import Outcome

log = logging.getLogger("callmend")

_BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_NOUNS = {
    "turns": "turn{s}",
    "recovered": "call{s} recovered",
    "repaired": "call{s} repaired",
    "failed": "call{s} failed",
    "second_chances": "second chance{s}",
    "errors": "error{s}",
}


class Totals(collections.Counter[str]):
    """Counts what `_NOUNS` names, since the start."""

    def __str__(self) -> str:
        if not self["turns"]:
            return "no turns"
        turns, *rest = [self._counted(name) for name in _NOUNS if self[name]]
        return f"{turns}: {', '.join(rest) or 'nothing was mended'}"

    def _counted(self, name: str) -> str:
        noun = _NOUNS[name].format(s="s" if self[name] > 1 else "")
        return f"{self[name]:,} {noun}"


class Telemetry:
    """No label comes from a request, so the number of series is bounded."""

    def __init__(self, settings: Settings, recent: RecentTurns | None = None) -> None:
        self.totals = Totals(dict.fromkeys(_NOUNS, 0))
        self._recent = recent
        self._warned: LRUCache[int, bool] = LRUCache(256)
        self._recorder = Recorder(settings.record, settings.max_record_bytes) if settings.record else None
        self._keys = settings.secrets
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._turns = Counter("callmend_turns", "Chat turns", ["dialect", "outcome", "rule"], registry=registry)
        self._calls = Counter("callmend_calls", "Calls that needed help", ["result"], registry=registry)
        self._retries = Counter("callmend_second_chances", "Further engine requests", ["reason"], registry=registry)
        self._seconds = Histogram("callmend_turn_seconds", "Length of a turn", buckets=_BUCKETS, registry=registry)

    def begin(self, record: TurnRecord, client_key: bytes) -> None:
        record.keys = spellings(client_key.decode("latin-1"), *self._keys)
        if self._recent:
            self._recent.running[record.id] = record

    def note(self, record: TurnRecord) -> str:
        """Report a turn that has ended, and return the name of its outcome. A fault here never fails the turn."""
        try:
            outcome = record.outcome()
            retries = [attempt.plan.reason for attempt in record.attempts if attempt.plan.reason]
            self._count(record, outcome, retries)
            _log(record, outcome, retries)
            if self._recorder:
                self._recorder.write(blanked(entry(record, outcome), record.keys))
            if self._recent:
                asyncio.get_running_loop().call_soon(self._recent.keep, record, outcome)  # after the last byte
        except Exception:
            log.exception("a turn could not be noted")
            return ""
        return outcome.name

    def warn_once(self, message: str) -> None:
        if hash(message) not in self._warned:
            log.warning("%s", message)
        self._warned[hash(message)] = True

    def _count(self, record: TurnRecord, outcome: Outcome, retries: list[str]) -> None:
        counts = {word: count for word, count in outcome.counts._asdict().items() if count}
        self.totals.update(counts, turns=1, second_chances=len(retries), errors=int(bool(record.failure)))
        first_rule = next((call.rule for call in record.calls), "")
        self._turns.labels(record.client_api, outcome.name, first_rule).inc()
        self._seconds.observe(record.seconds)
        for word, count in counts.items():
            self._calls.labels(word).inc(count)
        for reason in retries:
            self._retries.labels(reason).inc()


def _log(record: TurnRecord, outcome: Outcome, retries: list[str]) -> None:
    calls = record.calls
    refusals = record.refusals
    modes = (attempt.plan.tools_mode for attempt in record.attempts if record.request.tools)
    grounds = [call.row for call in calls] + [refusal.row for refusal in refusals]
    facts = {
        "outcome": outcome.name,
        "rule": ",".join(dict.fromkeys(call.rule for call in calls)) or "-",
        "repairs": ",".join(dict.fromkeys(repair for call in calls for repair in call.repairs)),
        "failed": outcome.counts.failed,
        "refused": ",".join(dict.fromkeys(refusal.reason for refusal in refusals)),
        "row": ",".join(dict.fromkeys(ground for ground in grounds if ground not in ("", ENGINE))),
        "tools": ",".join(dict.fromkeys(mode for mode in modes if mode != "native")),
        "retried": ",".join(retries),
        "status": record.failure and record.failure.status,
        "observed": record.observes and "yes",
    }
    line = " ".join(f"{name}={value}" for name, value in facts.items() if value)
    log.info(
        'turn=%s model=%r api=%s %s time=%.2fs why="%s"',
        *(record.id, record.request.model[:100], record.client_api, line, record.seconds, outcome.why),
    )
    details = [*(refusal.detail for refusal in refusals), record.failure.message if record.failure else ""]
    for detail in filter(None, details):
        log.debug("  %r", blanked(detail, record.keys)[:500])
