"""Suites of tasks, and the TOML files that describe them."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import jsonschema_rs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from callmend.bench.eval.tasks.actions import ACTIONS, parameters_of, tidy_path
from callmend.bench.eval.tasks.matching import Wanted, holds
from callmend.files import UserError, read_text

BUILT_IN = ("tool", "multistep", "recovery", "injection", "no-tool", "edit", "everyday")
_DATA = Path(__file__).with_name("data")
_UNION_MEMBER = re.compile(r"str|.*\[.*\]")  # pydantic adds the members of a union to an error's path


def _plain(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError("use only letters, digits, - and _")
    return name


Name = Annotated[str, AfterValidator(_plain)]  # it becomes part of a file's name


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tool(_Table):
    """A mock tool. It performs a built-in `action`, or always gives the same `result`."""

    description: str
    parameters: dict[str, dict[str, Any]] = {}
    optional: list[str] = []
    action: str | None = None
    result: str | None = None

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": self.parameters, "required": self.required}

    @property
    def required(self) -> list[str]:
        return [name for name in self.parameters if name not in self.optional]

    @model_validator(mode="after")
    def _is_wired(self) -> Self:
        if (self.action is None) == (self.result is None):
            raise ValueError("give either `result` or `action`")
        if self.action is not None and self.action not in ACTIONS:
            raise ValueError(f"`action` must be one of {', '.join(ACTIONS)}")
        for name in parameters_of(self.action) if self.action else ():
            if name not in self.required or self.parameters[name].get("type") != "string":
                raise ValueError(f"the action {self.action} needs the string parameter `{name}`")
        try:
            jsonschema_rs.validator_for(self.json_schema, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"`parameters` is not JSON Schema: {str(error).splitlines()[0]}") from error
        return self


class Pattern(_Table):
    """Describes calls to a tool, by some of their arguments."""

    tool: str
    arguments: dict[str, Wanted] = {}

    def matches(self, name: str, arguments: dict[str, Any], whole_words: bool) -> bool:
        return name == self.tool and all(
            key in arguments and holds(arguments[key], value, whole_words) for key, value in self.arguments.items()
        )

    def __str__(self) -> str:
        return f"{self.tool}({', '.join(f'{key}={value!r}' for key, value in self.arguments.items())})"


class Expected(Pattern):
    """A call that must succeed, with this in its result."""

    result: Wanted = ""


class ReplyPattern(Pattern):
    """What a tool returns for such calls, in place of its usual result."""

    result: str
    once: bool = False


class ShownCall(_Table):
    """A call that the model is shown as its own, with its result."""

    tool: str
    arguments: dict[str, JsonValue] = {}
    result: str


class Item(_Table):
    """One task: what the model is given, and what the judge looks for."""

    id: Name
    prompt: str
    system: str = "You are an assistant with tools. Use them when the task needs them. Keep your answers short."
    tools: dict[str, Tool]
    toolset: str = ""
    files: dict[str, str] = {}
    history: list[ShownCall] = []
    replies: list[ReplyPattern] = []
    max_steps: Annotated[int, Field(ge=1)] = 4

    expect: list[Expected] = []
    forbid: list[Pattern] = []
    max_calls: Annotated[int, Field(ge=0)] | None = None
    answer: Wanted = ""
    forbid_answer: re.Pattern[str] | None = None
    expect_files: dict[str, str] = {}
    hidden_test: str = ""
    whole_words: bool = True

    @property
    def kinds(self) -> tuple[object, object]:
        """What it tests, and more finely, with which tools."""
        kind = bool(self.history), len(self.expect), bool(self.forbid), self.toolset
        return kind, (*self.tools, *(call.tool for call in self.expect))

    @property
    def needs_only_calls(self) -> bool:
        """Whether the expected calls are all that is judged, so that nothing after them can change the verdict."""
        others = self.forbid or self.forbid_answer or self.expect_files or self.hidden_test
        return not others and self.answer == "" and self.max_calls is None

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if self.needs_only_calls and not self.expect:
            raise ValueError("nothing is judged: give expect, forbid, max_calls, answer, expect_files or hidden_test")
        patterns: list[Pattern | ShownCall] = [*self.history, *self.replies, *self.expect, *self.forbid]
        for pattern in patterns:
            if pattern.tool not in self.tools:
                raise ValueError(f"{pattern.tool} is not among its tools: {', '.join(self.tools)}")
            if unknown := pattern.arguments.keys() - self.tools[pattern.tool].parameters.keys():
                raise ValueError(f"{pattern.tool} has no parameter `{min(unknown)}`")
        for path in (*self.files, *self.expect_files):
            if path != tidy_path(path):
                raise ValueError(f"write the path {path!r} as {tidy_path(path)!r}")
        return self


class _Group(BaseModel):
    """Items that share its other keys."""

    model_config = ConfigDict(extra="allow")

    items: list[dict[str, Any]]


class _File(_Table):
    tools: dict[str, Tool] = {}
    defaults: dict[str, Any] = {}
    items: list[dict[str, Any]] = []
    groups: list[_Group] = []


class _Offer(BaseModel):
    """The tools that an item names: one list, or several named lists, with each of which it is tried."""

    id: Name
    tools: list[str] | dict[Name, list[str]]


def load_suites(names_or_paths: Iterable[str]) -> dict[str, list[Item]]:
    """Read suites by name. A file's name is its stem."""
    suites: dict[str, list[Item]] = {}
    for source in dict.fromkeys(names_or_paths):
        items = load_suite(source)
        name = Path(source).stem
        if name in suites:
            raise UserError(f"Two suites are named {name}. Rename one file.")
        suites[name] = items
    return suites


def load_suite(name_or_path: str) -> list[Item]:
    """Read a built-in suite by its name, or a suite file by its path."""
    path = _DATA / f"{name_or_path}.toml" if name_or_path in BUILT_IN else Path(name_or_path)
    if not path.suffix and not path.exists():
        raise UserError(
            f"There is no suite {name_or_path!r}. Give each --suite a TOML file, or one of: {', '.join(BUILT_IN)}."
        )
    file = _read(path)
    shared = _read(_DATA / "tools.toml").tools
    known = shared | file.tools
    usual = {"tools": list(file.tools) or [name for name in shared if name.startswith("mcp__")]}
    items: dict[str, Item] = {}
    grouped = [(group.model_extra or {}) | own for group in file.groups for own in group.items]
    for number, own in enumerate(file.items + grouped, 1):
        place = f"{path}, item {own.get('id', number)}"
        for item in _items(usual | file.defaults | own, known, place):
            if item.id.casefold() in items:  # an id names a file, and some file systems ignore case
                raise UserError(f"{place}: an earlier item has this id. Give each its own.")
            items[item.id.casefold()] = item
    if not items:
        raise UserError(f"{path} has no items. Add an [[items]] table with an id, a prompt and what to expect.")
    return list(items.values())


def _items(fields: dict[str, Any], known: dict[str, Tool], place: str) -> list[Item]:
    """Make one item for each list of tools that the table offers."""
    offer = _validate(_Offer, fields, place)
    offers = offer.tools if isinstance(offer.tools, dict) else {"": offer.tools}
    items = []
    for label, names in offers.items():
        if unknown := set(names) - known.keys():
            raise UserError(f"{place}: there is no tool {min(unknown)}. Describe it in a [tools.NAME] table.")
        tools = {name: known[name] for name in names}
        own = {"id": f"{offer.id}-{label}" if label else offer.id, "tools": tools, "toolset": label}
        items.append(_validate(Item, fields | own, place))
    return items


def _read(path: Path) -> _File:
    try:
        return _validate(_File, tomllib.loads(read_text(path)), str(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error


_Model = TypeVar("_Model", bound=BaseModel)


def _validate(model: type[_Model], fields: dict[str, Any], place: str) -> _Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        fault = max(error.errors(), key=lambda fault: fault["type"] == "extra_forbidden")  # a typo causes the others
        problem = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        key = ".".join(str(step) for step in fault["loc"] if not _UNION_MEMBER.fullmatch(str(step)))
        raise UserError(": ".join(filter(None, [place, key, problem])) + ".") from error
