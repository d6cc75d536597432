"""The lines of a file that are nearest to an edit's old text, for an edit that keeps failing."""

import re
from itertools import pairwise

from callmend.adapters.wire.jsontext import Json
from callmend.parsers import Conversation, PastCall
from callmend.turn.edits.failures import FileHistory, edit_tools, edits_in, found_no_text
from callmend.turn.edits.matching import outline

_WORD = re.compile(r"\w+")
_COMPARED_LINES = 30  # enough to find the place, and it bounds the cost
_LEAST_LIKENESS = 0.25  # below this, the place is probably in a part of the file that the model has not read


def nearest_lines_by_result(tools: Json, conversation: Conversation) -> dict[int, str]:
    """Give a note for each result that reports an old text as missing a second time, by the result's position."""
    names = edit_tools(tools)
    edits = [call for call in conversation.answered_calls if call.name in names]
    verdicts = {result: found_no_text(result) for result in {call.result for call in edits}}
    failed = [call for call in edits if verdicts[call.result]] if any(verdicts.values()) else []
    if len(failed) < 2:
        return {}
    paths = dict.fromkeys(edit.path for call in failed for edit in edits_in(call.arguments))
    files = [FileHistory(path) for path in paths]
    notes = {}
    for call in conversation.answered_calls:
        for file in files:
            if call.result_position and (note := _note(file, call)):
                notes[call.result_position] = note
            file.read(call)
    return notes


def _note(file: FileHistory, call: PastCall) -> str:
    """Show the nearest lines, if this call's old text has failed before and the file as last seen lacks it."""
    for edit in file.edits_in(call):
        old = edit.texts[0]
        fails_again = outline(old) in file.missed and old not in file.text and found_no_text(call.result)
        if fails_again and (lines := _nearest_lines(old, file.text)):
            return f"`{edit.old_key}` is not in {edit.path}. The nearest lines there are:\n\n````\n{lines}\n````\n"
    return ""


def _nearest_lines(old: str, file: str) -> str:
    """Return the run of lines that shares the most word pairs with `old`, with a line on each side."""
    lines = file.split("\n")
    worded = [(at, pairs) for at, line in enumerate(lines) if (pairs := _word_pairs(line))]
    wanted = [pairs for line in old.split("\n") if (pairs := _word_pairs(line))]
    size = min(len(wanted), _COMPARED_LINES)
    sought = set().union(*wanted[:size])

    def likeness(start: int) -> float:
        found = set().union(*(pairs for _, pairs in worded[start : start + size]))
        return len(found & sought) / len(found | sought)

    if not (worded and wanted) or likeness(best := max(range(len(worded)), key=likeness)) < _LEAST_LIKENESS:
        return ""
    run = worded[best : best + len(wanted)]
    return "\n".join(lines[max(run[0][0] - 1, 0) : run[-1][0] + 2])


def _word_pairs(line: str) -> set[tuple[str, str]]:
    return set(pairwise(["", *_WORD.findall(line)]))
