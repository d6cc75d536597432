"""Whether a value is the one wanted, allowing for the words that a model puts around it."""

import json
import re
import unicodedata
from typing import Any

Value = str | bool | int | float
Wanted = Value | list[Value]

_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"  # Thai, Lao, Japanese and Chinese put no space between words


def holds(found: Any, wanted: Wanted, whole_words: bool = True) -> bool:
    """Tell whether a value is the wanted number, or has the wanted words in any case. A list is a choice."""
    if isinstance(wanted, list):
        return any(holds(found, choice, whole_words) for choice in wanted)
    if not isinstance(wanted, str):
        return holds(found, str(wanted)) if isinstance(found, str) else bool(found == wanted)
    text = found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)
    if not whole_words:
        return _folded(wanted) in _folded(text)
    return re.search(_whole(_folded(wanted)), _folded(text)) is not None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _whole(words: str) -> str:
    """Make a pattern for the words where they are not part of a longer word or number. A unit may follow a number."""
    pattern = re.escape(words)
    if words[:1].isdigit():
        pattern = r"(?<!\d[.,])(?<!^-)(?<!\s-)" + pattern  # 11 is not in 0.11 or -11
    if re.match(_LETTER, words):
        pattern = f"(?<!{_LETTER})" + pattern
    if words[-1:].isdigit():
        pattern += r"(?![.,]?\d)"  # 11 is not in 110 or 11.5, but it is in 11kg
    elif re.match(_LETTER, words[-1:]):
        pattern += f"(?!{_LETTER})"
    return pattern
