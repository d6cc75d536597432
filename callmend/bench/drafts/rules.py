"""Groups calls in unknown syntaxes by their shape, and drafts a rule for each shape that one can read exactly."""

import json
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, count

from callmend.adapters.wire.jsontext import Json
from callmend.bench.drafts.guesses import guesses
from callmend.bench.drafts.sightings import Sighting
from callmend.parsers import Call, Refusal, RuleError, Rules
from callmend.turn.gate import decide
from callmend.turn.values import Output, Request
from callmend.turn.values.policy import Policy

_MOST_SHAPES = 200
_MOST_SAMPLES = 3  # of a shape, to guess from
_CLOSING_TAG = re.compile(r"([<\[{])/([\w.-]+)[>\]}]")


@dataclass(frozen=True)
class Draft:
    """A shape, and the rule that reads `read` of its `count` replies and misreads none. `rule` may be empty."""

    shape: str
    count: int
    where: str
    sample: str
    name: str = ""
    rule: str = ""
    read: int = 0


class Shapes:
    """Collects sightings. Replies with the same text are kept once, with their count."""

    def __init__(self) -> None:
        self._sightings: dict[str, dict[str, Sighting]] = {}
        self._repeats: Counter[str] = Counter()

    def add(self, seen: Sighting) -> None:
        if seen.shape in self._sightings or len(self._sightings) < _MOST_SHAPES:
            self._sightings.setdefault(seen.shape, {}).setdefault(seen.answer, seen)
            self._repeats[seen.answer] += 1

    def drafts(self, taken_names: Collection[str]) -> list[Draft]:
        """Draft a rule for each shape, the commonest first."""
        drafts = [self._draft(list(alike.values()), taken_names) for alike in self._sightings.values()]
        return sorted(drafts, key=lambda draft: -draft.count)

    def _draft(self, alike: list[Sighting], taken_names: Collection[str]) -> Draft:
        """Try each guess on every reply of the shape, and keep the one that reads most."""
        samples = sorted(alike, key=lambda seen: not seen.separator)[:_MOST_SAMPLES]  # a second key shows more
        total = sum(self._repeats[seen.answer] for seen in alike)
        best = Draft(samples[0].shape, total, samples[0].where, samples[0].call)
        for guess in chain.from_iterable(map(guesses, samples)):
            name = _name(guess, taken_names)
            rule = _table({"name": name} | guess)
            read = sum(self._repeats[seen.answer] for seen in _read_exactly(rule, name, alike))
            if read > best.read:
                best = Draft(best.shape, total, best.where, best.sample, name, rule, read)
            if read == total:
                break
        return best


def _name(guess: dict[str, str], taken_names: Collection[str]) -> str:
    """Name a draft after its content, so that the drafts of different runs can be loaded together."""
    name = "draft-" + blake2b(json.dumps(guess).encode(), digest_size=3).hexdigest()
    numbered = (f"{name}-{number}" for number in count(2))
    return next(each for each in chain([name], numbered) if each not in taken_names)


def _table(keys: dict[str, str]) -> str:
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items()]
    return "[[rule]]\n" + "".join(lines)


def _read_exactly(rule: str, name: str, alike: list[Sighting]) -> list[Sighting]:
    """List the sightings that the rule reads. There are none if it does not load, or if it misreads even one."""
    try:
        policy = Policy(Rules.builtin().with_file(rule, name))
    except RuleError:
        return []
    read = []
    for seen in alike:
        decision = decide(Request({"tools": seen.tools}, policy), Output(seen.answer))
        # A call that the schema happens to refuse shows a misreading just as well.
        verdicts: list[Call | Refusal] = [*decision.calls, *decision.refusals]
        arguments = [verdict.arguments for verdict in verdicts if verdict.rule == name and verdict.arguments]
        if arguments and _is_misread(arguments, seen):
            return []
        if any(call.rule == name for call in decision.calls):
            read.append(seen)
    return read


def _is_misread(arguments: list[dict[str, Json]], seen: Sighting) -> bool:
    """Say whether a key of the text became no argument, or a piece of the syntax ended up in a value."""
    keys = {key.lower() for each in arguments for key in each}
    if not keys.issuperset(map(str.lower, seen.keys)):
        return True
    values = [value for each in arguments for value in each.values() if isinstance(value, str)]
    return any(map(_holds_stray_closer, values))


def _holds_stray_closer(value: str) -> bool:
    """Say whether a value closes a tag that it did not open, as `C[/unit]` does."""
    return any(bracket + tag not in value for bracket, tag in _CLOSING_TAG.findall(value))
