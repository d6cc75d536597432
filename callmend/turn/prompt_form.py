"""Choosing a model's prompt form. The same evidence always gives the same form, so a restart changes no prompt."""

import re
from functools import lru_cache

from callmend.adapters.engines.evidence import SPECIAL_TOKEN, Evidence, Prompting
from callmend.adapters.engines.forms import FORMS, GENERAL, Form
from callmend.parsers import Habit

_BY_NAME = {form.name: form for form in FORMS}

# What chat templates put around a turn.
_TURN_MARKER = re.compile(
    rf"""
      {SPECIAL_TOKEN}     # <|im_end|>
    | <\|\w+> | <\w+\|>   # <|turn> and <turn|>
    | </s> | <eos>
    | \[/?INST\]          # [INST] and [/INST]
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=256)
def prompting_for(evidence: Evidence, name: str, habit: Habit = frozenset(), setting: str = "auto") -> Prompting:
    """Choose the form for the model called `name`.

    `habit` holds the rules by which the model's calls have come, where no prompt had asked for those.
    """
    form, why = _choose(evidence, name, habit, setting)
    return Prompting(form, why, _turn_markers(evidence, form))


def _choose(evidence: Evidence, name: str, habit: Habit, setting: str) -> tuple[Form, str]:
    if setting in _BY_NAME:
        return _BY_NAME[setting], "the setting prompt_form names it"
    if evidence.hides_calls:
        return GENERAL, "the engine's parser would consume the model's own tags"
    return _by_evidence(evidence, name, habit)


def _by_evidence(evidence: Evidence, name: str, habit: Habit) -> tuple[Form, str]:
    """Narrow the forms down by each kind of evidence in turn, from the strongest to the weakest."""
    left = _possible_forms(evidence, name)
    if not left:
        return GENERAL, "its tokenizer lacks the tokens of every other form"
    sources = [] if evidence.tokens is None else ["its tokenizer"]
    forms_by_source = {
        "the engine's metadata": _named_in(evidence.metadata),
        "its own calls": [form for form in FORMS if form.rule in habit],
        "its name": _named_in(name),
    }
    for source, forms in forms_by_source.items():
        narrowed = [form for form in left if form in forms]
        if narrowed and narrowed != left:
            left = narrowed
            sources.append(source)
    if not sources:
        return GENERAL, Prompting.why
    return left[0], "of " + " and ".join(sources)


def _possible_forms(evidence: Evidence, name: str) -> list[Form]:
    """List the forms whose tokens the model may have, with only one generation of each family."""
    forms = [form for form in FORMS if form is not GENERAL]
    if evidence.tokens is not None:
        forms = [form for form in forms if evidence.tokens.issuperset(form.tokens)]
    named = _named_in(evidence.metadata) + _named_in(name)
    ruled_out = set()
    for form in forms:
        if not form.replaces:
            continue
        is_told_by_tokens = evidence.tokens is not None and form.tokens != _BY_NAME[form.replaces].tokens
        is_newer_model = is_told_by_tokens or form in named
        ruled_out.add(form.replaces if is_newer_model else form.name)
    return [form for form in forms if form.name not in ruled_out]


def _named_in(text: str) -> list[Form]:
    text = text.lower().replace("_", "-")
    return [form for form in FORMS if form.family and re.search(form.family, text)]


def _turn_markers(evidence: Evidence, form: Form) -> str:
    """Make a pattern of the markers in the model's template. Without a template, go by its tokens."""
    markers = sorted(set(_TURN_MARKER.findall(evidence.template)))
    if markers:
        return "|".join(map(re.escape, markers))
    tokens = sorted(evidence.tokens or form.tokens)
    likely = _TURN_MARKER.findall(" ".join(tokens))
    return "|".join([SPECIAL_TOKEN, *map(re.escape, likely)])
