"""Which form a model gets, and why. The same evidence always gives the same form, so a restart changes no prompt."""

import re
from dataclasses import dataclass
from functools import lru_cache

from callmend.adapters.engines.forms import FORMS, GENERAL, Form
from callmend.parsers import Habit

# The tokens to look for in a model's tokenizer.
TELLING_TOKENS = tuple(dict.fromkeys(token for form in FORMS for token in form.tokens))

# What chat templates put around a turn. Only the first kind never occurs in ordinary text.
_SPECIAL_TOKEN = r"<[|｜][^<>\s]{1,40}[|｜]>|<(?:start|end)_of_turn>"
_TURN_MARKER = re.compile(rf"{_SPECIAL_TOKEN}|<\|\w+>|<\w+\|>|</s>|<eos>|\[/?INST\]")


@dataclass(frozen=True)
class Evidence:
    """What the engine says of a model.

    `metadata` holds the names in the model's file, and `tokens` those of `TELLING_TOKENS` that its tokenizer has.
    `template` is its chat template, with the tokens that end a reply. `hides_calls` says that the engine consumes the
    model's own call markers even in a request without tools.
    """

    metadata: str = ""
    tokens: frozenset[str] = frozenset()
    template: str = ""
    hides_calls: bool = False


@dataclass(frozen=True)
class Prompting:
    """A model's form, the reason for it, and a pattern for the markers that would end a turn in its prompt."""

    form: Form = GENERAL
    why: str = "nothing tells its family"
    turn_markers: str = _SPECIAL_TOKEN


@lru_cache(maxsize=256)
def prompting_for(evidence: Evidence, name: str, habit: Habit = frozenset(), setting: str = "auto") -> Prompting:
    """`habit` holds the rules by which the model's calls have come, where no prompt had asked for those."""
    form, why = _pick(evidence, name, habit, setting)
    markers = [re.escape(marker) for marker in sorted(set(_TURN_MARKER.findall(evidence.template)))]
    if not markers:
        likely = _TURN_MARKER.findall(" ".join(sorted(evidence.tokens) or form.tokens))
        markers = [_SPECIAL_TOKEN, *map(re.escape, likely)]
    return Prompting(form, why, "|".join(markers))


def _pick(evidence: Evidence, name: str, habit: Habit, setting: str) -> tuple[Form, str]:
    """Each kind of evidence narrows down the forms that the stronger kinds have left."""
    if named := next((form for form in FORMS if form.name == setting), None):
        return named, "the setting prompt_form names it"
    if evidence.hides_calls:
        return GENERAL, "the engine's parser would consume the model's own tags"
    left, reasons = [form for form in FORMS if form is not GENERAL], []
    for source, fitting in {
        "the engine's metadata": _named_in(evidence.metadata),
        "its tokenizer": [form for form in left if form.tokens and evidence.tokens.issuperset(form.tokens)],
        "its own calls": [form for form in left if form.rule in habit],
        "its name": _named_in(name),
    }.items():
        if 0 < len(narrowed := [form for form in left if form in fitting]) < len(left):
            left = narrowed
            reasons.append(source)
    return (left[0], "of " + " and ".join(reasons)) if reasons else (GENERAL, Prompting.why)


def _named_in(text: str) -> list[Form]:
    return [form for form in FORMS if form.family and re.search(form.family, text.lower().replace("_", "-"))]
