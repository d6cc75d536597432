"""The four ways to ask again. Each takes a plan and the last attempt, and gives the next plan or None.

Small models obey whoever speaks as the user, whatever the words. So none of these speaks as the user or the system,
except to state a demand that the client made.
"""

from dataclasses import replace

from callmend.adapters.wire import OLLAMA
from callmend.adapters.wire.calls import new_id, tool_call
from callmend.adapters.wire.jsontext import Json, objects, without
from callmend.adapters.wire.messages import name_of
from callmend.parsers import answer_in
from callmend.turn.request import guided
from callmend.turn.retry import rejections
from callmend.turn.retry.assessment import Assessment
from callmend.turn.values import Fix, ModelFacts, Plan, ToolCall

PLAIN_ANSWER = "plain-answer"

_UNNAMED = "unreadable_call"
_ERROR = "Error: this call did not run. {detail}"
_AS_WRITTEN = "It was written as:\n{text}"
_SEND_AGAIN = 'Correct the call and send it again, as one JSON object with the keys "name" and "arguments".'
_WAITING = "This call has not run yet. It is kept, and runs together with the corrected call."
_DEMAND = "This turn requires a call to one of these tools, and nothing else: {tools}."


# A correction


def with_correction(plan: Plan, last: Assessment, facts: ModelFacts) -> Plan:
    """Add the reply with its thought and its calls, and then each call's error as its result."""
    request = last.attempt.request
    entries = []
    results = []
    for call in last.batch.calls:
        if not call.verdict:
            continue
        call_id = new_id()
        name = call.verdict.name or _UNNAMED
        entries.append(tool_call(call_id, name, request.api.past_arguments(call.verdict.arguments or {})))
        results.append({"role": "tool", "tool_call_id": call_id, "content": _result(call)})
    messages = _with_reply(plan, last, answer_in(last.batch.prose))
    messages[-1] |= {"tool_calls": entries}
    corrected = replace(plan, body=plan.body | {"messages": messages + results}, ends_in_our_words=True)
    # Told how to answer in words, a small model just apologises. So only one that has no tool to correct is told.
    has_its_tools = all(request.context.tools.find(call.misfit.name) for call in last.batch.calls if call.misfit)
    if facts.template.prints_schema:  # the engine would read the whole task again, now and on the next turn
        return corrected
    return _constrained(corrected, last, _SEND_AGAIN if has_its_tools else guided.reminder(request))


def _result(call: ToolCall) -> str:
    """Say what became of a call. One that cannot be read has no arguments in the history, so its text is quoted."""
    if not (misfit := call.misfit):
        return _WAITING
    error = _ERROR.format(detail=misfit.detail)
    if misfit.arguments is None and call.written:
        return f"{error} {_AS_WRITTEN.format(text=call.written)}"
    return error


# Another draw


def drawn_again(plan: Plan, last: Assessment, facts: ModelFacts) -> Plan | None:
    """Send the same request, unless the same reply would come."""
    request = last.attempt.request
    # Ollama's /v1 ignores the model's own settings, unless we translate the request and so can pass them on.
    uses_models_own = facts.card and (request.api is OLLAMA or request.raw is None)
    own = facts.card.sampling if facts.card and uses_models_own else {}
    sampling = own | request.api.sampling(plan.body)
    is_greedy = sampling.get("temperature") == 0 or sampling.get("top_k") == 1
    is_seeded = sampling.get("seed") not in (None, -1)
    return None if is_greedy or is_seeded else plan


# Going on


def going_on(plan: Plan, last: Assessment, facts: ModelFacts) -> Plan | None:
    """Have the model continue its own reply, past the colon at which it stopped."""
    if facts.template.continues_prefill is False:  # the template would close the turn, and open another
        return None
    messages = _with_reply(plan, last, answer_in(last.attempt.output.content) + "\n\n")
    return replace(plan, body=plan.body | {"messages": messages})


# Other settings


def without_thinking(plan: Plan, last: Assessment, facts: ModelFacts) -> Plan:
    return rejections.without_thinking(plan, last.attempt, facts)


def with_demand(plan: Plan, last: Assessment, facts: ModelFacts) -> Plan:
    """Constrain the reply to a call, and put the client's `tool_choice` in words for an engine that ignores it."""
    output = last.attempt.output
    tools = ", ".join(map(name_of, last.attempt.request.allowed_tools()))
    answer = answer_in(output.content)
    messages = _with_reply(plan, last, answer) if answer else objects(plan.body.get("messages"))
    messages.append({"role": "user", "content": _DEMAND.format(tools=tools)})
    plan = replace(plan, body=plan.body | {"messages": messages}, ends_in_our_words=True)
    if not output.reasoning:  # Ollama applies a schema only after the thinking, and not at all if the model skips it
        plan = without_thinking(plan, last, facts)
    return _constrained(plan, last, guided.reminder(last.attempt.request))


def without_our_prompt(plan: Plan, last: Assessment, facts: ModelFacts) -> Plan:
    """Leave out the tools, so that the model answers the user as it would have without callmend."""
    body = without(plan.body, "tools") | {"messages": last.attempt.request.messages}
    return replace(plan, body=body, fixes=plan.fixes - {Fix.ENVELOPE}, ends_in_our_words=False)


def _with_reply(plan: Plan, last: Assessment, text: str) -> list[Json]:
    """Return the plan's messages and then the model's reply, with its thought. A reply to a prefill is joined to it."""
    attempt = last.attempt
    messages = objects(plan.body.get("messages"))
    if prefill := attempt.request.prefill_in(plan.body):
        reply = messages.pop() | {"content": prefill + text}
    else:
        reply = {"role": "assistant", "content": text}
    output = attempt.output
    if output.reasoning and attempt.reasoning_field:
        reply[attempt.reasoning_field] = output.reasoning
    elif thought := output.content.rpartition(answer_in(output.content) or "\0")[0].strip():
        reply["content"] = f"{thought}\n{reply['content']}"  # the engine left the thought in the content
    return [*messages, reply]


def _constrained(plan: Plan, last: Assessment, explanation: str) -> Plan:
    """Hold the reply to the envelope, which our last message then explains. The tools stay, and so the prompt cache."""
    if last.attempt.request.policy.marked_only:  # an envelope has no marker
        return plan
    if not plan.has(Fix.ENVELOPE):
        *earlier, ours = plan.body["messages"]
        explained = ours | {"content": f"{ours['content']}\n{explanation}"}
        plan = replace(plan, body=plan.body | {"messages": [*earlier, explained]})
    return plan.adding(Fix.ENVELOPE)
