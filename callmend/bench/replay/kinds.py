"""The words by which replay sorts replies. Each reply falls into one bucket, and may have any number of flags."""

from enum import StrEnum
from typing import Self


class _Kind(StrEnum):
    """A name with its `meaning`, in which a * marks a heuristic."""

    meaning: str

    def __new__(cls, name: str, meaning: str) -> Self:
        kind = str.__new__(cls, name)
        kind._value_ = name
        kind.meaning = meaning
        return kind


class Bucket(_Kind):
    """In order of priority."""

    NATIVE_CALL = "native-call", "the engine or the harness read a call"
    EMPTY = "empty", "no text, reasoning or error"
    REASONING = "reasoning", "reasoning only, or a leaked <think>"
    ENGINE_ERROR = "engine-error", "the request failed"
    TEXT_CALL = "text-call", "a call to a real tool, written as text"
    UNKNOWN_SYNTAX = "unknown-syntax", "a real tool and its parameters, in a form that no rule reads *"
    UNKNOWN_TOOL = "unknown-tool", "an unknown tool or a shell command *"
    REFUSAL = "refusal", "a refusal or a question *"
    PROSE = "prose", "an answer in words *"
    OTHER = "other", "data, code or no words *"


class Flag(_Kind):
    DECODED = "decoded-by-harness", "the harness itself read a call from the text"
    RIGHT_TOOL = "right-tool-as-text", "the text calls the tool that was expected"
    BARE_JSON = "starts-with-json", "the text opens with a JSON object"
    USER_TURN = "invented-user-turn", "the model wrote the user's next message *"
    CLAIM = "claims-a-result", "it reports an action or a result, and no tool ran *"
    CUT_OFF = "cut-off", "it hit the token limit, or ends inside a call"
    REPEAT = "repeats-failed-call", "the same call has just failed *"
    PROMPTED = "asked-as-text", "callmend's own prompt asked for this call as text"
    OTHER_ATTEMPT = "other-attempt", "a further request of a recorded turn, whose calls count with its first reply"


HEURISTICS = [kind for kind in (*Bucket, *Flag) if kind.meaning.endswith("*")]

# Further flags to choose replies by, which the report's table of flags leaves out.
SALVAGEABLE = "salvageable"
NOT_SALVAGEABLE = "not-salvageable"
AGAINST_LABEL = "against-label"
DIFFERS = "differs-from-recording"
LOST = "lost-since-recording"
MARKS = (SALVAGEABLE, NOT_SALVAGEABLE, AGAINST_LABEL, DIFFERS, LOST)
