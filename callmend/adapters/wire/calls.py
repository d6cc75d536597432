"""Tool calls as they travel: ids, and the fragments that a stream cuts them into."""

import hashlib
import secrets
import string

from callmend.adapters.wire.jsontext import Json, dig, dumps, object_in, objects

_LETTER_FOR_BYTE = ((string.ascii_letters + string.digits) * 5)[:256].encode()
_ID_LENGTH = 9  # Mistral's templates accept nothing else


def new_id() -> str:
    return _id_from(secrets.token_bytes(_ID_LENGTH))


def _is_well_formed(call_id: str) -> bool:
    return len(call_id) == _ID_LENGTH and call_id.isascii() and call_id.isalnum()


def well_formed_id(source: str) -> str:
    """Always the same id for the same source, so that a rewritten history keeps its bytes."""
    if _is_well_formed(source):
        return source
    return _id_from(hashlib.blake2b(dumps(source), digest_size=_ID_LENGTH).digest())


def _id_from(noise: bytes) -> str:
    return noise.translate(_LETTER_FOR_BYTE).decode()


def tool_call(call_id: str, name: str, arguments: Json) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def with_function(call: Json, **fields: Json) -> Json:
    function = call.get("function")
    return call | {"function": (function if isinstance(function, dict) else {}) | fields}


def argument_text(call: Json) -> str:
    arguments = dig(call, "function", "arguments")
    return arguments if isinstance(arguments, str) else dumps({} if arguments is None else arguments).decode()


def argument_object(call: Json) -> dict[str, Json] | None:
    """None where the arguments cannot be read."""
    return object_in(dig(call, "function", "arguments") or {})


def as_text(call: Json) -> str:
    return f'{{"name": {dumps(dig(call, "function", "name")).decode()}, "arguments": {argument_text(call)}}}'


class Assembly:
    """Joins streamed fragments into whole calls, keeping fields that we do not know."""

    def __init__(self) -> None:
        self.size = 0
        self._calls: list[tuple[Json, list[str]]] = []
        self._by_index: dict[int, tuple[Json, list[str]]] = {}

    def add(self, fragments: Json) -> None:
        earlier = len(self._calls)
        for fragment in objects(fragments):
            call, pieces = self._slot(fragment, follows_new_call=len(self._calls) > earlier)
            function = fragment.get("function")
            for key, value in function.items() if isinstance(function, dict) and "function" in call else ():
                if key == "arguments" and isinstance(value, str):
                    pieces.append(value)
                    self.size += len(value)
                elif key == "name" and isinstance(value, str) and value != call["function"].get("name"):
                    call["function"]["name"] = f"{call['function'].get('name') or ''}{value}"
                elif value is not None:
                    call["function"][key] = value
            if isinstance(custom := fragment.get("custom"), dict):
                text = f"{dig(call, 'custom', 'input') or ''}{custom.get('input') or ''}"
                call["custom"] = custom | call.get("custom", {}) | {"input": text}
                call.pop("function", None)
            call.update({key: value for key, value in fragment.items() if key != "function" and not call.get(key)})

    def _slot(self, fragment: Json, follows_new_call: bool) -> tuple[Json, list[str]]:
        """The call that a fragment continues. Some engines give no index, and some give every call index 0."""
        index = fragment.get("index")
        slot = self._by_index.get(index) if isinstance(index, int) else self._calls[-1] if self._calls else None
        may_be_new = (
            follows_new_call or index is None or (slot and fragment.get("id") not in (None, "", slot[0].get("id")))
        )
        if slot is None or (may_be_new and (dig(fragment, "function", "name") or dig(fragment, "custom", "name"))):
            slot = ({"function": {}}, [])
            self._calls.append(slot)
            if isinstance(index, int):
                self._by_index[index] = slot
        return slot

    def __len__(self) -> int:
        return len(self._calls)

    def calls(self) -> list[Json]:
        return [with_function(call, arguments="".join(pieces)) if pieces else call for call, pieces in self._calls]
