"""A request as the text that the engine reads, and the first place at which two such prompts differ."""

import json
from os.path import commonprefix
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import SYSTEM_ROLES, arguments_of, name_of, reasoning_in
from callmend.parsers import answer_in, text_of

_NOUNS = {"user": "a user message", "assistant": "a reply", "tool": "a tool result"}
_NOUNS |= dict.fromkeys(SYSTEM_ROLES, "a system message")
_TOOLS = "tools"
_REASONING = "reasoning"
_SHOWN_BEFORE = 80  # characters around a difference
_SHOWN_AFTER = 160


class PromptPart(NamedTuple):
    """The tools, a message, or a reply's reasoning. `number` counts messages from 1."""

    kind: str
    number: int
    text: str


Prompt = list[PromptPart]


class PromptChange(NamedTuple):
    """Where a prompt stops matching the one before it. Sizes are in characters."""

    place: str
    is_in_head: bool  # among the tools and the system prompt, which templates write in any order
    replies_before: int
    displaced: int  # text after the change that both prompts hold, and that the engine must read again
    excerpt: tuple[str, str, str]  # the text before the change, and how each prompt goes on


def prompt_of(body: Json) -> Prompt:
    """Leave out what a template omits or writes in its own way, such as ids and the spaces in JSON."""
    parts = [PromptPart(_TOOLS, 0, json.dumps(body["tools"], ensure_ascii=False) if body.get("tools") else "")]
    for number, message in enumerate(objects(body.get("messages")), 1):
        role = str(message.get("role"))
        text = text_of(message.get("content")).strip()
        if role == "assistant":
            answer = answer_in(text)
            reasoning = reasoning_in(message) + text.removesuffix(answer)
            if reasoning:
                parts.append(PromptPart(_REASONING, number, reasoning))
            text = "\n".join([answer, *map(_call_text, objects(message.get("tool_calls")))]).strip()
        parts.append(PromptPart(role, number, text))
    return parts


def _call_text(call: Json) -> str:
    return f"{name_of(call)} {json.dumps(arguments_of(call), ensure_ascii=False, sort_keys=True)}"


def size_of(prompt: Prompt) -> int:
    return sum(len(part.text) for part in prompt)


def shared_size(before: Prompt, after: Prompt) -> int:
    """Count the characters with which both prompts begin."""
    index = _first_difference(before, after)
    return size_of(before[:index]) + len(_shared_start(before, after, index))


def first_change(before: Prompt, after: Prompt) -> PromptChange | None:
    """Find the first change that displaces text. A prompt that only grows or loses its end has none."""
    index = _first_difference(before, after)
    if index >= min(_start_of_reminders(before), len(after)):
        return None
    old = before[index]
    start = _shared_start(before, after, index)
    old_rest = old.text[len(start) :]
    new_rest = after[index].text[len(start) :]
    later_texts = {part.text for part in after[index:]}
    recurring = [part for part in before[index:] if part.text in later_texts]
    displaced = size_of(recurring)
    if old not in recurring:
        displaced += len(_common_start(old_rest[::-1], new_rest[::-1]))
    return PromptChange(
        place=_place(old, before[-1].number),
        is_in_head=all(part.kind in (_TOOLS, *SYSTEM_ROLES) for part in before[: index + 1]),
        replies_before=sum(part.kind == "assistant" for part in before[:index]),
        displaced=displaced,
        excerpt=(start[-_SHOWN_BEFORE:], old_rest[:_SHOWN_AFTER], new_rest[:_SHOWN_AFTER]),
    )


def _first_difference(before: Prompt, after: Prompt) -> int:
    for index, (old, new) in enumerate(zip(before, after, strict=False)):
        if (old.kind, old.text) != (new.kind, new.text):
            return index
    return min(len(before), len(after))


def _shared_start(before: Prompt, after: Prompt, index: int) -> str:
    if index == min(len(before), len(after)) or before[index].kind != after[index].kind:
        return ""
    return _common_start(before[index].text, after[index].text)


def _common_start(one: str, other: str) -> str:
    return commonprefix([one, other])  # noqa: RUF071 (these are texts, not paths)


def _start_of_reminders(prompt: Prompt) -> int:
    """Find where the prompt's closing messages begin. Agents move their reminders to the end of each request."""
    start = len(prompt)
    while start and prompt[start - 1].kind in ("user", *SYSTEM_ROLES):
        start -= 1
    if start > 1:
        return start
    # Nothing has been said yet, so the first user message is the task.
    return next((index + 1 for index, part in enumerate(prompt) if part.kind == "user"), len(prompt))


def _place(part: PromptPart, message_count: int) -> str:
    if part.kind == _TOOLS:
        return "the tools"
    if part.kind == _REASONING:
        return f"the reasoning of message {part.number} of {message_count}"
    return f"message {part.number} of {message_count}, {_NOUNS.get(part.kind, 'a message')}"
