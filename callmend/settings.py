"""The settings: their names, defaults and valid values."""

import os
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)

from callmend.adapters.engines.forms import FORMS
from callmend.files import read_text
from callmend.parsers import Rules
from callmend.turn.values.policy import Policy, ToolsMode

OLLAMA = "http://127.0.0.1:11434"


def as_list(value: Any) -> Any:
    """Split text at its commas, as flags and variables give lists. Leave any other value as it is."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _as_text(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _as_engine(value: Any) -> Any:
    return {"upstream": value} if isinstance(value, str) else value


def engine_root(value: str) -> str:
    """Reduce an engine's address, as it may be copied from a client, to its root. Raises `ValueError` if it is none."""
    url = urlsplit(value.strip() if "://" in value else f"http://{value.strip()}")
    if url.username is not None:
        raise ValueError("it holds credentials; give the key as upstream_key instead")
    address = url.geturl()
    is_plain = address.isascii() and " " not in address and not url.query and not url.fragment
    is_reachable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    if not (is_reachable and is_plain):
        raise ValueError("it should be the engine's address, such as http://127.0.0.1:11434")
    return address.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")


def _fits_a_header(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    if not (text and text.isascii() and text.isprintable() and text == text.strip()):
        raise ValueError("a key should be printable ASCII, not empty, with no space at its ends")
    return key


def _names_a_form(name: str) -> str:
    names = ["auto", *(form.name for form in FORMS)]
    if name not in names:
        raise ValueError(f"it should be one of {', '.join(names)}")
    return name


def _usable_path(path: Path) -> Path:
    """Expand a leading `~`, and refuse the one character that no path can hold."""
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    # pathlib's expanduser would raise at an unknown user.
    return Path(os.path.expanduser(path))  # noqa: PTH111


T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(as_list)]
UserPath = Annotated[Path, AfterValidator(_usable_path)]
Positive = Annotated[int, Field(gt=0)]
Address = Annotated[str, AfterValidator(engine_root)]
Key = Annotated[SecretStr, AfterValidator(_fits_a_header)]


class EngineTable(BaseModel):
    """An `[[engines]]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    upstream: Address
    upstream_key: Key | None = None


class ModelSettings(BaseModel):
    """The settings that may differ by model."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rules: Annotated[str, BeforeValidator(_as_text)] = "all"
    marked_only: Several[str] = ()
    tools: ToolsMode = Policy.tools
    prompt_form: Annotated[str, AfterValidator(_names_a_form)] = Policy.prompt_form
    second_chances: int = Field(default=Policy.second_chances, ge=0)
    mend_edits: bool = Policy.mend_edits
    raw_text: bool = Policy.raw_text
    retry_claims: bool = Policy.retry_claims
    retry_repeats: bool = Policy.retry_repeats
    hold_calls: bool = Policy.hold_calls
    max_context: int = Field(default=Policy.max_context, ge=0)


class ModelTable(ModelSettings):
    """A `[models."GLOB"]` table, which may also name the engine of its models."""

    upstream: Address | None = None
    upstream_key: Key | None = None

    @model_validator(mode="after")
    def _key_has_an_engine(self) -> Self:
        if self.upstream_key and not self.upstream:
            raise ValueError("upstream_key needs the upstream that it is for, in the same table")
        return self


class Settings(ModelSettings):
    upstream: Address = OLLAMA
    engines: Several[Annotated[EngineTable, BeforeValidator(_as_engine)]] = ()
    host: str = "127.0.0.1"
    port: int = Field(default=11435, ge=0, le=65535)
    timeout: float = Field(default=600, gt=0)
    idle_timeout: float = Field(default=75, gt=0)  # longer than clients and balancers keep one, so they close it first
    shutdown_grace: int = Field(default=30, ge=0)
    allow_hosts: Several[str] = ()
    allow_origins: Several[str] = ()
    api_key: Key | None = None
    upstream_key: Key | None = None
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
    max_stored_bytes: int = Field(default=128 * 2**20, ge=0)
    max_stored_seconds: Positive = 24 * 3600
    models: dict[str, ModelTable] = {}

    def by_engine(self) -> list["Settings"]:
        """Return, for each engine in order, the settings of a proxy that serves only that one."""
        keys: dict[str, SecretStr | None] = {}
        for table in self._engine_tables():
            if table.upstream:
                keys[table.upstream] = keys.get(table.upstream) or table.upstream_key
        no_engine = {"upstream": None, "upstream_key": None}
        models = {glob: table.model_copy(update=no_engine) for glob, table in self.models.items()}
        alone = {"engines": (), "models": models}
        return [self.model_copy(update=alone | {"upstream": url, "upstream_key": key}) for url, key in keys.items()]

    def upstream_for(self, model: str) -> str | None:
        """Return the engine that the model's table names, if it names one."""
        return next((table.upstream for glob, table in self.models.items() if matches(model, glob)), None)

    @property
    def engine_keys(self) -> list[str]:
        return [table.upstream_key.get_secret_value() for table in self._engine_tables() if table.upstream_key]

    @property
    def secrets(self) -> list[str]:
        """Every key, for whatever must blank them."""
        own = [self.api_key.get_secret_value()] if self.api_key else []
        return self.engine_keys + own

    def _engine_tables(self) -> "list[Settings | EngineTable | ModelTable]":
        return [self, *self.engines, *self.models.values()]

    @cached_property
    def known_rules(self) -> Rules:
        """The built-in rules, those of installed packages and those of the rule files."""
        rules = Rules.builtin().with_plugins()
        for path in self.rule_files:
            rules = rules.with_file(read_text(path), str(path))
        return rules

    @cached_property
    def _tables(self) -> dict[str, ModelSettings]:
        """The full settings for each glob: its table laid over the general ones. The last glob matches any model."""
        names = set(ModelSettings.model_fields)
        general = self.model_dump(include=names)
        tables = {glob: table.model_dump(include=names, exclude_unset=True) for glob, table in self.models.items()}
        tables.setdefault("*", {})
        return {glob: ModelSettings(**general | own) for glob, own in tables.items()}

    @cached_property
    def _policies(self) -> dict[ModelSettings, Policy]:
        def policy(table: ModelSettings) -> Policy:
            rules = self.known_rules.select(table.rules)
            return Policy(rules, max_held=self.max_held_chars, **table.model_dump(exclude={"rules"}))

        return {table: policy(table) for table in self._tables.values()}

    def for_model(self, model: str) -> ModelSettings:
        """Return a model's settings: the general ones, overridden by the first table whose glob matches."""
        return next(table for glob, table in self._tables.items() if matches(model, glob))

    def policy(self, model: str) -> Policy:
        return self._policies[self.for_model(model)]


def matches(model: str, glob: str) -> bool:
    """Tell whether a glob matches a model. Case does not matter, and `m` and `m:latest` are one model, as in Ollama."""
    name = model.lower()
    untagged = name.removesuffix(":latest")
    tagged = name if ":" in name else f"{name}:latest"
    return fnmatchcase(untagged, glob.lower()) or fnmatchcase(tagged, glob.lower())
