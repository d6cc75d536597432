"""Why a call was lost, and what to do about it."""

from typing import NamedTuple

from callmend.parsers import Reason

# The reasons that replay adds to the parser's own.
AS_TEXT = "as-text"
SECOND_CHANCE = "second-chance"
UNKNOWN_SYNTAX = "unknown-syntax"
RULE_OFF = "rule-off"
SWALLOWED = "swallowed"
LATER_STEP = "later-step"

_ASKS_AGAIN = "Unless second_chances is 0, the proxy asks the model again, and {}. If that fails too, {}."


class Loss(NamedTuple):
    why: str
    advice: str


LOSSES: dict[str, Loss] = {
    AS_TEXT: Loss("written as text", "The proxy recovers it."),
    SECOND_CHANCE: Loss("needed a second chance", "The proxy asked the model again, and that brought the call."),
    UNKNOWN_SYNTAX: Loss("unknown syntax", "Add a rule for this syntax. The report drafts one where it can."),
    RULE_OFF: Loss("rule switched off", "A known rule reads this syntax. Add it to --rules, or to the rules setting."),
    SWALLOWED: Loss("swallowed", 'The engine held the reply back. Try raw_text = true, or tools = "prompt".'),
    LATER_STEP: Loss(
        "dropped from a batch", "Nothing. The calls before it run, and the model can make this one in its next turn."
    ),
    Reason.UNKNOWN_TOOL: Loss(
        "no such tool", _ASKS_AGAIN.format("lists the tools", "offer fewer tools or use a larger model")
    ),
    Reason.SCHEMA: Loss(
        "wrong arguments", _ASKS_AGAIN.format("says what fits", "simplify the schema or use a larger model")
    ),
    Reason.MALFORMED: Loss("unreadable call", _ASKS_AGAIN.format("says what is broken", "use a larger model")),
    Reason.CUT_OFF: Loss(
        "cut off", "Raise the agent's token limit if the reply reached it. A call is never completed by guessing."
    ),
    Reason.PLACEHOLDER: Loss(
        "missing value",
        "If it needs the result of an earlier call, the model can make it in its next turn. Otherwise give the model "
        "the value, for which it wrote a placeholder.",
    ),
    Reason.UNMARKED: Loss("no marker", "Take the tool out of marked_only, if it may run from an unmarked call."),
    Reason.ECHO: Loss(
        "copied call", "Nothing. A call that is copied from a tool's result or the user's text must not run."
    ),
    Reason.DRAFT: Loss("only in the reasoning", "Raise the agent's token limit, or switch thinking off."),
    Reason.QUOTED: Loss("reads as an example", "If it was meant to run, extract the reply as a case and report it."),
}
