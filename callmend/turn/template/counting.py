"""What a template hides, told from the engine's count of prompt tokens: a part that is hidden costs none."""

from collections.abc import Awaitable, Callable, Collection

from callmend.adapters.wire.jsontext import Json, dumps, loads
from callmend.turn.template import samples
from callmend.turn.template.samples import SamplePart
from callmend.turn.values import Fix
from callmend.turn.values.shapes import Feature
from callmend.turn.values.template import Defect, DefectKind, TemplateReport

# It gives the tokens in a request's prompt, 0 if the engine does not say, and None if the engine refuses the request.
Count = Callable[[Json], Awaitable[int | None]]

_PADDING_TOKENS = 40
_PADDING = " word" * _PADDING_TOKENS
_SHAPE = frozenset({Feature.TOOLS})
_QUESTION = {"role": "user", "content": f"Look it up. {samples.marker(SamplePart.MESSAGE)}"}
# Each count makes the engine read a prompt, so a rewrite is not tried out. The first of these that applies is taken.
_REMEDIES = {
    SamplePart.TOOLS: (DefectKind.HIDES_TOOLS, Fix.TOOLS_IN_PROMPT),
    SamplePart.RESULT: (DefectKind.HIDES_RESULT, Fix.RESULTS_AS_USER),
    SamplePart.CALL: (DefectKind.HIDES_CALL, Fix.CALLS_AS_TEXT),
}


async def examine_by_counting(count: Count) -> TemplateReport:
    """Find which part of a plain task the template hides. A template that hides nothing costs two counts."""
    for messages, parts in (([_QUESTION, *samples.exchange()], list(_REMEDIES)), ([_QUESTION], [SamplePart.TOOLS])):
        request = {"tools": samples.tools(), "messages": messages}
        tokens = await count(request)
        if tokens is None:  # some templates that have no tools raise an error at a result
            continue
        hidden = await _first_hidden(count, request, tokens, parts)
        if hidden:
            problem, fix = _REMEDIES[hidden]
            step = 2 if len(messages) > 1 else 1
            return TemplateReport(_SHAPE, (Defect(problem, step),), frozenset({fix}))
        break
    return TemplateReport(_SHAPE)


async def _first_hidden(count: Count, request: Json, tokens: int, parts: list[SamplePart]) -> SamplePart | None:
    async def are_counted(padded: Collection[SamplePart]) -> bool:
        padded_tokens = await count(_padded(request, padded))
        # A refusal shows nothing. The last padding may fall a little short, where it joins the text beside it.
        return padded_tokens is None or padded_tokens - tokens > _PADDING_TOKENS * (len(padded) - 0.2)

    if not tokens or await are_counted([SamplePart.MESSAGE, *parts]):
        return None
    if not await are_counted([SamplePart.MESSAGE]):  # every template shows the question, so these counts are made up
        return None
    for part in parts:
        if not await are_counted([part]):
            return part
    return None


def _padded(request: Json, parts: Collection[SamplePart]) -> Json:
    text = dumps(request).decode()
    for word in map(samples.marker, parts):
        text = text.replace(word, word + _PADDING)
    return loads(text.encode())
