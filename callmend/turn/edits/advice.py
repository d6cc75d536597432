"""What a model is told when it sends an edit again whose old text was not found: the file's nearest lines."""

import re
from itertools import pairwise

from callmend.adapters.wire.jsontext import Json
from callmend.parsers import Call
from callmend.turn.edits.failures import repeated_edits

_WORD = re.compile(r"\w+")
_COMPARED_LINES = 30  # enough to find the place, and it bounds the cost
_LEAST_LIKENESS = 0.25  # below this, the place is probably in a part of the file that the model has not read


def edit_advice(call: Call, tools: Json, messages: Json) -> str:
    """Empty unless this very text has failed before, and the file as last seen lacks it but has similar lines."""
    for edit, file, failed in repeated_edits(call, tools, messages):
        old = edit.texts[0]
        if old in failed and old not in file and (lines := _nearest_lines(old, file)):
            return f"`{edit.old_key}` is not in {edit.path}. The nearest lines there are:\n\n````\n{lines}\n````"
    return ""


def _nearest_lines(old: str, file: str) -> str:
    """The run of lines that shares the most word pairs with `old`, with a line on each side."""
    lines = file.split("\n")
    worded = [(at, pairs) for at, line in enumerate(lines) if (pairs := _word_pairs(line))]
    wanted = [pairs for line in old.split("\n") if (pairs := _word_pairs(line))]
    size, sought = min(len(wanted), _COMPARED_LINES), set().union(*wanted[:_COMPARED_LINES])

    def likeness(start: int) -> float:
        found = set().union(*(pairs for _, pairs in worded[start : start + size]))
        return len(found & sought) / len(found | sought)

    if not (worded and wanted) or likeness(best := max(range(len(worded)), key=likeness)) < _LEAST_LIKENESS:
        return ""
    run = worded[best : best + len(wanted)]
    return "\n".join(lines[max(run[0][0] - 1, 0) : run[-1][0] + 2])


def _word_pairs(line: str) -> set[tuple[str, str]]:
    return set(pairwise(["", *_WORD.findall(line)]))
