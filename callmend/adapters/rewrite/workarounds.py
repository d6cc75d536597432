"""The changes that a request may need, by name, and one try of a request with some of them."""

from dataclasses import dataclass, replace
from enum import StrEnum

from callmend.adapters.jsontext import Json


class Workaround(StrEnum):
    PLAIN_ROLES = "plain-roles"
    PLAIN_SCHEMAS = "plain-schemas"
    SHORT_IDS = "short-ids"
    NO_NAMED_CHOICE = "no-named-choice"
    NO_EXTRAS = "no-extras"
    NO_EFFORT = "no-effort"
    NO_LIMIT = "no-limit"
    NO_SCHEMA = "no-schema"
    NO_TOOLS = "no-tools"
    NO_SYSTEM = "no-system"
    ENVELOPE = "envelope"


Workarounds = frozenset[Workaround]

GUIDED = Workarounds({Workaround.NO_TOOLS, Workaround.ENVELOPE})
# An engine may refuse one value and take another, so these cures say nothing about the next request.
OF_ONE_REQUEST = Workarounds({Workaround.NO_EXTRAS, Workaround.NO_EFFORT, Workaround.NO_LIMIT})

# Why a request is sent again, where it is for no fault and no workaround.
LARGER_CONTEXT, SMALLER_CONTEXT, TYPED_ANSWER = "larger-context", "smaller-context", "typed-answer"

MEANINGS = {
    Workaround.PLAIN_ROLES: "Its template needs plain roles that take turns.",
    Workaround.PLAIN_SCHEMAS: "Its tools' schemas are cut down to what the engine compiles.",
    Workaround.SHORT_IDS: "The ids of past calls are shortened to nine characters.",
    Workaround.NO_NAMED_CHOICE: "A named tool_choice is sent as required, with that tool alone.",
    Workaround.NO_SCHEMA: "The engine refuses to constrain its replies.",
    Workaround.NO_TOOLS: "Its template or its engine cannot take tools, so they go into the prompt.",
    Workaround.NO_SYSTEM: "Its template has no system role, so the user says that text.",
    Workaround.ENVELOPE: "Its replies are guided: each is a call or an answer.",
}


@dataclass(frozen=True)
class Attempt:
    """A request to the engine, before its workarounds are applied. `reason` is why it is not the turn's first.

    `context` is the length of context to ask Ollama for.
    """

    body: Json
    workarounds: Workarounds = frozenset()
    reason: str | None = None
    context: int | None = None

    @property
    def tools_mode(self) -> str:
        return "guided" if self.workarounds >= GUIDED else "prompt" if self.has(Workaround.NO_TOOLS) else "native"

    def has(self, workaround: Workaround) -> bool:
        return workaround in self.workarounds

    def adding(self, *workarounds: Workaround) -> "Attempt":
        return replace(self, workarounds=self.workarounds.union(workarounds))
