"""Judges what a client would receive against the label of a case."""

import re

from callmend.adapters.wire.jsontext import Json

FALSE_CALL = "false call"
CALL_FAULTS = (FALSE_CALL, "missed call", "wrong call")
_IGNORED = re.compile(r"[ ,./\-_*^]")


def fault_in(label: Json, raw: str, content: str, calls: list[Json]) -> str:
    """Say what is wrong with `content` and `calls` (each a `name` and `arguments`), or nothing."""
    wanted = label["calls"]
    if not _calls_match(calls, wanted):
        if not wanted:
            return FALSE_CALL
        return "wrong call" if calls else "missed call"
    if label.get("unchanged") and content != raw:
        return "text changed"
    if not all(text in content for text in label.get("keeps", ())):
        return "text lost"
    return "text leaked" if any(text in content for text in label.get("drops", ())) else ""


def is_same(got: Json, wanted: Json) -> bool:
    """Compare JSON values, among which 3 is 3.0 but true is not 1."""
    if got != wanted or isinstance(got, bool) != isinstance(wanted, bool):
        return False
    if isinstance(got, dict):
        return all(is_same(value, wanted[key]) for key, value in got.items())
    return not isinstance(got, list) or all(map(is_same, got, wanted))


def _calls_match(calls: list[Json], wanted: list[Json]) -> bool:
    if len(calls) != len(wanted):
        return False
    is_in_order = all(map(_call_matches, calls, wanted))
    if is_in_order or not any("allowed" in want for want in wanted):
        return is_in_order
    # In any order, so each call needs a label of its own: a bipartite matching.
    taken_by: dict[int, int] = {}

    def place(call: int, tried: set[int]) -> bool:
        for slot, want in enumerate(wanted):
            if slot not in tried and _call_matches(calls[call], want):
                tried.add(slot)
                if slot not in taken_by or place(taken_by[slot], tried):
                    taken_by[slot] = call
                    return True
        return False

    return all(place(call, set()) for call in range(len(calls)))


def _call_matches(call: Json, want: Json) -> bool:
    if call["name"] != want["name"]:
        return False
    if "allowed" in want:
        return _is_allowed(call["arguments"], want["allowed"])
    return is_same(call["arguments"], want["arguments"])


def _is_allowed(got: Json, allowed: Json) -> bool:
    """Compare as the Berkeley leaderboard does: strings loosely, and each key against a list of options."""
    if isinstance(allowed, str):
        return isinstance(got, str) and (got == allowed or _loose(got) == _loose(allowed))
    if isinstance(allowed, list):
        return isinstance(got, list) and len(got) == len(allowed) and all(map(_is_allowed, got, allowed))
    if not isinstance(allowed, dict):
        return is_same(got, allowed)
    if not isinstance(got, dict) or not got.keys() <= allowed.keys():
        return False
    for key, listed in allowed.items():
        options = listed if isinstance(listed, list) else [listed]
        value = got.get(key, "")  # the empty string among the options allows an absent key
        is_listed = isinstance(value, str) and value in options
        if not is_listed and not (key in got and any(_is_allowed(value, option) for option in options)):
            return False
    return True


def _loose(text: str) -> str:
    return _IGNORED.sub("", text).replace("'", '"').lower()
