"""Cutting a response body into frames. It works on bytes, since U+2028 is a line end to Python but not to JSON."""

import re

_ONE_EVENT = re.compile(rb"data: (\{.*)\n\n")
_AROUND_TEXT = re.compile(rb'(.*?"content": ?")(?:[^"\\]|\\.)*+(".*)')


def as_one(frames: list[bytes]) -> bytes | None:
    """Join frames whose bytes differ only in their text, which saves decoding each. Return None for any others."""
    if not (around := _AROUND_TEXT.fullmatch(frames[0])):
        return None
    before, after = around.groups()
    text = slice(len(before), -len(after))
    texts = [frame[text] for frame in frames if frame.startswith(before) and frame.endswith(after)]
    return before + b"".join(texts) + after if len(texts) == len(frames) else None


class FrameTooLarge(Exception):
    pass


class WholeBody:
    """One frame, at the end."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        self._rest += data
        self._check(len(self._rest))
        return []

    def end(self) -> list[bytes]:
        return [bytes(self._rest)]

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise FrameTooLarge(self._limit)


class Lines(WholeBody):
    """A frame a line."""

    def feed(self, data: bytes) -> list[bytes]:
        lines = data.split(b"\n")
        if len(self._rest) + len(data) > self._limit:
            self._check(max(len(self._rest) + len(lines[0]), *map(len, lines)))
        rest = lines.pop()
        if self._rest and lines:
            lines[0] = bytes(self._rest) + lines[0]
            self._rest.clear()
        self._rest += rest
        return self._frames(lines)

    def end(self) -> list[bytes]:
        return self.feed(b"\n\n")

    def _frames(self, lines: list[bytes]) -> list[bytes]:
        return [line for line in map(bytes.strip, lines) if line]


class Events(Lines):
    """A frame a server-sent event. Comments are left out, as they crash some agents."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._data = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        # At a model's pace, nearly every read is exactly one event.
        if not (self._rest or self._data) and len(data) <= self._limit and (event := _ONE_EVENT.fullmatch(data)):
            return [event[1]]
        # In a burst, nearly every read is many such events, with a part of one at each end.
        first, *events = data.split(b"\n\ndata: ")
        if len(events) > 1 and len(data) <= self._limit and b"\n" not in b"".join(events[:-1]):
            return [*super().feed(first + b"\n\n"), *events[:-1], *super().feed(b"data: " + events[-1])]
        return super().feed(data)

    def _frames(self, lines: list[bytes]) -> list[bytes]:
        frames = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:].strip()
                self._check(len(self._data))
            elif line.startswith(b"error:"):  # llama-server before September 2025
                frames.append(b'{"error":%b}' % line[6:].strip())
            elif self._data and not line.strip():
                frames.append(bytes(self._data))
                self._data.clear()
        return frames
