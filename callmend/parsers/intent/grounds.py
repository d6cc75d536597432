"""The grounds for a verdict. Every call and every refusal names one, in its field `row`.

To find why a call was dropped, look up that id here, and search the package for the constant beside it.
"""

from ..results import ENGINE, UNKNOWN_SYNTAX, Ground, Reason
from ..scan.groups import IN_JSON

# A call runs on one of these. `policy` gives them.
MARKED = Ground("marked", "it is marked, and the prose around it is not about it", None)
HABITUAL = Ground("habitual", "this model makes its calls in this form", None)
OPENS_REPLY = Ground("opens-reply", "it fits its tool and opens the reply", None)
ANNOUNCED = Ground("announced", "the sentence before it announces it", None)
PRESENTED = Ground("presented", "the prose before it presents it, and leaves no doubt", None)

# Its place, or the words around it, make it text. `policy` gives these.
IN_DOCUMENT = Ground("in-document", "it is part of a larger code block or document")
IN_QUOTATION = Ground("in-quotation", "it is quoted")
IN_PROGRAM = Ground("in-program", "it is part of a program")
MID_SENTENCE = Ground("mid-sentence", "it is spoken of in a sentence")
EXAMPLE = Ground("example", "it is given as an example")
EXAMPLE_REQUESTED = Ground("example-requested", "the user asked to see it, not to run it")
RECAP = Ground("recap", "it reports a call that was made earlier")
WITHHELD = Ground("withheld", "it is not to run, or not until the user agrees")
IN_DOUBT = Ground("in-doubt", "the prose around it leaves the matter open")
UNCOMMITTED = Ground("uncommitted", "nothing commits to it")
UNUSUAL_FORM = Ground("unusual-form", "this model makes its calls in another form, so it is most likely an example")

# The rest of the reply makes it text. `verdict` gives these.
DRAFT = Ground("draft", "it is a draft in the reasoning", Reason.DRAFT)
AFTER_INVENTED_TURN = Ground("after-invented-turn", "it follows an invented result or turn")
LOOP = Ground("loop", "the reply loops, so its call is made once")
RESTATED = Ground("restated", "it restates an earlier call of this reply")
AFTER_REFUSED = Ground("after-refused", "a call before it did not run, and it may depend on that one")
MARKED_ONLY = Ground("marked-only", "this tool runs only from a marked call", Reason.UNMARKED)

# `echoes` gives these.
ECHO_OF_RESULT = Ground("echo-of-result", "it repeats a call that stands in a tool result", Reason.ECHO)
ECHO_OF_USER = Ground("echo-of-user", "it repeats a call from the user's message", Reason.ECHO)

# `plans` gives these.
PLACEHOLDER = Ground("placeholder", "an argument stands for a value that the model does not have", Reason.PLACEHOLDER)
MADE_UP = Ground("made-up", "an argument could come only from an earlier call's result", Reason.PLACEHOLDER)

# The gate in `turn` gives these.
ONE_CALL = Ground("one-call", "the client allows one call in a turn")
SURPLUS = Ground("surplus", "a second chance made it beside the correction that was asked for")

# The model may still have meant such a candidate, so a reply that ends with one is worth another draw.
WORTH_ASKING = (UNCOMMITTED, UNUSUAL_FORM)

_SAYS = {ground.id: ground.says for ground in (IN_JSON, *globals().values()) if isinstance(ground, Ground)} | {
    ENGINE: "the engine parsed it",
    UNKNOWN_SYNTAX: "it is written in a syntax that no rule reads",
    Reason.UNKNOWN_TOOL: "it names no offered tool",
    Reason.SCHEMA: "its arguments do not fit the tool's schema",
    Reason.MALFORMED: "it cannot be read",
    Reason.CUT_OFF: "it was cut off",
}


def explain(ground: str) -> str:
    """Return what the ground with this id says, or "" for an unknown id, as an old recording may hold."""
    return _SAYS.get(ground, "")
