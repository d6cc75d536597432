"""The one rule for every file that callmend writes: it never loses a file of another kind, or a user's edits.

An output may be a new file, an empty file, a pipe or a device, or a file of the output's own kind.
Call `check_output` before the work starts, so that a refusal costs the user nothing.
"""

import re
from collections.abc import Callable, Iterable
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from callmend.files import UserError, encoding_of

_HEAD_BYTES = 2**22
_COMPRESSED_SUFFIXES = (".gz", ".zip", ".bz2", ".xz", ".zst")
_DRAFTS_HEADER = "# Draft rules from callmend replay. Once you edit this file, callmend leaves it alone. Checksum: "


class OutputKind(NamedTuple):
    """A kind of file that callmend writes. `recognises` is given the start of an existing file's text."""

    name: str
    recognises: Callable[[str], bool]
    is_log: bool = False  # lines of UTF-8 are appended to it, and its folder is made if there is none


def with_checksum(drafts: str) -> str:
    """Put a first line above draft rules, by which a later run can tell that nobody has edited them."""
    checksum = blake2b(drafts.strip().encode(errors="replace"), digest_size=4).hexdigest()
    return f"{_DRAFTS_HEADER}{checksum}\n\n{drafts.strip()}\n"


def without_checksum(text: str) -> str:
    return text.partition("\n")[2].strip()


def _is_unedited(text: str) -> bool:
    return with_checksum(without_checksum(text)).strip() == text.strip()


def _is_report(text: str) -> bool:
    title = re.search("<title>(.*?)</title>", text)
    return text.startswith("<!doctype html>") and bool(title and re.fullmatch(r"callmend (replay|ab|eval)", title[1]))


def _has_keys(first: str, *others: str) -> Callable[[str], bool]:
    """Recognise JSON objects by their keys, without parsing them, since a crash may have cut a line short."""

    def recognises(text: str) -> bool:
        text = text.strip()
        is_stump = f'{{"{first}"'.startswith(text)
        has_keys = all(re.search(rf'"{key}"\s*:', text) for key in (first, *others))
        return is_stump or (text.startswith(("{", "[")) and has_keys)

    return recognises


REPORT = OutputKind("a report of callmend's", _is_report)
DRAFTS = OutputKind("a file of draft rules as callmend wrote it", _is_unedited)
CASES = OutputKind("a file of labelled cases", _has_keys("output"))
RECORDING = OutputKind("a recording", _has_keys("callmend_recording"), is_log=True)
EVAL_RESULTS = OutputKind("a file of eval's results", _has_keys("model", "arm", "digest"), is_log=True)


def check_output(option: str, path: Path | None, kind: OutputKind, others: Iterable[Path | None] = ()) -> None:
    """Raise a `UserError` if writing to `path` could lose something. `others` are the command's other files."""
    if path is None:
        return
    try:
        objection = _objection(path, kind, others)
    except OSError as error:
        objection = f"it cannot be checked ({error.strerror})"
    if objection:
        raise UserError(f"{option} will not write to {path}: {objection}. Name another file.")


def _objection(path: Path, kind: OutputKind, others: Iterable[Path | None]) -> str:
    if path.is_dir():
        return "it is a folder"
    if not (kind.is_log or path.parent.is_dir()):
        return f"there is no folder {path.parent}"
    if path.exists() and not path.is_file():
        return ""
    if any(other and _is_same_file(path, other) for other in others):
        return "that would overwrite another file of this command"
    if path.suffix.lower() in _COMPRESSED_SUFFIXES:
        return "callmend writes plain text, and that is the name of a compressed file"
    if not path.exists():
        return ""

    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    encoding = encoding_of(head)
    text = head.decode(encoding, errors="replace").replace("\r\n", "\n")
    if text.strip() and not kind.recognises(text):
        return f"it exists, and is not {kind.name}"
    if kind.is_log and encoding != "utf-8-sig":
        return "it is not saved as UTF-8, so added lines could not be read"
    return ""


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()
