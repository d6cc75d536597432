"""What the conversation says about a call: who wrote it first, and where its values come from."""

import html
import json
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

from . import phrases
from .results import Call, Json
from .schemas import required
from .tools import Toolbox, fold, short

_ESCAPE = re.compile(r"\\+(?:u([\da-fA-F]{4})|[nrt])")
_LINE_NUMBER = re.compile(r"\n {0,8}\d+(?:\t|→|[:|] )")
_MARKUP = re.compile(
    r"(?<=[</])\w+[|:]|:\w+(?=>)"
    r"|\b(?:arguments?|param(?:eter)?s?|args?|\w*arg(?:key|value|type)|input|name|key|type|string|true|false|number|json|item"
    r"|escape|function|invoke|tool\w*|dsml|minimax|cdata|open|close|sep|message|constrain|action|for|with|and)\b"
)
_NOT_WORD = re.compile(r"\W+")
_CALL_GOES_ON = re.compile(
    r"""\w{0,3}(?:\.call)?(?:[(>\["']|:\d|(?=\s*<|`?,?\s+(?:\w+=|(?:arg|param|input|action input)\w*:)))"""
    r"""|\w{0,12}:?\s*(?:```)?(?:json)?\s*\{"""
)
_NO_ARGUMENTS = re.compile(
    r"""\w{0,3}(?:\(\s*\)|["']?\s*(?:>\s*)?</|["']\s*\}|(?:["'],\s*["']\w+["']:\s*["']?|\[args\]|\s)?\{\s*\})"""
)
_NAME_LAST = re.compile(r"""\}["']?,\s*["']\w+["']:\s*["'][\w.]*$""")
_RESULT_BLOCK = re.compile(r"<(?:tool_|function_)?(?:response|result)s?[> ]|\[TOOL_RESULTS\]|\] Result:")
_TERM = re.compile(r"\d+|[a-z]+|[^\W\da-z_]+")


def leaves(value: Json) -> Iterator[Json]:
    """The strings, numbers and constants in a value."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict | list):
            stack.extend(reversed(item.values() if isinstance(item, dict) else item))
        else:
            yield item


def _text(content: Json) -> str:
    """A message's content as text, whether it is a string, parts or data."""
    if isinstance(content, list):
        return "\n".join(_text(part) if not isinstance(part, list) else "" for part in content)
    if isinstance(content, dict):
        if isinstance(content.get("text"), str):
            return str(content["text"])
        return "" if "image" in str(content.get("type")) else _dumped(content)
    return content if isinstance(content, str) else ""


def _dumped(value: Json) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (ValueError, TypeError, RecursionError):
        return ""


def _plain(text: str) -> str:
    """Text without any depth of escaping, and without what tells one spelling of a name from another."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text).replace("\\", "")
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if "\n" in text:
        text = _LINE_NUMBER.sub("\n", text)
    return html.unescape(text).replace("_", "").replace("-", "").lower()


def _words(plain: str) -> str:
    return _NOT_WORD.sub("", _MARKUP.sub("", plain.replace(".0", "").replace("none", "null")))


@lru_cache(maxsize=256)
def _stem(tool: str) -> str:
    name = fold(short(tool))
    return name[: max(len(name) - 2, 6)]


def _holds(plain: str, call: Call, required: list[str]) -> bool:
    """Whether the call stands in the text, in any syntax: its name, and right beside it its arguments.

    Words are compared, not parsed values, so neither escaping nor damage hides a call. Nor does an optional
    argument that the model has added.
    """
    stem = _stem(call.name)
    pairs: list[tuple[str, str, bool]] = []
    at, first_look = -1, True
    while stem and (at := plain.find(stem, at + 1)) >= 0:
        end = at + len(stem)
        goes_on = _CALL_GOES_ON.match(plain, end, end + 200)
        if not goes_on and not plain.endswith("toolcall: ", 0, at):
            continue
        if not required and not call.arguments and _NO_ARGUMENTS.match(plain, end):
            return True
        pairs = pairs or [
            (_words(_plain(key)), _words(_plain(_dumped(value))), key in required or not required)
            for key, value in call.arguments.items()
        ]
        if first_look and any(len(value) > 200 and value not in _words(plain) for _, value, needed in pairs if needed):
            return False  # one look for a long value saves a long look at every name
        first_look = False
        size = sum(2 * len(key + value) for key, value, _ in pairs) + 40
        reach = 3 * size + 150 * len(pairs)
        if _NAME_LAST.search(plain[max(at - 100, 0) : at]):
            near = _words(plain[max(at - reach, 0) : at])[-size:]
        else:
            near = _words(plain[goes_on.end() if goes_on else end : end + reach])[:size]
        if pairs and all(key + value in near for key, value, needed in pairs if needed or key in near):
            return True
        in_order = "".join(value for _, value, needed in pairs if needed)
        if in_order and goes_on and goes_on[0].endswith(("(", ">", '"')) and near.startswith(in_order):
            return True
    return False


class History:
    def __init__(self, messages: Json, tools: Toolbox) -> None:
        self._given, self._tools = messages, tools
        self._plains: dict[str, str] = {}

    def _holds(self, text: str, call: Call) -> bool:
        if text not in self._plains:
            self._plains[text] = _plain(text)
        plain = self._plains[text]
        return _stem(call.name) in plain and _holds(plain, call, required(self._tools.schemas.get(call.name, {})))

    @cached_property
    def _messages(self) -> list[tuple[str, str, Json]]:
        """Each message's role, text and calls. A result that an agent wraps in a user turn is still a result."""
        found = []
        for message in self._given if isinstance(self._given, list | tuple) else ():
            if isinstance(message, dict):
                role, text = str(message.get("role")), _text(message.get("content"))
                is_result = role in ("function", "ipython") or (role == "user" and _RESULT_BLOCK.search(text, 0, 200))
                found.append(("tool" if is_result else role, text, message.get("tool_calls")))
        return found

    @cached_property
    def request(self) -> str:
        """The user's last message."""
        return next((text for role, text, _ in reversed(self._messages) if role == "user"), "")

    @cached_property
    def wants_example(self) -> bool:
        request = self.request[-600:]
        if phrases.FORBIDS.within(request):
            return True
        if not phrases.ASKS_TO_SEE.within(request):
            return False
        return phrases.A_CALL.within(request) or any(
            not name.isalpha() and name in request for name in self._tools.schemas
        )

    @cached_property
    def wants_code(self) -> bool:
        return phrases.ASKS_FOR_CODE.within(self.request[-600:])

    @cached_property
    def asks_to_run(self) -> bool:
        return not self.wants_example and phrases.ASKS_TO_RUN.within(self.request)

    @cached_property
    def _said(self) -> str:
        return "\n".join(text for role, text, _ in self._messages if role in ("user", "tool"))[-200_000:].lower()

    def said(self, word: str) -> bool:
        return word.lower() in self._said

    def supplies(self, values: Iterator[Json]) -> bool:
        """Whether at least half of the values come from the conversation, as an example's rarely do."""
        terms = [
            _TERM.findall(str(value).lower().removesuffix(".0"))[:8]
            for value in islice(values, 16)
            if not isinstance(value, bool)
        ]
        found = [sum(map(self._has_term, each)) * 2 > len(each) for each in terms if each]
        return bool(found) and sum(found) * 2 >= len(found)

    def _has_term(self, term: str) -> bool:
        """Some scripts run their words together, and short words hide inside longer ones."""
        return term in self._terms if term.isascii() and len(term) < 4 else term in self._said

    @cached_property
    def _terms(self) -> set[str]:
        return set(_TERM.findall(self._said))

    def made(self, call: Call) -> bool:
        """Whether the assistant has made this call before."""
        return any(self._makes(calls, call) for _, _, calls in self._messages)

    def echoes(self, call: Call) -> bool:
        """Whether the call stands in a tool result, and the assistant had not made it before that result."""
        for index, (role, text, _) in enumerate(self._messages):
            if role == "tool" and self._holds(text, call):
                return not any(self._makes(calls, call) for _, _, calls in self._messages[:index])
        return False

    def quoted_by_user(self, call: Call) -> bool:
        return self._holds(self.request, call)

    def _makes(self, calls: Json, call: Call) -> bool:
        for entry in calls if isinstance(calls, list) else ():
            made = entry.get("function") if isinstance(entry, dict) else None
            if isinstance(made, dict) and made.get("name") == call.name:
                arguments = made.get("arguments") or {}
                try:
                    if (json.loads(arguments) if isinstance(arguments, str) else arguments) == call.arguments:
                        return True
                except (ValueError, RecursionError):
                    continue
        return False
