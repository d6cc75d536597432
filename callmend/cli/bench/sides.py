"""The settings for each side of `callmend ab`."""

import re
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

import tomlkit

from callmend.cli.loading import load_settings
from callmend.files import read_text, write_text
from callmend.settings import Settings

_RULE_TABLE = re.compile(r"^\s*\[\[\s*rule\s*\]\]", re.MULTILINE)


class UsualSettings(NamedTuple):
    """The options that both sides start from. `scratch` is a folder that lasts as long as the comparison."""

    config: Path | None
    rules: str | None
    rule_files: str | None
    scratch: Path

    def with_side(self, side: str | None) -> Settings:
        """Apply a side, which is a choice of rules, a rule file or a settings file."""
        flags = {"rules": self.rules, "rule_files": self.rule_files}
        if side is None:
            return load_settings(self.config, flags)
        if not (side.lower().endswith(".toml") or "/" in side):
            return load_settings(self.config, flags | {"rules": side})
        if not _RULE_TABLE.search(read_text(Path(side))):
            return load_settings(Path(side), flags)
        return self._with_rule_file(load_settings(self.config, flags), Path(side))

    def _with_rule_file(self, usual: Settings, file: Path) -> Settings:
        """Add the file's rules and switch them on. Each takes the place of a usual rule of the same name."""
        load_settings(self.config, {"rules": "all", "rule_files": [file], "models": {}})  # to name any fault in it
        names = [table["name"] for table in _tables(file)]
        files = [kept for path in usual.rule_files if (kept := self._without(path, names))]
        return load_settings(self.config, {"rules": ",".join([usual.rules, *names]), "rule_files": [*files, file]})

    def _without(self, file: Path, names: list[str]) -> Path | None:
        """Return a file with the rules of `file` that have other names, or None if there are none."""
        tables = _tables(file)
        kept = [table for table in tables if table["name"] not in names]
        if kept == tables:
            return file
        if not kept:
            return None
        copy = Path(tempfile.mkdtemp(dir=self.scratch), file.name)
        write_text(copy, tomlkit.dumps({"rule": kept}))
        return copy


def _tables(file: Path) -> list[dict[str, str]]:
    return list(tomllib.loads(read_text(file))["rule"])
