"""The offered tools, and which of them a written name means. Only a name's spelling may differ, never its words."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache

from ..results import Json

_LONGEST_NAME = 300
_TAGS_BEFORE = re.compile(
    r"""
      (?s: ^.* (?:<tool_call>|\bto=) (?=[\w.-]+(?:\Z|[ <])) )       # anything up to a marker that a name follows
    | ^(?: \s* (?:<[^<>]*>|\[[A-Z_]+\]) )+                          # <|channel|> or [TOOL_CALLS]
    """,
    re.VERBOSE,
)
_TAGS_AFTER = re.compile(r"(?:<|(?<=\w)\").*|(?:>|\(\)|\.call)$", re.DOTALL)  # read<|channel|>json, or read()
_NAMESPACE = re.compile(r"__|[./:]")
_STOCK_NAMESPACE = re.compile(r"(?:functions?|default_api|tools?)[.:]|functions[_-]|function=", re.IGNORECASE)
# Kimi's call ids, which engines pass on as names: `functions.read:0`, `functions_read_0` and `read_0_884201937`.
_CALL_ID = re.compile(r"(.+):\d+|functions([_.-]|(?![_.-]))(\w.*?)\2\d+|(.+)_\d+_[\da-f]{8,}")
_REPEATED = re.compile(r"(.{3,}?)(?: ?\1)+")  # a stream that sends the name in every delta
# What is left after a name where the engine has removed special tokens: harmony's channel, or Mistral's call id.
_FUSED = re.compile(r"(.*?[^\W_])(?:(?:commentary|analysis|json)+|(?=[a-zA-Z]{0,8}\d)[a-zA-Z\d]{9})")
_CALL_WORDS = ("tool", "function", "command", "call", "use", "run", "execute")
_WORD = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+")
_SEPARATORS = re.compile(r"""[\s_.:/\\"'`-]+""")


def fold(name: str) -> str:
    """Return a name without case, separators, quotes and markdown escapes. Other signs, as in `!path`, matter."""
    plain = name.replace("_", "")
    return (plain if plain.isalnum() else _SEPARATORS.sub("", plain)).lower()


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def short(name: str) -> str:
    """Return a name without its namespace."""
    return _NAMESPACE.split(name)[-1] or name


class _Index:
    """Tools by their folded names, with and without namespaces. A whole name wins over the end of a longer one."""

    def __init__(self, names: tuple[str, ...]) -> None:
        whole = defaultdict(list)
        partial = defaultdict(list)
        for name in names:
            whole[fold(name)].append(name)
            rests = {name[found.end() :] for found in _NAMESPACE.finditer(name)}
            if name.startswith("mcp__"):  # without the name of its server
                rests.add(f"mcp__{short(name)}")
            for rest in rests:
                partial[fold(rest)].append(name)
        self.tools = {key: tools for key, tools in (partial | whole).items() if key}
        self.beginnings = (*self.tools, "function", "defaultapi", "tool")
        self.listed = " " + " ".join(self.beginnings)


_index_of = lru_cache(maxsize=64)(_Index)  # an agent offers the same tools on every turn


class OfferedTools:
    """The tools of one request. Their list is read only when it is needed."""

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
        folded = fold(word)
        return " " + folded in self._index.listed or folded.startswith(self._index.beginnings)

    def parameters(self, written: str) -> dict[str, Json]:
        found = self.schemas.get(self.find(written) or "", {}).get("properties")
        return found if isinstance(found, dict) else {}

    def has_parameter(self, key: str) -> bool:
        """Say whether any of the tools has this parameter."""
        return key in self._all_parameters

    @cached_property
    def _all_parameters(self) -> set[str]:
        return {key for name in self.schemas for key in self.parameters(name)}

    def find(self, written: str) -> str | None:
        """Return the one tool that a name spells, or None."""
        if written in self.schemas:
            return written
        name = written
        if not name.isidentifier():
            name = _TAGS_BEFORE.sub("", name[:_LONGEST_NAME]).strip()
            name = _TAGS_AFTER.sub("", name).replace("\\", "").strip()
        found = self._spelled(name)
        if not found and (call_id := _CALL_ID.fullmatch(name[:_LONGEST_NAME])):
            found = self._spelled(call_id[call_id.lastindex or 0])
        if not found and (repeated := _REPEATED.fullmatch(name[:_LONGEST_NAME])) and repeated[1] in self.schemas:
            return repeated[1]
        return found[0] if len(found) == 1 else None

    def _spelled(self, name: str) -> list[str]:
        if name in self.schemas:
            return [name]
        if found := self._index.tools.get(fold(name)):
            return found
        stock = _STOCK_NAMESPACE.match(name)
        return self._spelled(name[stock.end() :]) if stock and len(name) < _LONGEST_NAME else []

    def is_named_in(self, tag: str) -> bool:
        """Whether a tag is a tool's name, or one that a model made up for it, such as `<tool_bash>`."""
        word, _, rest = tag.partition("_")
        return bool(self.find(tag)) or (word in _CALL_WORDS and rest in self.schemas)

    def unfused(self, header: str) -> str:
        """Return the name in a call's header, without the words of special tokens that have run into it."""
        if header in self.schemas or len(header) > _LONGEST_NAME:
            return header
        fused = _FUSED.fullmatch(header)
        name = fused[1] if fused else header
        readings = (header, header.removeprefix("function"), name, name.removeprefix("function"))
        return next(filter(self.find, readings), header)
