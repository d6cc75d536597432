"""Taking an answer out of a guided reply's envelope while it is written. Anything else passes as it is."""

import json
import re
from dataclasses import replace

from callmend.adapters.wire.jsontext import dig, object_in
from callmend.parsers import answer_in
from callmend.turn.request.guided import MESSAGE
from callmend.turn.values import NO_FINISH, Output

# An escape that is cut, half of a surrogate pair, or a quote that may turn out to be the last.
_UNFINISHED = re.compile(r'(?:\\u[dD][89abAB]\w\w)?(?:\\(?:u\w{0,3})?)?|"\s*')
_CHARACTER = re.compile(
    r"""
      \\u[dD][89abAB][0-9a-fA-F]{2} \\u[dD][c-fC-F][0-9a-fA-F]{2}  # a surrogate pair
    | \\u[0-9a-fA-F]{4}                                            # \u00e9
    | [^\\"]+                                                      # plain text
    | \\?.                                                         # \n, or a quote inside the answer
    """,
    re.DOTALL | re.VERBOSE,
)
_END = re.compile(r'"\s*\}')
_LONGEST_OPENING = 400


class Envelope:
    """`is_answer` is None until the reply's opening tells."""

    def __init__(self, answer_name: str) -> None:
        self.is_answer: bool | None = None
        self.is_closed = False
        self._answer_name = answer_name
        self._opening = f'{{"name":"{answer_name}","arguments":{{"{MESSAGE}":"'
        self._pieces: list[str] = []
        self._held = ""

    @property
    def written(self) -> str:
        return "".join(self._pieces)

    def feed(self, text: str) -> str:
        """Take the next piece, and return the answer's text in it, or all of it if the reply is no answer."""
        self._pieces.append(text)
        if not self.is_closed:
            self._held += text
        if self.is_answer is None:
            self._open()
        if self.is_answer is False:
            text = self._held
            self._held = ""
            return text
        return self._decoded() if self.is_answer else ""

    def opened(self, output: Output) -> Output:
        """Finish an output whose text came from `feed`, so that the client sees no part of the envelope."""
        if self.is_answer:
            return replace(output, is_prose=True, finish_reason="stop" if self.is_closed else output.finish_reason)
        # An answer that follows thinking, or that ignored the schema's order, could not stream.
        text = output.content
        answer = answer_in(text)
        late = object_in(answer.removeprefix("```json").strip("`"))
        if dig(late, "name") == self._answer_name:
            thought = text[: text.rindex(answer)].rstrip()
            return replace(output, content=thought + str(dig(late, "arguments", MESSAGE) or ""), is_prose=True)
        is_fragment = not late and output.finish_reason in ("length", NO_FINISH) and text.lstrip().startswith("{")
        return replace(output, content="") if is_fragment else output

    def _open(self) -> None:
        matched = 0
        for at, character in enumerate(self._held):
            if character == self._opening[matched]:
                matched += 1
            elif not character.isspace() or at > _LONGEST_OPENING:
                self.is_answer = False
                return
            if matched == len(self._opening):
                self.is_answer = True
                self._held = self._held[at + 1 :]
                return

    def _decoded(self) -> str:
        held = self._held
        at = 0
        pieces = []
        while not _UNFINISHED.fullmatch(held, at):
            if _END.match(held, at):
                self.is_closed = True
                at = len(held)
            elif piece := _CHARACTER.match(held, at):
                pieces.append(_unescaped(piece[0]))
                at = piece.end()
        self._held = held[at:]
        return "".join(pieces)


def _unescaped(piece: str) -> str:
    """Decode an escape. One that JSON forbids stays as it is written, as an engine may have ignored the schema."""
    if not piece.startswith("\\"):
        return piece
    try:
        return str(json.loads(f'"{piece}"')).encode(errors="replace").decode()
    except ValueError:
        return piece
