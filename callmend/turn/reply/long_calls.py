"""The engine's long calls, which go to the client while they are written.

A local model takes minutes over a file, and a client that sees nothing looks hung and then gives up. But a sent delta
cannot be withdrawn, so a call is streamed only if its opening shows that it will need no second chance.
"""

from collections.abc import Callable

from callmend.adapters.wire.calls import Assembly, argument_object, argument_text, new_id, with_function
from callmend.adapters.wire.jsontext import Json, object_in
from callmend.adapters.wire.messages import name_of
from callmend.parsers import Call
from callmend.turn.edits.failures import edit_tools
from callmend.turn.gate import decide
from callmend.turn.gate.engine_calls import verdicts_on
from callmend.turn.reply.arguments import ArgumentStream
from callmend.turn.values import Output, Request

LONG = 1000  # characters of arguments


class LongCalls:
    """Follows the calls of one choice, and gives the fragments that the client may have."""

    def __init__(self, request: Request, calls: Assembly) -> None:
        self._request = request
        self._calls = calls
        self._heads: list[Json] = []  # of the calls that the client has, each with its arguments apart
        self._arguments: list[list[str]] = []
        self._stream: ArgumentStream | None = None  # for the last of those
        self._pieces_read = 0
        self._searched = 0  # calls that are known to be short
        self._is_holding = False  # a long call was held, and so is every call after it

    @property
    def sent(self) -> list[Json]:
        """Return the calls as the client has them."""
        return [
            with_function(head, arguments="".join(pieces))
            for head, pieces in zip(self._heads, self._arguments, strict=True)
        ]

    def release(self, is_text_settled: Callable[[], bool]) -> list[Json]:
        """Return the fragments that may go out now. A call in the text would have to go first, so it is asked about."""
        fragments = self._more_arguments()
        while not self._is_holding and self._is_last_closed():
            position = self._next_long_call()
            if position is None:
                break
            opening = self._begin(position) if is_text_settled() else []
            self._is_holding = not opening
            fragments += opening + self._more_arguments()
        return fragments

    def end(self) -> list[Json]:
        """Return what the engine wrote of the streamed call that has not gone out. No brace is ever added."""
        if not self._stream:
            return []
        if not self._stream.is_closed:
            return self._send_arguments(self._stream.unfinished())
        rest = "".join(self._stream.rest)
        return [] if not rest.strip() or self._ends_where_it_closed() else self._send_arguments(rest)

    def _ends_where_it_closed(self) -> bool:
        """Say whether the text after the closing brace is stray, or a further call that the gate will deliver."""
        verdict, *_ = verdicts_on(self._request, self._calls.call(len(self._heads) - 1))
        return isinstance(verdict, Call) and verdict.arguments == object_in("".join(self._arguments[-1]))

    def _is_last_closed(self) -> bool:
        return not self._stream or (self._stream.is_closed and not "".join(self._stream.rest).strip())

    def _next_long_call(self) -> int | None:
        for position in range(max(self._searched, len(self._heads)), len(self._calls)):
            if self._calls.size_of(position) > LONG:
                return position
            self._searched = position
        return None

    def _begin(self, position: int) -> list[Json]:
        """Return the fragments that open a long call, after the short calls before it. There are none if it is held."""
        entry = self._calls.call(position)
        tool = self._request.context.tools.find(name_of(entry))
        if not tool or not self._may_stream(tool, position):
            return []
        text = argument_text(entry)
        stream = ArgumentStream(self._request.context.tools.schemas[tool])
        opening = stream.feed(text[:LONG])
        earlier = self._earlier_calls(position)
        if not stream.is_sound or earlier is None:
            return []
        fragments = [self._send_call(call) for call in earlier]
        fragments.append(self._send_call(with_function(entry, name=tool, arguments=opening + stream.feed(text[LONG:]))))
        self._stream = stream
        self._pieces_read = len(self._calls.pieces_of(position))
        return fragments

    def _may_stream(self, tool: str, position: int) -> bool:
        request = self._request
        if not request.allows(tool) or (request.one_call and position > 0):
            return False
        if request.policy.mend_edits and tool in edit_tools(request.tools):
            return False
        return not request.context.is_called_in_result(tool)

    def _earlier_calls(self, position: int) -> list[Json] | None:
        """Put the short calls before a long one through the gate. None means that one of them must wait."""
        entries = [self._calls.call(earlier) for earlier in range(len(self._heads), position)]
        if not entries:
            return []
        if any(argument_object(entry) is None for entry in entries):  # it may still be being written
            return None
        decision = decide(self._request, Output(tool_calls=entries))
        return decision.tool_calls if len(decision.calls) == len(entries) and not decision.refusals else None

    def _more_arguments(self) -> list[Json]:
        if not self._stream:
            return []
        pieces = self._calls.pieces_of(len(self._heads) - 1)
        text = "".join(pieces[self._pieces_read :])
        self._pieces_read = len(pieces)
        return self._send_arguments(self._stream.feed(text))

    def _send_call(self, entry: Json) -> Json:
        call_id = str(entry.get("id") or "")
        is_used = call_id in self._request.conversation.call_ids or any(call_id == head["id"] for head in self._heads)
        if is_used or not call_id:
            entry = entry | {"id": new_id()}
        fragment = self._request.api.call(entry, len(self._heads), stream=True)
        self._heads.append(fragment)
        self._arguments.append([argument_text(fragment)])
        return fragment

    def _send_arguments(self, text: str) -> list[Json]:
        if not text:
            return []
        self._arguments[-1].append(text)
        return [{"index": len(self._heads) - 1, "function": {"arguments": text}}]
