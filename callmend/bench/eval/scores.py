"""The figures of a run. The item is the unit: its trials are averaged first, as they are far from independent."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, median
from typing import Any

from callmend.bench.eval.arms import MODES, Arm
from callmend.bench.eval.folder import EpisodeResult
from callmend.bench.stats import paired_test, wilson

_SUMS = ("steps", "tool_errors", "forbidden_calls", "requests", "prompt_tokens", "completion_tokens", "cut_replies")
_NOISE = 0.05  # a difference with this p or more may well be chance
_ARMS_BY_PREFERENCE = (*MODES, Arm.PARSE, Arm.DIRECT)  # which is named, of arms that do equally well
Figures = dict[str, Any]


def grouped(results: Iterable[EpisodeResult], field: str) -> dict[str, list[EpisodeResult]]:
    groups = defaultdict(list)
    for result in results:
        groups[getattr(result, field)].append(result)
    return groups


def model_figures(results: list[EpisodeResult]) -> Figures:
    arms = grouped(results, "arm")
    return {
        "arms": {arm: _arm_figures(own, arms.get("direct") if arm != "direct" else None) for arm, own in arms.items()},
        "best": _best({mode: arms[mode] for mode in MODES if mode in arms}),
        "asked": {name: results[0].asked[name] for name in ("temperature", "seed", "max_tokens")},
        "longest_prompt": max(result.longest_prompt for result in results),
        "used": _values_used(results),
    }


def ranking(results: list[EpisodeResult]) -> list[Figures]:
    """Rank each model by the arm in which it passed the most. Of two equal models, the faster comes first."""
    best = []
    for own in grouped(results, "model").values():
        arms = grouped(own, "arm")
        best.append(max((arms[arm] for arm in _ARMS_BY_PREFERENCE if arm in arms), key=_passed))
    best.sort(key=lambda own: (-_passed(own), median(result.seconds for result in own)))
    return [{"model": own[0].model, "arm": own[0].arm, "against_first": _compared(own, best[0])} for own in best]


def _passed(results: list[EpisodeResult]) -> float:
    return round(sum(_item_scores(results).values()), 9)


def _best(modes: dict[str, list[EpisodeResult]]) -> Figures | None:
    """Compare the mode that passed the most with each of the others. Return None where there was no contest."""
    if len(modes) < 2 or not any(map(_passed, modes.values())):
        return None
    best = max(modes, key=lambda mode: _passed(modes[mode]))
    return {"mode": best, "against": {mode: _compared(modes[best], own) for mode, own in modes.items() if mode != best}}


def _arm_figures(results: list[EpisodeResult], direct: list[EpisodeResult] | None) -> Figures:
    return _totals(results) | {
        "suites": {suite: _totals(own) for suite, own in grouped(results, "suite").items()},
        "toolsets": {toolset: _totals(own) for toolset, own in grouped(results, "toolset").items() if toolset},
        "faults": {fault: item_names(own) for fault, own in grouped(results, "fault").items() if fault},
        "against_direct": direct and _compared(results, direct),
    }


def item_names(results: list[EpisodeResult]) -> list[str]:
    return list(dict.fromkeys(f"{result.suite}/{result.item}" for result in results))


def _totals(results: list[EpisodeResult]) -> Figures:
    scores = _item_scores(results)
    passed = sum(scores.values())
    return {
        "items": len(scores),
        "passed": passed,
        "interval": wilson(passed, len(scores)),
        "median_seconds": median(result.seconds for result in results),
    } | {name: sum(getattr(result, name) for result in results) for name in _SUMS}


def _item_scores(results: list[EpisodeResult]) -> dict[tuple[str, str], float]:
    return {
        (suite, item): fmean(trial.passed for trial in trials)
        for suite, own in grouped(results, "suite").items()
        for item, trials in grouped(own, "item").items()
    }


def _compared(results: list[EpisodeResult], other_results: list[EpisodeResult]) -> Figures:
    scores, others = _item_scores(results), _item_scores(other_results)
    gained = sum(score > others[item] for item, score in scores.items())
    lost = sum(score < others[item] for item, score in scores.items())
    p = paired_test(gained, lost)
    # With several trials, many small losses can stand against a few large gains. Then neither side is clearly ahead.
    totals_agree = (gained - lost) * (_passed(results) - _passed(other_results)) > 0
    return {"gained": gained, "lost": lost, "p": p, "within_noise": p >= _NOISE or not totals_agree}


def _values_used(results: list[EpisodeResult]) -> dict[str, list[Any]]:
    """List every value that the engine reported for a setting, since it may have been restarted on the way."""
    values = defaultdict[str, list[Any]](list)
    for result in results:
        for name, value in result.used.items():
            if value is not None and value not in values[name]:
                values[name].append(value)
    return dict(values)
