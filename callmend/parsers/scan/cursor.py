"""The one position from which a reply is read."""

LOOK_BACK = 800
_LONGEST_SPACE = 32
LONGEST_LEAD = 400


class Cursor:
    """Positions count from the start of the reply. A stream keeps only the `text` from `offset` on."""

    def __init__(self) -> None:
        self.text = ""
        self.offset = 0
        self.at = 0
        self.floor = 0  # the end of the last call or thought, past which nothing looks back

    def add(self, text: str) -> None:
        """Append a chunk, and forget the text that nothing will look back at."""
        spare = self.at - self.offset - LOOK_BACK - LONGEST_LEAD
        if spare > LOOK_BACK:
            self.text = self.text[spare:]
            self.offset += spare
        self.text += text

    def take_whole(self, text: str) -> None:
        """Replace the part that a stream kept with the whole reply."""
        self.text = text
        self.offset = 0

    def between(self, start: int, end: int) -> str:
        return self.text[start - self.offset : end - self.offset]

    def before(self, position: int) -> str:
        return self.between(max(position - LOOK_BACK, self.floor), position)

    def space_before(self, position: int) -> str:
        near = self.between(max(position - _LONGEST_SPACE, self.floor), position)
        return near[len(near.rstrip()) :]

    @property
    def line(self) -> str:
        return self.before(self.at).rpartition("\n")[2]
