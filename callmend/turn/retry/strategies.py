"""The ways to ask again, in order. The first that answers an attempt's fault and changes the request is used."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from callmend.adapters.wire.calls import as_text
from callmend.adapters.wire.jsontext import objects, without
from callmend.adapters.wire.messages import merged, name_of
from callmend.parsers import answer_in
from callmend.turn.request import guided
from callmend.turn.retry import loops, rejections
from callmend.turn.retry.attempts import Attempt
from callmend.turn.retry.faults import Fault
from callmend.turn.retry.rejections import Change
from callmend.turn.values import Fix, ModelFacts, Plan


@dataclass(frozen=True)
class Strategy:
    """`name` is the reason that its request is logged with, and `why` says that in words."""

    name: str
    why: str
    answers: Callable[[Attempt], bool]
    changes: tuple[Change, ...]
    repeats: bool = False


def _at(*faults: Fault) -> Callable[[Attempt], bool]:
    return lambda attempt: attempt.fault in faults


def _for_any_rejection(name: str, why: str, change: Change, repeats: bool = True) -> Strategy:
    return Strategy(name, why, _at(Fault.REJECTED), (change,), repeats)


def _simpler(name: str, change: Change) -> Strategy:
    def answers(attempt: Attempt) -> bool:
        return attempt.fault == Fault.REJECTED and rejections.is_about_the_request(attempt)

    return Strategy(name, "the engine rejected the request", answers, (change,), repeats=True)


def _second_chance(fault: Fault, why: str, *changes: Change, repeats: bool = False) -> Strategy:
    return Strategy(fault, why, _at(fault), changes, repeats)


def _adding(*fixes: Fix) -> Change:
    return lambda plan, attempt, facts: plan.adding(*fixes)


def _with_tools_in_prompt(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
    """The engine's template and parser then have no part in it. `tools = "native"` forbids it after a rejection."""
    is_forbidden = attempt.fault == Fault.REJECTED and attempt.reply.request.policy.tools == "native"
    return None if is_forbidden else plan.adding(Fix.TOOLS_IN_PROMPT)


def _without_lever(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    """A request that was sent again only for its lever needs another way to get the raw text."""
    if attempt.reply.unasked:  # so this is also the client's request once more
        plan = rejections.after_a_pause(plan, attempt, facts) or plan
    return plan.adding(Fix.NO_LEVER, *[Fix.TOOLS_IN_PROMPT] * (attempt.plan.reason == _RAW_TEXT))


def _without_thinking(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    return replace(plan, body=attempt.reply.request.api.without_thinking(plan.body))


def _without_idle_thinking(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    """Ollama applies a schema only after the thinking, and not at all if the model skips it."""
    has_thought = any(output.reasoning for output in attempt.outputs.values())
    return plan if has_thought else _without_thinking(plan, attempt, facts)


def _constrained(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    """Native tools stay where they are, so that the prompt cache holds. Our advice then explains the envelope."""
    request = attempt.reply.request
    if request.policy.marked_only:  # an envelope has no marker
        return plan
    if not plan.has(Fix.ENVELOPE):
        *earlier, advice = plan.body["messages"]
        advice = advice | {"content": f"{advice['content']} {guided.reminder(request)}"}
        plan = replace(plan, body=plan.body | {"messages": [*earlier, advice]})
    return plan.adding(Fix.ENVELOPE)


def _found_no_tool(attempt: Attempt) -> bool:
    """Our prompt led the model to a bad call, and it has none to make in its place."""
    is_our_doing = attempt.plan.reason == Fault.BAD_CALL and attempt.plan.has(Fix.TOOLS_IN_PROMPT)
    return is_our_doing and not (attempt.decision.calls or attempt.reply.request.must_call)


def _without_tools(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
    """The model then answers the user as it would have without callmend."""
    body = without(plan.body, "tools") | {"messages": attempt.reply.request.messages}
    return replace(plan, body=body, fixes=plan.fixes - {Fix.ENVELOPE}, ends_in_our_words=False)


def _told(advice: str) -> Change:
    """The conversation goes on with the failed reply as text, and our advice after it. Only calls count then."""

    def change(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan:
        assert attempt.finding
        output, *_ = attempt.outputs.values()
        calls = dict.fromkeys(map(as_text, output.tool_calls))
        written = answer_in(output.hidden) or "\n".join([answer_in(output.content), *calls]).strip()
        tools = ", ".join(map(name_of, attempt.reply.request.allowed_tools()))
        turns = [
            {"role": "assistant", "content": written or "..."},
            {"role": "user", "content": advice.format(detail=attempt.finding.detail.rstrip("."), tools=tools)},
        ]
        messages = [*objects(plan.body.get("messages")), *turns]
        return replace(plan, body=plan.body | {"messages": messages}, ends_in_our_words=True)

    return change


def _noted(note: str) -> Change:
    """A note below the last result. The user's words stay the last, so whatever the model says answers them."""

    def change(plan: Plan, attempt: Attempt, facts: ModelFacts) -> Plan | None:
        messages = objects(plan.body.get("messages"))
        at = max((at for at, message in enumerate(messages) if message.get("role") == "tool"), default=None)
        if at is None:
            return None
        messages[at] = merged(messages[at], {"content": f"[{note}]"})
        return replace(plan, body=plan.body | {"messages": messages})

    return change


_RAW_TEXT = "raw-text"
_LOST = {
    Fault.SWALLOWED: "the engine delivered less than the model wrote, so it may have swallowed a call",
    Fault.PARSER_ERROR: "the engine's own parser failed on the reply",
}
_CORRECT = _told("That call did not run: {detail}. Send the corrected call, or say so if no tool fits.")
_CONFIRM = _told("That was text, so no tool ran. If you meant it to run, make the call now. If not, say so.")
_DEMAND = _told("Answer with a call to one of these tools, and nothing else: {tools}.")
_RESEND = _told("Your reply did not arrive whole. If it held a call, send that call again.")
_GO_AHEAD = _told("Go ahead: make the tool call for that step now. If it needs none, say so.")
_CALL_NOW = _told("No tool ran, because your reply held no call. Send the call now, and nothing else.")
_ONCE = _told("Nothing ran, because that reply repeated one call without end. Send each call that you need once.")
_COPY = _told("That edit has failed before. {detail}\n\nSend it again, with the old text copied exactly from there.")
_GO_ON = _noted("That is the whole result. Answer the user with it, or make the next call.")
_MOVE_ON = _noted(f"The same calls have now given the same results {loops.REPEATS} times. Answer, or try another way.")

WITHOUT_LEVER = _simpler(Fix.NO_LEVER, _without_lever)
STRATEGIES = (
    WITHOUT_LEVER,
    _for_any_rejection("same-again", "the engine failed before any output", rejections.after_a_pause, repeats=False),
    _for_any_rejection("larger-context", "the prompt did not fit the context", rejections.with_larger_context),
    _for_any_rejection("smaller-context", "memory did not suffice for that context", rejections.with_smaller_context),
    _for_any_rejection("lower-limit", "the limit on tokens was too high for the engine", rejections.with_lower_limit),
    _simpler("named-fix", rejections.with_named_fix),
    _simpler("plain-prefill", rejections.with_plain_prefill),
    _simpler("no-field", rejections.without_named_field),
    _simpler("no-schema", _adding(Fix.UNCONSTRAINED)),
    _simpler("plain", _adding(Fix.PLAIN_ROLES, Fix.PLAIN_SCHEMAS, Fix.SHORT_IDS, Fix.NO_NAMED_CHOICE)),
    _simpler("no-tools", _with_tools_in_prompt),
    _simpler("plainest", _adding(Fix.NO_SYSTEM, Fix.NO_PICTURES)),
    Strategy(_RAW_TEXT, "the engine's own parser seems to have lost a call", _at(*_LOST), (_adding(Fix.PARSER_OFF),)),
    *(
        _second_chance(fault, why, change)
        for fault, why in _LOST.items()
        for change in (_with_tools_in_prompt, _RESEND)
    ),
    _second_chance(Fault.THINKING, "the model only thought, and gave no answer", _without_thinking),
    _second_chance(Fault.SILENCE, "the model said nothing after a tool's result", _GO_ON),
    _second_chance(Fault.BAD_CALL, "the model tried a call that cannot run", _CORRECT, _constrained, repeats=True),
    Strategy("plain-answer", "no tool fits, and the user still needs an answer", _found_no_tool, (_without_tools,)),
    _second_chance(
        Fault.NO_CALL,
        "the client requires a call, and the reply had none",
        *(_DEMAND, _without_idle_thinking, _constrained),
        repeats=True,
    ),
    _second_chance(Fault.DOUBT, "the reply ended in what may be a call or an example", _CONFIRM),
    _second_chance(Fault.ANNOUNCED, "the model announced a step, and stopped", _GO_AHEAD),
    _second_chance(Fault.CLAIM, "the model spoke of a call, and made none", _CALL_NOW),
    _second_chance(Fault.LOOP, "the model went round in a loop of calls", _MOVE_ON),
    _second_chance(Fault.FAILED_EDIT, "the model repeated an edit whose old text is not in the file", _COPY),
    _second_chance(Fault.RUNAWAY, "the model repeated one call over and over in a reply", _ONCE),
)
