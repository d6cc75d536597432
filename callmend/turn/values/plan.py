"""How one request goes to the engine."""

from dataclasses import dataclass, replace
from enum import StrEnum

from callmend.adapters.wire.jsontext import Json


class Fix(StrEnum):
    """A change in how a request is written, which leaves its meaning alone. Recordings store these names."""

    # The rewrites for a template. `REWRITES` in turn/request/rewrites.py describes each.
    SHORT_IDS = "short-ids"
    ONE_SYSTEM = "one-system"
    NO_SYSTEM = "no-system"
    MERGED_RUNS = "merged-runs"
    USER_FIRST = "user-first"
    USER_IN_RESULT = "user-in-result"
    ONE_CALL_A_TURN = "one-call-a-turn"
    SOME_CALLS_AS_TEXT = "some-calls-as-text"
    TEXT_IN_THOUGHT = "text-in-thought"
    CALLS_AS_TEXT = "calls-as-text"
    RESULTS_AS_USER = "results-as-user"
    TOOLS_REPEATED = "tools-repeated"
    TOOLS_IN_PROMPT = "no-tools"

    PLAIN_ROLES = "plain-roles"  # one system message, and then turns that alternate from the user's on
    PLAIN_SCHEMAS = "plain-schemas"  # the tools' schemas keep only types, enums and structure
    NO_NAMED_CHOICE = "no-named-choice"  # the named tool is the only one offered, and a call is required
    FORMAT_DEFERRED = "format-deferred"  # the client's format is left out until the model has no call to make
    ENVELOPE = "envelope"  # a schema makes the reply one JSON object, which is a call or an answer
    UNCONSTRAINED = "no-schema"  # the envelope is asked for without its schema
    PARSER_OFF = "parser-off"  # the template keeps the tools, and the engine leaves calls as text
    NO_EXTRA_FIELDS = "no-lever"  # the fields that bring the raw text are left out


@dataclass(frozen=True)
class Plan:
    """How one request goes to the engine: `body` with the `fixes`, and on Ollama with a `context` of that length."""

    body: Json
    fixes: frozenset[Fix] = frozenset()
    context: int | None = None
    reason: str | None = None  # why this is not the turn's first request
    pause: float = 0  # seconds to wait before it
    is_second_chance: bool = False  # its reply can only add to one that the client may already have
    ends_in_our_words: bool = False  # so words in its reply answer us, and not the user

    @property
    def tools_mode(self) -> str:
        if not self.has(Fix.TOOLS_IN_PROMPT):
            return "native"
        return "guided" if self.has(Fix.ENVELOPE) else "prompt"

    def has(self, fix: Fix) -> bool:
        return fix in self.fixes

    def adding(self, *fixes: Fix) -> "Plan":
        return replace(self, fixes=self.fixes.union(fixes))
