"""The figures of a run, as tables."""

from collections.abc import Iterator
from dataclasses import replace

from callmend.bench.eval.episodes import EPISODES, link_to
from callmend.bench.eval.folder import EpisodeResult
from callmend.bench.eval.scores import Figures, grouped, item_names, model_figures, ranking
from callmend.bench.report import LinkedCell, Report, Table, some
from callmend.bench.stats import percent

_BRACKETS = "In brackets: the 95% interval over items."


def describe_run(results: list[EpisodeResult], notes: list[str]) -> Report:
    models: dict[str, Figures] = {}
    warnings = []
    tables = []
    for model, own_results in grouped(results, "model").items():
        models[model] = figures = model_figures(own_results)
        warnings += [f"{model}: {warning}" for warning in _warnings(figures)]
        tables += [table(model, figures) for table in (_passes, _gains, _costs, _toolsets, _settings)]
        tables.append(_failures(model, own_results))
    closing = [_best_mode(model, figures) for model, figures in models.items() if figures["best"]]
    if len(models) > 1:
        ranked = ranking(results)
        answer = _best_model(models, ranked)
        tables = [_ranking(models, ranked), *(replace(table, is_detail=True) for table in tables)]
        closing.append(answer)
    else:
        counts = [f"{_count(own)} in {arm}" for arm, own in figures["arms"].items()]
        answer = f"{model} passed {', '.join(counts)}."
    return Report("callmend eval", answer, [*warnings, *notes], tables, closing=closing, listing=EPISODES)


def _best_model(models: dict[str, Figures], ranked: list[Figures]) -> str:
    first, *others = ranked
    totals = {row["model"]: models[row["model"]]["arms"][row["arm"]] for row in ranked}
    if not totals[first["model"]]["passed"]:
        return "No model passed an item."
    comparisons = {
        f"{row['model']} ({_passed(totals[row['model']])} in {row['arm']})": row["against_first"] for row in others
    }
    lead = f"The best model is {first['model']}, with {_count(totals[first['model']])} in {first['arm']}."
    return lead + _margins(comparisons)


def _best_mode(model: str, figures: Figures) -> str:
    arms = figures["arms"]
    mode = figures["best"]["mode"]
    comparisons = {f"{other} ({_passed(arms[other])})": pairs for other, pairs in figures["best"]["against"].items()}
    sentences = f'The best mode for {model} is tools = "{mode}", with {_count(arms[mode])}.{_margins(comparisons)}'
    ahead = [f"{arm} ({_passed(own)})" for arm, own in arms.items() if own["passed"] > arms[mode]["passed"] + 1e-9]
    if ahead:
        sentences += f" But the model passed more in {' and '.join(ahead)}."
    return sentences


def _margins(comparisons: dict[str, Figures]) -> str:
    """Say which of the others are clearly behind the best. `comparisons` has each one's comparison, by its label."""
    beaten = [label for label, pairs in comparisons.items() if not pairs["within_noise"]]
    close = [label for label, pairs in comparisons.items() if pairs["within_noise"]]
    sentences = ""
    if beaten:
        sentences += f" It clearly beats {' and '.join(beaten)}."
    if close:
        sentences += f" The difference from {' and '.join(close)} is within the noise."
    return sentences


def _ranking(models: dict[str, Figures], ranked: list[Figures]) -> Table:
    rows = []
    for rank, row in enumerate(ranked, 1):
        arms = models[row["model"]]["arms"]
        best = arms[row["arm"]]
        direct = _share(arms["direct"]) if "direct" in arms else "-"
        rows.append([f"{rank}. {row['model']}", row["arm"], _share(best), direct, f"{best['median_seconds']:.1f} s"])
    return Table("Models, best first", ["model", "best arm", "passed", "passed direct", "median item"], rows, _BRACKETS)


def _warnings(figures: Figures) -> Iterator[str]:
    cut = sum(own["cut_replies"] for own in figures["arms"].values())
    if cut:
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
    return Table(f"{model}: items passed", ["suite", "items", *arms], rows, _BRACKETS)


def _gains(model: str, figures: Figures) -> Table:
    rows = []
    for arm, totals in figures["arms"].items():
        if pairs := totals["against_direct"]:
            difference = "within the noise" if pairs["within_noise"] else "clear"
            rows.append([arm, pairs["gained"], pairs["lost"], f"{pairs['p']:.2g}", difference])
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


def _failures(model: str, results: list[EpisodeResult]) -> Table:
    """List the faults by arm. The last arms come first, since what still fails with the proxy matters most."""
    has_trials = any(result.trial > 1 for result in results)
    failed = [result for result in results if not result.passed]
    rows = []
    for arm, own in reversed(grouped(failed, "arm").items()):
        for fault, episodes in grouped(own, "fault").items():
            rows.append([arm, _episode_links(episodes, has_trials), fault])
    return Table(f"{model}: failures", ["arm", "items", "why"], rows)


def _episode_links(episodes: list[EpisodeResult], has_trials: bool) -> LinkedCell:
    """Make a cell that names a few of the items on a terminal, and links to each episode on the page."""
    links = []
    for episode in episodes:
        trial = f" (trial {episode.trial})" if has_trials else ""
        links.append((f"{episode.suite}/{episode.item}{trial}", link_to(episode.key)))
    return LinkedCell(some(item_names(episodes), 2), links)


def _tokens(totals: Figures) -> list[int]:
    return [totals["prompt_tokens"], totals["completion_tokens"]]


def _count(totals: Figures) -> str:
    return f"{_passed(totals)} of {totals['items']}"


def _passed(totals: Figures) -> str:
    return f"{round(totals['passed'], 1):g}"


def _share(totals: Figures) -> str:
    low, high = totals["interval"]
    return f"{percent(totals['passed'] / totals['items'], 0)} ({100 * low:.0f}-{100 * high:.0f})"


def _number(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
