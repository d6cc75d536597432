"""The terminal. Text from users and models is never read as markup or as control codes."""

import re

from rich.console import Console

console = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True)

_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Escape control characters, but for newlines and tabs."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)
