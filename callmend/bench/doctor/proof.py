"""A template's defects with their proof, as lines of plain text that a user can paste into a bug report."""

import json
import shlex
from collections.abc import Callable, Iterator
from itertools import groupby
from posixpath import commonprefix

from callmend.adapters.engines.queries import Query
from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import arguments_of, name_of
from callmend.bench.doctor.template import AgentTask
from callmend.turn.request.rewrites import describe
from callmend.turn.template.samples import MARKER
from callmend.turn.values.template import Defect, DefectKind

_LINES_AROUND = 2
_SHORTEST_GAP = 3  # fewer lines take no more room than the note that would stand for them
_DIFFERENCE_LENGTH = 100
_LEAD_LENGTH = 30


def proof_of(task: AgentTask, command_for: Callable[[Json], str | None]) -> Iterator[str]:
    """Say what goes wrong in the task, show it, and say what callmend does about it.

    `command_for` gives a shell command that makes the engine render a request, if there is one.
    """
    for step, group in groupby(task.defects, lambda defect: defect.step):
        defects = list(group)
        yield from map(_sentence, defects)
        problems = {defect.problem for defect in defects}
        if DefectKind.MOVES_TEXT in problems:
            yield from _difference(task, step)
        if problems != {DefectKind.MOVES_TEXT}:
            yield from _step(task.request(step), defects[0], command_for)
    yield from _remedy(task)


def render_command(url: str, query: Query[Json] | None, model: str, request: Json) -> str | None:
    """Write a curl command that shows a request's prompt without callmend, if one call to the engine can do that."""
    if query is None or query.first:
        return None
    body = json.dumps(query.body({"model": model} | request), separators=(",", ":"))
    return shlex.join(["curl", url + query.path, "-H", "Content-Type: application/json", "-d", body])


def _sentence(defect: Defect) -> str:
    if defect.problem == DefectKind.REFUSES:
        return f"{defect} The engine says: {' '.join(defect.detail.split())}"
    if not defect.prompt:
        return f"{defect} Making that part longer adds nothing to the engine's count of tokens."
    if defect.problem == DefectKind.DUMPS_TOOLS:
        return f"{defect} The prompt holds {defect.detail}."
    if defect.problem in (DefectKind.MOVES_TEXT, DefectKind.OPENS_NO_TURN):
        return str(defect)
    return f"{defect} The prompt lacks {defect.detail}."


def _step(request: Json, defect: Defect, command_for: Callable[[Json], str | None]) -> Iterator[str]:
    """Show the request of the defect's step, and the prompt that came of it."""
    command = command_for(request)
    if not (defect.prompt or command):
        return
    yield f"The request at step {defect.step}:"
    for tool in objects(request.get("tools")):
        yield f"  tools      {name_of(tool)}, described as {tool['function']['description']}"
    for message in request["messages"]:
        yield f"  {message['role']:<10} {_message_text(message)}"
    if defect.prompt:
        yield "Its prompt:"
        yield from _excerpt(defect.prompt)
    if command:
        yield f"To see it without callmend: {command}"


def _message_text(message: Json) -> str:
    parts = []
    if message.get("reasoning"):
        parts.append(f"thinks {message['reasoning']}")
    if message["content"]:
        parts.append(message["content"])
    for call in objects(message.get("tool_calls")):
        parts.append(f"calls {name_of(call)} {json.dumps(arguments_of(call))}")
    return ", ".join(parts)


def _excerpt(prompt: str) -> Iterator[str]:
    """Quote the prompt's end and every line that holds a word of the sample, with the lines around them."""
    lines = prompt.split("\n")
    telling = [at for at, line in enumerate(lines) if MARKER.search(line) or "<nil>" in line]
    telling.append(len(lines) - 1)
    shown = {at + offset for at in telling for offset in range(-_LINES_AROUND, _LINES_AROUND + 1)}
    for is_shown, positions in groupby(range(len(lines)), shown.__contains__):
        run = [lines[at] for at in positions]
        if is_shown or len(run) < _SHORTEST_GAP:
            yield from (f"  | {line}" for line in run)
        else:
            yield f"  ({len(run)} lines with no word of the sample)"


def _difference(task: AgentTask, step: int) -> Iterator[str]:
    """Quote the prompts of this step and the one before it, from just before the place where they part."""
    prompts = task.prompts[step - 2 : step]
    shared_length = len(commonprefix(prompts))
    start = max(0, shared_length - _LEAD_LENGTH)
    yield f"The prompts part after {shared_length} characters:"
    for number, prompt in enumerate(prompts, step - 1):
        quote = json.dumps(prompt[start : shared_length + _DIFFERENCE_LENGTH], ensure_ascii=False)
        yield f"  step {number}     {quote}"


def _remedy(task: AgentTask) -> Iterator[str]:
    rewrites = describe(task.report.fixes)
    if not rewrites:
        yield "callmend sends this task as it is."
        return
    yield "What callmend does: " + " ".join(rewrites)
    for defect in task.remaining:
        yield f"Even so, at step {defect.step} the template {defect.problem}."
    if not task.remaining and any(task.prompts):
        yield "With that, the model sees the whole task."
