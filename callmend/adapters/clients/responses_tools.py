"""The tools of a Responses request, as Chat Completions functions, and the way back for their calls."""

from collections.abc import Callable
from dataclasses import dataclass

from callmend.adapters.clients import hub
from callmend.adapters.clients.hub import described, object_schema
from callmend.adapters.wire.jsontext import Json, dig, objects, present, without

_SCREEN_TOOLS = ("computer", "computer_use_preview")
_ITEMS_WITH_TOOLS = ("additional_tools", "tool_search_output")


@dataclass(frozen=True)
class BuiltinTool:
    """A tool that OpenAI defines by a type alone, and that the client runs.

    The model gets a function that is named like the type. The client gets each call as an item of the type
    `NAME_call`, which holds the arguments as an object under `field`.
    """

    field: str
    description: str
    schema: Json
    # From the model's arguments to the item's fields. None means that the arguments cannot stand in such an item.
    item_fields: Callable[[Json], Json | None]


def _is_list_of_text(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def _shell_fields(arguments: Json) -> Json | None:
    if not _is_list_of_text(arguments.get("commands")):
        return None
    return {"action": {"timeout_ms": None, "max_output_length": None} | arguments}


def _local_shell_fields(arguments: Json) -> Json | None:
    if not _is_list_of_text(arguments.get("command")):
        return None
    return {"action": {"env": {}} | arguments | {"type": "exec"}}


def _patch_fields(arguments: Json) -> Json | None:
    kind = arguments.get("type")
    needed = ["path"] if kind == "delete_file" else ["path", "diff"]
    is_whole = kind in _PATCH_KINDS and all(isinstance(arguments.get(key), str) for key in needed)
    return {"operation": arguments} if is_whole else None


_TIMEOUT = {"timeout_ms": described("integer", "The most milliseconds that it may take.")}
_PATCH_KINDS = ["create_file", "update_file", "delete_file"]
_DIFF = (
    "Required to create or update a file. To create one, give each of its lines after a +. To update one, begin each "
    "change with a line @@. Then give lines that stay after a space, lines to remove after a -, and new ones after a +."
)
BUILTIN_TOOLS = {
    "shell": BuiltinTool(
        field="action",
        description="Run shell commands, one after another.",
        schema=object_schema(
            {"commands": described("array", "The command lines.", items={"type": "string"})}, _TIMEOUT
        ),
        item_fields=_shell_fields,
    ),
    "local_shell": BuiltinTool(
        field="action",
        description="Run one program.",
        schema=object_schema(
            {"command": described("array", "The program, then its arguments.", items={"type": "string"})},
            {"working_directory": described("string", "The folder to run it in.")} | _TIMEOUT,
        ),
        item_fields=_local_shell_fields,
    ),
    "apply_patch": BuiltinTool(
        field="operation",
        description="Create, update or delete one file.",
        schema=object_schema(
            {"type": described("string", "What to do.", enum=_PATCH_KINDS), "path": described("string", "The file.")},
            {"diff": described("string", _DIFF)},
        ),
        item_fields=_patch_fields,
    ),
    "tool_search": BuiltinTool(
        field="arguments",
        description="Search for further tools.",
        schema=object_schema({"query": described("string", "What the tool should do.")}, {}),
        item_fields=lambda arguments: {"arguments": arguments, "execution": "client"},
    ),
}


@dataclass(frozen=True)
class Origin:
    """How the client knows a tool. `kind` is `function`, `custom` for free-form text, or a built-in tool's type."""

    name: str
    namespace: str | None = None
    kind: str = "function"


class FlatTools:
    """The request's tools as plain functions. `hosted` has the types of those that only OpenAI's servers can run."""

    def __init__(self, tools: Json, items: list[Json]) -> None:
        self.functions: dict[str, Json] = {}
        self.hosted: list[str] = []
        self._origins: dict[str, Origin] = {}
        self._add(tools, namespace=None)
        for item in items:
            if item.get("type") in _ITEMS_WITH_TOOLS:
                self._add(item.get("tools"), namespace=None)

    def origin(self, name: str) -> Origin:
        return self._origins.get(name, Origin(name))

    def chat_fields(self, body: Json) -> Json:
        """Translate `tools` and `tool_choice`. Raises a `Failure` if the request demands a hosted tool."""
        choice = body.get("tool_choice")
        if choice == "required" and self.hosted and not self.functions:
            raise hub.hosted_tool_needed(self.hosted)
        if dig(choice, "type") in self.hosted:
            raise hub.hosted_tool_needed([choice["type"]])
        if not self.functions:
            return {}
        return {
            "tools": list(self.functions.values()),
            "tool_choice": self._chat_choice(choice),
            "parallel_tool_calls": body.get("parallel_tool_calls"),
        }

    def _add(self, tools: Json, namespace: str | None) -> None:
        for tool in objects(tools):
            kind = tool.get("type", "function")
            if kind == "namespace":
                self._add(tool.get("tools"), tool["name"])
            elif kind in ("function", "custom"):
                schema = _free_form_schema(tool) if kind == "custom" else tool.get("parameters")
                self._offer(Origin(tool["name"], namespace, kind), tool.get("description"), schema)
            elif kind in BUILTIN_TOOLS and _is_run_by_client(tool):
                builtin = BUILTIN_TOOLS[kind]
                description = tool.get("description") or builtin.description
                self._offer(Origin(kind, kind=kind), description, tool.get("parameters") or builtin.schema)
            elif kind in _SCREEN_TOOLS:
                raise hub.screen_tool_offered(kind)
            else:
                self.hosted.append(str(kind))

    def _offer(self, origin: Origin, description: str | None, schema: Json) -> None:
        name = flat_name(origin.name, origin.namespace)
        self.functions[name] = hub.function_tool(name, description, schema)
        self._origins[name] = origin

    def _chat_choice(self, choice: Json) -> Json:
        if not isinstance(choice, dict):
            return choice
        kind = choice.get("type")
        if kind == "allowed_tools":
            allowed = list(filter(None, map(self._chat_choice, objects(choice.get("tools")))))
            return {"type": kind, kind: {"mode": choice.get("mode", "auto"), "tools": allowed}}
        if kind in BUILTIN_TOOLS:
            return hub.named_choice(kind)
        if "name" in choice:
            return hub.named_choice(flat_name(choice["name"], choice.get("namespace")))
        return None


def _is_run_by_client(tool: Json) -> bool:
    if tool["type"] == "tool_search":
        return bool(tool.get("execution") == "client")
    return dig(tool, "environment", "type") in (None, "local")


def _free_form_schema(tool: Json) -> Json:
    description = "The tool's whole input, as plain text."
    if grammar := dig(tool, "format", "definition"):
        description += f" Its grammar:\n{grammar}"
    return object_schema({"input": described("string", description)}, {})


def flat_name(name: str, namespace: str | None) -> str:
    """Name a tool for the model, which knows no namespaces."""
    if namespace in (None, "", "functions"):
        return name
    return f"{str(namespace).rstrip('_')}__{name}"


def past_call(item: Json) -> tuple[str, Json] | None:
    """Read the name and the arguments of an input item that is a call of the client's. Return None for any other."""
    kind = item.get("type", "")
    if kind == "function_call":
        return flat_name(item["name"], item.get("namespace")), item.get("arguments")
    if kind == "custom_tool_call":
        return flat_name(item["name"], item.get("namespace")), {"input": item.get("input", "")}
    name = kind.removesuffix("_call")
    if name not in BUILTIN_TOOLS or not item.get("call_id"):
        return None
    arguments = present(item[BUILTIN_TOOLS[name].field])
    # The model never wrote these two fields of a `local_shell` action.
    return name, without(arguments, "type", "env") if name == "local_shell" else arguments
