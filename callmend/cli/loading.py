"""Reads the settings from flags, `CALLMEND_*` variables and a TOML file, in that order."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import (
    BaseModel,
    ValidationError,
)

from callmend.files import UserError, read_text
from callmend.parsers import RuleError
from callmend.settings import OLLAMA, EngineTable, ModelTable, Settings, as_list, engine_root

_PREFIX = "CALLMEND_"
_CONFIG_VARIABLE = f"{_PREFIX}CONFIG"
_SHAPES = {  # pydantic's own words for these are Python's
    "tuple_type": "it should be a list; for a list of tables, write [[two brackets]]",
    "path_type": "it should be a file's path, in quotes; leave it out for none",
}


def users_file() -> Path:
    """Say where the settings file is looked for."""
    return user_config_path("callmend", appauthor=False) / "config.toml"


def settings_file(config: Path | None) -> Path | None:
    """Return the file that the flag or the variable names, or else the user's own if there is one."""
    if named := config or os.environ.get(_CONFIG_VARIABLE):
        return Path(named)
    # A relative path, from an odd XDG_CONFIG_HOME, would let a cloned repository redirect prompts.
    return path if (path := users_file()).is_absolute() and os.path.lexists(path) else None


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Load the settings, or raise a `UserError` that says what is wrong where. A flag that is None was not given."""
    file = settings_file(config)
    saved = _read_file(file) if file else {}
    if "upstream_key" in saved and file == users_file():  # it is read unasked, so its key must be tied to an engine
        saved.setdefault("upstream", OLLAMA)
    variables = {name: value for name, value in os.environ.items() if name.startswith(_PREFIX) and value}
    variables.pop(_CONFIG_VARIABLE, None)
    given = _layered(
        {key: (value, str(file)) for key, value in saved.items()},
        {name.removeprefix(_PREFIX).lower(): (value, name) for name, value in variables.items()},
        {key: (value, "the command line") for key, value in flags.items() if value is not None},
    )
    try:
        settings = Settings(**{key: value for key, (value, _) in given.items()})
        settings.policy("")
    except ValidationError as error:
        raise UserError("\n".join(_complaint(e, given[str(e["loc"][0])][1]) for e in error.errors())) from None
    except RuleError as error:
        raise UserError(str(error)) from None
    return settings


def _layered(*layers: dict[str, tuple[Any, str]]) -> dict[str, tuple[Any, str]]:
    """Merge layers of values with their sources. A later one wins, and a new engine does not inherit a key."""
    given: dict[str, tuple[Any, str]] = {}
    for layer in layers:
        if "upstream" in given and "upstream" in layer and not _is_same(given["upstream"][0], layer["upstream"][0]):
            given.pop("upstream_key", None)
        given |= layer
    return given


def _is_same(address: Any, other: Any) -> bool:
    try:
        return engine_root(str(address)) == engine_root(str(other))
    except ValueError:
        return False


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None

    def beside(value: Any) -> Any:
        return path.parent / value if isinstance(value, str) and not value.startswith("~") else value

    if isinstance(files := as_list(table.get("rule_files")), list):
        table["rule_files"] = list(map(beside, files))
    return table | {"record": beside(table.get("record"))}


def _complaint(error: Mapping[str, Any], source: str) -> str:
    """Put a fault in words. They never repeat the value, as it might be a key."""
    name = ".".join(str(step) for step in error["loc"] if not isinstance(step, int))
    if error["type"] != "extra_forbidden":
        should = _SHAPES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        return f"Bad value for {name} in {source}: {should}."
    if error["loc"][0] == "models" and isinstance(error["input"], dict):
        return f'Unknown table {name} in {source}. Put a name with a dot in quotes, as in [models."qwen2.5*"].'
    tables: dict[str, type[BaseModel]] = {"engines": EngineTable, "models": ModelTable}
    known = list(tables.get(error["loc"][0], Settings).model_fields)
    close = difflib.get_close_matches(error["loc"][-1], known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The settings here are: {', '.join(known)}."
    return f"Unknown setting {name} in {source}. {hint}"
