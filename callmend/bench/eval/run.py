"""A run: every model, arm, trial and item in turn, leaving out what its folder already holds."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby, islice, product
from statistics import fmean

from callmend.adapters.wire.jsontext import Json
from callmend.bench.eval.agent import Episode, Task, play
from callmend.bench.eval.arms import Arm, proxy_settings, reaching
from callmend.bench.eval.engine import check_model, connected, settings_used
from callmend.bench.eval.folder import EpisodeKey, EpisodeResult, RunFolder
from callmend.files import UserError
from callmend.proxy.upstream.probes import identify
from callmend.settings import Settings

_TIMED_EPISODES = 3


@dataclass(frozen=True)
class RunPlan:
    """`models` has the settings of each model's engine. `items` are by suite. `sampling` has the first trial's seed."""

    models: Mapping[str, Settings]
    arms: list[Arm]
    items: Mapping[str, Sequence[Task]]
    trials: int
    sampling: dict[str, Json]

    def episodes(self) -> dict[EpisodeKey, Task]:
        """List the episodes, in an order that seldom changes the model and keeps the engine's prompt cache hitting."""
        return {
            EpisodeKey(model, arm.value, suite, item.id, trial): item
            for model, arm, trial in product(self.models, self.arms, range(1, self.trials + 1))
            for suite, items in self.items.items()
            for item in items
        }

    def asked(self, key: EpisodeKey) -> dict[str, Json]:
        settings = self.models[key.model]
        return {"upstream": settings.upstream} | self.sampling | proxy_settings(Arm(key.arm), settings, key.model)

    def request(self, key: EpisodeKey) -> dict[str, Json]:
        return {"model": key.model} | self.sampling | {"seed": self.sampling["seed"] + key.trial - 1}


def sample(items: Sequence[Task], limit: int | None) -> list[Task]:
    """Choose items of each kind in turn, and within a kind of each finer kind. A larger sample includes a smaller."""
    by_finer_kind = _interleaved(items, lambda item: item.kinds)
    by_kind = _interleaved(by_finer_kind, lambda item: item.kinds[0])
    chosen = {item.id for item in by_kind[:limit]}
    return [item for item in items if item.id in chosen]


def _interleaved(items: Sequence[Task], kind_of: Callable[[Task], object]) -> list[Task]:
    """Put the first item of every kind first, then the second of every kind, and so on."""
    counters = defaultdict[object, Iterator[int]](count)
    return sorted(items, key=lambda item: next(counters[kind_of(item)]))


def remaining(plan: RunPlan, folder: RunFolder) -> dict[EpisodeKey, Task]:
    """Return the episodes still to run. Results from other settings are neither mixed in nor overwritten."""
    for key, done in folder.results.items():
        asked = plan.asked(key) if key.model in plan.models else done.asked
        if done.asked != asked:
            name = min(name for name in done.asked | asked if done.asked.get(name) != asked.get(name))
            change = f"{name} was {done.asked.get(name, 'the default')}, and is now {asked.get(name, 'the default')}"
            raise UserError(f"{folder.path} holds a run with other settings: {change}. Give a new folder with --out.")
    return {key: item for key, item in plan.episodes().items() if not folder.holds(key, _digest(item))}


def timing_sample(episodes: dict[EpisodeKey, Task]) -> dict[EpisodeKey, Task]:
    """Return the first few episodes of each arm, whose pace tells how long the rest will take."""
    return {key: episodes[key] for _, own in groupby(episodes, key=_arm_of) for key in islice(own, _TIMED_EPISODES)}


def seconds_for(episodes: dict[EpisodeKey, Task], timed: list[EpisodeResult]) -> float:
    """Estimate how long the episodes will take, if each uses about half of its steps."""
    paces = {}
    for arm, own in groupby(timed, key=lambda result: _arm_of(result.key)):
        first, *others = (result.seconds / result.steps for result in own)
        paces[arm] = fmean(others or [first])  # the first may have loaded the model
    return sum(paces[_arm_of(key)] * (1 + item.max_steps) / 2 for key, item in episodes.items())


async def run(
    plan: RunPlan, episodes: dict[EpisodeKey, Task], folder: RunFolder, advance: Callable[[float], None]
) -> None:
    """Play the episodes into the folder. If the engine stops answering, raise a `Failure` and leave one unscored."""
    for model, settings in plan.models.items():
        async with connected(settings) as engine:
            await check_model(engine, model)
    for (model, arm), keys in groupby(episodes, key=_arm_of):
        settings = plan.models[model]
        async with connected(settings) as engine, reaching(Arm(arm), settings, model, engine) as chat:
            profile = await identify(engine, [])
            for key in keys:
                episode = await play(episodes[key], chat, plan.request(key))
                used = await settings_used(engine, profile, model)
                result = _result(key, episodes[key], episode, plan.asked(key), used)
                records = [turn.record | {"category": f"{arm}/{key.suite}"} for turn in episode.turns]
                records[-1]["last_messages"] = episode.last_messages
                folder.add(result, records)
                advance(1)


def _arm_of(key: EpisodeKey) -> tuple[str, str]:
    return key.model, key.arm


def _digest(item: Task) -> str:
    return hashlib.sha256(item.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]


def _result(key: EpisodeKey, item: Task, episode: Episode, asked: Json, used: Json) -> EpisodeResult:
    records = [turn.record for turn in episode.turns]
    attempts = [attempt for record in records for attempt in record["attempts"]]
    usages = [attempt["usage"] for attempt in attempts if attempt["usage"]]
    return EpisodeResult(
        *key,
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
