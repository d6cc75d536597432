"""Puts a replay into words and tables: the answer, then the likely cause and what to do."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from callmend.bench.replay.diagnosis import HEURISTICS, MEANINGS, Bucket, Flag
from callmend.bench.replay.run import Summary
from callmend.bench.replay.source import Source
from callmend.bench.replay.syntaxes import Draft
from callmend.bench.replay.tally import Score, Tally
from callmend.bench.report import Report, Table, counted
from callmend.bench.stats import rate
from callmend.bench.traces import FileReading
from callmend.bench.traces.formats import CAVEATS
from callmend.bench.traces.reply import UNSTATED

_NOTABLE = 0.1  # the share of replies from which a bucket gets advice
_NAMES_SHOWN = 40
_FILES_SHOWN = 8
_DRAFTS_SHOWN = 5
_MEASURES = ("Passed", "Exact recovery", "False calls")
_ADVICE = {
    Bucket.EMPTY: "The engine may have swallowed a call that it could not parse. `callmend serve` then asks again.",
    Bucket.REASONING: "Where thinking uses up the turn, `callmend serve` asks again with thinking off.",
    Bucket.UNKNOWN_TOOL: "The model may not see its tools: `callmend doctor` checks that.",
}


def describe(summary: Summary) -> Report:
    models = _largest_first(summary.groups["model"])
    return Report(
        title="callmend replay",
        answer=_answer(summary),
        notes=[*_causes(summary), *_findings(summary)],
        tables=list(_tables(summary)),
        bars={model: {bucket: tally.buckets[bucket] for bucket in Bucket} for model, tally in models},
        examples=summary.examples.kept,
        listing=summary.listing.blocks() if summary.listing else (),
        opening=what_was_read(summary.source),
        drafts=list(map(_draft, summary.syntaxes.drafts[:_DRAFTS_SHOWN])),
    )


def _answer(summary: Summary) -> str:
    total = summary.total
    answer = f"{total.missed:,} of {counted(total.replies, 'reply')} held a call that the engine missed"
    if total.missed:
        answer += f"; {total.salvageable:,} {'is' if total.salvageable == 1 else 'are'} salvageable"
    return answer + (" (an estimate)." if summary.source.is_estimate else ".")


def _causes(summary: Summary) -> Iterator[str]:
    total = summary.total
    native = total.buckets[Bucket.NATIVE_CALL]
    if total.salvageable:
        ((rule, calls),) = summary.rules.most_common(1)
        cause = (
            f"Likely cause: the model writes its calls as text, in a form that the engine does not parse (most often "
            f"{rule}, {calls:,} of {counted(summary.rules.total(), 'call')})"
        )
        if summary.recorded:  # the proxy is in place already
            yield f"{cause}. `callmend serve` makes them run, unless it only observes."
        else:
            yield f"{cause}{'' if native else ', so no call ever ran'}. Point your agent at `callmend serve`."
    elif total.missed > summary.syntaxes.count:
        yield (
            "Likely cause: the model writes its calls as text, and they are cut off, break their schema or name no "
            "real tool. Parsing cannot save those; `callmend serve` asks again with the exact error."
        )
    elif (
        not (native or total.missed) and total.buckets[Bucket.PROSE] + total.buckets[Bucket.REFUSAL] > total.replies / 2
    ):
        yield (
            "The model never tried a call. If it should have, its template may hide the tools: `callmend doctor` "
            "checks that, and `callmend serve` then describes them in the prompt."
        )
    for bucket, advice in _ADVICE.items():
        if (count := total.buckets[bucket] - total.salvageable_in[bucket]) >= _NOTABLE * total.replies:
            yield f"{counted(count, 'reply')} had {MEANINGS[bucket]}. {advice}"
    for error, count in summary.errors.most_common(1):
        has_no_tools = "support tools" in error or "enable-auto-tool-choice" in error
        advice = " `callmend serve` describes the tools in the prompt for such a model." * has_no_tools
        yield f'The commonest error, in {counted(count, "reply")}, was "{error}".{advice}'


def _findings(summary: Summary) -> Iterator[str]:
    if summary.engine_calls_mended:
        yield f"{counted(summary.engine_calls_mended, 'call')} that the engine did parse would be repaired."
    if summary.edits:
        yield f"`--mend-edits` would have mended {counted(summary.edits, 'failing edit')}."
    if summary.recorded:
        same = summary.recorded - summary.differing
        yield f"{same:,} of {counted(summary.recorded, 'recorded reply')} replay to the calls that the proxy made."
    if count := summary.syntaxes.count:
        advice = " `--drafts FILE` saves the draft rules, to try with `callmend ab --b FILE`."
        has_rule = any(draft.rule for draft in summary.syntaxes.drafts)
        yield (
            f"{counted(count, 'reply')} named a tool and its parameters in a form that no rule reads."
            + advice * has_rule
        )


def _draft(draft: Draft) -> tuple[str, str]:
    title = f"Unknown syntax, in {counted(draft.count, 'reply')} such as {draft.where}"
    return title, f"{draft.sample}\n\n{draft.rule.strip() or '(No rule could be derived from it.)'}"


def what_was_read(source: Source) -> list[str]:
    reading = source.reading
    files = reading.by_file if len(reading.by_file) <= _FILES_SHOWN else _by_format(reading.by_file)
    lines = list(map(_account, files))
    if others := [file.name for file in reading.passed_over]:
        lines.append(f"Passed over {counted(len(others), 'file')} in no known format: {_some(others, 3)}.")
    lines += [CAVEATS[known] for known in reading.formats if known in CAVEATS]
    if count := source.origins["file"]:
        lines.append(f"The tools of {counted(count, 'reply')} came from --tools.")
    if source.assumed and (count := source.origins["assumed"]):
        names = _some(source.assumed.names, _NAMES_SHOWN)
        assumed = f"These tools were assumed, with any arguments: {names}" if names else "No tool name was found"
        lines.append(
            f"This is an estimate: the traces have no tool schemas for {counted(count, 'reply')}. {assumed}. "
            "So a call to an invented tool, or with wrong arguments, counts as salvageable, and one that only a schema "
            "explains is not seen. Give --tools FILE for an exact figure."
        )
    return lines


def _by_format(files: list[FileReading]) -> Iterator[FileReading]:
    alike: dict[tuple[str, ...], list[FileReading]] = {}
    for file in files:
        alike.setdefault(tuple(file.formats), []).append(file)
    for group in alike.values():
        whole = FileReading(counted(len(group), "file") if group[1:] else group[0].name, is_named=True)
        for file in group:
            whole.extend(file)
        yield whole


def _account(file: FileReading) -> str:
    if not file.formats:
        return f"Could not read {file.name}: {file.problems[0].cause}."
    parts = [f"{known}, {counted(count, 'reply')}" for known, count in file.formats.items()]
    parts += [f"{note} ({count:,})" for note, count in sorted(file.notes.items())]
    for where, cause in file.problems[:1]:
        parts.append(f"skipped {counted(file.skipped, 'bad line')}, the first at {where}: {cause}")
    return f"Read {file.name}: {'; '.join(parts)}."


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _tables(summary: Summary) -> Iterator[Table]:
    total = summary.total
    rows = [(b, total.buckets[b], total.salvageable_in[b], _meaning(b)) for b in Bucket if total.buckets[b]]
    yield Table("Buckets", ("Bucket", "Replies", "Salvageable", "Meaning"), rows, "* a heuristic")
    if summary.scores:
        yield score_table({"Cases": summary.score})
    yield from (replace(table, is_detail=True) for table in _details(summary))


def _details(summary: Summary) -> Iterator[Table]:
    total = summary.total
    if len(summary.scores) > 1:
        scored = [[file, *(f"{n:,} of {of:,}" for n, of in s.shares().values())] for file, s in summary.scores.items()]
        yield Table("Labels by file", ("File", *_MEASURES), scored)
    flags = [(flag, total.flags[flag], _meaning(flag)) for flag in Flag if total.flags[flag]]
    yield Table("Flags", ("Flag", "Replies", "Meaning"), flags, "* a heuristic. Flags may overlap.")
    yield Table("Recoveries by rule", ("Rule", "Calls"), summary.rules.most_common())
    yield Table("Repairs", ("Repair", "Calls"), summary.repairs.most_common())
    yield Table("Refusals by reason", ("Reason", "Candidates"), summary.refusals.most_common())
    yield Table("Decisions by row", ("Row", "Candidates"), summary.rows.most_common())
    if len(files := summary.source.reading.by_file) > _FILES_SHOWN:
        rows = [(file.name, ", ".join(file.formats), file.formats.total(), file.skipped) for file in files]
        yield Table("Files", ("File", "Format", "Replies", "Skipped"), rows)
    for by, group in summary.groups.items():
        if set(group) != {UNSTATED}:
            yield _group_table(by, group, has_latency=total.seconds.value is not None)


def score_table(scores: Mapping[str, Score]) -> Table:
    """A column for each score."""
    columns = [[f"{n:,} of {of:,}: {rate(n, of)}" for n, of in score.shares().values()] for score in scores.values()]
    note = "With 95% intervals. A case passes if its calls and its text are both right."
    return Table("Against the labels", ("", *scores), list(zip(_MEASURES, *columns, strict=True)), note)


def _group_table(by: str, group: Mapping[str, Tally], has_latency: bool) -> Table:
    rows: list[list[str | int]] = []
    for name, tally in _largest_first(group):
        median = tally.seconds.value
        latency = ["-" if median is None else f"{median:.3g}" if median < 1000 else f"{median:.0f}"] * has_latency
        kinds = "; ".join(filter(None, (_listed(tally.buckets), _listed(tally.flags))))
        rows.append([name, tally.replies, tally.salvageable, *latency, kinds])
    columns = (by.capitalize(), "Replies", "Salvageable", *["Median s"] * has_latency, "Buckets; flags")
    return Table(f"By {by}", columns, rows)


def _largest_first(group: Mapping[str, Tally]) -> list[tuple[str, Tally]]:
    return sorted(group.items(), key=lambda item: (-item[1].replies, item[0]))


def _listed(counts: Counter[Any]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())


def _meaning(kind: Bucket | Flag) -> str:
    return MEANINGS[kind] + " *" * (kind in HEURISTICS)
