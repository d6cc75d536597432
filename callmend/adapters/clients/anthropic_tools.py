"""The tools of a Messages request, as Chat Completions functions.

Anthropic defines some tools by a type alone, such as `bash_20250124`, because its own models know their schemas.
The client runs those, so a local model can use them once it is told what they take.
"""

from callmend.adapters.clients import hub
from callmend.adapters.clients.hub import described, object_schema
from callmend.adapters.wire.jsontext import Json, objects

# Claude Code offers this tool only to keep a feature of Anthropic's servers on. Calling it does nothing useful.
_PLACEHOLDER = "DeferredToolPlaceholder"
_SCREEN_TOOLS = ("computer_", "browser_")
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}

_BASH = object_schema(
    required={},
    optional={
        "command": described("string", "The command to run. It is required, unless you restart the shell."),
        "restart": described("boolean", "Set this to true to restart the shell."),
    },
)
_PATH = described("string", "The path of the file or folder.")
_EDITS = {
    "view_range": described("array", "For view: the first and the last line to show.", items={"type": "integer"}),
    "file_text": described("string", "For create: the whole text of the file."),
    "old_str": described("string", "For str_replace: the exact text to replace. It must occur once in the file."),
    "new_str": described("string", "For str_replace: the text to put in its place."),
    "insert_line": described("integer", "For insert: the line after which the text goes. 0 is the file's start."),
}
_INSERT_TEXT = {"insert_text": described("string", "For insert: the text to insert.")}
_EDIT_COMMANDS = ["view", "create", "str_replace", "insert"]

_EDITOR = object_schema(
    required={"command": described("string", "What to do.", enum=_EDIT_COMMANDS), "path": _PATH},
    optional=_EDITS | _INSERT_TEXT,
)
_EDITOR_WITH_UNDO = object_schema(
    required={"command": described("string", "What to do.", enum=[*_EDIT_COMMANDS, "undo_edit"]), "path": _PATH},
    optional=_EDITS | {"new_str": described("string", "For str_replace and insert: the new text.")},
)
_MEMORY = object_schema(
    required={"command": described("string", "What to do.", enum=[*_EDIT_COMMANDS, "delete", "rename"])},
    optional={
        "path": described("string", "For every command but rename: a path under /memories."),
        **_EDITS,
        **_INSERT_TEXT,
        "old_path": described("string", "For rename: the present path."),
        "new_path": described("string", "For rename: the new path."),
    },
)
# A description and a schema, by the start of the tool's type. The first entry that matches counts.
_RUN_BY_CLIENT: dict[str | tuple[str, ...], tuple[str, Json]] = {
    "bash_": ("Run a command in a bash shell that keeps its state between calls.", _BASH),
    ("text_editor_20241022", "text_editor_20250124"): ("View, create and edit files.", _EDITOR_WITH_UNDO),
    "text_editor_": ("View, create and edit files.", _EDITOR),
    "memory_": ("Read and write notes in the folder /memories, which lasts between conversations.", _MEMORY),
}


def hosted_tools(body: Json) -> list[str]:
    """List the types of the tools that only Anthropic's servers can run."""
    return [str(tool["type"]) for tool in objects(body.get("tools")) if _as_function(tool) is None]


def tool_fields(body: Json) -> Json:
    """Translate `tools` and `tool_choice`. Raises a `Failure` if the request depends on a hosted tool."""
    offered = [tool for tool in objects(body.get("tools")) if tool.get("name") != _PLACEHOLDER]
    functions = [function for tool in offered if (function := _as_function(tool))]
    choice = body.get("tool_choice") or {}
    _refuse_if_hosted(offered, choice)
    if not functions:
        return {}
    return {
        "tools": functions,
        "tool_choice": hub.named_choice(choice["name"]) if "name" in choice else _CHOICES.get(choice.get("type", "")),
        "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
    }


def _refuse_if_hosted(offered: list[Json], choice: Json) -> None:
    """Raise a `Failure` if every tool that the model may use is hosted.

    Claude Code searches the web with such a request, and shows whatever the model answers as search results.
    """
    if choice.get("type") == "none":
        return
    usable = [tool for tool in offered if choice.get("name") in (None, tool.get("name"))]
    if usable and not any(map(_as_function, usable)):
        raise hub.hosted_tool_needed([str(tool["type"]) for tool in usable])


def _as_function(tool: Json) -> Json | None:
    """Describe a tool as a function, or return None for a hosted tool."""
    kind = tool.get("type") or "custom"
    if kind == "custom":
        return hub.function_tool(tool["name"], tool.get("description"), tool.get("input_schema"))
    if kind.startswith(_SCREEN_TOOLS):
        raise hub.screen_tool_offered(kind)
    for prefix, (description, schema) in _RUN_BY_CLIENT.items():
        if kind.startswith(prefix):
            return hub.function_tool(tool["name"], description, schema)
    return None
