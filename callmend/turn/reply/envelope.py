"""Taking an answer out of a guided reply's envelope while it is written. Anything else passes as it is."""

import json
import re

from callmend.turn.request.guided import MESSAGE

# An escape that is cut, half of a surrogate pair, or a quote that may turn out to be the last.
_UNFINISHED = re.compile(r'(?:\\u[dD][89abAB]\w\w)?(?:\\(?:u\w{0,3})?)?|"\s*')
_CHARACTER = re.compile(
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|[^\\\"]+|\\?.", re.S
)
_END = re.compile(r'"\s*\}')
_LONGEST_OPENING = 400


class Envelope:
    """`is_answer` is None until the reply's opening tells."""

    def __init__(self, answer_name: str) -> None:
        self.is_answer: bool | None = None
        self.is_closed = False
        self._opening = f'{{"name":"{answer_name}","arguments":{{"{MESSAGE}":"'
        self._held = ""

    def feed(self, text: str) -> str:
        self._held += "" if self.is_closed else text
        if self.is_answer is None:
            self._open()
        if self.is_answer is False:
            text, self._held = self._held, ""
            return text
        return self._decoded() if self.is_answer else ""

    def _open(self) -> None:
        matched = 0
        for at, character in enumerate(self._held):
            if character == self._opening[matched]:
                matched += 1
            elif not character.isspace() or at > _LONGEST_OPENING:
                self.is_answer = False
                return
            if matched == len(self._opening):
                self.is_answer, self._held = True, self._held[at + 1 :]
                return

    def _decoded(self) -> str:
        held, at, pieces = self._held, 0, []
        while not _UNFINISHED.fullmatch(held, at):
            if _END.match(held, at):
                self.is_closed, at = True, len(held)
            elif piece := _CHARACTER.match(held, at):
                pieces.append(_unescaped(piece[0]))
                at = piece.end()
        self._held = held[at:]
        return "".join(pieces)


def _unescaped(piece: str) -> str:
    """An engine that ignores the schema may let a model write what JSON forbids. That stays as it is written."""
    if not piece.startswith("\\"):
        return piece
    try:
        return str(json.loads(f'"{piece}"')).encode(errors="replace").decode()
    except ValueError:
        return piece
