"""Named, selectable rules."""

from dataclasses import dataclass


class RuleError(ValueError):
    """A rule file, plugin or selection is wrong."""


@dataclass(frozen=True)
class Rules:
    names: tuple[str, ...] = ("json", "tool-call-tag", "python-call")

    @staticmethod
    def builtin() -> "Rules":
        return Rules()

    def with_file(self, text: str, source: str) -> "Rules":
        raise RuleError(f"{source}: rule files are not read yet.")

    def with_plugins(self) -> "Rules":
        return self

    def select(self, choice: str) -> "Rules":
        names: list[str] = []
        for word in choice.split(","):
            name = word.strip().removeprefix("-")
            if name not in (*self.names, "all", "marked"):
                raise RuleError(f"There is no rule named {name!r}.")
            meant = {"all": self.names, "marked": ("tool-call-tag",)}.get(name, (name,))
            names = [n for n in names if n not in meant] + ([] if word.strip().startswith("-") else list(meant))
        return Rules(tuple(names))
