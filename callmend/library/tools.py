"""Tools in the form of any SDK or of MCP, as Chat Completions has them."""

import inspect
import re
from typing import Any

from callmend.adapters.clients import Messages, Responses
from callmend.adapters.wire.jsontext import Json
from callmend.library import InputError
from callmend.library.values import described, plain, translated

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_KEYS_OF_A_TOOL_WITH_NO_PARAMETERS = {"type", "name", "description", "strict", "cache_control", *_SCHEMA_KEYS}
_DATED_TYPE = re.compile(r"\w+_\d{8}")  # Anthropic's own tools, such as bash_20250124
_FORMS = "Give each tool as openai, anthropic, ollama or MCP takes it."


def read_tools(tools: Any) -> list[Json]:
    listed = plain(tools)
    if isinstance(listed, dict) and "tools" in listed:  # MCP's ListToolsResult
        listed = listed["tools"]
    if not isinstance(listed, list | None):
        raise InputError(f"`tools` is {described(listed)}. Give a list of tools.")
    functions = []
    for position, tool in enumerate(listed or ()):
        functions += _functions_in(_as_data(tool), f"tools[{position}]")
    return functions


def _as_data(tool: Any) -> Json:
    """Describe a Python function as the SDK that takes it does."""
    if hasattr(tool, "to_dict"):  # decorated with anthropic's beta_tool
        return plain(tool.to_dict())
    if not inspect.isroutine(tool):
        return tool
    try:
        from ollama._utils import convert_function_to_tool
    except ImportError:
        raise InputError(f"A function is read as a tool only if the package ollama is installed. {_FORMS}") from None
    return plain(convert_function_to_tool(tool))


def _functions_in(tool: Json, place: str) -> list[Json]:
    """Return one function, several for a namespace, or none for a tool that only its provider can run."""
    if not isinstance(tool, dict):
        raise InputError(f"`{place}` is {described(tool)}. {_FORMS}")
    kind = tool.get("type", "function")
    if "function" in tool:
        return [_function(tool["function"], place)]
    if kind == "function" or any(key in tool for key in _SCHEMA_KEYS) or any(map(_is_schema, tool.values())):
        return [_function(tool, place)]
    if isinstance(tool.get("custom"), dict):  # Chat Completions nests what Responses has flat
        tool = tool["custom"] | {"type": kind}
    api = Messages if _DATED_TYPE.fullmatch(str(kind)) else Responses
    # Without this choice, the adapter would refuse a request that has only a hosted tool.
    request = {"tools": [tool], "tool_choice": {"type": "none"}, "messages": []}
    functions: list[Json] = translated(api, request, place).body.get("tools", [])
    return functions


def _is_schema(value: Json) -> bool:
    return isinstance(value, dict) and "properties" in value


def _function(definition: Json, place: str) -> Json:
    if not (isinstance(definition, dict) and isinstance(definition.get("name"), str)):
        raise InputError(f"`{place}` has no name: its definition is {described(definition)}. {_FORMS}")
    schema = next((definition[key] for key in _SCHEMA_KEYS if definition.get(key) is not None), None)
    if schema is None:
        others = [key for key in definition if key not in _KEYS_OF_A_TOOL_WITH_NO_PARAMETERS]
        if misplaced := [key for key in others if not isinstance(definition[key], str | bool | None)]:
            raise InputError(f"`{place}` has `{misplaced[0]}`, and no schema. Put that under `parameters`.")
    elif not isinstance(schema, dict):
        raise InputError(f"The schema of `{place}` is {described(schema)}. Give its JSON Schema as a dictionary.")
    return {"type": "function", "function": {"name": definition["name"], "parameters": schema or {}}}
