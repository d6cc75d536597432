"""What an engine can tell of a model's family, and the prompt form that is chosen from it."""

from dataclasses import dataclass

from callmend.adapters.engines.forms import FORMS, GENERAL, Form
from callmend.adapters.wire.jsontext import Json

# The tokens to look for in a model's tokenizer.
TELLING_TOKENS = tuple(dict.fromkeys(token for form in FORMS for token in form.tokens))

# Markers of a turn that never occur in ordinary text, such as <|im_end|> and <end_of_turn>.
SPECIAL_TOKEN = r"<[|｜][^<>\s]{1,40}[|｜]>|<(?:start|end)_of_turn>"


@dataclass(frozen=True)
class Evidence:
    """What the engine says of a model.

    `metadata`: the names in the model's file.
    `tokens`: those of `TELLING_TOKENS` that its tokenizer has, or None if the engine does not show the tokenizer.
    `template`: its chat template, with the tokens that end a reply.
    `hides_calls`: the engine consumes the model's own call markers, even in a request without tools.
    """

    metadata: str = ""
    tokens: frozenset[str] | None = None
    template: str = ""
    hides_calls: bool = False


@dataclass(frozen=True)
class Prompting:
    """A model's form, the reason for it, and a pattern for the markers that would end a turn in its prompt."""

    form: Form = GENERAL
    why: str = "nothing tells its family"
    turn_markers: str = SPECIAL_TOKEN


def telling_tokens_in(vocabulary: Json) -> frozenset[str] | None:
    """Pick the telling tokens from a list of a model's tokens. Return None if the engine sent no such list."""
    if not isinstance(vocabulary, list):
        return None
    tokens = {token for token in vocabulary if isinstance(token, str)}
    if not tokens:
        return None
    return frozenset(tokens.intersection(TELLING_TOKENS))
