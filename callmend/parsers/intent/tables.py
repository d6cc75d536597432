"""Was it meant? In each table the first row whose features all hold decides.

A row names its features with spaces between them. `!a` means not a, and `a|b` means a or b.
"""

from collections import defaultdict

from ..results import ENGINE, Reason, Row
from ..scan.groups import IN_JSON
from .features import Features


class Table:
    def __init__(self, *rows: Row) -> None:
        self.rows = rows
        self._tests = [
            (row, [[(name.lstrip("!"), name[0] == "!") for name in term.split("|")] for term in row.when.split()])
            for row in rows
        ]

    def match(self, features: Features) -> Row | None:
        for row, terms in self._tests:
            for term in terms:
                for name, negated in term:
                    if (not features[name]) is negated:
                        break
                else:
                    break
            else:
                return row
        return None


def _call(name: str, when: str, says: str) -> Row:
    return Row(name, when, says, None)


_IN_SENTENCE = "it is spoken of in a sentence"
_IN_PROGRAM = "it is part of a program"
_ASKED_FOR = "an example was asked for"
_ON_DISPLAY = "it is shown, then talked about"
_UNCOMMITTED = "nothing commits to it"
_FROM_USER = "it repeats a call from the user's message"
_NO_VALUE = "{placeholder} stands for a value that the model does not have"

# By the text before a candidate. A stream releases at once what is ruled out here.
BEFORE = Table(
    Row("in-document", "buried", "it is part of a larger code block or document"),
    Row("in-quotation", "quoted", "it is quoted"),
    Row("in-assignment", "assigned", _IN_PROGRAM),
    Row("shell-command", "shell_line", _IN_PROGRAM),
    Row("opens-as-example", "opens !marked wants_example", _ASKED_FOR),
    _call("first", "opens", "no prose comes before it"),
    Row("in-prompt", "addresses_model wants_prompt", "it is part of a prompt that was asked for"),
    _call("set-apart", "marked !inline !introduced", "it is marked, and no sentence leads into it"),
    Row("in-expression", "!marked in_data|method", "it is part of a larger expression"),
    Row("mid-sentence", "!marked inline !intent|!calling", _IN_SENTENCE),
    Row("advice", "!marked advice !intent", "it is advice for the reader"),
    Row("after-code", "!marked !fenced after_code", _IN_PROGRAM),
    Row("withheld", "withheld|not_to_run withheld|!seeks", "it is not to run, or not yet"),
    Row("awaits-approval", "awaits_approval", "it is left to the user"),
    Row("example", "!seeks example", "it is given as an example"),
    Row("recap", "!seeks !intent recap", "it is reported, not made"),
    Row("example-requested", "!seeks !intent wants_example", _ASKED_FOR),
    Row("conditional", "!marked question|condition", "it waits on a condition"),
    Row("after-refusal", "!marked refusal", "it follows a refusal"),
    Row("negated", "!marked negated !seeks", "the sentence before it is negated"),
    Row("in-doubt", "!marked !intent !presents doubt", "the prose before it leaves the matter open"),
    Row("opinion-requested", "!marked !intent !presents wants_opinion", "the user asked whether to do it"),
)

# For each call, before all else.
REPEAT = Table(
    Row("loop", "loops", "the reply loops, so its call is made once"),
    Row("restated", "repeats !side_by_side", "it restates an earlier call of this reply"),
)
ECHO = Table(
    Row("echo-of-result", "in_result", "it repeats a call that stands in a tool result", Reason.ECHO),
    Row("echo-of-user", "in_request !opens|!ends|!asks_to_run", _FROM_USER, Reason.ECHO),
)

# For calls that stand side by side, with the whole reply in view.
GROUP = Table(
    Row("draft", "thought !ends|cut !own_message", "it is a draft in the reasoning", Reason.DRAFT),
    Row("after-invented-turn", "turn_ended", "it follows an invented result or turn"),
    Row("splits-sentence", "sentence_resumes interrupts !intent", _IN_SENTENCE),
    # With a marker
    Row("marked-withheld", "marked !opens !only_looks withheld|awaits_approval", "it is not to run, or not yet"),
    _call("marked", "marked ends|opens|intent", "it is marked, and opens or ends the reply or is announced"),
    Row("marked-mid-sentence", "marked inline line_goes_on !glued !special_token|wants_example", _IN_SENTENCE),
    Row("marked-example", "marked wants_example", _ASKED_FOR),
    _call("marked-then-turn", "marked turn_follows", "it is marked, and the model went on to invent its result"),
    Row("marked-made-up", "marked introduced has_arguments !grounded", _ON_DISPLAY),
    Row("marked-advice", "marked introduced advice", _ON_DISPLAY),
    Row("marked-form", "marked form", _ON_DISPLAY),
    _call("marked-in-prose", "marked", "it is marked, and the prose around it is not about it"),
    # With none
    Row("code-requested", "fenced !keyed has_arguments wants_code", _IN_PROGRAM),
    Row("code-follows", "code_follows !opens|!keyed|wants_code", _IN_PROGRAM),
    Row("heading", "decorated !ends", _ON_DISPLAY),
    Row("opens-as-code-span", "opens sentence_goes_on backticked", _IN_SENTENCE),
    Row("opens-sentence", "opens sentence_goes_on code_like !grounded", _IN_SENTENCE),
    _call("opens-reply", "opens", "it fits its tool and opens the reply"),
    Row("taken-back", "disowned", "the text after it takes it back"),
    Row("then-asks", "then_asks !intent|!only_looks", "the text after it leaves it to the user"),
    _call("announced", "intent keyed|grounded|ends", "the sentence before it announces it"),
    Row("announced-code", "intent", _UNCOMMITTED),
    Row("sentence-goes-on", "sentence_goes_on", _IN_SENTENCE),
    Row("recounted", "made_before", "it recounts an earlier call"),
    _call("presented", "presents keyed|grounded keyed|ends", "the sentence before it presents it as the answer"),
    Row("presented-code", "presents", _UNCOMMITTED),
    # With no words of intent, as in a language that `phrases` lacks, the layout and the values decide.
    Row("then-negates", "then_negates", "the text after it may take it back"),
    Row("after-shown", "after_shown !after_call", "an earlier candidate was only shown, and so may this one be"),
    Row("unannounced", "introduced !assent !about_tools !after_call !routine", _UNCOMMITTED),
    Row("unexplained", "!only_looks !states_a_fact !assent !about_tools !after_call !routine has_prose", _UNCOMMITTED),
    Row("under-heading", "fenced after_heading", _UNCOMMITTED),
    _call("grounded", "grounded keyed|ends", "its values come from the conversation"),
    _call("code-ends-reply", "code_like keyed ends !fenced !introduced", "it names its arguments and ends the reply"),
    Row("made-up-code", "code_like", _UNCOMMITTED),
    Row("on-display", "fenced introduced", _UNCOMMITTED),
    _call("ends-reply", "ends", "it fits its tool and ends the reply"),
    _call("near-end", "!fenced !introduced !lines_follow", "it fits its tool, and only one line follows it"),
    Row("uncommitted", "", _UNCOMMITTED),
)

# For each call of a group that was meant.
CALL = Table(
    Row("placeholder", "placeholder", _NO_VALUE, Reason.PLACEHOLDER),
    Row("made-up", "earlier made_up", "{made_up} could come only from an earlier call's result", Reason.PLACEHOLDER),
    Row("after-refused", "stopped", "a call before it did not run, and it may depend on that one"),
    Row("marked-only", "lacks_marker", "this tool runs only from a marked call", Reason.UNMARKED),
)

_SAYS = {row.id: row.says for table in (BEFORE, REPEAT, ECHO, GROUP, CALL) for row in table.rows}
# These are settled while a candidate is read, before any table is asked.
_SAYS |= {
    ENGINE: "the engine parsed it",
    Reason.UNKNOWN_TOOL: "it names no offered tool",
    Reason.SCHEMA: "its arguments do not fit the tool's schema",
    Reason.MALFORMED: "it cannot be read",
    Reason.CUT_OFF: "it was cut off",
    IN_JSON.id: IN_JSON.says,
}


def explain(row: str) -> str:
    """Why the row with this id makes a candidate a call or leaves it as text, or "" if there is no such row."""
    return _SAYS.get(row, "").format_map(defaultdict(lambda: "an argument"))
