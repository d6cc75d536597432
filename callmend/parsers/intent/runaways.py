"""Telling a reply that repeats itself without end from one that wants the same call several times."""

from collections import Counter
from collections.abc import Iterable

from ..scan.candidates import Group

LOOP = 9  # a call may be wanted a few times over, but not so often


def loop_end(groups: list[Group]) -> int | None:
    """Where it becomes plain that the reply, outside its reasoning, repeats one call without end."""
    found = [each for group in groups if not group.first.thinking for each in group.found if not each.refusal]
    at = loop_at(each.identity for each in found)
    return None if at is None else found[at].call.span[0]


def loop_at(calls: Iterable[str]) -> int | None:
    """Which repeat shows a loop. A call that recurs between new ones, as a test run does, shows none."""
    seen: set[str] = set()
    since_new: Counter[str] = Counter()
    for at, call in enumerate(calls):
        if call not in seen:
            seen.add(call)
            since_new.clear()
        since_new[call] += 1
        if since_new[call] == LOOP:
            return at
    return None
