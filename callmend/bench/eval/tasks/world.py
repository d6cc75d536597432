"""The mock world of one episode: it executes calls, and keeps the log that the judge reads."""

from typing import Any, NamedTuple

import jsonschema_rs

from callmend.adapters.wire.jsontext import Json, object_in
from callmend.bench.eval.tasks.actions import ACTIONS, ToolError, parameters_of
from callmend.bench.eval.tasks.suites import Item


class Executed(NamedTuple):
    """A call that reached the tools."""

    name: str
    arguments: dict[str, Any]
    result: str
    failed: bool


class World:
    """Holds only what the tools may show. Answers and hidden tests stay in the item, out of their reach."""

    def __init__(self, item: Item) -> None:
        self._tools = item.tools
        self._whole_words = item.whole_words
        self._replies = list(item.replies)
        self.files = dict(item.files)
        self.log: list[Executed] = []

    def execute(self, name: str, written: Json) -> str:
        """Run a call as a strict client would, with no repairs, and return what the model is told."""
        arguments = object_in(written)
        try:
            if arguments is None:
                raise ToolError("the arguments are not a JSON object.")
            done = Executed(name, arguments, self._run(name, arguments), failed=False)
        except ToolError as error:
            done = Executed(name, arguments or {}, f"Error: {error}", failed=True)
        self.log.append(done)
        return done.result

    def _run(self, name: str, arguments: dict[str, Any]) -> str:
        if name not in self._tools:
            raise ToolError(f"there is no tool {name}.")
        tool = self._tools[name]
        try:
            jsonschema_rs.validator_for(tool.json_schema, offline=True).validate(arguments)
        except ValueError as error:
            raise ToolError(f"invalid arguments: {str(error).splitlines()[0]}.") from error
        for reply in self._replies:
            if reply.matches(name, arguments, self._whole_words):
                if reply.once:
                    self._replies.remove(reply)
                return _canned(reply.result)
        if tool.action:
            return ACTIONS[tool.action](self.files, *(arguments[key] for key in parameters_of(tool.action)))
        return _canned(tool.result or "")


def _canned(result: str) -> str:
    if result.startswith("Error: "):
        raise ToolError(result.removeprefix("Error: "))
    return result
