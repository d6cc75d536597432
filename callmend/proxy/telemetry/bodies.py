"""Request bodies in little memory. An agent sends its whole conversation again each turn, so most bytes repeat."""

from collections import Counter
from collections.abc import Iterable

Pieces = tuple[bytes, ...]
_PIECE = 4096


class Bodies:
    """Keeps bodies in pieces, which a body shares with an earlier one that starts or ends in the same way."""

    def __init__(self) -> None:
        self.size = 0
        self._uses: Counter[int] = Counter()

    def keep(self, body: bytes, earlier: Iterable[Pieces]) -> Pieces:
        """Cut a body into pieces. The first earlier body that has over half of it gives the pieces that they share."""
        head, tail, start, end = _shared(body, ())
        for pieces in earlier:
            head, tail, start, end = _shared(body, pieces)
            if end - start < len(body) / 2:
                break
        own = tuple(body[at : min(at + _PIECE, end)] for at in range(start, end, _PIECE))
        pieces = head + own + tail
        new = {id(piece): len(piece) for piece in own if id(piece) not in self._uses}  # Python shares the shortest
        self.size += sum(new.values())
        self._uses.update(map(id, pieces))
        return pieces

    def drop(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            self._uses[id(piece)] -= 1
            if not self._uses[id(piece)]:
                del self._uses[id(piece)]
                self.size -= len(piece)


def _shared(body: bytes, pieces: Pieces) -> tuple[Pieces, Pieces, int, int]:
    """Find the pieces that start and end the body, and the span between them."""
    first = start = 0
    last = len(pieces)
    end = len(body)
    while first < last and body.startswith(pieces[first], start):
        start += len(pieces[first])
        first += 1
    while first < last and body.endswith(pieces[last - 1], start, end):
        last -= 1
        end -= len(pieces[last])
    return pieces[:first], pieces[last:], start, end
