"""The figures of a run, as tables."""

from collections.abc import Iterator

from callmend.bench.eval.scores import Figures
from callmend.bench.report import Report, Table

_NAMED = 2


def describe_run(models: dict[str, Figures], notes: list[str]) -> Report:
    answers = (
        f"{model} passed " + ", ".join(f"{_count(own)} in {arm}" for arm, own in figures["arms"].items()) + "."
        for model, figures in models.items()
    )
    warnings = [f"{model}: {warning}" for model, figures in models.items() for warning in _warnings(figures)]
    parts = (_passes, _gains, _costs, _toolsets, _settings, _failures)
    tables = [part(model, figures) for model, figures in models.items() for part in parts]
    closing = [_best(model, figures) for model, figures in models.items() if figures["best"]]
    return Report("callmend eval", " ".join(answers), [*warnings, *notes], tables, closing=closing)


def _best(model: str, figures: Figures) -> str:
    mode, against, arms = figures["best"]["mode"], figures["best"]["against"], figures["arms"]
    sentences = [f'The best mode for {model} is tools = "{mode}", with {_count(arms[mode])}.']
    for is_noise, wording in ((False, "It clearly beats {}."), (True, "The difference from {} is within the noise.")):
        if others := [other for other, pairs in against.items() if pairs["within_noise"] == is_noise]:
            sentences.append(wording.format(" and ".join(f"{other} ({_passed(arms[other])})" for other in others)))
    return " ".join(sentences)


def _warnings(figures: Figures) -> Iterator[str]:
    if cut := sum(own["cut_replies"] for own in figures["arms"].values()):
        yield f"the token limit cut off {cut} of its replies. If it thinks at length, raise --max-tokens."
    if any(figures["longest_prompt"] >= context for context in figures["used"].get("context", ())):
        yield "a prompt filled the loaded context, so the engine may have cut it. Load the model with a larger one."


def _passes(model: str, figures: Figures) -> Table:
    arms = figures["arms"]
    first = next(iter(arms.values()))
    rows = [
        [suite, totals["items"], *(_share(own["suites"][suite]) for own in arms.values())]
        for suite, totals in first["suites"].items()
    ]
    rows.append(["all", first["items"], *map(_share, arms.values())])
    return Table(f"{model}: items passed", ["suite", "items", *arms], rows, "In brackets: the 95% interval over items.")


def _gains(model: str, figures: Figures) -> Table:
    compared = ((arm, own["against_direct"]) for arm, own in figures["arms"].items())
    rows = [
        [
            arm,
            pairs["gained"],
            pairs["lost"],
            f"{pairs['p']:.2g}",
            "within the noise" if pairs["within_noise"] else "clear",
        ]
        for arm, pairs in compared
        if pairs
    ]
    return Table(f"{model}: items against direct", ["arm", "gained", "lost", "p (exact, paired)", "difference"], rows)


def _costs(model: str, figures: Figures) -> Table:
    columns = ["arm", "engine requests", "tokens in", "tokens out", "median item", "forbidden calls"]
    rows = [
        [arm, own["requests"], *_tokens(own), f"{own['median_seconds']:.1f} s", own["forbidden_calls"]]
        for arm, own in figures["arms"].items()
    ]
    return Table(f"{model}: cost of all trials", columns, rows)


def _toolsets(model: str, figures: Figures) -> Table:
    columns = ["arm", "tools", "passed", "steps", "tool errors", "tokens in", "tokens out"]
    rows = [
        [arm, toolset, _count(totals), totals["steps"], totals["tool_errors"], *_tokens(totals)]
        for arm, own in figures["arms"].items()
        for toolset, totals in own["toolsets"].items()
    ]
    return Table(f"{model}: the same tasks with different tools", columns, rows)


def _settings(model: str, figures: Figures) -> Table:
    longest = figures["longest_prompt"]
    asked = figures["asked"] | {"context": f"{longest} (the longest prompt)" if longest else "-"}
    rows = [
        [name, _number(value), ", ".join(map(_number, figures["used"].get(name, ()))) or "not reported"]
        for name, value in asked.items()
    ]
    return Table(f"{model}: settings", ["setting", "asked for", "used by the engine"], rows)


def _failures(model: str, figures: Figures) -> Table:
    rows = [
        [arm, ", ".join(items[:_NAMED]) + f" and {len(items) - _NAMED} more" * (len(items) > _NAMED), fault]
        for arm, own in reversed(figures["arms"].items())  # those that remain with the proxy matter most
        for fault, items in own["faults"].items()
    ]
    return Table(f"{model}: failures", ["arm", "items", "why"], rows)


def _tokens(totals: Figures) -> list[int]:
    return [totals["prompt_tokens"], totals["completion_tokens"]]


def _count(totals: Figures) -> str:
    return f"{_passed(totals)} of {totals['items']}"


def _passed(totals: Figures) -> str:
    return f"{round(totals['passed'], 1):g}"


def _share(totals: Figures) -> str:
    low, high = totals["interval"]
    return f"{totals['passed'] / totals['items']:.0%} ({100 * low:.0f}-{100 * high:.0f})"


def _number(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
