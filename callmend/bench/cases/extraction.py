"""Picks replies out of traces, and makes a labelled case of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from hashlib import blake2b

from callmend.adapters.wire.jsontext import Json, dumps
from callmend.bench.drafts.sightings import Sighting
from callmend.bench.replay.diagnosis import diagnose
from callmend.bench.replay.kinds import MARKS, Bucket, Flag
from callmend.bench.replay.replayed import Replayed, replay_reply, turn_outcome
from callmend.bench.traces import TraceReply
from callmend.bench.traces.formats.own import case_reply
from callmend.bench.traces.reply import UNSTATED
from callmend.proxy.telemetry.case import labelled_case
from callmend.proxy.telemetry.redaction import without_content, without_secrets
from callmend.turn.outcome import OutcomeName
from callmend.turn.values.policy import Policy

OUTCOMES = (*OutcomeName, *Bucket, *Flag, *MARKS)
Extracted = tuple[dict[str, Json], bool]  # a case, and whether the parser reads it as it did before redaction


@dataclass(frozen=True)
class Extraction:
    """A reply must meet one value of each criterion that has any. A row is a ground's id, or a line's number."""

    ids: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    rows: Sequence[str] = ()
    hides_content: bool = False
    keys: Sequence[str] = ()  # that are known to be secret

    def __call__(self, reply: TraceReply, policies: list[Policy]) -> Extracted | None:
        if not _fits(self.ids, reply.id, reply.id.partition("/")[0]):
            return None
        replayed = replay_reply(reply, policies[0])
        diagnosis, unknown, _ = diagnose(reply, replayed)
        outcome = turn_outcome(reply, replayed).name if reply.recorded else diagnosis.outcome or ""
        line = re.findall(r"^:(\d+)", reply.where.removeprefix(reply.file))
        rows = [verdict.row for verdict in replayed.verdicts]
        if _fits(self.outcomes, outcome, diagnosis.bucket, *diagnosis.flags) and _fits(self.rows, *line, *rows):
            return self._extracted(reply, replayed, unknown)
        return None

    def _extracted(self, reply: TraceReply, replayed: Replayed, unknown: Sighting | None) -> Extracted:
        policy = replayed.request.policy
        case = labelled_case(reply.request, reply.raw, replayed.decision, reply.habit)
        case = without_secrets(case | {"expected": reply.label or case["expected"]}, self.keys)
        if self.hides_content:
            case = without_content(case, policy.rules, unknown.shape if unknown else "")
        redacted = case_reply(case, "")
        if not reply.label:
            redacted = replace(redacted, label=None)
        again = replay_reply(redacted, policy)
        is_faithful = _reading(replayed, unknown) == _reading(again, diagnose(redacted, again).unknown)
        if not reply.label:
            case["expected"] = labelled_case({}, redacted.raw, again.decision)["expected"]
        name = reply.id or blake2b(dumps(case), digest_size=4).hexdigest()
        names = {"id": name, "model": reply.model, "kind": reply.category}
        return {key: value for key, value in names.items() if value != UNSTATED} | case, is_faithful


def _fits(globs: Sequence[str], *names: str) -> bool:
    return not globs or any(name == glob or fnmatchcase(name.lower(), glob.lower()) for glob in globs for name in names)


def _reading(replayed: Replayed, unknown: Sighting | None) -> Json:
    verdicts = [(verdict.rule, getattr(verdict, "reason", verdict.name)) for verdict in replayed.verdicts]
    return verdicts, replayed.fault, bool(unknown)
