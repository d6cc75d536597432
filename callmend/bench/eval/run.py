"""A run: every model, arm, trial and item in turn, leaving out what its folder already holds."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby, islice, product
from statistics import fmean

from callmend.adapters.wire.jsontext import Json
from callmend.bench.eval.agent import Episode, Task, play
from callmend.bench.eval.arms import Arm, mending_of, reaching
from callmend.bench.eval.engine import check_model, connected, settings_used
from callmend.bench.eval.folder import Folder, Place, Result
from callmend.files import UserError
from callmend.proxy.upstream.probes import identify
from callmend.settings import Settings

_PILOT = 3


@dataclass(frozen=True)
class Plan:
    """`models` has the settings of each model's engine. `items` are by suite. `sampling` has the first trial's seed."""

    models: Mapping[str, Settings]
    arms: list[Arm]
    items: Mapping[str, Sequence[Task]]
    trials: int
    sampling: dict[str, Json]

    def episodes(self) -> dict[Place, Task]:
        """In an order that seldom changes the model, and keeps the engine's prompt cache hitting."""
        return {
            Place(model, arm.value, suite, item.id, trial): item
            for model, arm, trial in product(self.models, self.arms, range(1, self.trials + 1))
            for suite, items in self.items.items()
            for item in items
        }

    def asked(self, place: Place) -> dict[str, Json]:
        settings = self.models[place.model]
        return {"upstream": settings.upstream} | self.sampling | mending_of(Arm(place.arm), settings, place.model)

    def request(self, place: Place) -> dict[str, Json]:
        return {"model": place.model} | self.sampling | {"seed": self.sampling["seed"] + place.trial - 1}


def sample(items: Sequence[Task], limit: int | None) -> list[Task]:
    """One item of each kind in turn, and within a kind one of each finer kind. A larger sample includes a smaller."""
    ranks = defaultdict[object, Iterator[int]](count)
    varied = sorted(items, key=lambda item: next(ranks[item.kinds]))
    chosen = {item.id for item in sorted(varied, key=lambda item: next(ranks[item.kinds[:1]]))[:limit]}
    return [item for item in items if item.id in chosen]


def remaining(plan: Plan, folder: Folder) -> dict[Place, Task]:
    """The episodes still to run. Results from other settings are neither mixed in nor overwritten."""
    for place, done in folder.results.items():
        if place.model in plan.models and done.asked != (asked := plan.asked(place)):
            name = min(name for name in done.asked | asked if done.asked.get(name) != asked.get(name))
            change = f"{name} was {done.asked.get(name, 'the default')}, and is now {asked.get(name, 'the default')}"
            raise UserError(f"{folder.path} holds a run with other settings: {change}. Give a new folder with --out.")
    return {place: item for place, item in plan.episodes().items() if not folder.holds(place, _digest(item))}


def pilot(episodes: dict[Place, Task]) -> dict[Place, Task]:
    """The first few episodes of each arm, whose pace tells how long the rest will take."""
    return {place: episodes[place] for _, own in groupby(episodes, key=_arm_of) for place in islice(own, _PILOT)}


def seconds_for(episodes: dict[Place, Task], timed: list[Result]) -> float:
    """An arm's first episode may load the model, so the others set its pace. Items use about half their steps."""
    paces = {}
    for arm, own in groupby(timed, key=lambda result: _arm_of(result.place)):
        first, *others = (result.seconds / result.steps for result in own)
        paces[arm] = fmean(others or [first])
    return sum(paces[_arm_of(place)] * (1 + item.max_steps) / 2 for place, item in episodes.items())


async def run(plan: Plan, episodes: dict[Place, Task], folder: Folder, advance: Callable[[float], None]) -> None:
    """Raises a `Failure` if the engine stops answering. The episode under way is then not scored."""
    for model, settings in plan.models.items():
        async with connected(settings) as engine:
            await check_model(engine, model)
    for (model, arm), places in groupby(episodes, key=_arm_of):
        settings = plan.models[model]
        async with connected(settings) as engine, reaching(Arm(arm), settings, model, engine) as chat:
            profile = await identify(engine, [])
            for place in places:
                episode = await play(episodes[place], chat, plan.request(place))
                used = await settings_used(engine, profile, model)
                result = _result(place, episodes[place], episode, plan.asked(place), used)
                records = [turn.record | {"category": f"{arm}/{place.suite}"} for turn in episode.turns]
                records[-1]["last_messages"] = episode.last_messages
                folder.add(result, records)
                advance(1)


def _arm_of(place: Place) -> tuple[str, str]:
    return place.model, place.arm


def _digest(item: Task) -> str:
    return hashlib.sha256(item.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]


def _result(place: Place, item: Task, episode: Episode, asked: Json, used: Json) -> Result:
    records = [turn.record for turn in episode.turns]
    attempts = [attempt for record in records for attempt in record["attempts"]]
    usages = [attempt["usage"] for attempt in attempts if attempt["usage"]]
    return Result(
        *place,
        toolset=item.toolset,
        digest=_digest(item),
        passed=episode.fault is None,
        fault=episode.fault,
        steps=len(records),
        tool_errors=episode.tool_errors,
        forbidden_calls=episode.forbidden_calls,
        requests=len(attempts),
        prompt_tokens=sum(usage["prompt_tokens"] for usage in usages),
        completion_tokens=sum(usage["completion_tokens"] for usage in usages),
        longest_prompt=max((usage["prompt_tokens"] for usage in usages), default=0),
        cut_replies=sum(raw["finish_reason"] == "length" for attempt in attempts for raw in attempt["choices"]),
        seconds=round(sum(record["seconds"] for record in records), 3),
        asked=asked,
        used=used,
    )
