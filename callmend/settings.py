"""Settings: from flags, `CALLMEND_*` variables and a TOML file, in that order."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)

from callmend.adapters.policy import Policy, ToolsMode
from callmend.files import UserError, read_text
from callmend.parsers import RuleError, Rules

_PREFIX = "CALLMEND_"
_CONFIG_VARIABLE = f"{_PREFIX}CONFIG"


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _as_text(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
# pathlib's expanduser would raise at an unknown user.
UserPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111
Positive = Annotated[int, Field(gt=0)]


class ModelSettings(BaseModel):
    """The settings that may differ by model."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rules: Annotated[str, BeforeValidator(_as_text)] = "all"
    marked_only: Several[str] = ()
    tools: ToolsMode = Policy.tools
    second_chances: int = Field(default=Policy.second_chances, ge=0)
    mend_edits: bool = Policy.mend_edits
    retry_claims: bool = Policy.retry_claims
    retry_repeats: bool = Policy.retry_repeats
    hold_calls: bool = Policy.hold_calls
    max_context: int = Field(default=Policy.max_context, ge=0)


class Settings(ModelSettings):
    upstream: str = "http://127.0.0.1:11434"
    host: str = "127.0.0.1"
    port: int = Field(default=11435, ge=0, le=65535)
    timeout: float = Field(default=600, gt=0)
    idle_timeout: float = Field(default=75, gt=0)  # longer than clients and balancers keep one, so they close it first
    shutdown_grace: int = Field(default=30, ge=0)
    allow_hosts: Several[str] = ()
    allow_origins: Several[str] = ()
    api_key: SecretStr | None = None
    upstream_key: SecretStr | None = None
    record: UserPath | None = None
    inspector: bool = True
    observe: bool = False
    verbose: bool = False
    rule_files: Several[UserPath] = ()
    max_request_bytes: Positive = 64 * 2**20
    max_nesting: int = Field(default=128, gt=0, le=250)
    max_frame_bytes: Positive = 32 * 2**20
    max_held_chars: Positive = Policy.max_held
    max_record_bytes: Positive = 256 * 2**20
    max_inspector_bytes: Positive = 32 * 2**20
    models: dict[str, ModelSettings] = {}

    @field_validator("upstream")
    @classmethod
    def _engine_root(cls, value: str) -> str:
        url = urlsplit(value.strip() if "://" in value else f"http://{value.strip()}")
        if url.username is not None:
            raise ValueError("it holds credentials; give the key as upstream_key instead")
        is_plain = url.geturl().isascii() and " " not in url.geturl() and not url.query and not url.fragment
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not is_plain:
            raise ValueError("it should be the engine's address, such as http://127.0.0.1:11434")
        return url.geturl().rstrip("/").removesuffix("/v1")

    @field_validator("api_key", "upstream_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value() if key is not None else "unset"
        if not (text and text.isascii() and text.isprintable() and text == text.strip()):
            raise ValueError("a key should be printable ASCII, not empty, with no space at its ends")
        return key

    @cached_property
    def known_rules(self) -> Rules:
        """The built-in rules, those of installed packages and those of the rule files."""
        rules = Rules.builtin().with_plugins()
        for path in self.rule_files:
            rules = rules.with_file(read_text(path), str(path))
        return rules

    @cached_property
    def _tables(self) -> dict[str, ModelSettings]:
        """By glob, each over the general settings, which come last."""
        general = self.model_dump(include=set(ModelSettings.model_fields))
        tables = self.models | {"*": self.models.get("*", ModelSettings())}
        return {glob: ModelSettings(**general | own.model_dump(exclude_unset=True)) for glob, own in tables.items()}

    @cached_property
    def _policies(self) -> dict[ModelSettings, Policy]:
        def policy(table: ModelSettings) -> Policy:
            rules = self.known_rules.select(table.rules)
            return Policy(rules, max_held=self.max_held_chars, **table.model_dump(exclude={"rules"}))

        return {table: policy(table) for table in self._tables.values()}

    def for_model(self, model: str) -> ModelSettings:
        """The first table whose glob matches the model overrides the general settings."""
        return next(table for glob, table in self._tables.items() if fnmatchcase(model.lower(), glob.lower()))

    def policy(self, model: str) -> Policy:
        return self._policies[self.for_model(model)]


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Flags that are None were not given. Raises a `UserError` that names what is wrong, and where."""
    variables = {name: value for name, value in os.environ.items() if name.startswith(_PREFIX) and value}
    named = variables.pop(_CONFIG_VARIABLE, None)
    config = config or (Path(named) if named else None)
    given = {key: (value, str(config)) for key, value in (_read_file(config) if config else {}).items()}
    given |= {name.removeprefix(_PREFIX).lower(): (value, name) for name, value in variables.items()}
    given |= {key: (value, "the command line") for key, value in flags.items() if value is not None}
    try:
        settings = Settings(**{key: value for key, (value, _) in given.items()})
        settings.policy("")
    except ValidationError as error:
        raise UserError("\n".join(_complaint(e, given[str(e["loc"][0])][1]) for e in error.errors())) from None
    except RuleError as error:
        raise UserError(str(error)) from None
    return settings


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None

    def beside(value: Any) -> Any:
        return path.parent / value if isinstance(value, str) and not value.startswith("~") else value

    if isinstance(files := _as_list(table.get("rule_files")), list):
        table["rule_files"] = list(map(beside, files))
    return table | {"record": beside(table.get("record"))}


def _complaint(error: Mapping[str, Any], source: str) -> str:
    """The value is never repeated, as it might be a key."""
    name = ".".join(str(step) for step in error["loc"] if not isinstance(step, int))
    if error["type"] != "extra_forbidden":
        return f"Bad value for {name} in {source}: {error['msg'].removeprefix('Value error, ')}."
    known = list((Settings if len(error["loc"]) == 1 else ModelSettings).model_fields)
    close = difflib.get_close_matches(error["loc"][-1], known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The settings here are: {', '.join(known)}."
    return f"Unknown setting {name} in {source}. {hint}"
