"""Where a turn's record goes: one log line, the metrics, and the recording if there is one."""

import logging
from functools import reduce

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from callmend.adapters.jsontext import Json
from callmend.adapters.rewrite.workarounds import Workaround
from callmend.proxy.telemetry.record import TurnRecord
from callmend.proxy.telemetry.recording import Recorder, entry
from callmend.settings import Settings

log = logging.getLogger("callmend")

_SHORTEST_KEY = 8  # "none" and "ollama" stand in for keys, and are ordinary words in a prompt
_BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Telemetry:
    """No label comes from a request, so the number of series is bounded."""

    def __init__(self, settings: Settings) -> None:
        self._recorder = Recorder(settings.record) if settings.record else None
        self._keys = [key.get_secret_value() for key in (settings.api_key, settings.upstream_key) if key]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._turns = Counter("callmend_turns", "Chat turns", ["dialect", "outcome", "rule"], registry=registry)
        self._retries = Counter("callmend_second_chances", "Further engine requests", ["reason"], registry=registry)
        self._seconds = Histogram("callmend_turn_seconds", "Length of a turn", buckets=_BUCKETS, registry=registry)

    def note(self, record: TurnRecord, client_key: bytes) -> None:
        """Never fails the turn."""
        keys = [key for key in (client_key.decode("latin-1"), *self._keys) if len(key) >= _SHORTEST_KEY]
        try:
            self._count(record)
            _log(record, keys)
            if self._recorder:
                self._recorder.write(_blanked(entry(record), keys))
        except Exception:
            log.exception("a turn could not be noted")

    def _count(self, record: TurnRecord) -> None:
        self._turns.labels(record.client_api, record.outcome, next((call.rule for call in record.calls), "")).inc()
        self._seconds.observe(record.seconds)
        for reason in record.retries:
            self._retries.labels(reason).inc()


def _log(record: TurnRecord, keys: list[str]) -> None:
    calls = record.calls
    refusals = [refusal for verdict in record.verdicts.values() for refusal in verdict.refusals]
    is_in_prompt = record.request.tools and any(
        Workaround.NO_TOOLS in this.attempt.workarounds for this in record.attempts
    )
    facts = {
        "outcome": record.outcome,
        "rule": ",".join(dict.fromkeys(call.rule for call in calls)) or "-",
        "repairs": ",".join(dict.fromkeys(repair for call in calls for repair in call.repairs)),
        "refused": ",".join(dict.fromkeys(refusal.reason for refusal in refusals)),
        "tools": "prompt" if is_in_prompt else "",
        "retried": ",".join(record.retries),
        "status": record.failure and record.failure.status,
        "observed": record.observes and "yes",
    }
    line = " ".join(f"{name}={value}" for name, value in facts.items() if value)
    log.info("model=%r api=%s %s time=%.2fs", record.request.model[:100], record.client_api, line, record.seconds)
    details = [*(refusal.detail for refusal in refusals), record.failure.message if record.failure else ""]
    for detail in filter(None, details):
        log.debug("  %r", _blanked(detail, keys)[:500])


def _blanked(value: Json, keys: list[str]) -> Json:
    """The value with the keys taken out of its strings."""
    if isinstance(value, str):
        return reduce(lambda text, key: text.replace(key, "[key]"), keys, value)
    if keys and isinstance(value, dict):
        return {name: _blanked(item, keys) for name, item in value.items()}
    if keys and isinstance(value, list | tuple):
        return [_blanked(item, keys) for item in value]
    return value
