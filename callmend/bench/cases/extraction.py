"""Picks replies out of traces, and makes a labelled case of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from hashlib import blake2b

from callmend.adapters.wire.jsontext import Json, dumps
from callmend.bench.replay.diagnosis import MARKS, Bucket, Flag, diagnose
from callmend.bench.replay.outcome import Outcome, outcome_of
from callmend.bench.replay.syntaxes import Sighting
from callmend.bench.traces import TraceReply
from callmend.bench.traces.formats.own import case_reply
from callmend.bench.traces.reply import UNSTATED
from callmend.proxy.telemetry.case import labelled_case
from callmend.proxy.telemetry.redaction import without_content, without_secrets
from callmend.turn.values.policy import Policy

LOGGED = ("recovered", "repaired", "native", "failed", "refused", "text", "error", "abandoned")
OUTCOMES = (*LOGGED, *Bucket, *Flag, *MARKS)
Extracted = tuple[dict[str, Json], bool]  # a case, and whether the parser reads it as it did before redaction


@dataclass(frozen=True)
class Extraction:
    """A reply must meet one value of each criterion that has any. A row is a decision row's id, or a line's number."""

    ids: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    models: Sequence[str] = ()
    rows: Sequence[str] = ()
    hides_content: bool = False
    keys: Sequence[str] = ()  # that are known to be secret

    def __call__(self, reply: TraceReply, policies: list[Policy]) -> Extracted | None:
        if not (_fits(self.ids, reply.id, reply.id.partition("/")[0]) and _fits(self.models, reply.model)):
            return None
        outcome = outcome_of(reply, policies[0])
        diagnosis, unknown = diagnose(reply, outcome)
        is_refused = bool(outcome.repaired.refusals) and not outcome.calls
        kinds = diagnosis.bucket, *diagnosis.flags, reply.logged, diagnosis.outcome, "refused" * is_refused
        line = re.findall(r"^:(\d+)", reply.where.removeprefix(reply.file))
        if _fits(self.outcomes, *kinds) and _fits(self.rows, *line, *(each.row for each in outcome.verdicts)):
            return self._extracted(reply, policies[0], outcome, unknown)
        return None

    def _extracted(self, reply: TraceReply, policy: Policy, outcome: Outcome, unknown: Sighting | None) -> Extracted:
        case = labelled_case(reply.request, reply.raw, outcome.repaired, reply.habit)
        case = without_secrets(case | {"expected": reply.label or case["expected"]}, self.keys)
        if self.hides_content:
            case = without_content(case, policy.rules, unknown.shape if unknown else "")
        redacted = case_reply(case, "")
        redacted = redacted if reply.label else replace(redacted, label=None)
        again = outcome_of(redacted, policy)
        is_faithful = _reading(outcome, unknown) == _reading(again, diagnose(redacted, again)[1])
        if not reply.label:
            case["expected"] = labelled_case({}, redacted.raw, again.repaired)["expected"]
        name = reply.id or blake2b(dumps(case), digest_size=4).hexdigest()
        names = {"id": name, "model": reply.model, "kind": reply.category}
        return {key: value for key, value in names.items() if value != UNSTATED} | case, is_faithful


def _fits(globs: Sequence[str], *names: str) -> bool:
    return not globs or any(name == glob or fnmatchcase(name.lower(), glob.lower()) for glob in globs for name in names)


def _reading(outcome: Outcome, unknown: Sighting | None) -> Json:
    verdicts = [(verdict.rule, getattr(verdict, "reason", verdict.name)) for verdict in outcome.verdicts]
    return verdicts, outcome.fault, bool(unknown)
