"""A reply as it streams: prose goes on at once, and what may be a call is held until the reply ends."""

from dataclasses import replace

from .context import Context
from .openings import Opening, Walk
from .reading import Source
from .results import Result
from .verdict import decide


class Scanner:
    """Reads one reply. The result is the same however the text is cut into chunks."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._walk = Walk(context)
        self._chunks: list[str] = []
        self._openings: list[Opening] = []
        self._length = self._released = self._walked = 0
        self._holding = self._gave_up = False

    def feed(self, text: str) -> str:
        """Take the next chunk, and return the text that can be forwarded now."""
        holds_nothing = self._released == self._length
        self._chunks.append(text)
        self._length += len(text)
        if self._gave_up or (holds_nothing and not self._holding and self._walk.is_prose(text)):
            self._released = self._length
            return text
        released = "" if self._holding else self._walk_on(text)
        if self._holding and self._length - self._released > self._context.max_held:
            released += "".join(self._chunks)[self._released :]
            self._released, self._gave_up = self._length, True
        return released

    def finish(self, finish_reason: str | None = "stop", reasoning: str = "") -> Result:
        """Decide, with the whole reply in view. `reasoning` is the engine's separate reasoning text."""
        text, cut = "".join(self._chunks), finish_reason == "length"
        if self._gave_up:
            return Result(text)
        if reasoning and not text.strip():
            thought = decide(Source(reasoning, self._context.tools, cut), Walk(self._context, thinking=True), [])
            return replace(thought, content=text, tail=text[self._released :], dropped="")
        if self._released == self._length and not self._openings:
            return Result(text)
        self._catch_up(len(self._chunks))
        result = decide(Source(text, self._context.tools, cut), self._walk, self._openings)
        return Result(result.content, result.calls, result.refusals, result.dropped, result.content[self._released :])

    def _catch_up(self, count: int) -> None:
        """Show the walk the prose among the first `count` chunks that took the short cut."""
        if self._walked < count and not self._holding:
            self._walk.skip("".join(self._chunks[self._walked : count]))
        self._walked = len(self._chunks)

    def _walk_on(self, text: str) -> str:
        walk = self._walk
        self._catch_up(len(self._chunks) - 1)
        walk.add(text)
        while (opening := walk.next(final=False)) is not None:
            self._openings.append(opening)
            if opening.live:
                break
        self._holding = opening is not None or walk.framed
        settled = 0 if walk.framed else opening.start if opening else walk.settled()
        start, self._released = self._released, max(self._released, settled)
        return walk.text[start - walk.offset : self._released - walk.offset]
