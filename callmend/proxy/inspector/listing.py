"""The list of turns that the page shows, each with its conversation and its marks, and the search through them.

Nothing here runs until the page asks. Then each turn is read once, in a thread, in the order in which turns ended.
"""

import threading
from collections.abc import Callable
from functools import lru_cache

from callmend.adapters.wire.jsontext import Json
from callmend.proxy.inspector.cache import CacheLoss, CacheWatch, Prompts, PromptsOf, ServedTurn
from callmend.proxy.inspector.turn import TurnView
from callmend.proxy.telemetry.grouping import Grouper, Membership
from callmend.proxy.telemetry.keys import blanked, map_texts
from callmend.proxy.telemetry.recent import KeptTurn

# What may be remarkable about a turn, with the words in which the page says so. The search finds both.
MARKS = {
    "call failed": "A call did not run",
    "request failed": "The request failed",
    "agent left": "The agent left before the reply ended",
    "cache lost": "The engine's cache was lost",
    "asked again": "callmend asked again",
    "repeated call": "The model repeated its last call",
    "compacted": "The agent compacted its history",
    "side request": "The agent made a side request",
}
_ENDED_TEXT = 500  # characters of each text in a summary
_RUNNING_TEXT = 8000
_UNPACKED_TURNS = 8
_AT_ONCE = 0.2  # seconds from a reply's first output to its end
_Preview = tuple[Membership, CacheLoss | None]


class TurnList:
    """It may be asked from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._grouper = Grouper()
        self._cache_watch = CacheWatch()
        self._summaries: dict[str, Json] = {}
        self._latest_replies: dict[str, int] = {}  # of each conversation, as the grouper hashes them
        self._previews: dict[tuple[str, int], _Preview] = {}
        self._last_search: tuple[list[str], dict[str, bool]] = ([], {})
        self._read_count = 0

    def summaries(self, ended: list[KeptTurn], count: int, running: list[KeptTurn]) -> tuple[list[Json], list[Json]]:
        """Sum up the turns that have ended, and those that are running. `count` includes those no longer kept."""
        with self._lock:
            view_of, prompts_of = _readers([*ended, *running])
            self._catch_up(ended, count, view_of, prompts_of)
            previews = self._previews
            self._previews = {}
            in_flight = [self._running_summary(view_of(turn.id), previews, prompts_of) for turn in running]
            return [self._summaries[turn.id] for turn in ended if turn.id in self._summaries], in_flight

    def search(self, ended: list[KeptTurn], count: int, words: list[str]) -> list[str]:
        """Find the ids of the turns that have all the words, which are in lower case."""
        with self._lock:
            self._catch_up(ended, count, *_readers(ended))
            last_words, known = self._last_search
            summaries = self._summaries
        if words != last_words:
            known = {}
        found = {}
        for turn in ended:
            if turn.id in known:
                found[turn.id] = known[turn.id]
            elif turn.id in summaries:
                found[turn.id] = _has_all(words, TurnView(turn), summaries[turn.id])
        self._last_search = (words, found)  # the page repeats its search whenever a turn ends
        return [turn_id for turn_id, has_words in found.items() if has_words]

    def _catch_up(
        self, ended: list[KeptTurn], count: int, view_of: Callable[[str], TurnView], prompts_of: PromptsOf
    ) -> None:
        unread = count - self._read_count
        if unread <= 0:
            return
        summaries = {turn.id: self._summaries[turn.id] for turn in ended if turn.id in self._summaries}
        for turn in ended[-unread:]:
            summaries[turn.id] = self._ended_summary(view_of(turn.id), prompts_of)
        conversations = {summary["conversation_id"] for summary in summaries.values()}
        self._latest_replies = {name: reply for name, reply in self._latest_replies.items() if name in conversations}
        self._summaries = summaries
        self._read_count = count

    def _ended_summary(self, turn: TurnView, prompts_of: PromptsOf) -> Json:
        footprint = turn.footprint()
        membership = self._grouper.add(footprint)
        served = _served(turn, membership) if turn.facts["outcome"] != "error" else None
        loss = self._cache_watch.add(served, prompts_of) if served else None
        is_same_reply = self._latest_replies.get(membership.conversation) == footprint.answer.content
        if not membership.is_side_request:
            self._latest_replies[membership.conversation] = footprint.answer.content
        return _summary(turn, membership, loss, is_same_reply, _ENDED_TEXT)

    def _running_summary(
        self,
        turn: TurnView,
        previews: dict[tuple[str, int], _Preview],
        prompts_of: PromptsOf,
    ) -> Json:
        """Sum up a running turn. Its place and its cache are judged once for each attempt, and not on each poll."""
        key = (turn.kept.id, len(turn.replies))
        if key not in previews:
            membership = self._grouper.preview(turn.footprint())
            served = _served(turn, membership)
            previews[key] = (membership, self._cache_watch.preview(served, prompts_of) if served else None)
        membership, loss = self._previews[key] = previews[key]
        return _summary(turn, membership, loss, False, _RUNNING_TEXT) | {"is_running": True}


def _readers(turns: list[KeptTurn]) -> tuple[Callable[[str], TurnView], PromptsOf]:
    """Make two functions of a turn's id, which keep their latest answers, since neighbours are compared."""
    by_id = {turn.id: turn for turn in turns}

    @lru_cache(_UNPACKED_TURNS)
    def view_of(turn_id: str) -> TurnView:
        return TurnView(by_id[turn_id])

    @lru_cache(_UNPACKED_TURNS)
    def prompts_of(turn_id: str) -> Prompts | None:
        return view_of(turn_id).prompts() if turn_id in by_id else None

    return view_of, prompts_of


def _served(turn: TurnView, membership: Membership) -> ServedTurn | None:
    if turn.main_attempt is None:
        return None
    attempt = turn.facts["attempts"][turn.main_attempt]
    usage = attempt["usage"] or {}
    ended = turn.facts["time"] + turn.facts["seconds"]
    waited = attempt["first_token_seconds"] if turn.facts["is_streamed"] else attempt["seconds"]
    # Ollama holds a call back until it is whole, so even a stream may come all at once.
    came_at_once = waited is not None and attempt["seconds"] - waited < _AT_ONCE
    return ServedTurn(
        id=turn.kept.id,
        conversation=membership.conversation,
        model=turn.facts["model"],
        began=ended - sum(each["seconds"] for each in turn.facts["attempts"][turn.main_attempt :]),
        ended=ended,
        is_side_request=membership.is_side_request,
        context=attempt.get("context"),
        prompt_tokens=usage.get("prompt_tokens"),
        cached_tokens=usage.get("cached_tokens"),
        prompt_seconds=usage.get("prompt_seconds"),
        load_seconds=usage.get("load_seconds"),
        waited=waited,
        written_meanwhile=usage.get("completion_tokens", 0) if came_at_once else 0,
    )


def _summary(turn: TurnView, membership: Membership, loss: CacheLoss | None, is_same_reply: bool, most: int) -> Json:
    """Add its conversation and its marks to a turn's own summary. No text is longer than `most`."""
    summary = turn.summary()
    applies = {
        "call failed": summary["counts"]["failed"],
        "request failed": summary["outcome"] == "error",
        "agent left": summary["outcome"] == "abandoned",
        "cache lost": loss,
        "asked again": len(summary["attempts"]) > 1,
        "repeated call": is_same_reply and summary["calls"],
        "compacted": membership.is_compacted,
        "side request": membership.is_side_request,
    }
    summary["conversation_id"] = f"from-{membership.conversation}"
    summary["marks"] = [mark for mark in MARKS if applies[mark]]
    summary["cache_loss"] = loss._asdict() if loss else None
    return map_texts(blanked(summary, turn.kept.keys), lambda text: _excerpt(text, most))


def _excerpt(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def _has_all(words: list[str], turn: TurnView, summary: Json) -> bool:
    is_first = summary["conversation_id"] == f"from-{turn.kept.id}"  # no earlier turn shows its history
    texts = [MARKS[mark] for mark in summary["marks"]]
    if any(attempt["second_chance"] for attempt in summary["attempts"]):
        texts.append("second chance")
    map_texts([summary, turn.searched(with_history=is_first)], texts.append)
    searched = blanked("\n".join(texts), turn.kept.keys).lower()
    return all(word in searched for word in words)
