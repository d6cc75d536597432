"""A kept turn, unpacked: its summary for the list, and the details for its own page."""

import json
import pickle
from functools import cached_property

from callmend.adapters.wire import CHAT, OLLAMA
from callmend.adapters.wire.calls import as_text
from callmend.adapters.wire.chat_over_ollama import to_ollama
from callmend.adapters.wire.jsontext import Json, loads, objects, without
from callmend.adapters.wire.messages import SYSTEM_ROLES, reasoning_in
from callmend.parsers import Conversation, answer_in, is_result, text_of
from callmend.proxy.inspector.cache import Prompts
from callmend.proxy.inspector.changes import changed_content, changed_settings
from callmend.proxy.inspector.prompts import prompt_of
from callmend.proxy.inspector.reply import calls_view, reply_view
from callmend.proxy.telemetry.grouping import Footprint, footprint_of, own_words, task_of
from callmend.proxy.telemetry.keys import blanked, without_key_fields
from callmend.proxy.telemetry.recent import KeptTurn
from callmend.turn.outcome import because, failed_calls
from callmend.turn.request import rewrites
from callmend.turn.retry.policy import why_again
from callmend.turn.values import Decision, Fix, Output

_LISTED = 20  # calls or messages of one turn


class TurnView:
    """`replies` has, for each attempt, the output and the decision of each choice."""

    def __init__(self, kept: KeptTurn) -> None:
        self.kept = kept
        self.facts, self.replies, self._decisions = pickle.loads(kept.packed)
        self._outputs: list[Output] = [output for output, _ in self.replies[-1]] if self.replies else []
        self._got: list[Decision] = self._decisions
        if self.facts["observe"] or not self._decisions:
            self._got = list(map(Decision.untouched, self._outputs))

    @cached_property
    def request_body(self) -> Json:
        """Give the request after translation and before any rewrite, or None if it was too large to keep."""
        return self._body(1)

    @cached_property
    def conversation(self) -> Conversation:
        return Conversation(self.request_body["messages"] if "messages" in (self.request_body or ()) else ())

    @cached_property
    def main_attempt(self) -> int | None:
        """Find the attempt whose reply the client saw. Those before it were rejected, and later ones add to it."""
        attempts = enumerate(self.facts["attempts"])
        return max((position for position, attempt in attempts if not attempt["second_chance"]), default=None)

    def summary(self) -> dict[str, Json]:
        """Give what the list and the turn's card in its conversation show."""
        got = self._got[0] if self._got else Decision("")
        attempts = [
            without(attempt, "written") | {"why": attempt["reason"] and why_again(attempt["reason"])}
            for attempt in self.facts["attempts"]
        ]
        return {
            **self.facts,
            "attempts": attempts,
            "main_attempt": self.main_attempt,
            "task": task_of(self.conversation),
            "added": [_incoming(message) for message in self._new_messages()[-_LISTED:]],
            "thought": self._outputs[0].reasoning.strip() if self._outputs else "",
            "said": got.content.strip(),
            "calls": calls_view(got.tool_calls[:_LISTED]),
            "has_fitting_call": bool(got.calls),
            "failed_calls": self._failed_calls()[:_LISTED],
        }

    def _failed_calls(self) -> list[Json]:
        refusals = failed_calls(self._decisions) if self.facts["counts"]["failed"] else []
        return [{"name": refusal.name, "because": because(refusal), "detail": refusal.detail} for refusal in refusals]

    def _new_messages(self) -> list[Json]:
        """List the messages after the model's last reply, but for system messages."""
        messages = self.conversation.messages
        replies = [position for position, message in enumerate(messages) if message.get("role") == "assistant"]
        start = replies[-1] + 1 if replies else 0
        return [message for message in messages[start:] if message.get("role") not in SYSTEM_ROLES]

    def searched(self, with_history: bool) -> Json:
        """Give all that a search looks through: the new messages in full, and every reply with its verdicts."""
        messages = self.conversation.messages if with_history else self._new_messages()
        said = [_message(message) for message in messages if message.get("role") not in SYSTEM_ROLES]
        replies = [reply for attempt in self.replies for reply in attempt]
        written = [vars(output) for output, _ in replies]
        verdicts = [reply_view(*reply)["candidates"] for reply in replies]
        return [self.facts, said, written, verdicts]

    def footprint(self) -> Footprint:
        body = self.request_body or {}
        tools = [] if body.get("tool_choice") == "none" else objects(body.get("tools"))
        got = self._got[0] if self._got and not self.facts["error"] else Decision("")
        answer = blanked({"content": got.content, "tool_calls": got.tool_calls}, self.kept.keys)
        return footprint_of(self.kept.id, self.conversation, tools, answer)

    def prompts(self) -> Prompts | None:
        if self.request_body is None or self.main_attempt is None:
            return None
        asked = prompt_of(self.request_body)
        last_attempt = len(self.replies) - 1
        is_sent_as_asked = not (self.kept.bodies[1] or self.kept.bodies[2 + self.main_attempt])
        sent = asked if is_sent_as_asked else prompt_of(self._sent(self.main_attempt))
        left = sent if last_attempt == self.main_attempt else prompt_of(self._sent(last_attempt))
        return Prompts(asked, sent, left)

    def details(self) -> Json:
        """Give what the turn's own page shows beyond the summary."""
        details = {
            "request": None if self.request_body is None else self._request_details(),
            "attempts": [self._attempt_details(position) for position in range(len(self.replies))],
            "got": [{"content": got.content, "calls": calls_view(got.tool_calls)} for got in self._got],
            "error": self.facts["error"],
        }
        return blanked(details, self.kept.keys)

    def _request_details(self) -> Json:
        shown = self._body(0)
        original = loads(b"".join(self.kept.bodies[0]))
        return {
            "body": _indented(shown),
            "is_blanked": json.dumps(shown) != json.dumps(original),  # as texts, since NaN equals nothing
            "messages": [_message(message) for message in self.conversation.messages],
            "tools": objects(self.request_body.get("tools")),
        }

    def _attempt_details(self, position: int) -> Json:
        choices = [
            reply_view(output, decision) | {"editable": _editable_text(output)}
            for output, decision in self.replies[position]
        ]
        details = self.facts["attempts"][position] | {"choices": choices, "rewrites": self._new_rewrites(position)}
        if self.request_body is None:
            return details | {"body": None, "settings": [], "diff": []}

        sent = self._sent(position)
        if position:
            earlier_settings = earlier_content = self._sent(position - 1)
            earlier_route = self.facts["attempts"][position - 1]["route"]
        else:
            earlier_settings = self._body(0)
            earlier_content = self.request_body
            is_ollamas_own = self.facts["dialect"] == OLLAMA.name and not self.kept.bodies[1]
            earlier_route = OLLAMA.path if is_ollamas_own else CHAT.path
        contents = [(earlier_content, earlier_route), (sent, details["route"])]
        return details | {
            "body": _indented(sent),
            "settings": changed_settings(earlier_settings, sent),
            "diff": changed_content(*_in_one_api(contents)),
        }

    def _new_rewrites(self, position: int) -> list[str]:
        """Say in a sentence each what this attempt rewrote that the one before it did not."""
        attempts = self.facts["attempts"]
        earlier = attempts[position - 1]["quirks"] if position else []
        fixes = set(attempts[position]["quirks"]).difference(earlier)
        sentences = rewrites.describe(fixes)
        if Fix.ENVELOPE in fixes:
            sentences.append("The engine may only produce JSON that is a tool call or an answer.")
        return sentences

    def _sent(self, attempt: int) -> Json:
        return self._body(2 + attempt)

    def _body(self, position: int) -> Json:
        """Read one of the kept `bodies`, with its keys blanked."""
        bodies = self.kept.bodies
        if not bodies:
            return None
        data = b"".join(bodies[position] or bodies[0])
        return blanked(without_key_fields(loads(data)), self.kept.keys)


def _in_one_api(bodies: list[tuple[Json, str]]) -> list[Json]:
    """Bring bodies that went to different routes into Ollama's form, so that the translation shows as no change."""
    is_mixed = len({route for _, route in bodies}) > 1
    return [to_ollama(body) if is_mixed and route != OLLAMA.path else body for body, route in bodies]


def _editable_text(output: Output) -> str:
    """Write a whole reply as text. The calls that the engine parsed get the commonest syntax."""
    if output.hidden:
        return output.hidden
    calls = [f"<tool_call>\n{as_text(call)}\n</tool_call>" for call in output.tool_calls]
    if output.reasoning and not (calls or answer_in(output.content)):
        return f"<think>\n{output.reasoning.strip()}\n</think>"
    return "\n".join(filter(None, [output.content, *calls]))


def _incoming(message: Json) -> Json:
    if is_result(message):
        return {"role": "result", "text": text_of(message.get("content"))}
    return {"role": str(message.get("role")), "text": own_words(message) or text_of(message.get("content"))}


def _message(message: Json) -> Json:
    return {
        "role": str(message.get("role")),
        "text": text_of(message.get("content"), with_data=True) or reasoning_in(message),
        "calls": calls_view(objects(message.get("tool_calls"))),
    }


def _indented(body: Json) -> str:
    return json.dumps(body, ensure_ascii=False, indent=2)
