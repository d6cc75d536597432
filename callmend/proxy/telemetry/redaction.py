"""Takes secrets, or all content, out of a case. Equal words get equal stand-ins, so it should parse as before."""

import random
import re
import string
from collections.abc import Iterator, Sequence

from callmend.adapters.wire.calls import argument_object, argument_text, tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.adapters.wire.messages import name_of
from callmend.parsers import Rules, text_of
from callmend.proxy.telemetry.keys import map_texts

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|token|credential|authorization|cookie|(?:api|access|private|secret)[_ -]?key)s?"
)
_NAMES_SECRET = re.compile(rf"(?i){_SECRET_NAME}\Z")
_KEY_PREFIX = "(?:[spr]k|gsk|xai|hf|npm|pypi|glpat|gh[pousr]|github_pat|xox[a-z])"
_QUOTE = r"""\\*["']"""
# Each pattern's group is the secret.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        # The body of a private key in PEM form
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?:(?!-----)[\w+/=\s\\:,-])+)",
        # sk-proj-..., or ghp_... with a digit or a capital in it
        rf"(?:\b|(?<=\\n))((?:sk-|{_KEY_PREFIX}[-_](?=[\w-]{{0,99}}[\dA-Z]))[\w-]{{12,}})",
        # A key of AWS or Google, or a JSON web token
        r"((?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{30,}|\beyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
        # Bearer 8f3a0c17, but not "Bearer authentication"
        r"\b(?:[Bb]earer|Basic) (?![A-Za-z][a-z-]*+\.?(?![\w.~+/=]))([\w.~+/=-]{8,})",
        # postgres://user:SECRET@host
        r"://[^\s:/@]{0,99}:([^\s/@]{1,200})@",
        # "password": "SECRET"
        rf"(?i){_SECRET_NAME}(?:{_QUOTE})?\s?[:=]\s?{_QUOTE}([^\n\"'\\]{{4,200}})",
        # The password is hunter2. Without quotes, it must have a digit
        rf"(?i){_SECRET_NAME}(?:{_QUOTE})?(?: ?[:=>] ?| is | )\n?(?=[^\s\"'\\<]{{0,99}}\d)"
        rf"([^\s\"'\\<>,;()\[\]{{}}]{{5,200}}(?<!\.))",
        # GITHUB_TOKEN=SECRET
        r"(?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY)=([^\s\"'\\]{4,200})",
    )
]
# An escape, or a run of letters or of digits.
_PIECE = re.compile(r"\\u[\da-fA-F]{4}|\\[\\nrt]|[^\W\d_]+|\d+")
_DIGITS_BUT_EXPONENT = re.compile(r"(?<![e+\d])(?<!e-)\d+")
_PLAIN_WORDS = "true false null none think json python bash assistant user tool result error"
_NO_CONTENT = ("model", "tool_choice", "parallel_tool_calls", "finish_reason", "habit", "is_prose")
_DROPPED = ("description", "title", "examples", "default", "pattern", "format", "multipleOf", "$schema", "$comment")
_DROPPED_STARTS = ("min", "max", "exclusive", "x-")


def without_secrets(case: dict[str, Json], keys: Sequence[str] = ()) -> dict[str, Json]:
    """Replace each secret wherever it stands. It is known by its form, by the name that it goes under, or as a key."""
    found = {secret for key, value in case.items() for secret in _secrets(value, is_schema=key == "tools")}
    secrets = (found - _words_of_tools(case.get("tools"))).union(keys) - {""}
    if not secrets:
        return case
    longest_first = sorted(secrets, key=lambda secret: (-len(secret), secret))
    stand_ins = {secret: f"REDACTED{number}" for number, secret in enumerate(longest_first, 1)}
    pattern = re.compile("|".join(map(_pattern_for, longest_first)))
    redacted: dict[str, Json] = map_texts(case, lambda text: pattern.sub(lambda secret: stand_ins[secret[0]], text))
    return redacted


def _words_of_tools(tools: Json) -> set[str]:
    """Collect the names of tools and parameters, and JSON Schema's words, which are no secrets."""
    words = (word for node in _objects_in(tools) for word in (*node, node.get("name"), node.get("type")))
    return {word for word in words if isinstance(word, str)}


def _pattern_for(secret: str) -> str:
    """Match a short secret only as a whole word, since it might be part of another."""
    return re.escape(secret) if len(secret) > 7 else rf"(?<!\w){re.escape(secret)}(?!\w)"


def _secrets(value: Json, is_schema: bool, name: str = "") -> Iterator[str]:
    """Find the secrets in a value. `name` is the key that it stands under."""
    if isinstance(value, str):
        for pattern in _SECRETS:
            yield from pattern.findall(value)
        if len(value) > 3 and _NAMES_SECRET.search(name):
            yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            is_parameters_value = is_schema and key in ("default", "const")
            yield from _secrets(item, is_schema, name if is_parameters_value else key)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, is_schema, name)


def _objects_in(value: Json) -> Iterator[dict[str, Json]]:
    """Yield every object in a value, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _objects_in(inner)


def without_content(case: dict[str, Json], rules: Rules, shape: str) -> dict[str, Json]:
    """Replace every word but the names of tools and parameters, and the markers of `rules` and of a `shape`."""
    tools = [_bare_tool(tool) for tool in objects(case.get("tools"))]
    schemas = objects([node.get("properties") for node in _objects_in(tools)])
    names = [*map(name_of, tools), *(name for properties in schemas for name in properties)]
    markers = [text for rule in rules.known for text in (rule.sample, rule.head, rule.closer, *rule.wrappers)]
    markers_alone = re.sub("Paris|get_weather|city", "", " ".join(markers))  # without the call in each rule's sample
    mask = _Mask(kept=" ".join([*names, shape, _PLAIN_WORDS, markers_alone]))
    for tool in tools:
        tool["function"]["parameters"] = mask.schema(tool["function"]["parameters"])
    masked = {
        "tools": tools,
        "messages": [mask.message(message) for message in objects(case.get("messages"))],
        **{key: mask.text(case.get(key, "")) for key in ("output", "reasoning", "hidden")},
        "engine_calls": [call | {"arguments": mask.value(call["arguments"])} for call in case.get("engine_calls", ())],
        "response_format": {"type": dig(case, "response_format", "type")},
        "format": "json",
        "expected": mask.label(case["expected"]),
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
            masked = _DIGITS_BUT_EXPONENT.sub(lambda digits: self.text(digits[0]), repr(value))
            return type(value)(masked)
        return self.text(value) if isinstance(value, str) else value

    def label(self, label: Json) -> Json:
        calls = [
            {key: value if key == "name" else self.value(value) for key, value in call.items()}
            for call in label["calls"]
        ]
        return {key: calls if key == "calls" else self.value(value) for key, value in label.items()}

    def schema(self, schema: Json) -> Json:
        """Mask a schema. Drop its prose, and the limits that a made-up value would break."""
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
        """Mask a message's text and calls, keep its role, and drop all else."""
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
