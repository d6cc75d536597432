"""Tool calls as they travel: ids, and the fragments that a stream cuts them into."""

import hashlib
import secrets
from dataclasses import dataclass, field

from callmend.adapters.wire.jsontext import Json, dig, dumps, object_in, objects
from callmend.parsers.ids import ID_LENGTH, as_letters, is_well_formed


def new_id() -> str:
    return as_letters(secrets.token_bytes(ID_LENGTH))


def well_formed_id(source: str) -> str:
    """Return an id that every template takes.

    The same source always gives the same one, so a history keeps its bytes.
    """
    if is_well_formed(source):
        return source
    return as_letters(hashlib.blake2b(dumps(source), digest_size=ID_LENGTH).digest())


def tool_call(call_id: str, name: str, arguments: Json) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def with_function(call: Json, **fields: Json) -> Json:
    function = call.get("function")
    return call | {"function": (function if isinstance(function, dict) else {}) | fields}


def argument_text(call: Json) -> str:
    arguments = dig(call, "function", "arguments")
    return arguments if isinstance(arguments, str) else dumps({} if arguments is None else arguments).decode()


def argument_object(call: Json) -> dict[str, Json] | None:
    """Return a call's arguments as an object, or None where they cannot be read."""
    return object_in(dig(call, "function", "arguments") or {})


def as_text(call: Json) -> str:
    return f'{{"name": {dumps(dig(call, "function", "name")).decode()}, "arguments": {argument_text(call)}}}'


@dataclass
class _Growing:
    """A call whose fragments are arriving. Its arguments are kept apart, in `pieces` of `size` characters in all."""

    entry: Json
    pieces: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, fragment: Json) -> None:
        function = fragment.get("function")
        if isinstance(function, dict) and "function" in self.entry:
            self._add_function(function)
        if isinstance(custom := fragment.get("custom"), dict):
            text = f"{dig(self.entry, 'custom', 'input') or ''}{custom.get('input') or ''}"
            self.entry["custom"] = custom | self.entry.get("custom", {}) | {"input": text}
            self.entry.pop("function", None)
        for key, value in fragment.items():
            if key != "function" and not self.entry.get(key):
                self.entry[key] = value

    def _add_function(self, function: Json) -> None:
        own = self.entry["function"]
        for key, value in function.items():
            if key == "arguments" and isinstance(value, str):
                self.pieces.append(value)
                self.size += len(value)
            elif key == "name" and isinstance(value, str) and value != own.get("name"):
                own["name"] = f"{own.get('name') or ''}{value}"
            elif value is not None:
                own[key] = value


class Assembly:
    """Joins streamed fragments into whole calls, keeping fields that we do not know."""

    def __init__(self) -> None:
        self.size = 0
        self._calls: list[_Growing] = []
        self._by_index: dict[int, _Growing] = {}

    def add(self, fragments: Json) -> None:
        """Take the `tool_calls` of one event."""
        count_before = len(self._calls)
        for fragment in objects(fragments):
            call = self._call_for(fragment, follows_new_call=len(self._calls) > count_before)
            size_before = call.size
            call.add(fragment)
            self.size += call.size - size_before

    def _call_for(self, fragment: Json, follows_new_call: bool) -> _Growing:
        """Find or begin the call that a fragment belongs to. Some engines give no index, and some always give 0."""
        index = fragment.get("index")
        last = self._calls[-1] if self._calls else None
        call = self._by_index.get(index) if isinstance(index, int) else last
        has_other_id = call and fragment.get("id") not in (None, "", call.entry.get("id"))
        may_be_new = follows_new_call or index is None or has_other_id
        has_name = dig(fragment, "function", "name") or dig(fragment, "custom", "name")
        if call is None or (may_be_new and has_name):
            call = _Growing({"function": {}})
            self._calls.append(call)
            if isinstance(index, int):
                self._by_index[index] = call
        return call

    def __len__(self) -> int:
        return len(self._calls)

    def calls(self) -> list[Json]:
        return [self.call(position) for position in range(len(self._calls))]

    def call(self, position: int) -> Json:
        """Return one call, as far as it has come."""
        call = self._calls[position]
        return with_function(call.entry, arguments="".join(call.pieces)) if call.pieces else call.entry

    def pieces_of(self, position: int) -> list[str]:
        """Return the pieces in which one call's arguments have come."""
        return self._calls[position].pieces

    def size_of(self, position: int) -> int:
        return self._calls[position].size
