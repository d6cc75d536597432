"""Where a turn's story goes: one log line, the metrics, and the recording if there is one."""

import logging

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from callmend.adapters.quirks import Quirk
from callmend.proxy.recording import Recorder, entry
from callmend.proxy.story import Story
from callmend.settings import Settings

log = logging.getLogger("callmend")

_BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Journal:
    """No label comes from a request, so the number of series is bounded."""

    def __init__(self, settings: Settings) -> None:
        self._recorder = Recorder(settings.record) if settings.record else None
        self._keys = [key.get_secret_value().encode() for key in (settings.api_key, settings.upstream_key) if key]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._turns = Counter("callmend_turns", "Chat turns", ["dialect", "outcome", "rule"], registry=registry)
        self._retries = Counter("callmend_second_chances", "Further engine requests", ["reason"], registry=registry)
        self._seconds = Histogram("callmend_turn_seconds", "Length of a turn", buckets=_BUCKETS, registry=registry)

    def note(self, story: Story, client_key: bytes) -> None:
        """Never fails the turn."""
        try:
            self._count_and_log(story)
            if self._recorder:
                self._recorder.write(entry(story), [client_key, *self._keys])
        except Exception:
            log.exception("a turn could not be noted")

    def _count_and_log(self, story: Story) -> None:
        calls, outcome, seconds = story.calls, story.outcome, story.seconds
        self._turns.labels(story.dialect, outcome, calls[0].rule if calls else "").inc()
        self._seconds.observe(seconds)
        for reason in story.retries:
            self._retries.labels(reason).inc()

        refusals = [refusal for verdict in story.verdicts.values() for refusal in verdict.refusals]
        is_in_prompt = story.ask.tools and any(Quirk.NO_TOOLS in this.attempt.quirks for this in story.tries)
        facts = {
            "outcome": outcome,
            "rule": ",".join(dict.fromkeys(call.rule for call in calls)) or "-",
            "repairs": ",".join(dict.fromkeys(repair for call in calls for repair in call.repairs)),
            "refused": ",".join(dict.fromkeys(refusal.reason for refusal in refusals)),
            "tools": "prompt" if is_in_prompt else "",
            "retried": ",".join(story.retries),
            "status": story.failure and story.failure.status,
            "observed": story.observes and "yes",
        }
        line = " ".join(f"{name}={value}" for name, value in facts.items() if value)
        log.info("model=%r api=%s %s time=%.2fs", story.ask.model[:100], story.dialect, line, seconds)
        if log.isEnabledFor(logging.DEBUG):
            details = [*(refusal.detail for refusal in refusals), story.failure.message if story.failure else ""]
            for detail in filter(None, details):
                log.debug("  %r", detail[:500])
