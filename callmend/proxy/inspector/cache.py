"""Finds the turns on which the engine read again what it should have had in its cache, and why. No I/O.

An engine reuses its cache up to the first token that differs from the prompt before. llama-server says how many tokens
it reused. Ollama gives only its time for the prompt, which is compared with the model's usual speed. On its /v1 it
gives neither, and the wait for its first output stands in for that time.
"""

from collections import deque
from collections.abc import Callable
from itertools import takewhile
from statistics import median_high
from typing import NamedTuple

from cachetools import LRUCache

from callmend.proxy.inspector.prompts import Prompt, PromptChange, first_change, shared_size, size_of

_REMEMBERED_TURNS = 200
_CHARACTERS_PER_TOKEN = 4  # where the engine counts none
_FEWEST_TOKENS = 32  # a template's own tokens at the end of a prompt are always read again
_FEWEST_UNEXPLAINED_TOKENS = 256  # some engines cache in blocks of this size
_FEWEST_TIMED_TOKENS = 64  # the time for fewer is mostly overhead
_SPEED_SAMPLES = 15
_SHORTEST_DELAY = 0.2  # seconds. A shorter one may be noise
_WRITING_COST = 50  # a model reads at most about this many tokens in the time in which it writes one
_SHORTEST_LOAD = 1.0  # seconds. Ollama reports a fraction of that for a model that is loaded already


class ServedTurn(NamedTuple):
    """A turn as the engine served it. A figure that the engine did not report is None.

    `waited` is the time from `began` to the first output, and `written_meanwhile` counts the tokens written in it.
    """

    id: str
    conversation: str
    model: str
    began: float
    ended: float
    is_side_request: bool = False
    context: int | None = None
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    prompt_seconds: float | None = None
    load_seconds: float | None = None
    waited: float | None = None
    written_meanwhile: int = 0


class Prompts(NamedTuple):
    asked: Prompt  # by the client
    sent: Prompt  # to the engine, for the reply that the client saw
    left: Prompt  # in the engine's cache, by the turn's last request


PromptsOf = Callable[[str], Prompts | None]


class CacheLoss(NamedTuple):
    """`cause` is a sentence, or "" if none is known. `seconds` is the time that reading `tokens` again took."""

    tokens: int
    seconds: float | None
    cause: str = ""
    other_turn: str = ""  # the id of the turn that took the cache
    excerpt: tuple[str, str, str] | None = None
    is_timed: bool = False  # the engine did not count its cached tokens, so its time for the prompt is the evidence


class _Expected(NamedTuple):
    """The tokens of a prompt, by what the engine had to do with them."""

    kept: float  # they stand where they stood in the prompt before
    displaced: float  # the prompt before held them too, but after a change
    new: float
    margin: float  # how far these estimates may be off
    per_character: float


class CacheWatch:
    """Give it turns in the order in which they ended."""

    def __init__(self) -> None:
        self._turns: deque[ServedTurn] = deque(maxlen=_REMEMBERED_TURNS)
        self._latest_steps: LRUCache[str, ServedTurn] = LRUCache(_REMEMBERED_TURNS)
        self._counts_cache: LRUCache[str, bool] = LRUCache(_REMEMBERED_TURNS)
        self._seconds_per_token: LRUCache[str, deque[float]] = LRUCache(_REMEMBERED_TURNS)

    def add(self, turn: ServedTurn, prompts_of: PromptsOf) -> CacheLoss | None:
        """Judge a turn that has ended, and remember it. `prompts_of` gives None for a turn that is no longer kept."""
        if turn.cached_tokens:
            self._counts_cache[turn.model] = True
        turn = self._with_trusted_figures(turn)
        loss = self.preview(turn, prompts_of)
        if not loss:
            self._note_speed(turn, prompts_of)
        self._turns.append(turn)
        if not turn.is_side_request:
            self._latest_steps[turn.conversation] = turn
        return loss

    def _with_trusted_figures(self, turn: ServedTurn) -> ServedTurn:
        """Take the time in the engine's queue out of the wait, and ignore a count that may mean nothing."""
        if turn.model not in self._counts_cache:  # some engines always say that 0 tokens were cached
            turn = turn._replace(cached_tokens=None)
        if turn.waited is None or not self._turns:
            return turn
        queued = max(0, self._turns[-1].ended - turn.began)
        return turn._replace(waited=turn.waited - queued if queued < turn.waited else None)

    def preview(self, turn: ServedTurn, prompts_of: PromptsOf) -> CacheLoss | None:
        """Judge a turn without remembering it."""
        previous = self._latest_steps.get(turn.conversation)
        if not previous or turn.is_side_request:
            return None
        before = prompts_of(previous.id)
        now = prompts_of(turn.id)
        if not (before and now):
            return None
        change = first_change(before.left, now.sent)
        expected = _expected(previous, turn, before, now, change)
        reload = _reload(previous, turn)
        if reload:
            lost = expected.kept + expected.displaced
            return _loss(turn, expected, lost, reload) if lost >= _FEWEST_TOKENS else None

        measured = self._tokens_read_again(turn, expected)
        other = self._latest_other(previous, turn)
        others_prompts = prompts_of(other.id) if other else None
        is_all_changed = change and change.is_in_head
        if other and others_prompts and measured and not is_all_changed:
            shared = shared_size(others_prompts.left, now.sent) * expected.per_character
            eviction = _eviction(turn, other, expected, measured, evicted=expected.kept - shared)
            if eviction:
                return eviction

        is_reported = turn.cached_tokens is not None or turn.prompt_seconds is not None
        lost = measured if measured is not None and is_reported else expected.displaced  # a wait has many causes
        if change and min(lost, expected.displaced) >= _FEWEST_TOKENS:
            cause, shown = _changed_by(before, now, change)
            return _loss(turn, expected, lost, cause)._replace(excerpt=shown.excerpt)
        fewest = max(expected.margin, min(_FEWEST_UNEXPLAINED_TOKENS, expected.kept / 2))
        if lost >= fewest and _is_beyond_noise(turn, expected, lost, slowdown=4):
            return _loss(turn, expected, lost, "")._replace(is_timed=_is_timed(turn))
        return None

    def _latest_other(self, previous: ServedTurn, turn: ServedTurn) -> ServedTurn | None:
        """Find the last request that the same model served between two turns of a conversation."""
        between = takewhile(lambda other: other is not previous, reversed(self._turns))
        return next((other for other in between if other.model == turn.model and other.began < turn.began), None)

    def _tokens_read_again(self, turn: ServedTurn, expected: _Expected) -> float | None:
        """Work out how many tokens the engine read beyond the new ones, or None if nothing tells."""
        if not turn.prompt_tokens:
            return None
        if turn.cached_tokens is not None:
            return turn.prompt_tokens - turn.cached_tokens - expected.new
        speeds = self._seconds_per_token.get(turn.model)
        seconds = _reading_seconds(turn)
        if not (speeds and seconds):
            return None
        read = seconds / median_high(speeds)
        if read > 3 * turn.prompt_tokens:
            return None  # the usual speed is wrong, as after a prompt that was cached before callmend started
        return min(read, turn.prompt_tokens) - expected.new

    def _note_speed(self, turn: ServedTurn, prompts_of: PromptsOf) -> None:
        """Learn the model's speed from a turn of which it is plain how much the engine had to read."""
        seconds = _reading_seconds(turn)
        if not (_is_timed(turn) and turn.prompt_tokens and seconds):
            return
        last = next((other for other in reversed(self._turns) if other.model == turn.model), None)
        if self._latest_steps.get(turn.conversation, last) is not last:
            return  # an engine with several slots has kept this conversation, and one with a single slot has not
        before = prompts_of(last.id) if last else None
        now = prompts_of(turn.id)
        if not now or (last and not before):
            return
        shared = shared_size(before.left, now.sent) if before else 0
        read = turn.prompt_tokens * (1 - shared / max(size_of(now.sent), 1))
        if read >= max(_FEWEST_TIMED_TOKENS, _writing_in_tokens(turn)):
            speeds = self._seconds_per_token.setdefault(turn.model, deque(maxlen=_SPEED_SAMPLES))
            speeds.append(seconds / read)


def _expected(
    previous: ServedTurn, turn: ServedTurn, before: Prompts, now: Prompts, change: PromptChange | None
) -> _Expected:
    """Share out the tokens of the prompt before by characters. A prompt that only grew keeps exactly all of them."""
    size = max(size_of(before.sent), 1)
    held = previous.prompt_tokens or size / _CHARACTERS_PER_TOKEN
    per_character = held / size
    total = turn.prompt_tokens or size_of(now.sent) * per_character
    kept = min(shared_size(before.left, now.sent) * per_character, held, total)
    displaced = min(change.displaced * per_character, total - kept) if change else 0
    margin = _FEWEST_TOKENS + min(held - kept, kept) / 2
    return _Expected(kept, displaced, total - kept - displaced, margin, per_character)


def _is_timed(turn: ServedTurn) -> bool:
    return turn.cached_tokens is None and _reading_seconds(turn) is not None


def _reading_seconds(turn: ServedTurn) -> float | None:
    return turn.prompt_seconds or turn.waited


def _writing_in_tokens(turn: ServedTurn) -> float:
    """Say how many tokens could have been read in that part of `_reading_seconds` which went on writing."""
    return 0 if turn.prompt_seconds else turn.written_meanwhile * _WRITING_COST


def _is_beyond_noise(turn: ServedTurn, expected: _Expected, lost: float, slowdown: float) -> bool:
    """Trust a time only if the prompt took `slowdown` times as long as it should have. A count is always trusted."""
    if not _is_timed(turn):
        return True
    unavoidable = expected.new + expected.displaced + _writing_in_tokens(turn)
    return expected.new + lost >= slowdown * unavoidable and (_price(turn, expected, lost) or 0) >= _SHORTEST_DELAY


def _price(turn: ServedTurn, expected: _Expected, lost: float) -> float | None:
    """Give the lost tokens' share of the time, or None if that time may have gone mostly on writing."""
    seconds = _reading_seconds(turn)
    read = lost + expected.new
    return seconds * lost / read if seconds and read >= _writing_in_tokens(turn) else None


def _loss(turn: ServedTurn, expected: _Expected, lost: float, cause: str) -> CacheLoss:
    return CacheLoss(round(lost), _price(turn, expected, lost), cause)


def _reload(previous: ServedTurn, turn: ServedTurn) -> str:
    """Say why the engine began this turn with an empty cache, if it did."""
    if previous.model != turn.model:
        return "The agent changed the model."
    if turn.context and turn.context != previous.context:
        return "callmend changed the context's length, so the engine loaded the model again."
    load = turn.load_seconds or 0
    if load >= _SHORTEST_LOAD and (turn.prompt_seconds or 0) >= _SHORTEST_DELAY:
        return "The engine loaded the model again."
    return ""


def _eviction(
    turn: ServedTurn, other: ServedTurn, expected: _Expected, measured: float, evicted: float
) -> CacheLoss | None:
    """Blame the other request if the engine read again most of the tokens that it would have `evicted`."""
    is_most = measured >= expected.displaced + 0.6 * evicted
    if evicted < expected.margin or not is_most or not _is_beyond_noise(turn, expected, measured, slowdown=1.5):
        return None
    lost = min(measured, expected.displaced + evicted) if _is_timed(turn) else measured
    culprit = "A side request of this agent" if other.conversation == turn.conversation else "Another conversation"
    loss = _loss(turn, expected, lost, f"{culprit} took its place in the engine.")
    return loss._replace(other_turn=other.id, is_timed=_is_timed(turn))


def _changed_by(before: Prompts, now: Prompts, sent: PromptChange) -> tuple[str, PromptChange]:
    """Say who made a change. callmend may add or merge messages, so places are compared by the replies before them."""
    asked = first_change(before.asked, now.asked)
    if asked and asked.displaced and asked.replies_before <= sent.replies_before:
        return f"The agent changed {asked.place}.", asked
    return f"callmend changed {sent.place}.", sent
