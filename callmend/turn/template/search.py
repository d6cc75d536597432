"""Render, test, and take the least rewrite under which the tests pass."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.engines.window import likely_tokens_in
from callmend.adapters.wire.jsontext import Json
from callmend.turn.request.rewrites import REWRITES, rewritten
from callmend.turn.template import samples
from callmend.turn.template.defects import Expectations, Rendering, ending_of, find_defects, markers_in
from callmend.turn.template.samples import SamplePart
from callmend.turn.values import Fix
from callmend.turn.values.shapes import Feature, Shape
from callmend.turn.values.template import Defect, DefectKind, TemplateReport

# It gives a rendering for each request. The search asks for the same one many times, so it should remember them.
Render = Callable[[list[Json]], Awaitable[list[Rendering]]]

_USER = samples.said("user", 3)
_ANSWER = samples.said("assistant", 9)
SIMPLEST_CHAT: Json = {"messages": [_USER]}
PREFILLED_CHAT: Json = {"messages": [_USER, _ANSWER]}
_SCHEMA_KEY = "sample_key"
_SCHEMA = {"name": "sample", "schema": {"type": "object", "properties": {_SCHEMA_KEY: {"type": "string"}}}}
_CHAT_WITH_SCHEMA = SIMPLEST_CHAT | {"response_format": {"type": "json_schema", "json_schema": _SCHEMA}}
# These are reported, but are too slight to take a model out of its own form for.
_SLIGHT = (DefectKind.HIDES_TEXT_BESIDE_CALL, DefectKind.DUMPS_TOOLS)
# A rendering takes Ollama a good part of a second, so these are not tried for problems that they cannot solve.
_ONLY_FOR = {
    Fix.SHORT_IDS: (DefectKind.REFUSES,),
    Fix.NO_SYSTEM: (DefectKind.REFUSES, DefectKind.HIDES_SYSTEM, DefectKind.MOVES_TEXT),
    Fix.TOOLS_REPEATED: (DefectKind.HIDES_TOOLS,),
}
_SAMPLE_CALL = re.compile(
    rf"""
    (?P<before>.*?) {samples.TOOL_NAME}       # <call>{{"name": "look_up
    (?P<between>.*?)                          # ", "arguments":
    \{{ \s* "word" \s*:\s* "[\w-]+" \s* \}}   # {{"word": "sample-call-10"}}
    (?P<after>.*)                             # }}</call>
    """,
    re.VERBOSE | re.DOTALL,
)


async def examine(shape: Shape, render: Render, prefill_fields: Json = None) -> TemplateReport:
    """Find what the template does to conversations of this shape, and how to rewrite them."""
    prefilled, with_schema = await render([PREFILLED_CHAT | (prefill_fields or {}), _CHAT_WITH_SCHEMA])
    # An engine may refuse a prefill only while the model thinks, so a refusal settles nothing.
    continues_prefill = None if prefilled.refusal else prefilled.prompt.rstrip().endswith(_ANSWER["content"])
    trial = _Trial(samples.task(shape), await _expectations(shape, render), render)
    defects = await trial.defects(frozenset())
    (first,) = await render(trial.requests[:1])
    own_tokens = likely_tokens_in(first.prompt or prefilled.prompt)
    report = TemplateReport(
        shape,
        defects,
        remaining=defects,
        continues_prefill=continues_prefill,
        own_tokens=own_tokens,
        prints_schema=_SCHEMA_KEY in with_schema.prompt,
    )
    if not defects:
        return report

    fixes: frozenset[Fix] = frozenset()
    if Feature.TOOLS in shape and await _has_tools(render):
        trial = replace(trial, call_syntax=await _call_syntax(render))
    elif Feature.TOOLS in shape:
        fixes = frozenset({Fix.TOOLS_IN_PROMPT})
    fixes = await _least_rewrite(trial, fixes)
    fixes = await _showing_text_beside_calls(trial, fixes)
    return replace(report, fixes=fixes, remaining=await trial.defects(fixes), call_syntax=trial.call_syntax)


@dataclass(frozen=True)
class _Trial:
    """A sample task, to be rendered under one rewrite after another."""

    requests: list[Json]
    expected: Expectations
    render: Render
    call_syntax: str | None = None

    async def defects(self, fixes: frozenset[Fix]) -> tuple[Defect, ...]:
        bodies = [rewritten(request, fixes, Prompting(), self.call_syntax) for request in self.requests]
        return find_defects(self.requests, await self.render(bodies), self.expected)

    async def harm(self, fixes: frozenset[Fix]) -> list[int]:
        """Count the defects of each kind, the gravest first, so that a lower list is a better rewrite."""
        problems = [defect.problem for defect in await self.defects(fixes)]
        return [problems.count(problem) for problem in DefectKind if problem not in _SLIGHT]


async def _least_rewrite(trial: _Trial, required: frozenset[Fix]) -> frozenset[Fix]:
    """Add rewrites, the lightest first, until the tests pass. Then take out each that turns out not to be needed.

    One that changes nothing yet is kept at first, since a template may refuse a conversation for two reasons.
    """
    fixes = required
    harm = await trial.harm(fixes)
    untried = [fix for fix in REWRITES if fix not in required]
    while fix := _first_that_may_help(untried, await trial.defects(fixes)):
        untried.remove(fix)
        harm_with_it = await trial.harm(fixes | {fix})
        if harm_with_it <= harm:
            fixes |= {fix}
            harm = harm_with_it
    for fix in reversed(REWRITES):
        if fix in fixes - required:
            harm_without_it = await trial.harm(fixes - {fix})
            if harm_without_it <= harm:
                fixes -= {fix}
                harm = harm_without_it
    return fixes


def _first_that_may_help(untried: list[Fix], defects: tuple[Defect, ...]) -> Fix | None:
    problems = {defect.problem for defect in defects}.difference(_SLIGHT)
    return next((fix for fix in untried if problems.intersection(_ONLY_FOR.get(fix, DefectKind))), None)


async def _showing_text_beside_calls(trial: _Trial, fixes: frozenset[Fix]) -> frozenset[Fix]:
    """Bring back the text beside a call, if the call can stay in the template's own syntax and nothing else suffers."""
    problems = {defect.problem for defect in await trial.defects(fixes)}
    if DefectKind.HIDES_TEXT_BESIDE_CALL not in problems or not trial.call_syntax:
        return fixes
    more = fixes | {Fix.SOME_CALLS_AS_TEXT}
    return more if await trial.harm(more) <= await trial.harm(fixes) else fixes


async def _expectations(shape: Shape, render: Render) -> Expectations:
    requests = [SIMPLEST_CHAT, *samples.easiest_task()] if Feature.TOOLS in shape else [SIMPLEST_CHAT]
    prompts = [rendering.prompt for rendering in await render(requests)]
    first_endings = tuple(ending_of(prompt) for prompt in prompts[:2] if prompt)
    later_endings = tuple(ending_of(prompt) for prompt in prompts if prompt)
    if Feature.USER_AFTER_RESULT in shape:  # a template may rightly drop the thoughts once the user has spoken
        return Expectations(first_endings, later_endings)
    thoughts = frozenset(word for word, part in markers_in(prompts[-1]).items() if part == SamplePart.THOUGHT)
    return Expectations(first_endings, later_endings, thoughts)


async def _has_tools(render: Render) -> bool:
    """Say whether the template ever shows tools. Some show them only beside a system message, or only without one."""
    plain_shape = frozenset({Feature.TOOLS})
    renderings = await render([samples.easiest_task()[0], samples.task(plain_shape)[0]])
    return any(samples.marker(SamplePart.TOOLS) in rendering.prompt for rendering in renderings)


async def _call_syntax(render: Render) -> str | None:
    """Read how the template writes a call, from what it prints in place of an answer's text.

    This gives None unless the call holds just its name and its arguments as JSON, in a turn that ends as any other.
    """
    call = samples.call(10)
    calling = {"role": "assistant", "content": "", "tool_calls": [call]}
    requests = [
        {"tools": samples.tools(), "messages": [_USER, reply, samples.result(call, 10)]} for reply in (_ANSWER, calling)
    ]
    with_text, with_call = (rendering.prompt for rendering in await render(requests))
    head, answer, tail = with_text.partition(_ANSWER["content"])
    head, tail = head.rstrip(), tail.lstrip()
    if not (answer and with_call.startswith(head) and with_call.endswith(tail)):
        return None
    written = with_call.removeprefix(head).removesuffix(tail).strip()
    found = _SAMPLE_CALL.fullmatch(written)
    if not found or call["id"] in written or written.count(samples.TOOL_NAME) > 1:
        return None
    before, between, after = (text.replace("{", "{{").replace("}", "}}") for text in found.groups())
    return f"{before}{{name}}{between}{{arguments}}{after}"
