"""The state of the Responses API: recent responses, in memory, for `previous_response_id` and `item_reference`.

A conversation is stored as a chain of its items, each linked to the one before. Conversations that begin alike share
those links, whether the client referred to the earlier part or sent it again. So a session takes memory in proportion
to its length, however many responses it has, and a response stays whole when the ones before it are dropped.
"""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from callmend.adapters.wire import CHAT, Failure
from callmend.adapters.wire.jsontext import Json, dumps, loads, without

_OVERHEAD_BYTES = 300  # about what Python needs to hold one link or one entry, beside its text
# Each response repeats these fields of its request. They are long and rarely change, so they are shared too.
_REPEATED_FIELDS = ("tools", "instructions")

_Key = tuple[bytes, str]  # an owner, and the id of a response or of an item


@dataclass(eq=False, slots=True)
class _Link:
    """One item, as JSON. `holders` counts the links and the responses that point to it."""

    before: "_Link | None"
    item: bytes
    holders: int = 0


@dataclass(slots=True)
class _Entry:
    """One stored response."""

    head: bytes  # its own small fields, as JSON
    repeated_fields: _Link
    last: _Link | None  # the end of its conversation, which is its input and then its output
    output_ids: list[str]
    used_at: float

    @property
    def size(self) -> int:
        return len(self.head) + _OVERHEAD_BYTES * (1 + len(self.output_ids))


class ResponseStore:
    """The responses of all clients. Each is dropped once unused for `max_seconds`, or sooner to stay in `max_bytes`."""

    def __init__(self, max_bytes: int, max_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.size = 0
        self._max_bytes = max_bytes
        self._max_seconds = max_seconds
        self._clock = clock
        self._links: dict[tuple[_Link | None, bytes], _Link] = {}
        self._entries: OrderedDict[_Key, _Entry] = OrderedDict()  # the least recently used comes first
        self._output_items: dict[_Key, tuple[str, _Link]] = {}  # each with the id of its response

    def keep(self, owner: bytes, response: Json, items: list[Json]) -> bool:
        """Store a response with its input items. Return False if it alone would overfill the store."""
        output = response["output"]
        head = _trimmed(dumps(without(response, "output", *_REPEATED_FIELDS)))
        repeated = dumps({field: response[field] for field in _REPEATED_FIELDS})
        conversation = [dumps(item) for item in (*items, *output)]
        texts = [head, repeated, *conversation]
        if sum(map(len, texts)) + _OVERHEAD_BYTES * (len(texts) + len(output)) > self._max_bytes:
            return False

        chain = self._hold(conversation)
        output_ids = [item["id"] for item in output]
        entry = _Entry(head, self._hold([repeated])[0], chain[-1] if chain else None, output_ids, self._clock())
        self._entries[owner, response["id"]] = entry
        self.size += entry.size
        for item_id, link in zip(output_ids, chain[len(items) :], strict=True):
            self._output_items[owner, item_id] = (response["id"], link)
        self._drop_oldest()
        return True

    def response(self, owner: bytes, response_id: str) -> Json | None:
        entry = self._use(owner, response_id)
        if entry is None:
            return None
        output = [loads(self._output_items[owner, item_id][1].item) for item_id in entry.output_ids]
        return loads(entry.head) | loads(entry.repeated_fields.item) | {"output": output}

    def conversation(self, owner: bytes, response_id: str) -> list[Json] | None:
        """Return all the items up to a response's end: its input, and then its output."""
        entry = self._use(owner, response_id)
        if entry is None:
            return None
        items = []
        link = entry.last
        while link:
            items.append(loads(link.item))
            link = link.before
        return items[::-1]

    def output_item(self, owner: bytes, item_id: str) -> bytes | None:
        """Return an item that a stored response gave, as JSON."""
        if (owner, item_id) not in self._output_items:
            return None
        response_id, link = self._output_items[owner, item_id]
        return link.item if self._use(owner, response_id) else None

    def delete(self, owner: bytes, response_id: str) -> None:
        entry = self._entries.pop((owner, response_id))
        self.size -= entry.size
        for item_id in entry.output_ids:
            del self._output_items[owner, item_id]
        self._release(entry.repeated_fields)
        self._release(entry.last)

    def _use(self, owner: bytes, response_id: str) -> _Entry | None:
        self._drop_oldest()
        entry = self._entries.get((owner, response_id))
        if entry:
            entry.used_at = self._clock()
            self._entries.move_to_end((owner, response_id))
        return entry

    def _drop_oldest(self) -> None:
        """Drop responses until the rest are young enough and fit."""
        while self._entries:
            key, oldest = next(iter(self._entries.items()))
            is_expired = self._clock() - oldest.used_at > self._max_seconds
            if not is_expired and self.size <= self._max_bytes:
                return
            self.delete(*key)

    def _hold(self, items: Iterable[bytes]) -> list[_Link]:
        """Find or make the chain of these items, and keep it until its last link is released."""
        chain: list[_Link] = []
        before = None
        for item in items:
            link = self._links.get((before, item))
            if link is None:
                link = _Link(before, _trimmed(item))
                self._links[before, link.item] = link
                self.size += len(item) + _OVERHEAD_BYTES
                if before:
                    before.holders += 1
            chain.append(link)
            before = link
        if chain:
            chain[-1].holders += 1
        return chain

    def _release(self, link: _Link | None) -> None:
        """Let go of a chain, and free it from its end back to the first link that something else holds."""
        while link:
            link.holders -= 1
            if link.holders:
                return
            del self._links[link.before, link.item]
            self.size -= len(link.item) + _OVERHEAD_BYTES
            link = link.before


class OwnResponses:
    """The part of the store that one API key may see. An id that is not in it raises OpenAI's own error."""

    def __init__(self, store: ResponseStore, key: bytes, max_request_bytes: int) -> None:
        self._store = store
        self._owner = hashlib.sha256(key).digest()
        self._max_request_bytes = max_request_bytes

    def keep(self, response: Json, items: list[Json]) -> bool:
        return self._store.keep(self._owner, response, items)

    def written_out(self, previous_id: str | None, items: list[Json]) -> list[Json]:
        """Return a request's whole conversation: that of the previous response, then its own items, looked up."""
        conversation = self._previous(previous_id) if previous_id else []
        referred_bytes = 0
        for item in items:
            if not _is_reference(item):
                conversation.append(item)
                continue
            stored = self._referred(item["id"])
            # A short request could otherwise fill the memory, by naming one long item again and again.
            referred_bytes += len(stored)
            if referred_bytes > self._max_request_bytes:
                raise Failure(413, "The items that this request refers to are larger than max_request_bytes.")
            conversation.append(loads(stored))
        return conversation

    def retrieve(self, response_id: str) -> Json:
        response = self._store.response(self._owner, response_id)
        if response is None:
            raise _not_found(404, f"Response with id '{response_id[:100]}' not found.")
        return response

    def delete(self, response_id: str) -> Json:
        self.retrieve(response_id)
        self._store.delete(self._owner, response_id)
        return {"id": response_id, "object": "response.deleted", "deleted": True}

    def input_items(self, response_id: str, query: dict[str, str]) -> Json:
        """List one page of the items from which a response was made."""
        output = self.retrieve(response_id)["output"]
        conversation = self._previous(response_id)
        given = conversation[: len(conversation) - len(output)]
        return _page([_as_listed(item, position) for position, item in enumerate(given)], query)

    def _previous(self, response_id: str) -> list[Json]:
        conversation = self._store.conversation(self._owner, response_id)
        if conversation is None:
            message = f"Previous response with id '{response_id[:100]}' not found."
            raise _not_found(400, message, param="previous_response_id", code="previous_response_not_found")
        return conversation

    def _referred(self, item_id: str) -> bytes:
        stored = self._store.output_item(self._owner, item_id)
        if stored is None:
            raise _not_found(404, f"Item with id '{item_id[:100]}' not found.", param="input")
        return stored


NOTHING_STORED = OwnResponses(ResponseStore(max_bytes=0, max_seconds=0), key=b"", max_request_bytes=0)


def _trimmed(text: bytes) -> bytes:
    """Copy JSON into memory of its own size. orjson leaves kilobytes of spare room behind even a short text."""
    return bytes(memoryview(text))


def _is_reference(item: Json) -> bool:
    """Tell whether an input item only names a stored one. Such an item may leave out its type."""
    kind = item.get("type")
    return bool(kind == "item_reference" or (kind is None and "role" not in item and "id" in item))


def _not_found(status: int, message: str, param: str | None = None, code: str | None = None) -> Failure:
    """Make OpenAI's error, by whose fields and first sentence clients know to send their history again."""
    message += " callmend keeps responses in memory: not with store set to false, not for long, and not past a restart."
    error = CHAT.error(Failure(status, message))["error"] | {"param": param, "code": code}
    return Failure(status, message, dumps({"error": error}))


def _as_listed(item: Json, position: int) -> Json:
    """Give an input item the id, the type and the list of parts that a request may leave out."""
    listed = {"type": "message"} | item | {"id": item.get("id") or f"item_{position}"}
    if isinstance(listed.get("content"), str):
        kind = "output_text" if listed.get("role") == "assistant" else "input_text"
        listed["content"] = [{"type": kind, "text": listed["content"]}]
    return listed


def _page(items: list[Json], query: dict[str, str]) -> Json:
    limit = query.get("limit", "20")
    if limit not in map(str, range(1, 101)):
        raise Failure(400, "The limit should be a number from 1 to 100.")
    if query.get("order") != "asc":
        items = items[::-1]
    if after := query.get("after"):
        # From the end, so that paging ends even where a client gave two items one id.
        positions = [position for position, item in enumerate(items) if item["id"] == after]
        if not positions:
            raise _not_found(404, f"Item with id '{after[:100]}' not found.", param="after")
        items = items[positions[-1] + 1 :]
    page = items[: int(limit)]
    return {
        "object": "list",
        "data": page,
        "first_id": page[0]["id"] if page else None,
        "last_id": page[-1]["id"] if page else None,
        "has_more": len(items) > len(page),
    }
