"""Finding an edit's old text in a file despite blank lines, trailing space and spurious backslashes.

Text is cut into pieces: a line break with the space and blank lines around it, a quote with its backslashes, or any
other character. Two pieces are alike if they end in the same character.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

_PIECE = re.compile(r"""(?<![ \t\r\n])[ \t\r\n]*\n|(?<!\\)\\+["'`]|.""", re.DOTALL)
_WORD = re.compile(rf"\w+|{_PIECE.pattern}", re.DOTALL)
_LONGEST_EDIT = 20_000  # comparing the old text with the new is not linear


def outline(text: str) -> str:
    """Return what is the same in two texts that differ only by the faults that we mend."""
    return _ends(_PIECE.findall(text)).strip()


def with_exact_text(old: str, new: str, file: str) -> tuple[str, str] | None:
    """Respell an edit as the file has it. Return None unless `old` is a faulty copy of exactly one place."""
    if old in file or not old.strip() or max(len(old), len(new)) > _LONGEST_EDIT:
        return None
    written = _PIECE.findall(old)
    exact = _only_place(written, file)
    if exact is None or any(_lacks_backslash(ours, theirs) for ours, theirs in zip(written, exact, strict=True)):
        return None
    if len(_first_two("".join(exact), file)) != 1:  # it may be shorter than `old`, and so occur twice
        return None
    # An empty fix is not applied to the new text, where that space may separate two words.
    fixes = {
        at: fix for at, piece, fix in zip(_offsets(written), written, exact, strict=False) if fix not in (piece, "")
    }
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    offsets = _offsets(old_words)
    repaired = list(new_words)
    for in_old, in_new in _shared(old_words, new_words):
        repaired[in_new] = fixes.get(offsets[in_old], new_words[in_new])
    return "".join(exact), "".join(repaired)


def _ends(pieces: list[str]) -> str:
    return "".join(piece[-1:] or "\n" for piece in pieces)


def _offsets(pieces: list[str]) -> list[int]:
    return [0, *accumulate(map(len, pieces))]


def _lacks_backslash(ours: str, theirs: str) -> bool:
    return ours.count("\\") < theirs.count("\\")


def _only_place(written: list[str], file: str) -> list[str] | None:
    """Return the file's piece for each written one."""
    pieces = _PIECE.findall(file)
    # An empty piece stands for the line break that the file's start or end implies.
    if not _ends(pieces[:1]).endswith("\n"):
        pieces.insert(0, "")
    if not file.endswith("\n"):
        pieces.append("")
    ends = _ends(pieces)
    wanted = _ends(written)
    places = [pieces[at : at + len(wanted)] for at in _first_two(wanted, ends)]
    bare = wanted.rstrip(" \t")
    if not places and not bare.endswith("\n"):  # its last spaces, if any, can only be trailing ones
        spaces = [""] * (len(wanted) - len(bare))
        places = [pieces[at : at + len(bare)] + spaces for at in _first_two(f"{bare}\n", ends)]
    if len(places) != 1:
        return None
    exact = places[0]
    # At its edges, the edit must not grow over blank lines that the model left out of it.
    if wanted.startswith("\n") and exact[0].endswith(written[0]):
        exact[0] = written[0]
    if wanted.endswith("\n"):
        exact[-1] = "".join(re.findall(".*\n", exact[-1])[: written[-1].count("\n")])
    return exact


def _first_two(needle: str, text: str) -> list[int]:
    first = text.find(needle)
    return [at for at in (first, text.find(needle, first + 1)) if at >= 0]


def _shared(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the indexes of the words that the edit keeps: whole lines first, then the rest of changed lines."""
    old_starts = _line_starts(old)
    new_starts = _line_starts(new)
    old_lines = ["".join(old[start:end]) for start, end in pairwise(old_starts)]
    new_lines = ["".join(new[start:end]) for start, end in pairwise(new_starts)]
    for change, old_from, old_to, new_from, new_to in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        left = old_starts[old_from]
        right = new_starts[new_from]
        before = old[left : old_starts[old_to]]
        after = new[right : new_starts[new_to]]
        spans = [(0, 0, len(before))] if change == "equal" else _kept_spans(before, after)
        yield from ((left + i + step, right + j + step) for i, j, size in spans for step in range(size))


def _line_starts(words: list[str]) -> list[int]:
    return [0, *(at for at, word in enumerate(words[:-1], 1) if word.endswith("\n")), len(words)]


def _kept_spans(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Return what changed lines have in common, less the punctuation that they share only by chance."""
    spans = SequenceMatcher(None, old, new).get_matching_blocks()
    worded = {span for span in spans if any(map(str.isalnum, "".join(old[span.a : span.a + span.size])))}
    at_edge = {(i, j, size) for i, j, size in spans if i == j == 0 or (i + size, j + size) == (len(old), len(new))}
    # If the new text adds both plain and escaped quotes, its escapes are deliberate.
    escapes_are_meant = any(f"\\{quote}" in new and quote in new and quote not in old for quote in "\"'`")
    return list(spans if worded and not escapes_are_meant else worded | at_edge)
