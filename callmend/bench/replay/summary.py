"""Puts a replay into words and tables: the answer, then the likely cause and what to do."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from callmend.bench.drafts.rules import Draft
from callmend.bench.replay.kinds import DIFFERS, Bucket, Flag
from callmend.bench.replay.reasons import AS_TEXT, LOSSES, SECOND_CHANCE
from callmend.bench.replay.run import Summary
from callmend.bench.replay.source import TraceSource
from callmend.bench.replay.tally import Score, Tally
from callmend.bench.report import DraftNote, Report, Table, counted, some
from callmend.bench.stats import median, rate
from callmend.bench.traces import FileReading
from callmend.bench.traces.formats import CAVEATS
from callmend.bench.traces.reply import UNSTATED

_NOTABLE = 0.1  # the share of replies from which a bucket gets advice
_NAMES_SHOWN = 40
_FILES_SHOWN = 8
_SILENT_FILES_SHOWN = 3
_MEASURES = ("Passed", "Exact recovery", "False calls")
_LOSS_COLUMNS = {"Lost": "lost", "Salvageable": "salvageable", "Still lost": "still_lost"}
_ADVICE = {
    Bucket.EMPTY: "The engine may have swallowed a call that it could not parse. `callmend serve` then asks again.",
    Bucket.REASONING: "Where thinking uses up the turn, `callmend serve` asks again with thinking off.",
    Bucket.UNKNOWN_TOOL: "The model may not see its tools: `callmend doctor` checks that.",
}


def describe(summary: Summary) -> Report:
    return Report(
        title="callmend replay",
        answer=_answer(summary),
        notes=[*_worst_model(summary), *_causes(summary), *_findings(summary)],
        tables=[*_tables(summary), *(replace(table, is_detail=True) for table in _details(summary))],
        opening=what_was_read(summary.source),
        drafts=list(map(_draft, summary.drafts)),
    )


def _answer(summary: Summary) -> str:
    total = summary.total
    missed = total.count("missed")
    answer = f"{missed:,} of {counted(total.kinds.total(), 'reply')} held a call that the engine missed"
    if missed:
        salvageable = total.by("salvageable", among="missed")[True]
        answer += f"; {salvageable:,} {'is' if salvageable == 1 else 'are'} salvageable"
    answer += " (an estimate)." if summary.source.is_estimate else "."
    if others := total.count("lost") - missed:
        answer += f" In {others:,} more, a call failed in another way."
    return answer


def _worst_model(summary: Summary) -> Iterator[str]:
    models = _worst_first(summary.groups["model"])
    worst_share = models[0][1].lost_share
    worst = [(model, tally) for model, tally in models if tally.lost_share == worst_share]
    if len(models) > 1 and worst_share:
        counts = [f"{model} ({tally.count('lost'):,} of {tally.count('tried'):,})" for model, tally in worst]
        verb = "loses" if len(worst) == 1 else "lose"
        yield f"{some(counts, 3)} {verb} the largest share of the calls tried: {_share(worst_share)}."


def _causes(summary: Summary) -> Iterator[str]:
    total = summary.total
    replies = total.kinds.total()
    lost = total.count("lost")
    idle = total.by("bucket") - total.by("bucket", among="tried")
    # A reply that is empty, only thought or an error may have lost a call too, so a cause must outnumber those as well.
    suspects = lost + idle[Bucket.EMPTY] + idle[Bucket.REASONING] + idle[Bucket.ENGINE_ERROR]
    reasons = total.by("reason", among="lost")
    suspects -= reasons.pop(SECOND_CHANCE, 0)  # that is a cure, and no cause
    for reason, count in reasons.most_common(1):
        if count > suspects / 2:
            yield f"Likely cause, in {count:,} of the {lost:,} lost: {_cause(summary, reason)}"
    if not total.count("tried") and idle[Bucket.PROSE] + idle[Bucket.REFUSAL] > replies / 2:
        yield (
            "The model never tried a call. If it should have, its template may hide the tools: `callmend doctor` "
            "checks that, and `callmend serve` then describes them in the prompt."
        )
    for bucket, advice in _ADVICE.items():
        if idle[bucket] >= _NOTABLE * replies:
            yield f"{counted(idle[bucket], 'reply')} had {bucket.meaning.rstrip(' *')}. {advice}"
    for error, count in summary.errors.most_common(1):
        sentence = f'The commonest error, in {counted(count, "reply")}, was "{error}".'
        if "support tools" in error or "enable-auto-tool-choice" in error:
            sentence += " `callmend serve` describes the tools in the prompt for such a model."
        yield sentence


def _cause(summary: Summary, reason: str) -> str:
    if reason != AS_TEXT:
        return ". ".join(LOSSES[reason])
    cause = "the model writes its calls as text, in a form that the engine does not parse"
    for rule, _ in summary.counts("rules").most_common(1):
        cause += f" (most often {rule})"
    if summary.counts("other")["recorded"]:  # the proxy is in place already
        return f"{cause}. `callmend serve` makes them run, unless it only observes."
    if summary.total.count("tried") == summary.total.count("lost"):
        cause += ", so no call ever ran"
    return f"{cause}. Point your agent at `callmend serve`."


def _findings(summary: Summary) -> Iterator[str]:
    other = summary.counts("other")
    flags = summary.total.by("flags")
    if calls := summary.counts("calls"):
        yield "Counted call by call: {recovered:,} recovered, {repaired:,} repaired, {failed:,} failed.".format_map(
            calls
        )
    if retried := summary.total.by("reason")[SECOND_CHANCE]:
        yield (
            f"In {counted(retried, 'turn')}, a second chance put the call right. Replay cannot ask the model again, "
            "so such a turn keeps the calls of its recording. The second chance is listed as a reply of its own."
        )
    if rules_off := summary.counts("rules_off"):
        listed = ", ".join(f"{rule} ({counted(count, 'reply')})" for rule, count in rules_off.items())
        yield f"These rules are switched off, and would have read a call: {listed}."
    if count := other["calls_were_off"]:
        yield f"In {counted(count, 'reply')} the text holds a call, but the agent had set tool_choice to none."
    if count := flags[Flag.DECODED]:
        yield f"In {counted(count, 'reply')}, the harness itself read the call from the text, so it was not missed."
    if count := flags[Flag.PROMPTED]:
        asked = counted(count, "reply")
        yield f"In {asked}, callmend's own prompt asked for the call as text, so the engine did not miss it."
    if other["edits"]:
        yield f"`callmend serve --mend-edits` would have mended {counted(other['edits'], 'failing edit')}."
    if recorded := other["recorded"]:
        same = recorded - flags[DIFFERS]
        yield f"{same:,} of {counted(recorded, 'recorded reply')} replay to the calls that the proxy made."


def _draft(draft: Draft) -> DraftNote:
    title = f"Unknown syntax, in {counted(draft.count, 'reply')} such as {draft.where}"
    if not draft.rule:
        return DraftNote(title, f"{draft.sample}\n\n(No rule that was tried reads it exactly.)", draft.shape, "")
    tested = f"# It reads {draft.read:,} of the {counted(draft.count, 'reply')} of this shape."
    return DraftNote(title, f"{draft.sample}\n\n{tested}\n{draft.rule.strip()}", draft.shape, draft.name)


def what_was_read(source: TraceSource) -> list[str]:
    reading = source.reading
    files = reading.by_file if len(reading.by_file) <= _FILES_SHOWN else _by_format(reading.by_file)
    lines = list(map(_account, files))
    if silent := list(reading.without_replies):
        lines.append(f"{counted(len(silent), 'file')} gave no reply: {some(silent, _SILENT_FILES_SHOWN)}.")
    if source.left_out:
        lines.append(source.what_was_left_out())
    lines += [CAVEATS[known] for known in reading.formats if known in CAVEATS]
    if count := source.origins["file"]:
        lines.append(f"The tools of {counted(count, 'reply')} came from --tools.")
    if source.assumed and (count := source.origins["assumed"]):
        names = some(source.assumed.names, _NAMES_SHOWN)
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


def _tables(summary: Summary) -> Iterator[Table]:
    total = summary.total
    yield _models_table(summary)
    still_lost = total.by("reason", among="still_lost").most_common()
    reasons = [(LOSSES[reason].why, count, LOSSES[reason].advice) for reason, count in still_lost]
    yield Table("Why calls stay lost", ("Reason", "Still lost", "What to do"), reasons)
    columns = [total.by("bucket", among) for among in ("", *_LOSS_COLUMNS.values())]
    rows: list[list[str | int]] = [
        [bucket, *(column[bucket] for column in columns), bucket.meaning] for bucket in Bucket if columns[0][bucket]
    ]
    yield Table("Buckets", ("Bucket", "Replies", *_LOSS_COLUMNS, "Meaning"), rows, "* a heuristic")
    if summary.scores:
        yield score_table({"Cases": summary.score})


def _models_table(summary: Summary) -> Table:
    models = _worst_first(summary.groups["model"])
    if len(models) > 1:
        models.append(("All models", summary.total))
    rows: list[list[str | int]] = []
    for model, tally in models:
        tried, lost, *fates = map(tally.count, ("tried", *_LOSS_COLUMNS.values()))
        rows.append([model, tally.kinds.total(), tried, lost, _share(tally.lost_share), *fates, _commonest(tally)])
    columns = (
        "Model",
        "Replies",
        "Tried a call",
        "Lost",
        "Share lost",
        "Salvageable",
        "Still lost",
        "Commonest reasons",
    )
    note = (
        "In replies, with the share out of those that tried a call. "
        "A lost call is salvageable if callmend would have sent it at once, or did on asking again."
    )
    return Table("Calls by model", columns, rows, note)


def _share(share: float | None) -> str:
    """Write a share, which is 0% or 100% only if it is exactly so."""
    if share is None:
        return "-"
    if 0 < share < 0.01:
        return f"{max(share, 0.001):.1%}"
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def _commonest(tally: Tally) -> str:
    commonest = tally.by("reason", among="lost").most_common(2)
    return ", ".join(f"{LOSSES[reason].why} ({count:,})" for reason, count in commonest) or "none"


def _details(summary: Summary) -> Iterator[Table]:
    reading = summary.source.reading
    yield Table("Files without a reply", ("File", "Why"), list(reading.without_replies.items()))
    yield Table("Outcomes", ("Outcome", "Turns"), summary.counts("outcomes").most_common(), "As in the proxy's log.")
    if len(summary.scores) > 1:
        scored = [[file, *(f"{n:,} of {of:,}" for n, of in s.shares().values())] for file, s in summary.scores.items()]
        yield Table("Labels by file", ("File", *_MEASURES), scored)
    flags = summary.total.by("flags")
    flagged = [(flag, flags[flag], flag.meaning) for flag in Flag if flags[flag]]
    yield Table("Flags", ("Flag", "Replies", "Meaning"), flagged, "* a heuristic. Flags may overlap.")
    yield Table("Recoveries by rule", ("Rule", "Calls"), summary.counts("rules").most_common())
    yield Table("Repairs", ("Repair", "Calls"), summary.counts("repairs").most_common(), "A call may need several.")
    yield Table("Refusals by reason", ("Reason", "Candidates"), summary.counts("refusals").most_common())
    yield Table("Decisions by row", ("Row", "Candidates"), summary.counts("rows").most_common())
    if len(reading.by_file) > _FILES_SHOWN:
        rows = [(file.name, ", ".join(file.formats), file.formats.total(), file.skipped) for file in reading.by_file]
        yield Table("Files", ("File", "Format", "Replies", "Skipped"), rows)
    for by, group in summary.groups.items():
        if set(group) != {UNSTATED}:
            yield _group_table(by, group, has_latency=bool(summary.total.seconds))


def score_table(scores: Mapping[str, Score]) -> Table:
    """Make a table with a column for each score."""
    columns = [[f"{n:,} of {of:,}: {rate(n, of)}" for n, of in score.shares().values()] for score in scores.values()]
    note = "With 95% intervals. A case passes if its calls and its text are both right."
    return Table("Against the labels", ("", *scores), list(zip(_MEASURES, *columns, strict=True)), note)


def _group_table(by: str, group: Mapping[str, Tally], has_latency: bool) -> Table:
    rows: list[list[str | int]] = []
    for name, tally in _worst_first(group):
        latency = [_seconds(median(tally.seconds))] if has_latency else []
        kinds = "; ".join(filter(None, (_listed(tally.by("bucket")), _listed(tally.by("flags")))))
        rows.append([name, tally.kinds.total(), _share(tally.lost_share), tally.count("salvageable"), *latency, kinds])
    latency = ["Median s"] if has_latency else []
    columns = (by.capitalize(), "Replies", "Share lost", "Salvageable", *latency, "Buckets; flags")
    return Table(f"Buckets by {by}", columns, rows)


def _seconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:.3g}" if seconds < 1000 else f"{seconds:.0f}"


def _worst_first(group: Mapping[str, Tally]) -> list[tuple[str, Tally]]:
    """Sort by the share of calls lost, and equal shares by the number of replies."""
    return sorted(group.items(), key=lambda item: (-(item[1].lost_share or 0), -item[1].kinds.total(), item[0]))


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
