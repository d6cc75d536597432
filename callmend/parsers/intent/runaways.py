"""Telling a reply that repeats itself without end from one that wants the same call several times."""

from collections import Counter
from collections.abc import Iterable

RUNAWAY = 33  # "Press ArrowDown 20 times" is a task. A reply that is still repeating after 32 is not.


def runaway_at(calls: Iterable[str], at_limit: bool = False) -> int | None:
    """Return the index of the first surplus call of a runaway, or None if the calls are no runaway.

    Equal strings stand for equal calls. `at_limit` says that the token limit cut the reply off amid its calls.
    A call that recurs between new ones, as a test run does between edits, is not repeating.
    """
    seen: set[str] = set()
    after_last_new = 0
    since_last_new: Counter[str] = Counter()
    for index, call in enumerate(calls):
        if call not in seen:
            seen.add(call)
            after_last_new = index + 1
            since_last_new.clear()
        since_last_new[call] += 1
        if since_last_new[call] == RUNAWAY:
            return after_last_new
    was_repeating = max(since_last_new.values(), default=0) > 1
    return after_last_new if at_limit and was_repeating else None
