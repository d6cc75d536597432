"""The offered tools, and which of them a written name means."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from ..results import Json

_DECORATION = re.compile(r"(?:[<\n]|(?<=\w)\").*|:\d+$|\(\)$|\.call$", re.DOTALL)
_LEADING_TAGS = re.compile(r"(?s:^.*(?:<tool_call>|\bto=)(?=[\w.-]+(?:\Z|[ <])))|^(?:\s*(?:<[^<>]*>|\[[A-Z_]+\]))+")
_NAMESPACE = re.compile(r"__|[./:]")
_STOCK_NAMESPACE = re.compile(r"(?:functions?|default_api|tools?|api)[.:]", re.IGNORECASE)
# What stripped markers, and the ids of calls, leave fused to a name: before it, and after it.
_FUSED_WORDS = ("", "function", "functions", "functions_", "functions-", "functions.", "function=", "call_", "tool_")
_FUSED = re.compile(
    r"(?:json|commentary|analysis)+|_tool|[_.:#-]?\d+(?:[_.:#-]\d+)*(?:[_-][\da-f]{6,})?|(?=[a-zA-Z]{0,8}\d)[^\W_]{9}|"
)
_WORD = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ion|[eo]r|e)?s?$")
_SEPARATOR = re.compile(r"[\W_]+")


def _undecorated(name: str) -> str:
    """A name without stray tags, markdown escapes or a call counter."""
    if name.isidentifier():
        return name
    return _DECORATION.sub("", _LEADING_TAGS.sub("", name[:300]).strip()).replace("\\", "").strip()


def fold(name: str) -> str:
    plain = name.replace("_", "")
    return (plain if plain.isalnum() else _SEPARATOR.sub("", plain)).lower()


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def short(name: str) -> str:
    return _NAMESPACE.split(name)[-1] or name


def _without_namespaces(name: str) -> Iterator[str]:
    return (name[found.end() :] for found in _NAMESPACE.finditer(name))


def _abridges(name: str, tool: str) -> bool:
    """Whether only some of the namespaces are left out. Another namespace would mean another tool."""
    return short(name) == short(tool) and set(_NAMESPACE.split(name)) <= set(_NAMESPACE.split(tool))


@lru_cache(maxsize=1024)
def _stem(name: str) -> tuple[str, ...]:
    """Two words may swap (`search_web`); with more, order can carry the meaning (`usd_to_eur`)."""
    stems = [_ENDING.sub("", word, count=1) for word in words(short(name))]
    return tuple(sorted(stems) if len(stems) == 2 else stems)


class _Index:
    """The folded spellings of some tools' names. A whole name hides the same letters at the end of a longer one."""

    def __init__(self, names: tuple[str, ...]) -> None:
        whole, partial = defaultdict(list), defaultdict(list)
        for name in names:
            whole[fold(name)].append(name)
            for rest in _without_namespaces(name):
                partial[fold(rest)].append(name)
        self.tools = {key: tools for key, tools in (partial | whole).items() if key}
        self.beginnings = (*self.tools, "function", "defaultapi", "tool", "api")
        self.listed = " " + " ".join(self.beginnings)


_index_of = lru_cache(maxsize=64)(_Index)  # an agent offers the same tools on every turn


class OfferedTools:
    def __init__(self, tools: Json) -> None:
        self._tools = tools

    @cached_property
    def schemas(self) -> dict[str, dict[str, Json]]:
        schemas = {}
        for entry in self._tools if isinstance(self._tools, list | tuple) else ():
            tool = entry.get("function", entry) if isinstance(entry, dict) else None
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                schema = tool.get("parameters")
                schemas[tool["name"]] = schema if isinstance(schema, dict) else {}
        return schemas

    @cached_property
    def _index(self) -> _Index:
        return _index_of(tuple(self.schemas))

    def may_begin(self, word: str) -> bool:
        """Whether a word could grow into a name that `find` knows. A stream holds no other word."""
        folded, index = fold(word), self._index
        return " " + folded in index.listed or folded.startswith(index.beginnings)

    def parameters(self, written: str) -> dict[str, Json]:
        found = self.schemas.get(self.find(written, loosely=True) or "", {}).get("properties")
        return found if isinstance(found, dict) else {}

    def has_parameter(self, key: str) -> bool:
        """Whether any of the tools has it."""
        return key in self._all_parameters

    @cached_property
    def _all_parameters(self) -> set[str]:
        return {key for name in self.schemas for key in self.parameters(name)}

    def find(self, written: str, loosely: bool = False) -> str | None:
        """The one tool that a name means. `loosely` is for JSON and marked calls, where it cannot be other code."""
        if written in self.schemas:
            return written
        name = _undecorated(written)
        if stock := _STOCK_NAMESPACE.match(name):
            name = name if fold(name) in self._index.tools else name[stock.end() :]
        if name in self.schemas:
            return name
        found = self._index.tools.get(fold(name), [])
        if loosely and not found:
            found = self._alike(name) or [tool for tool in [self.find(self.unfused(name))] if tool]
        return found[0] if len(found) == 1 else None

    def unfused(self, name: str) -> str:
        """A name without the word, the id or the copy of itself that is fused to it."""
        if name in self.schemas or len(name) > 200:
            return name
        for word in filter(name.startswith, _FUSED_WORDS):
            rest = name.removeprefix(word)
            for cut in range(len(rest), 0, -1):
                stem, tail = rest[:cut], rest[cut:]
                is_fused = _FUSED.fullmatch(tail) or not tail.replace(stem, "").strip(" _.")
                if is_fused and self.find(stem):
                    return stem
        return name

    def _alike(self, name: str) -> list[str]:
        for rest in _without_namespaces(name):
            if rest in self.schemas:
                return [rest]
        if short(name) != name:
            return [tool for tool in self.schemas if _abridges(name, tool)]
        stem = _stem(name)
        return [tool for tool in self.schemas if stem and _stem(tool) == stem]
