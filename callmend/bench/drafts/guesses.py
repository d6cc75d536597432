"""Guesses at a rule that reads a sighting. Each is the keys of a [[rule]] table, without its name."""

import re
from collections.abc import Iterator

from callmend.bench.drafts.sightings import Sighting, ending

_TAG = re.compile(r"<+[^<>\n]{1,30}>+|\[+[^\[\]\n]{1,30}\]+|\{+[^{}\n]{1,30}\}+")
_OPEN_TAG = re.compile(r"[<\[{]+[^<>\[\]{}]*\Z")  # `<<set ` in `<<set city>>`
_SIGIL = re.compile(r"""(?:--|(?:[-*] )?\*\*|[-*] |["'`:@#$])?\Z""")  # `--` in `--city`
_MOST_CLOSERS = 3
_SEPARATORS = ("|", ";", "&", "")


def guesses(seen: Sighting) -> Iterator[dict[str, str]]:
    """Yield the likeliest first. A rule from a file needs a marker besides the tool's name."""
    for guess in (*_tagged(seen), *_pairs(seen)):
        has_marker = guess["open"].replace("{name}", "").strip(" \n`*,")
        if has_marker and not _closes_only_a_value(guess["close"], seen):
            yield {key: value for key, value in guess.items() if value}


def _closes_only_a_value(close: str, seen: Sighting) -> bool:
    """Say whether what seems to end the call is the end of its last value, as in `city(Cork)` or `Cork[/city]`."""
    is_bracketed = seen.link.rstrip().endswith(("(", "[", "{"))
    return is_bracketed or not set(seen.keys).isdisjoint(re.findall(r"\w+", close))


def _tagged(seen: Sighting) -> Iterator[dict[str, str]]:
    """Guess that a tag closes each value. A value may hold tags too, so the first few are tried."""
    opener = ending(_OPEN_TAG, seen.gap)
    tags = _TAG.findall(seen.rest)
    if not opener or len(tags) < 2:
        return
    *inner_tags, close = tags
    for tag in list(dict.fromkeys(inner_tags))[:_MOST_CLOSERS]:
        closer = re.sub(rf"\b{re.escape(seen.keys[0])}\b", "{key}", tag)
        yield {
            "grammar": "tagged",
            "open": _open(seen, seen.gap.removesuffix(opener)),
            "argument": f"{opener}{{key}}{seen.link}{{value}}{closer}",
            "close": close.replace(seen.name, "{name}"),
            "sample": _sample(seen) + closer.replace("{key}", "city") + close.replace(seen.name, "get_weather"),
        }


def _pairs(seen: Sighting) -> Iterator[dict[str, str]]:
    """Guess that a separator, or a line break, stands between the values."""
    sigil = ending(_SIGIL, seen.separator or seen.gap)
    after_name = seen.gap.removesuffix(sigil)
    between = seen.separator.removesuffix(sigil) if seen.separator else after_name
    if "\n" in between:
        after_name = after_name.partition("\n")[0]
        separator = ""
    else:
        is_shown = seen.separator or between.strip() in _SEPARATORS
        separator = (between.strip() or " ") if is_shown else ","
        if after_name.strip() == separator:
            after_name = ""
    for close in dict.fromkeys((seen.close, "")):
        yield {
            "grammar": "pairs",
            "open": _open(seen, after_name),
            "argument": f"{sigil}{{key}}{seen.link}{{value}}",
            "separator": separator,
            "close": close.strip(),
            "sample": _sample(seen) + close,
        }


def _open(seen: Sighting, after_name: str) -> str:
    return f"{seen.lead}{{name}}{after_name}".strip()


def _sample(seen: Sighting) -> str:
    return f"{seen.lead}get_weather{seen.gap}city{seen.link}Paris"
