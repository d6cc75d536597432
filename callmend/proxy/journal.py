"""Where a turn's story goes: one log line, the metrics, and the recording if there is one."""

import logging
from functools import reduce

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from callmend.adapters.jsontext import Json
from callmend.adapters.quirks import Quirk
from callmend.proxy.recording import Recorder, entry
from callmend.proxy.story import Story
from callmend.settings import Settings

log = logging.getLogger("callmend")

_SHORTEST_KEY = 8  # "none" and "ollama" stand in for keys, and are ordinary words in a prompt
_BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Journal:
    """No label comes from a request, so the number of series is bounded."""

    def __init__(self, settings: Settings) -> None:
        self._recorder = Recorder(settings.record) if settings.record else None
        self._keys = [key.get_secret_value() for key in (settings.api_key, settings.upstream_key) if key]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._turns = Counter("callmend_turns", "Chat turns", ["dialect", "outcome", "rule"], registry=registry)
        self._retries = Counter("callmend_second_chances", "Further engine requests", ["reason"], registry=registry)
        self._seconds = Histogram("callmend_turn_seconds", "Length of a turn", buckets=_BUCKETS, registry=registry)

    def note(self, story: Story, client_key: bytes) -> None:
        """Never fails the turn."""
        keys = [key for key in (client_key.decode("latin-1"), *self._keys) if len(key) >= _SHORTEST_KEY]
        try:
            self._count(story)
            _log(story, keys)
            if self._recorder:
                self._recorder.write(_blanked(entry(story), keys))
        except Exception:
            log.exception("a turn could not be noted")

    def _count(self, story: Story) -> None:
        self._turns.labels(story.dialect, story.outcome, next((call.rule for call in story.calls), "")).inc()
        self._seconds.observe(story.seconds)
        for reason in story.retries:
            self._retries.labels(reason).inc()


def _log(story: Story, keys: list[str]) -> None:
    calls = story.calls
    refusals = [refusal for verdict in story.verdicts.values() for refusal in verdict.refusals]
    is_in_prompt = story.ask.tools and any(Quirk.NO_TOOLS in this.attempt.quirks for this in story.tries)
    facts = {
        "outcome": story.outcome,
        "rule": ",".join(dict.fromkeys(call.rule for call in calls)) or "-",
        "repairs": ",".join(dict.fromkeys(repair for call in calls for repair in call.repairs)),
        "refused": ",".join(dict.fromkeys(refusal.reason for refusal in refusals)),
        "tools": "prompt" if is_in_prompt else "",
        "retried": ",".join(story.retries),
        "status": story.failure and story.failure.status,
        "observed": story.observes and "yes",
    }
    line = " ".join(f"{name}={value}" for name, value in facts.items() if value)
    log.info("model=%r api=%s %s time=%.2fs", story.ask.model[:100], story.dialect, line, story.seconds)
    details = [*(refusal.detail for refusal in refusals), story.failure.message if story.failure else ""]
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
