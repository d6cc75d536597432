"""The tests that a template's prompts must pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import commonprefix
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dumps
from callmend.turn.template.samples import MARKER, SamplePart
from callmend.turn.values.template import Defect, DefectKind

_ENDING_LENGTH = 12
_STEP_OF_THOUGHTS = 3  # that of the last request in `samples.easiest_task`
_IF_HIDDEN = {
    SamplePart.TOOLS: DefectKind.HIDES_TOOLS,
    SamplePart.SYSTEM: DefectKind.HIDES_SYSTEM,
    SamplePart.MESSAGE: DefectKind.HIDES_MESSAGE,
    SamplePart.THOUGHT: DefectKind.HIDES_THOUGHT,
    SamplePart.TEXT_BESIDE_CALL: DefectKind.HIDES_TEXT_BESIDE_CALL,
    SamplePart.CALL: DefectKind.HIDES_CALL,
    SamplePart.RESULT: DefectKind.HIDES_RESULT,
}


class Rendering(NamedTuple):
    """The prompt that an engine made of a request, or the error with which it refused."""

    prompt: str = ""
    refusal: str = ""


@dataclass(frozen=True)
class Expectations:
    """What a template does with the easiest conversations, and so should do with any.

    `first_endings` are the ways in which it opens the model's turn after the user's, and `later_endings` include
    those after a result. `thoughts` are the markers of the thoughts that the third prompt should hold.
    """

    first_endings: tuple[str, ...]
    later_endings: tuple[str, ...]
    thoughts: frozenset[str] = frozenset()


def ending_of(prompt: str) -> str:
    """Return the end of what the template wrote after the last marker."""
    return MARKER.split(prompt)[-1][-_ENDING_LENGTH:]


def markers_in(text: str) -> dict[str, SamplePart]:
    return {found[0]: SamplePart(found[1]) for found in MARKER.finditer(text) if found[1] in _IF_HIDDEN}


def find_defects(requests: list[Json], renderings: list[Rendering], expected: Expectations) -> tuple[Defect, ...]:
    """Test the prompts of a task's steps. `requests` are those steps before any rewrite."""
    defects: list[Defect] = []
    for step, (request, rendering) in enumerate(zip(requests, renderings, strict=True), start=1):
        prompt = rendering.prompt
        if rendering.refusal:
            defects.append(Defect(DefectKind.REFUSES, step, detail=rendering.refusal))
            continue
        thoughts = expected.thoughts if step == _STEP_OF_THOUGHTS else frozenset()
        for word, part in _hidden(request, prompt, thoughts):
            defects.append(Defect(_IF_HIDDEN[part], step, prompt, word))
        if not prompt.endswith(expected.first_endings if step == 1 else expected.later_endings):
            defects.append(Defect(DefectKind.OPENS_NO_TURN, step, prompt))
        if step == 1 and "<nil>" in prompt:
            defects.append(Defect(DefectKind.DUMPS_TOOLS, step, prompt, "<nil>"))
        # The first step may differ from the second, since that costs the task's opening only once.
        if step > 2 and (moved := _read_again(renderings[step - 2].prompt, prompt)):
            defects.append(Defect(DefectKind.MOVES_TEXT, step, prompt, moved))
    return tuple(defects)


def _hidden(request: Json, prompt: str, thoughts: frozenset[str]) -> Iterator[tuple[str, SamplePart]]:
    for word, part in markers_in(dumps(request).decode()).items():
        is_wanted = part != SamplePart.THOUGHT or word in thoughts
        if is_wanted and word not in prompt:
            yield word, part


def _read_again(before: str, now: str) -> str | None:
    """Return the first marker that both prompts hold, but not in the start that they share."""
    shared_length = len(commonprefix([before, now]))
    return next((word for word in markers_in(before[shared_length:]) if word in now), None)
