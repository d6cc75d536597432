"""The rewrites that make a template show a whole conversation.

Each is pure, and gives the same bytes for the same start of a conversation, so the engine's prompt cache keeps working.
"""

from collections.abc import Collection
from dataclasses import replace

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.engines.forms import Layout, as_json
from callmend.adapters.wire.jsontext import Json, objects
from callmend.turn.request import fields, history, roles
from callmend.turn.request.tools_in_prompt import with_tools_in_prompt
from callmend.turn.values import Fix

# The lightest come first, which is the order in which they are tried on a template.
REWRITES = {
    Fix.SHORT_IDS: "The ids of past calls are shortened to nine letters and digits.",
    Fix.ONE_SYSTEM: "There is one system message, and a later one is joined to the message before it.",
    Fix.MERGED_RUNS: "Messages of one role in a row are joined.",
    Fix.USER_FIRST: "A turn of the user's that says nothing is put before the assistant's first.",
    Fix.NO_SYSTEM: "The system message stands at the start of the user's first turn.",
    Fix.SOME_CALLS_AS_TEXT: "A past call that has text or another call beside it is written into that text.",
    Fix.TEXT_IN_THOUGHT: "Text beside a past call is moved to the end of the model's thinking.",
    Fix.ONE_CALL_A_TURN: "Calls that were made together are shown one after the other, each with its result.",
    Fix.TOOLS_REPEATED: "From the first result on, the tools are also written into the system message.",
    Fix.USER_IN_RESULT: "A user message that follows a result is joined to it, marked as the user's.",
    Fix.CALLS_AS_TEXT: "Past calls are written into the text of their messages.",
    Fix.RESULTS_AS_USER: "Past calls are written as text, and results stand in the user's turns, marked as results.",
    Fix.TOOLS_IN_PROMPT: "The tools, past calls and results are all written into the messages.",
}
# These write calls or tools themselves, so they need to know the model's form.
NEED_A_FORM = frozenset(
    {Fix.SOME_CALLS_AS_TEXT, Fix.TOOLS_REPEATED, Fix.CALLS_AS_TEXT, Fix.RESULTS_AS_USER, Fix.TOOLS_IN_PROMPT}
)


def describe(fixes: Collection[str]) -> list[str]:
    """Give a sentence for each of these fixes that is a rewrite."""
    return [sentence for fix, sentence in REWRITES.items() if fix in fixes]


def rewritten(body: Json, fixes: frozenset[Fix], prompting: Prompting, call_syntax: str | None = None) -> Json:
    """Apply the rewrites among `fixes`. With `call_syntax`, past calls are written as the template would write them."""
    if not fixes:
        return body
    if Fix.TOOLS_IN_PROMPT in fixes:
        body = with_tools_in_prompt(body, prompting)
    if call_syntax:
        form = replace(prompting.form, calls=Layout("", "\n", ""), call=call_syntax, arguments=as_json)
        prompting = replace(prompting, form=form)
    messages = _with_history_rewritten(body, fixes, prompting)
    body = fields.with_messages(body, _with_roles_rewritten(messages, fixes))
    return fields.with_short_ids(body) if Fix.SHORT_IDS in fixes else body


def _with_history_rewritten(body: Json, fixes: frozenset[Fix], prompting: Prompting) -> list[Json]:
    messages = objects(body.get("messages"))
    if Fix.TOOLS_REPEATED in fixes and body.get("tool_choice") != "none":
        messages = history.with_tools_repeated(messages, objects(body.get("tools")), prompting)
    if Fix.CALLS_AS_TEXT in fixes or Fix.RESULTS_AS_USER in fixes:
        messages = history.with_calls_as_text(messages, prompting)
    if Fix.RESULTS_AS_USER in fixes:
        messages = history.with_results_as_user(messages, prompting)
    if Fix.ONE_CALL_A_TURN in fixes:
        messages = history.with_one_call_a_turn(messages)
    if Fix.SOME_CALLS_AS_TEXT in fixes:
        messages = history.with_some_calls_as_text(messages, prompting)
    if Fix.TEXT_IN_THOUGHT in fixes:
        messages = history.with_text_in_thoughts(messages)
    return messages


def _with_roles_rewritten(messages: list[Json], fixes: frozenset[Fix]) -> list[Json]:
    if Fix.PLAIN_ROLES in fixes:
        messages = roles.in_plain_roles(messages)
    if Fix.ONE_SYSTEM in fixes:
        messages = roles.with_one_system_message(messages)
    if Fix.NO_SYSTEM in fixes:
        messages = roles.without_system_role(messages)
    if Fix.MERGED_RUNS in fixes:
        messages = roles.with_runs_merged(messages)
    if Fix.USER_IN_RESULT in fixes:
        messages = roles.with_user_inside_results(messages)
    if Fix.USER_FIRST in fixes or Fix.PLAIN_ROLES in fixes:
        messages = roles.with_user_first(messages)
    return messages
