"""Takes secrets, or all content, out of a case. Equal words get equal stand-ins, so it should parse as before."""

import random
import re
import string
from collections.abc import Callable, Iterator, Sequence

from callmend.adapters.wire.calls import argument_object, argument_text, tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.adapters.wire.messages import name_of
from callmend.parsers import Rules, text_of

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|token|credential|authorization|cookie|(?:api|access|private|secret)[_ -]?key)s?"
)
_NAMES_SECRET = re.compile(rf"(?i){_SECRET_NAME}\Z")
_KEY_PREFIX = "(?:[spr]k|gsk|xai|hf|npm|pypi|glpat|gh[pousr]|github_pat|xox[a-z])"
_QUOTE = r"""\\*["']"""
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?:(?!-----)[\w+/=\s\\:,-])+)",
        rf"(?:\b|(?<=\\n))((?:sk-|{_KEY_PREFIX}[-_](?=[\w-]{{0,99}}[\dA-Z]))[\w-]{{12,}})",
        r"((?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{30,}|\beyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
        r"\b(?:[Bb]earer|Basic) (?![A-Za-z][a-z-]*+\.?(?![\w.~+/=]))([\w.~+/=-]{8,})",
        r"://[^\s:/@]{0,99}:([^\s/@]{1,200})@",
        rf"(?i){_SECRET_NAME}(?:{_QUOTE})?\s?[:=]\s?{_QUOTE}([^\n\"'\\]{{4,200}})",
        rf"(?i){_SECRET_NAME}(?:{_QUOTE})?(?: ?[:=>] ?| is | )\n?(?=[^\s\"'\\<]{{0,99}}\d)"  # it has a digit
        rf"([^\s\"'\\<>,;()\[\]{{}}]{{5,200}}(?<!\.))",
        r"(?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY)=([^\s\"'\\]{4,200})",
    )
]
# An escape, or a run of letters or of digits.
_PIECE = re.compile(r"\\u[\da-fA-F]{4}|\\[\\nrt]|[^\W\d_]+|\d+")
_PLAIN_WORDS = "true false null none think json python bash assistant user tool result error"
_NO_CONTENT = ("model", "tool_choice", "parallel_tool_calls", "finish_reason", "habit", "is_prose")
_DROPPED = ("description", "title", "examples", "default", "pattern", "format", "multipleOf", "$schema", "$comment")
_DROPPED_STARTS = ("min", "max", "exclusive", "x-")


def without_secrets(case: dict[str, Json], keys: Sequence[str] = ()) -> dict[str, Json]:
    """A secret is known by its form or by the name that it goes under, and is then replaced wherever it stands."""
    nodes = _objects_in(case.get("tools"))  # the names of tools and parameters, and JSON Schema's words, are no secrets
    own = {word for node in nodes for word in (*node, node.get("name"), node.get("type")) if isinstance(word, str)}
    found = {secret for key, value in case.items() for secret in _secrets(value, key == "tools") if secret not in own}
    if not (secrets := sorted(filter(None, {*found, *keys}), key=lambda secret: (-len(secret), secret))):
        return case
    stand_ins = {secret: f"REDACTED{number}" for number, secret in enumerate(secrets, 1)}
    # A short one might be part of another word.
    pattern = re.compile("|".join(re.escape(s) if len(s) > 7 else rf"(?<!\w){re.escape(s)}(?!\w)" for s in secrets))
    return {key: _each(value, lambda text: pattern.sub(lambda m: stand_ins[m[0]], text)) for key, value in case.items()}


def _secrets(value: Json, is_schema: bool, name: str = "") -> Iterator[str]:
    if isinstance(value, str):
        yield from (secret for pattern in _SECRETS for secret in pattern.findall(value))
        yield from [value] if len(value) > 3 and _NAMES_SECRET.search(name) else ()
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets(item, is_schema, name if is_schema and key in ("default", "const") else key)
    elif isinstance(value, list):
        yield from (secret for item in value for secret in _secrets(item, is_schema, name))


def _each(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {key: _each(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _objects_in(value: Json) -> Iterator[dict[str, Json]]:
    yield from objects([value])
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects_in(inner)


def without_content(case: dict[str, Json], rules: Rules, shape: str) -> dict[str, Json]:
    """Keeps punctuation, the names of tools and parameters, and the markers of `rules` and of an unknown `shape`."""
    tools = [_bare_tool(tool) for tool in objects(case.get("tools"))]
    schemas = objects([node.get("properties") for node in _objects_in(tools)])
    names = [*map(name_of, tools), *(name for properties in schemas for name in properties)]
    markers = [text for rule in rules.known for text in (rule.sample, rule.head, rule.closer, *rule.wrappers)]
    mask = _Mask(" ".join((*names, shape, _PLAIN_WORDS, re.sub("Paris|get_weather|city", "", " ".join(markers)))))
    for tool in tools:
        tool["function"]["parameters"] = mask.schema(tool["function"]["parameters"])
    label = case["expected"]
    masked = {
        "tools": tools,
        "messages": [mask.message(message) for message in objects(case.get("messages"))],
        **{key: mask.text(case.get(key, "")) for key in ("output", "reasoning", "hidden")},
        "engine_calls": [call | {"arguments": mask.value(call["arguments"])} for call in case.get("engine_calls", ())],
        "response_format": {"type": dig(case, "response_format", "type")},
        "format": "json",
        "expected": {key: mask.value(value) for key, value in label.items()}
        | {"calls": [{k: v if k == "name" else mask.value(v) for k, v in call.items()} for call in label["calls"]]},
    }
    return {key: masked.get(key, value) for key, value in case.items() if key in masked or key in _NO_CONTENT}


def _bare_tool(tool: Json) -> Json:
    return {"type": "function", "function": {"name": name_of(tool), "parameters": dig(tool, "function", "parameters")}}


class _Mask:
    """Replaces each word with a random one of the same length and case."""

    def __init__(self, kept: str) -> None:
        self._words = {word: word for word in re.findall(r"[^\W\d_]+|\d+", kept.lower())}
        self._taken = set(self._words)
        self._dice = random.Random(0)

    def text(self, text: str) -> str:
        return _PIECE.sub(lambda found: self._piece(found[0]), text)

    def _piece(self, piece: str) -> str:
        if piece.startswith("\\"):
            return "\\u00e9" if len(piece) > 2 else piece
        word = piece.lower()
        if word not in self._words:
            letters = string.digits[1:] if word.isdigit() else string.ascii_lowercase
            tries = ["".join(self._dice.choices(letters, k=len(piece))) for _ in range(3)]
            self._words[word] = next((made for made in tries if made not in self._taken), tries[0])
            self._taken.add(self._words[word])
        return "".join(
            new.upper() if old.isupper() else new for old, new in zip(piece, self._words[word], strict=False)
        )

    def value(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        if isinstance(value, int | float) and not isinstance(value, bool):
            return type(value)(re.sub(r"(?<![e+\d])(?<!e-)\d+", lambda digits: self.text(digits[0]), repr(value)))
        return self.text(value) if isinstance(value, str) else value

    def schema(self, schema: Json) -> Json:
        """Without its prose, and without the limits that a made-up value would break."""
        if isinstance(schema, list):
            return list(map(self.schema, schema))
        if not isinstance(schema, dict):
            return self.value(schema)
        kept = {}
        for key, value in schema.items():
            if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
                kept[key] = {name: self.schema(inner) for name, inner in value.items()}
            elif key in ("type", "$ref"):
                kept[key] = value
            elif key not in _DROPPED and not key.startswith(_DROPPED_STARTS):
                kept[key] = self.value(value) if key in ("enum", "const") else self.schema(value)
        return kept

    def message(self, message: Json) -> Json:
        """Its role, its text and its calls, and nothing else."""
        calls = [
            tool_call(
                self.text(str(call.get("id", ""))),
                name_of(call),
                self.value(argument_object(call) or argument_text(call)),
            )
            for call in objects(message.get("tool_calls"))
        ]
        more = {"tool_calls": calls, "tool_call_id": self.text(str(message.get("tool_call_id") or ""))}
        content = self.text(text_of(message.get("content")))
        return {"role": message.get("role"), "content": content} | {key: value for key, value in more.items() if value}
