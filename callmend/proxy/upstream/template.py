"""Putting sample conversations through a model's template, and remembering what they showed."""

import asyncio
import logging
import math

from cachetools import LRUCache

from callmend.adapters.engines.profiles import UNKNOWN, EngineProfile
from callmend.adapters.wire import CHAT, Failure
from callmend.adapters.wire.jsontext import Json, dig, dumps
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import Cached
from callmend.proxy.upstream.connection import Headers, Upstream, WholeResponse
from callmend.turn.request.rewrites import describe
from callmend.turn.retry.rejections import rejects_tools
from callmend.turn.template.counting import examine_by_counting
from callmend.turn.template.defects import Rendering
from callmend.turn.template.search import SIMPLEST_CHAT, examine
from callmend.turn.values import Fix
from callmend.turn.values.shapes import Feature, Shape
from callmend.turn.values.template import Defect, DefectKind, TemplateReport

log = logging.getLogger("callmend")

_UNIDENTIFIED_SECONDS = 600  # how long a report holds if the engine cannot say that its model has changed
_REMEMBERED_PROMPTS = 128
_MAY_BE_THE_TEMPLATE = (400, 404, 422, 500)  # mlx-lm gives 404 for a template's error
_NO_SUCH_ROUTE = (404, 405)
_PLAIN_TASK = frozenset({Feature.TOOLS})
_NOTHING_KNOWN = TemplateReport()


class TemplateProbe:
    """What is known of one model's template, for each shape of conversation that it has been sent."""

    def __init__(self, connection: Upstream, profile: EngineProfile, model_name: str) -> None:
        self._connection = connection
        self._profile = profile
        self._model_name = model_name
        self._can_render = profile.rendering is not None
        self._by_shape: dict[Shape, Cached[TemplateReport | None]] = {}
        self._renderings: LRUCache[bytes, Rendering] = LRUCache(_REMEMBERED_PROMPTS)

    @property
    def reports(self) -> list[TemplateReport]:
        return [cached.value for cached in self._by_shape.values() if cached.value]

    def report(self, shape: Shape) -> TemplateReport:
        """Return the report for this shape. Failing that, take the nearest one that has no feature besides."""
        cached = self._by_shape.get(shape)
        if cached and cached.value:
            return cached.value
        fitting = [report for report in self.reports if report.shape <= shape]
        return max(fitting, key=lambda report: len(report.shape), default=_NOTHING_KNOWN)

    def needs_study(self, shape: Shape) -> bool:
        if not self._can_render:
            if Feature.TOOLS not in shape or self._profile is UNKNOWN:
                return False
            shape = _PLAIN_TASK
        cached = self._by_shape.get(shape)
        return bool(shape) and (cached is None or cached.is_stale)

    async def study(self, shape: Shape, headers: Headers, model_fields: Json, may_generate: bool = True) -> None:
        """Examine the template for this shape, unless that has been done.

        `model_fields` go into each probe: the model's name, and whatever else keeps the engine from loading it anew.
        Counting tokens makes the model read other prompts, which empties the engine's cache. It needs `may_generate`.
        """
        if self._can_render and self.needs_study(shape):
            seconds = math.inf if self._profile.identity else _UNIDENTIFIED_SECONDS
            cached = self._by_shape.setdefault(shape, Cached(None))
            await cached.refresh(lambda: self._examine(shape, headers, model_fields), headers, seconds)
        if not self._can_render and may_generate and self.needs_study(shape):
            cached = self._by_shape.setdefault(_PLAIN_TASK, Cached(None))
            await cached.refresh(lambda: self._count(headers, model_fields), headers)

    async def prompt_of(self, request: Json, headers: Headers, model_fields: Json) -> str:
        """Return the prompt of a sample request, or "" if the engine refuses it or cannot render it."""
        if not self._can_render:
            return ""
        rendering = await self._render(request, headers, model_fields)
        return rendering.prompt

    async def _examine(self, shape: Shape, headers: Headers, model_fields: Json) -> TemplateReport | None:
        if not self._profile.identity:
            self._renderings.clear()

        async def render(requests: list[Json]) -> list[Rendering]:
            return await asyncio.gather(*(self._render(request, headers, model_fields) for request in requests))

        try:
            await render([SIMPLEST_CHAT])  # alone, since it may load the model or show that the engine cannot render
            return self._logged(await examine(shape, render, self._profile.prefill))
        except _CannotRender:
            self._can_render = False
            self._by_shape.clear()
            return None

    async def _render(self, request: Json, headers: Headers, model_fields: Json) -> Rendering:
        """Return what the template makes of a request. An error that is the engine's own raises a `Failure`."""
        key = dumps(request)
        if key in self._renderings:
            return self._renderings[key]
        rendering = await self._fetch_rendering(request, headers, model_fields)
        if rendering.refusal:
            # No template refuses a single question. If that fails too, or the error does not repeat, it is no refusal.
            control = await self._fetch_rendering(SIMPLEST_CHAT, headers, model_fields)
            if control.refusal:
                raise Failure(500, control.refusal)
            rendering = await self._fetch_rendering(request, headers, model_fields)
        self._renderings[key] = rendering
        return rendering

    async def _fetch_rendering(self, request: Json, headers: Headers, model_fields: Json) -> Rendering:
        query = self._profile.rendering
        assert query
        answer = await probes.send(self._connection, headers, query, model_fields | request, None)
        if answer.status != 200 and answer.status not in _NO_SUCH_ROUTE:
            _raise_unless_refusal(answer)
            return Rendering(refusal=Failure.of_engine(answer.status, answer.raw).message)
        prompt = query.read(answer.body, "")
        if not isinstance(prompt, str):
            raise _CannotRender
        return Rendering(prompt)

    async def _count(self, headers: Headers, model_fields: Json) -> TemplateReport:
        answers: list[WholeResponse] = []

        async def count(request: Json) -> int | None:
            answer = await self._connection.fetch(CHAT.path, headers, model_fields | request | {"max_tokens": 1})
            answers.append(answer)
            if answer.body is None:
                _raise_unless_refusal(answer)
                return None
            tokens = dig(answer.body, "usage", "prompt_tokens")
            return tokens if isinstance(tokens, int) else 0

        report = await examine_by_counting(count)
        if all(answer.body is None for answer in answers):
            refusal = Failure.of_engine(answers[-1].status, answers[-1].raw)
            if not rejects_tools(refusal):
                raise refusal
            defect = Defect(DefectKind.REFUSES, 1, detail=refusal.message)
            report = TemplateReport(_PLAIN_TASK, (defect,), frozenset({Fix.TOOLS_IN_PROMPT}))
        return self._logged(report)

    def _logged(self, report: TemplateReport) -> TemplateReport:
        is_news = all(report.fixes != known.fixes for known in self.reports)
        if report.fixes and is_news:
            log.info("model=%r: %s", self._model_name[:100], summary(report))
        return report


class _CannotRender(Exception):
    """The engine is of a kind that renders prompts, but this one does not, or a gateway hides the route."""


def summary(report: TemplateReport) -> str:
    """Say what the template's gravest defect is, and what is done about it."""
    gravest = min(report.defects, key=lambda defect: list(DefectKind).index(defect.problem))
    return " ".join([str(gravest), *describe(report.fixes)])


def _raise_unless_refusal(answer: WholeResponse) -> None:
    """Raise the engine's error if its status shows that it has nothing to do with the template."""
    if answer.status not in _MAY_BE_THE_TEMPLATE:
        raise Failure.of_engine(answer.status, answer.raw)
