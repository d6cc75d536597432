"""What a model's template does to each kind of agent's task, as the proxy's own probe finds it."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json
from callmend.proxy.upstream.connection import Upstream
from callmend.proxy.upstream.template import TemplateProbe
from callmend.turn.request.rewrites import describe
from callmend.turn.template import samples
from callmend.turn.values import Fix
from callmend.turn.values.shapes import AGENT_SHAPES, Feature
from callmend.turn.values.template import Defect, DefectKind, TemplateReport

_PLAIN_TASK = frozenset({Feature.TOOLS})
_PARTS = {
    DefectKind.HIDES_TOOLS: "tool definitions",
    DefectKind.HIDES_CALL: "past calls",
    DefectKind.HIDES_RESULT: "tool results",
}
_QUESTION = samples.said("user", 0)
_THINKING_TAG = re.compile(r"</?think>")
_PIECE = re.compile(r"<[^<>\s]+>|\[[A-Z_/]+\]|\w+|.", re.DOTALL)  # a tag, a word or one character
_BEFORE_CALL = re.compile(rf"(.*?)(?:\[?\s*\{{|{samples.TOOL_NAME})", re.DOTALL)  # up to its JSON or its name


@dataclass(frozen=True)
class AgentTask:
    """A sample task in one shape, and what the template made of it.

    `prompts` has an entry for each step, which is empty where the engine refused the step or shows no prompts.
    """

    report: TemplateReport
    prompts: tuple[str, ...] = ()

    @property
    def agents(self) -> str:
        return AGENT_SHAPES[self.report.shape]

    @property
    def problems(self) -> set[DefectKind]:
        return {defect.problem for defect in self.report.defects}

    @property
    def defects(self) -> list[Defect]:
        """The first defect of each kind, in the order of the steps."""
        return _first_of_each_kind(self.report.defects)

    @property
    def remaining(self) -> list[Defect]:
        return _first_of_each_kind(self.report.remaining)

    def request(self, step: int) -> Json:
        return samples.task(self.report.shape)[step - 1]

    def as_json(self) -> Json:
        return {
            "agents": self.agents,
            "defects": [self._defect_json(defect) for defect in self.defects],
            "rewrites": describe(self.report.fixes),
            "remaining": [_kind_json(defect) for defect in self.remaining],
        }

    def _defect_json(self, defect: Defect) -> Json:
        proof = {"detail": defect.detail, "request": self.request(defect.step), "prompt": defect.prompt or None}
        return _kind_json(defect) | proof


@dataclass(frozen=True)
class Template:
    """What is known of a template. The first of `tasks` is the plain one, which every agent sends.

    `wrapper` is what the template prints before a call, and so what the engine looks for in a reply.
    """

    tasks: tuple[AgentTask, ...]
    wrapper: str | None = None
    refuses_tools: bool = False

    @classmethod
    def refusing(cls, failure: Failure) -> "Template":
        """Describe the template of a model for which the engine takes no tools at all."""
        refusal = Defect(DefectKind.REFUSES, 1, detail=failure.message)
        report = TemplateReport(_PLAIN_TASK, (refusal,), frozenset({Fix.TOOLS_IN_PROMPT}))
        return cls((AgentTask(report),), refuses_tools=True)

    @property
    def flawed_tasks(self) -> list[AgentTask]:
        """The tasks that go wrong, each with only those defects that no simpler task has shown."""
        flawed: list[AgentTask] = []
        for task in self.tasks:
            simpler = [other.problems for other in flawed if other.report.shape < task.report.shape]
            new_problems = task.problems.difference(*simpler)
            defects = tuple(defect for defect in task.report.defects if defect.problem in new_problems)
            if defects:
                flawed.append(replace(task, report=replace(task.report, defects=defects)))
        return flawed

    @property
    def problems(self) -> set[DefectKind]:
        return {problem for task in self.tasks for problem in task.problems}

    @property
    def dropped(self) -> list[str]:
        """The parts of a tool loop that some agent's model would not see."""
        return [name for problem, name in _PARTS.items() if problem in self.problems]

    @property
    def refuses_every_task(self) -> bool:
        return DefectKind.REFUSES in self.tasks[0].problems

    @property
    def needs_rewrite(self) -> bool:
        return any(task.report.fixes for task in self.tasks)

    def as_json(self) -> Json:
        return {
            "refuses_tools": self.refuses_tools,
            "definitions": self._shows(DefectKind.HIDES_TOOLS),
            "calls": self._shows(DefectKind.HIDES_CALL),
            "results": self._shows(DefectKind.HIDES_RESULT),
            "wrapper": self.wrapper,
            "garbles_schemas": DefectKind.DUMPS_TOOLS in self.problems,
            "tasks": [task.as_json() for task in self.tasks],
        }

    def _shows(self, problem: DefectKind) -> bool | None:
        """Say whether every task shows the part that this problem hides. Counts of tokens cannot prove that."""
        if problem in self.problems or self.refuses_every_task:
            return False
        return True if any(self.tasks[0].prompts) else None


async def examine_template(engine: Upstream, profile: EngineProfile, model: str) -> Template | None:
    """Play each agent's task through the model's template. Return None if the engine tells nothing about it."""
    probe = TemplateProbe(engine, profile, model)
    model_fields = {"model": model}

    async def prompt_of(request: Json) -> str:
        return await probe.prompt_of(request, [], model_fields)

    tasks = []
    for shape in AGENT_SHAPES:
        await probe.study(shape, [], model_fields)
        report = probe.report(shape)
        if report.shape != shape:  # the engine failed, or it can only count tokens, which covers the plain task
            break
        prompts = [await prompt_of(request) for request in samples.task(shape)]
        tasks.append(AgentTask(report, tuple(prompts)))
    if not any(task.problems or any(task.prompts) for task in tasks):
        return None
    before_reply = await prompt_of({"tools": samples.tools(), "messages": [_QUESTION]})
    with_call = await prompt_of({"tools": samples.tools(), "messages": [_QUESTION, *samples.exchange()]})
    return Template(tuple(tasks), _wrapper(before_reply, with_call))


def _wrapper(before_reply: str, with_call: str) -> str | None:
    """Read what the template prints before a call, leaving out what it prints before any reply."""
    if samples.marker(samples.SamplePart.CALL) not in with_call:
        return None
    reply_opening = _pieces_after_question(before_reply)
    call_turn = _pieces_after_question(with_call)
    pairs = zip(reply_opening, call_turn, strict=False)
    shared = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
    found = _BEFORE_CALL.match("".join(call_turn[len(shared) :]))
    return " ".join(found[1].split()) if found and reply_opening else None


def _pieces_after_question(prompt: str) -> list[str]:
    after = prompt.partition(_QUESTION["content"])[2]
    return _PIECE.findall(_THINKING_TAG.sub("", after))


def _first_of_each_kind(defects: tuple[Defect, ...]) -> list[Defect]:
    firsts: dict[DefectKind, Defect] = {}
    for defect in defects:
        firsts.setdefault(defect.problem, defect)
    return list(firsts.values())


def _kind_json(defect: Defect) -> Json:
    return {"problem": defect.problem.name.lower().replace("_", "-"), "step": defect.step}
